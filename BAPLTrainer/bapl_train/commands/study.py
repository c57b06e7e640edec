"""`bapl study`: the paper's tables 3 to 7 on a site's own scans."""

import argparse
from importlib import import_module
from pathlib import Path

from bapl.errors import BaplError
from bapl_train.cohort.arguments import add_cohort_arguments, cohort_from, protect_labels
from bapl_train.study.paper import AUGMENTATIONS, FOLDS, NETWORKS, TABLES, arms_of, plan
from bapl_train.training.arguments import add_run_arguments, settings_from

EXIT_RUNS_FAILED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_arguments(parser)
    part = parser.add_argument_group("which part of the paper")
    part.add_argument("--tables", type=int, nargs="+", choices=TABLES, help="default: all")
    part.add_argument("--augmentations", nargs="+", choices=AUGMENTATIONS, help="the rows of table 3 (default: all)")
    part.add_argument(
        "--lambdas", type=float, nargs="+", metavar="X", help="the rows of table 4 (default: the paper's)"
    )
    part.add_argument("--backbone", type=str.lower, choices=NETWORKS, help="use this one network in every table")
    part.add_argument("--folds", type=int, default=FOLDS, metavar="K", help="default: %(default)s")
    part.add_argument("--list", action="store_true", help="check the labels, list the runs and stop")
    add_run_arguments(parser, default_start="imagenet, as in the paper")
    parser.add_argument(
        "--start-of",
        type=_start_of,
        action="append",
        default=[],
        metavar="BACKBONE=START",
        help="another start for one network, such as vgg19=random",
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--at-once", type=int, metavar="N", help="runs that share this computer's cores (default: 1)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers see OUT at the same path")


def run(arguments: argparse.Namespace) -> int:
    from bapl_train.cohort import check_splittable, make_splits, read_labels
    from bapl_train.study.report import REPORT_FILE, SHEET_FILES, study_text, write_study
    from bapl_train.study.results import Results
    from bapl_train.study.runs import complete, list_runs, settings_of

    if arguments.folds < 2:
        raise BaplError("A study needs at least 2 folds.")
    protect_labels(arguments.labels, arguments.out, SHEET_FILES)
    tables = plan(
        arguments.tables, backbone=arguments.backbone, lambdas=arguments.lambdas, augmentations=arguments.augmentations
    )
    arms, labels = arms_of(tables), read_labels(arguments.labels)
    check_splittable(labels, arguments.folds)
    if arguments.list:
        print(
            f"{len(arms) * arguments.folds} runs on {len(labels)} scans: {arguments.folds} folds of", *arms, sep="\n  "
        )
        return 0
    for package in ("sklearn", *(["distributed"] if arguments.scheduler else [])):
        import_module(package)  # a missing extra should not wait for the scans
    settings = settings_of(arms, settings_from(arguments), dict(arguments.start_of))

    splits = make_splits(cohort_from(arguments).scans, arguments.folds, settings[arms[0]].seed)
    out: Path = arguments.out
    runs = list_runs(settings, splits, out)
    failures = complete(runs, at_once=arguments.at_once, scheduler=arguments.scheduler)
    results = Results.gather(tables, runs)
    write_study(out, results)
    print(f"{study_text(results)}\n\nReport: {out / REPORT_FILE}")
    return EXIT_RUNS_FAILED if failures else 0


def _start_of(text: str) -> tuple[str, str]:
    backbone, _, start = text.partition("=")
    if backbone.lower() not in NETWORKS or not start:
        raise argparse.ArgumentTypeError(f"give one of {', '.join(NETWORKS)}, then = and a start, such as vgg19=random")
    return backbone.lower(), start
