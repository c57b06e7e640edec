"""A real Dask cluster on the loopback interface."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from support.processes import wait_until

LOOPBACK = "127.0.0.1"


@dataclass
class Cluster:
    address: str
    scheduler: subprocess.Popen
    workers: list

    def kill_worker(self, index):
        self.workers[index].kill()
        self.workers[index].wait()


@contextmanager
def running_cluster(folder, workers=2):
    """`dask scheduler` and `dask worker` processes. The workers have no nanny, so a killed one stays dead."""
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    contact = folder / "scheduler.json"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "DASK_TEMPORARY_DIRECTORY": str(folder)}
    processes = []

    def start(*arguments):
        binding = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
        with (folder / f"dask-{len(processes)}.log").open("wb") as log:
            command = [sys.executable, "-m", "dask", *arguments, *binding]
            processes.append(subprocess.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", str(contact))
        wait_until(lambda: contact.exists() and contact.read_bytes().rstrip().endswith(b"}"))
        address = json.loads(contact.read_bytes())["address"]
        assert address.startswith(f"tcp://{LOOPBACK}:")
        for _ in range(workers):
            start("worker", address, "--nthreads", "1", "--no-nanny")
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield Cluster(address, processes[0], processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()
