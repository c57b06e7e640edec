"""The source series that the DICOM exports refer to, and how its pixels line up with the scan's voxels."""

from dataclasses import dataclass

import numpy as np
from nibabel import orientations
from pydicom import DataElement, Dataset
from pydicom.datadict import dictionary_VR

from bapl.errors import BaplError
from bapl.reading.damage import refusing_damage
from bapl.reading.dicom import source_headers
from bapl.scan import Scan
from bapl.volume import RAS_TO_LPS, Array, Volume

# highdicom fails where one of these is missing or malformed, as after de-identification, and puts odd names into
# warnings. So it is shown blanks, and the exports get the source's own values afterwards.
_UTF_8 = "ISO_IR 192"
_IDENTITY = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
    "StudyTime",
    "ReferringPhysicianName",
)
_REQUIRED = ("SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")


@dataclass(frozen=True, eq=False)
class SourceSeries:
    headers: list[Dataset]
    identity: list[DataElement]
    positions: Array
    """The first pixel of each slice, in LPS, in order along the slices' normal."""
    orientation: Array
    """How the axes (column, row, slice) turn into the scan's (i, j, k), in nibabel's notation."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.positions), self.headers[0].Rows, self.headers[0].Columns

    def as_scan(self, frames: Array) -> Array:
        """A writable view, indexed [k, j, i] like the scan, of an array indexed [slice, row, column]."""
        return orientations.apply_orientation(frames.T, self.orientation).T

    def identify(self, export: Dataset) -> None:
        export.SpecificCharacterSet = _UTF_8
        for element in self.identity:
            export.add(element)


def read_source(scan: Scan) -> SourceSeries:
    with refusing_damage("A source DICOM file"):
        try:
            headers = source_headers(scan)
        except FileNotFoundError as error:
            raise BaplError("The source DICOM files are no longer where they were read.") from error
    _check_references(headers, scan)

    first = headers[0]
    first.decode()  # its text is written out again in UTF-8
    for header in headers:
        header.SpecificCharacterSet = _UTF_8  # highdicom 0.28 copies this, and rejects the older Asian sets
    identity = [first[keyword] for keyword in _IDENTITY if keyword in first]
    for keyword in _IDENTITY:
        first.add_new(keyword, dictionary_VR(keyword), None)

    geometry = _enhanced_geometry(first) if "PerFrameFunctionalGroupsSequence" in first else _classic_geometry(headers)
    positions, affine = _stack(*geometry)
    to_scan = np.linalg.inv(scan.volume.affine) @ RAS_TO_LPS @ affine
    source = SourceSeries(headers, identity, positions, orientations.io_orientation(to_scan))
    _check_same_grid(source, to_scan, scan.volume)
    return source


def _check_references(headers: list[Dataset], scan: Scan) -> None:
    for keyword in _REQUIRED:
        if not all(header.get(keyword) for header in headers):
            raise BaplError(f"The source DICOM files have no {keyword} to refer to.")
    # The next patient's disc has the same paths. Frames, though, may each be a series of their own.
    is_other_frame = scan.identity.frames != 1 and str(headers[0].get("PatientID") or "").strip() == scan.patient.id
    if headers[0].SeriesInstanceUID != scan.identity.series_uid and not is_other_frame:
        raise BaplError("The source DICOM files have been replaced by another series.")


def _classic_geometry(headers: list[Dataset]) -> tuple[Array, Array, Array]:
    first = headers[0]
    for header in headers[1:]:  # scanners round these differently from slice to slice, which highdicom rejects
        header["ImageOrientationPatient"] = first["ImageOrientationPatient"]
    positions = np.array([header.ImagePositionPatient for header in headers], float)
    first.SliceThickness = first.get("SliceThickness") or _thickness(positions)
    return positions, np.array(first.ImageOrientationPatient, float), np.array(first.PixelSpacing, float)


def _enhanced_geometry(header: Dataset) -> tuple[Array, Array, Array]:
    frames = header.PerFrameFunctionalGroupsSequence
    header.SharedFunctionalGroupsSequence = header.get("SharedFunctionalGroupsSequence") or [Dataset()]
    shared = header.SharedFunctionalGroupsSequence[0]
    for keyword in ("PlaneOrientationSequence", "PixelMeasuresSequence"):  # highdicom looks for them only here
        if keyword not in shared:
            shared[keyword] = frames[0][keyword]
    return (
        np.array([frame.PlanePositionSequence[0].ImagePositionPatient for frame in frames], float),
        np.array(shared.PlaneOrientationSequence[0].ImageOrientationPatient, float),
        np.array(shared.PixelMeasuresSequence[0].PixelSpacing, float),
    )


def _thickness(positions: Array) -> float:
    return round(float(np.linalg.norm(np.ptp(positions, axis=0))) / max(len(positions) - 1, 1), 4)


def _stack(positions: Array, cosines: Array, pixel_spacing: Array) -> tuple[Array, Array]:
    """One position a slice, whatever the number of time frames, and the affine from (column, row, slice) to LPS."""
    along_row, along_column = cosines.reshape(2, 3)
    depths = positions @ np.cross(along_row, along_column)
    order = np.argsort(depths, kind="stable")
    positions = positions[order[np.diff(depths[order], prepend=-np.inf) > 0.05]]
    step = (positions[-1] - positions[0]) / max(len(positions) - 1, 1)
    affine = np.eye(4)
    affine[:3] = np.transpose([along_row * pixel_spacing[1], along_column * pixel_spacing[0], step, positions[0]])
    return positions, affine


def _check_same_grid(source: SourceSeries, to_scan: Array, volume: Volume) -> None:
    shape = source.shape[::-1]
    if not np.isnan(source.orientation).any():
        error = to_scan @ orientations.inv_ornt_aff(source.orientation, shape) - np.eye(4)
        same_shape = source.as_scan(np.broadcast_to(0, source.shape)).T.shape == volume.data.shape
        if same_shape and (np.abs(error) @ [*volume.data.shape, 1]).max() < 0.5:
            return
    raise BaplError("The scored image does not lie on the grid of its source DICOM files.")
