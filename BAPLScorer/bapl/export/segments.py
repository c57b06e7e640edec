"""What is annotated: each segment's name, colour, codes and place in MNI space."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bapl.atlas import load_atlas
from bapl.export.colours import RAISED_COLOUR, REFERENCE_COLOUR, SCORE_COLOURS, Colour
from bapl.export.parts import scored
from bapl.export.pictures import PLANE_AXES
from bapl.export.terminology import Terminology, terminology
from bapl.result import RegionRead, SlabVote
from bapl.slabs import Slab
from bapl.volume import Array

if TYPE_CHECKING:
    from bapl.pipeline import Analysis

REFERENCE_ID = "reference"
RAISED_ID = "raised"


@dataclass(frozen=True, eq=False)
class Segment:
    id: str
    name: str
    kind: str
    colour: Colour
    terminology: Terminology
    mask: Array
    """On the atlas grid."""
    tags: dict[str, float] = field(default_factory=dict)
    limits: tuple[int, float, float] | None = None
    """An MNI axis and the millimetres on it between which the mask counts: a slab is cut finer than the atlas."""


def region_id(name: str, side: str) -> str:
    return f"{name} {side}".replace(" ", "-")


def slab_id(index: int) -> str:
    return f"slab-{index + 1}"


def result_segments(analysis: Analysis) -> list[Segment]:
    """The slabs, each region and side, the reference region and the raised cortex."""
    result, raised = analysis.result, scored(analysis.normalised).measurement.raised
    network, reference = scored(result.network), load_atlas().reference
    own_regions = result.physician_read.regions if result.physician_read else ()
    own_scores = {(region.name, region.side): region.score for region in own_regions}
    return [
        *(_slab(index, slab, network.plane) for index, slab in enumerate(network.slabs)),
        *(_region(region, own_scores.get((region.name, region.side))) for region in result.regions),
        Segment(
            REFERENCE_ID,
            "Reference: whole cerebellum",
            "reference",
            REFERENCE_COLOUR,
            terminology("reference"),
            reference,
        ),
        Segment(RAISED_ID, "Raised cortex", "raised", RAISED_COLOUR, terminology("raised"), raised),
    ]


def _slab(index: int, vote: SlabVote, plane: str) -> Segment:
    return Segment(
        slab_id(index),
        f"Slab {vote.name}: grade {vote.grade}",
        "slab",
        SCORE_COLOURS[vote.grade],
        terminology("brain"),
        load_atlas().brain,
        {"BAPL.Score": vote.grade, "BAPL.PositionMm": vote.position_mm},
        (PLANE_AXES[plane], *Slab(vote.name, vote.position_mm).bounds_mm),
    )


def _region(region: RegionRead, own_score: int | None) -> Segment:
    tags: dict[str, float] = {
        "BAPL.Score": region.score,
        "BAPL.SUVR": region.suvr,
        "BAPL.RaisedShare": region.raised_share,
    }
    if own_score is not None:
        tags["BAPL.PhysicianScore"] = own_score
    return Segment(
        region_id(region.name, region.side),
        f"{region.side.capitalize()} {region.name}: score {region.score}",
        "region",
        SCORE_COLOURS[region.score],
        terminology(region.name, region.side),
        load_atlas().region(region.name, region.side),
        tags,
    )
