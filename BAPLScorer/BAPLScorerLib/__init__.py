"""The Slicer side of BAPLScorer.

`worker` runs in a child process and knows nothing of Slicer, `scene` knows MRML but not Qt, `panels` wires controls.
"""

import importlib
import sys
from pathlib import Path

MODULE_FOLDER = Path(__file__).resolve().parent.parent

# Slicer puts module folders last on sys.path, where a `bapl` installed by pip would win over the extension's own.
sys.path.insert(0, str(MODULE_FOLDER))
try:
    importlib.import_module("bapl")
finally:
    del sys.path[0]
