"""This module says whether a shell has started this process from a line that was typed at its prompt.

Such a command is the terminal's foreground job, and the child of an interactive shell. So is one that has taken a
script's place with `exec`, but the script's shell leaves a trace in the variable `_`. What is in doubt is not typed.
"""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import takewhile

from teammates.system import ancestors, terminals
from teammates.system.ancestors import Process

_NAMING_SHELLS = ("bash", "zsh")  # These add `_`, with the path of the program that was typed, after other variables.
_OTHER_SHELLS = ("fish", "dash", "tcsh", "nu")
_OPTIONS_WITH_VALUES = ("--rcfile", "--init-file", "--init-command", "--features", "-C", "-o", "+o", "-O", "+O")
_WRAPPERS = ("env", "nice", "nohup", "time", "timeout", "uv", "uvx")  # They run the words that follow them.


def is_typed(lineage: Iterable[Process]) -> bool:
    """`lineage` is the ancestors of this process, the parent first."""
    leader = terminals.foreground_group()
    if leader != os.getpgrp() or terminals.is_fed():
        return False
    child = os.getpid()
    for process in lineage:
        if child == leader:
            return _is_interactive_shell(process) and _has_started_directly(process, ancestors.variables_of(child))
        if not _is_wrapper(process):
            return False
        child = process.pid
    return False


def program_behind_shim() -> str | None:
    """This program's own path, if a `team` on PATH is a shell script that stands for it, as pyenv and asdf make."""
    program = _own_file()
    if not os.access(program, os.X_OK):
        return None
    for folder in os.get_exec_path():
        with suppress(OSError), open(os.path.join(folder, "team"), "rb") as file:
            first = file.readline(200)
            if first.startswith(b"#!") and b"python" not in first and not os.path.samefile(file.name, program):
                return os.path.abspath(program)
    return None


def _own_file() -> str:
    """The script that Python was given. One that Nix has renamed puts its wrapper's path in `sys.argv`."""
    return getattr(sys.modules["__main__"], "__file__", None) or sys.argv[0]


def _is_wrapper(process: Process) -> bool:
    """Its own command must end with ours, or there was a script between the two."""
    words = ancestors.command_of(process.pid)[-len(sys.argv) :]
    return process.name in _WRAPPERS and words[1:] == sys.argv[1:] and _is_this_program(words[0] if words else "")


def _is_this_program(path: str) -> bool:
    return os.path.basename(path) in (os.path.basename(sys.argv[0]), os.path.basename(_own_file()))


def _is_interactive_shell(process: Process) -> bool:
    """One that was given a script, or a command with `-c`, has an argument that is no option."""
    if process.name not in (*_NAMING_SHELLS, *_OTHER_SHELLS):
        return False
    words = iter(ancestors.command_of(process.pid)[1:])
    for word in words:
        if word in _OPTIONS_WITH_VALUES:
            next(words, None)
        elif not word.startswith(("-", "+")) or word.startswith("--command"):
            return False
    return True


def _has_started_directly(shell: Process, variables: Mapping[str, str]) -> bool:
    """A second shell in between leaves its script's path in `_`, or drops that, or sorts it in among the rest."""
    program = variables.get("_")
    if shell.name in _OTHER_SHELLS:
        return program in (None, ancestors.variables_of(shell.pid).get("_"))
    if program is None or not (_is_this_program(program) or os.path.basename(program) in _WRAPPERS):
        return False
    if "PATH" not in variables or _has_program_after_the_rest(variables):
        return True
    return _has_kept_its_place(shell, variables) or _is_our_launcher(program)


def _has_program_after_the_rest(variables: Mapping[str, str]) -> bool:
    """A bash that sorts `_` in puts it before PATH. That of macOS, 3.2, puts it after, but before PWD and SHLVL."""
    after = variables.keys() - _names_before_program(variables)
    return "PATH" in variables and "PATH" not in after and not after >= {"PWD", "SHLVL"}


def _names_before_program(variables: Mapping[str, str]) -> list[str]:
    return list(takewhile(lambda name: name != "_", variables))


def _has_kept_its_place(shell: Process, variables: Mapping[str, str]) -> bool:
    """A zsh that has inherited `_` leaves it where it stood."""
    inherited = ancestors.variables_of(shell.pid)
    before = _names_before_program(inherited)
    if "_" not in inherited or _has_program_after_the_rest(inherited):
        return False
    return _names_before_program(variables) == [name for name in before if name in variables]


def _is_our_launcher(program: str) -> bool:
    """If Python's path is long or has a space, an installer makes the `team` command itself begin in `sh`."""
    try:
        with open(program, "rb") as file:
            return file.read(9) == b"#!/bin/sh" and os.path.samefile(program, sys.argv[0])
    except OSError:
        return False
