"""From the probabilities of single slices to the grade of a slab and of a scan."""

from collections.abc import Sequence

import numpy as np

from bapl.result import Probabilities, SlabVote, SliceVote
from bapl.slabs import Slab
from bapl.volume import Array


def vote(slab: Slab, probabilities: Array) -> SlabVote:
    """The median of the slices' grades, which is the majority wherever there is one."""
    slices = tuple(
        SliceVote(float(position), int(row.argmax()) + 1, _rounded(row))
        for position, row in zip(slab.slice_positions, probabilities, strict=True)
    )
    grade = int(np.median([one.grade for one in slices]))
    return SlabVote(slab.name, slab.position_mm, grade, _rounded(probabilities.mean(axis=0)), slices)


def deciding_slab(slabs: Sequence[SlabVote]) -> SlabVote:
    """The slab with the highest grade and, among equals, the highest expected grade."""
    return max(slabs, key=lambda slab: (slab.grade, float(np.dot(slab.probabilities, (1, 2, 3)))))


def _rounded(probabilities: Array) -> Probabilities:
    first, second, third = (round(float(value), 4) for value in probabilities)
    return first, second, third
