"""results.csv: one row for each scan."""

from collections.abc import Sequence
from typing import Any

from bapl.batch.inputs import Source
from bapl.batch.record import FORMAT_VERSION, Record, Settings
from bapl.batch.store import Store
from bapl.result import RESEARCH_NOTICE
from bapl.tables import write_csv

PENDING = "pending"
"""The status of a scan that a cancelled run did not reach."""

_IDENTITY = ("subject", "patient_name", "patient_id", "study_date")
_FINDINGS = (
    *("status", "bapl", "centiloid", "suvr", "reasons", "tracer", "tracer_source", "centiloid_calibration"),
    *("network_grade", "probability_1", "probability_2", "probability_3", "slab_grades"),
)
_PROVENANCE = (
    *("registration_fit", "path", "series", "sha256", "exports", "model", "model_sha256", "device"),
    *("software_version", "format_version", "notice"),
)
_REGIONAL = ("suvr", "score")


def write_table(store: Store, sources: Sequence[Source], settings: Settings) -> None:
    from bapl.atlas import REGIONS

    regions = [_region_column(name, side, value) for value in _REGIONAL for name, side in REGIONS]
    header = ["scan", *(_IDENTITY if settings.identify else ()), *_FINDINGS, *regions, *_PROVENANCE]
    rows = (_cells(source, store.read(source.key)) for source in sources)
    write_csv(store.table, header, ([row.get(column) for column in header] for row in rows))


def _cells(source: Source, record: Record | None) -> dict[str, Any]:
    cells: dict[str, Any] = {
        "scan": source.name,
        "subject": source.subject,
        "status": PENDING,
        "path": source.path,
        "series": source.series,
        "format_version": FORMAT_VERSION,
        "notice": RESEARCH_NOTICE,
    }
    if record is None:
        return cells
    result = record.result
    cells |= {name: getattr(result, name) for name in (*_FINDINGS, "software_version") if hasattr(result, name)}
    cells |= {"reasons": " | ".join(result.reasons), "sha256": result.input.sha256, "exports": record.exports}
    if patient := record.patient:
        cells |= {"patient_name": patient.name, "patient_id": patient.id, "study_date": patient.study_date}
    if network := result.network:
        cells |= {f"probability_{grade}": value for grade, value in enumerate(network.probabilities, start=1)}
        slabs = ", ".join(f"{slab.name}: {slab.grade}" for slab in network.slabs)
        cells |= {"network_grade": network.grade, "slab_grades": slabs, "device": network.device}
    for region in result.regions:
        cells |= {_region_column(region.name, region.side, value): getattr(region, value) for value in _REGIONAL}
    if result.registration:
        cells["registration_fit"] = result.registration.fit
    if result.model:
        cells |= {"model": result.model.name, "model_sha256": result.model.sha256}
    return cells


def _region_column(name: str, side: str, value: str) -> str:
    return f"{value} {name} {side}".replace(" ", "_")
