"""Runs a module in a child of Slicer, with the extension's own packages first: `child.py MODULE [ARGUMENT...]`."""

import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    scorer = Path(__file__).resolve().parent.parent
    # Installed, both modules share a folder; in a checkout the trainer has its own.
    sys.path[:1] = [str(scorer), str(scorer.parent / "BAPLTrainer")]
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
