"""The one piece of work that the user is waiting for, and what came of the last one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from bapl.errors import BaplError
from BAPLScorerLib.worker.messages import Message

OnReply = Callable[[Message], None]
Place = Literal["scan", "slab", "read", "export"]


class Worker(Protocol):
    def submit(self, request: Message, onReply: OnReply) -> None:
        """`onReply` gets any number of `progress` messages, then one answer, `error` or `cancelled`."""

    def interrupt(self) -> None:
        """Cancel every request and forget every scan."""


@dataclass(frozen=True)
class Notice:
    place: Place
    text: str
    isError: bool = False


@dataclass
class Task:
    place: Place
    step: str
    writesFiles: bool = False
    """Such a task runs to its end, whatever happens to the input."""


class Tasks:
    def __init__(self, worker: Worker, onChange: Callable[[], None]) -> None:
        self.current: Task | None = None
        self.notice: Notice | None = None
        self._worker = worker
        self._onChange = onChange

    def begin(self, task: Task, onDone: OnReply) -> OnReply:
        """Make `task` the current one, and return the callback for its request."""
        self.current, self.notice = task, None
        self._onChange()

        def onReply(reply: Message) -> None:
            if self.current is not task:
                return
            if "progress" in reply:
                task.step = reply["progress"]
            else:
                self.current = None
                try:
                    if "error" in reply:
                        raise BaplError(reply["error"])
                    if "cancelled" not in reply:
                        onDone(reply)
                except BaplError as error:
                    self.notice = Notice(task.place, str(error), isError=True)
            self._onChange()

        return onReply

    def abandon(self) -> bool:
        """Drop the current task, so that its answer is never used. Returns whether there was one to drop."""
        task = self.current
        if task is None or task.writesFiles:
            return False
        self.current = None
        if task.place == "scan":  # anything else ends sooner than a new worker starts
            self._worker.interrupt()
        return True
