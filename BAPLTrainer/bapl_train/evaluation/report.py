"""The evaluation report: one HTML file that needs nothing else, with its CSV files beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bapl.files import written_whole
from bapl.result import RESEARCH_NOTICE
from bapl.tracers import CENTILOID_NEGATIVE_BELOW, CENTILOID_POSITIVE_ABOVE
from bapl.version import VERSION
from bapl_train.cohort import LeftOut
from bapl_train.evaluation.evaluation import Evaluation, evaluate, format_p
from bapl_train.evaluation.metrics import TWO_CLASS_TASKS
from bapl_train.evaluation.predictions import Epoch, Predictions
from bapl_train.evaluation.sheets import write_sheets

REPORT_FILE = "evaluation.html"
MOST_THUMBNAILS = 60


def write_report(
    folder: str | Path,
    predictions: Predictions,
    *,
    model_name: str,
    origin: str = "",
    starting: Predictions | None = None,
    starting_name: str = "",
    curves: Sequence[Sequence[Epoch]] = (),
    left_out: Sequence[LeftOut] = (),
    warnings: Sequence[str] = (),
) -> Evaluation:
    """`curves` holds the epochs of each fold, and `warnings` go at the top of the report."""
    from bapl_train.evaluation import figures

    evaluation = evaluate(predictions, starting, warnings)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_sheets(folder, evaluation)
    misgraded = _misgraded(evaluation)
    write_page(
        folder / REPORT_FILE,
        "evaluation/report.html",
        evaluation=evaluation,
        methods=evaluation.methods,
        networks=[method for method in evaluation.methods if method.calibration],
        predictions=predictions,
        folds=len(set(predictions.folds)),
        model_name=model_name,
        origin=origin,
        starting_name=starting_name,
        tasks=TWO_CLASS_TASKS,
        thresholds=(CENTILOID_NEGATIVE_BELOW, CENTILOID_POSITIVE_ABOVE),
        colours=figures.METHOD_COLOURS,
        grade_colours=figures.GRADE_COLOURS,
        roc=figures.roc_curves(evaluation.methods),
        reliability=figures.reliability(evaluation.methods),
        learning=figures.learning_curves(curves) if any(curves) else None,
        features=figures.feature_plot(predictions, starting.of(predictions.scans) if starting else None),
        misgraded=misgraded,
        thumbnails={
            row: figures.thumbnail(predictions.scans[row], predictions.slabs[predictions.deciding[row]])
            for row in misgraded[:MOST_THUMBNAILS]
        },
        left_out=left_out,
    )
    return evaluation


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fill a template of this package. Every value is escaped."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    text = pages.get_template(template).render(values, notice=RESEARCH_NOTICE, version=VERSION, format_p=format_p)
    with written_whole(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")


def _misgraded(evaluation: Evaluation) -> list[int]:
    """The rows of the misgraded scans: the furthest off first, and among those the most confident."""
    predictions = evaluation.predictions
    distances = np.abs(predictions.grades - predictions.true_grades)
    confidences = predictions.scan_probabilities[np.arange(len(distances)), predictions.grades - 1]
    return sorted(np.flatnonzero(distances).tolist(), key=lambda row: (-distances[row], -confidences[row]))
