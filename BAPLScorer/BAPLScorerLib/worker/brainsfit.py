"""Slicer's BRAINSFit as the affine stage of the registration. It needs only the executable, not the application."""

import subprocess
import tempfile
from pathlib import Path

import nibabel
import numpy as np
from scipy.io import loadmat, savemat

from bapl.errors import BaplError
from bapl.volume import RAS_TO_LPS, Array, Volume

_TIME_LIMIT_S = 120
_SAMPLES = 20_000
_ITK_AFFINE = "AffineTransform_double_3_3"
_NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class BrainsFit:
    """An `AffineEngine`: `register(volume, engine=BrainsFit(path))`."""

    name = "BRAINSFit"

    def __init__(self, executable: str | Path, folder: Path | None = None) -> None:
        self._executable = Path(executable)
        self._folder = folder
        self._process: subprocess.Popen[bytes] | None = None

    def align(self, scan: Volume, template: Volume, start: Array) -> Array:
        # ITK takes no sheared grid, so it gets the scan on a plain one, and the affines make up the difference.
        plain = np.diag([*scan.spacing, 1.0])
        to_plain = plain @ np.linalg.inv(scan.affine)
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            folder = Path(name)
            _write_image(template, folder / "template.nii")
            _write_image(Volume(scan.data, plain), folder / "scan.nii")
            _write_affine(to_plain @ start, folder / "start.mat")
            self._run(folder, min(1.0, _SAMPLES / template.data.size))
            return np.linalg.inv(to_plain) @ _read_affine(folder / "fitted.mat")

    def stop(self) -> None:
        """End a run in progress, from another thread."""
        if process := self._process:
            process.kill()
            process.wait()

    def _run(self, folder: Path, sampled_share: float) -> None:
        command = [
            str(self._executable),
            *("--fixedVolume", "template.nii", "--movingVolume", "scan.nii"),
            *("--initialTransform", "start.mat", "--linearTransform", "fitted.mat"),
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
        if self._process.returncode or not (folder / "fitted.mat").is_file():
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
    parameters = np.concatenate([lps[:3, :3].ravel(), lps[:3, 3]])
    savemat(path, {_ITK_AFFINE: parameters, "fixed": np.zeros(3)}, format="4", oned_as="column")


def _read_affine(path: Path) -> Array:
    stored = loadmat(path, squeeze_me=True)
    lps = np.eye(4)
    lps[:3, :3] = stored[_ITK_AFFINE][:9].reshape(3, 3)
    lps[:3, 3] = stored[_ITK_AFFINE][9:] + stored["fixed"] - lps[:3, :3] @ stored["fixed"]
    return RAS_TO_LPS @ lps @ RAS_TO_LPS
