"""Build the atlas, the tissue maps, the registration template and the tissue priors in bapl/data.

Usage: python scripts/build_atlas.py DATA/reference
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

from bapl.atlas import ATLAS_FILE, GRID_AFFINE, GRID_SHAPE, REGIONS, TISSUES_FILE
from bapl.registration.priors import PRIORS_FILE, grey_and_white
from bapl.registration.template import FINE_STEP, TEMPLATE_FILE
from bapl.volume import Array, Volume, apply_affine, grid_points

# The Centiloid regions live in the space of SPM8's tissue priors, where brains are 2.4 % smaller than in ICBM 2009.
# This is the left-right symmetric affine that best predicts those priors from ICBM 2009c's grey, white and CSF.
CENTILOID_TO_ICBM = np.array([[1.0254, 0, 0, 0], [0, 1.0239, -0.0147, 0.65], [0, -0.0089, 1.0229, -0.17], [0, 0, 0, 1]])
# ICBM 2009c's cerebellum holds 59 ml of white matter, and SPM8's priors 47. Those are matched best this far along
# from ICBM's white matter to CerebrA's core. The whole way would move SUVR by 3.5 %.
TOWARDS_THE_CORE = 0.35
POINTS = grid_points(GRID_SHAPE, GRID_AFFINE)

# CerebrA's labels for the right side.
LEFT_OFFSET = 51
REGION_LABELS = {
    "frontal": (1, 7, 15, 22, 32, 38, 42, 44),
    "lateral temporal": (3, 28, 45),
    "posterior cingulate and precuneus": (31, 33, 47),
    "parietal": (9, 10, 51),
}
STRUCTURE_LABELS = {
    "cerebellum": (46, 39, 50, 2, 20),
    "brainstem": (11,),
    "thalamus": (40, 26, 27),
    "striatum": (4, 21, 49),
    "hippocampus": (48, 19),
    "ventricle": (41, 5, 29, 37),
}
CEREBELLAR_CORE = 39
SKULL_DEPTH_MM = (2.0, 8.0)
TEMPLATE_FWHM_MM = 7.0


def load(path: Path) -> Volume:
    image = nibabel.Nifti1Image.from_filename(path)
    return Volume(image.get_fdata(dtype=np.float32), image.get_sform())  # the Centiloid files' qform is wrong


def from_icbm(volume: Volume, order: int = 1) -> Array:
    return volume.sample(apply_affine(CENTILOID_TO_ICBM, POINTS), order=order)


def nearest_labels(labels: Array) -> Array:
    """Give every unlabelled voxel its nearest label."""
    return labels[tuple(ndimage.distance_transform_edt(labels == 0, return_distances=False, return_indices=True))]


def both_sides(labels: Sequence[int]) -> list[int]:
    return [*labels, *np.add(labels, LEFT_OFFSET)]


def structure(cerebra: Volume, *labels: int) -> Array:
    return from_icbm(Volume(np.isin(cerebra.data, both_sides(labels)).astype(np.float32), cerebra.affine))


def blurred(share: Array, fwhm_mm: float) -> Array:
    return Volume(share.astype(np.float32), GRID_AFFINE).blurred(fwhm_mm).data


def distance_mm(mask: Array) -> Array:
    return ndimage.distance_transform_edt(~mask, sampling=2.0)


def tissue_fractions(reference: Path, parcels: Array) -> dict[str, Array]:
    folder = reference / "icbm2009" / "c-asym-2mm"
    grey, white, brain, head, t1 = (
        from_icbm(load(folder / f"mni2009c_2mm_{name}.nii.gz"))
        for name in ("gm", "wm", "brain_mask", "head_mask", "T1w")
    )
    near_brain = distance_mm(brain > 0.5) <= 2
    grey, white = grey * near_brain, white * near_brain
    inside = {name: np.isin(parcels, both_sides(labels)) for name, labels in STRUCTURE_LABELS.items()}
    tissue = grey + white
    whole = {name: tissue * inside[name] for name in ("brainstem", "thalamus", "striatum")}
    cerebrum = ~(inside["cerebellum"] | inside["brainstem"] | inside["thalamus"] | inside["striatum"])
    rest = np.clip(1 - tissue, 0, 1)
    depth = distance_mm(brain > 0.5)
    beyond_csf, beyond_skull = (np.clip((depth - limit) / 2 + 0.5, 0, 1) for limit in SKULL_DEPTH_MM)
    in_ventricle = ndimage.binary_dilation(inside["ventricle"]) & (ndimage.binary_erosion(brain > 0.5, iterations=3))
    # The head mask is generous, and holds the air of the nose and ears: the T1 shows where there is tissue.
    soft = np.clip((t1 / t1.max() - 0.08) / 0.15, 0, 1) * head
    return {
        "cortex": grey * (cerebrum & ~inside["hippocampus"] & ~inside["ventricle"]),
        "hippocampus": grey * inside["hippocampus"],
        "striatum": whole["striatum"],
        "thalamus": whole["thalamus"],
        "white": white * cerebrum,
        "cerebellar_grey": grey * inside["cerebellum"],
        "cerebellar_white": white * inside["cerebellum"],
        "brainstem": whole["brainstem"],
        "ventricle": rest * in_ventricle + grey * inside["ventricle"],
        "csf": rest * ~in_ventricle * (1 - beyond_csf),
        "skull": rest * (beyond_csf - beyond_skull),
        "scalp": rest * beyond_skull * soft,
    }


def template_maps(tissues: dict[str, Array], regions: Array, brain: Array, cerebra: Volume) -> dict[str, Array]:
    """The maps whose free mix describes any amyloid scan. What no map can explain, the warp would try to."""

    def above(low_mm: float, high_mm: float) -> Array:
        return np.clip((POINTS[..., 2] - low_mm) / (high_mm - low_mm), 0, 1)

    lobes = nearest_labels(regions) * (distance_mm(regions > 0) <= 4)
    cortex = {f"cortex {n}": tissues["cortex"] * (lobes == n) for n in range(len(REGIONS) + 1)}
    cortex["cortex 0"] += tissues["hippocampus"]
    lining = np.clip(1.5 - distance_mm(tissues["ventricle"] > 0.5) / 6, 0, 1) * (POINTS[..., 2] > -12)
    cerebellum = tissues["cerebellar_grey"] + tissues["cerebellar_white"]
    core = cerebellum * structure(cerebra, CEREBELLAR_CORE)
    return {
        **cortex,
        **{name: tissues[name] for name in tissues if name not in ("cortex", "hippocampus", "skull", "scalp")},
        "skull": tissues["skull"] * above(-25, -5),
        "skull base": tissues["skull"] * (1 - above(-25, -5)),
        "scalp": tissues["scalp"] * above(-25, -5),
        "face and neck": tissues["scalp"] * (1 - above(-25, -5)),
        # The rest overlap those above, and let a tissue be brighter or darker in one part.
        "lining of the ventricles": lining * (1 - tissues["ventricle"]),  # dark where the ventricles are large
        "deep white": tissues["white"] * blurred(tissues["white"], 16),
        "deep cortex": tissues["cortex"] * blurred(brain, 16),  # atrophy thins the surface most
        "upper white": tissues["white"] * above(25, 65),
        "upper cortex": tissues["cortex"] * above(25, 65),
        "core of the cerebellum": core,  # ICBM's white matter map takes in much of the lower folia
        "halo of the core": blurred(core, 10),
        "foot of the cerebellum": cerebellum * (1 - above(-55, -40)),
        "vermis": cerebellum * structure(cerebra, 50, 2, 20),
        "pallidum and diencephalon": structure(cerebra, 26, 27),
        "medulla": tissues["brainstem"] * (1 - above(-52, -42)),
        "clivus": np.exp(-0.5 * np.sum(((POINTS - (0, -5, -45)) / (10, 6, 12)) ** 2, axis=-1)) * ~brain,
    }


def tissue_priors(tissues: dict[str, Array], cerebra: Volume) -> Array:
    cerebellum = tissues["cerebellar_grey"] + tissues["cerebellar_white"]
    core = cerebellum * structure(cerebra, CEREBELLAR_CORE)
    white = (1 - TOWARDS_THE_CORE) * tissues["cerebellar_white"] + TOWARDS_THE_CORE * core
    shares = grey_and_white(tissues | {"cerebellar_grey": cerebellum - white, "cerebellar_white": white})
    return np.stack([blurred(share, TEMPLATE_FWHM_MM) for share in shares])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    reference = parser.parse_args().reference

    cerebra = load(reference / "cerebra" / "mni_icbm152_CerebrA_tal_nlin_sym_09c.nii.gz")
    parcels = nearest_labels(from_icbm(cerebra, order=0).astype(np.uint8))
    labelled = distance_mm(from_icbm(cerebra, order=0) > 0)
    # Cerebral white matter has no label, so a deep structure must not claim the voxels that are merely nearest to it.
    deep = [label for name, labels in STRUCTURE_LABELS.items() if name != "cerebellum" for label in labels]
    below_midbrain = POINTS[..., 2] < -22
    parcels[np.isin(parcels, both_sides(deep)) & (labelled > 0) & ~below_midbrain] = 0
    tissues = tissue_fractions(reference, parcels)

    regions = np.zeros(GRID_SHAPE, np.uint8)
    for number, (name, side) in enumerate(REGIONS, start=1):
        labels = np.add(REGION_LABELS[name], LEFT_OFFSET if side == "left" else 0)
        regions[np.isin(parcels, labels) & (tissues["cortex"] > 0.4)] = number
    brain = sum(tissues[name] for name in tissues if name not in ("csf", "skull", "scalp")) > 0.3
    brain = ndimage.binary_fill_holes(ndimage.binary_closing(np.pad(brain, 3), iterations=2))[3:-3, 3:-3, 3:-3]
    target, cerebellum = (
        load(reference / "centiloid" / f"voi_{name}_2mm.nii.gz").sample(POINTS, order=0) > 0.5
        for name in ("ctx", "WhlCbl")
    )
    deep_white = (blurred(tissues["white"], 8) > 0.85) & (distance_mm(tissues["ventricle"] > 0.5) > 8)
    np.savez_compressed(
        ATLAS_FILE, regions=regions, target=target, reference=cerebellum, deep_white=deep_white, brain=brain
    )
    np.savez_compressed(
        TISSUES_FILE, allow_pickle=False, **{name: as_bytes(fraction) for name, fraction in tissues.items()}
    )
    np.savez_compressed(PRIORS_FILE, shares=as_bytes(tissue_priors(tissues, cerebra)))

    fine = np.s_[::FINE_STEP, ::FINE_STEP, ::FINE_STEP]
    maps = {
        name: as_bytes(blurred(fraction, TEMPLATE_FWHM_MM)[fine])
        for name, fraction in template_maps(tissues, regions, brain, cerebra).items()
    }
    np.savez_compressed(
        TEMPLATE_FILE, allow_pickle=False, depth_mm=distance_mm(brain)[fine].round().astype(np.uint8), **maps
    )


def as_bytes(fraction: Array) -> Array:
    return np.round(np.clip(fraction, 0, 1) * 255).astype(np.uint8)


if __name__ == "__main__":
    main()
