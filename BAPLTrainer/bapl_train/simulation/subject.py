"""One simulated patient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bapl.registration import MniTransform
from bapl.volume import Array, Volume
from bapl_train.simulation.amyloid import Readers, Truth, draw_load, grade_load
from bapl_train.simulation.anatomy import Anatomy, template_anatomy
from bapl_train.simulation.scanner import Scanner, acquire, draw_pose
from bapl_train.simulation.uptake import head_activity


@dataclass(frozen=True)
class Site:
    scanner: Scanner = Scanner()  # noqa: RUF009 (frozen)
    readers: Readers = Readers()  # noqa: RUF009


@dataclass(frozen=True, eq=False)
class Subject:
    volume: Volume
    truth: Truth
    suvr: float
    """The Centiloid SUVR of this very image in its true regions: what a perfect registration would measure."""
    anatomy: Anatomy
    pose: MniTransform
    """From the anatomy's grid to the scanner."""
    load: Array
    """The plaque in each voxel of the anatomy's cortex."""


def simulate_subject(
    seed: int | Sequence[int],
    grade: int,
    *,
    anatomy: Anatomy | None = None,
    site: Site = Site(),
    tracer: str = "fbb",
    side: str | None = None,
) -> Subject:
    """The same arguments give the same subject. `side` keeps the plaque to the "left" or "right" hemisphere."""
    random = np.random.default_rng(seed)
    anatomy = anatomy or template_anatomy()
    load = draw_load(random, anatomy.cortex, grade, site.readers, side)
    pose = draw_pose(random, anatomy.shape, site.scanner)
    volume = acquire(random, head_activity(random, anatomy, load, tracer), pose, site.scanner)
    target, reference = (
        np.nanmean(volume.sample(pose.to_patient(points), outside=np.nan)) for points in anatomy.centiloid_points
    )
    return Subject(
        volume, grade_load(load, anatomy.cortex, site.readers), float(target / reference), anatomy, pose, load
    )
