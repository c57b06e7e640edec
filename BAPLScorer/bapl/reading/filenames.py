"""What a file's name says about its format, in upper or lower case."""

from pathlib import Path

NIFTI_SUFFIXES = (".nii", ".nii.gz")
PAIR_HEADER_SUFFIXES = (".hdr", ".hdr.gz")
PAIR_VOXEL_SUFFIXES = (".img", ".img.gz")
ITK_SUFFIXES = (".nrrd", ".nhdr", ".mha", ".mhd")
ECAT_SUFFIXES = (".v", ".ecat")
IMAGE_SUFFIXES = NIFTI_SUFFIXES + PAIR_HEADER_SUFFIXES + PAIR_VOXEL_SUFFIXES + ITK_SUFFIXES + ECAT_SUFFIXES


def has_suffix(path: Path, suffixes: str | tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes)


def image_stem(path: Path) -> str:
    return Path(path.stem).stem if has_suffix(path, ".gz") else path.stem


def companion(path: Path, suffixes: tuple[str, ...]) -> Path | None:
    """The file beside `path` with the same stem and one of these suffixes."""
    spellings = (spelling for suffix in suffixes for spelling in (suffix, suffix.upper(), suffix.title()))
    candidates = (path.with_name(image_stem(path) + spelling) for spelling in spellings)
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def is_image_file(path: Path) -> bool:
    """Some archives name DICOM files .img, so that suffix counts only beside a header."""
    if has_suffix(path, PAIR_VOXEL_SUFFIXES):
        return companion(path, PAIR_HEADER_SUFFIXES) is not None
    return has_suffix(path, IMAGE_SUFFIXES)


def is_clutter(name: str) -> bool:
    """Hidden files and the copies that macOS, Windows and network drives leave behind."""
    return name.startswith(".") or name in ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir")


def looks_like_dicom(start: bytes) -> bool:
    """Judge by the first 132 bytes. Old archives drop the preamble and begin with group 2 or 8."""
    return start[128:132] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00")
