"""Measures a model on graded scans. Nothing here needs torch.

>>> predictions = predict(load_model("densenet121"), cohort.scans)
>>> write_report("out", predictions, model_name="densenet121").headline()
"""

from bapl_train.evaluation.evaluation import Evaluation, evaluate
from bapl_train.evaluation.predictions import Epoch, Predictions, pool, predict, predict_with
from bapl_train.evaluation.report import REPORT_FILE, write_report
from bapl_train.evaluation.seen import seen_warnings

__all__ = [
    "REPORT_FILE",
    "Epoch",
    "Evaluation",
    "Predictions",
    "evaluate",
    "pool",
    "predict",
    "predict_with",
    "seen_warnings",
    "write_report",
]
