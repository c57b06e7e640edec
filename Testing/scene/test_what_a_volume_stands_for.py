from dataclasses import replace
from itertools import permutations, product
from types import SimpleNamespace

import nibabel
import numpy as np
import pytest
import SimpleITK

from bapl.errors import RefusedError
from bapl.reading import read_scan
from bapl.volume import apply_affine
from BAPLScorerLib.worker import sources
from support.dicom_series import write_dicom_series
from support.itk_images import from_itk

slicer = pytest.importorskip("slicer", reason="slicer-core is not installed")
vtk = pytest.importorskip("vtk")


def identify(node, tracer=None):
    from BAPLScorerLib.scene.volumes import snapshot

    return sources.identify(snapshot(node), tracer)


def centre_of_mass(volume):
    weights = np.clip(volume.data, 0, None)
    return apply_affine(volume.affine, np.tensordot(np.indices(weights.shape), weights, 3) / weights.sum())


@pytest.fixture
def first_frame(bench, tmp_path, left_sided, save_scan):
    """A volume as the application loads a 4D file: its first frame, and a storage node that names the file."""
    path = save_scan(tmp_path / "dynamic.nii", left_sided.data, left_sided.affine)
    node = bench.add_data(path)
    save_scan(path, np.stack([left_sided.data, 1.5 * left_sided.data], axis=-1), left_sided.affine)
    return node


def test_the_first_frame_of_a_file_is_scored_and_shown_with_all_the_others(bench, first_frame):
    result = bench.score()
    assert (result.input.frames, result.input.frames_used) == (2, 2)
    scored = slicer.util.arrayFromVolume(bench.station.record.scoredVolume)
    assert scored.sum() == pytest.approx(1.25 * slicer.util.arrayFromVolume(first_frame).sum(), rel=0.01)


def test_a_frame_that_cannot_be_joined_to_the_others_is_refused(first_frame, tmp_path):
    from BAPLScorerLib.scene.volumes import rememberOrigin

    rememberOrigin(first_frame, identify(first_frame).origin)
    slicer.util.arrayFromVolume(first_frame)[:20] = 0
    with pytest.raises(RefusedError, match="one frame of 2, and it no longer agrees"):
        identify(first_frame)
    (tmp_path / "dynamic.nii").unlink()
    with pytest.raises(RefusedError, match="one frame of 2, and their file cannot be found"):
        identify(first_frame)


def test_a_frame_that_slicer_has_mirrored_is_scored_as_its_file_says_unless_it_was_moved(
    first_frame, tmp_path, left_sided, save_scan
):
    frames = np.stack([left_sided.data] * 2, axis=-1)
    path = save_scan(tmp_path / "dynamic.nii", frames, left_sided.affine @ np.diag([1, -1, 1, 1]))
    assert identify(first_frame).scan.identity == read_scan(path).identity
    first_frame.SetOrigin(0, 0, 0)
    with pytest.raises(RefusedError, match="may not have placed it"):
        identify(first_frame)


def test_a_frame_of_a_sequence_with_no_file_is_refused(bench, left_sided):
    bench.scene.RegisterNodeClass(slicer.vtkMRMLSequenceBrowserNode())
    sequence = bench.scene.AddNewNodeByClass("vtkMRMLSequenceNode")
    browser = bench.scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    proxy = bench.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    slicer.util.updateVolumeFromArray(proxy, left_sided.data.T)
    for time in "012":
        sequence.SetDataNodeAtValue(proxy, time)
    browser.AddProxyNode(proxy, sequence, False)
    with pytest.raises(RefusedError, match="one frame of 3"):
        identify(proxy)


def test_every_axis_order_and_handedness_that_slicer_loads_is_the_same_scan(bench, tmp_path, left_sided, save_scan):
    small = left_sided.binned(7)
    image, expected = nibabel.Nifti1Image(small.data, small.affine), read_scan(small).identity.sha256
    for number, axes in enumerate(product(permutations(range(3)), product((1, -1), repeat=3))):
        turned = image.as_reoriented(np.transpose(axes))
        source = identify(bench.add_data(save_scan(tmp_path / f"{number}.nii", turned.dataobj, turned.affine)))
        assert (source.scan.identity.sha256, source.is_the_file, source.is_as_shown) == (expected, True, True), axes


def test_the_sidecar_still_speaks_for_a_volume_that_slicer_loaded(bench, tmp_path, left_sided, save_scan):
    node = bench.add_data(save_scan(tmp_path / "pib.nii", left_sided.data, left_sided.affine, "PiB"))
    assert identify(node).scan.tracer == "pib"
    with pytest.raises(RefusedError, match="conflict"):
        identify(node, "fbb")
    node = bench.add_data(save_scan(tmp_path / "fdg.nii", left_sided.data, left_sided.affine, "FDG"))
    assert "not an amyloid tracer" in bench.score().reasons[0]


def test_a_file_that_was_replaced_is_not_scored_in_the_volumes_place(bench, scan_file, other_file, left_sided):
    node = bench.add_data(scan_file)
    other_file.replace(scan_file)
    source = identify(node)
    assert source.scan.identity.sha256 == read_scan(left_sided).identity.sha256
    assert "differs from the file" in source.scan.doubts[-1]


def test_a_volume_in_other_units_is_still_its_file(bench, scan_file):
    node = bench.add_data(scan_file)
    slicer.util.arrayFromVolume(node)[:] *= 0.0004
    assert identify(node).is_the_file


def test_a_volume_whose_file_has_gone_keeps_its_tracer_and_is_never_ok(bench, scan_file):
    node = bench.load(scan_file)
    scan_file.unlink()
    scan = identify(node).scan
    assert (scan.tracer, scan.tracer_source) == ("fbb", "header")
    assert "no longer there" in scan.doubts[-1]


def test_a_volume_is_scored_where_its_linear_transform_puts_it(bench, scan_file, left_sided):
    node, matrix = bench.add_data(scan_file), np.diag([-1.0, 1, 1.1, 1])
    matrix[:3, 3] = 5, 40, -7
    transform = bench.scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    node.SetAndObserveTransformNodeID(transform.GetID())
    expected = replace(left_sided, affine=matrix @ left_sided.affine)
    assert identify(node).scan.identity.sha256 == read_scan(expected).identity.sha256


def test_a_volume_under_a_warp_is_scored_as_slicer_would_harden_it(bench, scan_file, left_sided):
    node, centre = bench.add_data(scan_file), centre_of_mass(left_sided)
    before, after = vtk.vtkPoints(), vtk.vtkPoints()
    for offset in np.vstack([np.eye(3) * 150, np.eye(3) * -150, np.zeros(3)]):
        before.InsertNextPoint(centre + offset)
        after.InsertNextPoint(centre + offset + (3, 0, 0) + (0 if offset.any() else np.array([0, 12, 0])))
    warp = vtk.vtkThinPlateSplineTransform()
    warp.SetBasisToR()
    warp.SetSourceLandmarks(before)
    warp.SetTargetLandmarks(after)
    transform = bench.scene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetAndObserveTransformFromParent(warp)
    node.SetAndObserveTransformNodeID(transform.GetID())

    source = identify(node)
    node.HardenTransform()
    hardened = identify(node).scan.volume
    assert not source.is_as_shown
    points = centre + np.random.default_rng(0).uniform(-45, 45, (2000, 3))
    assert np.corrcoef(source.scan.volume.sample(points), hardened.sample(points))[0, 1] > 0.98
    assert np.corrcoef(left_sided.sample(points), hardened.sample(points))[0, 1] < 0.8


def from_dicom_database(bench, monkeypatch, folder):
    """One series as the DICOM module leaves it: read by ITK, and known to the database by its instances."""
    files = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    volume = from_itk(SimpleITK.ReadImage(files))
    node = bench.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "3: PET AC")
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(volume.affine))
    slicer.util.updateVolumeFromArray(node, volume.data.T)
    node.SetAttribute("DICOM.instanceUIDs", "1.2.3 1.2.4")
    database = SimpleNamespace(isOpen=True, fileForInstance={"1.2.3": files[0]}.get)
    monkeypatch.setattr(slicer, "dicomDatabase", database, raising=False)
    return node


def test_a_volume_from_the_dicom_database_keeps_its_header_until_it_is_edited(bench, monkeypatch, tmp_path, left_sided):
    write_dicom_series(left_sided, tmp_path / "dicom", tracer="Florbetapir", PatientID="P1")
    node = from_dicom_database(bench, monkeypatch, tmp_path / "dicom")
    scan = identify(node).scan
    assert (scan.identity.name, scan.tracer, scan.patient.id, bool(scan.dicom_files)) == (
        "3: PET AC",
        "fbp",
        "P1",
        True,
    )
    slicer.util.arrayFromVolume(node)[20:30] = 0
    scan = identify(node).scan
    assert (scan.identity.name, scan.tracer, scan.patient.id, scan.dicom_files) == ("3: PET AC (edited)", "fbp", "", ())


def test_one_series_of_a_real_dynamic_study_stands_for_all_its_frames(bench, monkeypatch, real_data):
    folder = real_data / "scans" / "native" / "gaain-105858-pib-dicom"
    source = identify(from_dicom_database(bench, monkeypatch, folder), "pib")
    assert source.scan.identity.sha256 == read_scan(folder, tracer="pib").identity.sha256
    assert not source.is_as_shown
