"""Notices when a model is tested on scans that it was trained on."""

from bapl.network import ModelCard
from bapl_train.cohort import seen_digests
from bapl_train.evaluation.predictions import Predictions


def seen_warnings(card: ModelCard, predictions: Predictions) -> list[str]:
    """A warning with the accuracy on the other scans, or nothing."""
    seen = set(card.training.get("seen", ()))
    unseen = [scan for scan in predictions.scans if seen.isdisjoint(seen_digests([scan]))]
    if len(unseen) == len(predictions.scans):
        return []
    warning = (
        f"{card.name} was trained on {len(predictions.scans) - len(unseen)} of these {len(predictions.scans)} scans, "
        "so its figures here are too good."
    )
    if unseen:
        fresh = predictions.of(unseen)
        warning += f" Of the other {len(unseen)}, it grades {(fresh.grades == fresh.true_grades).sum()} correctly."
    return [warning]
