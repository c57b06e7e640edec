"""Child processes of Slicer: the worker that stays alive, and `bapl` commands that run to their end."""

import logging
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

import qt
import slicer

from BAPLScorerLib.scene.tasks import OnReply
from BAPLScorerLib.worker.messages import Message, borrow, encode

_QUIT_WAIT_MS = 5000


def childCommand(module: str, arguments: Sequence[str]) -> list[str]:
    """Unbuffered and in UTF-8 whatever the locale, with the extension's own packages first."""
    return [sys.executable, "-u", "-X", "utf8", str(Path(__file__).with_name("child.py")), module, *arguments]


class Child:
    """Hands over each line of output as it comes. Closing its input is the signal to stop: PythonSlicer is only a
    launcher, and killing it would leave the real interpreter running.
    """

    def __init__(
        self,
        command: Sequence[str],
        onOutput: Callable[[str], None],
        onError: Callable[[str], None],
        onFinished: Callable[[int], None],
    ) -> None:
        self._unfinished = {"output": b"", "error": b""}
        self._listeners = {"output": onOutput, "error": onError}
        self._onFinished = onFinished
        self._process = qt.QProcess(slicer.app)
        self._process.connect("readyReadStandardOutput()", self._read)
        self._process.connect("readyReadStandardError()", self._read)
        self._process.connect("stateChanged(QProcess::ProcessState)", self._onStateChanged)
        self._process.start(command[0], list(command[1:]))

    def write(self, text: str) -> None:
        self._process.write(qt.QByteArray(text.encode()))
        self._process.waitForBytesWritten(0)  # now, so that the child works while the window redraws

    def stop(self, *, wait: bool = False) -> None:
        if self._process is not None:
            self._process.closeWriteChannel()
            if wait:
                self._process.waitForFinished(_QUIT_WAIT_MS)

    def _read(self) -> None:
        if self._process is None:
            return
        fresh = {"output": self._process.readAllStandardOutput(), "error": self._process.readAllStandardError()}
        for stream, data in fresh.items():
            *lines, self._unfinished[stream] = (self._unfinished[stream] + data.data()).split(b"\n")
            for line in lines:
                self._listeners[stream](line.decode(errors="replace").rstrip())

    def _onStateChanged(self, state: int) -> None:
        if state == qt.QProcess.NotRunning:  # also when it could not be started, which `finished` does not report
            qt.QTimer.singleShot(0, self._finish)

    def _finish(self) -> None:
        self._read()
        process, self._process = self._process, None
        failed = process.error() in (qt.QProcess.FailedToStart, qt.QProcess.Crashed)
        code = -1 if failed else process.exitCode()
        process.deleteLater()
        self._onFinished(code)


class WorkerProcess:
    """The `Worker` of the application. It starts with the first request, and again after a crash or a cancel."""

    def __init__(self) -> None:
        self._session: _Session | None = None

    def submit(self, request: Message, onReply: OnReply) -> None:
        if self._session is None or self._session.ended:
            self._session = _Session()
        self._session.submit(request, onReply)

    def forget(self) -> None:
        if self._session and not self._session.ended:
            self._session.submit({"job": "forget"}, lambda reply: None)

    def interrupt(self, *, wait: bool = False) -> None:
        session, self._session = self._session, None
        if session:
            session.end({"cancelled": True}, wait=wait)


class _Session:
    def __init__(self) -> None:
        self.ended = False
        self._folder = Path(tempfile.mkdtemp(prefix="bapl-"))  # readable by this user alone
        self._waiting: deque[OnReply] = deque()
        self._lastError = ""
        command = childCommand("BAPLScorerLib.worker", [str(self._folder)])
        self._child = Child(command, self._onLine, self._onError, self._onFinished)

    def submit(self, request: Message, onReply: OnReply) -> None:
        try:
            line = encode(request, self._folder)
        except OSError as error:
            onReply({"error": f"The temporary folder could not take the scan: {error.strerror}."})
            return
        self._waiting.append(onReply)
        self._child.write(line)

    def end(self, reply: Message, *, wait: bool = False) -> None:
        self.ended = True
        self._child.stop(wait=wait)
        while self._waiting:
            self._waiting.popleft()(reply)

    def _onLine(self, line: str) -> None:
        if self.ended or not line.startswith("{"):  # the launcher has its own words for a crash
            return
        with borrow(line, self._folder) as reply:
            if "log" in reply:
                logging.error("BAPL worker:\n%s", reply["log"])
            (self._waiting[0] if "progress" in reply else self._waiting.popleft())(reply)

    def _onError(self, line: str) -> None:
        self._lastError = line or self._lastError  # for the panel only: libraries print paths, and logs are kept

    def _onFinished(self, code: int) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        cause = self._lastError or "the computer may have run out of memory"
        self.end({"error": f"The scoring process stopped unexpectedly ({cause}). Please try again."})
