"""Slices in MNI space as a physician reads them: grey scale set by white matter, the patient's right on the left."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from bapl.atlas import GRID_AFFINE, GRID_SHAPE, load_atlas, load_tissues
from bapl.export.colours import DIVIDER_COLOUR, OUTLINE_COLOURS, Colour
from bapl.export.parts import scored
from bapl.result import SlabVote
from bapl.volume import Array
from bapl.voting import deciding_slab

if TYPE_CHECKING:
    from bapl.pipeline import Analysis

AXIAL_LEVELS_MM = (-34.0, -14.0, 12.0, 30.0, 46.0)
"""Cerebellum, lateral temporal, frontal, posterior cingulate and precuneus, parietal: the order of the visual read."""

PLANE_AXES = {"sagittal": 0, "coronal": 1, "axial": 2}

_WHITE_MATTER_GREY = 0.8  # leaves room for cortex that outshines white matter
_REGISTRATION_CUTS_MM = {"axial": 12.0, "coronal": -55.0, "sagittal": 10.0}
_SIDE_MARKS = {"sagittal": "AP", "coronal": "RL", "axial": "RL"}


def white_level(analysis: Analysis) -> float:
    """The SUVR that is drawn white. Zero is black."""
    return float(scored(analysis.normalised).measurement.white_matter_suvr) / _WHITE_MATTER_GREY


def axial_picture(analysis: Analysis, z_mm: float = 12.0, height: int = 256) -> Image.Image:
    return _picture(analysis, "axial", z_mm, height)


def slab_picture(analysis: Analysis, slab: SlabVote | None = None, height: int = 256) -> Image.Image:
    """The middle slice of a slab, by default of the one that decided the grade."""
    network = scored(analysis.result.network)
    return _picture(analysis, network.plane, (slab or deciding_slab(network.slabs)).position_mm, height)


def registration_picture(analysis: Analysis, height: int = 256) -> Image.Image:
    """An axial, a coronal and a sagittal slice side by side, under the outlines of the template."""
    panels = []
    for plane, position in _REGISTRATION_CUTS_MM.items():
        panel = _picture(analysis, plane, position, height)
        for name, mask in template_outlines().items():
            _draw_outline(panel, _cut(mask, plane, position), OUTLINE_COLOURS[name])
        panels += [np.asarray(panel), np.full((height, 1 + height // 200, 3), DIVIDER_COLOUR, np.uint8)]
    return Image.fromarray(np.hstack(panels[:-1]))


@cache
def template_outlines() -> dict[str, Array]:
    """The masks on the atlas grid whose edges show how well a scan was registered."""
    atlas = load_atlas()
    ventricles = load_tissues("ventricle")["ventricle"] > 0.5
    return {"brain": atlas.brain, "ventricles": ventricles, "cerebellum": atlas.reference}


def _picture(analysis: Analysis, plane: str, position_mm: float, height: int) -> Image.Image:
    values = _cut(scored(analysis.normalised).measurement.suvr_image.data, plane, position_mm)
    width = round(height * values.shape[1] / values.shape[0])
    grey = np.clip(_resized(values, (width, height)) * (255 / white_level(analysis)), 0, 255)
    picture = Image.fromarray(grey.astype(np.uint8)).convert("RGB")
    _mark_sides(picture, _SIDE_MARKS[plane])
    return picture


def _cut(data: Array, plane: str, position_mm: float) -> Array:
    """A slice of the atlas grid as rows and columns. Both run against their MNI axis: right or front comes first."""
    axis = PLANE_AXES[plane]
    index = np.clip((position_mm - GRID_AFFINE[axis, 3]) / GRID_AFFINE[axis, axis], 0, GRID_SHAPE[axis] - 1)
    lower = min(int(index), GRID_SHAPE[axis] - 2)
    below, above = np.moveaxis(data, axis, 0)[lower : lower + 2].astype(np.float32)
    return (below + (above - below) * float(index - lower)).T[::-1, ::-1]


def _resized(values: Array, size: tuple[int, int]) -> Array:
    return np.asarray(Image.fromarray(np.ascontiguousarray(values)).resize(size, Image.Resampling.BICUBIC))


def _draw_outline(picture: Image.Image, mask: Array, colour: Colour) -> None:
    """A smooth line along the mask's edge, whose opacity falls with the distance from that edge."""
    level = _resized(ndimage.gaussian_filter(mask, 0.7), picture.size)
    distance = np.abs(level - 0.5) / (np.hypot(*np.gradient(level)) + 1e-6)
    opacity = np.clip(0.9 + picture.height / 800 - distance, 0, 1)
    picture.paste(colour, mask=Image.fromarray((opacity * 255).astype(np.uint8)))


def _mark_sides(picture: Image.Image, marks: str) -> None:
    size = max(10, picture.height // 15)
    font, draw = ImageFont.load_default(size), ImageDraw.Draw(picture)
    inset = picture.height // 16  # so that one picture's L is not taken for its neighbour's
    for mark, x, anchor in zip(marks, (inset, picture.width - inset), ("lt", "rt"), strict=True):
        draw.text((x, size // 3), mark, "white", font, anchor, stroke_width=1, stroke_fill="black")
