"""From a volume in the scene to the scan that it stands for.

Slicer keeps neither a file's header nor more than one of its frames, so the file is read again. But the volume may have
been edited or moved since, and the file replaced, so the file is only trusted as far as it agrees with the volume.
"""

import importlib
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from bapl.errors import RefusedError
from bapl.files import written_whole
from bapl.reading import SeriesChoiceError, read_frames, read_scan, source_files
from bapl.reading.acquisition import Header
from bapl.reading.digest import volume_digest
from bapl.reading.filenames import is_image_file, looks_like_dicom
from bapl.reading.tracer import choose_tracer
from bapl.result import Result
from bapl.scan import Scan
from bapl.tracers import TRACERS
from bapl.volume import Volume
from BAPLScorerLib.worker import images, voxels
from BAPLScorerLib.worker.messages import Message

_ONE_FRAME = (
    "This volume is one frame of {frames}, and {cause}. "
    "Load the scan with this module's Load button, which combines its frames."
)
_MISPLACED = (
    "This volume has been moved, and Slicer may not have placed it as its file says to begin with. "
    "Load the scan with this module's Load button, and move that volume instead."
)
_EDITED = "The volume differs from the file it was loaded from. It was scored as it is now."
_FILE_GONE = "The file that this volume was loaded from is no longer there, so its header could not be checked."


@dataclass(frozen=True, eq=False)
class Source:
    scan: Scan
    origin: Message
    """The file's `path` and `series`, and once read its `frames` and `tracer`. A volume that Slicer loaded has the
    `affine` that Slicer gave it, and one that the core loaded is `combined` from all frames.
    """
    is_as_shown: bool = True
    """False if the scored image is not the volume that the views show."""
    is_the_file: bool = False
    is_misplaced: bool = False
    """True if Slicer shows the volume elsewhere than its file says. The file counts."""


def warm_up() -> None:
    for name in ("bapl.reading.nifti", "bapl.reading.dicom"):
        importlib.import_module(name)


def forget() -> None:
    _read_once.cache_clear()


def load(path: str, series: str | None, tracer: str | None) -> Message:
    """`tracer` may be left over from the last patient, so it only counts if the file cannot be read without it."""
    try:
        scan, tracer = _read(path, series, None), None
    except SeriesChoiceError as refusal:
        return {"choices": {choice.series: choice.text for choice in refusal.choices}}
    except RefusedError:
        if tracer is None:
            raise
        scan = _read(path, series, tracer)
    origin = _learned({"path": path, "series": series, "combined": True, "loaded_as": tracer}, scan)
    sparse = scan.volume.data[::3, ::3, ::3]
    white = np.percentile(sparse[sparse >= sparse.mean()], 99.5)
    name = scan.identity.name.removesuffix(".gz")
    name = Path(name).stem if is_image_file(Path(path)) else name
    return {
        "name": name,
        "image": images.as_message(scan.volume, white),
        "origin": origin,
        "tracer": tracer,
    }


def identify(volume: Message, tracer: str | None) -> Source:
    """Raises `RefusedError` for what the command line would refuse in the volume's file."""
    shown, origin = Volume(volume["voxels"], np.array(volume["affine"])), volume["origin"]
    if "path" in origin and _is_readable(Path(origin["path"])):
        source = _with_file(shown, volume["name"], origin, tracer, is_warped="warp" in volume)
    else:
        source = _without_file(shown, volume["name"], origin, tracer)
    if "warp" in volume:
        return Source(_moved(source.scan, voxels.unwarped(source.scan.volume, **volume["warp"])), source.origin, False)
    return source


def facts(source: Source) -> Message:
    """What `restore` needs. The patient's details are left out: a scene may be passed on."""
    scan = source.scan
    return {"origin": source.origin, "doubts": scan.doubts, "dose": scan.dose_mbq, "uptake": scan.uptake_minutes}


def restore(volume: Message, stored: Message, result: Result) -> Scan:
    """The scan behind a saved result: from its file if that is unchanged, or else from the scored volume."""
    origin, stated = stored["origin"], result.tracer if result.tracer_source == "option" else None
    if "path" in origin:
        try:
            scan = read_scan(origin["path"], series=origin.get("series"), tracer=stated)
            if (scan.identity.sha256, scan.identity.series_uid) == (result.input.sha256, result.input.series_uid):
                return replace(scan, identity=result.input, doubts=tuple(stored["doubts"]), **_tracer_of(result))
        except RefusedError:
            pass
    scan = read_scan(Volume(volume["voxels"], np.array(volume["affine"])), tracer=result.tracer)
    header = {"doubts": tuple(stored["doubts"]), "dose_mbq": stored["dose"], "uptake_minutes": stored["uptake"]}
    return replace(scan, identity=result.input, **header, **_tracer_of(result))


def file_for_training(source: Source, folder: Path) -> tuple[Path, str]:
    """The path and series that give the trainer these voxels: the scan's own, or those of a copy in `folder`."""
    scan = source.scan
    if source.is_the_file:
        return Path(source.origin["path"]), (scan.identity.series_uid or "") if source.origin.get("series") else ""
    import nibabel

    path = folder / "scans" / f"{scan.identity.sha256:.16}.nii.gz"
    path.parent.mkdir(exist_ok=True)
    with written_whole(path) as partial:
        nibabel.Nifti1Image(scan.volume.data, scan.volume.affine).to_filename(partial)
    return path, ""


def _read(path: str, series: str | None, tracer: str | None) -> Scan:
    """A scan that was just loaded is not read again to be scored, unless one of its files has changed."""
    files = filter(Path.exists, source_files(path))
    stamps = tuple((file, (state := file.stat()).st_mtime_ns, state.st_size) for file in files)
    return _read_once(path, series, tracer, stamps)


@lru_cache(maxsize=1)
def _read_once(path: str, series: str | None, tracer: str | None, stamps: object) -> Scan:
    return read_scan(path, series=series, tracer=tracer)


def _is_readable(path: Path) -> bool:
    """Slicer opens some formats that the core does not. They hold no header or frames to miss."""
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as stream:
        return is_image_file(path) or path.suffix.lower() == ".zip" or looks_like_dicom(stream.read(132))


def _with_file(shown: Volume, name: str, origin: Message, tracer: str | None, *, is_warped: bool) -> Source:
    path, series = origin["path"], origin.get("series")
    scan = _read(path, series, tracer)
    if scan.identity.series_uid and Path(path).is_file() and not origin.get("combined"):
        scan = _named(scan, name)  # the name of one slice's file says nothing
    origin, frames = _learned(origin, scan), scan.identity.frames or 1

    match = voxels.match(shown, scan.volume.data)
    is_as_shown = match is not None and match.same_units
    if match is None and frames > 1:
        if origin.get("combined"):  # with another tracer's window
            match = voxels.match(shown, read_scan(path, series=series, tracer=origin["loaded_as"]).volume.data)
        else:
            each = (voxels.match(shown, frame.data) for frame in read_frames(path, series=series))
            if (match := next(filter(None, each), None)) is None:
                raise RefusedError(_ONE_FRAME.format(frames=frames, cause="it no longer agrees with their file"))
    if match is None:  # perhaps not even the same patient, so nothing that names one is kept
        edited = _named(read_scan(shown, tracer=scan.tracer), f"{scan.identity.name} (edited)")
        return Source(replace(edited, tracer_source=scan.tracer_source, doubts=(*scan.doubts, _EDITED)), origin)

    placed = match.in_file_order(shown).affine
    if voxels.same_place(placed, scan.volume):
        return Source(scan, origin, is_as_shown, is_the_file=True)
    # Either the user has moved the volume, or Slicer has misplaced it: it mirrors left-handed 4D NIfTI files.
    as_read = origin.get("affine") and match.in_file_order(Volume(shown.data, np.array(origin["affine"])))
    if as_read and not is_warped and voxels.same_place(placed, as_read):
        return Source(scan, origin, is_as_shown=False, is_the_file=True, is_misplaced=True)
    is_one_frame = frames > 1 and not origin.get("combined")
    was_read_right = voxels.same_place(as_read.affine, scan.volume) if as_read else not is_one_frame
    if not was_read_right:
        raise RefusedError(_MISPLACED)
    return Source(_moved(scan, Volume(scan.volume.data, placed)), origin, is_as_shown)


def _without_file(shown: Volume, name: str, origin: Message, tracer: str | None) -> Source:
    if origin.get("frames", 1) > 1 and not origin.get("combined"):
        raise RefusedError(_ONE_FRAME.format(frames=origin["frames"], cause="their file cannot be found"))
    names = (TRACERS[origin["tracer"]].name,) if origin.get("tracer") else ()
    choice = choose_tracer(tracer, [Header(tracer_names=names)])
    scan = _named(read_scan(shown, tracer=choice.tracer), name)
    gone = (_FILE_GONE,) if "path" in origin and not Path(origin["path"]).exists() else ()
    return Source(replace(scan, tracer_source=choice.source, doubts=(*choice.doubts, *scan.doubts, *gone)), origin)


def _learned(origin: Message, scan: Scan) -> Message:
    named = {"tracer": scan.tracer} if scan.tracer_source in ("header", "sidecar") else {}
    return {**origin, **named, "frames": scan.identity.frames}


def _named(scan: Scan, name: str) -> Scan:
    return replace(scan, identity=replace(scan.identity, name=name))


def _moved(scan: Scan, volume: Volume) -> Scan:
    """The same patient's scan in another place, where a DICOM object could no longer refer to its slices."""
    spacing = tuple(volume.spacing.round(4).tolist())
    identity = replace(scan.identity, sha256=volume_digest(volume), shape=volume.data.shape, spacing_mm=spacing)
    return replace(scan, volume=volume, identity=identity, dicom_files=(), dicom_archive=None)


def _tracer_of(result: Result) -> Message:
    return {"tracer": result.tracer, "tracer_source": result.tracer_source}
