"""This module fits a report on one screen. What needs the human has first claim on the lines, and answers the last."""

import math
import re
import shutil
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len, chop_cells, set_cell_size

from teammates.commands.context import Context
from teammates.protocol.messages import Message
from teammates.text import people, tones, views
from teammates.text.escaping import line, visible
from teammates.text.ids import Verbatim, verbatim_where_quoted
from teammates.text.tones import Cell, TonedText
from teammates.text.views import MessageView
from teammates.ui.needs import Need, unread_count
from teammates.ui.report_facts import EndedRequest, Report
from teammates.ui.report_full import id_of

if TYPE_CHECKING:
    from teammates.ui.handover import Handover

_COLUMNS = 80
_LINES = 24
_KEPT_FREE = 2  # lines: for the prompt, and for what `team work` says after the report
_MOST_ALIKE = 3  # More needs of these kinds than this are one entry:
_FLOODS = ("stuck", "held", "dead")
_FEWEST_LINES = 3  # of a list that is cut short
_FEWEST_NEEDS = 5  # So many needs keep a line each, whatever else there is.
_FEWEST_WARNINGS = 5  # If that leaves room, so do this many failures, and this many answers to be wary of.
_TITLE_CELLS = 28
_INDENT = "  "
_BETWEEN_COMMANDS = re.compile(r"(?<=,) (?=and then |or )| (?=\()")
# An answer's first sentence says that all is done. What its reader must know comes later, with one of these words.
# Those of the second pattern are as common in good news, so they count only if the first finds nothing.
_CAVEATS = (
    re.compile(
        r"\b(but|however|although|except|caveats?|note|warning|todo|unable|cannot|untested|skipped|disabled|assumed?"
        r"|workaround|could not|couldn['’]t)\b",
        re.IGNORECASE,
    ),
    re.compile(r"\b(still|not|never)\b|n['’]t\b", re.IGNORECASE),
)


class Screen:
    def __init__(self, ctx: Context, found: Report, code: "Handover | None", full_command: str) -> None:
        self._ctx = ctx
        self._found = found
        self._code = code
        self._unread = unread_count(ctx.team)
        self._full_command = full_command
        size = shutil.get_terminal_size((_COLUMNS, _LINES)) if ctx.surface == "cli" else (_COLUMNS, _LINES)
        self._width = max(size[0], _COLUMNS // 2)
        self._height = max(size[1], _LINES) - _KEPT_FREE

    def text(self, head: list[str], above: str) -> str:
        found = self._found
        needs = [*found.needs_human, *found.stuck]
        listed = {need.id for need in needs} | {need.message.task for need in needs if need.message}
        need_ids = {need.id for need in needs}
        failed = [ended for ended in found.failed if ended.id not in need_ids]
        finished = [ended for ended in found.finished if ended.id not in need_ids]
        if cell_len(" ".join(head)) <= self._width:
            head = [" ".join(head)]
        top = [part for text in head for part in self._wrapped(text, most=2)]
        still_open = [self._open(task) for task in found.open if task.id not in listed]
        room = self._height - self._rows_of([*above.split("\n"), *top, *self._bottom("Whole answers")])

        for_failed, for_finished = _kept_for_warnings(failed, finished, room - _fewest_lines_for_needs(needs))
        of_needs = self._needs(needs, room - for_failed - for_finished)
        top += of_needs
        room -= len(of_needs)
        is_roomy = 1 + 2 * len(failed) + _fewest_lines_for_all(finished) <= room
        failures = self._failures(failed, room - for_finished, is_roomy)
        room -= len(failures)
        for_open = min(len(still_open) + 1, _FEWEST_LINES) if still_open else 0
        if room < for_finished + for_open:
            bottom = self._bottom("Open requests" if still_open else "Whole answers")  # The two are as long.
            return tones.lines(*top, *failures, *self._finished(finished, room), *bottom)
        answers = self._finished(finished, room - for_open)
        opened = self._cut("Open", still_open, room - len(answers))
        return tones.lines(*top, *failures, *answers, *opened, *self._bottom("Whole answers"))

    def _rows_of(self, lines: list[str]) -> int:
        """A command is never cut, so the terminal may wrap it."""
        return sum(max(1, math.ceil(cell_len(text) / self._width)) for text in lines)

    def _cut(self, title: str, entries: Sequence[str], room: int) -> list[str]:
        """Entries of one line under their heading. If not all fit, the last line says where the rest are."""
        if not entries:
            return []
        if len(entries) < room:
            return [_heading(title, len(entries)), *entries]
        shown = entries[: max(0, room - 2)]
        return [_heading(title, len(entries)), *shown, self._more(len(entries) - len(shown))]

    def _more(self, count: int, hint: str = "") -> str:
        return self._pointing_to_full(f"…and {count:,} more{hint}:")

    def _pointing_to_full(self, text: str, start: str = "") -> str:
        """A command that would be cut is left to the footer, which has it whole."""
        rows = self._wrapped(f"{text} {self._full_command}", start, gap=" ")
        return rows[0] if len(rows) == 1 else self._wrapped(f"{text} --full, as below", start, most=1, gap=" ")[0]

    # Needs

    def _needs(self, needs: list[Need], room: int) -> list[str]:
        """As many as fit are given whole, the most pressing first. The others have a line each, or are counted."""
        if not needs:
            return []
        groups: list[list[Need]] = []
        for kind in dict.fromkeys(need.kind for need in needs):
            alike = [need for need in needs if need.kind == kind]
            groups += [alike] if kind in _FLOODS and len(alike) > _MOST_ALIKE else [[need] for need in alike]
        shown = groups if len(groups) < room else groups[: max(1, room - 2)]
        left_out = len(needs) - sum(map(len, shown))
        spare = room - 1 - len(shown) - bool(left_out)
        heading = _heading("Needs you", len(needs))
        lines: list[str] = []
        is_folded = False
        for first, *alike in shown:
            others = f" and {len(alike):,} more like it" if alike else ""
            entry = self._need(first, others)
            is_folded = is_folded or len(entry) - 1 > spare
            lines += self._need(first, others, is_brief=True) if is_folded else entry
            spare -= len(entry) - 1
        if is_folded:
            heading = self._pointing_to_full("What to do about each:", heading)
        return [heading, *lines, self._more(left_out)] if left_out else [heading, *lines]

    def _need(self, need: Need, others: str, is_brief: bool = False) -> list[str]:
        cure = need.cure(self._ctx.run)
        what = need.what
        ending = next((ended for ended in self._found.failed if ended.id == need.id), None)
        if ending and need.kind in ("failed", "dead"):
            what = f'"{ending.request}": {_flat(ending.words)}'
        id = "" if need.message and need.id in cure and not is_brief else id_of(need)
        start = people.dotted(id, TonedText(tones.word_cell(need.kind), others), visible(need.who))
        if is_brief:
            return self._wrapped(what, start, most=1)
        most = 4 if need.kind == "permission" else 2
        return [*self._wrapped(what, start, most), *self._next(cure)]

    def _next(self, cure: str) -> list[str]:
        """If it needs a second line, it is broken between its commands, so that each can be copied."""
        label = Cell(f"{_INDENT}Next:", "strong")
        rows = self._wrapped(cure, label, gap=" ")
        if len(rows) == 1:
            return rows
        first, *second = _BETWEEN_COMMANDS.split(cure, maxsplit=1)
        later = [row for text in second for row in self._wrapped(text, 2 * _INDENT, gap="")]
        return [*self._wrapped(first, label, gap=" "), *later]

    # Requests

    def _failures(self, failed: list[EndedRequest], room: int, is_roomy: bool) -> list[str]:
        """A reason runs on into a second line only if that leaves no finished task out."""
        title = "Failed" if len(failed) == len(self._found.failed) else "Also failed"
        most = 2 if is_roomy else 1
        entries = []
        for ended in failed:
            state = TonedText(tones.word_cell(ended.state), f" by {line(ended.worker)}" if most > 1 else "")
            start = TonedText(self._id(ended), " ", people.dotted(_title(ended.request), state))
            entries += self._wrapped(verbatim_where_quoted(_flat(ended.words), ended.words), start, most)
        if most > 1:
            return [_heading(title, len(failed)), *entries] if failed else []
        return self._cut(title, entries, room)

    def _finished(self, finished: list[EndedRequest], room: int) -> list[str]:
        """If not all fit on a line each, those with something to be wary of go first, and the rest share lines."""
        if not finished:
            return []
        have_landed = all(ended.change and ended.change.landed for ended in finished)
        title = "Finished" if len(finished) == len(self._found.finished) else "Also finished"
        heading = _heading("Landed" if have_landed else title, len(finished))
        room = max(room - 1, 1)
        if len(finished) <= room:
            return [heading, *self._answers(finished, spare=room - len(finished))]
        wary = [ended for ended in finished if _is_to_be_read(ended)]
        plain = [ended for ended in finished if not _is_to_be_read(ended)]
        pairs = [self._side_by_side(plain[start : start + 2]) for start in range(0, len(plain), 2)]
        spare = room - len(wary) - len(pairs)
        if spare >= 0:
            return [heading, *self._answers(wary, spare), *pairs]
        shown = wary[: room - 1]
        pairs = pairs[: max(0, room - 1 - len(shown))]
        lines = [heading, *self._answers(shown, spare=0), *pairs]
        left_out = len(finished) - len(shown) - 2 * len(pairs)
        with_caveats = f", of which {len(wary) - len(shown):,} may have caveats" if len(shown) < len(wary) else ""
        return [*lines, self._more(left_out, with_caveats)] if left_out else lines

    def _answers(self, finished: list[EndedRequest], spare: int) -> list[str]:
        """A caveat may run on into one of the `spare` lines."""
        title_cells = max((cell_len(_title(ended.request)) for ended in finished), default=0)
        lines = []
        for ended in finished:
            title = set_cell_size(_title(ended.request), title_cells)
            start = TonedText(self._id(ended), " ", people.dotted(title, *_warnings(ended)))
            caveat = _caveat(ended.words)
            entry = self._wrapped(Verbatim(f'"{caveat or _flat(ended.words)}"'), start, 2 if caveat and spare else 1)
            spare -= len(entry) - 1
            lines += entry
        return lines

    def _side_by_side(self, pair: list[EndedRequest]) -> str:
        parts: list[str] = []
        for ended in pair:
            id = self._id(ended)
            cells = max(1, self._width // 2 - len(id) - 2)
            parts += [id, " ", set_cell_size(_title(ended.request, cells), cells + 1)]
        return TonedText(*parts[:-1], parts[-1].rstrip())

    def _id(self, ended: EndedRequest) -> str:
        return self._ctx.shortened(tones.id_cell(ended.id))

    def _open(self, task: Message) -> str:
        view = MessageView(task)
        return self._wrapped(view.preview, TonedText(view.id, " ", people.dotted(view.parties, view.state)), 1)[0]

    # The end

    def _bottom(self, label: str) -> list[str]:
        return [*self._crashes(), *self._missed_permissions(), *self._footer(label)]

    def _crashes(self) -> list[str]:
        counts = [
            f"{line(name)} {'once' if tally.crashes == 1 else f'{tally.crashes:,} times'}"
            for name, tally in self._found.members.items()
            if tally.crashes
        ]
        return self._wrapped(f"Crashed: {', '.join(counts)}.", most=1) if counts else []

    def _missed_permissions(self) -> list[str]:
        """Their workers went on without them, so they may be why some work is not as it should be."""
        missed = self._found.missed_permissions
        if not missed:
            return []
        return self._wrapped(
            f'Permissions that nobody answered: {len(missed):,}. The last: "{missed[-1].request}"', most=1
        )

    def _footer(self, label: str) -> list[str]:
        lines = []
        found = self._found
        if found.finished or found.failed or found.needs_human or found.stuck or found.open:
            lines.append(people.step(self._full_command, label=label))
        if unread := self._unread:
            mail = people.step(self._ctx.run, "inbox", label=f"{unread:,} unread")
            both = people.dotted(*lines, mail)
            lines = [both] if cell_len(both) <= self._width else [*lines, mail]
        return [*lines, *(self._code.short_lines() if self._code else [])]

    def _wrapped(self, text: str, start: str = "", most: int | None = None, gap: str = " · ") -> list[str]:
        """Escaped text, broken between words into at `most` so many lines. `start` goes before it, with its tones."""
        text, start = self._ctx.shortened(text), self._ctx.shortened(start)
        begun = TonedText(start, gap) if start and text else start
        rows = [""]
        room = self._width - cell_len(begun)
        for word in text.split(" "):
            for piece in chop_cells(word, self._width - 2 * len(_INDENT)):
                longer = f"{rows[-1]} {piece}" if rows[-1] else piece
                if cell_len(longer) <= room:
                    rows[-1] = longer
                elif len(rows) == most:
                    rows[-1] = set_cell_size(longer, max(0, room - 1)).rstrip() + "…"
                    return _set_under(begun, rows)
                else:
                    rows.append(piece)
                    room = self._width - 2 * len(_INDENT)
        return _set_under(begun, rows)


def _set_under(start: str, rows: list[str]) -> list[str]:
    """The ids in these rows have been shortened as far as they should be."""
    return [TonedText(start, Verbatim(rows[0])), *(Verbatim(2 * _INDENT + row) for row in rows[1:])]


def _heading(title: str, count: int) -> str:
    return Cell(f"== {title} ({count:,}) ==", "strong")


def _fewest_lines_for_all(finished: list[EndedRequest]) -> int:
    wary = sum(map(_is_to_be_read, finished))
    return 1 + wary + (len(finished) - wary + 1) // 2 if finished else 0


def _fewest_lines_for_needs(needs: list[Need]) -> int:
    return min(1 + len(needs), 2 + _FEWEST_NEEDS) if needs else 0


def _kept_for_warnings(failed: list[EndedRequest], finished: list[EndedRequest], room: int) -> tuple[int, int]:
    """The lines that no need may take from these two lists. Each has a heading, and may end by counting the rest."""
    wary = sum(map(_is_to_be_read, finished))
    for warnings in range(_FEWEST_WARNINGS, -1, -1):
        for_failed = min(1 + len(failed), 2 + warnings) if failed else 0
        for_finished = min(_fewest_lines_for_all(finished), 2 + min(wary, warnings))
        if for_failed + for_finished <= room:
            break
    return for_failed, for_finished


def _title(text: str, cells: int = _TITLE_CELLS) -> str:
    return text if cell_len(text) <= cells else set_cell_size(text, cells - 1).rstrip() + "…"


def _flat(words: str) -> str:
    return visible(" ".join(words.split()))


def _caveat(words: str) -> str:
    """An answer from its first sentence that sounds like a caveat. It is empty if none does."""
    sentences = [_flat(sentence) for sentence in re.split(r"(?<=[.!?;])\s+|\n", words) if sentence.strip()]
    for pattern in _CAVEATS:
        for place, sentence in enumerate(sentences):
            if pattern.search(sentence):
                return ("…" if place else "") + " ".join(sentences[place:])
    return ""


def _warnings(ended: EndedRequest) -> list[Cell]:
    """Why an answer may prove less than it seems to."""
    if ended.change is None:
        return views.doubt_cells(ended.where)
    if ended.change.is_empty:
        return [Cell("no change", "warn")]
    return [Cell("changes tests", "warn")] if ended.change.tests else []


def _is_to_be_read(ended: EndedRequest) -> bool:
    return bool(_warnings(ended) or _caveat(ended.words))
