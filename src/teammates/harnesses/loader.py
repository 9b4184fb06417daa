"""Pi and OpenCode load every file in a certain folder, so one small loader there sets them up, with no setting touched.

What it loads stays in this package, and is upgraded with it.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from teammates.commands.context import Output
from teammates.protocol.errors import Refused
from teammates.system import disk
from teammates.text.escaping import visible


def mark_of(harness: str) -> str:
    """The first line of a loader, by which it is known to be ours."""
    return f"// Written by `team setup {harness}`. `team setup {harness} --remove` deletes it.\n"


class Loader(NamedTuple):
    harness: str
    loads: str  # the harness's word for that, such as `plugin`
    path: Path
    text: str
    after_writing: str  # what the person is told then
    after_removing: str

    def status(self) -> tuple[bool | None, str]:
        """Whether the harness loads this installation of teammates (None: it loads none), and that in words."""
        if not self.path.is_file():
            return None, f"the {self.loads} is not set up; `team setup {self.harness}` does that"
        if self.path.read_text("utf-8", "replace") != self.text:
            return False, f"{self.path} is not from this installation; run `team setup {self.harness}`"
        return True, f"the {self.loads} is set up in {self.path}"

    def change(self, remove: bool) -> Output:
        path = self.path
        present = os.path.lexists(path)
        if present and not (path.is_file() and path.read_text("utf-8", "replace").startswith(mark_of(self.harness))):
            problem = f"{path} was not written by teammates, so it was left as it is."
            raise Refused("not_ours", f"{problem} Move it away first.")
        if remove and present:
            self._remove()
            text = f"Removed {path}. {self.after_removing}"
        elif remove:
            text = f"There is nothing at {path}."
        elif self.status()[0]:
            text = f"Already set up: {path}\n{self.after_writing}"
        else:
            self._write()
            text = f"Wrote {path}\n{self.after_writing}"
        return Output({"harness": self.harness, "path": str(path), "installed": not remove}, visible(text))

    def _write(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with disk.replacing(self.path) as draft:  # a harness that starts now must not read half a file
            Path(draft).write_text(self.text, "utf-8")
            os.chmod(draft, 0o644)  # it holds no secret, and an image may be built by one user and run by another

    def _remove(self) -> None:
        """With the loader's folder, and those above it that `_write` may have made, if nothing else is in them."""
        self.path.unlink()
        in_home = [folder for folder in self.path.parents if Path.home() in folder.parents]
        with suppress(OSError):
            for folder in in_home or self.path.parents[:2]:
                folder.rmdir()
