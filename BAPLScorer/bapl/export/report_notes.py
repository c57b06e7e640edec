"""The report's free text, fitted to the room that the page has left for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from bapl.export.colours import STATUS_COLOURS, Colour
from bapl.export.sheet import INK, LINE_HEIGHT, MUTED, Sheet, wrap
from bapl.export.wording import read_circumstances, scale_name
from bapl.result import PhysicianRead, Result
from bapl.summary import STATUS_WORDS, impression

CUT_MARK = "[Too long for this page. The whole text is in result.json.]"

_LABEL_WIDTH = 76.0
_GAP = 5.0
_LEAST_LINES = 4
_MOST_LINES = 60  # more than a page holds, so a pasted book is not wrapped to its end


@dataclass(frozen=True)
class Note:
    label: str
    text: str
    colour: Colour = MUTED


def result_notes(result: Result) -> list[Note]:
    notes = []
    if result.reasons:
        text = "\n".join(f"• {reason}" for reason in result.reasons)
        notes.append(Note(STATUS_WORDS[result.status], text, STATUS_COLOURS[result.status]))
    if result.model:
        notes.append(Note("Model", f"{result.model.name}, version {result.model.version}. {result.model.origin}"))
    if result.physician_read:
        notes.append(Note("Physician's read", _read_words(result.physician_read, result), INK))
    return notes


@dataclass(frozen=True)
class SetNotes:
    """Notes broken into lines at one font size."""

    notes: Sequence[Note]
    lines: list[list[str]]
    size: float

    @classmethod
    def of(cls, notes: Sequence[Note], width: float, size: float) -> "SetNotes":
        return cls(
            notes, [list(islice(wrap(note.text, width - _LABEL_WIDTH, size), _MOST_LINES)) for note in notes], size
        )

    @property
    def height(self) -> float:
        return sum(self._height(lines) for lines in self.lines) - _GAP

    def cut_to(self, room: float) -> "SetNotes":
        """Shorten the last notes first, so that the reasons go last, and end each with a line that says so."""
        excess = math.ceil((self.height - room) / (self.size * LINE_HEIGHT))
        kept = []
        for lines in reversed(self.lines):
            count = max(len(lines) - excess, _LEAST_LINES)
            kept.append(lines if len(lines) <= count else [*lines[: count - 1], CUT_MARK])
            excess -= len(lines) - len(kept[-1])
        return SetNotes(self.notes, kept[::-1], self.size)

    def draw(self, sheet: Sheet, x: float, top: float) -> None:
        for note, lines in zip(self.notes, self.lines, strict=True):
            sheet.text(x, top, note.label, min(self.size, 8), note.colour, bold=True)
            sheet.lines(x + _LABEL_WIDTH, top, lines, self.size)
            top += self._height(lines)

    def _height(self, lines: list[str]) -> float:
        return len(lines) * self.size * LINE_HEIGHT + _GAP


def _read_words(read: PhysicianRead, result: Result) -> str:
    scale = scale_name(result)
    agrees = result.network is not None and read.grade == result.network.grade
    verdict = (
        f"{scale} {read.grade}, {impression(read.grade)}: {'the same as' if agrees else 'differs from'} the model."
    )
    return f"{verdict} {read_circumstances(read)}\n{read.comment}"
