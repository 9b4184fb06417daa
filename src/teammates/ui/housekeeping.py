"""`team teams`, `team prune` and `team completion`."""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import Any

from teammates.commands import parsing
from teammates.commands.context import Context, Output, listed
from teammates.commands.reference import add_arguments
from teammates.commands.table import commands
from teammates.protocol.errors import Usage
from teammates.protocol.kinds import KINDS
from teammates.protocol.times import iso, moment
from teammates.store import home as homes
from teammates.text.escaping import argument, visible
from teammates.ui import progress
from teammates.ui.report import columns

_NAMES = {"restore": "_team_archives", "delete": "_team_names"}  # the shell function that completes a command's name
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
    from rich.filesize import decimal

    home = homes.home_of(ctx.home)
    found = [summary(Path(it, name)) for it in (home, f"{home}/{homes.ARCHIVE}") for name in homes.teams_in(it)]

    def lines() -> str:
        rows: list[tuple[str, ...]] = [("team", "", "members", "live", "size", "last change", "root")]
        for it in found:
            state = it["problem"] or "archive" * it["archived"]
            counts = ("?" if it[field] is None else str(it[field]) for field in ("members", "live"))
            changed = f"{it['changed_at'][:16]}Z"
            rows.append((visible(it["name"]), state, *counts, decimal(it["bytes"]), changed, visible(it["root"])))
        return columns(rows)

    return listed(ctx, found, lines, f"There are no teams in {visible(home)}.\nNext: team join")


def summary(root: Path) -> dict[str, Any]:
    """A team or an archive, as `team teams` lists it."""
    from teammates.ui import inspection

    glance = inspection.glance(str(root))
    files = []
    for file in (root / homes.DATABASE, root / f"{homes.DATABASE}-wal", *root.glob("files/*/*/*")):
        with suppress(FileNotFoundError):
            files.append(file.stat())
    return {
        "name": root.name,
        "root": str(root),
        "archived": root.parent.name == homes.ARCHIVE,
        "members": None if glance.problem else len(glance.members),
        "live": None if glance.problem else sum(inspection.is_live(str(root), it.seat) for it in glance.members),
        "bytes": sum(file.st_size for file in files),
        "changed_at": iso(max(file.st_mtime for file in files)),
        "problem": glance.problem and glance.problem.code,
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

    parser = argparse.ArgumentParser("team")
    add_arguments(parser, parsing.COMMON)
    groups = {"": parser.add_subparsers()}
    for name, command in commands("cli").items():
        group, _, word = name.rpartition(" ")
        if group not in groups:
            above = groups[""].choices.get(group) or groups[""].add_parser(group, help=f"The {group} commands")
            groups[group] = above.add_subparsers()
        leaf = groups[group].choices.get(word) or groups[group].add_parser(word, help=command.summary)
        for arg, action in add_arguments(leaf, command.args + parsing.COMMON).items():
            if arg.completes == "file":
                action.complete = shtab.FILE  # type: ignore[attr-defined]
            elif name in _NAMES and not arg.is_option:
                action.complete = {shell: _NAMES[name]}  # type: ignore[attr-defined]
            elif arg.completes == "kind":
                action.choices = [kind for kind in KINDS if kind in arg.help] or KINDS
    script = shtab.complete(parser, shell, preamble=_FUNCTIONS[shell])
    return Output({"script": script}, script)
