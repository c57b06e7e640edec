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
        """Cancel every request, and start afresh."""

    def forget(self) -> None:
        """Drop every scan from memory, once the requests so far are answered."""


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


def answerIn(reply: Message) -> Message:
    if "error" in reply:
        raise BaplError(reply["error"])
    return reply


class Tasks:
    def __init__(self, onChange: Callable[[], None]) -> None:
        self.current: Task | None = None
        self.notice: Notice | None = None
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
                    if "cancelled" not in reply:
                        onDone(answerIn(reply))
                except BaplError as error:
                    self.notice = Notice(task.place, str(error), isError=True)
            self._onChange()

        return onReply

    def abandon(self) -> Task | None:
        """Drop the current task and return it. Its answer is never used."""
        task = self.current
        if task is None or task.writesFiles:
            return None
        self.current = None
        return task
