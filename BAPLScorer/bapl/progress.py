"""Progress with time left on standard error, and the other end of it for a panel that follows a command."""

import _thread
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO, Self, TextIO

_SECONDS_BETWEEN_LINES = 0.5
_LINE = re.compile(r"(?P<task>.+): (?P<done>\d+)/(?P<total>\d+) \(\d+%\)(?:, (?P<detail>.+))?")


@dataclass(frozen=True)
class ProgressLine:
    """Reads as `Scoring: 12/500 (2%), 7 min left, 1 refused`."""

    task: str
    done: int
    total: int
    detail: str = ""

    def __str__(self) -> str:
        percent = 100 * self.done // self.total if self.total else 100
        return f"{self.task}: {self.done}/{self.total} ({percent}%)" + (f", {self.detail}" if self.detail else "")

    @classmethod
    def parse(cls, line: str) -> Self | None:
        """None for any other line, such as a message."""
        match = _LINE.fullmatch(line.strip())
        return cls(match["task"], int(match["done"]), int(match["total"]), match["detail"] or "") if match else None


class Progress:
    """One line that rewrites itself on a terminal, and a line for each update anywhere else.

    >>> with Progress("Scoring", total=500, done=120) as progress:
    ...     progress.advance(note="1 refused")

    `done` counts the work of an earlier run, which says nothing about this run's pace.
    """

    def __init__(
        self,
        task: str,
        total: int,
        done: int = 0,
        *,
        quiet: bool = False,
        stream: TextIO | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.task, self.total, self.done = task, total, done
        self._stream = None if quiet else stream or sys.stderr
        self._clock, self._started, self._done_at_start = clock, clock(), done
        self._shown_at, self._width = self._started, 0
        self._show("")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._stream and self._width:
            print(file=self._stream, flush=True)

    def advance(self, steps: int = 1, note: str = "") -> None:
        self.done += steps
        if self.done >= self.total or self._clock() - self._shown_at >= _SECONDS_BETWEEN_LINES:
            self._show(note)

    def _show(self, note: str) -> None:
        if self._stream is None:
            return
        self._shown_at = self._clock()
        line = str(ProgressLine(self.task, self.done, self.total, ", ".join(filter(None, (self._timing(), note)))))
        if self._stream.isatty():
            print("\r" + line.ljust(self._width), end="", file=self._stream, flush=True)
            self._width = len(line)
        else:
            print(line, file=self._stream, flush=True)

    def _timing(self) -> str:
        elapsed, steps = self._clock() - self._started, self.done - self._done_at_start
        if not steps:
            return ""
        if self.done >= self.total:
            return f"took {format_duration(elapsed)}"
        return f"{format_duration(elapsed / steps * (self.total - self.done))} left"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def stop_when_stdin_closes() -> None:
    """Raise KeyboardInterrupt in the main thread once standard input ends.

    This is how a panel cancels a command on any system. Killing PythonSlicer would only kill a launcher.
    """
    source = take_stdin()
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def watch() -> None:
        source.read()
        _thread.interrupt_main()

    threading.Thread(target=watch, daemon=True).start()


def take_stdin() -> BinaryIO:
    """Standard input for one thread alone. On Windows, a read that waits on the real one stalls the loading of DLLs."""
    source = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    return source
