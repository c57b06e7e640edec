"""`bapl batch` as a process that is killed, cancelled, run twice and run on a cluster."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from bapl.batch import score_batch
from bapl.errors import BaplError
from bapl.progress import ProgressLine
from support.cluster import running_cluster
from support.processes import wait_until


@contextmanager
def batch_process(*arguments):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-m", "bapl", "batch", *arguments]
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def stored(out):
    return {file.name: file.stat().st_mtime_ns for file in (out / ".bapl-batch").glob("[!.]*.json")}


def test_a_batch_that_is_killed_and_then_cancelled_resumes_with_each_scan_once(tmp_path, simulated, rows_in):
    scans = next(iter(simulated)).parent
    arguments = (scans, "--out", tmp_path, "--workers", "1")
    with batch_process(*arguments):
        wait_until(lambda: stored(tmp_path))
        with pytest.raises(BaplError, match="Another batch"):
            score_batch(scans, tmp_path)
    before_kill = stored(tmp_path)

    with batch_process(*arguments, "--panel") as process:
        assert ProgressLine.parse(process.stderr.readline()) == ProgressLine("Scoring", len(before_kill), 6)
        wait_until(lambda: len(stored(tmp_path)) > len(before_kill))
        process.stdin.close()
        assert process.wait(60) == 130
    statuses = [row["status"] for row in rows_in(tmp_path)]
    assert statuses.count("pending") == 6 - len(stored(tmp_path)) > 0

    with batch_process(*arguments) as process:
        output, _ = process.communicate(timeout=120)
    assert (process.returncode, "from an earlier run" in output) == (0, True)
    assert [row["scan"] for row in rows_in(tmp_path) if row["suvr"]] == [path.name for path in simulated]
    assert stored(tmp_path).items() > before_kill.items()


def test_a_batch_on_a_cluster_outlives_a_killed_worker(tmp_path, simulated, rows_in):
    out = tmp_path / "out"
    with (
        running_cluster(tmp_path) as cluster,
        batch_process(*simulated, "--out", out, "--scheduler", cluster.address) as process,
    ):
        wait_until(lambda: stored(out))
        cluster.kill_worker(0)
        assert len(stored(out)) < 6
        assert process.wait(120) == 0
    assert [float(row["centiloid"]) for row in rows_in(out)] == pytest.approx(list(simulated.values()), abs=12)
