"""Turns whole-head label maps into anatomies."""

import hashlib
from pathlib import Path

import nibabel
import numpy as np
import scipy.io
import scipy.linalg

from bapl.atlas import GRID_AFFINE, load_tissues
from bapl.errors import BaplError
from bapl.registration.priors import PRIORS_FILE
from bapl.registration.steps import unchecked_fit
from bapl.volume import Array, Volume, apply_affine
from bapl_train.simulation.anatomy import Anatomy, head_points
from bapl_train.simulation.true_warp import displacement_to_mni

FREESURFER_LABELS = {
    "cortex": (3, 42),
    "hippocampus": (17, 18, 53, 54),
    "striatum": (11, 12, 26, 50, 51, 58),
    "thalamus": (10, 13, 28, 49, 52, 60),
    "white": (2, 41, 25, 57, 77, 85, 251, 252, 253, 254, 255, 530),
    "cerebellar_grey": (8, 47),
    "cerebellar_white": (7, 46),
    "brainstem": (16, 512),
    "ventricle": (4, 5, 14, 15, 31, 43, 44, 63, 72, 136, 137, 163, 164),
    "csf": (24, 30, 62, 506),
    "skull": (515,),
    "marrow": (516,),
    "scalp": (507, 508, 509),
    "skin": (511,),
    "blood": (502, 514),
}
FIVE_TISSUE_LABELS: dict[str, tuple[int, ...]] = {
    "skin": (1,),
    "skull": (2,),
    "csf": (3,),
    "cortex": (4,),
    "white": (5,),
}
_LEFT_INFERIOR_ANTERIOR = np.array([[-1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
SUFFIXES = (".nii", ".nii.gz", ".mgz", ".mat")

# An ideal PET of the tissues, for the affine alignment.
_CONTRAST = {"cortex": 1.0, "hippocampus": 1.0, "striatum": 1.2, "thalamus": 1.6, "cerebellar_grey": 1.0}
_CONTRAST |= dict.fromkeys(("white", "cerebellar_white", "brainstem"), 2.0)
_OUTSIDE_CONTRAST = 0.4


def find_label_maps(folder: Path) -> list[Path]:
    paths = sorted(path for path in [folder, *folder.rglob("*")] if path.name.lower().endswith(SUFFIXES))
    if not paths:
        raise BaplError(f"{folder} holds no label maps ({', '.join(SUFFIXES)}).")
    return paths


def cached_anatomy(label_map: Path, cache: Path) -> Path:
    """The file of the label map's anatomy, made on first use."""
    digest = hashlib.sha256(label_map.read_bytes() + PRIORS_FILE.read_bytes()).hexdigest()
    path = cache / f"anatomy-{digest[:16]}.npz"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        anatomy_from(label_map).save(path)
    return path


def anatomy_from(label_map: Path) -> Anatomy:
    names, labels = _read(label_map)
    contrast = np.array([0, *(_CONTRAST.get(name, _OUTSIDE_CONTRAST) for name in names)], np.float32)
    to_native = unchecked_fit(Volume(contrast[labels.data], labels.affine).canonical()).transform.affine

    # Each 2 mm voxel's shares come from eight points within it.
    corners = np.array(np.meshgrid(*[(-0.5, 0.5)] * 3), np.float32).reshape(3, -1).T
    sampled = np.stack([labels.sample(apply_affine(to_native, head_points() + corner), order=0) for corner in corners])
    shares = {name: (sampled == number).mean(axis=0, dtype=np.float32) for number, name in enumerate(names, start=1)}

    shape = scipy.linalg.polar(to_native[:3, :3])[1]
    if "brainstem" not in shares:
        shares = _subdivided(shares, Anatomy({}, displacement_to_mni(shares), shape).mni_of(head_points()))
    tissues = {name: (share * 255).round().astype(np.uint8) for name, share in shares.items()}
    return Anatomy(tissues, displacement_to_mni(shares), shape)


def _read(path: Path) -> tuple[list[str], Volume]:
    """The tissues' names, and a volume in which the tissue names[n] has the value n + 1."""
    try:
        if path.suffix.lower() == ".mat":
            table, labels = FIVE_TISSUE_LABELS, Volume(scipy.io.loadmat(path)["vol"], _LEFT_INFERIOR_ANTERIOR)
        else:
            image: nibabel.Nifti1Image = nibabel.load(path)  # type: ignore[assignment]
            table, labels = FREESURFER_LABELS, Volume(np.asarray(image.dataobj), image.affine)
    except (OSError, EOFError, ValueError, KeyError, nibabel.filebasedimages.ImageFileError) as error:
        raise BaplError(f"{path.name} cannot be read as a label map: {error}") from error
    lookup = np.zeros(2**16, np.uint8)
    for number, ids in enumerate(table.values(), start=1):
        lookup[list(ids)] = number
    numbers = lookup[labels.data.astype(np.uint16)]
    present = dict(zip(table, np.bincount(numbers.ravel(), minlength=len(table) + 1)[1:], strict=True))
    if numbers.ndim != 3 or min(present["cortex"], present["white"]) * labels.spacing.prod() < 1e5:
        raise BaplError(f"{path.name} is not a label map with FreeSurfer's labels for cortex and white matter.")
    return list(table), Volume(numbers, labels.affine)


def _subdivided(shares: dict[str, Array], mni: Array) -> dict[str, Array]:
    """Split plain grey matter, white matter and CSF into structures by where they lie in the template."""
    template = load_tissues()
    groups = {
        "cerebrum": ("cortex", "white"),
        "cerebellum": ("cerebellar_grey", "cerebellar_white"),
        **{name: (name,) for name in ("hippocampus", "striatum", "thalamus", "brainstem", "ventricle")},
    }
    likelihood = {
        name: Volume(np.sum([template[part] for part in parts], axis=0), GRID_AFFINE).blurred(4).sample(mni)
        for name, parts in groups.items()
    }
    ventricle = likelihood.pop("ventricle") > 0.03
    likeliest = np.argmax(list(likelihood.values()), axis=0)
    within = {name: likeliest == number for number, name in enumerate(likelihood)}
    below = mni[..., 2] < -66
    within["brainstem"] |= below & within["cerebrum"]
    within["cerebrum"] &= ~below
    grey, white = shares["cortex"], shares["white"]
    # These maps draw the white matter of the cerebellar folia far thicker than it is.
    core = np.clip(2 * Volume(template["cerebellar_white"], GRID_AFFINE).blurred(5).sample(mni) - 0.4, 0, 1)
    neck = np.clip((-35 - mni[..., 2]) / 20, 0, 1)  # these maps call all deep tissue of the face and neck skull
    return {
        "cortex": grey * within["cerebrum"],
        "hippocampus": grey * within["hippocampus"],
        "white": white * (within["cerebrum"] | within["hippocampus"]),
        "cerebellar_grey": (grey + white * (1 - core)) * within["cerebellum"],
        "cerebellar_white": white * core * within["cerebellum"],
        **{name: (grey + white) * within[name] for name in ("striatum", "thalamus", "brainstem")},
        "ventricle": shares["csf"] * ventricle,
        "csf": shares["csf"] * ~ventricle,
        "skull": shares["skull"] * (1 - neck),
        "scalp": shares["skull"] * neck,
        "skin": shares["skin"],
    }
