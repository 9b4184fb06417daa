"""`team budget` shows what has been spent, and sets the caps and the loop brake."""

import re
from typing import Any

from teammates.commands.context import Context, Output
from teammates.guard.caps import standing_of
from teammates.protocol import limits, spending
from teammates.protocol.errors import Usage
from teammates.protocol.names import HUMAN, key_of
from teammates.protocol.rows import MemberRow
from teammates.protocol.views import Profile
from teammates.text import tones
from teammates.text.escaping import line

_NO_CAP = -1  # as `Team.budget` is told to take a cap away
_NUMBER = r"\d+\.?\d*|\.\d+"
_FACTORS = {"": 1, "k": 1_000, "m": 1_000_000}


def budget(
    ctx: Context, wakes: int | None, member: str | None, all: bool, cost: str | None, tokens: str | None
) -> Output:
    if all and member is not None:
        raise Usage("usage", "Give --member or --all, not both.")
    from_now = {amount.startswith("+") for amount in (cost, tokens) if amount and amount != "none"}
    if len(from_now) > 1:
        raise Usage("usage", "Put a + before both amounts, or before neither.")
    roster = ctx.team.roster()
    people = {HUMAN, *(profile.name for profile in roster if profile.human)}
    if member is None and not all and ctx.reader.name not in people:
        member = ctx.reader.name
    caps = cost_cap(cost), token_cap(tokens)
    elsewhere = {profile.name for profile in roster if not (profile.local or profile.is_managed)}
    whose = ctx.team.profile(member) if member and caps != (None, None) else None
    if whose and not whose.local:
        found = _cap_elsewhere(ctx, whose, wakes, *caps, from_now=True in from_now)
    else:
        found = ctx.team.budget(wakes, member, *caps, from_now=True in from_now)
    lines = [
        f"wakes: {found['wakes']} of one teammate, with no word from a human",
        *(_standing(name, it, ctx.run, name not in elsewhere) for name, it in found["members"].items()),
        _standing("the whole team", found["team"], ctx.run),
        *(line(warning, 500) for warning in found["warnings"]),
    ]
    return Output(found, tones.lines(*lines))


def _cap_elsewhere(
    ctx: Context, member: Profile, wakes: int | None, cost: float | None, tokens: int | None, from_now: bool
) -> dict[str, Any]:
    """Cap a member of another machine. Returns the budgets, with the caps that it now has."""
    from teammates.commands import orders

    done = orders.give(ctx, member, "cap", cost, tokens, from_now)
    found = ctx.team.budget(wakes)
    spent = found["members"].get(member.name, {"cost": 0, "tokens": 0})
    row = MemberRow(key=key_of(member.name), name=member.name, handle=key_of(member.name))
    row.cost, row.tokens = spent["cost"], spent["tokens"]
    row.cost_cap, row.token_cap = done.cost_cap, done.token_cap
    found["members"][member.name] = standing_of(row)
    if done.text:
        found["warnings"].append(done.text)
    return found


def cost_cap(text: str | None) -> float | None:
    """What `--cost` says, as `Team.budget` takes it."""
    if text is None or text == "none":
        return None if text is None else _NO_CAP
    found = re.fullmatch(rf"\+?\$?({_NUMBER})", text)
    if not found:
        raise Usage("usage", f"--cost takes an amount such as 5 or 2.50, or none; not {text[:50]!r}.")
    return _checked(float(found[1]), "--cost")


def token_cap(text: str | None) -> int | None:
    """What `--tokens` says, likewise."""
    if text is None or text == "none":
        return None if text is None else _NO_CAP
    found = re.fullmatch(rf"\+?({_NUMBER})([km]?)", text.lower())
    if not found:
        raise Usage("usage", f"--tokens takes a count such as 500k or 5m, or none; not {text[:50]!r}.")
    return round(_checked(float(found[1]) * _FACTORS[found[2]], "--tokens"))


def _checked(cap: float, option: str) -> float:
    if cap > limits.SPENDING:
        raise Usage("usage", f"{option} may be {limits.SPENDING:,} at most. For no cap, write none.")
    return cap


def _standing(who: str, standing: dict[str, Any], run: str, is_cap_known: bool = True) -> str:
    """The cap of a member on somebody else's machine is theirs to see to."""
    spent = spending.total([(standing["tokens"], standing["cost"])])
    spent = spent._replace(unpriced_tokens=standing.get("unpriced_tokens", spent.unpriced_tokens))
    amount = spending.describe(spent)
    parts = [f"spent {amount}" if amount else "nothing reported"]
    caps = []
    if standing["cap"] is not None:
        caps.append(spending.in_dollars(standing["cap"]))
    if standing["token_cap"] is not None:
        caps.append(spending.in_tokens(standing["token_cap"]))
    if is_cap_known:
        parts.append(f"cap {' and '.join(caps)}" if caps else "no cap")
    if is_cap_known and standing["lift"]:
        raising, lifting = (run + standing[step].removeprefix("team") for step in ("raise", "lift"))
        parts += [f"stopped until you raise it: {raising}", f"or lift it: {lifting}"]
    return line(f"{who}: {'; '.join(parts)}", 500)
