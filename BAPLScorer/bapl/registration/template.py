"""The template: blurred tissue maps whose free mix describes a negative scan as well as a positive one."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bapl.atlas import ATLAS_FILE, GRID_AFFINE
from bapl.volume import Array, Volume, grid_points

TEMPLATE_FILE = ATLAS_FILE.with_name("template.npz")
FINE_STEP = 2
"""The template is stored on every second voxel of the atlas grid."""

COARSE_BLUR_MM = 11.0
MARGIN_MM = 24
OUTSIDE_WEIGHT = 0.3

# While the pose is still rough, a few broad maps keep the fit from explaining a wrong pose away.
_COARSE_GROUPS = {
    "cortex": ("cortex", "striatum"),
    "cerebellum": ("cerebellar_grey",),
    "white": ("white", "thalamus", "cerebellar_white", "brainstem"),
    "head": ("csf", "skull", "scalp", "face"),
}


@dataclass(frozen=True, eq=False)
class Template:
    names: tuple[str, ...]
    maps: Array
    """With shape (maps, x, y, z)."""
    affine: Array
    depth_mm: Array
    """Distance from the brain; 0 inside it."""
    weights: Array

    @property
    def points(self) -> Array:
        return grid_points(self.weights.shape, self.affine)

    def share(self, *prefixes: str) -> Array:
        """The sum of the maps whose names start with one of the prefixes."""
        return self.maps[[name.startswith(prefixes) for name in self.names]].sum(axis=0)

    def mix(self, intensities: Array) -> Volume:
        return Volume(np.tensordot(intensities.astype(np.float32), self.maps, axes=1), self.affine)


@cache
def fine_template() -> Template:
    """Every map on a 4 mm grid, and two more that adapt the mix to the scanner's resolution."""
    with np.load(TEMPLATE_FILE) as stored:
        depth = stored["depth_mm"]
        maps = {name: stored[name] / np.float32(255) for name in stored.files if name != "depth_mm"}
    affine = GRID_AFFINE @ np.diag([FINE_STEP] * 3 + [1])
    weights = np.where(depth <= 4, 1, OUTSIDE_WEIGHT * (depth <= 12)).astype(np.float32)
    tissues = Template(tuple(maps), np.stack(list(maps.values())), affine, depth, weights)
    for group in ("cortex", "white"):
        sharp = tissues.share(*_COARSE_GROUPS[group])
        maps[f"blur of {group}"] = Volume(sharp, affine).blurred(7).data - sharp
    return replace(tissues, names=tuple(maps), maps=np.stack(list(maps.values())))


@cache
def coarse_template() -> Template:
    """A few broad maps on an 8 mm grid, with a margin of air that holds the head in place."""
    fine = fine_template()
    halved = np.s_[::2, ::2, ::2]
    groups = [Volume(fine.share(*names), fine.affine).blurred(COARSE_BLUR_MM) for names in _COARSE_GROUPS.values()]
    depth = fine.depth_mm[halved]
    face = fine.share("face", "skull base")[halved]
    weights = ((depth <= MARGIN_MM) * (1 - 0.7 * np.clip(face, 0, 1))).astype(np.float32)
    maps = {name: group.data[halved] for name, group in zip(_COARSE_GROUPS, groups, strict=True)}
    across, along, _ = np.moveaxis(fine.points[halved], -1, 0)
    maps["sides of the cortex"] = maps["cortex"] * np.tanh(across / 15)  # plaque can be one-sided
    maps["ends of the cortex"] = maps["cortex"] * np.tanh((along + 15) / 30)
    return Template(tuple(maps), np.stack(list(maps.values())), fine.affine @ np.diag([2, 2, 2, 1]), depth, weights)
