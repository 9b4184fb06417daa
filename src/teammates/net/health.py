"""What is wrong with a team's link, in words for a person. The doctor and `team net status` both show these."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from teammates.engine.engine import Engine
from teammates.engine.machines import streams
from teammates.net.control import Control, why_alone
from teammates.net.folder import Folder
from teammates.net.frames import VERSION
from teammates.net.known import Known
from teammates.net.settings import Settings
from teammates.net.status import Status, Trouble
from teammates.protocol.errors import TeamError

STALLED_SECONDS = 30


class Finding(NamedTuple):
    level: Literal["fault", "remark"]
    text: str
    fix: str


def findings(engine: Engine, run: str = "team") -> list[Finding]:
    """Faults first; none if all is well or the network is off. `run` is how the fixes spell the command."""
    control = Control(engine)
    try:
        if not control.is_on():
            return []
        settings = control.saved()
        if settings is None:
            return [Finding("fault", f"{control.folder.settings} is missing", "join again, with an invite")]
        return findings_in(control.started(), settings, engine, run)
    except TeamError as error:
        if error.code == "no_network":
            return [Finding("fault", error.message, f"run `{run} net start` outside the sandbox")]
        return [Finding("fault", error.message, f"see {control.folder.log}")]


def findings_in(found: Status, settings: Settings, engine: Engine, run: str) -> list[Finding]:
    """The same, from a status that is already at hand."""
    every = [
        *_own_part(found, settings, Folder(engine.root), run),
        *_versions(found, run),
        *_stalled(found, run),
        *_strangers(found, run),
        *_absent(found, engine, run),
    ]
    return sorted(every, key=lambda it: it.level != "fault")


def _own_part(found: Status, settings: Settings, folder: Folder, run: str) -> Iterator[Finding]:
    trouble = found.fault or why_alone(found, settings)
    if trouble and not (trouble.code == "other_version" and found.mismatches):
        yield Finding("fault", trouble.message, f"`{run} net start` tries anew; `{run} net stop` works without it")
    if found.lost_address:
        yield Finding("fault", found.lost_address.message, f"`{run} net start --listen :0` follows the address")
    if found.failing:
        text = f"mail is not moving, because the link keeps failing: {found.failing}"
        yield Finding("fault", text, f"mend the cause, and the link goes on by itself; see {folder.log}")


def _versions(found: Status, run: str) -> Iterator[Finding]:
    for machine, trouble in found.upgrades().items():
        yield Finding("fault", trouble.message, f"mail waits until then; {_if_gone(machine, run)}")


def _stalled(found: Status, run: str) -> Iterator[Finding]:
    for machine, contact in found.contacts.items():
        if contact.stalled_seconds >= STALLED_SECONDS:
            text = (
                f"mail to {contact.name} ({machine[:8]}) is not moving: "
                f"it answers, but has acknowledged nothing for {contact.stalled_seconds:.0f} s"
            )
            yield Finding("fault", text, f"run `{run} doctor` on {contact.name}")


def _strangers(found: Status, run: str) -> Iterator[Finding]:
    for machine, it in found.unconnected.items():
        if it.reached_by_others and machine not in found.mismatches:
            text = f"{it.name or 'a machine'} ({machine[:8]}) is reached by other machines, but not by this one"
            cause = it.trouble.message if it.trouble else f"{it.address} has not answered yet"
            fix = f"nothing passes between the two until one can reach the other, or all use `{run} mode broker`"
            yield Finding("fault" if it.trouble else "remark", f"{text}: {cause}", fix)


def _absent(found: Status, engine: Engine, run: str) -> Iterator[Finding]:
    known = Known(Folder(engine.root).known, engine.read(streams.settings).store)
    for machine in engine.read(lambda tx: tx.machines()):
        route = found.unconnected.get(machine.id)
        if machine.reachable or machine.id in found.mismatches or (route and route.reached_by_others):
            continue
        text = f"{machine.name} ({machine.id[:8]}) is unreachable{_cause(route.trouble if route else None)}"
        if known.version_of(machine.id) < VERSION:
            text += f"; when last heard it had an older release: upgrade teammates on {machine.name}"
        yield Finding("remark", text, f"wait for it; {_if_gone(machine.id, run)}")


def _cause(trouble: Trouble | None) -> str:
    if trouble is None:
        return ""
    address, said, cause = trouble.message.partition(" is unreachable: ")
    return f" at {address}: {cause}" if said else f": {trouble.message}"


def _if_gone(machine: str, run: str) -> str:
    return f"if it is gone for good, `{run} net remove {machine[:8]}`"
