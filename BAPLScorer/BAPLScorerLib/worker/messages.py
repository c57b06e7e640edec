"""Messages between Slicer and the worker: a line of JSON, with arrays passed as files that the receiver deletes."""

import json
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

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
    with _opened(line, folder, None) as message:
        return dict(message)


def borrow(line: str, folder: Path) -> AbstractContextManager[Message]:
    """Like `decode`, but the arrays are mapped, not read, and last only as long as the block. So does a `file`."""
    return _opened(line, folder, "r")


@contextmanager
def _opened(line: str | bytes, folder: Path, mapping: Literal["r"] | None) -> Iterator[Message]:
    files = []

    def fetch(fields: Message) -> Any:
        if _ARRAY not in fields:
            return fields
        files.append(folder / fields[_ARRAY])
        return np.load(files[-1], mapping, allow_pickle=False)

    message = json.loads(line, object_hook=fetch)
    if mapping and "file" in message:
        files.append(Path(message["file"]))
    try:
        yield message
    finally:
        message.clear()
        for file in files:
            with suppress(PermissionError):  # Windows, if it is still mapped; it then goes with the folder
                file.unlink()
