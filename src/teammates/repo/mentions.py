"""This finds the tracked files that an item's text names."""

import re
from collections import defaultdict
from collections.abc import Iterable

from teammates.api.codebase import Codebase

_IN_BACKTICKS = re.compile(r"`([^`\n]++)`")
_IN_QUOTES = re.compile(r'"([^"\n]++)"')
_PLAIN_PATH = re.compile(r"[\w./\\@+-]++")
_LINE_NUMBER = re.compile(r"(?::|#L)\d.*")


class TrackedFiles:
    def __init__(self, paths: Iterable[str], root: str = "") -> None:
        """`root` is the user's checkout, with which a whole path begins."""
        self._root = root
        self._paths = set(paths)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in self._paths:
            self._by_name[path.rpartition("/")[2]].append(path)

    @classmethod
    def of(cls, codebase: Codebase, also: Iterable[str] = ()) -> "TrackedFiles":
        """Those on the team's branch, and `also` these. A team that is not tied has none."""
        if codebase.repo() is None:
            return cls([])
        branches = codebase.branches()
        tip = branches.commit_of(branches.repo.branch) or branches.tip()
        paths = branches.git.fields("ls-tree", "-r", "-z", "--name-only", "--full-tree", tip)
        return cls([*paths, *also], branches.repo.root)

    def named_in(self, text: str) -> tuple[str, ...]:
        if not self._paths:
            return ()
        words = {word.strip("`*\"'(),;:!?<>") for word in text.split()}
        words.update(_PLAIN_PATH.findall(text), _IN_QUOTES.findall(text))
        names = {word for word in words if _looks_like_a_file(word.rstrip("."))}
        names.update(_IN_BACKTICKS.findall(text))
        return tuple(sorted({path for name in names if (path := self._path_of(name))}))

    def _path_of(self, name: str) -> str | None:
        """The file that has this path, or the only one whose path ends so."""
        name = _LINE_NUMBER.sub("", name).rstrip(".").replace("\\", "/")
        name = name.removeprefix(f"{self._root}/").removeprefix("./")
        for spelling in (name, name.removeprefix("@")):
            if spelling in self._paths:
                return spelling
        found = [path for path in self._by_name.get(name.rpartition("/")[2], []) if path.endswith(f"/{name}")]
        return found[0] if len(found) == 1 else None


def _looks_like_a_file(word: str) -> bool:
    """`Makefile` does. The word `test` does not mean `scripts/test`, unless it is in backticks."""
    return not (word.isalpha() and word.islower())
