"""`bapl batch`."""

import argparse

from bapl.cli.scoring_options import add_destination, add_scoring_options, add_worker_options
from bapl.summary import STATUS_WORDS

EXIT_SOME_FAILED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a folder, a BIDS dataset, a scan or a table")
    add_destination(parser, "results.csv and gallery.html")
    add_scoring_options(parser)
    parser.add_argument("--exports", action="store_true", help="write each scan's report and other exports too")
    parser.add_argument("--identify", action="store_true", help="put patients' names and IDs in the table and gallery")
    parser.add_argument("--overwrite", action="store_true", help="drop results made with other settings or inputs")
    add_worker_options(parser)
    parser.add_argument("--panel", action="store_true", help="stop cleanly when standard input is closed")


def run(arguments: argparse.Namespace) -> int:
    from bapl.batch import list_sources, score_batch
    from bapl.progress import stop_when_stdin_closes

    if arguments.list:
        for source in list_sources(arguments.inputs):
            print(source.name, source.tracer or arguments.tracer or "", source.series or "", sep="\t")
        return 0
    if arguments.panel:
        stop_when_stdin_closes()
    batch = score_batch(
        arguments.inputs,
        arguments.out,
        tracer=arguments.tracer,
        model=arguments.model,
        slab=arguments.slab,
        device=arguments.device,
        calibration=arguments.calibration,
        exports=arguments.exports,
        identify=arguments.identify,
        overwrite=arguments.overwrite,
        workers=arguments.workers,
        scheduler=arguments.scheduler,
    )
    print(f"{'Scans':<14}{len(batch.sources)}" + (f" ({batch.resumed} from an earlier run)" if batch.resumed else ""))
    for status, words in STATUS_WORDS.items():
        print(f"{words:<14}{batch.counts[status]}")
    if batch.failed:
        print(f"{'Failed':<14}{batch.failed} of those not scored. The same command tries them again.")
    print(f"{'Table':<14}{batch.table}\n{'Gallery':<14}{batch.gallery}")
    return EXIT_SOME_FAILED if batch.failed else 0
