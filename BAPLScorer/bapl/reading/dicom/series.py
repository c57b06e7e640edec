"""What is kept of each DICOM series and slice while a study is listed: a few numbers, and no pixels."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from bapl.reading.acquisition import Header, Timing
from bapl.reading.dicom.tags import Tags
from bapl.reading.screening import says_uncorrected
from bapl.scan import Patient

_SHARED_BY_FRAMES = (
    "SeriesDate",
    "ReconstructionMethod",
    "ConvolutionKernel",
    "CorrectedImage",
    "AttenuationCorrectionMethod",
    "ScatterCorrectionMethod",
    "Units",
)


class Grid(NamedTuple):
    columns: int
    rows: int
    pixel_spacing: tuple[float, ...]
    orientation: tuple[float, ...]

    def rounded(self) -> tuple[float, ...]:
        return (self.columns, self.rows, *(round(value, 2) for value in self.pixel_spacing + self.orientation))


class Slice(NamedTuple):
    file: str
    index_in_file: int | None
    instance_uid: str
    position: tuple[float, ...]
    slope: float | None
    intercept: float
    time_of_day: float | None
    reference_time_s: float | None
    duration_s: float | None
    numbering: tuple[float, ...]

    @property
    def place_and_time(self) -> tuple[object, ...]:
        """Equal for a slice and its copy."""
        return self.position, self.time_of_day, self.reference_time_s, self.numbering


@dataclass(eq=False)
class Series:
    uid: str
    study_uid: str
    number: int
    description: str
    patient: Patient = field(repr=False)
    header: Header
    grid: Grid | None
    """None for what is not a stack of PET slices, such as a CT, a screen capture or a projection."""
    shared_by_frames: tuple[str, ...] = field(repr=False)
    is_dynamic: bool
    is_lossy: bool
    stated_slices: int
    stated_frames: int
    files: list[str] = field(default_factory=list, repr=False)
    slices: list[Slice] = field(default_factory=list, repr=False)

    @cached_property
    def positions(self) -> set[tuple[float, ...]]:
        return {tuple(round(value, 1) for value in position) for position in {image.position for image in self.slices}}

    @cached_property
    def frame_count(self) -> int:
        return len({image.place_and_time for image in self.slices}) // len(self.positions)

    @property
    def patient_key(self) -> tuple[str, str]:
        return self.patient.id, self.patient.name


def read_grid(tags: Tags) -> Grid | None:
    spacing, orientation = tags.numbers("PixelSpacing"), tags.numbers("ImageOrientationPatient")
    columns, rows = tags.number("Columns"), tags.number("Rows")
    if not columns or not rows or len(spacing) != 2 or len(orientation) != 6:
        return None
    return Grid(int(columns), int(rows), spacing, orientation)


def read_slice(tags: Tags, file: str, index_in_file: int | None) -> Slice | None:
    position = tags.numbers("ImagePositionPatient")
    if len(position) != 3:
        return None
    reference_ms = tags.number("FrameReferenceTime")
    duration_ms = tags.number("FrameAcquisitionDuration") or tags.number("ActualFrameDuration")
    numbering = (tags.number(keyword) or 0 for keyword in ("TemporalPositionIndex", "ImageIndex", "InstanceNumber"))
    return Slice(
        file=file,
        index_in_file=index_in_file,
        instance_uid=tags.text("SOPInstanceUID"),
        position=position,
        slope=tags.strict_number("RescaleSlope"),
        intercept=tags.strict_number("RescaleIntercept") or 0.0,
        time_of_day=tags.time_of_day("FrameAcquisitionDateTime", "AcquisitionTime"),
        reference_time_s=None if reference_ms is None else reference_ms / 1000,
        duration_s=duration_ms / 1000 if duration_ms else None,
        numbering=(*numbering, index_in_file or 0),
    )


def read_series(tags: Tags, grid: Grid | None) -> Series:
    patient = Patient(
        tags.text("PatientName"), tags.text("PatientID"), tags.text("PatientBirthDate"), tags.text("StudyDate")
    )
    kinds = set(f"{tags.text('ImageType')} {tags.text('SeriesType')}".split())
    is_picture = kinds & {"MIP", "REPROJECTION", "LOCALIZER"} or (tags.number("SamplesPerPixel") or 1) > 1
    is_attenuation_map = tags.text("Units") == "1CM"
    return Series(
        uid=tags.text("SeriesInstanceUID"),
        study_uid=tags.text("StudyInstanceUID"),
        number=int(tags.number("SeriesNumber") or 0),
        description=_without_patient(tags.text("SeriesDescription"), patient),
        patient=patient,
        header=_read_header(tags),
        grid=None if is_picture or is_attenuation_map else grid,
        shared_by_frames=tuple(tags.text(keyword) for keyword in _SHARED_BY_FRAMES),
        is_dynamic="DYNAMIC" in kinds,
        is_lossy=tags.text("LossyImageCompression") == "01",
        stated_slices=int(tags.number("NumberOfSlices") or 0),
        stated_frames=int(tags.number("NumberOfTimeSlices") or 0),
    )


def _read_header(tags: Tags) -> Header:
    drug = tags.item("RadiopharmaceuticalInformationSequence")
    if corrections := tags.text("CorrectedImage"):
        uncorrected = "ATTN" not in corrections.upper()
    elif corrected := tags.text("AttenuationCorrected"):
        uncorrected = corrected == "NO"
    else:
        uncorrected = says_uncorrected(tags.text("SeriesDescription"))
    dose = drug.number("RadionuclideTotalDose")
    return Header(
        modality=tags.text("Modality") or None,
        uncorrected=uncorrected,
        tracer_names=(
            drug.text("Radiopharmaceutical"),
            drug.item("RadiopharmaceuticalCodeSequence").text("CodeMeaning"),
        ),
        half_life_s=drug.number("RadionuclideHalfLife"),
        dose_mbq=dose / 1e6 if dose and dose > 1e5 else dose,  # classic files count in Bq, enhanced ones in MBq
        timing=Timing(injection=drug.time_of_day("RadiopharmaceuticalStartDateTime", "RadiopharmaceuticalStartTime")),
    )


def _without_patient(description: str, patient: Patient) -> str:
    """A description is shown in messages, and staff sometimes type the patient's name into it."""
    details = [patient.id, patient.birth_date, *re.split(r"[\^=,\s]+", patient.name)]
    for detail in sorted((detail for detail in details if len(detail) > 1), key=len, reverse=True):
        description = re.sub(re.escape(detail), "*", description, flags=re.IGNORECASE)
    return "".join(filter(str.isprintable, description))[:64]
