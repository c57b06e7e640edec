"""Waiting on other processes."""

import time

import pytest


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def has_ended(pid):
    psutil = pytest.importorskip("psutil", reason="psutil comes with the cluster extra")
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
