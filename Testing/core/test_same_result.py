"""However a head lies in the image, and whatever else is in view, the measurement is the clean scan's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from bapl.atlas import GRID_AFFINE, GRID_SHAPE, load_atlas
from bapl.measure import measure
from bapl.registration import register
from bapl.registration.locate import rotation
from bapl.volume import Volume, apply_affine, grid_points
from support.other_images import trunk


def suvr(volume, **options):
    return measure(register(volume, **options)).suvr


@pytest.mark.parametrize("threads", ["1", "3"])
def test_the_same_input_gives_the_same_result_on_any_number_of_cores(clean, monkeypatch, threads):
    volume, _, expected = clean
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    assert suvr(volume) == expected


@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(
    axis=st.tuples(*[st.floats(-1, 1)] * 3).filter(lambda axis: np.linalg.norm(axis) > 0.3),
    degrees=st.sampled_from([40, 25]),
    origin=st.tuples(*[st.floats(-2000, 2000)] * 3),
    exponent=st.integers(-9, 9),
)
def test_tilt_origin_and_scale_do_not_matter(clean, axis, degrees, origin, exponent):
    volume, _, expected = clean
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation(*(degrees * np.divide(axis, np.linalg.norm(axis)))), origin
    assert suvr(Volume(volume.data * np.float32(10.0**exponent), pose @ volume.affine)) == pytest.approx(
        expected, 0.005
    )


@pytest.mark.parametrize("length_mm", [160, 900], ids=["shoulders", "whole body"])
def test_a_body_with_organs_hotter_than_the_brain_does_not_matter(clean, length_mm):
    volume, registration, expected = clean
    padding = np.array([(80, 80), (0, 0), (length_mm, 0)]) / volume.spacing[:, None]
    data = np.pad(volume.data, padding.astype(int))
    affine = volume.affine.copy()
    affine[:3, 3] = apply_affine(volume.affine, -padding.astype(int)[:, 0])
    neck = registration.transform.to_patient(np.array([[0.0, -25, -75]]))[0].astype(np.float32)
    sparse = grid_points(data[::2, ::2, ::2].shape, affine @ np.diag([2, 2, 2, 1])) - neck
    body = trunk(sparse).repeat(2, 0).repeat(2, 1).repeat(2, 2)[tuple(map(slice, data.shape))]
    below = np.arange(data.shape[2]) < int(padding[2, 0])
    data += body * below * np.median(registration.image.data[load_atlas().deep_white])
    assert suvr(Volume(data, affine)) == pytest.approx(expected, 0.01)


def test_a_cut_vertex_does_not_matter(clean):
    volume, registration, expected = clean
    top = volume.indices(registration.transform.to_patient(np.array([[0.0, -25, 62]])))[0, 2]
    assert suvr(Volume(volume.data[..., : int(top)], volume.affine)) == pytest.approx(expected, 0.01)


def test_stripping_the_skull_does_not_matter(clean):
    volume, registration, expected = clean
    mask = Volume(ndimage.binary_dilation(load_atlas().brain).astype(np.uint8), GRID_AFFINE)
    brain = mask.sample(registration.transform.to_mni(grid_points(volume.data.shape, volume.affine)), order=0)
    assert suvr(Volume(volume.data * brain, volume.affine)) == pytest.approx(expected, 0.01)


def test_a_scan_already_in_mni_space_gives_the_same(clean):
    volume, registration, expected = clean
    points = apply_affine(registration.transform.affine, grid_points(GRID_SHAPE, GRID_AFFINE))
    assert suvr(Volume(volume.sample(points), GRID_AFFINE)) == pytest.approx(expected, 0.01)


def test_a_scan_that_was_warped_before_drifts_little_when_warped_again(clean):
    _, registration, expected = clean
    assert suvr(registration.image) == pytest.approx(expected, 0.02)


def test_a_rough_manual_start_rescues_a_scan_that_lies_face_down(clean):
    volume, registration, expected = clean
    turn, nudge = np.eye(4), np.eye(4)
    turn[:3, :3], nudge[:3, :3], nudge[:3, 3] = rotation(0, 0, 180), rotation(8, 0, -6), (6, -8, 5)
    start = turn @ registration.transform.affine @ nudge
    assert suvr(Volume(volume.data, turn @ volume.affine), start=start) == pytest.approx(expected, 0.005)


class FixedEngine:
    name = "other"

    def __init__(self, shift_mm):
        self.shift_mm = shift_mm

    def align(self, scan, template, start):
        moved = start.copy()
        moved[2, 3] += self.shift_mm
        return moved


@pytest.mark.parametrize(("shift_mm", "name"), [(0.3, "other"), (25, "other (drifted; start kept)")])
def test_an_engine_is_followed_unless_it_drifts(negative, shift_mm, name):
    registration = register(negative.volume, engine=FixedEngine(shift_mm))
    assert registration.quality.engine == name
    assert measure(registration).suvr == pytest.approx(suvr(negative.volume), 0.005)
