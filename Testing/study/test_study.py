"""The study's planning, statistics and bookkeeping, with a stand-in for training."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bapl.cli.main import main
from bapl.errors import BaplError
from bapl.parallel import Finished
from bapl_train.cohort import Cohort, make_splits
from bapl_train.commands import study as command
from bapl_train.study import runs
from bapl_train.study.outcomes import FoldOutcome, figure, majority_vote, paired_test
from bapl_train.study.paper import ANY_LOAD, F1, HIGH_LOAD, PATIENTS, PRECISION, RECALL, SLICES, Arm, arms_of, plan
from bapl_train.training import Settings
from support.prepared import probabilities_of, scans_graded

SCANS = scans_graded([1, 2, 3] * 8)


def fold(labels, slice_grades):
    return FoldOutcome(np.array(labels), probabilities_of(slice_grades))


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def trained(monkeypatch):
    """The runs asked for. The joint loss gets every slice right; without it, fold n gets n slices a scan wrong."""
    asked = []

    def run_jobs(function, jobs, **options):
        for run in jobs:
            asked.append(run)
            grades = np.repeat([[scan.grade] for scan in run.split.test], 11, axis=1)
            if not run.arm.centre_weight:
                grades[:, : run.fold] = grades[:, : run.fold] % 3 + 1
            failure = BaplError("It diverged.") if run.arm.centre_weight == 9 and run.fold == 2 else None
            yield Finished(run, probabilities_of(grades), failure)

    monkeypatch.setattr(runs, "run_jobs", run_jobs)
    monkeypatch.setattr(command, "cohort_from", lambda arguments: Cohort(tuple(SCANS)))
    return asked


@pytest.fixture
def study(tmp_path):
    for scan in SCANS:
        (tmp_path / scan.name).touch()
    (table := tmp_path / "labels.csv").write_text("path,grade\n" + "".join(f"{s.name},{s.grade}\n" for s in SCANS))
    return lambda options: main(["study", str(table), "--out", str(tmp_path), "--start", "random", *options.split()])


def test_the_whole_paper_is_thirteen_arms_in_eight_folds_each_trained_once(study, trained):
    assert study("") == 0
    assert len(trained) == len({run.folder for run in trained}) == 13 * 8
    assert {(run.settings.slab, run.settings.centre_rate) for run in trained} == {("hippocampus", 0.5)}
    for run in trained:
        assert vars(run.arm).items() <= vars(run.settings).items()
        assert run.split == trained[run.fold - 1].split


def test_a_reduced_study_shares_its_baseline():
    tables = plan([3, 4], backbone="densenet121", lambdas=[0.0025, 0.0], augmentations=["none", "mixup"])
    assert arms_of(tables) == [Arm("densenet121", 0, "none"), Arm("densenet121", 0), Arm("densenet121", 0.0025)]
    assert all("where the paper has ResNet50" in table.title for table in tables)


def test_figures_and_tests_stand_beside_the_papers(study, trained, tmp_path, capsys):
    study("--tables 4 --lambdas 0 0.0025 --folds 3")
    printed = capsys.readouterr().out
    p = stats.ttest_rel([11, 11, 11], [10, 9, 8]).pvalue
    for text in ("81.8 (sd 9.1) [88.90]", "100.0 (sd 0.0) [91.03]", "+18.2", f"{p:.3f} [0.0042]", "mean little"):
        assert text in printed
    [test] = rows_of(tmp_path / "tests.csv")
    assert (float(test["p"]), test["paper_p"]) == (pytest.approx(p), "0.0042")
    assert [row["percent"] for row in rows_of(tmp_path / "tables.csv")] == ["81.82", "100.0", "100.0", "100.0"]
    assert len(rows_of(tmp_path / "votes.csv")) == 2 * len(SCANS)
    assert "paper 91.03" in (tmp_path / "study.html").read_text(encoding="utf-8")


def test_a_second_study_does_only_the_runs_that_it_lacks(study, trained):
    study("--tables 3 --folds 2")
    lost = trained[0]
    lost.result_file.write_bytes(b"")
    trained.clear()
    study("--tables 3 4 --lambdas 0 0.01 --folds 2")
    assert [(run.arm, run.fold) for run in trained] == [(lost.arm, 1), *((Arm("resnet50", 0.01), n) for n in (1, 2))]


def test_a_result_is_not_reused_for_other_labels_settings_or_weights(tmp_path):
    (weights := tmp_path / "start.safetensors").write_bytes(b"one")

    def folders(scans=SCANS, **changes):
        settings = runs.settings_of([Arm("vgg19")], Settings(**changes), {"vgg19": str(weights)})
        return {run.folder for run in runs.list_runs(settings, make_splits(scans, 2), tmp_path)}

    first = folders()
    assert first == folders(device="cuda")
    assert first.isdisjoint(folders(epochs=3) | folders([replace(SCANS[0], grade=2), *SCANS[1:]]))
    weights.write_bytes(b"two")
    assert first.isdisjoint(folders())


def test_a_failed_run_stops_no_other_and_gives_no_figure(study, trained, tmp_path, capsys):
    assert study("--tables 4 --lambdas 0 9 10 --folds 2") == 1
    output = capsys.readouterr()
    assert "It diverged." in output.err
    assert "no figures for: resnet50, lambda 9," in output.out
    assert [bool(row["percent"]) for row in rows_of(tmp_path / "tables.csv")[::2]] == [True, False, True]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--folds 1", "at least 2 folds"),
        ("--folds 25 --list", "the number of subjects, 24"),
        ("--lambdas -1", "lambda"),
        ("--tables 3 --lambdas 0", "is for table 4"),
        ("--start-of vgg19=absent", "There is no start 'absent'"),
    ],
)
def test_a_wrong_option_stops_the_study_before_any_run(study, trained, capsys, options, cause):
    assert study(options) == 2
    assert cause in capsys.readouterr().err
    assert trained == []


def test_listing_trains_nothing(study, trained, capsys):
    assert study("--list") == 0
    assert "104 runs" in capsys.readouterr().out
    assert trained == []


def test_a_worker_that_cannot_see_the_cache_says_so(tmp_path):
    scans = [replace(scan, image_path=tmp_path / "elsewhere" / "x.npy") for scan in SCANS]
    with pytest.raises(BaplError, match=r"cannot see .*elsewhere"):
        runs._train(runs.Run(Arm("vgg19"), 1, make_splits(scans)[0], Settings(), tmp_path / "run"))


def test_the_vote_is_the_most_frequent_grade_and_a_tie_goes_to_the_mean_probability():
    probabilities = probabilities_of([[1] * 5 + [2] * 2 + [3] * 4, [1] * 5 + [2] + [3] * 5, [1] * 5 + [2] + [3] * 5])
    probabilities[0, 7:] = probabilities[1, -1] = (0, 0, 1)
    probabilities[2, 0] = (1, 0, 0)
    votes, tied = majority_vote(probabilities)
    assert (votes.tolist(), tied.tolist()) == ([1, 3, 1], [False, True, True])


def test_the_measures_of_two_folds():
    folds = [fold([1, 2], [[1] * 11, [3] * 6 + [2] * 5]), fold([1, 1], [[1] * 11, [1] * 10 + [2]])]
    expected = {SLICES: 37 / 44, PATIENTS: 3 / 4, ANY_LOAD: 43 / 44, HIGH_LOAD: 38 / 44}
    expected |= {PRECISION: 5 / 6, RECALL: 5 / 11, F1: 10 / 17}
    assert {measure: figure(folds, measure, 2).percent / 100 for measure in expected} == pytest.approx(expected)
    assert figure(folds, RECALL, 3).percent is None


def test_the_same_difference_in_every_fold_gives_no_p_value():
    test = paired_test([fold([1], [[1] * 11])] * 3, [fold([1], [[2] * 11])] * 3, SLICES)
    assert (test.difference, test.p) == (100, None)
