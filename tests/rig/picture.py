"""Draw a terminal's text, with its colour codes, as an image."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.console import Console
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from rich.text import Text

CELL_WIDTH, CELL_HEIGHT, MARGIN, BASELINE = 9, 18, 10, 14
PAPER, INK = (24, 24, 28), (220, 220, 220)
HUES = [(224, 108, 117), (152, 195, 121), (229, 192, 123), (97, 175, 239), (186, 154, 245), (86, 182, 194)]
THEME = TerminalTheme(PAPER, INK, [PAPER, *HUES, INK], [(140, 144, 156), *HUES, (255, 255, 255)])


@cache
def font(wide, bold):
    if wide:
        return ImageFont.truetype("wqy-microhei.ttc", 16)
    return ImageFont.truetype("DejaVuSansMono-Bold.ttf" if bold else "DejaVuSansMono.ttf", 15)


@cache
def glyph(character, bold):
    mask = Image.new("L", (2 * CELL_WIDTH, CELL_HEIGHT))
    ImageDraw.Draw(mask).text((0, BASELINE), character, 255, font(cell_len(character) == 2, bold), anchor="ls")
    return mask


def colours(style):
    ink, paper = (
        default if colour is None or colour.is_default else tuple(colour.get_truecolor(THEME))
        for colour, default in ((style.color, INK), (style.bgcolor, PAPER))
    )
    if style.dim:
        ink = tuple((3 * a + 2 * b) // 5 for a, b in zip(ink, paper, strict=True))
    return (paper, ink) if style.reverse else (ink, paper)


def draw(ansi, columns):
    lines = Text.from_ansi(ansi.removesuffix("\n")).split(allow_blank=True)
    image = Image.new("RGB", (columns * CELL_WIDTH + 2 * MARGIN, len(lines) * CELL_HEIGHT + 2 * MARGIN), PAPER)
    console = Console()
    for row, line in enumerate(lines):
        x, y = MARGIN, MARGIN + row * CELL_HEIGHT
        for text, style, _ in line.render(console):
            style = style or Style()
            ink, paper = colours(style)
            image.paste(paper, (x, y, x + cell_len(text) * CELL_WIDTH, y + CELL_HEIGHT))
            for character in text:
                if character != " ":
                    image.paste(ink, (x, y), glyph(character, bool(style.bold)))
                x += cell_len(character) * CELL_WIDTH
    return image
