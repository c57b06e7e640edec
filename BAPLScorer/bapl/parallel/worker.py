"""A child process that runs one job at a time.

It is a fresh interpreter on a pair of pipes, rather than one of `multiprocessing`: it never imports the caller's
script, its crash touches no other job, and it ends when its pipe does, however the parent died.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator

from bapl.errors import BaplError
from bapl.progress import format_duration, take_stdin

ATTEMPTS = 2
_READY = b"bapl worker ready\n"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class WorkerCrashedError(BaplError):
    """The job ended its process each time it was tried, or ran past its time limit."""


class Worker:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._process: subprocess.Popen[bytes] | None = None
        self.closed = False
        self._lock = threading.Lock()

    def run(self, request: bytes, time_limit_s: float | None = None) -> bytes:
        """From a pickled (function, job) to a pickled (value, error)."""
        for _ in range(ATTEMPTS):
            process = self._running_process()
            assert process.stdin
            assert process.stdout
            with self._ended_after(time_limit_s) as overdue:
                try:
                    pickle.dump(request, process.stdin)
                    process.stdin.flush()
                    return bytes(pickle.load(process.stdout))
                except (EOFError, OSError, ValueError, pickle.UnpicklingError):
                    self._end_process()
            if time_limit_s and overdue.is_set():
                cause = f"The work on this was stopped after {format_duration(time_limit_s)}. A drive may have stalled."
                return pickle.dumps((None, WorkerCrashedError(cause)))
        cause = f"The process working on this ended abruptly, twice (code {process.returncode}). Memory may be short."
        return pickle.dumps((None, WorkerCrashedError(cause)))

    def close(self) -> None:
        """Stop at once, also from another thread and in the middle of a job."""
        self.closed = True
        self._end_process()

    @contextlib.contextmanager
    def _ended_after(self, seconds: float | None) -> Iterator[threading.Event]:
        """End the process if the block lasts longer. The event says whether that happened."""
        left, overdue = threading.Event(), threading.Event()

        def watch() -> None:
            if not left.wait(seconds):
                overdue.set()
                self._end_process()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield overdue
        finally:
            left.set()

    def _running_process(self) -> "subprocess.Popen[bytes]":
        with self._lock:
            if self.closed:
                raise BaplError("The run was stopped.")
            if self._process:
                return self._process
            process = self._process = subprocess.Popen(
                [sys.executable, "-m", "bapl.parallel"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self._environment(),
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        assert process.stdout
        # A launcher or a site's start-up script may print first.
        with contextlib.suppress(ValueError):  # closed meanwhile
            if not any(line.endswith(_READY) for line in process.stdout) and process.wait() >= 0:
                self._end_process()  # nothing killed it, so it would fail for every job
                raise BaplError(f"A worker process could not be started with {sys.executable}.")
        return process

    def _environment(self) -> dict[str, str]:
        return {
            **os.environ,
            **dict.fromkeys((*_THREAD_VARIABLES, "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"), str(self.threads)),
            "PYTHONPATH": os.pathsep.join(str(folder) or os.curdir for folder in sys.path),
            "PYTHONSAFEPATH": "1",
        }

    def _end_process(self) -> None:
        with self._lock:
            process, self._process = self._process, None
            if process and process.stdin and process.stdout:
                process.kill()
                with contextlib.suppress(OSError):
                    process.stdin.close()  # ends the interpreter behind a launcher
                process.wait()
                process.stdout.close()


def serve() -> None:
    """The child's side."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    source, replies = take_stdin(), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a job prints must not get among the replies
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(source))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with contextlib.suppress(BrokenPipeError):
        replies.write(_READY)
        while True:
            replies.flush()
            pickle.dump(_answer(requests.get()), replies)


def _answer(request: bytes) -> bytes:
    try:
        function, job = pickle.loads(request)
        return pickle.dumps((function(job), None))
    except Exception as error:
        if not isinstance(error, BaplError):
            error.add_note("In the worker process:\n" + "".join(traceback.format_tb(error.__traceback__)))
        try:
            pickle.loads(reply := pickle.dumps((None, error)))
        except Exception:  # not every library's exceptions survive pickling
            reply = pickle.dumps((None, RuntimeError(f"{type(error).__name__}: {error}")))
        return reply
