"""Runs a batch from its inputs to its table and gallery."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bapl.batch.gallery import write_gallery
from bapl.batch.inputs import Inputs, Source, list_sources
from bapl.batch.job import Plan, record_of_error, score_source
from bapl.batch.record import Record, Settings
from bapl.batch.store import Store
from bapl.batch.table import write_table
from bapl.errors import BaplError
from bapl.options import Options
from bapl.parallel import SCAN_TIME_LIMIT_S, run_jobs
from bapl.progress import Progress
from bapl.tracers import stated_tracer


@dataclass(frozen=True)
class Batch:
    sources: Sequence[Source]
    counts: Counter[str]
    """Scans by status."""
    failed: int
    """Those of the refused that crashed, hung or met an error of the program."""
    resumed: int
    """Scans whose result an earlier run had stored."""
    store: Store

    @property
    def table(self) -> Path:
        return self.store.table

    @property
    def gallery(self) -> Path:
        return self.store.gallery

    def records(self) -> Iterator[Record]:
        """In the order of `sources`, read from the disk one at a time."""
        for source in self.sources:
            if (record := self.store.read(source.key)) is None:
                raise BaplError(f"{self.store.folder} has been changed since this batch ran.")
            yield record


def score_batch(
    inputs: Inputs,
    out: str | Path,
    *,
    tracer: str | None = None,
    model: str | Path | None = None,
    slab: str | float | None = None,
    device: str = "auto",
    calibration: str | Path | None = None,
    exports: bool = False,
    identify: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Batch:
    """Score folders, BIDS datasets, files and tables into `out`, or resume doing so. The options are `bapl batch`'s."""
    tracer = stated_tracer(tracer) if tracer else None
    options = _for_any_folder(Options(tracer, None, model, slab, device, calibration))
    settings = Settings.of(options, exports, identify)
    store = Store(Path(out).resolve())
    sources = list_sources(inputs, identify=identify)
    with store.claimed(overwrite):
        try:
            waiting = store.resume(sources, settings, overwrite)
        except PermissionError as error:
            raise BaplError(f"{error.filename} cannot be replaced. Close any program that has it open.") from error
        resumed, failed = len(sources) - len(waiting), 0
        score = partial(score_source, Plan(options, settings, store.staging))
        jobs = run_jobs(score, waiting, workers=workers, scheduler=scheduler, time_limit_s=SCAN_TIME_LIMIT_S)
        try:
            with Progress("Scoring", len(sources), resumed, quiet=quiet) as progress, closing(jobs):
                for done in jobs:
                    record = record_of_error(done.job, settings, done.error) if done.error else done.result()
                    store.keep(done.job, record)
                    failed += record.failed
                    progress.advance(note=f"{failed} failed" if failed else "")
        finally:  # a cancelled run still shows what it has
            write_table(store, sources, settings)
            counts = write_gallery(store, sources)
    return Batch(sources, counts, failed, resumed, store)


def _for_any_folder(options: Options) -> Options:
    """A cluster's workers have another working folder, and their own copy of the bundled models."""
    from bapl.network import bundled_models

    model = options.model
    if model is not None and not (isinstance(model, str) and model.lower() in bundled_models()):
        model = Path(model).expanduser().absolute()
    calibration = Path(options.calibration).absolute() if options.calibration else None
    return replace(options, model=model, calibration=calibration)
