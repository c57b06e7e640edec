import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bapl.errors import RefusedError
from bapl.reading import read_scan
from bapl.volume import Volume
from support.dicom_series import enhanced, pet_slices, save, write_dicom_series
from support.itk_images import to_itk
from support.scan_files import assert_same_image, reordered, write_ecat, write_nifti

seeded = settings(
    max_examples=20, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
flips = st.tuples(*[st.sampled_from([-1, 1])] * 3)


def write_nrrd(volume, path):
    sitk.WriteImage(to_itk(volume), str(path), useCompression=True)
    return path


@seeded
@given(axes=st.permutations(range(3)), flips=flips, origin=st.tuples(*[st.floats(-2000, 2000)] * 3))
def test_any_axis_order_and_origin_gives_the_same_image_and_digest(block, tmp_path_factory, axes, flips, origin):
    folder = tmp_path_factory.mktemp("order")
    placed = Volume(block.data, np.column_stack([block.affine[:, :3], [*origin, 1]]))
    stored = reordered(placed, axes, flips)
    for source in (stored, write_nifti(stored, folder / "a.nii"), write_nrrd(stored, folder / "a.nrrd")):
        assert read_scan(source).identity.sha256 == read_scan(placed).identity.sha256
    write_dicom_series(stored, folder / "dicom")
    assert_same_image(read_scan(folder / "dicom").volume, placed)


@seeded
@given(voxel=st.tuples(*[st.integers(0, 8)] * 3), axis=st.integers(0, 2))
def test_the_digest_notices_one_voxel_a_mirroring_and_a_move(block, voxel, axis):
    changed = block.data.copy()
    changed[voxel] = np.nextafter(changed[voxel], np.float32(0))
    shifted, stretched = block.affine.copy(), block.affine.copy()
    shifted[axis, 3] += 1
    stretched[:3, axis] *= 1.1
    variants = [(changed, block.affine), (np.flip(block.data, axis), block.affine)]
    variants += [(block.data, affine) for affine in (block.affine, shifted, stretched)]
    assert len({read_scan(Volume(*variant)).identity.sha256 for variant in variants}) == len(variants)


@seeded
@given(exponent=st.floats(-36, 34))
def test_any_intensity_scale_keeps_the_ratios_and_is_safe_to_square(block, exponent):
    data = read_scan(Volume(block.data.astype(float) * 10**exponent, block.affine)).volume.data
    np.testing.assert_allclose(data / data.max(), block.data / block.data.max(), rtol=1e-6)
    assert 0 < np.square(data).sum() < np.inf


def test_nans_outside_the_head_are_harmless_and_inside_are_a_doubt(head):
    inside = head.blurred(10).data > 0.15 * head.data.max()
    masked = np.where(inside, head.data, np.nan)
    masked[0, 0, :2] = np.inf, -np.inf
    scan = read_scan(Volume(masked, head.affine), tracer="fbb")
    np.testing.assert_array_equal(scan.volume.data, np.where(inside, head.data, 0))
    assert scan.doubts == ()
    masked[18:30, 22:36, 16:26] = np.nan
    assert "NaN" in read_scan(Volume(masked, head.affine), tracer="fbb").doubts[0]


KINDS = ["a.nii", "a.nii.gz", "a.img", "a.nrrd", "a.mha", "raw.nrrd", "raw.mha", "a.v", "dicom", "enhanced", "a.zip"]


@pytest.fixture(scope="module", params=KINDS)
def victim(request, block, tmp_path_factory):
    """A source, the file of it to damage, that file's bytes, and the undamaged scan."""
    name = request.param
    source = file = tmp_path_factory.mktemp("damage") / name
    if name == "dicom":
        file = write_dicom_series(block, source)[4]
    elif name == "enhanced":
        file = save([enhanced(pet_slices(block))], source)[0]
    elif name == "a.zip":
        write_dicom_series(block, source.parent / "loose")
        shutil.make_archive(str(source.with_suffix("")), "zip", source.parent / "loose")
    elif name == "a.v":
        write_ecat([block], source)
    elif name.endswith((".nrrd", ".mha")):
        sitk.WriteImage(to_itk(block), str(source), useCompression=name.startswith("a"))
    else:
        write_nifti(block, source)
    return source, file, file.read_bytes(), read_scan(source)


def outcome(victim, content):
    source, file, _, _ = victim
    file.write_bytes(content)
    try:
        return read_scan(source)
    except RefusedError:
        return None


def test_a_truncated_file_is_refused_unless_only_padding_was_lost(victim):
    _, _, content, clean = victim
    for length in [0, len(content) - 1, *np.random.default_rng(1).integers(len(content), size=20)]:
        if (scan := outcome(victim, content[:length])) is not None:
            assert scan.identity.sha256 == clean.identity.sha256, length


def test_overwritten_bytes_give_a_usable_scan_or_a_refusal(victim):
    source, _, content, clean = victim
    random = np.random.default_rng(2)
    for start in [*random.integers(min(len(content), 1200), size=20), *random.integers(len(content), size=10)]:
        scan = outcome(victim, content[:start] + random.bytes(4) + content[start + 4 :])
        if scan is not None:
            assert np.isfinite(scan.volume.data).all()
            assert np.isfinite(scan.volume.affine).all()
            if source.name in ("a.nii.gz", "a.zip"):  # these carry a checksum, so no damage may pass
                assert scan.identity.sha256 == clean.identity.sha256 or len(scan.doubts) > len(clean.doubts), start


@pytest.mark.parametrize("name", ["a.mha", "a.mhd"])
def test_a_metaimage_that_fails_to_inflate_is_refused(head, tmp_path, name):
    sitk.WriteImage(to_itk(head), str(tmp_path / name), useCompression=True)
    file = max(tmp_path.iterdir(), key=lambda path: path.stat().st_size)
    content = file.read_bytes()
    file.write_bytes(content[:5000] + bytes(64) + content[5064:])
    with pytest.raises(RefusedError, match="damaged"):
        read_scan(tmp_path / name)


def test_a_compressed_metaimage_with_fewer_voxels_than_its_header_says_is_refused(block, tmp_path):
    sitk.WriteImage(to_itk(block), str(path := tmp_path / "a.mha"), useCompression=True)
    path.write_bytes(path.read_bytes().replace(b"DimSize = 12 10 9", b"DimSize = 12 10 18"))
    with pytest.raises(RefusedError, match="damaged"):
        read_scan(path)
