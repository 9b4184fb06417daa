"""This runs git so that it runs no hook, never prompts, and is misled by no variable and no file of a worker's."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from teammates.protocol import limits
from teammates.protocol.errors import TeamError
from teammates.protocol.messages import path_as_text

_SECONDS = 600
_STOP_SECONDS = 5  # for a git that has run out of time to clear its locks away
_LOCK_MILLISECONDS = 5_000  # for which another git's lock on a branch is waited out
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.fsync": "added",  # objects, branches and the index
    "core.fsyncMethod": "batch",
    "core.filesRefLockTimeout": _LOCK_MILLISECONDS,
    "core.packedRefsTimeout": _LOCK_MILLISECONDS,
    "core.bigFileThreshold": limits.LARGE_FILE_BYTES,
    "credential.interactive": "false",
    "gc.auto": 0,
    "maintenance.auto": "false",
    # The user's own checkout may have these, and they would hide files of ours or refuse them.
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
    "core.ignoreStat": "false",
    "core.safecrlf": "false",
    "submodule.recurse": "false",
    "log.showSignature": "false",
    "i18n.commitEncoding": "UTF-8",
    "i18n.logOutputEncoding": "UTF-8",
}
_OPTIONS = [word for name, value in _SETTINGS.items() for word in ("-c", f"{name}={value}")]
# Of git's variables, these say how to reach a remote or where the user's settings are. The rest could redirect it.
_HARMLESS = ("GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")
_ALWAYS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_OPTIONAL_LOCKS": "0",
}


class GitFailed(TeamError):
    """Git has failed, and the message has its own last words."""


class Done(NamedTuple):
    status: int
    output: bytes


def without_git_variables(env: Mapping[str, str]) -> dict[str, str]:
    """An environment without `GIT_DIR` and its kin."""
    kept = (*_HARMLESS, "GIT_CONFIG_NOSYSTEM")
    return {name: value for name, value in env.items() if not name.startswith("GIT_") or name.startswith(kept)}


class Git:
    """Git for one repository, and perhaps for one folder and index."""

    def __init__(self, git_folder: str | None, cwd: str, *, has_files: bool = False, index: str | None = None) -> None:
        """With `has_files`, `cwd` is the working tree. With no `git_folder`, git finds the repository around `cwd`."""
        self.cwd = cwd
        self._git_folder = git_folder
        self.keep_open: tuple[int, ...] = ()  # locks that must last until git has ended, even if we are killed
        self._start = ["git", *_OPTIONS]
        if git_folder:
            self._start.append(f"--git-dir={git_folder}")
        if has_files:
            self._start.append(f"--work-tree={cwd}")
        self._env = without_git_variables(os.environ) | _ALWAYS
        if index:
            self._env["GIT_INDEX_FILE"] = index

    def run(
        self,
        *words: str,
        given: bytes = b"",
        fine: Sequence[int] = (0,),
        env: Mapping[str, str] = {},
        seconds: float = _SECONDS,
    ) -> Done:
        """Run git with `given` as its input. An exit status that is not `fine` raises `GitFailed`."""
        while True:
            try:
                return self._finish(self._begin(words, env), words, given, fine, seconds)
            except GitFailed as failure:
                from teammates.git import stale_locks  # psutil is slow to import

                if not (self._git_folder and stale_locks.clear(failure.message, self._git_folder)):
                    raise

    def fields_of_both(self, first: Sequence[str], second: Sequence[str]) -> tuple[list[str], list[str]]:
        """`fields` for two commands that only read. They run side by side, since each looks at every file."""
        with self._begin(second, {}) as meanwhile:
            return self.fields(*first), _split(self._finish(meanwhile, second, b"", (0,), _SECONDS).output)

    def _begin(self, words: Sequence[str], env: Mapping[str, str]) -> "subprocess.Popen[bytes]":
        """In a session of its own git has no terminal to prompt on, and Ctrl-C does not cut it off halfway."""
        try:
            return subprocess.Popen(
                [*self._start, *words],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self.cwd,
                env=self._env | dict(env),
                pass_fds=self.keep_open,
                start_new_session=True,
            )
        except OSError as error:
            raise self._failure(f"{_name(words)} cannot be run: {error.strerror}: {error.filename}.") from None

    def _finish(
        self,
        process: "subprocess.Popen[bytes]",
        words: Sequence[str],
        given: bytes,
        fine: Sequence[int],
        seconds: float,
    ) -> Done:
        try:
            output, complaint = process.communicate(given, seconds)
        except subprocess.TimeoutExpired:
            _stop(process)
            raise GitFailed("git", f"{_name(words)} had not ended after {seconds:g} s, and was stopped.") from None
        if process.returncode not in fine:
            last_words = " ".join(complaint.decode(errors="replace").split())[-600:]
            raise self._failure(f"{_name(words)} failed: {last_words or f'it {ending(process.returncode)}'}")
        return Done(process.returncode, output)

    def _failure(self, problem: str) -> GitFailed:
        if self._git_folder and not os.path.exists(self._git_folder):
            problem = f"The repository {self._git_folder} is gone. If it has moved, run `team repo` in its new place."
        return GitFailed("git", path_as_text(problem))

    def text(self, *words: str, given: bytes = b"", fine: Sequence[int] = (0,), env: Mapping[str, str] = {}) -> str:
        return os.fsdecode(self.run(*words, given=given, fine=fine, env=env).output).removesuffix("\n")

    def fields(self, *words: str, given: bytes = b"", fine: Sequence[int] = (0,)) -> list[str]:
        """The output of a command with `-z`."""
        return _split(self.run(*words, given=given, fine=fine).output)

    def succeeds(self, *words: str) -> bool:
        """For a command that answers yes or no."""
        return self.run(*words, fine=(0, 1)).status == 0


def _name(words: Sequence[str]) -> str:
    return "git " + next(word for word in words if word[0] != "-" and "=" not in word)


def _split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with process, suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)


def ending(status: int) -> str:
    """How a process has ended, as the end of a sentence."""
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}" + (", which means that a program was not found" if status == 127 else "")


def as_input(paths: Sequence[str]) -> bytes:
    """Paths for a command with `-z --stdin`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
