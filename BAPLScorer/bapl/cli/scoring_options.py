"""The options that the scoring commands share."""

import argparse
from pathlib import Path

from bapl.tracers import TRACERS


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tracer", type=str.lower, choices=TRACERS, help="default: from the header or the sidecar")
    parser.add_argument("--model", metavar="NAME_OR_PATH", help="densenet121 (default), resnet50 or a model folder")
    parser.add_argument("--slab", help="frontal, hippocampus, posterior or a coronal MNI position (default: all three)")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("--calibration", metavar="FILE", help="a Centiloid equation stored by `bapl calibrate`")


def add_destination(parser: argparse.ArgumentParser, contents: str) -> None:
    destination = parser.add_mutually_exclusive_group(required=True)
    destination.add_argument("--out", type=Path, metavar="DIR", help=f"for {contents}; the same command resumes")
    destination.add_argument("--list", action="store_true", help="only list the scans that would be scored")


def add_worker_options(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="scans at a time (default: one for each core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers see the same files")
