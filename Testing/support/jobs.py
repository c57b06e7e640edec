"""Jobs for worker processes, which can only run what they can import."""

import os
import time


class Unpicklable(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


def act(job):
    """A job is a verb and its object."""
    verb, what = job
    if verb == "crash":
        os._exit(7)
    if verb == "crash once" and not what.exists():
        what.touch()
        os._exit(7)
    if verb == "raise":
        raise Unpicklable("odd", "error") if what is None else what
    if verb == "print":
        print(what, flush=True)
    if verb == "threads":
        return os.environ["OMP_NUM_THREADS"]
    if verb == "wait":
        (what / f"{os.getpid()}-{os.getppid()}.started").touch()
        while not (what / "go").exists():
            time.sleep(0.02)
    return what
