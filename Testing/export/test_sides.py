"""A one-sided scan is reported and drawn on its own side, however the file stores its axes."""

import itertools
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from bapl.export.pictures import axial_picture
from bapl.export.segmentation import write_segmentation
from bapl.pipeline import Analysis, normalise
from bapl.reading import read_scan
from bapl.volume import apply_affine
from bapl_train.simulation import Scanner, Site, simulate_subject
from support.analyses import left_frontal_analysis

LAYOUTS = list(itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)))
UPRIGHT = Site(Scanner(resolution_mm=(5, 5), tilt_degrees=5, cut_share=0))


@pytest.fixture(scope="module")
def one_sided():
    return {side: simulate_subject(1, 3, side=side, site=UPRIGHT).volume for side in ("left", "right")}


@pytest.fixture(scope="module")
def left_normalised(one_sided):
    return normalise(read_scan(one_sided["left"], tracer="fbb"))


def stored(volume, layout, folder):
    image = nibabel.Nifti1Image(volume.data, volume.affine).as_reoriented(np.transpose(layout))
    image.header.set_xyzt_units("mm")
    image.to_filename(folder / "scan.nii")
    return read_scan(folder / "scan.nii", tracer="fbb")


def analysed(scan, normalised):
    return Analysis(replace(left_frontal_analysis().result, regions=normalised.measurement.regions), scan, normalised)


def check_segments(analysis, side, folder, read_segments):
    """Against the stored voxels and their own coordinates, in which the patient's left is negative."""
    write_segmentation(analysis, folder / "a.seg.nrrd")
    segments, voxels = read_segments(folder / "a.seg.nrrd"), analysis.scan.volume.data
    hot, cold = (segments[f"frontal-{name}"] for name in (side, {"left": "right", "right": "left"}[side]))
    assert (hot.tags["BAPL.Score"], cold.tags["BAPL.Score"]) == ("3", "1")
    assert voxels[hot.mask.data].mean() > 1.2 * voxels[cold.mask.data].mean()
    for segment in (hot, segments["raised"]):
        x = apply_affine(segment.mask.affine, np.argwhere(segment.mask.data))[:, 0].mean()
        assert x < -15 if side == "left" else x > 15


def layout_name(layout):
    return "".join(("RAS" if sign > 0 else "LPI")[axis] for axis, sign in enumerate(layout[1])) + str(layout[0])


@pytest.mark.parametrize("layout", LAYOUTS, ids=layout_name)
def test_every_axis_order_and_handedness_is_annotated_on_the_left(
    one_sided, left_normalised, layout, tmp_path, read_segments
):
    scan = stored(one_sided["left"], layout, tmp_path)
    # The registration sees only the canonical image, so where that is the same, one registration serves all.
    canonical, original = scan.volume.canonical(), one_sided["left"].canonical()
    np.testing.assert_array_equal(canonical.data, original.data)
    np.testing.assert_allclose(canonical.affine, original.affine, atol=1e-3)
    check_segments(analysed(scan, replace(left_normalised)), "left", tmp_path, read_segments)


@pytest.mark.parametrize(("side", "layout"), list(zip(itertools.cycle(("left", "right")), LAYOUTS[4::7])))
def test_a_scan_registered_from_its_own_layout_is_scored_and_pictured_on_its_side(
    one_sided, side, layout, tmp_path, read_segments
):
    scan = stored(one_sided[side], layout, tmp_path)
    analysis = analysed(scan, normalise(scan))
    check_segments(analysis, side, tmp_path, read_segments)
    grey = np.array(axial_picture(analysis, 30).convert("L"))
    halves = dict(zip(("right", "left"), np.array_split(grey, 2, axis=1), strict=True))
    assert max(halves, key=lambda name: halves[name].mean()) == side
