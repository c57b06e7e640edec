"""From the file to the measurement: however a scan arrives, its SUVR stays within 1 %."""

import shutil

import nibabel
import numpy as np
import pytest

from bapl.errors import RefusedError
from bapl.pipeline import normalise
from bapl.reading import read_scan
from bapl.volume import Volume
from support.dicom_series import enhanced, pet_slices, save, write_dicom_series
from support.scan_files import moved, reordered, scaled, stacked, write_ecat, write_nifti


def measured(source):
    return normalise(read_scan(source)).measurement


def as_analyze(volume, folder):
    flipped = reordered(volume, (0, 1, 2), (-1, 1, 1))
    nibabel.save(nibabel.AnalyzeImage(flipped.data, flipped.affine), folder / "a.hdr")
    return folder / "a.hdr"


def as_ecat(volume, folder):
    return write_ecat([volume], folder / "a.v")


def as_zipped_sagittal_dicom(volume, folder):
    write_dicom_series(scaled(reordered(volume, (2, 0, 1), (1, -1, -1)), 1e-9), folder / "loose")
    return shutil.make_archive(str(folder / "a"), "zip", folder / "loose")


def as_dynamic_enhanced_dicom_with_motion(volume, folder):
    early = Volume(np.sqrt(volume.data.clip(0)) * 300, volume.affine)
    frames = {0: early, 90: volume, 100: scaled(moved(volume, (3, -6, 2), (5, 0, 3)), 0.9)}
    slices = [pet_slices(frame, start_minutes=start, duration_minutes=10) for start, frame in frames.items()]
    return save([enhanced([image for frame in slices for image in frame])], folder)[0]


def as_untimed_frames_with_nans(volume, folder):
    air = volume.blurred(12).data < 0.03 * volume.data.max()
    frames = [volume, moved(volume, (1, 1, -2), (2, 0, 0))]
    return write_nifti(stacked([Volume(np.where(air, np.nan, f.data), f.affine) for f in frames]), folder / "a.nii")


@pytest.fixture(scope="module")
def clean(sample):
    return measured(sample)


@pytest.mark.parametrize(
    "write",
    [as_analyze, as_ecat, as_zipped_sagittal_dicom, as_dynamic_enhanced_dicom_with_motion, as_untimed_frames_with_nans],
)
def test_the_suvr_is_that_of_the_clean_scan(sample, clean, tmp_path, write):
    found = measured(write(sample, tmp_path))
    assert found.suvr == pytest.approx(clean.suvr, rel=0.01)
    assert [region.suvr for region in found.regions] == pytest.approx([r.suvr for r in clean.regions], rel=0.02)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("scans/native/dallas-1153-wrong-voxel-size-fbp.nii.gz", "impossible size"),
        ("dicom/ge-hoffman-dynamic", "phantom"),
    ],
)
def test_what_no_header_gives_away_is_refused_from_the_image(real_data, path, message):
    scan = read_scan(real_data / path)
    with pytest.raises(RefusedError, match=message):
        normalise(scan)
