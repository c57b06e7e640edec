import numpy as np
import pytest

import bapl
from bapl.atlas import REGIONS
from bapl.cli.main import main
from bapl.errors import BaplError
from bapl_train.cohort import read_labels
from bapl_train.simulation import Readers, simulate_subject
from bapl_train.simulation.amyloid import PLANE_POSITIONS_MM, grade_load
from bapl_train.simulation.anatomy import template_anatomy
from bapl_train.simulation.label_maps import anatomy_from


def test_a_seed_fixes_the_subject():
    first, again, other = (simulate_subject(seed, 2).volume.data for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_grade_follows_the_extent_in_the_worst_region():
    cortex = template_anatomy().cortex
    frontal = cortex.region == REGIONS.index(("frontal", "left")) + 1
    for share, grade in ((0.05, 1), (0.3, 2), (0.8, 3)):
        edge = np.quantile(cortex.mni[frontal, 1], 1 - share)
        truth = grade_load((frontal & (cortex.mni[:, 1] >= edge)) * 1.0, cortex, Readers())
        assert truth.scores == (grade, 1, 1, 1, 1, 1, 1, 1)
        assert set(truth.plane_grades[edge - 5 > PLANE_POSITIONS_MM]) == {1}
        assert truth.plane_grades.max() == grade


@pytest.mark.parametrize("side", ["left", "right"])
def test_one_sided_plaque_is_measured_on_its_side(side):
    regions = bapl.score(simulate_subject(4, 3, side=side).volume, tracer="fbb").regions
    assert {region.side for region in regions if region.score == 3} == {side}


@pytest.mark.parametrize("name", ["synthseg/training_seg_02.nii.gz", "scatterbrains/Subject04_volume.mat"])
def test_real_anatomies_give_scans_that_measure_near_their_truth(real_data, name):
    anatomy = anatomy_from(real_data / "anatomy" / name)
    for grade in (1, 3):
        subject = simulate_subject(4, grade, anatomy=anatomy)
        assert bapl.score(subject.volume, tracer="fbb").suvr == pytest.approx(subject.suvr, 0.06)


def test_an_image_that_is_no_label_map_is_rejected():
    with pytest.raises(BaplError, match="not a label map"):
        anatomy_from(bapl.SAMPLE_SCAN)


def test_the_command_writes_a_cohort_that_the_trainer_reads_and_overwrites_nothing(tmp_path, capsys):
    arguments = ["simulate", "--subjects", "3", "--out", str(tmp_path), "--workers", "1"]
    assert main(arguments) == 0
    labels = read_labels(tmp_path / "labels.csv")
    assert [label.grade for label in labels] == [1, 2, 3]
    assert bapl.score(labels[0].path).tracer_source == "sidecar"
    assert main(arguments) == 2
    assert "not empty" in capsys.readouterr().err
