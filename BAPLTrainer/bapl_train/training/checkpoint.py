"""The state of a run between two steps, stored as plain numbers and JSON."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy

from bapl.errors import BaplError
from bapl.files import written_whole
from bapl.volume import Array
from bapl_train.evaluation import Epoch

FORMAT_VERSION = 1


@dataclass
class Position:
    step: int = 0
    history: list[Epoch] = field(default_factory=list)


Groups = dict[str, dict[str, Array]]


def save_checkpoint(path: Path, position: Position, groups: Groups) -> None:
    """The arrays of the group named "" keep their names."""
    arrays = {
        f"{group}:{name}".lstrip(":"): np.ascontiguousarray(values)
        for group, members in groups.items()
        for name, values in members.items()
    }
    notes = {"format_version": str(FORMAT_VERSION), "position": msgspec.json.encode(position).decode()}
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as partial:
        safetensors.numpy.save_file(arrays, partial, notes)


def load_checkpoint(path: Path) -> tuple[Position, Groups]:
    groups: Groups = {}
    try:
        with safetensors.safe_open(path, "numpy") as stored:
            notes = stored.metadata() or {}
            if int(notes["format_version"]) > FORMAT_VERSION:
                raise BaplError(f"The checkpoint '{path}' has format {notes['format_version']}. Upgrade bapl.")
            position = msgspec.json.decode(notes["position"], type=Position)
            for key in stored.keys():  # noqa: SIM118 (not a dict)
                group, _, name = key.rpartition(":")
                groups.setdefault(group, {})[name] = stored.get_tensor(key)
    except (safetensors.SafetensorError, msgspec.DecodeError, KeyError, ValueError) as error:
        raise BaplError(f"The checkpoint '{path}' is damaged. Delete it to start that run again.") from error
    return position, groups
