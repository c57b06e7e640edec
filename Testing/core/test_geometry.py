import numpy as np
import pytest

from bapl.atlas import GRID_AFFINE, GRID_SHAPE, REGIONS, load_atlas
from bapl.errors import BaplError
from bapl.registration import register
from bapl.slabs import PRESETS, cut_slices, parse_slab, pixel_positions
from bapl.volume import Volume, grid_points
from bapl_train.simulation import Scanner
from bapl_train.simulation.scanner import draw_pose, field_of_view, place


def test_binning_keeps_every_value_in_its_place():
    affine = np.array([[0, 1.0, 0, 5], [-0.7, 0, 0, 2], [0, 0, 3, -9], [0, 0, 0, 1]])
    slope = np.float32([1, 2, 3])
    binned = Volume(grid_points((10, 9, 4), affine) @ slope, affine).binned(2.2)
    assert binned.data.shape == (3, 4, 4)
    assert binned.data == pytest.approx(grid_points((3, 4, 4), binned.affine) @ slope, abs=1e-4)


def test_a_transform_is_inverted_to_a_twentieth_of_a_millimetre():
    random = np.random.default_rng(0)
    transform = draw_pose(random, np.eye(3), Scanner(), warp_mm=2)
    points = random.uniform(-60, 60, (200, 3))
    assert np.abs(transform.to_mni(transform.to_patient(points)) - points).max() < 0.05


def test_a_known_pose_and_warp_are_recovered(negative):
    in_mni = register(negative.volume).image
    random, scanner = np.random.default_rng(1), Scanner(cut_share=0)
    pose = draw_pose(random, 0.92 * np.eye(3), scanner, warp_mm=2)
    shape, affine = field_of_view(random, pose, scanner)
    found = register(Volume(place(in_mni, pose, shape, affine), affine)).transform
    assert np.linalg.norm(found.patient_grid() - pose.patient_grid(), axis=-1)[load_atlas().brain].mean() < 1.5


def test_slices_are_cut_where_they_say_with_one_fixed_window():
    ramp = 1.5 + grid_points(GRID_SHAPE, GRID_AFFINE) @ np.float32([0.004, 0.002, 0.006])
    positions = PRESETS["hippocampus"].slice_positions
    slices = cut_slices(Volume(ramp, GRID_AFFINE), positions)
    rows, columns = pixel_positions()
    assert slices.shape == (11, 224, 224)
    assert positions == pytest.approx(np.arange(-29.5, -14, 1.5))
    expected = 1.5 + 0.004 * columns + 0.002 * positions[:, None, None] + 0.006 * rows[:, None]
    assert slices == pytest.approx(expected / 3, abs=1e-5)


def test_slabs_are_named_or_placed():
    assert parse_slab("Frontal") == parse_slab("35") == PRESETS["frontal"]
    assert parse_slab("-40.5").position_mm == -40.5
    for wrong in ("temporal", "nan"):
        with pytest.raises(BaplError, match="Unknown slab"):
            parse_slab(wrong)


def test_each_region_lies_on_its_own_side():
    for name, side in REGIONS:
        assert (load_atlas().region_centre(name, side)[0] > 0) == (side == "right")
