"""Error, time and memory of bapl beside DCCCcore and plain BRAINSFit, as tables for docs/benchmarks.md (Linux).

Usage: python scripts/benchmark_peer.py DATA WORK [--dcccpy EXECUTABLE] [--brainsfit EXECUTABLE]
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import bapl
from accuracy_cases import Case, native_scans, reposed_scans, simulated_scans
from bapl.atlas import GRID_AFFINE, load_atlas, load_tissues
from bapl.errors import RefusedError
from bapl.measure import measure
from bapl.parallel import available_cores
from bapl.reading import read_scan
from bapl.registration import AffineEngine, register
from bapl.tracers import TRACERS
from bapl.volume import Volume
from bapl_train.simulation.cohort import write_scan
from large_scan import on_large_grid

TURNS = 3
# A child inherits its parent's peak memory, so a small process stands between this one and the measured one.
_METER = """import json, resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], capture_output=True, text=True).stdout
seconds, kilobytes = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(json.dumps([seconds, kilobytes / 1e3, output]))"""


@dataclass(frozen=True)
class Program:
    command: list[str]
    suvr_from: Callable[[str], float]

    def run(self) -> tuple[float, float, float]:
        """Seconds, peak megabytes and SUVR, which is NaN if the program gave none."""
        metered = subprocess.run([sys.executable, "-c", _METER, *self.command], capture_output=True, check=True)
        seconds, megabytes, output = json.loads(metered.stdout)
        return seconds, megabytes, self.suvr_from(output)


def own_program(scan: Path) -> Program:
    command = [sys.executable, "-m", "bapl", "score", str(scan), "--json"]
    return Program(command, lambda output: json.loads(output)["suvr"] or np.nan)


def dccccore(executable: str, scan: Path) -> Program:
    def suvr_from(output: str) -> float:
        found = re.search(r"FBB\W+?(-?\d[\d.]*)", output)
        return (float(found[1]) + 162.86) / 157.96 if found else np.nan

    out = scan.with_name("dccccore.nii")
    return Program([executable, "centiloid", "--input", str(scan), "--output", str(out)], suvr_from)


def plain_brainsfit(executable: str, scan: Path) -> Program:
    """Rigid, scale and affine from a moments start, onto one fixed template halfway between negative and positive."""
    template, out = scan.with_name("template.nii.gz"), scan.with_name("brainsfit.nii")
    levels = {"cortex": 1.6, "striatum": 1.7, "cerebellar_grey": 1, "hippocampus": 1.2, "thalamus": 1.9}
    levels |= dict.fromkeys(("white", "cerebellar_white", "brainstem"), 2.6)
    mix = np.sum([share * levels.get(name, 0.6) for name, share in load_tissues().items()], axis=0)
    write_scan(Volume(mix, GRID_AFFINE).blurred(6), template)

    def suvr_from(_: str) -> float:
        if not out.exists():
            return np.nan
        data, atlas = read_scan(out).volume.canonical().data, load_atlas()
        out.unlink()
        return float(data[atlas.target & (data != 0)].mean() / data[atlas.reference & (data != 0)].mean())

    files = ["--fixedVolume", str(template), "--movingVolume", str(scan), "--outputVolume", str(out)]
    stages = ["--useRigid", "--useScaleVersor3D", "--useAffine", "--initializeTransformMode", "useMomentsAlign"]
    return Program([executable, *files, *stages, "--samplingPercentage", "0.02"], suvr_from)


def own_suvr(volume: Volume, engine: AffineEngine | None = None) -> float:
    try:
        return measure(register(volume, engine)).suvr
    except RefusedError:
        return np.nan


def error_rows(
    title: str, cases: Iterable[Case], scan: Path, peers: dict[str, Program], engine: AffineEngine | None
) -> None:
    truth, found = [], dict[str, list[float]]()
    for case in cases:
        truth.append(case.suvr)
        found.setdefault("bapl", []).append(own_suvr(case.volume))
        if engine:
            found.setdefault("bapl through BRAINSFit", []).append(own_suvr(case.volume, engine))
        for name, peer in peers.items():
            write_scan(case.volume, scan)
            found.setdefault(name, []).append(peer.run()[2])
    for name, values in found.items():
        errors = 100 * (np.divide(values, truth) - 1)
        figures = (
            f"{np.nanmean(np.abs(errors)):.2f} % | {np.nanmax(np.abs(errors)):.1f} % | {np.nanmean(errors):+.1f} %"
        )
        print(f"| {title} | {len(truth)} | {name} | {figures} | {np.isnan(errors).sum()} |", flush=True)
    if engine:
        gap = np.nanmax(np.abs(np.subtract(found["bapl"], found["bapl through BRAINSFit"])))
        print(f"{title}: the engines differ by at most {gap * TRACERS['fbp'].slope:.1f} Centiloid", file=sys.stderr)


def speed_rows(data: Path, scan: Path, peers: dict[str, Program]) -> None:
    write_scan(on_large_grid(next(native_scans(data)).volume), scan)
    programs = {"bapl": own_program(scan), **peers}
    turns = [{name: program.run() for name, program in programs.items()} for _ in range(TURNS)]
    medians = {name: np.median([turn[name] for turn in turns], axis=0) for name in programs}
    print("\n| 400 x 400 x 148, whole process | Time | Peak memory | Time / bapl's | Memory / bapl's | SUVR |")
    print("|---" * 6 + "|")
    for name, (seconds, megabytes, suvr) in medians.items():
        ratios = f"{seconds / medians['bapl'][0]:.1f} | {megabytes / medians['bapl'][1]:.1f}"
        print(f"| {name} | {seconds:.2f} s | {megabytes:.0f} MB | {ratios} | {suvr:.3f} |")
    calls = []
    for _ in range(TURNS + 1):
        start = time.perf_counter()
        bapl.score(scan)
        calls.append(time.perf_counter() - start)
    print(f"\nA warm call from Python: {statistics.median(calls[1:]):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds scans/ and anatomy/")
    parser.add_argument("work", type=Path)
    parser.add_argument("--dcccpy", help='the command that `pip install "dcccpy[linux-runtime]"` gives')
    parser.add_argument("--brainsfit", help="Slicer's BRAINSFit executable")
    parser.add_argument("--simulated", type=int, default=200, help="for bapl alone")
    parser.add_argument("--only", choices=("error", "speed"))
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work
    work.mkdir(parents=True, exist_ok=True)
    scan, peers, engine = work / "scan.nii.gz", {}, None
    if arguments.dcccpy:
        peers["DCCCcore"] = dccccore(arguments.dcccpy, scan)
    if arguments.brainsfit:
        sys.path.append(str(Path(__file__).parents[1] / "BAPLScorer"))
        from BAPLScorerLib.worker.brainsfit import BrainsFit

        peers["plain BRAINSFit"] = plain_brainsfit(arguments.brainsfit, scan)
        engine = BrainsFit(arguments.brainsfit)

    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))[:1]
    print(f"{available_cores()} cores of {''.join(processor)}, Python {sys.version.split()[0]}\n")
    if arguments.only != "speed":
        print("| Scans | Count | Program | Mean SUVR error | Largest | Bias | No result |\n" + "|---" * 7 + "|")
        error_rows("Real, native", native_scans(data), scan, peers, engine)
        error_rows("Real, re-posed", reposed_scans(data, poses=1), scan, peers, engine)
        error_rows("Simulated", simulated_scans(data, work, arguments.simulated), scan, {}, None)
    if arguments.only != "error":
        speed_rows(data, scan, peers)


if __name__ == "__main__":
    main()
