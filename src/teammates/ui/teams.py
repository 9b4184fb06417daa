"""`team teams` lists the teams and archives on this machine."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from teammates.commands.context import Context, Output, listed
from teammates.protocol.times import iso
from teammates.store import home as homes
from teammates.text import people
from teammates.text.escaping import visible
from teammates.ui import inspection
from teammates.ui.columns import columns


def teams(ctx: Context) -> Output:
    home = homes.home_of(ctx.home)
    found = []
    for folder in (home, f"{home}/{homes.ARCHIVE}"):
        found += [summary(Path(folder, name)) for name in homes.teams_in(folder)]

    def text() -> str:
        heading = ("team", "", "members", "live", "size", "last change", "root")
        return columns([heading, *map(_row, found)])

    return listed(ctx, found, text, people.with_step(f"There are no teams in {visible(home)}.", "team join"))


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
    store = inspection.inspect(str(root))
    members = live = None
    if not store.problem:
        members = len(store.members)
        live = len(inspection.running(str(root), store.members))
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
