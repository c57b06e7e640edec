"""`bapl train`."""

import argparse
import sys

from bapl.progress import stop_when_stdin_closes
from bapl_train.cohort.arguments import add_cohort_arguments
from bapl_train.training.arguments import add_method_arguments, add_run_arguments, settings_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_arguments(parser)
    parser.add_argument("--folds", type=int, metavar="K", help="cross-validate, then train on all (default: one split)")
    parser.add_argument("--name", help="what results call the model (default: the folder's name)")
    parser.add_argument("--overwrite", action="store_true", help="replace a finished model in the output folder")
    parser.add_argument("--panel", action="store_true", help="stop when standard input closes")
    add_method_arguments(parser)
    add_run_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.panel:
        stop_when_stdin_closes()
    from bapl_train.training.retrain import retrain

    try:
        trained = retrain(
            arguments.labels,
            arguments.out,
            settings_from(arguments),
            folds=arguments.folds,
            name=arguments.name,
            overwrite=arguments.overwrite,
            cache=arguments.cache,
            workers=arguments.workers,
        )
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from the last checkpoint.", file=sys.stderr)
        raise
    print(trained.evaluation.summary())
    print(f"Report: {trained.report}\nModel: {trained.folder}")
    return 0
