"""Installs what is missing into Slicer's Python, once the user agrees, and leaves Slicer's own packages alone."""

import importlib
import importlib.metadata
import subprocess
import tempfile
from pathlib import Path

import slicer
import slicer.packaging
import slicer.util
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from slicer.i18n import tr as _

from bapl.errors import BaplError
from BAPLScorerLib import MODULE_FOLDER

_SLICERS_OWN = {"highdicom", "numpy", "pillow", "pydicom", "scipy", "simpleitk"}
_TORCH = {"torch", "torchvision"}

_found: set[Requirement] = set()  # looking takes long enough to be felt on every click


def scoringPackages() -> list[Requirement]:
    return slicer.packaging.load_requirements(MODULE_FOLDER / "Resources" / "BAPL-scoring-requirements.txt")


def trainingPackages() -> list[Requirement]:
    training = slicer.packaging.load_requirements(MODULE_FOLDER / "Resources" / "BAPL-training-requirements.txt")
    return [*scoringPackages(), *training]


def gpuPackages() -> list[Requirement]:
    return [*scoringPackages(), *(package for package in trainingPackages() if package.name in _TORCH)]


def missing(packages: list[Requirement]) -> list[Requirement]:
    _found.update(package for package in packages if package not in _found and slicer.packaging.pip_check(package))
    return [package for package in packages if package not in _found]


def ensure(packages: list[Requirement]) -> bool:
    """Whether the packages are there, after one question if they were not."""
    if not (absent := missing(packages)):
        return True
    size = _("several gigabytes") if _needsTorch(absent) else _("under 100 MB")
    question = _(
        "BAPL needs these Python packages ({size}):\n\n{names}\n\n"
        "Download them and install them into Slicer? Slicer's own packages stay as they are, and no scan is sent."
    ).format(size=size, names=", ".join(package.name for package in absent))
    if not slicer.util.confirmOkCancelDisplay(question, _("Install packages for BAPL")):
        return False
    install(absent, showProgress=True)
    return True


def install(packages: list[Requirement], *, showProgress: bool) -> None:
    try:
        if _needsTorch(packages) and hasattr(slicer.modules, "pytorchutils"):
            # The PyTorch extension picks the build that suits the graphics driver; on Windows PyPI has none for CUDA.
            wanted = next(package for package in trainingPackages() if package.name == "torch")
            logic = importlib.import_module("PyTorchUtils").PyTorchUtilsLogic()
            logic.installTorch(askConfirmation=False, torchVersionRequirement=str(wanted.specifier))
        if absent := missing(packages):
            with tempfile.TemporaryDirectory() as folder:
                constraints = Path(folder) / "constraints.txt"
                constraints.write_text("\n".join(_pins(absent)), encoding="ascii")
                arguments = ["--prefer-binary", *map(str, absent)]
                slicer.packaging.pip_install(arguments, constraints, show_progress=showProgress, requester="BAPL")
    except subprocess.CalledProcessError as error:
        raise BaplError(
            _("The packages could not be installed. Check the internet connection and the proxy.")
        ) from error
    importlib.invalidate_caches()


def _needsTorch(packages: list[Requirement]) -> bool:
    return any(package.name in _TORCH for package in packages)


def _pins(absent: list[Requirement]) -> list[str]:
    """Hold everything that is installed at its version, but for a package of ours that is too old."""
    installed = {canonicalize_name(each.name) for each in importlib.metadata.distributions() if each.name}
    replaceable = {canonicalize_name(package.name) for package in absent} - _SLICERS_OWN
    return [f"{name}=={importlib.metadata.version(name)}" for name in sorted(installed - replaceable)]
