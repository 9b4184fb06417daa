"""These commands join machines into one team. `net/` does the work, and `network_reports` words the results."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from teammates.commands import network_reports as reports
from teammates.commands.context import Context, Output
from teammates.net import connecting, health, machines, owner
from teammates.net.addresses import Address, own_ip
from teammates.net.connecting import Connected
from teammates.net.control import Control
from teammates.net.problem import Problem
from teammates.net.programs import find_program
from teammates.net.settings import NetworkSettings, configure, read_inviter
from teammates.net.status import Symptom
from teammates.protocol.errors import Refused
from teammates.text import people, tones
from teammates.text.escaping import line


def join(ctx: Context, invite: str | None = None, mine: bool | None = None, **given: str | None) -> list[str]:
    """Put this machine on the network that the options or the environment name. Returns lines to show.

    An invite must have been through `preparing.read_invite`, which chooses the team.
    """
    typed = _typed(given | {"invite": invite})
    inviter = read_inviter(invite) if invite and mine else None
    try:
        with owner.given_to(ctx.open(create=True), inviter) if inviter else nullcontext():
            connected = _connect(ctx, typed, os.environ)
    except Problem as problem:
        if problem.code == "no_network" and not typed and ctx.team.is_networked():
            # An agent in a sandbox can join all the same.
            return [f"network: {problem.message}; the next command outside starts it"]
        raise
    return reports.lines_for_join(ctx, connected)


def start(ctx: Context, **given: str | None) -> Output:
    return reports.with_invite(ctx, _connect(ctx, _typed(given), os.environ, anew=True))


def mode(ctx: Context, **given: str | None) -> Output:
    saved = _saved_settings(ctx)
    control = Control(ctx.team)
    if not control.is_on():
        configure(saved, ctx.team.name, _typed(given)).save(control.folder.settings)
        return status(ctx)
    connected = _connect(ctx, _typed(given), environ={})
    connected.hints.append(
        "Change the mode on the other machines too. One that does not find this one needs the new invite."
    )
    return reports.with_invite(ctx, connected)


def rotate(ctx: Context) -> Output:
    _saved_settings(ctx)
    with _sole_control(ctx) as control:
        settings = connecting.rotated(_saved_settings(ctx))
        control.stop()
        settings.save(control.folder.settings)  # First, so that no failure to start brings the old token back.
        link = control.start(settings)
    hints = [
        "The old token no longer works here. Each machine that is to stay must join with the new invite; "
        "it keeps its mail.",
        f"For one that is not to return, `{ctx.run} net remove MACHINE` ends the requests that wait on it.",
    ]
    if settings.mode == "broker":
        hints.append("If the broker is `team broker`, start it again: its login comes from the token.")
    return reports.with_invite(ctx, Connected(settings, link, hints))


def invite(ctx: Context) -> Output:
    settings = _saved_settings(ctx)
    control = Control(ctx.team)
    if not control.is_on():
        raise Refused("network_off", f"The network of {ctx.team.name} is off. Run `{ctx.run} net start`.")
    return reports.invitation(ctx, settings, control.started())


def stop(ctx: Context) -> Output:
    if ctx.team.is_networked():
        with _sole_control(ctx) as control:
            control.stop()
    return status(ctx)


def remove(ctx: Context, machine: str) -> Output:
    id, name = _find_machine(ctx, machine)
    with _sole_control(ctx) as control:
        control.remove(id)
    text = (
        f"{name} was removed here; do the same on the other machines. "
        f"It can return with `join --new`, unless `{ctx.run} net rotate` shuts it out."
    )
    return Output({"removed": name}, text)


def status(ctx: Context, of_bridges: Sequence[Symptom] = ()) -> Output:
    control = Control(ctx.team)
    settings = control.saved()
    try:
        link = control.started(health.STALLED_SECONDS) if settings and control.is_on() else None
    except Problem as problem:
        return reports.full(ctx, settings, None, [health.of_missing_status(problem, control, ctx.run), *of_bridges])
    return reports.full(ctx, settings, link, of_bridges)


def short_status(ctx: Context) -> str:
    """The state of the link in a few words, for `team status`."""
    control = Control(ctx.team)
    return reports.summary(ctx, control.saved(), control.status(seconds=1))


def broker(ctx: Context, listen: str | None, export: str | None) -> Output:
    from teammates.net import server

    address = Address.parse(listen or ":4222", to_listen=True)
    if export:
        if not (address.host and address.port):
            raise Problem("bad_option", "--export needs --listen, with the other machine's address and port")
        folder = Path(export).expanduser()
        value, next_command = _prepare_broker(ctx, address, folder)
        lines = [
            f"Copy {line(str(folder), 500)} to the broker's machine, and run in it: nats-server -c nats.conf",
            "It holds a login and a certificate, but not the token.",
            people.step(next_command),
        ]
        return Output(value, tones.lines(*lines))

    program = find_program("nats-server", "TEAM_NATS_SERVER")
    address = address._replace(host=address.host or own_ip()).free()
    value, next_command = _prepare_broker(ctx, address, None)

    def serve() -> None:
        os.chdir(value["folder"])
        os.execv(program, [program, *server.ARGUMENTS])

    text = f"The broker runs here until you stop it.\nNext, in another terminal: {next_command}"
    return Output(value, text, printed=serve)


def _prepare_broker(ctx: Context, address: Address, folder: Path | None) -> tuple[dict[str, str], str]:
    """Write a broker's files, by default in the team's folder. Returns its URL and folder, and the next command."""
    from teammates.net import server
    from teammates.net.keys import Secrets

    url = f"tls://{address.to_hand_out()}"
    options = {"url": url}
    token = os.environ.pop("TEAM_TOKEN", "")  # The server is not to inherit it.
    if token:
        options["token"] = token
    with _sole_control(ctx) as control:
        settings = control.saved() or configure(None, ctx.team.name, options)
        settings.save(control.folder.settings)
    if token and not settings.has_retired(token):  # The next command will take it too, and only then is it saved.
        settings = configure(settings, ctx.team.name, options)
    folder = folder or control.folder.broker
    server.write_server_files(folder, Secrets(settings.token, settings.team), address)
    return {"url": url, "folder": str(folder)}, f"{ctx.run} net start --mode broker --url {url}"


def _find_machine(ctx: Context, given: str) -> tuple[str, str]:
    """The id and the name of the machine that has this name, id or start of an id."""
    names = machines.names(ctx.team)
    for id, name in names.items():
        if given.casefold() in (name.casefold(), id, id[:8]):
            return id, name
    choices = list(names.values())
    known = f"There are: {', '.join(choices)}." if choices else "No other machine has joined."
    raise Refused("unknown_machine", f"There is no machine {line(given)!r}. {known}", choices, "machine")


def _connect(ctx: Context, typed: dict[str, str], environ: Mapping[str, str], *, anew: bool = False) -> Connected:
    connecting.check(ctx.team, typed, environ)
    return connecting.connect(ctx.open(create=True), typed, environ, anew=anew)


@contextmanager
def _sole_control(ctx: Context) -> Iterator[Control]:
    control = Control(ctx.open(create=True))
    with control.alone():
        yield control


def _saved_settings(ctx: Context) -> NetworkSettings:
    """Refuses if the team has never had a network."""
    settings = Control(ctx.team).saved()
    if settings is None:
        raise Refused("network_off", f"{ctx.team.name} has no network yet. Run `{ctx.run} net start`.")
    return settings


def _typed(given: dict[str, str | None]) -> dict[str, str]:
    return {option: text for option, text in given.items() if text is not None}
