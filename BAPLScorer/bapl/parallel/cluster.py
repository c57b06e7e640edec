"""Jobs on a Dask cluster.

A Dask worker runs the job in a child process, so a job that crashes takes no worker of the cluster with it.
"""

import pickle
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from bapl.errors import BaplError
from bapl.parallel.worker import Worker, WorkerCrashedError
from bapl.version import VERSION

CONNECT_SECONDS = 10
_CANCEL_POLL_SECONDS = 0.5
_of_this_thread = threading.local()
_whole_worker = threading.Lock()


class ClusterPool:
    def __init__(self, address: str, threads: int | None) -> None:
        from distributed import Client

        self._address, self._threads, self._said_waiting = address, threads, False
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BaplError(f"No Dask scheduler answers at {address}.") from error

    def capacity(self) -> int:
        try:
            threads = self._client.nthreads()
        except (OSError, RuntimeError, AttributeError, CancelledError) as error:
            raise self._lost() from error
        if not threads and not self._said_waiting:
            print(f"Waiting for a worker to join {self._address}.", file=sys.stderr, flush=True)
        self._said_waiting = not threads
        return max(1, sum(threads.values()) // self._threads if self._threads else len(threads))

    def submit(self, request: bytes, time_limit_s: float | None) -> Any:
        return self._client.submit(_run, request, time_limit_s, self._threads, VERSION, pure=False)

    def reply(self, future: Any) -> bytes:
        from distributed import KilledWorker

        try:
            return bytes(future.result())
        except KilledWorker:
            return pickle.dumps((None, WorkerCrashedError("Every Dask worker that took this on was lost.")))
        except CancelledError as error:
            raise self._lost() from error
        finally:
            future.release()

    def close(self) -> None:
        self._client.close()

    def _lost(self) -> BaplError:
        return BaplError(f"The Dask scheduler at {self._address} was lost. Run the same command again to resume.")


def _run(request: bytes, time_limit_s: float | None, threads: int | None, version: str) -> bytes:
    from distributed import get_worker

    if version != VERSION:
        raise BaplError(f"A Dask worker has bapl {VERSION}, and this computer has {version}. Install the same on both.")
    host = get_worker()
    task = host.state.tasks[host.get_current_task()]
    if threads is None:
        worker = Worker(host.state.nthreads)
        try:  # a job that was moved from a lost worker waits its turn
            with _closed_if_cancelled(worker, task), _whole_worker:
                return worker.run(request, time_limit_s)
        finally:
            worker.close()  # the next job may come on another thread, and will want the memory
    kept: Worker | None = getattr(_of_this_thread, "worker", None)
    if kept is None or kept.closed or kept.threads != threads:
        if kept:
            kept.close()
        kept = _of_this_thread.worker = Worker(threads)
    with _closed_if_cancelled(kept, task):
        return kept.run(request, time_limit_s)


@contextmanager
def _closed_if_cancelled(worker: Worker, task: Any) -> Iterator[None]:
    """Dask lets a task run on after its client has gone. That job would write beside the run that resumes it."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_CANCEL_POLL_SECONDS):
            if task.state == "cancelled":
                worker.close()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
