"""This module finds the arguments with which a member that is started again goes on with its conversation."""

from collections.abc import Sequence

from teammates.api.team import Team
from teammates.harnesses import catalog
from teammates.host import unused

_CHOOSE_ONE = ("--continue", "--resume", "--session", "--session-id", "--no-session", "--fork", "resume", "fork")
# The same letters mean other things to other harnesses: to Codex, `-c` is a setting and `-s` the sandbox.
_SHORT_FORMS = {"pi": ("-c", "-r"), "claude": ("-c", "-r"), "opencode": ("-c", "-s"), "gemini": ("-r",)}


def resume_words(team: Team, name: str, harness: str, args: Sequence[str]) -> list[str]:
    """There are none if the harness cannot resume or has saved nothing, or the user's `args` choose a conversation."""
    resume = catalog.harness_of(harness).resume
    session = team.session_of(name)
    if not (resume and session) or unused.is_marked(team.root, name, session):
        return []
    return [] if is_chosen(harness, args) else list(resume(session))


def is_chosen(harness: str, args: Sequence[str]) -> bool:
    """Whether these arguments say which conversation the harness is to have."""
    resume = catalog.harness_of(harness).resume
    own_words = resume("ID")[:1] if resume else []
    choosing = {*_CHOOSE_ONE, *_SHORT_FORMS.get(harness, ()), *map(_option_in, own_words)}
    return not choosing.isdisjoint(map(_option_in, args))


def _option_in(word: str) -> str:
    return word.partition("=")[0]
