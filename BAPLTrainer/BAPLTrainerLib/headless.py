"""`bapl train` from Slicer's command line, with no dialog."""

import subprocess
import sys
from collections.abc import Sequence

from bapl.cli.main import EXIT_ERROR
from bapl.errors import BaplError
from BAPLScorerLib import packages
from BAPLScorerLib.processes import childCommand

INSTALL_OPTION = "--install-packages"


def train(arguments: Sequence[str]) -> int:
    """Returns the exit code."""
    try:
        _requirePackages(mayInstall=INSTALL_OPTION in arguments)
    except BaplError as error:
        print(f"bapl: {error}", file=sys.stderr)
        return EXIT_ERROR
    passed = [argument for argument in arguments if argument not in (INSTALL_OPTION, "--")]
    # With --panel the child stops when its input closes, so it does not outlive a Slicer that was killed.
    command = childCommand("bapl", ["train", *passed, "--panel"])
    with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
        code = child.wait()
    return code if code >= 0 else 1


def _requirePackages(*, mayInstall: bool) -> None:
    if absent := packages.missing(packages.trainingPackages()):
        if not mayInstall:
            raise BaplError(
                f"Training needs these packages in Slicer's Python: {', '.join(package.name for package in absent)}. "
                f"Add {INSTALL_OPTION} to download them; torch takes several gigabytes."
            )
        packages.install(absent, showProgress=False)
