"""The columns that users' tables have, the headings that people give them, and their values."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from bapl.errors import BaplError
from bapl.tracers import TRACERS

EXACT, SYNONYM, LOOSE = 3, 2, 1


@dataclass(frozen=True)
class Column:
    """Headings match whatever their case, spaces, punctuation and remarks in brackets."""

    name: str
    synonyms: tuple[str, ...] = ()
    loose: tuple[str, ...] = ()
    """Headings that can also mean something else, and count only where no better one is present."""
    required: bool = False
    tidy: Callable[[str], str] = str
    """Applied to each of its cells."""

    def match(self, heading: str) -> int:
        """How well a heading names this column; 0 if it does not."""
        whole, bare = _letters(heading), _letters(re.sub(r"\(.*?\)|\[.*?\]", "", heading))
        if whole == _letters(self.name):
            return EXACT
        for rank, names in ((SYNONYM, (self.name, *self.synonyms)), (LOOSE, self.loose)):
            if {whole, bare} & {_letters(name) for name in names}:
                return rank
        return 0


def _tidy_series(text: str) -> str:
    """A place in the list of series, which pandas and spreadsheets turn into 2.0; or a UID, left as it is."""
    plain = _plain(text)
    is_place = re.fullmatch(r"\d{1,3}([.,]0+)?(e\+00?)?", plain)
    return str(int(parse_number(plain, "series"))) if is_place else text


PATH = Column(
    "path",
    ("paths", "file", "file path", "scan path", "image path", "pet path", "scan file", "image file", "pet file"),
    ("files", "file name", "folder", "directory", "scan", "image", "pet", "nifti", "dicom", "파일", "경로"),
    required=True,
)
GRADE = Column(
    "grade",
    ("bapl", "bapl grade", "bapl score", "bapl label"),
    ("label", "class", "score", "read", "visual read", "rating", "등급"),
    required=True,
)
SUBJECT = Column(
    "subject",
    ("subject id", "patient", "patient id", "participant", "participant id", "subj", "ptid"),
    (
        "id",
        "case",
        "case id",
        "patient no",
        "patient number",
        "subject no",
        "subject number",
        "mrn",
        "환자",
        "환자번호",
    ),
)
TRACER = Column("tracer", ("tracer name", "radiotracer", "radiopharmaceutical", "pet tracer"), ("ligand", "compound"))
SERIES = Column("series", ("series uid", "series instance uid"), tidy=_tidy_series)


def parse_grade(text: str) -> int:
    """1, 2 or 3 from such as `2`, `2.0`, `BAPL2` or `bapl 2`."""
    if match := re.fullmatch(r"(?:bapl|grade)?[\s_:-]*(?<!^-)0?([123])(?:[.,]0{1,2})?(?:e\+00?)?", _plain(text)):
        return int(match[1])
    raise BaplError(f"the grade {text!r} is not 1, 2 or 3" if text else "the grade is missing")


def parse_tracer(text: str) -> str | None:
    """A key of `TRACERS` from an abbreviation, a name or a brand, with or without its isotope. None if empty."""
    if not text:
        return None
    from bapl.reading.tracer import tracers_named

    if len(named := tracers_named(_plain(text))) == 1:
        return named[0]
    raise BaplError(f"the tracer {text!r} is not one of {', '.join(TRACERS)}")


def parse_number(text: str, what: str) -> float:
    """A number with a decimal point or comma. For quantities below a thousand, where a comma can mean nothing else."""
    plain = _plain(text).replace("\N{MINUS SIGN}", "-").replace(",", ".")
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?", plain):
        raise BaplError(f"the {what} {text!r} is not a number" if text else f"the {what} is missing")
    return float(plain)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, _plain(text)))
