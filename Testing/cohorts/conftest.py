import csv
import pickle
import shutil

import pytest

from bapl.parallel import Finished
from bapl.tracers import TRACERS


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """Six scans with sidecars, and the true Centiloid of each."""
    from bapl_train.simulation import simulate_subject
    from bapl_train.simulation.cohort import write_scan

    folder, truths = tmp_path_factory.mktemp("simulated"), {}
    for number in range(6):
        subject = simulate_subject(number, 3 if number % 2 else 1)
        write_scan(subject.volume, path := folder / f"{1001 + number}_PET_FBB.nii.gz")
        truths[path] = TRACERS["fbb"].centiloid(subject.suvr)
    return truths


@pytest.fixture
def copy_scan(simulated):
    def copy(number, target):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(list(simulated)[number], target)
        return target

    return copy


@pytest.fixture
def scored_here(monkeypatch):
    """Runs a batch's jobs in this process, which is quicker, and lists the names of the scans that it scored."""
    names = []

    def run_here(function, jobs, **_):
        for job in jobs:
            names.append(job.name)
            try:
                yield Finished(job, pickle.loads(pickle.dumps(function(job))), None)
            except Exception as error:
                yield Finished(job, None, error)

    monkeypatch.setattr("bapl.batch.run.run_jobs", run_here)
    return names


@pytest.fixture
def rows_in():
    def read(folder):
        with (folder / "results.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read
