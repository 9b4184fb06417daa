"""Adding up what has been spent, and writing it as people read it."""

from collections.abc import Iterable

from teammates.protocol.messages import Spent


def total(parts: Iterable[tuple[int | None, float | None]]) -> Spent:
    """The sum of several members' tokens and cost. A cost of nothing for some tokens means that they have no price."""
    all_tokens = unpriced_tokens = 0
    all_cost = 0.0
    for tokens, cost in parts:
        all_tokens += tokens or 0
        all_cost += cost or 0
        if not cost:
            unpriced_tokens += tokens or 0
    return Spent(all_tokens or None, round(all_cost, 9) or None, unpriced_tokens)


def in_dollars(cost: float) -> str:
    """`$1,200.50`; and `$0.004` for less than a cent, which must not read as nothing."""
    if 0 < cost < 0.01:
        return f"${max(cost, 0.000001):.6f}".rstrip("0")
    return f"${cost:,.2f}"


def in_tokens(tokens: int) -> str:
    return "1 token" if tokens == 1 else f"{tokens:,} tokens"


def describe(spent: Spent) -> str:
    """Empty if nothing has been reported."""
    if spent.cost is None:
        return in_tokens(spent.tokens) if spent.tokens else ""
    text = in_dollars(spent.cost)
    if priced_tokens := (spent.tokens or 0) - spent.unpriced_tokens:
        text += f" for {in_tokens(priced_tokens)}"
    if spent.unpriced_tokens:
        text += f", and {in_tokens(spent.unpriced_tokens)} with no price"
    return text
