"""Hands jobs to workers as they fall free."""

import os
import pickle
import queue
import sys
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar, cast

from bapl.errors import BaplError
from bapl.parallel.worker import Worker

Job = TypeVar("Job")
Value = TypeVar("Value")

SCAN_TIME_LIMIT_S = 30 * 60
"""For a scan that hangs. It leaves room for a very large one on a slow network drive."""
_POLL_SECONDS = 0.25  # a wait without a timeout cannot be interrupted on Windows


@dataclass(frozen=True)
class Finished(Generic[Job, Value]):
    job: Job
    value: Value | None
    error: Exception | None
    """What the function raised, or WorkerCrashedError."""

    def result(self) -> Value:
        """The value, or the error raised."""
        if self.error is not None:
            raise self.error
        return cast(Value, self.value)


class Pool(Protocol):
    def capacity(self) -> int: ...
    def submit(self, request: bytes, time_limit_s: float | None) -> Any: ...
    def reply(self, future: Any) -> bytes: ...
    def close(self) -> None: ...


def available_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_jobs(
    function: Callable[[Job], Value],
    jobs: Iterable[Job],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    threads: int | None = 1,
    time_limit_s: float | None = None,
) -> Generator[Finished[Job, Value], None, None]:
    """Yield each job as it finishes. Closing the generator stops the workers.

    `function` is a module's function, or a `functools.partial` of one. Jobs are drawn only as workers fall free.
    Each worker's numerical libraries get `threads` threads, and by default the workers fill the cores.
    With `threads=None` a job gets a whole Dask worker, or its share of this computer's cores.
    A job that runs past `time_limit_s` is stopped, and ends in WorkerCrashedError.
    """
    if workers is not None and workers < 1:
        raise BaplError("The number of workers must be at least 1.")
    pool: Pool
    if scheduler:
        from bapl.parallel.cluster import ClusterPool

        pool = ClusterPool(scheduler, threads)
    elif threads is None:
        pool = _LocalPool(workers or 1, max(1, available_cores() // (workers or 1)))
    else:
        pool = _LocalPool(workers or max(1, available_cores() // threads), threads)
    waiting = iter(jobs)
    running: dict[Any, Job] = {}
    done: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with closing(pool):
        while True:
            for job in islice(waiting, max(0, pool.capacity() - len(running))):
                future = pool.submit(pickle.dumps((function, job)), time_limit_s)
                running[future] = job
                future.add_done_callback(done.put)
            if not running:
                return
            try:
                future = done.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            yield Finished(running.pop(future), *pickle.loads(pool.reply(future)))


class _LocalPool:
    def __init__(self, size: int, threads: int) -> None:
        self._workers = [Worker(threads) for _ in range(size)]
        self._idle = list(self._workers)
        self._waiters = ThreadPoolExecutor(size)

    def capacity(self) -> int:
        return len(self._workers)

    def submit(self, request: bytes, time_limit_s: float | None) -> Any:
        return self._waiters.submit(self._run, request, time_limit_s)

    def reply(self, future: Any) -> bytes:
        return bytes(future.result())

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._waiters.shutdown(cancel_futures=True)

    def _run(self, request: bytes, time_limit_s: float | None) -> bytes:
        worker = self._idle.pop()
        try:
            return worker.run(request, time_limit_s)
        finally:
            self._idle.append(worker)
