"""Messages between Slicer and the worker: a line of JSON, with arrays passed as files that the receiver deletes."""

import json
import uuid
from pathlib import Path
from typing import Any

import numpy as np

Message = dict[str, Any]

_ARRAY = "$array"


def encode(message: Message, folder: Path) -> str:
    def store(array: np.ndarray) -> dict[str, str]:
        name = f"{uuid.uuid4().hex}.npy"
        np.save(folder / name, array, allow_pickle=False)
        return {_ARRAY: name}

    return json.dumps(message, default=store) + "\n"


def decode(line: str | bytes, folder: Path) -> Message:
    def fetch(fields: Message) -> Any:
        if _ARRAY not in fields:
            return fields
        path = folder / fields[_ARRAY]
        try:
            return np.load(path, allow_pickle=False)
        finally:
            path.unlink()

    return json.loads(line, object_hook=fetch)
