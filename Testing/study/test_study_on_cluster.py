import csv
from concurrent.futures import ThreadPoolExecutor

from bapl.cli.main import main
from bapl_train.cohort import Cohort
from bapl_train.commands import study as command
from support.cluster import running_cluster
from support.prepared import scans_graded
from support.processes import wait_until

TINY = "--tables 4 --lambdas 0.0025 --folds 2 --backbone densenet121 --start random --epochs 1 --size 64"


def test_a_study_on_a_cluster_outlives_a_worker_killed_in_the_middle_of_a_run(tmp_path, monkeypatch):
    scans = scans_graded([1, 3] * 4, tmp_path)
    monkeypatch.setattr(command, "cohort_from", lambda arguments: Cohort(tuple(scans)))
    (table := tmp_path / "labels.csv").write_text(
        "path,grade\n" + "".join(f"{s.image_path},{s.grade}\n" for s in scans), encoding="utf-8"
    )
    runs = tmp_path / "out" / "runs"

    def under_way():
        return sum(path.is_dir() for path in runs.glob("*"))

    with ThreadPoolExecutor(1) as background, running_cluster(tmp_path) as cluster:
        options = ["--out", str(runs.parent), "--scheduler", cluster.address, *TINY.split()]
        study = background.submit(main, ["study", str(table), *options])
        wait_until(lambda: under_way() == 2 or study.done())
        assert not list(runs.glob("*.npy")), "each worker should be in the middle of its run"
        cluster.kill_worker(0)
        assert study.result(timeout=300) == 0

    assert under_way() == 0
    with (runs.parent / "votes.csv").open(encoding="utf-8-sig") as file:
        assert sorted(row["scan"] for row in csv.DictReader(file)) == sorted(scan.name for scan in scans)
