"""Slicer --no-main-window --python-script scripts/train.py labels.csv --out DIR [options of `bapl train`]

Slicer reads this file in the locale's encoding, so it stays ASCII; and it does not quit unless told to.
"""

import sys
import traceback
from pathlib import Path

try:
    root = Path(__file__).resolve().parents[1]
    sys.path[:0] = [str(root / module) for module in ("BAPLScorer", "BAPLTrainer")]
    from BAPLTrainerLib.headless import train

    code = train(sys.argv[1:])
except Exception:
    traceback.print_exc()
    code = 1
sys.exit(code)
