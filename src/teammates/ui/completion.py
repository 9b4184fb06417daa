"""`team completion` prints the script that completes commands and options in a shell."""

import argparse

import shtab

from teammates.commands import parsing
from teammates.commands.context import Context, Output
from teammates.commands.reference import add_argument
from teammates.commands.spec import Arg
from teammates.commands.table import commands
from teammates.protocol.kinds import KINDS

# The shell function that completes an argument, by the argument's `completes`.
_FUNCTION_FOR = {"archive": "_team_archives", "team or archive": "_team_names"}
_FUNCTIONS = {
    "bash": """
_team_folders() { (cd "${TEAM_HOME:-$HOME/.teammates}/$1" 2>/dev/null && compgen -d -X '.*' -- "$2"); }
_team_archives() { _team_folders .archive "$1"; }
_team_names() { _team_folders . "$1"; _team_archives "$1"; }
""",
    "zsh": """
_team_folders() { compadd -- "${TEAM_HOME:-$HOME/.teammates}/$1"/*(N/:t) }
_team_archives() { _team_folders .archive }
_team_names() { _team_folders .; _team_archives }
""",
}


def completion(ctx: Context, shell: str) -> Output:
    script = shtab.complete(_parser_to_complete(shell), shell, preamble=_FUNCTIONS[shell])
    return Output({"script": script}, script)


def _parser_to_complete(shell: str) -> argparse.ArgumentParser:
    """The whole table as an argparse parser, which is what shtab makes its script from."""
    parser = argparse.ArgumentParser("team")
    for arg in parsing.COMMON:
        add_argument(parser, arg)
    top = parser.add_subparsers()
    groups = {"": top}
    for name, command in commands("cli").items():
        group, _, last_word = name.rpartition(" ")
        if group not in groups:
            groups[group] = top.add_parser(group, help=f"The {group} commands").add_subparsers()
        subparser = groups[group].add_parser(last_word, help=command.summary)
        for arg in parsing.args_of(command, "cli"):
            _set_completion(add_argument(subparser, arg), arg, shell)
    return parser


def _set_completion(action: argparse.Action, arg: Arg, shell: str) -> None:
    if arg.completes == "file":
        action.complete = shtab.FILE  # type: ignore[attr-defined]
    elif arg.completes in _FUNCTION_FOR:
        action.complete = {shell: _FUNCTION_FOR[arg.completes]}  # type: ignore[attr-defined]
    elif arg.completes == "kind":
        action.choices = arg.kinds or KINDS
