"""Times BAPL Scorer in the application on a 400 x 400 x 148 scan. Run it on a quiet machine:

SLICER=/path/to/Slicer python scripts/benchmark_workstation.py
"""

import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "Testing"))

REPEATS = 3


class Stopwatch:
    """Inside Slicer. The longest gap between the ticks of a fast timer is the longest that the window was blocked."""

    def __init__(self) -> None:
        import qt

        self.figures: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._ticks: list[float] = []
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", lambda: self._ticks.append(time.perf_counter()))
        self._timer.start(5)

    def measure(self, name: str, action: Callable[[], object]) -> None:
        """The time ends when the answer has been drawn. The block also covers what is fetched afterwards."""
        import slicer

        from support.physician import pause, wait_until

        desk = slicer.util.getModuleWidget("BAPLScorer").desk
        self._ticks = [started := time.perf_counter()]
        action()
        wait_until(lambda: desk.station.tasks.current is None)
        pause(0)
        seconds = time.perf_counter() - started
        wait_until(lambda: desk.isIdle)
        pause(0.3)
        block = max(later - earlier for earlier, later in zip(self._ticks, self._ticks[1:], strict=False))
        self.figures[name].append((seconds, block))


def measure_inside(folder: str) -> None:
    import slicer

    from support.physician import Physician, click, pick

    physician, watch = Physician(), Stopwatch()
    desk, place = physician.desk, Path(folder)
    physician.add_data(place / "scan.nii.gz")
    physician.score()
    desk.export.ui.folderEdit.currentPath = str(place / "exports")
    for source in ("scan.nii.gz", "dicom"):
        for repeat in range(REPEATS):
            physician.close_scene()
            watch.measure(f"{source}: load", partial(desk.scan.load, place / source))
            for engine in ("BRAINSFit", "built-in"):
                pick(desk.settings.ui.engineBox, engine)
                watch.measure(f"{source}: click to result, {engine}", partial(click, desk.scan.ui.scoreButton))
                assert physician.station.result.registration.engine == engine
            watch.measure("moved slab", partial(physician.drag_slab, -30 - repeat))
            for button in ("patientButton", "regionsBox", "outlinesBox", "activationBox", "mniButton"):
                watch.measure("a change of views", partial(click, getattr(desk.views.ui, button)))
            for button in ("regionsBox", "outlinesBox", "activationBox"):
                physician.press(getattr(desk.views.ui, button))
            watch.measure(f"{source}: all exports", partial(click, physician.open(desk.export).exportButton))
            assert physician.station.exportFolder
    physician.close_scene()
    physician.add_data(place / "scan.nii.gz")
    watch.measure("scan.nii.gz from Add Data: click to result, built-in", partial(click, desk.scan.ui.scoreButton))
    slicer.mrmlScene.Clear()
    (place / "figures.json").write_text(json.dumps(watch.figures))


def write_scans(folder: Path) -> None:
    from bapl.reading import read_scan
    from bapl_train.simulation.cohort import write_scan
    from benchmark_exports import large_dicom_series

    large_dicom_series(folder / "dicom")
    write_scan(read_scan(folder / "dicom").volume, folder / "scan.nii.gz")


def start_up_seconds() -> dict[bool, float]:
    from support.launcher import run_slicer

    seconds = defaultdict(list)
    for extension in (True, False) * REPEATS:
        started = time.perf_counter()
        run_slicer("--exit-after-startup", extension=extension).check_returncode()
        seconds[extension].append(time.perf_counter() - started)
    return {extension: statistics.median(times) for extension, times in seconds.items()}


def main() -> None:
    from support.launcher import call_in_slicer

    with tempfile.TemporaryDirectory() as name:
        write_scans(Path(name))
        process = call_in_slicer(__file__, "measure_inside", name)
        if process.returncode:
            sys.exit(process.stdout)
        figures = json.loads((Path(name) / "figures.json").read_text())
    print(f"{'':56}median s   longest block of the window, s")
    for step, runs in sorted(figures.items()):
        seconds, blocks = zip(*runs, strict=True)
        print(f"{step:56}{statistics.median(seconds):8.2f}{max(blocks):8.2f}")
    start_up = start_up_seconds()
    print(f"Slicer starts and quits in {start_up[True]:.2f} s with the extension and {start_up[False]:.2f} s without.")


if __name__ == "__main__":
    main()
