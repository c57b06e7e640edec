"""Slicer's BRAINSFit as the affine stage of the registration. It needs only the executable, not the application."""

import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import SimpleITK

from bapl.errors import BaplError
from bapl.volume import RAS_TO_LPS, Array, Volume

_TIME_LIMIT_S = 120
_SAMPLES = 20_000
_NO_CONSOLE = subprocess.CREATE_NO_WINDOW if sys.platform == "win32" else 0


class BrainsFit:
    """An `AffineEngine`: `register(volume, engine=BrainsFit(path))`."""

    name = "BRAINSFit"

    def __init__(self, executable: str | Path, folder: Path | None = None) -> None:
        self._executable = Path(executable)
        self._folder = folder
        self._process: subprocess.Popen[bytes] | None = None

    def align(self, scan: Volume, template: Volume, start: Array) -> Array:
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            folder = Path(name)
            _write_image(template, folder / "template.nii")
            _write_image(scan, folder / "scan.nii")
            _write_affine(start, folder / "start.tfm")
            self._run(folder, min(1.0, _SAMPLES / template.data.size))
            return _read_affine(folder / "fitted.tfm")

    def stop(self) -> None:
        """End a run in progress, from another thread."""
        if process := self._process:
            process.kill()
            process.wait()

    def _run(self, folder: Path, sampled_share: float) -> None:
        command = [
            str(self._executable),
            *("--fixedVolume", "template.nii", "--movingVolume", "scan.nii"),
            *("--initialTransform", "start.tfm", "--linearTransform", "fitted.tfm"),
            *("--useAffine", "--samplingPercentage", f"{sampled_share:.4f}"),
            *("--numberOfThreads", "1"),  # sums in a fixed order: the same scan always gives the same result
        ]
        try:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                creationflags=_NO_CONSOLE,
            )
            output, _ = self._process.communicate(timeout=_TIME_LIMIT_S)
        except OSError as error:
            raise _failure(f"it could not be started ({error.strerror})") from error
        except subprocess.TimeoutExpired as error:
            self.stop()
            raise _failure(f"it did not finish in {_TIME_LIMIT_S} s") from error
        if self._process.returncode or not (folder / "fitted.tfm").is_file():
            last_words = " ".join(output.decode(errors="replace").split())[-300:]
            raise _failure(f"it ended with code {self._process.returncode} and no transform ({last_words})")


def _failure(cause: str) -> BaplError:
    return BaplError(
        f"BRAINSFit failed: {cause}. Choose the built-in engine under Settings, or align the scan by hand."
    )


def _write_image(volume: Volume, path: Path) -> None:
    image = nibabel.Nifti1Image(volume.data.astype(np.float32, copy=False), volume.affine)
    image.set_qform(volume.affine, code="scanner")
    image.to_filename(path)


def _write_affine(affine: Array, path: Path) -> None:
    """ITK maps the fixed image (the template) to the moving one (the scan), as the core does, but in LPS."""
    lps = RAS_TO_LPS @ affine @ RAS_TO_LPS
    SimpleITK.WriteTransform(SimpleITK.AffineTransform(lps[:3, :3].ravel(), lps[:3, 3]), str(path))


def _read_affine(path: Path) -> Array:
    transform = SimpleITK.ReadTransform(str(path))
    lps = np.eye(4)
    lps[:3, 3] = transform.TransformPoint((0, 0, 0))
    lps[:3, :3] = np.transpose([transform.TransformPoint(axis) for axis in np.eye(3)]) - lps[:3, 3:]
    return RAS_TO_LPS @ lps @ RAS_TO_LPS
