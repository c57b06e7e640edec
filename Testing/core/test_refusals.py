"""What is not a late amyloid PET of a whole brain gets a cause and no numbers."""

import nibabel
import numpy as np
import pytest

import bapl
from bapl.errors import RefusedError
from bapl.reading import read_frames
from bapl.registration import register
from bapl.volume import Volume
from bapl_train.simulation.label_maps import anatomy_from
from support.other_images import body, head_as


@pytest.fixture(scope="module")
def real_head(real_data):
    return anatomy_from(real_data / "anatomy" / "synthseg" / "training_seg_03.nii.gz")


def refusal(volume):
    with pytest.raises(RefusedError) as raised:
        register(volume)
    return str(raised.value)


@pytest.mark.parametrize(
    ("look", "cause"),
    [
        ("ct", "CT"),
        ("t1", "MRI"),
        ("t1 of high contrast", "MRI"),
        ("t2", "MRI"),
        ("flair", "MRI"),
        ("fdg", "FDG"),
        ("early frames", "early frame"),
    ],
)
def test_other_images_of_a_real_head_are_refused(real_head, look, cause):
    assert cause in refusal(head_as(look, real_head))


def test_a_ct_in_hounsfield_units_is_named():
    ct = head_as("ct")
    assert "far below zero, as in a CT" in refusal(Volume(ct.data - 1000, ct.affine))


@pytest.mark.parametrize(
    "name", ["c-asym-2mm/mni2009c_2mm_T1w.nii.gz", "a-1mm/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"]
)
def test_a_real_mri_is_refused(real_data, name):
    image = nibabel.load(real_data / "reference" / "icbm2009" / name)
    assert "MRI" in refusal(Volume(image.get_fdata(dtype=np.float32), image.affine))


@pytest.mark.parametrize("name", ["ge-hoffman-dynamic", "siemens-mct-phantoms/body_phantom"])
def test_phantoms_are_refused_without_help_from_their_headers(real_data, name):
    assert "phantom" in refusal(next(iter(read_frames(real_data / "dicom" / name))))


@pytest.mark.parametrize("draw", ["random", "standard_normal", "standard_exponential"])
def test_noise_is_refused(draw):
    noise = getattr(np.random.default_rng(0), draw)((64, 64, 48), dtype=np.float32)
    assert "noise" in refusal(Volume(noise, np.diag([4.0, 4, 4, 1])))


def test_a_uniform_image_and_a_single_point_are_refused():
    point = np.zeros((64, 64, 48), np.float32)
    point[30, 30, 20] = 1
    for data in (np.ones_like(point), point):
        assert "did not register" in refusal(Volume(data, np.diag([4.0, 4, 4, 1])))


def test_a_body_without_a_head_is_refused():
    assert "another body part" in refusal(body(800))


@pytest.mark.parametrize(
    "factors", [(0.001,) * 3, (0.4,) * 3, (0.7,) * 3, (1.4,) * 3, (2, 2, 2), (1, 1, 1.7), (10,) * 3]
)
def test_an_impossible_head_size_is_refused(negative, factors):
    volume = negative.volume
    assert "voxel size" in refusal(Volume(volume.data, volume.affine @ np.diag([*factors, 1])))


@pytest.mark.parametrize("floor_mm", [-32, -15, 5])
def test_a_cerebellum_outside_the_field_of_view_is_refused(clean, floor_mm):
    volume, registration, _ = clean
    floor = int(volume.indices(registration.transform.to_patient(np.array([[0.0, -60, floor_mm]])))[0, 2])
    assert "field of view" in refusal(Volume(volume.data[..., floor:], volume.affine))


@pytest.mark.parametrize("axis", [1, 2], ids=["back to front", "upside down"])
def test_a_wrong_orientation_is_refused(clean, axis):
    volume, _, _ = clean
    assert "orientation" in refusal(Volume(np.flip(volume.data, axis), volume.affine))


def test_a_refused_result_holds_no_numbers():
    result = bapl.score(head_as("fdg"), tracer="fbb")
    assert result.status == "refused"
    assert (result.bapl, result.suvr, result.centiloid, result.network, result.registration) == (None,) * 5
    assert result.regions == ()
