"""The standard codes of the segments, from DICOM's lists as Slicer ships them."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

TERMINOLOGY_FILE = Path(__file__).parent / "data" / "terminology.json"


class Term(NamedTuple):
    value: str
    scheme: str
    meaning: str


@dataclass(frozen=True)
class Terminology:
    category: Term
    type: Term
    side: Term | None = None
    region: Term | None = None

    def slicer_entry(self) -> str:
        """The value of Slicer's TerminologyEntry tag."""
        older = _table()["older_values_in_slicer"]
        category, kind, side, region = (
            f"{term.scheme}^{older.get(term.value, term.value)}^{term.meaning}" if term else "^^"
            for term in (self.category, self.type, self.side, self.region)
        )
        return "~".join((_table()["context"], category, kind, side, _table()["region_context"], region, "^^"))


def terminology(name: str, side: str | None = None) -> Terminology:
    keys = _table()["segments"][name] | ({"side": side} if side else {})
    return Terminology(**{role: Term(*_table()["codes"][key]) for role, key in keys.items()})


@cache
def _table() -> Any:
    return json.loads(TERMINOLOGY_FILE.read_bytes())
