"""An export is one new folder that appears whole, so nothing is ever replaced and no two runs mix."""

from __future__ import annotations

import itertools
import re
import shutil
import time
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

from bapl.errors import BaplError
from bapl.export.tags import read_tagged_result
from bapl.result import Result

if TYPE_CHECKING:
    from bapl.pipeline import Analysis

RESULT_FILE = "result.json"
REPORT_FILE = "report.pdf"
SEGMENTATION_FILE = "annotations.seg.nrrd"
MNI_IMAGE_FILE = "mni-suvr.nii.gz"
TRANSFORM_FILE = "to-mni.h5"
DICOM_SEG_FILE = "dicom-seg.dcm"
DICOM_SR_FILE = "dicom-sr.dcm"
NO_DICOM_FILE = "dicom-not-written.txt"

_RENAME_WAITS_S = (0.05, 0.2, 0.5, 1.5)
_LONGEST_NAME = 60  # Windows allows 260 characters for a whole path


def write_exports(analysis: Analysis, folder: str | Path) -> list[Path]:
    """Write every export into a new subfolder of `folder`. Returns the files, result.json first."""
    partial = Path(folder) / f".partial-{uuid.uuid4().hex[:8]}"
    partial.mkdir(parents=True)
    try:
        (partial / RESULT_FILE).write_text(analysis.result.to_json(indent=2) + "\n", encoding="utf-8")
        if analysis.result.status != "refused":
            _write_evidence(analysis, partial)
        final = _publish(partial, _folder_name(analysis.result.input.name))
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return sorted(final.iterdir(), key=lambda path: (path.name != RESULT_FILE, path.name))


def read_result(path: str | Path) -> Result:
    """The result in an export folder, a result.json or a .seg.nrrd, also one that Slicer has saved again."""
    path = Path(path)
    if path.is_dir():
        path /= RESULT_FILE
    if path.suffix.lower() in (".nrrd", ".nhdr"):
        return read_tagged_result(path)
    return Result.from_json(path.read_bytes())


def _write_evidence(analysis: Analysis, folder: Path) -> None:
    from bapl.export.mni import write_mni_image, write_transform
    from bapl.export.report import write_report
    from bapl.export.segmentation import write_segmentation

    write_report(analysis, folder / REPORT_FILE)
    write_segmentation(analysis, folder / SEGMENTATION_FILE)
    write_mni_image(analysis, folder / MNI_IMAGE_FILE)
    write_transform(analysis, folder / TRANSFORM_FILE)
    if analysis.scan and analysis.scan.dicom_files:
        from bapl.export.dicom import write_dicom

        try:
            write_dicom(analysis, folder / DICOM_SEG_FILE, folder / DICOM_SR_FILE)
        except BaplError as error:  # an ejected disc should not cost the physician the report and their read
            (folder / NO_DICOM_FILE).write_text(f"No DICOM SEG or SR was written. {error}\n", encoding="utf-8")


def _folder_name(scan_name: str) -> str:
    """A name that every file system takes. The ending keeps it apart from the scan's own folder and from `NUL`."""
    stem = re.sub(r"\.[a-z]{3,4}(\.gz)?$", "", scan_name, flags=re.IGNORECASE)
    return ("-".join(re.findall(r"\w+", stem))[:_LONGEST_NAME] or "scan") + "-bapl"


def _publish(partial: Path, name: str) -> Path:
    """Rename to the first free name. No system renames onto a folder that holds files, so a race loses nothing."""
    for count in itertools.count(1):
        final = partial.with_name(name if count == 1 else f"{name}-{count}")
        if not final.exists():
            try:
                _rename(partial, final)
                break
            except OSError:
                if not final.exists():
                    raise
    return final


def _rename(partial: Path, final: Path) -> None:
    """Windows denies the rename for as long as a virus scanner reads one of the new files."""
    for wait in _RENAME_WAITS_S:
        try:
            partial.rename(final)
            return
        except PermissionError:
            time.sleep(wait)
    partial.rename(final)
