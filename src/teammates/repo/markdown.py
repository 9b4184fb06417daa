"""This finds the items of a plan that is written in Markdown, with their headings and the file's opening text."""

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from teammates.repo import items
from teammates.repo.items import BOX, MARKER, Backlog, Item

_DEPTH = 100  # of blocks within blocks; the parser drops the rest of a file that goes deeper
_LISTS = ("bullet_list", "ordered_list")
_FRONT_MATTER = re.compile(
    r"\s*+(---|\+\+\+)[ \t]*\n(?:#.*\n|[ \t]*\n)*+[\w\"' -]++[:=](?s:.*?)\n(?:\1|\.\.\.)[ \t]*$", re.MULTILINE
)
_PASTED_SPACES = re.compile(rf"^[ \t\xa0]*+(?:(?:{MARKER}|#+)[ \t\xa0]++)?", re.MULTILINE)
_ITEM_START = re.compile(rf"\s*{MARKER}(?: {{1,4}}|\t)?")
_ALMOST_AN_ITEM = re.compile(rf"{MARKER}?{BOX}|[•●▪◦–] |\d{{1,3}}[.)] |(?:-|\d{{1,3}}[.)])[A-Z][a-z]")
_UNKNOWN_BOX = re.compile(r"\[[-~/]\] ")
_STRUCK_OUT = re.compile(r"~~[^~]+~~ *$", re.MULTILINE)


@dataclass
class _Section:
    level: int  # of its heading, or 0 for what comes before any
    heading: str
    above: "_Section | None"
    prose: list[str] = field(default_factory=list)  # the blocks before its first item
    entries: list[list[Node]] = field(default_factory=list)  # the blocks of each of its items
    context: tuple[str, ...] = ()  # the text of each section that it is in, and its own

    def text(self) -> str:
        heading = [f"{'#' * self.level} {self.heading}"] if self.level else []
        return "\n\n".join(heading + self.prose)


def parse(text: str) -> Backlog:
    text = _PASTED_SPACES.sub(lambda start: start[0].replace("\xa0", " "), _without_front_matter(text))
    tokens = MarkdownIt("commonmark", {"maxNesting": _DEPTH}).disable("inline").parse(text)
    for token in tokens:
        if token.map and token.level >= _DEPTH - 1:
            raise items.broken(f"line {token.map[0] + 1}", "this is nested too deeply")
    root = Node(tokens)
    lines: list[str | None] = list(text.split("\n"))
    for node in root.walk(include_self=False):
        _check_block(node, lines)
        _drop_comment(node, lines)
    sections, strays = _sections(root, lines)
    opening = _take_opening(sections)
    found: list[Item] = []
    is_misnumbered = False
    for section in sections:
        own = (section.text(),) if section.level or section.prose else ()
        section.context = section.above.context + own if section.above else own
        for blocks in section.entries:
            item = _item(len(found) + 1, blocks, lines)
            found.append(item._replace(heading=section.heading, sections=section.context))
            is_misnumbered |= blocks[0].info not in ("", str(item.place))
    hints = []
    if strays:
        hints.append(f"Text that is in no item is not sent, as at line {strays[0]}. Indent it under its item.")
    if is_misnumbered and any(item.after for item in found):
        hints.append("(after N) means the Nth item of the whole file, whatever number is written before that.")
    return Backlog(found, opening, tuple(hints))


def _without_front_matter(text: str) -> str:
    """Empty lines stand in for it, so that the rest keep their numbers."""
    found = _FRONT_MATTER.match(text)
    return "\n" * found[0].count("\n") + text[found.end() :] if found else text


def _span(node: Node) -> range:
    return range(*node.map or (0, 0))


def _source(span: range, lines: list[str | None]) -> str:
    return "\n".join(line.rstrip() for line in lines[span.start : span.stop] if line is not None).strip("\n")


def _is_comment(node: Node) -> bool:
    return node.type == "html_block" and node.content.lstrip().startswith("<!--")


def _check_block(node: Node, lines: list[str | None]) -> None:
    """Refuse what would swallow items in silence."""
    span = _span(node)
    where = f"line {span.start + 1}"
    if node.type == "fence" and node.level == 0 and node.content.count("\n") != len(span) - 2:
        raise items.broken(where, "this block of code is never closed")
    if _is_comment(node) and "-->" not in node.content:
        raise items.broken(where, "this comment is never closed")
    if node.type == "paragraph":
        for number in span:
            line = lines[number] or ""
            begins_item = number == span.start and node.level > 0
            if not begins_item and _ALMOST_AN_ITEM.match(line):
                raise items.broken(f"line {number + 1}", "Markdown does not take this for an item. Begin it with `- `")


def _drop_comment(node: Node, lines: list[str | None]) -> None:
    """Only a comment that has its lines to itself is dropped."""
    if _is_comment(node):
        source = _source(_span(node), lines).strip()
        if source.startswith("<!--") and source.endswith("-->"):
            for number in _span(node):
                lines[number] = None


def _sections(root: Node, lines: list[str | None]) -> tuple[list[_Section], list[int]]:
    """The file's sections, and the numbers of the lines at which text follows a section's items."""
    sections = [_Section(0, "", None)]
    strays = []
    for block in root.children:
        section = sections[-1]
        if block.type == "heading":
            level = int(block.tag[1])
            while section.above and section.level >= level:
                section = section.above
            sections.append(_Section(level, block.children[0].content, section))
            continue
        for node in block.children if block.type in _LISTS else [block]:
            source = _source(_span(node), lines)
            if node.type == "hr" or not source:
                continue
            if section.entries and _is_meant_as_nested(node, section.entries[-1], lines):
                section.entries[-1].append(node)
            elif node.type == "list_item":
                section.entries.append([node])
            elif section.entries:
                strays.append(_span(node).start + 1)
            else:
                section.prose.append(source)
    return sections, strays


def _is_meant_as_nested(node: Node, entry: list[Node], lines: list[str | None]) -> bool:
    """Under `1. `, Markdown asks for three spaces, and people type two."""

    def indent(block: Node) -> int:
        line = (lines[_span(block).start] or "").expandtabs(4)
        return len(line) - len(line.lstrip())

    between = range(_span(entry[-1]).stop, _span(node).start)
    return indent(node) >= indent(entry[0]) + 2 and not any((lines[number] or "").strip() for number in between)


def _take_opening(sections: list[_Section]) -> str:
    """Take out the text that is for all items: what is before the first list's heading, or under the title."""
    parts = []
    for number, section in enumerate(sections):
        is_title = number <= 1 and section.level <= 1
        if section.prose and (is_title or not section.entries):
            parts.append(section.text())
            section.prose = []
        if section.entries:
            break
    return "\n\n".join(parts)


def _item(place: int, blocks: list[Node], lines: list[str | None]) -> Item:
    start = _span(blocks[0]).start
    where = f"line {start + 1}"
    source = _source(range(start, _span(blocks[-1]).stop), lines)
    marker = _ITEM_START.match(source)
    assert marker, source
    indent = re.compile(rf"\n(?:\t| {{1,{marker.end()}}})")
    text = indent.sub("\n", source[marker.end() :]).strip()
    if _UNKNOWN_BOX.match(text):
        raise items.broken(where, f"{text[:3]} is neither open nor ticked. Write [ ] or [x]")
    box = re.match(BOX, text)
    if box:
        text = text[box.end() :].strip()
    is_ticked = bool(box and box[1]) or bool(_STRUCK_OUT.match(text))
    prose = [node.content for block in blocks for node in block.walk() if node.type == "inline"]
    return Item(place, where, text, is_ticked, items.after_in("\n".join(prose)))
