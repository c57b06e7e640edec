"""Answers requests from Slicer, one at a time, until its standard input closes."""

import os
import queue
import shutil
import sys
import threading
import traceback
from pathlib import Path

from bapl.blas import one_blas_thread
from bapl.progress import take_stdin
from BAPLScorerLib.worker.jobs import Jobs
from BAPLScorerLib.worker.messages import Message, decode, encode


@one_blas_thread()  # also for the exports and the overlays, which would take the window's cores
def serve(folder: Path) -> None:
    requests, replies = take_stdin(), os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)  # what a library prints must not be taken for a reply

    def send(message: Message) -> None:
        replies.write(encode(message, folder))
        replies.flush()

    jobs = Jobs(folder, lambda step: send({"progress": step}))
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for line in requests:
            waiting.put(line)
        # Slicer has cancelled, quit or crashed. Leave at once, with no voxels behind.
        jobs.stop()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        line = waiting.get()
        try:
            send(jobs.answer(decode(line, folder)))
        except Exception as error:
            # The log gets the frames alone: an exception's text can quote a path, and a path can name a patient.
            frames = "".join(traceback.format_tb(error.__traceback__))
            name = type(error).__name__
            send({"error": f"An unexpected error stopped the work ({name}: {error}).", "log": frames + name})


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
