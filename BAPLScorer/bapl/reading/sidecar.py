"""The JSON sidecar of an image file, as BIDS defines it and dcm2niix writes it."""

import json
import re
from pathlib import Path
from typing import Any

from bapl.errors import RefusedError
from bapl.reading.acquisition import Header, Timing
from bapl.reading.filenames import companion, image_stem
from bapl.reading.limits import MAX_HEADER_BYTES
from bapl.reading.screening import says_uncorrected

BIDS_DESCRIPTION = "dataset_description.json"
_MEGABECQUERELS = {"bq": 1e-6, "kbq": 1e-3, "mbq": 1.0, "gbq": 1e3, "mci": 37.0}


def read_sidecar(image: Path) -> tuple[Header, ...]:
    """One header, or none if the image has no sidecar."""
    fields: dict[str, Any] = {}
    for path in sidecar_files(image):
        fields |= _load(path)
    if not fields:
        return ()
    correction = _text(fields, "AttenuationCorrection") or _text(fields, "AttenuationCorrectionMethod")
    if correction:  # free text: only its first clause is sure to be about this image
        uncorrected = correction.lower() in ("none", "no", "false") or says_uncorrected(
            re.split("[,;(]", correction)[0]
        )
    else:
        uncorrected = says_uncorrected(_text(fields, "SeriesDescription"))
    header = Header(
        place="sidecar",
        modality=_text(fields, "Modality").upper() or None,
        uncorrected=uncorrected,
        tracer_names=(_text(fields, "TracerName"), _text(fields, "Radiopharmaceutical")),
        half_life_s=_number(fields.get("RadionuclideHalfLife")),
        dose_mbq=_dose(fields),
        timing=_timing(fields),
    )
    return (header,)


def sidecar_files(image: Path) -> list[Path]:
    """From the most general to the image's own, which has the last word."""
    own = companion(image.absolute(), (".json",))
    return [path for path in _inherited(image) if path != own] + ([own] if own else [])


def _inherited(image: Path) -> list[Path]:
    """In BIDS, a sidecar higher up applies to every scan whose name holds all the parts of its own."""
    parts = set(image_stem(image).split("_"))
    folders = list(image.absolute().parents[:4])  # pet, session, subject, dataset
    depth = next((depth for depth, folder in enumerate(folders) if (folder / BIDS_DESCRIPTION).is_file()), None)
    if "pet" not in parts or depth is None:
        return []
    sidecars = (path for folder in folders[depth::-1] for path in sorted(folder.glob("*pet.json")))
    return [path for path in sidecars if set(path.stem.split("_")) <= parts]


def _load(path: Path) -> dict[str, Any]:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        text = stream.read(MAX_HEADER_BYTES // 16)
    try:
        fields = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise RefusedError(f"The sidecar {path.name} is not valid JSON in UTF-8. Repair it or move it away.")
    return fields


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    return "" if value is None else re.sub(r"^(n/?a|unknown)$", "", str(value).strip(), flags=re.IGNORECASE)


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _dose(fields: dict[str, Any]) -> float | None:
    injected = _number(fields.get("InjectedRadioactivity"))
    unit = _MEGABECQUERELS.get(_text(fields, "InjectedRadioactivityUnits").lower())
    if injected and unit:
        return injected * unit
    becquerels = _number(fields.get("RadionuclideTotalDose"))
    return becquerels / 1e6 if becquerels else None


def _timing(fields: dict[str, Any]) -> Timing:
    unit = 0.001 if _text(fields, "FrameDurationUnits") == "ms" else 1.0  # not BIDS, but public datasets do it

    def seconds(key: str) -> list[float] | None:
        values = fields.get(key)
        numbers = [_number(value) for value in (values if isinstance(values, list) else [values])]
        return [number * unit for number in numbers if number is not None] if numbers and None not in numbers else None

    injection = seconds("InjectionStart")
    starts = seconds("FrameTimesStart") or seconds("ScanStart")
    scan_start = seconds("ScanStart")
    if starts and scan_start and min(starts) == 0:  # frames counted from the scan's start, not from TimeZero
        starts = [start + scan_start[0] for start in starts]
    return Timing(starts, seconds("FrameDuration"), injection[0] if injection else None)
