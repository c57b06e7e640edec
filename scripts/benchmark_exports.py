"""Times the exports of a 400 x 400 x 148 scan. Run it on a quiet machine: python scripts/benchmark_exports.py"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bapl import SAMPLE_SCAN
from bapl.export import write_exports
from bapl.export.grid_map import patient_map
from bapl.export.mni import write_mni_image, write_transform
from bapl.export.parts import scored
from bapl.export.segmentation import write_segmentation
from bapl.options import Options
from bapl.pipeline import Analysis, analyse
from bapl.reading import read_scan
from large_scan import on_large_grid

REPEATS = 5


def large_dicom_series(folder: Path) -> None:
    """The sample scan on a fine grid."""
    sys.path.append(str(Path(__file__).parents[1] / "Testing"))
    from support.dicom_series import write_dicom_series

    write_dicom_series(on_large_grid(read_scan(SAMPLE_SCAN).volume), folder)


def unmapped(analysis: Analysis) -> Analysis:
    """The same analysis, with the mapping onto the patient's grid still to do."""
    return replace(analysis, normalised=replace(scored(analysis.normalised)))


def report(name: str, work: Callable[[], object], repeats: int = REPEATS) -> None:
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    print(f"{name:<46}{statistics.median(walls):6.2f} s{statistics.median(cpus):6.2f} s CPU", flush=True)


def time_single_writers(analysis: Analysis, out: Path) -> None:
    from bapl.export.dicom import write_dicom  # imported late, so that the first export pays for the libraries
    from bapl.export.report import write_report

    report("  mapping onto the patient's grid", lambda: patient_map(unmapped(analysis)))
    patient_map(analysis)
    report("  segmentation", lambda: write_segmentation(analysis, out / "a.seg.nrrd"))
    report("  PDF", lambda: write_report(analysis, out / "a.pdf"))
    report("  MNI image", lambda: write_mni_image(analysis, out / "a.nii.gz"))
    report("  transform", lambda: write_transform(analysis, out / "a.h5"))
    report("  DICOM SEG and SR", lambda: write_dicom(analysis, out / "seg.dcm", out / "sr.dcm"))
    report(
        "Segmentation for the scene after a moved slab",
        lambda: write_segmentation(analysis, out / "a.seg.nrrd", quick=True),
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        large_dicom_series(out / "source")
        analysis = analyse(out / "source", Options())
        without_dicom = replace(analysis, scan=replace(scored(analysis.scan), dicom_files=()))
        report("All exports with DICOM, first in the process", lambda: write_exports(unmapped(analysis), out), 1)
        report("All exports without DICOM", lambda: write_exports(unmapped(without_dicom), out))
        report("All exports with DICOM", lambda: write_exports(unmapped(analysis), out))
        time_single_writers(analysis, out)


if __name__ == "__main__":
    main()
