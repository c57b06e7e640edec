"""Jobs on a Dask cluster, one to each thread of its workers.

A Dask worker runs the job in a child process, so a job that crashes takes no worker of the cluster with it.
"""

import pickle
import sys
import threading
from concurrent.futures import CancelledError
from typing import Any

from bapl.errors import BaplError
from bapl.parallel.worker import Worker, WorkerCrashedError
from bapl.version import VERSION

CONNECT_SECONDS = 10
_of_this_thread = threading.local()


class ClusterPool:
    def __init__(self, address: str, threads: int) -> None:
        from distributed import Client

        self._address, self._threads, self._said_waiting = address, threads, False
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BaplError(f"No Dask scheduler answers at {address}.") from error

    def capacity(self) -> int:
        try:
            slots = sum(self._client.nthreads().values())
        except (OSError, RuntimeError, AttributeError, CancelledError) as error:
            raise self._lost() from error
        if not slots and not self._said_waiting:
            print(f"Waiting for a worker to join {self._address}.", file=sys.stderr, flush=True)
        self._said_waiting = not slots
        return max(1, slots)

    def submit(self, request: bytes) -> Any:
        return self._client.submit(_run, request, self._threads, VERSION, pure=False)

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


def _run(request: bytes, threads: int, version: str) -> bytes:
    if version != VERSION:
        raise BaplError(f"A Dask worker has bapl {VERSION}, and this computer has {version}. Install the same on both.")
    worker = getattr(_of_this_thread, "worker", None)
    if worker is None or worker.threads != threads:
        if worker:
            worker.close()
        worker = _of_this_thread.worker = Worker(threads)
    return worker.run(request)
