"""The options that every scoring command shares."""

import argparse

from bapl.options import Options
from bapl.tracers import TRACERS


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tracer", type=str.lower, choices=TRACERS, help="default: from the header or the sidecar")
    parser.add_argument("--model", metavar="NAME_OR_PATH", help="densenet121 (default), resnet50 or a model folder")
    parser.add_argument("--slab", help="frontal, hippocampus, posterior or a coronal MNI position (default: all three)")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("--calibration", metavar="FILE", help="a Centiloid equation stored by `bapl calibrate`")


def scoring_options(arguments: argparse.Namespace, series: str | None = None) -> Options:
    return Options(arguments.tracer, series, arguments.model, arguments.slab, arguments.device, arguments.calibration)
