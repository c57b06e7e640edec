"""A result as the tags of a Slicer segment."""

import re
from pathlib import Path
from urllib.parse import quote, unquote

from bapl.errors import BaplError
from bapl.result import Result

RESULT_TAG = "BAPL.Result"

_RESULT_FIELD = re.compile(rb"Segment\d+_Tags:=(?:.*\|)?" + re.escape(RESULT_TAG.encode()) + rb":([^|]*)")


def encode_result(result: Result) -> str:
    return _escaped(result.to_json())


def decode_result(tag_value: str) -> Result:
    return Result.from_json(unquote(tag_value))


def result_tags(result: Result) -> dict[str, str]:
    """The tags that every segment carries, so that the result outlives the deletion of any of them."""
    values = {
        "BAPL.Grade": result.bapl,
        "BAPL.NetworkGrade": result.network and result.network.grade,
        "BAPL.Status": result.status,
        "BAPL.Centiloid": result.centiloid,
        "BAPL.PhysicianGrade": result.physician_read and result.physician_read.grade,
        "BAPL.Model": result.model and result.model.name,
        "BAPL.ModelVersion": result.model and result.model.version,
        "BAPL.SoftwareVersion": result.software_version,
        "BAPL.FormatVersion": result.format_version,
    }
    tags = {key: _escaped(str(value)) for key, value in values.items() if value is not None}
    return tags | {RESULT_TAG: encode_result(result)}


def read_tagged_result(path: Path) -> Result:
    """The result in the header of a .seg.nrrd."""
    with path.open("rb") as file:
        for line in file:
            if not line.strip():
                break
            if field := _RESULT_FIELD.match(line):
                return decode_result(field[1].decode("latin-1"))
    raise BaplError("This file holds no BAPL result: none of its segments was written by bapl.")


def _escaped(text: str) -> str:
    """Percent-encoding: a `|` would end a Slicer tag, and NRRD gives meaning to backslashes and line ends."""
    return quote(text, safe=" {}[]():,+")
