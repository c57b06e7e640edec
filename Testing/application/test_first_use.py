"""The modules must open in a Slicer as it is downloaded, because it is they that offer to install the rest."""

import subprocess
import sys

from support.launcher import ROOT

WITH_SLICERS_PACKAGES_ONLY = """
import importlib, sys
from unittest.mock import MagicMock

sys.path[:0] = sys.argv[1:]
for name in "qt ctk vtk vtk.util slicer slicer.i18n slicer.packaging slicer.util".split():
    sys.modules[name] = MagicMock(VTKObservationMixin=object)
for name in (
    "filelock isal jinja2 msgspec nibabel onnxruntime openpyxl reportlab safetensors threadpoolctl "
    "huggingface_hub matplotlib sklearn torch torchvision"
).split():
    sys.modules[name] = None
for name in ("BAPLScorerLib.desk", "BAPLTrainerLib.panel", "BAPLTrainerLib.headless"):
    importlib.import_module(name)
"""


def test_the_modules_import_nothing_that_slicer_lacks():
    command = [sys.executable, "-c", WITH_SLICERS_PACKAGES_ONLY, ROOT / "BAPLScorer", ROOT / "BAPLTrainer"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
