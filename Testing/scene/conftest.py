import json

import nibabel
import pytest

from bapl_train.simulation import simulate_subject


@pytest.fixture
def bench(tmp_path):
    pytest.importorskip("slicer", reason="slicer-core is not installed")
    from support.mrml import Bench

    bench = Bench(tmp_path)
    yield bench
    bench.close()


@pytest.fixture(scope="session")
def left_sided():
    """A scan with plaque in the left hemisphere only."""
    return simulate_subject(3, 3, side="left").volume


@pytest.fixture(scope="session")
def save_scan():
    def save(path, voxels, affine, tracer="florbetaben"):
        image = nibabel.Nifti1Image(voxels, affine)
        image.set_qform(affine, "scanner")
        image.to_filename(path)
        path.with_suffix(".json").write_text(json.dumps({"TracerName": tracer}))
        return path

    return save


@pytest.fixture
def scan_file(tmp_path, left_sided, save_scan):
    return save_scan(tmp_path / "first.nii", left_sided.data, left_sided.affine)


@pytest.fixture
def other_file(tmp_path, left_sided, save_scan):
    return save_scan(tmp_path / "second.nii", left_sided.data[::-1], left_sided.affine)
