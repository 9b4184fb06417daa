"""These rules say which cap has been reached, and whom a cap cannot stop."""

import math
from typing import Any

from teammates.protocol.rows import MemberRow, Settings
from teammates.protocol.spending import in_dollars, in_tokens

# These are known before their first model call. Any other harness shows it by reporting tokens and no cost.
_HARNESSES_WITH_NO_PRICE = ("codex", "gemini", "copilot", "qwen", "vibe")
_HARNESSES_WITH_NO_USAGE = ("mcp", "kimi", "codebuddy")
# A smaller raise might not pay for one task.
_LEAST_RAISE_DOLLARS = 1
_LEAST_RAISE_TOKENS = 100_000


def reached(spender: MemberRow | Settings) -> str | None:
    """The caps that a member or the team has reached, such as `$5.00`."""
    amounts = []
    if _has_spent_its_money(spender):
        amounts.append(in_dollars(spender.cost_cap or 0))
    if _has_spent_its_tokens(spender):
        amounts.append(in_tokens(spender.token_cap or 0))
    return " and ".join(amounts) or None


def lifting(spender: MemberRow | Settings) -> str:
    """The words after `team` that lift the caps which have been reached."""
    return _setting(spender, "none", "none")


def raising(spender: MemberRow | Settings) -> str:
    """The words that allow about a quarter more instead. They count from what has been spent, so work goes on."""
    dollars = max(_round_quarter(spender.cost_cap or 0), _LEAST_RAISE_DOLLARS)
    tokens = max(_round_quarter(spender.token_cap or 0), _LEAST_RAISE_TOKENS)
    count = f"{tokens / 1_000_000:.0f}m" if tokens >= 1_000_000 else f"{tokens / 1_000:.0f}k"
    return _setting(spender, f"+{dollars:.0f}", f"+{count}")


def _round_quarter(cap: float) -> float:
    """It has one digit that is not zero."""
    return float(f"{cap / 4:.1g}")


def _setting(spender: MemberRow | Settings, cost: str, tokens: str) -> str:
    words = ["budget", _whose(spender)]
    if _has_spent_its_money(spender):
        words.append(f"--cost {cost}")
    if _has_spent_its_tokens(spender):
        words.append(f"--tokens {tokens}")
    return " ".join(words)


def describe(spender: MemberRow | Settings) -> str:
    """What follows `has spent its budget`."""
    return f"of {reached(spender)}; `team {raising(spender)}` raises it, and `team {lifting(spender)}` lifts it"


def standing_of(spender: MemberRow | Settings) -> dict[str, Any]:
    """What has been spent, against which caps, as `Team.budget` gives it."""
    return {
        "cost": spender.cost,
        "cap": None if spender.cost_cap == math.inf else spender.cost_cap,  # JSON has no such number
        "tokens": spender.tokens,
        "token_cap": spender.token_cap,
        "priced": spender.cost > 0,
        "reached": reached(spender),
        "raise": f"team {raising(spender)}" if reached(spender) else None,
        "lift": f"team {lifting(spender)}" if reached(spender) else None,
    }


def warning(member: MemberRow, settings: Settings) -> str | None:
    """What the human must know if a cap seems to hold this member, and nothing does."""
    is_in_money = member.cost_cap is not None or settings.cost_cap is not None
    is_in_tokens = member.token_cap is not None or settings.token_cap is not None
    if (is_in_money or is_in_tokens) and member.harness in _HARNESSES_WITH_NO_USAGE:
        return f"{member.name} reports no usage, so no cap counts what it spends."
    if not is_in_money or is_in_tokens:
        return None
    if member.harness not in _HARNESSES_WITH_NO_PRICE and (member.cost or not member.tokens):
        return None
    whose = _whose(settings if member.cost_cap is None else member)
    problem = f"{member.name} reports no price, so a cap in money does not count what it spends."
    return f"{problem} Cap tokens too: `team budget {whose} --tokens 5m`."


def _whose(spender: MemberRow | Settings) -> str:
    return f"--member {spender.name}" if isinstance(spender, MemberRow) else "--all"


def _has_spent_its_money(spender: MemberRow | Settings) -> bool:
    return spender.cost_cap is not None and spender.cost >= spender.cost_cap


def _has_spent_its_tokens(spender: MemberRow | Settings) -> bool:
    return spender.token_cap is not None and spender.tokens >= spender.token_cap
