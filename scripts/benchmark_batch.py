"""Scores a simulated cohort, kills the run midway and resumes it: python scripts/benchmark_batch.py --scans 500"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bapl.parallel import available_cores
from bapl_train.simulation import write_cohort

SAMPLE_SECONDS = 0.25


@dataclass(frozen=True)
class Run:
    seconds: float
    scored: int
    megabytes: list[float]
    """Of the command and its workers together, sampled from the first result on."""


def records(out: Path) -> dict[str, int]:
    """When each scan's record was written."""
    return {file.name: file.stat().st_mtime_ns for file in (out / ".bapl-batch").glob("[!.]*.json")}


def run_batch(scans: Path, out: Path, kill_at: int | None = None) -> Run:
    before, megabytes, started = len(records(out)), [], time.perf_counter()
    command = [sys.executable, "-m", "bapl", "batch", str(scans), "--out", str(out)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            time.sleep(SAMPLE_SECONDS)
            done = len(list((out / ".bapl-batch").glob("[!.]*.json")))
            with suppress(psutil.NoSuchProcess):
                workers = process.children(recursive=True)
                if done > before and workers:
                    megabytes.append(sum(one.memory_info().rss for one in (process, *workers)) / 1e6)
                if kill_at and done >= kill_at:
                    process.kill()
                    process.wait()
                    require(not running(workers, after_seconds=5), "workers outlived the killed run")
    require((process.returncode == 0) == (kill_at is None), f"the batch ended with {process.returncode}")
    return Run(time.perf_counter() - started, len(records(out)) - before, megabytes)


def running(processes: list[psutil.Process], after_seconds: float) -> bool:
    deadline = time.monotonic() + after_seconds
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    return True
                time.sleep(0.05)
    return False


def require(condition: bool, failure: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {failure}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=500, help="each is a subject of its own")
    count = parser.parse_args().scans
    with tempfile.TemporaryDirectory() as folder:
        scans, out = Path(folder) / "scans", Path(folder) / "out"
        write_cohort(scans, count, seed=7)
        killed = run_batch(scans, out, kill_at=count // 2)
        kept = records(out)
        resumed = run_batch(scans, out)
        with (out / "results.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        names = sorted(path.name for path in scans.glob("*.nii.gz"))
        require(sorted(row["scan"] for row in rows) == names, "the table does not have each scan once")
        require(len({row["sha256"] for row in rows} - {""}) == count, "a row lacks its own scan's result")
        require(kept.items() <= records(out).items(), "a finished scan was lost or scored again")
        unchanged = run_batch(scans, out)
        gallery_megabytes = (out / "gallery.html").stat().st_size / 1e6

    seconds = killed.seconds + resumed.seconds
    statuses = [row["status"] for row in rows]
    print(f"{count} scans on {available_cores()} cores, killed after {killed.scored}: none lost, none doubled")
    print("Statuses           " + ", ".join(f"{statuses.count(one)} {one}" for one in sorted(set(statuses))))
    print(f"Scans a minute     {60 * count / seconds:.0f} ({seconds:.0f} s for both runs, start-up included)")
    for name, run in (("killed", killed), ("resumed", resumed)):
        quarter = max(1, len(run.megabytes) // 4)
        early, late = (max(part, default=0) for part in (run.megabytes[:quarter], run.megabytes[-quarter:]))
        print(f"Memory, {name:<11}{early:.0f} MB at most in the first quarter, {late:.0f} MB in the last")
    print(f"Nothing left to do {unchanged.seconds:.1f} s")
    print(f"Gallery            {gallery_megabytes:.1f} MB")


if __name__ == "__main__":
    main()
