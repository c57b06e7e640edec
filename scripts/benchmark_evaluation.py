"""Times `bapl evaluate` on simulated cohorts of two sizes, first with an empty cache and then with a full one."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from bapl.parallel import available_cores
from bapl.tables import GRADE, PATH, read_table, write_csv
from bapl_train.simulation import write_cohort


def evaluate(labels: Path, out: Path) -> str:
    command = [sys.executable, "-m", "bapl", "evaluate", str(labels), "--out", str(out)]
    started, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
            time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} ended with {process.returncode}")
    return f"{time.perf_counter() - started:.1f} s, {peak / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=60, help="the larger cohort; the smaller is a fifth of it")
    scans = parser.parse_args().scans
    with tempfile.TemporaryDirectory() as folder:
        labels = write_cohort(Path(folder) / "scans", scans)
        rows = [(row["path"], row["grade"]) for row in read_table(labels, [PATH, GRADE]).rows]
        print(f"{available_cores()} cores; wall time, and peak memory with the workers")
        for count in (max(scans // 5, 1), scans):
            write_csv(labels, ("path", "grade"), rows[:count])
            out = Path(folder) / f"out-{count}"
            print(f"{count} scans: first run {evaluate(labels, out)}; cached {evaluate(labels, out)}")


if __name__ == "__main__":
    main()
