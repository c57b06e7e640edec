"""Starts the Slicer application that the environment variable SLICER names, with settings of its own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def module_folders():
    """This checkout's, unless BAPL_MODULES names the folder of an installed copy."""
    installed = os.environ.get("BAPL_MODULES")
    return [installed] if installed else [str(ROOT / "BAPLScorer"), str(ROOT / "BAPLTrainer")]


def run_slicer(*arguments, extension=True, environment=None, timeout=900):
    """Returns the finished process, with both of its streams in `stdout`."""
    command = [os.environ["SLICER"], "--no-splash", "--disable-settings", "--ignore-slicerrc"]
    if extension:
        command += ["--additional-module-paths", *module_folders()]
    if sys.platform == "linux" and "DISPLAY" not in os.environ:
        command = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1920x1200x24", *command]
    return subprocess.run(
        [*command, *map(str, arguments)],
        env={**os.environ, **(environment or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
    )


def call_in_slicer(script, function, *arguments, **options):
    """Call a function of a Python file inside Slicer once its window is up. Arguments arrive as text."""
    # The function comes first, because Slicer would run a first argument that ends in .py.
    return run_slicer(
        "--python-script", Path(__file__).with_name("inside.py"), "--", function, script, *arguments, **options
    )
