"""ECAT 7 volumes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from nibabel import ecat

from bapl.errors import RefusedError
from bapl.reading.acquisition import UNKNOWN_SIDES, Acquisition, Header, Timing
from bapl.reading.damage import DAMAGED
from bapl.reading.limits import MAX_FRAMES, check_frames, checked_size
from bapl.scan import Patient
from bapl.volume import Array

_VOLUME_FILE_TYPES = (2, 6, 7)
_FEET_FIRST = (2, 4, 6)  # 0 would be feet first and prone, but is what an unfilled header holds
_ATTENUATION_BITS = 0b110  # measured or calculated
_MATRICES_PER_BLOCK = 31


class _BoundedFile:
    """Stops nibabel from following a damaged matrix list round in circles."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._position = 0
        self._reads_left = MAX_FRAMES // _MATRICES_PER_BLOCK + 2

    def seek(self, position: int) -> None:
        self._position = int(position)

    def read(self, size: int) -> bytes:
        self._reads_left -= 1
        with self._path.open("rb") as stream:
            stream.seek(self._position)
            return stream.read(size if self._reads_left >= 0 else 0)


def open_ecat(path: Path) -> Acquisition:
    with path.open("rb") as stream:
        main = ecat.EcatHeader.from_fileobj(stream)
        if not main["magic_number"].item().startswith(b"MATRIX7") or main["file_type"] not in _VOLUME_FILE_TYPES:
            raise RefusedError("The file is not an ECAT 7 image volume. Export the reconstructed PET.")
        check_frames(int(main["num_frames"]))
        matrices = ecat.read_mlist(_BoundedFile(path), main.endianness)
        matrices = matrices[(matrices[:, 0] > 0) & (matrices[:, 3] > 0)]
        matrices = matrices[np.argsort(matrices[:, 0])]
        frames = ecat.EcatSubHeader(main, matrices, stream)
    grids = {(frames.get_shape(index), frames.get_zooms(index)) for index in range(len(matrices))}
    if len(grids) != 1:
        raise RefusedError(DAMAGED.format(subject="The file"))
    shape, frame_count = checked_size([*frames.get_shape(), len(matrices)], 2)
    view = "radiological" if main["patient_orientation"] in _FEET_FIRST else "neurological"

    def read_frames(indices: Sequence[int]) -> Iterator[Array]:
        with path.open("rb") as stream:
            frames.fileobj = stream
            for index in indices:
                stored = frames.raw_data_from_fileobj(index, view)
                if stored.dtype.kind == "u" and stored.dtype.itemsize == 2:  # ECAT's shorts are signed
                    stored = stored.view(stored.dtype.str.replace("u", "i"))
                scale = frames.subheaders[index]["scale_factor"] * (main["ecat_calibration_factor"] or 1)
                yield np.multiply(np.asarray(stored), scale, dtype=np.float32)

    doubts = (UNKNOWN_SIDES.format(cause="ECAT records how the patient lay but not which way the voxels run"),)
    header = _header(main, frames.subheaders)
    patient = Patient(_text(main, "patient_name"), _text(main, "patient_id"))
    affine = frames.get_frame_affine()
    return Acquisition("ECAT", shape, affine, frame_count, read_frames, (header,), doubts, patient=patient)


def _text(main: ecat.EcatHeader, field: str) -> str:
    return main[field].item().split(b"\0")[0].decode("latin-1").strip()


def _header(main: ecat.EcatHeader, subheaders: list[Array]) -> Header:
    corrections = int(subheaders[0]["corrections_applied"])
    scan_start, injection = int(main["scan_start_time"]), int(main["dose_start_time"])
    return Header(
        uncorrected=bool(corrections) and not corrections & _ATTENUATION_BITS,
        tracer_names=(_text(main, "radiopharmaceutical"),),
        half_life_s=float(main["isotope_halflife"]),
        dose_mbq=float(main["dosage"]) / 1e6,
        timing=Timing(
            starts=[int(frame["frame_start_time"]) / 1000 for frame in subheaders],
            durations=[int(frame["frame_duration"]) / 1000 for frame in subheaders],
            injection=injection - scan_start if injection and scan_start else None,
        ),
    )
