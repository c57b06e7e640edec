"""Training, evaluation and simulation for `bapl`.

>>> import bapl, bapl_train
>>> trained = bapl_train.train("labels.csv", "our-model", folds=8)
>>> print(trained.evaluation.summary())
>>> bapl.score("scan.nii.gz", model=trained.folder)
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bapl_train.training.retrain import Trained

__all__ = ["train"]


def train(
    labels: str | Path,
    out: str | Path,
    *,
    folds: int | None = None,
    name: str | None = None,
    overwrite: bool = False,
    cache: str | Path | None = None,
    workers: int | None = None,
    **settings: Any,
) -> "Trained":
    """Train on a table of graded scans, or on folders named by grade, and write the model and its report to `out`.

    The further keywords are the fields of `bapl_train.training.Settings`. The same call resumes a run that was stopped.
    """
    from bapl_train.training import Settings
    from bapl_train.training.retrain import retrain

    return retrain(
        Path(labels),
        Path(out),
        Settings(**settings),
        folds=folds,
        name=name,
        overwrite=overwrite,
        cache=Path(cache) if cache else None,
        workers=workers,
    )
