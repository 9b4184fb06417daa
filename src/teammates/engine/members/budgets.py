"""Setting and reading the budgets: the loop brake, and the caps on what a member or the whole team may spend."""

from typing import Any, NamedTuple

from teammates.engine.members import capping, roster
from teammates.engine.transaction import Tx
from teammates.guard import caps, scheduling
from teammates.protocol import limits
from teammates.protocol.names import HERE
from teammates.protocol.rows import IN_ALL, MemberRow, Settings, SpendingRow
from teammates.protocol.spending import total
from teammates.protocol.team_records import Capped, next_counter


class NewCaps(NamedTuple):
    """None leaves a cap as it is, and a negative amount lifts it."""

    cost: float | None
    tokens: int | None
    from_now: bool  # the amounts come on top of what has been spent


def change(tx: Tx, wakes: int | None, name: str | None, wanted: NewCaps) -> None:
    """Set the loop brake, and the caps of a member; or with no name, those of the team."""
    tx.db.check_exists()
    if wakes is not None:
        tx.db.update(tx.settings, wakes=wakes)
    if wanted.cost is not None or wanted.tokens is not None:
        if name is None:
            counter = next_counter(tx.settings.cap_counter, tx.now)
            on_capped(tx, HERE, Capped(*_caps_for(tx.settings, wanted), counter, tx.settings.machine))
        else:
            _cap_member(tx, roster.require(tx, name), wanted)
        for member in tx.roster():  # whoever has set the cap is shown the warnings, and needs no notice
            tx.change(member, known_unpriced=caps.warning(member, tx.settings) is not None)
    tx.log("budget")
    tx.durable = True


def _cap_member(tx: Tx, member: MemberRow, wanted: NewCaps) -> None:
    roster.check_here(tx, member)
    cost, tokens = _caps_for(member, wanted)
    tx.change(member, cost_cap=cost, token_cap=tokens)
    tx.recheck(member.key, broadcast=True)
    tx.to_ring.add(member.key)


def _caps_for(spender: MemberRow | Settings, wanted: NewCaps) -> tuple[float | None, int | None]:
    def cap(old: float | None, spent: float, amount: float | None) -> float | None:
        if amount is None:
            return old
        return None if amount < 0 else min(amount + (spent if wanted.from_now else 0), limits.SPENDING)

    tokens = cap(spender.token_cap, spender.tokens, wanted.tokens)
    return cap(spender.cost_cap, spender.cost, wanted.cost), None if tokens is None else int(tokens)


def team_caps(tx: Tx) -> Capped:
    settings = tx.settings
    return Capped(settings.cost_cap, settings.token_cap, settings.cap_counter, settings.cap_machine)


def on_capped(tx: Tx, machine: str, record: Capped) -> None:
    """Apply the team's caps as any machine has set them, unless later ones are known."""
    settings = tx.settings
    if (record.counter, record.machine) <= (settings.cap_counter, settings.cap_machine):
        return
    tx.db.update(settings, cost_cap=record.cost, token_cap=record.tokens)
    tx.db.update(settings, cap_counter=record.counter, cap_machine=record.machine)
    tx.broadcast(record)  # each machine passes it on, since the first may not reach them all
    tx.durable = True
    capping.reconsider_team(tx)


def current(tx: Tx) -> dict[str, Any]:
    """As `Team.budget` returns it."""
    members = tx.roster()
    known = map(_with_known_caps, members)
    spenders = [it for it in known if it.cost or it.tokens or it.cost_cap is not None or it.token_cap is not None]
    all_spent = total((row.tokens, row.cost) for row in tx.db.select(SpendingRow, "spending_on", IN_ALL))
    return {
        "wakes": scheduling.wake_budget(tx.settings),
        "members": {member.name: caps.standing_of(member) for member in spenders},
        "team": caps.standing_of(tx.settings) | {"unpriced_tokens": all_spent.unpriced_tokens},
        "warnings": [warning for member in members if (warning := caps.warning(member, tx.settings))],
    }


def _with_known_caps(member: MemberRow) -> MemberRow:
    """The caps that hold a member are those of its own machine."""
    if member.machine == HERE:
        return member
    shown = MemberRow(key=member.key, name=member.name, handle=member.handle, cost=member.cost, tokens=member.tokens)
    shown.cost_cap = member.told_cost_cap
    shown.token_cap = member.told_token_cap
    return shown
