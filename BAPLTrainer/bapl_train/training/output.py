"""The output folder of a training run, in which a model appears only when it is finished."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from bapl.errors import BaplError
from bapl.network.card import CARD_FILE
from bapl.network.model import BUNDLED_FOLDER

WORK_FOLDER = "unfinished-training"
_LOCK_FILE = ".training.lock"


def check_output(out: Path, *, overwrite: bool) -> None:
    if out.exists() and not out.is_dir():
        raise BaplError(f"'{out}' is a file. Give a folder for the model.")
    if out.resolve().is_relative_to(BUNDLED_FOLDER.resolve()):
        raise BaplError("The bundled models cannot be replaced. Choose another output folder.")
    if (out / CARD_FILE).exists() and not overwrite:
        raise BaplError(f"'{out}' already holds a finished model. Choose another folder, or give --overwrite.")


@contextmanager
def claimed(out: Path, *, overwrite: bool) -> Iterator[Path]:
    """Keep other runs out, and yield the folder for checkpoints. It is deleted only if the block succeeds."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / _LOCK_FILE).acquire(timeout=0)
    except Timeout as error:
        raise BaplError(f"Another training run is writing to '{out}'.") from error
    with lock:
        check_output(out, overwrite=overwrite)  # again: another run may have finished since
        (out / WORK_FOLDER).mkdir(exist_ok=True)
        yield out / WORK_FOLDER
        shutil.rmtree(out / WORK_FOLDER)


def publish(finished: Path, out: Path) -> None:
    """Move a model and its report into place. The card goes last, because it is what marks the model as finished."""
    for path in sorted(finished.iterdir(), key=lambda path: path.name == CARD_FILE):
        if not path.name.startswith("."):  # what an earlier, killed run was writing
            path.replace(out / path.name)
