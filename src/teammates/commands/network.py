"""Joining machines into one team."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace

from teammates.commands.context import Context, Output
from teammates.engine.machines import streams
from teammates.net import health
from teammates.net import settings as options
from teammates.net.addresses import Address, own_host
from teammates.net.control import Control, why_alone
from teammates.net.known import Known
from teammates.net.problem import Code, Problem
from teammates.net.programs import find_program
from teammates.net.settings import Settings
from teammates.net.status import Status
from teammates.protocol.errors import Refused
from teammates.text import people
from teammates.text.escaping import line

_PROBLEMS_SHOWN = 5
_POWER = (
    "Whoever holds this invite can join, give work to every agent and read the team's decisions. "
    "Send it as you would a password."
)


def join(ctx: Context, invite: str | None = None, **given: str | None) -> list[str]:
    """Put this machine on the network that the options or the environment name. Returns lines to show."""
    if invite is not None:
        given["invite"] = invite = ctx.text(invite)
        team = options.read_invite(invite)["team"]
        ctx.team_name = ctx.team_name or os.environ.get("TEAM_CHANNEL") or team
    try:
        settings, found, remarks = _connect(ctx, given)
    except Problem as problem:
        if problem.code != "no_network" or _given(given) or not Control(ctx.team.engine).is_on():
            raise
        return [f"network: {problem.message}; the next command outside starts it"]  # An agent can join all the same.
    summary = _summary(ctx, settings, found)
    problems = _problem_lines(_findings(ctx, settings, found), summary)
    return [f"network: {summary}", *(f"{label}: {text}" for label, text in problems), *remarks]


def start(ctx: Context, **given: str | None) -> Output:
    settings, found, remarks = _connect(ctx, given, anew=True)
    return _with_invite(ctx, settings, found, remarks)


def mode(ctx: Context, **given: str | None) -> Output:
    _saved(ctx)
    control = Control(ctx.team.engine)
    if not control.is_on():
        options.configure(control.saved(), ctx.team.name, _given(given)).save(control.folder.settings)
        return status(ctx)
    settings, found, remarks = _connect(ctx, given, environ={})
    others = "Change the mode on the other machines too. One that does not find this one needs the new invite."
    return _with_invite(ctx, settings, found, [*remarks, others])


def rotate(ctx: Context) -> Output:
    _saved(ctx)
    with _control(ctx) as control:
        settings = options.configure(control.saved(), ctx.team.name, {"token": options.new_token()})
        control.stop()
        settings.save(control.folder.settings)  # First, so that no failure to start brings the old token back.
        found = control.start(settings)
    remarks = [
        "The old token no longer works here. Each machine that is to stay must join with the new invite; "
        "it keeps its mail.",
        f"For one that is not to return, `{ctx.run} net remove MACHINE` ends the requests that wait on it.",
    ]
    if settings.mode == "broker":
        remarks.append("If the broker is `team broker`, start it again: its login comes from the token.")
    return _with_invite(ctx, settings, found, remarks)


def invite(ctx: Context) -> Output:
    settings, control = _saved(ctx), Control(ctx.team.engine)
    if not control.is_on():
        raise Refused("network_off", f"The network of {ctx.team.name} is off. Run `{ctx.run} net start`.")
    text, lines = _invitation(settings, control.started())
    return Output({"invite": text}, "\n".join(lines))


def stop(ctx: Context) -> Output:
    if Control(ctx.team.engine).is_on():
        with _control(ctx) as control:
            control.stop()
    return status(ctx)


def remove(ctx: Context, machine: str) -> Output:
    engine = ctx.team.engine
    heard = Known(Control(engine).folder.known, engine.read(streams.settings).store).names()  # Of other versions too.
    met = {it.id: it.name for it in engine.read(lambda tx: tx.machines())}
    machines = [{"id": id, "name": name} for id, name in (heard | met).items()]
    found = [it for it in machines if machine.casefold() in (it["name"].casefold(), it["id"], it["id"][:8])]
    if not found:
        names = [it["name"] for it in machines]
        known = f"There are: {', '.join(names)}." if names else "No other machine has joined."
        raise Refused("unknown_machine", f"There is no machine {line(machine)!r}. {known}", names, "machine")
    with _control(ctx) as control:
        control.remove(found[0]["id"])
    text = f"{found[0]['name']} was removed here; do the same on the other machines. It can return with `join --new`"
    return Output({"removed": found[0]["name"]}, f"{text}, unless `{ctx.run} net rotate` shuts it out.")


def status(ctx: Context) -> Output:
    control = Control(ctx.team.engine)
    settings = control.saved()
    return _report(ctx, settings, control.started() if settings and control.is_on() else None)


def short_status(ctx: Context) -> str:
    control = Control(ctx.team.engine)
    return _summary(ctx, control.saved(), control.status(1))


def broker(ctx: Context, listen: str | None, export: str | None) -> Output:
    from teammates.net import server
    from teammates.net.keys import Secrets

    address = Address.parse(listen or ":4222", to_listen=True)
    if export and not (listen and address.host and address.port):
        raise Problem("bad_option", "--export needs --listen, with the other host's address and port")
    if not export:
        program = find_program("nats-server", "TEAM_NATS_SERVER")
        address = address._replace(host=address.host or own_host()).free()
    url = f"tls://{address.to_hand_out()}"
    with _control(ctx) as control:
        saved = control.saved()
        token = {"token": token} if (token := os.environ.pop("TEAM_TOKEN", "")) and not saved else {}
        settings = saved or options.configure(None, ctx.team.name, {"url": url} | token)
        settings.save(control.folder.settings)
    folder = Path(export).expanduser() if export else control.folder.broker
    server.write_server_files(folder, Secrets(settings.token, settings.team), address)
    value, then = {"url": url, "folder": str(folder)}, f"{ctx.run} net start --mode broker --url {url}"
    if export:
        run = f"Copy {line(str(folder), 500)} to the broker's host, and run in it: nats-server -c nats.conf"
        return Output(value, f"{run}\nIt holds a login and a certificate, but not the token.\nNext: {then}")

    def serve() -> None:
        os.chdir(folder)
        os.execv(program, [program, *server.ARGUMENTS])

    return Output(value, f"The broker runs here until you stop it.\nNext, in another terminal: {then}", printed=serve)


@contextmanager
def _control(ctx: Context) -> Iterator[Control]:
    control = Control(ctx.open(create=True).engine)
    with control.alone():
        yield control


def _saved(ctx: Context) -> Settings:
    settings = Control(ctx.team.engine).saved()
    if settings is None:
        raise Refused("network_off", f"{ctx.team.name} has no network yet. Run `{ctx.run} net start`.")
    return settings


def _given(given: dict[str, str | None]) -> dict[str, str]:
    return {option: text for option, text in given.items() if text is not None}


def _connect(
    ctx: Context, given: dict[str, str | None], environ: Any = os.environ, *, anew: bool = False
) -> tuple[Settings, Status, list[str]]:
    typed, remarks = _given(given), []
    inherited = options.from_variables(environ)
    if "invite" in typed:
        inherited = {option: text for option, text in inherited.items() if option == "listen"}
    options.configure(Control(ctx.team.engine).saved(), ctx.team.name, inherited | typed)  # Before a team is made.
    with _control(ctx) as control:
        saved = control.saved()
        if saved and saved.has_retired(inherited.get("token", "")):
            del inherited["token"]
            remarks.append("TEAM_TOKEN holds a token that this team has replaced, and was ignored.")
        settings = options.configure(saved, ctx.team.name, inherited | typed)
        listen = Address.parse(settings.listen, to_listen=True)
        if not listen.port and settings.mode != "broker":  # The port is kept, so that an invite outlasts a restart.
            if saved and (port := Address.parse(saved.listen, to_listen=True).port):
                settings = replace(settings, listen=str(listen._replace(port=port)), port_chosen=saved.port_chosen)
            else:
                settings = settings.with_free_port()
        # Who has just typed a way in expects it to work. An agent that starts may be early, and its link keeps trying.
        fatal = set(get_args(Code)) if typed.keys() & {"invite", "token", "url", "seeds"} else set()
        if inherited and settings != saved:
            fatal |= set(get_args(Code)) - {"unreachable"}
        return settings, control.start(settings, fatal, anew=anew), remarks


def _invitation(settings: Settings, found: Status) -> tuple[str, list[str]]:
    text = options.write_invite(settings, [found.seed])
    lines = ["On each other machine, run:", f"  team join --invite {text}", _POWER]
    if settings.mode != "broker":
        lines.append(
            f"They must be able to reach {found.seed}. One side of a pair is enough: "
            "if only the other machine can be reached, make the invite there."
        )
        if found.lost_address:
            lines.append(f"{found.lost_address.message}; `team net start --listen :0` makes an invite that works.")
        elif Address.parse(found.seed).is_loopback:
            lines.append("That address works on this machine only; --listen HOST:PORT chooses another.")
    return text, lines


def _with_invite(ctx: Context, settings: Settings, found: Status, remarks: list[str]) -> Output:
    report, (text, lines) = _report(ctx, settings, found), _invitation(settings, found)
    return Output(report.value | {"invite": text, "remarks": remarks}, "\n".join([str(report.text), *remarks, *lines]))


def _machines(ctx: Context, found: Status | None) -> list[dict[str, Any]]:
    machines, lanes = ctx.team.engine.read(lambda tx: tx.machines()), ctx.team.engine.read(streams.streams)
    contacts = found.contacts if found else {}
    return [
        {
            "id": it.id,
            "name": it.name,
            "reachable": (reachable := bool(it.reachable) and it.id in contacts),
            "round_trip_ms": contacts[it.id].round_trip_ms if reachable else None,
            "backlog": sum(lane.written - lane.acked for lane in lanes if lane.machine == it.id),
        }
        for it in machines
    ]


def _state(ctx: Context, settings: Settings | None, found: Status | None, machines: list[dict[str, Any]]) -> str:
    if settings is None or found is None:
        return "starting, or not answering" if settings and Control(ctx.team.engine).is_on() else "off"
    if reachable := sum(it["reachable"] for it in machines):
        heard_of = [id for id, it in found.unconnected.items() if it.reached_by_others]
        count = len({*(it["id"] for it in machines), *heard_of, *found.mismatches})
        return f"connected to {reachable} of {count} other machine{'s' * (count > 1)}"
    if trouble := found.fault or why_alone(found, settings):
        return f"{trouble.message}; still trying"
    return "waiting for someone to connect" if found.online or settings.mode != "broker" else "connecting"


def _summary(ctx: Context, settings: Settings | None, found: Status | None) -> str:
    state = _state(ctx, settings, found, _machines(ctx, found))
    return f"{settings.mode}, {state}" if settings else state


def _report(ctx: Context, settings: Settings | None, found: Status | None) -> Output:
    machines = _machines(ctx, found)
    state = _state(ctx, settings, found, machines)
    findings = _findings(ctx, settings, found)
    problems = [it.text for it in findings]
    value = {"mode": settings and settings.mode, "state": state, "machines": machines, "problems": problems} | {
        field: found and getattr(found, field) for field in ("machine", "name", "seed", "ports", "pid")
    }
    text = people.fields(
        ("mode", value["mode"]),
        ("link", state),
        ("this machine", found and f"{found.name} ({found.machine[:8]})"),
        ("listening on", value["ports"]),
        ("broker" if value["mode"] == "broker" else "seed to hand out", value["seed"]),
        *(("machine", _machine_line(it)) for it in machines),
        *_problem_lines(findings, state),
        ("Next", f"{ctx.run} net start" if state == "off" else None),
    )
    return Output(value, text)


def _findings(ctx: Context, settings: Settings | None, found: Status | None) -> list[health.Finding]:
    return health.findings_in(found, settings, ctx.team.engine, ctx.run) if settings and found else []


def _problem_lines(findings: list[health.Finding], state: str) -> list[tuple[str, str]]:
    """Those that the link's state does not tell already."""
    fresh = [it for it in findings if it.text not in state]
    lines = []
    for it in fresh[:_PROBLEMS_SHOWN]:
        lines.append(("problem", line(it.text, 1000)))
        if it.level == "fault":
            lines.append(("fix", line(it.fix, 1000)))
    if len(fresh) > _PROBLEMS_SHOWN:
        lines.append(("problem", f"{len(fresh) - _PROBLEMS_SHOWN} more; `team doctor` lists them all"))
    return lines


def _machine_line(it: dict[str, Any]) -> str:
    reach = f"round trip {it['round_trip_ms']} ms" if it["reachable"] else "unreachable"
    return f"{it['name']} ({it['id'][:8]}), {reach}, backlog {it['backlog']}"
