"""`bapl simulate`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--subjects", type=int, required=True, metavar="N", help="split evenly over the three grades")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--anatomy", type=Path, metavar="PATH", help="a FreeSurfer label map, or a folder of them")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, metavar="N", help="default: one for each core")


def run(arguments: argparse.Namespace) -> int:
    from bapl_train.simulation import write_cohort
    from bapl_train.simulation.label_maps import find_label_maps

    label_maps = find_label_maps(arguments.anatomy) if arguments.anatomy else []
    table = write_cohort(
        arguments.out, arguments.subjects, seed=arguments.seed, label_maps=label_maps, workers=arguments.workers
    )
    print(f"Wrote {arguments.subjects} simulated scans and {table}")
    return 0
