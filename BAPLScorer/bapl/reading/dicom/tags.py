"""Tag values by keyword, wherever a classic or an enhanced file keeps them. A malformed value counts as absent."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag
from pydicom.valuerep import TM

SECONDS_A_DAY = 86_400
_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
    "UnassignedSharedConvertedAttributesSequence",
)


@cache
def _tag(keyword: str) -> BaseTag:
    return Tag(keyword)


class Tags:
    """Looks in each dataset in turn."""

    def __init__(self, *datasets: Dataset) -> None:
        self._datasets = datasets

    def value(self, keyword: str) -> Any:
        tag = _tag(keyword)
        for dataset in self._datasets:
            if tag in dataset.keys():  # noqa: SIM118 (several times quicker than Dataset's own test)
                try:
                    value = dataset[tag].value
                except ValueError:
                    continue
                if value is not None and value != "":
                    return value
        return None

    def values(self, keyword: str) -> list[Any]:
        value = self.value(keyword)
        return [] if value is None else list(value) if isinstance(value, MultiValue | list) else [value]

    def text(self, keyword: str) -> str:
        return " ".join(str(value) for value in self.values(keyword)).strip()

    def numbers(self, keyword: str) -> tuple[float, ...]:
        try:
            numbers = tuple(float(value) for value in self.values(keyword))
        except (TypeError, ValueError):
            return ()
        return numbers if all(map(math.isfinite, numbers)) else ()

    def number(self, keyword: str) -> float | None:
        return next(iter(self.numbers(keyword)), None)

    def strict_number(self, keyword: str) -> float | None:
        """For the values that scale the pixels, which must not be guessed: raises if one is malformed."""
        tag = _tag(keyword)
        value = next((dataset[tag].value for dataset in self._datasets if tag in dataset.keys()), None)  # noqa: SIM118
        if value is not None and not math.isfinite(float(value)):
            raise ValueError(keyword)
        return None if value is None else float(value)

    def item(self, keyword: str) -> "Tags":
        items = self.value(keyword)
        return Tags(items[0]) if items else Tags()

    def time_of_day(self, date_time_keyword: str, time_keyword: str) -> float | None:
        """Seconds since midnight. Dates are left out, since anonymisers shift some and not others."""
        for text in (self.text(date_time_keyword)[8:].split("+")[0].split("-")[0], self.text(time_keyword)):
            try:
                time = TM(text.replace(":", ""))
            except ValueError:
                continue
            if time is not None:
                return time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6
        return None


def image_tags(dataset: Dataset) -> Iterator[tuple[int | None, Tags]]:
    """The tags of each image in a file, with its index if the file is multi-frame."""
    per_frame = Tags(dataset).value("PerFrameFunctionalGroupsSequence")
    if not per_frame:
        yield None, Tags(dataset)
        return
    shared = [item for groups in dataset.get("SharedFunctionalGroupsSequence") or () for item in _items(groups)]
    for index, groups in enumerate(per_frame):
        yield index, Tags(*_items(groups), *shared, dataset)


def _items(groups: Dataset) -> list[Dataset]:
    return [items[0] for keyword in _FUNCTIONAL_GROUPS if (items := Tags(groups).value(keyword))]


def seconds_after(time: float, reference: float) -> float:
    """The shorter way round the clock, so that midnight does no harm."""
    return (time - reference + SECONDS_A_DAY / 2) % SECONDS_A_DAY - SECONDS_A_DAY / 2
