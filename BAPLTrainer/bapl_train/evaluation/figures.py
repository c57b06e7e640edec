"""The report's charts and thumbnails, each as a data address. No text of the user's is drawn in them."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image
from sklearn.decomposition import PCA

from bapl.export.colours import SCORE_COLOURS
from bapl.slabs import Slab, cut_slices
from bapl_train.cohort import PreparedScan
from bapl_train.evaluation.methods import Method
from bapl_train.evaluation.metrics import TWO_CLASS_TASKS
from bapl_train.evaluation.predictions import Epoch, Predictions

METHOD_COLOURS = {"model": "#14467d", "starting": "#9a6fb8", "centiloid": "#2a9d8f", "regions": "#8a8f98"}
GRADE_COLOURS = {grade: "#{:02x}{:02x}{:02x}".format(*colour) for grade, colour in SCORE_COLOURS.items()}
_DASHES = {"model": "-", "starting": "-.", "centiloid": "--", "regions": ":"}
_GUIDE: dict[str, Any] = {"color": "#d0d4da", "linewidth": 1, "zorder": 0}
_MOST_FEATURE_PANELS = 8
_STYLE: Any = {
    "axes.edgecolor": "#8a8f98",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "svg.hashsalt": "bapl",  # the same figures give the same file
}


@matplotlib.rc_context(_STYLE)
def roc_curves(methods: Sequence[Method]) -> str:
    figure = Figure((9, 4.2))
    for axes, (lowest, title) in zip(figure.subplots(1, 2), TWO_CLASS_TASKS.items(), strict=True):
        axes.plot((0, 1), (0, 1), **_GUIDE)
        axes.set(title=title, xlabel="1 - specificity", ylabel="Sensitivity", aspect="equal")
        for method in methods:
            if (task := method.two_class[lowest]).roc:
                axes.plot(*task.roc, label=f"{method.title}, AUC {task.auc.value:.3f}", **_line(method))
        if methods[0].two_class[lowest].roc:
            axes.legend(loc="lower right")
        else:
            axes.text(0.5, 0.6, "Needs scans of both classes", ha="center")
    return _address(figure)


@matplotlib.rc_context(_STYLE)
def reliability(methods: Sequence[Method]) -> str:
    figure = Figure((4.4, 4))
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), **_GUIDE)
    for method in methods:
        if method.calibration:
            x, y, low, high = np.transpose(
                [(b.confidence, b.accuracy.value, b.accuracy.low, b.accuracy.high) for b in method.calibration.bins]
            )
            axes.vlines(x, low, high, color=METHOD_COLOURS[method.key], alpha=0.35)
            axes.plot(x, y, marker="o", label=method.title, **_line(method))
    axes.set(xlabel="Probability shown for the grade", ylabel="Share graded correctly", aspect="equal")
    axes.legend(loc="upper left")
    return _address(figure)


@matplotlib.rc_context(_STYLE)
def learning_curves(curves: Sequence[Sequence[Epoch]]) -> str:
    figure = Figure((9, 2.8))
    panels = {"train_loss": "Training loss", "validation_loss": "Validation loss"}
    panels["validation_accuracy"] = "Validation accuracy"
    for axes, (field, title) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for curve in curves:
            points = np.array([(epoch.epoch, getattr(epoch, field)) for epoch in curve], float).reshape(-1, 2)
            axes.plot(*points.T, marker=".", color=METHOD_COLOURS["model"], alpha=1 if len(curves) == 1 else 0.45)
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.set_ylim(0, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _address(figure)


@matplotlib.rc_context(_STYLE)
def feature_plot(predictions: Predictions, starting: Predictions | None) -> str:
    """One panel for each network, because the features of two networks share no axes."""
    folds = np.unique(predictions.folds)[:_MOST_FEATURE_PANELS]
    panels = [(f"Fold {fold + 1}", predictions, predictions.folds == fold) for fold in folds]
    if len(panels) == 1:
        named = (("This model", predictions), ("Starting model", starting))
        panels = [(title, one, np.ones(len(one.scans), bool)) for title, one in named if one]
    columns = min(len(panels), 4)
    rows = -(-len(panels) // columns)
    figure = Figure((9, rows * min(3.6, 9 / columns) + 0.4))
    for place, (title, one, chosen) in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, place, title=title, xticks=[], yticks=[], box_aspect=0.9)
        points = _principal_plane(one.features[chosen])
        colours = [GRADE_COLOURS[grade] for grade in one.true_grades[chosen]]
        slices = np.repeat(colours, points.shape[1])
        axes.scatter(points[..., 0], points[..., 1], s=5, c=slices, alpha=0.3, linewidths=0, rasterized=True)
        centres = points.mean(axis=1)
        axes.scatter(centres[:, 0], centres[:, 1], s=28, c=colours, edgecolors="white", linewidths=0.5)
    keys = [Line2D([], [], marker="o", ls="", color=c, label=f"Labelled BAPL {g}") for g, c in GRADE_COLOURS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    return _address(figure)


def thumbnail(scan: PreparedScan, slab: Slab) -> str:
    """The slab's middle slice, with the patient's right on the left."""
    pixels = cut_slices(scan.suvr_image(), np.array([slab.position_mm]), slab.plane)[0, :, ::-1]
    buffer = io.BytesIO()
    Image.fromarray((255 * pixels).astype(np.uint8)).save(buffer, "JPEG", quality=80)
    return _data_address("image/jpeg", buffer)


def _principal_plane(features: np.ndarray) -> np.ndarray:
    slices = features.reshape(-1, features.shape[-1])
    with np.errstate(invalid="ignore"):  # a network that has learnt nothing can give one point for every slice
        points = PCA(2, svd_solver="randomized", random_state=0).fit_transform(slices)
    return points.reshape(*features.shape[:2], 2)


def _line(method: Method) -> dict[str, Any]:
    leading = method.key == "model"
    return {
        "color": METHOD_COLOURS[method.key],
        "linestyle": _DASHES[method.key],
        "linewidth": 2.2 if leading else 1.4,
        "zorder": 3 if leading else 2,
    }


def _address(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None})
    return _data_address("image/svg+xml", buffer)


def _data_address(media_type: str, content: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content.getvalue()).decode('ascii')}"
