"""The segments as a DICOM Segmentation on the source's own slices, with the measurement report that goes with it."""

from __future__ import annotations

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import highdicom as hd
import numpy as np
import pydicom
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from bapl.errors import BaplError
from bapl.export.dicom_report import MANUFACTURER, SOFTWARE, measurement_report
from bapl.export.dicom_source import SourceSeries, read_source
from bapl.export.grid_map import GridMap, patient_map
from bapl.export.parts import scored
from bapl.export.segments import Segment, result_segments
from bapl.result import Result

if TYPE_CHECKING:
    from bapl.pipeline import Analysis

_SERIES_NUMBER = 9001
_LONGEST_LABEL = 64


def write_dicom(analysis: Analysis, seg_path: Path, sr_path: Path) -> None:
    """Raises `BaplError`, having written nothing, if the source files are gone or cannot be referred to."""
    # pydicom's warnings and errors quote the source's values, which may name the patient.
    with pydicom.config.disable_value_validation():
        try:
            encoded = _encoded_exports(analysis)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise BaplError("The source DICOM headers lack something that the standard requires.") from None
    for path, content in zip((seg_path, sr_path), encoded, strict=True):
        path.write_bytes(content.getbuffer())


def _encoded_exports(analysis: Analysis) -> tuple[BytesIO, BytesIO]:
    source, grid = read_source(scored(analysis.scan)), patient_map(analysis)
    segments = [segment for segment in result_segments(analysis) if grid.members(segment).any()]
    segmentation = _segmentation(analysis.result, source, grid, segments)
    report = measurement_report(analysis.result, source, segmentation, segments)
    encoded = BytesIO(), BytesIO()
    for export, content in zip((segmentation, report), encoded, strict=True):
        source.identify(export)
        export.save_as(content)
    return encoded


def _segmentation(
    result: Result, source: SourceSeries, grid: GridMap, segments: Sequence[Segment]
) -> hd.seg.Segmentation:
    frames = np.zeros((len(segments), *source.shape), np.uint8)
    for segment_frames, segment in zip(frames, segments, strict=True):
        source.as_scan(segment_frames)[grid.box] = grid.boxed(grid.members(segment))
    in_box = np.zeros(source.shape, bool)
    source.as_scan(in_box)[grid.box] = True
    first, last = np.flatnonzero(in_box.any(axis=(1, 2)))[[0, -1]]
    algorithm = hd.AlgorithmIdentificationSequence(SOFTWARE, codes.DCM.ArtificialIntelligence, result.software_version)
    return hd.seg.Segmentation(
        source_images=source.headers,
        pixel_array=np.moveaxis(frames[:, first : last + 1], 0, -1),
        plane_positions=[
            hd.PlanePositionSequence("PATIENT", one.tolist()) for one in source.positions[first : last + 1]
        ],
        segmentation_type="BINARY",
        segment_descriptions=[_description(number, one, algorithm) for number, one in enumerate(segments, start=1)],
        series_instance_uid=hd.UID(),
        series_number=_SERIES_NUMBER,
        series_description="BAPL annotations (research use only)",
        sop_instance_uid=hd.UID(),
        instance_number=1,
        content_label="BAPL",
        content_description="Amyloid PET slabs and regions. Research use only.",
        manufacturer=MANUFACTURER,
        manufacturer_model_name=SOFTWARE,
        software_versions=result.software_version,
        device_serial_number="0",
    )


def _description(
    number: int, segment: Segment, algorithm: hd.AlgorithmIdentificationSequence
) -> hd.seg.SegmentDescription:
    terms = segment.terminology
    description = hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=segment.name[:_LONGEST_LABEL],
        segmented_property_category=Code(*terms.category),
        segmented_property_type=Code(*terms.type),
        algorithm_type="AUTOMATIC",
        algorithm_identification=algorithm,
        tracking_id=segment.id,
        tracking_uid=hd.UID(),
        anatomic_regions=[Code(*terms.region)] if terms.region else None,
        display_color=hd.color.CIELabColor.from_rgb(*segment.colour),
    )
    if terms.side:
        kind = description.SegmentedPropertyTypeCodeSequence[0]
        kind.SegmentedPropertyTypeModifierCodeSequence = [hd.sr.CodedConcept(*terms.side)]
    return description
