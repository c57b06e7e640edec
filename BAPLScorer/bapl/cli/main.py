"""Chooses the subcommand, and turns errors into messages and exit codes."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence

from bapl.errors import BaplError
from bapl.result import RESEARCH_NOTICE
from bapl.version import VERSION

EXIT_ERROR = 2
EXIT_INTERRUPTED = 130

# Each module has `add_arguments(parser)` and `run(arguments) -> int`, and is imported only when it is asked for.
COMMANDS = {
    "score": ("bapl.cli.score", "score one scan"),
    "batch": ("bapl.cli.batch", "score a cohort"),
    "calibrate": ("bapl.cli.calibrate", "calibrate Centiloid on GAAIN's scans"),
    "simulate": ("bapl_train.commands.simulate", "write a simulated cohort with its labels"),
    "train": ("bapl_train.commands.train", "train a model on graded scans"),
    "evaluate": ("bapl_train.commands.evaluate", "measure a model on graded scans"),
    "study": ("bapl_train.commands.study", "rerun the experiments of the paper"),
}
_EXTRA_OF_PACKAGE = {
    **dict.fromkeys(("torch", "torchvision", "huggingface_hub", "sklearn", "matplotlib"), "train"),
    **dict.fromkeys(("dask", "distributed"), "cluster"),
}


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe's encoding may lack the letters of a path
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except (BaplError, OSError) as error:
        print(f"bapl: {error}", file=sys.stderr)
    except ModuleNotFoundError as error:
        if (extra := _EXTRA_OF_PACKAGE.get(str(error.name).partition(".")[0])) is None:
            raise
        print(f'bapl: this needs {error.name}. In the source folder, run: pip install ".[{extra}]"', file=sys.stderr)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return EXIT_ERROR


def _run(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="bapl", description="Read amyloid brain PET.", epilog=RESEARCH_NOTICE)
    parser.add_argument("--version", action="version", version=f"bapl {VERSION}")
    subparsers = parser.add_subparsers(title="commands", required=True)
    for name, (module_name, summary) in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv and argv[0] == name:
            module = importlib.import_module(module_name)
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    return int(arguments.run(arguments))
