import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from bapl.errors import BaplError
from bapl.parallel import WorkerCrashedError, available_cores, run_jobs
from support.cluster import running_cluster
from support.jobs import act
from support.processes import has_ended, wait_until


def started(folder):
    """The process of each waiting job, and its parent."""
    return [tuple(map(int, file.stem.split("-"))) for file in folder.glob("*.started")]


def test_a_crash_or_an_error_costs_only_its_own_job(tmp_path):
    jobs = [("echo", 1), ("crash", 0), ("raise", BaplError("no")), ("raise", None), ("print", "x"), ("echo", 2)]
    finished = {jobs.index(done.job): done for done in run_jobs(act, jobs, workers=2)}
    assert [finished[index].result() for index in (0, 4, 5)] == [1, "x", 2]
    assert isinstance(finished[1].error, WorkerCrashedError)
    with pytest.raises(BaplError, match="no"):
        finished[2].result()
    assert "Unpicklable: odd error" in str(finished[3].error)


def test_a_job_that_crashed_is_tried_again(tmp_path):
    [done] = run_jobs(act, [("crash once", tmp_path / "mark")])
    assert done.result() == tmp_path / "mark"


def test_a_job_that_hangs_is_stopped_and_the_next_one_runs(tmp_path):
    hung, after = run_jobs(act, [("wait", tmp_path), ("echo", 1)], workers=1, time_limit_s=1)
    assert isinstance(hung.error, WorkerCrashedError)
    assert "stopped after 1 s" in str(hung.error)
    [(process, _)] = started(tmp_path)
    assert has_ended(process)
    assert after.result() == 1


def test_threads_are_limited_in_the_workers(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    assert [done.value for done in run_jobs(act, [("threads", 0)])] == ["1"]
    assert [done.value for done in run_jobs(act, [("threads", 0)], threads=None)] == [str(available_cores())]


def test_results_come_as_they_finish_and_leaving_early_stops_the_rest(tmp_path):
    numbers = itertools.count()
    jobs = itertools.chain([("wait", tmp_path)], (("echo", number) for number in numbers))
    with closing(run_jobs(act, jobs, workers=2)) as finished:
        assert [next(finished).value for _ in range(3)] == [0, 1, 2]
        [(waiting, _)] = wait_until(lambda: started(tmp_path))
    assert next(numbers) == 3
    assert has_ended(waiting)


def test_an_unguarded_script_runs_once_and_leaves_no_orphans_when_killed(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import pathlib\nfrom bapl.parallel import run_jobs\nfrom support.jobs import act\n"
        "print('ran', flush=True)\nlist(run_jobs(act, [('wait', pathlib.Path.cwd())] * 2, workers=2))\n"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, script], cwd=tmp_path, env=environment, **pipes) as parent:
        try:
            wait_until(lambda: len(started(tmp_path)) == 2)
        finally:
            parent.kill()
        wait_until(lambda: all(has_ended(pid) for pid, _ in started(tmp_path)), seconds=20)
        assert parent.stdout.read().split() == [b"ran"]


def test_an_interpreter_that_cannot_start_is_an_error_of_the_run(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONHOME", str(tmp_path))
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    with pytest.raises(BaplError, match="could not be started"):
        list(run_jobs(act, [("echo", 1)]))


def test_a_cluster_outlives_a_crashing_job_and_a_run_outlives_a_worker(tmp_path):
    abandoned, held = tmp_path / "abandoned", tmp_path / "held"
    abandoned.mkdir()
    held.mkdir()
    with ThreadPoolExecutor() as background, running_cluster(tmp_path) as cluster:
        with closing(run_jobs(act, [("wait", abandoned), ("crash", 0)], scheduler=cluster.address)) as finished:
            assert isinstance(next(finished).error, WorkerCrashedError)
            [(waiting, _)] = wait_until(lambda: started(abandoned))
        wait_until(lambda: has_ended(waiting), seconds=20)
        assert [worker.poll() for worker in cluster.workers] == [None, None]

        run = background.submit(list, run_jobs(act, [("wait", held)] * 3, scheduler=cluster.address, threads=None))
        wait_until(lambda: {parent for _, parent in started(held)} == {worker.pid for worker in cluster.workers})
        cluster.kill_worker(0)
        (held / "go").touch()
        assert [done.result() for done in run.result(120)] == [held] * 3

        run = background.submit(list, run_jobs(act, [("wait", abandoned)], scheduler=cluster.address))
        wait_until(lambda: len(started(abandoned)) == 2)
        cluster.scheduler.kill()
        with pytest.raises(BaplError, match="was lost"):
            run.result(120)
