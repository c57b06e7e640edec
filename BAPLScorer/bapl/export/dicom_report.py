"""The result as a DICOM measurement report (TID 1500)."""

from collections.abc import Iterable, Sequence
from typing import Any

import highdicom as hd
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from bapl.export.dicom_source import SourceSeries
from bapl.export.parts import scored
from bapl.export.segments import Segment
from bapl.export.wording import read_circumstances
from bapl.result import PhysicianRead, Result
from bapl.summary import STATUS_WORDS, headline, tracer_words

MANUFACTURER = "SlicerBAPL"
SOFTWARE = "bapl"
SCHEME = "99BAPL"
"""A private coding scheme, for the concepts that DICOM's lists lack."""

SUVR = Code("SUVR", SCHEME, "SUV ratio to whole cerebellum")
CENTILOID = Code("CL", SCHEME, "Centiloid")
RAISED_SHARE = Code("RAISED", SCHEME, "Share of the cortex that is raised")
SLAB_POSITION = Code("POSITION", SCHEME, "Slab position in MNI space")
BAPL = Code("BAPL", SCHEME, "Brain amyloid plaque load")
NETWORK_GRADE = Code("GRADE", SCHEME, "Grade read by the network")
REGIONAL_SCORE = Code("SCORE", SCHEME, "Measured regional score")
PHYSICIAN_GRADE = Code("OWNGRADE", SCHEME, "Grade read by the physician")
PHYSICIAN_SCORE = Code("OWNSCORE", SCHEME, "Regional score read by the physician")
STATUS = Code("STATUS", SCHEME, "Status of the result")

_CENTILOID_UNIT = Code("{Centiloid}", "UCUM", "Centiloid")
_DEVICE_UID = "2.25.173990622576610445522763635551787571676"
_SERIES_NUMBER = 9002


def measurement_report(
    result: Result, source: SourceSeries, segmentation: hd.seg.Segmentation, segments: Sequence[Segment]
) -> sr.Comprehensive3DSR:
    groups: list[Any] = [_scan_group(result)]
    if result.physician_read:
        groups.append(_physician_group(result.physician_read))
    for segment, description in zip(segments, segmentation.SegmentSequence, strict=True):
        if segment.kind in ("region", "slab"):
            groups.append(_segment_group(segment, description, segmentation, source))
    device = sr.DeviceObserverIdentifyingAttributes(_DEVICE_UID, SOFTWARE, MANUFACTURER)
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=codes.LN.PETUnspecifiedBodyRegion,
        imaging_measurements=groups,
        title=codes.DCM.PETMeasurementReport,
    )
    return sr.Comprehensive3DSR(
        evidence=[*source.headers, segmentation],
        content=content[0],
        series_instance_uid=hd.UID(),
        series_number=_SERIES_NUMBER,
        series_description="BAPL report (research use only)",
        sop_instance_uid=hd.UID(),
        instance_number=1,
        manufacturer=MANUFACTURER,
        manufacturer_model_name=SOFTWARE,
        software_versions=result.software_version,
        is_complete=True,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(SCHEME, name="BAPL concepts")],
    )


def _scan_group(result: Result) -> sr.MeasurementsAndQualitativeEvaluations:
    model = scored(result.model)
    grades = {BAPL: result.bapl, NETWORK_GRADE: scored(result.network).grade}
    status = Code(result.status.upper(), SCHEME, STATUS_WORDS[result.status])
    group = sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(hd.UID(), "scan"),
        algorithm_id=sr.AlgorithmIdentification(SOFTWARE, result.software_version, [f"{model.name} {model.version}"]),
        finding_sites=[sr.FindingSite(codes.SCT.Brain)],
        measurements=[
            sr.Measurement(SUVR, scored(result.suvr), codes.UCUM.Ratio),
            sr.Measurement(CENTILOID, scored(result.centiloid), _CENTILOID_UNIT),
        ],
        qualitative_evaluations=[
            *(_graded(name, grade) for name, grade in grades.items() if grade),
            sr.QualitativeEvaluation(STATUS, status),
        ],
    )
    remarks = (f"Tracer: {tracer_words(result)}.", f"Centiloid is {result.centiloid_calibration}.", model.origin)
    _add_comments(group, (headline(result), *result.reasons, *remarks, result.notice))
    return group


def _physician_group(read: PhysicianRead) -> sr.MeasurementsAndQualitativeEvaluations:
    group = sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(hd.UID(), "physician's read"),
        qualitative_evaluations=[_graded(PHYSICIAN_GRADE, read.grade)],
    )
    _add_comments(group, (read_circumstances(read), read.comment))
    return group


def _segment_group(
    segment: Segment, description: Dataset, segmentation: Dataset, source: SourceSeries
) -> sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    tags, terms = segment.tags, segment.terminology
    if segment.kind == "slab":
        measurements = [sr.Measurement(SLAB_POSITION, tags["BAPL.PositionMm"], codes.UCUM.Millimeter)]
        grades = {NETWORK_GRADE: tags["BAPL.Score"]}
    else:
        measurements = [
            sr.Measurement(SUVR, tags["BAPL.SUVR"], codes.UCUM.Ratio),
            sr.Measurement(RAISED_SHARE, round(100 * tags["BAPL.RaisedShare"], 1), codes.UCUM.Percent),
        ]
        grades = {REGIONAL_SCORE: tags["BAPL.Score"], PHYSICIAN_SCORE: tags.get("BAPL.PhysicianScore", 0)}
    return sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(description.TrackingUID, description.TrackingID),
        referenced_segment=sr.ReferencedSegment(
            segmentation.SOPClassUID,
            segmentation.SOPInstanceUID,
            description.SegmentNumber,
            source_series=sr.SourceSeriesForSegmentation(source.headers[0].SeriesInstanceUID),
        ),
        finding_type=Code(*terms.type),
        finding_sites=[sr.FindingSite(Code(*terms.type), laterality=Code(*terms.side) if terms.side else None)],
        measurements=measurements,
        qualitative_evaluations=[_graded(name, grade) for name, grade in grades.items() if grade],
    )


def _graded(name: Code, grade: float) -> sr.QualitativeEvaluation:
    return sr.QualitativeEvaluation(name, Code(str(grade), SCHEME, str(grade)))


def _add_comments(group: sr.MeasurementsAndQualitativeEvaluations, comments: Iterable[str]) -> None:
    for comment in filter(str.strip, comments):
        group[0].ContentSequence.append(sr.TextContentItem(codes.DCM.Comment, comment, "CONTAINS"))
