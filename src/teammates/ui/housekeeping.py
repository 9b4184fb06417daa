"""These are the handlers of `team teams`, `team prune` and `team completion`."""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import Any

from teammates.commands import parsing
from teammates.commands.context import Context, Output, listed
from teammates.commands.reference import add_argument
from teammates.commands.spec import Arg
from teammates.commands.table import commands
from teammates.protocol.errors import Usage
from teammates.protocol.kinds import KINDS
from teammates.protocol.times import iso, moment
from teammates.store import home as homes
from teammates.text.escaping import argument, visible
from teammates.ui import progress
from teammates.ui.report import columns

_FUNCTION_FOR = {"archive": "_team_archives", "team or archive": "_team_names"}  # by an argument's `completes`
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


def teams(ctx: Context) -> Output:
    home = homes.home_of(ctx.home)
    found = []
    for folder in (home, f"{home}/{homes.ARCHIVE}"):
        found += [summary(Path(folder, name)) for name in homes.teams_in(folder)]

    def text() -> str:
        heading = ("team", "", "members", "live", "size", "last change", "root")
        return columns([heading, *map(_row, found)])

    return listed(ctx, found, text, f"There are no teams in {visible(home)}.\nNext: team join")


def _row(team: dict[str, Any]) -> tuple[str, ...]:
    from rich.filesize import decimal

    kind = "archive" if team["archived"] else ""
    return (
        visible(team["name"]),
        team["problem"] or kind,
        _count(team["members"]),
        _count(team["live"]),
        decimal(team["bytes"]),
        f"{team['changed_at'][:16]}Z",
        visible(team["root"]),
    )


def _count(number: int | None) -> str:
    return "?" if number is None else str(number)


def summary(root: Path) -> dict[str, Any]:
    """A team or an archive, as `team teams` lists it."""
    from teammates.ui import inspection

    store = inspection.glance(str(root))
    members = live = None
    if not store.problem:
        members = len(store.members)
        live = sum(inspection.is_live(str(root), member.seat) for member in store.members)
    files = []
    for file in (root / homes.DATABASE, root / f"{homes.DATABASE}-wal", *root.glob("files/*/*/*")):
        with suppress(FileNotFoundError):
            files.append(file.stat())
    return {
        "name": root.name,
        "root": str(root),
        "archived": root.parent.name == homes.ARCHIVE,
        "members": members,
        "live": live,
        "bytes": sum(file.st_size for file in files),
        "changed_at": iso(max(file.st_mtime for file in files)),
        "problem": store.problem.code if store.problem else None,
    }


def prune(ctx: Context, older_than: str | None, yes: bool) -> Output:
    age = "30d" if older_than is None else older_than
    if age.strip().replace(".", "").isdecimal():  # elsewhere a bare number is seconds, which here would delete it all
        raise Usage("bad_time", f"{age!r} has no unit. Write 30d, 12h or 2030-01-31.")
    before = moment(age, ctx.team.now(), -1)
    with progress.bar("Pruning" if yes else "Counting", 1) as update:
        for pruned in ctx.team.prune(before, really=yes):
            update(pruned.done)
    value = {"deleted": yes, "messages": pruned.messages, "events": pruned.events, "before": iso(before)}
    what = f"{pruned.messages:,} messages, with their attachments, and {pruned.events:,} events"
    text = (
        f"{'Deleted' if yes else 'Would delete'} {what} from before {iso(before)} in {visible(ctx.team.root)}.\n"
        "All that is open, unread or dead is kept, with its task; so are the current decisions."
    )
    if not yes and (pruned.messages or pruned.events):
        text += f"\nNext: {ctx.run} prune --older-than {argument(age)} --yes"
    return Output(value, text)


def completion(ctx: Context, shell: str) -> Output:
    import shtab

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
    import shtab

    if arg.completes == "file":
        action.complete = shtab.FILE  # type: ignore[attr-defined]
    elif arg.completes in _FUNCTION_FOR:
        action.complete = {shell: _FUNCTION_FOR[arg.completes]}  # type: ignore[attr-defined]
    elif arg.completes == "kind":
        action.choices = arg.kinds or KINDS
