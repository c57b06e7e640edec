"""Takes every labelled scan through the scoring pipeline once."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from bapl.errors import BaplError, RefusedError
from bapl.parallel import SCAN_TIME_LIMIT_S, WorkerCrashedError, run_jobs
from bapl.progress import Progress
from bapl.tracers import TRACERS
from bapl_train.cohort.cache import Cache, Entry, digest_of_files
from bapl_train.cohort.duplicates import check_grades_agree, drop_duplicates
from bapl_train.cohort.scans import Cohort, LabelledScan, LeftOut, PreparedScan

_HASHING_THREADS = 4


def prepare(labels: Sequence[LabelledScan], cache: str | Path, *, workers: int | None = None) -> Cohort:
    """Normalise what the cache folder lacks. Refused scans and second listings of a scan are left out."""
    store = Cache.open(Path(cache))
    digests = _hash_files(labels)
    _check_copied_files(labels, digests)
    keys = {one: key for one in labels if (files := digests[one.path]) and (key := store.follow(one, files))}
    failures: dict[LabelledScan, str] = {}
    if waiting := [label for label in labels if label not in keys]:
        with (
            Progress("Preparing scans", len(labels), len(keys)) as progress,
            closing(
                run_jobs(partial(_normalise_into, store), waiting, workers=workers, time_limit_s=SCAN_TIME_LIMIT_S)
            ) as jobs,
        ):
            for finished in jobs:
                if finished.error:
                    failures[finished.job] = _reason(finished.error)
                else:
                    key = keys[finished.job] = finished.result()
                    if files := digests[finished.job.path]:
                        store.remember(finished.job, files, key)
                progress.advance()

    pairs, left_out = [], []
    for label in labels:
        entry = store.entry(keys[label]) if label in keys else None
        if entry and not entry.refusal:
            pairs.append((label, _prepared(label, entry, store.image_path(keys[label]))))
        elif entry or label in failures:
            left_out.append(LeftOut(label.place, label.name, entry.refusal if entry else failures[label]))
        else:
            raise BaplError(f"The cache in {store.folder} was emptied during the run. Run the same command again.")
    distinct = drop_duplicates(pairs)
    return Cohort(distinct.scans, (*left_out, *distinct.left_out))


def _hash_files(labels: Sequence[LabelledScan]) -> dict[Path, str | None]:
    paths = list(dict.fromkeys(label.path for label in labels))
    digests = {}
    with ThreadPoolExecutor(_HASHING_THREADS) as threads, Progress("Checking files", len(paths)) as progress:
        for path, digest in zip(paths, threads.map(digest_of_files, paths), strict=True):
            digests[path] = digest
            progress.advance()
    return digests


def _check_copied_files(labels: Sequence[LabelledScan], digests: dict[Path, str | None]) -> None:
    """Plain copies with different grades need not wait for the registration."""
    firsts: dict[object, LabelledScan] = {}
    check_grades_agree([(firsts.setdefault((digests[one.path] or one.path, one.series), one), one) for one in labels])


def _normalise_into(store: Cache, label: LabelledScan) -> str:
    from bapl.pipeline import normalise
    from bapl.reading import read_scan

    scan = read_scan(label.path, tracer=label.tracer, series=label.series)
    sha256 = str(scan.identity.sha256)
    if not store.entry(key := store.key(sha256, scan.tracer)):
        try:
            normalised = normalise(scan)
        except RefusedError as refusal:
            store.store(key, Entry(sha256, scan.tracer, str(refusal)), None)
        else:
            measured, doubts = normalised.measurement, normalised.registration.doubts
            entry = Entry(sha256, scan.tracer, "", float(measured.suvr), measured.regions, doubts)
            store.store(key, entry, measured.suvr_image.data)
    return key


def _reason(error: Exception) -> str:
    """Why one scan is left out. An error that is not the scan's, such as a full disk, is raised again."""
    if isinstance(error, RefusedError | WorkerCrashedError):
        return str(error)
    if isinstance(error, BaplError | ImportError | OSError):
        raise error
    return f"The program failed on it ({type(error).__name__})."  # the error's own text might quote the header


def _prepared(label: LabelledScan, entry: Entry, image_path: Path) -> PreparedScan:
    return PreparedScan(
        name=label.name,
        subject=label.subject,
        grade=label.grade,
        tracer=entry.tracer,
        sha256=entry.sha256,
        suvr=entry.suvr,
        centiloid=TRACERS[entry.tracer].centiloid(entry.suvr),
        regions=entry.regions,
        doubts=entry.doubts,
        image_path=image_path,
    )
