"""`bapl calibrate`."""

import argparse
from pathlib import Path

from bapl.cli.scoring_options import add_destination, add_worker_options
from bapl.tracers import TRACERS

EXIT_NOT_STORED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="*", type=Path, metavar="SCANS", help="GAAIN's unpacked folders of scans")
    parser.add_argument("--table", type=Path, required=True, help="GAAIN's workbook, or subject and centiloid columns")
    parser.add_argument("--tracer", type=str.lower, choices=TRACERS, required=True)
    add_destination(parser, "calibration.json and the scans' results")
    add_worker_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from bapl.calibration import load_calibration
    from bapl.calibration.procedure import CALIBRATION_FILE, PAIRS_FILE, calibrate

    tracer = arguments.tracer
    if arguments.list:
        _list_subjects(arguments.table, arguments.folders, tracer)
        return 0
    where = {"workers": arguments.workers, "scheduler": arguments.scheduler}
    comparison = calibrate(arguments.folders, arguments.table, arguments.out, tracer=tracer, **where)
    name, scans = TRACERS[tracer].name, comparison.fit.scans
    print(f"Measured against published Centiloid: {name}, {scans} of {len(comparison.pairs)} subjects")
    for criterion in comparison.criteria():
        outcome = "met" if criterion.met else "NOT MET"
        print(f"  {criterion.name:<10}{criterion.value:8.3f}   {criterion.wanted:<14}{outcome}")
    for pair in comparison.pairs:
        if pair.measured is None:
            print(f"  Left out {pair.subject}: {pair.note}")
    verdict = "meets" if all(criterion.met for criterion in comparison.criteria()) else "does not meet"
    print(f"With the standard equation, the line {verdict} the Centiloid acceptance criteria.")
    print(f"Each subject's values are in {arguments.out / tracer / PAIRS_FILE}.")
    if obstacles := comparison.obstacles():
        print("This run stored no equation.", *obstacles)
        return EXIT_NOT_STORED
    stored = arguments.out / CALIBRATION_FILE
    print(f"Stored for {name}, {load_calibration(stored).describe(tracer)}\nScore with: --calibration {stored}")
    return 0


def _list_subjects(table: Path, folders: list[Path], tracer: str) -> None:
    from bapl.calibration.matching import match_scans
    from bapl.calibration.published import read_published

    published = read_published(table, tracer)
    scans = match_scans(published, folders, tracer)
    for one in published:
        print(
            one.subject, f"{one.centiloid:g}", scans[one.subject].path if one.subject in scans else "no scan", sep="\t"
        )
