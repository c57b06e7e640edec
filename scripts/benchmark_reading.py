"""Time and peak memory of reading usual, ten-times and over-limit inputs, each in a fresh process (Linux, macOS).

Run it on a quiet machine: python scripts/benchmark_reading.py
"""

import gzip
import multiprocessing
import resource
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bapl import SAMPLE_SCAN
from bapl.errors import RefusedError
from bapl.reading import limits, read_scan
from bapl.volume import Volume
from large_scan import on_large_grid

FRAME_COUNTS = (4, 40)
REFUSAL_SECONDS, REFUSAL_MEGABYTES = 2.0, 500


def write_scans(folder: Path) -> dict[str, Path]:
    import nibabel

    sys.path.append(str(Path(__file__).parents[1] / "Testing"))
    from support.dicom_series import write_dicom_series
    from support.scan_files import moved, stacked

    def write_nifti(volume: Volume, name: str, stored: str) -> Path:
        nibabel.save(nibabel.Nifti1Image(volume.data, volume.affine, dtype=np.dtype(stored)), folder / name)
        return folder / name

    sample = read_scan(SAMPLE_SCAN).volume
    large = on_large_grid(sample)
    write_dicom_series(large, folder / "large")
    cases = {
        "400 x 400 x 148, .nii.gz, int16": write_nifti(large, "int16.nii.gz", "int16"),
        "400 x 400 x 148, .nii.gz, float32": write_nifti(large, "float32.nii.gz", "float32"),
        "400 x 400 x 148, DICOM": folder / "large",
    }
    poses = [moved(sample, (0, step, -step), (step, 0, 0)) for step in range(4)]
    for count in FRAME_COUNTS:
        frames = [poses[index * len(poses) // count] for index in range(count)]
        cases[f"{count} moving frames, .nii.gz"] = write_nifti(stacked(frames), f"{count}.nii.gz", "int16")
        for index, frame in enumerate(frames):
            timing = {"start_minutes": 90 + 20 * index / count, "duration_minutes": 20 / count}
            write_dicom_series(frame, folder / str(count), SeriesInstanceUID="2.25.1", **timing)
        cases[f"{count} moving frames, {count * sample.data.shape[2]} DICOM files"] = folder / str(count)
    return cases


def write_oversized(folder: Path) -> dict[str, Path]:
    import nibabel

    cases = {}
    for name, shape in (("voxels", (2000, 2000, 2000)), ("frames", (128, 128, 63, limits.MAX_FRAMES + 1))):
        header = nibabel.Nifti1Header()
        header.set_data_shape(shape)
        cases[f"too many {name}"] = path = folder / f"{name}.nii.gz"
        path.write_bytes(gzip.compress(header.binaryblock) + gzip.compress(bytes(10**7)) * 3200)
    cases["too many files, folder"], cases["too many files, zip"] = folder / "files", folder / "files.zip"
    (folder / "files").mkdir()
    with zipfile.ZipFile(folder / "files.zip", "w") as archive:
        for number in range(limits.MAX_FILES + 1):
            (folder / "files" / str(number)).touch()
            archive.writestr(str(number), b"")
    cases["too large unpacked, zip"] = folder / "large.zip"
    with zipfile.ZipFile(folder / "large.zip", "w") as archive:
        archive.writestr("slice", b"0")
        archive.getinfo("slice").file_size = limits.MAX_UNPACKED_BYTES + 1
    return cases


def measure(path: Path) -> tuple[float, float, float, str]:
    """Wall and CPU seconds, with the format's imports; the whole process's peak megabytes; and the outcome."""
    wall, cpu = time.perf_counter(), time.process_time()
    try:
        outcome = f"frames used: {read_scan(path).identity.frames_used}"
    except RefusedError:
        outcome = "refused"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - wall, time.process_time() - cpu, peak, outcome


def in_fresh_process(function: Callable[[Path], Any], path: Path) -> Any:
    """Also for writing the inputs, since a child inherits its parent's peak memory."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, (path,))


def main() -> int:
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for write in (write_scans, write_oversized):
            for name, path in in_fresh_process(write, Path(folder)).items():
                wall, cpu, peak, outcome = in_fresh_process(measure, path)
                print(f"{name:<40}{wall:6.2f} s{cpu:6.2f} s CPU{peak:6.0f} MB  {outcome}", flush=True)
                if write is write_oversized:
                    failures += outcome != "refused" or wall > REFUSAL_SECONDS or peak > REFUSAL_MEGABYTES
                else:
                    failures += outcome == "refused"
    if failures:
        print(f"{failures} inputs had the wrong outcome, or were refused too slowly or with too much memory.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
