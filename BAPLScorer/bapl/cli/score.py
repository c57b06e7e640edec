"""`bapl score`."""

import argparse
import sys
from pathlib import Path

import bapl
from bapl.cli.scoring_options import add_scoring_options
from bapl.options import Options
from bapl.summary import summary

EXIT_REFUSED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("path", nargs="?", type=Path, help="an image file, or a DICOM folder or zip")
    source.add_argument("--sample", action="store_true", help="score the bundled simulated scan")
    add_scoring_options(parser)
    parser.add_argument("--series", help="which series of a DICOM study, by its listed number or its UID")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write the report and the other exports here")
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of the summary")


def run(arguments: argparse.Namespace) -> int:
    from bapl.pipeline import analyse

    options = Options(
        arguments.tracer, arguments.series, arguments.model, arguments.slab, arguments.device, arguments.calibration
    )
    analysis = analyse(arguments.path or bapl.SAMPLE_SCAN, options)
    result = analysis.result
    try:
        if arguments.out:
            from bapl.export import write_exports

            paths = write_exports(analysis, arguments.out)
            print(f"Wrote to {paths[0].parent}: {', '.join(path.name for path in paths)}", file=sys.stderr)
    finally:  # a closed pipe must not cost the exports, nor a full disk the result
        print(result.to_json() if arguments.json else summary(result))
    return EXIT_REFUSED if result.status == "refused" else 0
