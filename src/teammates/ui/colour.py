"""What colour a state has, in every view; and colouring a command's finished text."""

import re

_STATES = {
    "good": "answered resolved idle ok",
    "busy": "working delivered seen",
    "warn": "queued sent waiting held blocked remark",
    "bad": "failed rejected dead timed_out unanswered unreachable fault",
    "quiet": "canceled superseded offline unknown",
}
TONES = {state: tone for tone, states in _STATES.items() for state in states.split()}
_CODES = {"good": "32", "busy": "36", "warn": "33", "bad": "31", "quiet": "2"}
# A teammate's text is quoted, indented or behind a bar. It is matched first and left plain, so it cannot pass for ours.
_PATTERN = (
    r'^(?:\| | {2}(?! *└─ )).*|".*|(?P<id>\b[0-9a-f]{16}\b)|(?P<step>^(?:Next|Reply|Resolve|Fix):)'
    rf"|(?<![^\s(])(?P<state>{'|'.join(TONES)})(?=$| ·| {{2}}| \(| for \d|[,)])"
)


def paint(text: str) -> str:
    return re.sub(_PATTERN, _painted, text, flags=re.MULTILINE)


def _painted(found: re.Match[str]) -> str:
    if found.lastgroup is None:
        return found[0]
    code = {"id": "35", "step": "1"}.get(found.lastgroup) or _CODES[TONES[found[0]]]
    return f"\x1b[{code}m{found[0]}\x1b[0m"
