"""The other end of `launcher.call_in_slicer`."""

import runpy
import sys
import traceback
from pathlib import Path

import qt
import slicer

function, script, *arguments = sys.argv[1:]
sys.path.append(str(Path(__file__).resolve().parents[1]))


def call():
    code = 1
    try:
        runpy.run_path(script)[function](*arguments)
        code = 0
    except Exception:
        traceback.print_exc()
    finally:
        slicer.mrmlScene.Clear()
        slicer.util.exit(code)


qt.QTimer.singleShot(0, call)
