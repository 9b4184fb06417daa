"""These handlers show who is on the team, and set how a member or the whole team takes its mail."""

from typing import Any, Literal

from teammates.commands.context import Context, Output, listed
from teammates.protocol.views import MemberSummary
from teammates.text import people, tones
from teammates.text.escaping import line


def roster(ctx: Context) -> Output:
    members = ctx.team.roster()
    root = people.fields(("root", ctx.team.root))

    def text() -> str:
        now = ctx.team.now()
        return tones.lines(*(people.member(member, now) for member in members), root)

    empty = tones.lines(f"Nobody has joined {ctx.team.name}.", root, people.step(ctx.run, "join"))
    return listed(ctx, members, text, empty)


def status(ctx: Context) -> Output:
    summary = ctx.reader.status()
    link = None
    if summary.networked:
        from teammates.commands import network

        link = network.short_status(ctx)
    value: dict[str, Any] = summary._asdict() | summary.me.to_json()
    del value["me"]
    value |= {
        "team": ctx.team.name,
        "root": ctx.team.root,
        "network": link,
        "self": summary.me.name,
        "active": [request.id for request in summary.active],
    }
    has_mail = summary.actionable or summary.unread or summary.held
    next_command = "inbox" if has_mail else "roster"
    return Output(value, people.with_step(_status_text(ctx, summary, link), f"{ctx.run} {next_command}"))


def _status_text(ctx: Context, summary: MemberSummary, link: str | None) -> str:
    team = ctx.team
    state = "attached" if team.exists else "detached: there is no such team yet"
    if summary.paused:
        state += "; the team is paused"
    pending = f"{summary.actionable} actionable, {summary.unread} unread"
    if summary.held:
        pending += f", {summary.held} held"
    peers = [f"{name} (primary)" if name == summary.primary else name for name in summary.peers]
    active: list[str] = [
        tones.TonedText(
            tones.id_cell(request.id), f" from={request.sender} kind={request.kind} {people.preview(request)}"
        )
        for request in summary.active
    ]
    return people.fields(
        ("state", state),
        ("team", team.name),
        ("self", summary.me.name),
        ("status", people.status(summary.me, team.now())),
        ("labels", ", ".join(summary.me.labels)),
        ("peers", ", ".join(peers) or "none"),
        ("root", team.root),
        ("root scope", "this user's, on this machine, from any folder"),
        ("network", link or "off"),
        ("pending", pending),
        *(("active", text) for text in active or ["none"]),
        ("auto", f"{summary.auto}, one request at a time"),
    )


def ping(ctx: Context, name: str) -> Output:
    profile = ctx.team.profile(name)
    now = ctx.team.now()
    if profile.status in ("offline", "unreachable"):
        text = f"{profile.name} is {profile.status}; {people.seen(profile, now)}. Mail to it is queued."
    else:
        text = tones.TonedText("pong: ", people.member(profile, now))
    return Output(profile, text)


def label(ctx: Context, labels: list[str]) -> Output:
    me = ctx.reader if labels[:1] in ([], ["list"]) else ctx.member
    match labels:
        case ["list", *_]:
            found = me.label()
        case ["add", *names]:
            found = me.label(add=names)
        case ["remove", *names]:
            found = me.label(remove=names)
        case ["set", *names]:
            found = me.label(add=names, remove=me.label())
        case _:
            found = me.label(add=labels)
    return Output({"labels": found}, people.fields(("labels", ", ".join(found) or "none")))


def auto(ctx: Context, mode: Literal["on", "digest", "off"] | None) -> Output:
    effects = {"on": "wake the model", "digest": "only ride along", "off": "stay in the inbox"}
    me = ctx.member if mode else ctx.reader
    found = me.auto(mode)
    return Output({"auto": found}, f"auto: {found}. Requests to {me.name} {effects[found]}.")


def pause(ctx: Context) -> Output:
    ctx.team.pause()
    away = ctx.team.unreachable_machines()
    lines = [f"{ctx.team.name} is paused: mail is kept, and wakes nobody."]
    if away:
        lines.append(f"{_cannot_reach(away)} Members there go on until they hear.")
    return Output({"paused": True, "unreachable": away}, tones.lines(*lines, people.step(ctx.run, "resume")))


def resume(ctx: Context) -> Output:
    ctx.team.pause(False)
    away = ctx.team.unreachable_machines()
    lines = [f"{ctx.team.name} is running."]
    if away:
        lines.append(f"{_cannot_reach(away)} Members there go on as they were, paused or not, until they hear.")
    return Output({"paused": False, "unreachable": away}, tones.lines(*lines, people.step(ctx.run, "tasks")))


def _cannot_reach(machines: list[str]) -> str:
    return f"Cannot reach {line(', '.join(machines), 2000)} right now."
