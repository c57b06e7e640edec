"""Sets a slice classifier's balance for whole patients.

Slices are learnt with the grades equally common, but a scan takes its highest slab, which favours the higher grades.
Two offsets to the logits undo that. They are fitted on validation patients.
"""

import numpy as np
from scipy import optimize, special

from bapl.volume import Array


def fit_offsets(probabilities: Array, grades: Array, negative_weight: float) -> Array:
    """From (patients, slabs, slices, 3) probabilities to what should be added to the three logits."""
    weights = np.where(grades == 1, negative_weight, 1)

    def surprise(parameters: Array) -> float:
        logits = np.log(probabilities) + np.array([0, *parameters[:2]])
        total = 0.0
        for boundary in (1, 2):
            margins = logits[..., boundary:].max(axis=-1) - logits[..., :boundary].max(axis=-1)
            margin = np.median(margins, axis=2).max(axis=1)  # positive exactly when the scan's grade is above it
            total -= weights @ special.log_expit(parameters[2] * np.where(grades > boundary, margin, -margin))
        return total

    return np.array([0, *optimize.minimize(surprise, [-0.3, -0.3, 2.0], method="Nelder-Mead").x[:2]])
