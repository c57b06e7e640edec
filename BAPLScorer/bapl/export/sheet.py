"""One sheet of paper: text and shapes placed from the top left, in points, in one embedded font."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Literal

from PIL import Image
from reportlab.lib.pagesizes import A4
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from bapl.export.colours import Colour

FONT_FILE = Path(__file__).parent / "data" / "Pretendard-Regular.ttf"

PAGE_WIDTH, PAGE_HEIGHT = A4
LINE_HEIGHT = 1.32
"""In font sizes."""

INK: Colour = (25, 32, 44)
MUTED: Colour = (95, 105, 120)
RULE: Colour = (205, 211, 220)
PANEL: Colour = (243, 245, 248)
WHITE: Colour = (255, 255, 255)

_CAPITAL_HEIGHT = 0.71
_BOLD_STROKE = 0.035  # a stroked outline makes bold in every script without a second font
_STROKED_AND_FILLED = 2


class Sheet:
    def __init__(self, title: str, creator: str) -> None:
        self._font = _font()
        self._canvas = Canvas(BytesIO(), pagesize=A4, initialFontName=self._font.fontName, lang="en")
        self._canvas.setTitle(title)
        self._canvas.setCreator(creator)
        self._canvas.setAuthor("")
        self._canvas.setSubject("")

    def pdf(self) -> bytes:
        return bytes(self._canvas.getpdfdata())

    def text(
        self,
        x: float,
        top: float,
        text: str,
        size: float,
        colour: Colour = INK,
        *,
        bold: bool = False,
        align: Literal["left", "centre", "right"] = "left",
    ) -> None:
        """One line, whose capitals start at `top`."""
        text = printable(text)
        x -= text_width(text, size) * {"left": 0, "centre": 0.5, "right": 1}[align]
        self._canvas.saveState()
        self._paint(colour, size * _BOLD_STROKE)
        self._canvas.setFont(self._font.fontName, size)
        self._canvas.drawString(x, PAGE_HEIGHT - top - size * _CAPITAL_HEIGHT, text, _STROKED_AND_FILLED * bold)
        self._canvas.restoreState()

    def lines(self, x: float, top: float, lines: list[str], size: float, colour: Colour = INK) -> None:
        for number, line in enumerate(lines):
            self.text(x, top + number * size * LINE_HEIGHT, line, size, colour)

    def box(self, x: float, top: float, width: float, height: float, colour: Colour, radius: float = 0) -> None:
        self._paint(colour)
        self._canvas.roundRect(x, PAGE_HEIGHT - top - height, width, height, radius, stroke=0, fill=1)

    def chip(self, x: float, top: float, width: float, height: float, text: str, colour: Colour) -> None:
        """White text on a rounded patch of colour."""
        size = height * 0.66
        self.box(x, top, width, height, colour, height / 5)
        self.text(
            x + width / 2, top + (height - size * _CAPITAL_HEIGHT) / 2, text, size, WHITE, bold=True, align="centre"
        )

    def rule(self, x: float, y: float, width: float, colour: Colour = RULE, thickness: float = 0.5) -> None:
        self._paint(colour, thickness)
        self._canvas.line(x, PAGE_HEIGHT - y, x + width, PAGE_HEIGHT - y)

    def pointer(self, x: float, tip: float, size: float) -> None:
        """A triangle that points down."""
        path = self._canvas.beginPath()
        path.moveTo(x, PAGE_HEIGHT - tip)
        for side in (-1, 1):
            path.lineTo(x + side * size * 0.6, PAGE_HEIGHT - tip + size)
        self._paint(INK)
        self._canvas.drawPath(path, stroke=0, fill=1)

    def picture(self, x: float, top: float, height: float, picture: Image.Image) -> None:
        encoded = BytesIO()
        picture.save(encoded, "JPEG", quality=93, subsampling=0)
        width = height * picture.width / picture.height
        self._canvas.drawImage(ImageReader(encoded), x, PAGE_HEIGHT - top - height, width, height)

    def _paint(self, colour: Colour, thickness: float = 0) -> None:
        shares = [channel / 255 for channel in colour]
        self._canvas.setFillColorRGB(*shares)
        self._canvas.setStrokeColorRGB(*shares)
        self._canvas.setLineWidth(thickness)


def printable(text: str) -> str:
    """The text with each character that the font lacks written as its code point, never as an empty box."""
    return "".join(character if _in_font(character) else f"[U+{ord(character):04X}]" for character in _composed(text))


def is_printable(text: str) -> bool:
    return all(map(_in_font, _composed(text)))


def text_width(text: str, size: float) -> float:
    return float(_font().stringWidth(text, size))


def wrap(text: str, width: float, size: float) -> Iterator[str]:
    """Lines no wider than `width`. The writer's own line ends are kept, and a word too long for a line is split."""
    for paragraph in filter(str.strip, text.splitlines()):
        line = ""
        for word in re.findall(r"\S+", paragraph):
            word = printable(word)
            if line and text_width(f"{line} {word}", size) <= width:
                line += f" {word}"
                continue
            if line:
                yield line
            line, used = "", 0.0
            for character in word:
                if (used := used + text_width(character, size)) > width:
                    yield line
                    line, used = "", text_width(character, size)
                line += character
        yield line


def _composed(text: str) -> str:
    """macOS stores Hangul and accents in pieces, which a font draws only when they are joined."""
    return re.sub(r"\s", " ", unicodedata.normalize("NFC", text))


def _in_font(character: str) -> bool:
    return character.isprintable() and ord(character) in _font().face.charToGlyph


@cache
def _font() -> TTFont:
    font = TTFont("BAPLReport", BytesIO(FONT_FILE.read_bytes()))
    pdfmetrics.registerFont(font)
    return font
