"""Access to the parts of an analysis that a refusal lacks."""

from typing import TypeVar

from bapl.errors import BaplError

Part = TypeVar("Part")


def scored(part: Part | None) -> Part:
    if part is None:
        raise BaplError("This scan was refused, so it has no pictures, segments or measurements.")
    return part
