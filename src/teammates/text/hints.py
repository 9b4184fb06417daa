"""This module words what a sender should know beyond the receipts. Models and people are told the same."""

from itertools import takewhile

from teammates.protocol.changes import Change
from teammates.protocol.messages import Message
from teammates.protocol.views import Profile
from teammates.text.escaping import line, word

PAUSED = "The team is paused, so nothing is delivered until `team resume`."
CAPPED = "The team has spent its budget, so nothing is delivered until the human raises it."
REPEAT = "This is a repeat of a send with the same id, so nothing new was sent."
EDITS_LEFT_HERE = "Its worker does not get the edits in your folder until you have landed them, with team_land."
NOTHING_LANDS = "That task had already ended, so none of its work lands."
ON_VERDICT = {"approve": "Approved: the change goes on to land.", "changes": "The change goes back to its worker."}
_GREETINGS = ("hi", "hey", "hello", "dear")
_NAMED = 5  # So many recipients or requests are named, at most.


class WarningHint(str):
    """A hint that the sender has probably made a mistake. Its run goes on, and Pi shows it to its person."""


def on_recipients(message: Message, recipients: list[Profile]) -> list[str]:
    """Why any recipient will not act on the message at once."""
    hints = (_on_recipient(message, profile) for profile in recipients)
    found = [hint for hint in hints if hint]
    if len(found) > _NAMED:
        found[_NAMED:] = [f"The like holds for {len(found) - _NAMED} more recipients."]
    return found


def not_woken_by_requests(request: Message, names: list[str]) -> list[str]:
    """`names` are those of its recipients whose `auto` is `digest` or `off`."""
    receipts = request.receipts
    waiting = [name for name in names if name in receipts and receipts[name].state == "queued"]
    return [f"Requests do not wake {name}, so it waits in {name}'s inbox." for name in waiting[:_NAMED]]


def nobody_woken(message: Message) -> str:
    if message.kind == "fyi":
        return "Nobody was woken: an fyi is only shown to the recipient's human."
    return "Nobody was woken: this rides along with the recipient's next model call."


def _on_recipient(message: Message, profile: Profile) -> str | None:
    name = profile.name
    receipt = message.receipts.get(name)
    if receipt is None or receipt.state not in ("held", "sent", "queued"):
        return None
    if receipt.state == "held":
        return f"Held: it reaches {name} only when a human runs `team allow {message.id}`."
    if profile.status in ("offline", "unreachable"):
        return f"{name} is {profile.status}, so it is queued until {name} is back."
    if profile.status == "blocked":
        return f"{name} is blocked ({word(line(profile.why or '', 200))}), and gets it afterwards."
    return None if profile.wakes else f"{name} cannot be woken, and gets it when it next asks for mail."


def on_proposal(change: Change, is_open: bool) -> str:
    """What has become of an answer from a worktree, and of its task."""
    from teammates.text import code

    if change.is_empty:
        return "Nothing has changed in your folder but for any ignored files, so nothing lands. The task is closed."
    if change.problem:
        then = "It comes back to you when your turn has ended." if is_open else "The task has failed."
        problem = change.problem.splitlines()[0]
        return f"It cannot land: {word(line(problem, 300))} {then}"
    if change.into_parent:
        return f"Your work ({code.size(change)}) has gone to the asker. The task is closed."
    if not is_open:
        return f"Its work has {code.summary(change)}."
    return f"Proposed {code.size(change)}. You are done with it, unless it comes back to you."


def on_left_out(change: Change) -> list[str]:
    from teammates.text import code

    return [WarningHint(code.left_out(change))] if change.left_out else []


def on_label(label: str, in_use: set[str]) -> list[str]:
    if label in in_use:
        return []
    others = f" Labels in use: {', '.join(sorted(in_use))}." if in_use else ""
    return [WarningHint(f"Nobody has {label} yet, so it waits for someone who does.{others}")]


def addressee(message: Message) -> str | None:
    """Whom the body opens by addressing, as in `Hi bo, …` or `@bo …`."""
    opening = message.body[:100].lstrip().partition("\n")[0]
    first_word, _, rest = opening.partition(" ")
    if first_word.lower() in _GREETINGS:
        opening = rest.lstrip()
    if opening.startswith("@"):
        return "".join(takewhile(lambda letter: letter.isalnum() or letter in "-_", opening[1:]))
    name, comma, _ = opening.replace(":", ",").partition(",")
    return name if comma else None


def misaddressed(message: Message, name: str) -> list[str]:
    if name in (*message.to, message.sender):
        return []
    return [WarningHint(f"Warning: the text addresses {name}, but it went to {', '.join(message.to)}.")]


def still_open(owed: list[str]) -> list[str]:
    return [f"A note closes nothing: the request {id} is still open. Reply to it by id." for id in owed[:_NAMED]]


def newer(message: Message, count: int) -> list[str]:
    return [f"Newer mail from {message.to[0]} is waiting ({count}), and you have not read it yet."] if count else []
