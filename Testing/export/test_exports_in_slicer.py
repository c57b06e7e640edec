"""The exported files as Slicer's own readers and writers see them."""

import numpy as np
import pytest

from bapl.atlas import load_atlas
from bapl.export import read_result
from bapl.export.segmentation import write_segmentation
from bapl.volume import Volume, apply_affine

slicer = pytest.importorskip("slicer", reason="slicer-core is not installed")
vtk = pytest.importorskip("vtk")
numpy_support = pytest.importorskip("vtk.util.numpy_support")


def load(kind, path, storage_kind=None):
    scene, node = slicer.vtkMRMLScene(), getattr(slicer, f"vtkMRML{kind}Node")()
    storage = getattr(slicer, f"vtkMRML{storage_kind or kind}StorageNode")()
    scene.AddNode(node)
    scene.AddNode(storage)
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    return scene, node, storage


def as_volume(image, get_matrix):
    matrix = vtk.vtkMatrix4x4()
    get_matrix(matrix)
    affine = np.array([[matrix.GetElement(row, column) for column in range(4)] for row in range(4)])
    affine[:3, 3] = apply_affine(affine, np.array(image.GetExtent()[::2]))
    voxels = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
    return Volume(voxels.reshape(image.GetDimensions(), order="F"), affine)


def points(mask):
    return np.unique(apply_affine(mask.affine, np.argwhere(mask.data)).round(3), axis=0)


@pytest.mark.parametrize("quick", [False, True])
def test_slicer_finds_every_segment_in_its_place(analysis, exported, read_segments, tmp_path, quick):
    write_segmentation(analysis, tmp_path / "a.seg.nrrd", quick=quick)
    _scene, node, _ = load("Segmentation", tmp_path / "a.seg.nrrd")
    expected = read_segments(exported / "annotations.seg.nrrd")
    assert list(node.GetSegmentation().GetSegmentIDs()) == list(expected)
    for name, written in expected.items():
        segment = node.GetSegmentation().GetSegment(name)
        image = segment.GetRepresentation("Binary labelmap")
        layer = as_volume(image, image.GetImageToWorldMatrix)
        mask = Volume(layer.data == segment.GetLabelValue(), layer.affine)
        np.testing.assert_allclose(points(mask), points(written.mask), atol=0.01)
        assert (segment.GetName(), segment.GetTerminology()) == (written.name, written.tags["TerminologyEntry"])


@pytest.mark.parametrize("quick", [False, True])
def test_the_result_and_the_grid_survive_an_edit_and_a_save_in_slicer(analysis, read_segments, tmp_path, quick):
    write_segmentation(analysis, tmp_path / "a.seg.nrrd", quick=quick)
    _scene, node, storage = load("Segmentation", tmp_path / "a.seg.nrrd")
    node.GetSegmentation().RemoveSegment("slab-1")
    storage.SetFileName(str(tmp_path / "saved.seg.nrrd"))
    assert storage.WriteData(node)
    assert read_result(tmp_path / "saved.seg.nrrd") == analysis.result
    saved = read_segments(tmp_path / "saved.seg.nrrd")["raised"].mask
    assert saved.data.shape == analysis.scan.volume.data.shape
    np.testing.assert_allclose(saved.affine, analysis.scan.volume.affine, atol=1e-6)


def test_the_transform_takes_the_patient_to_mni_space_with_its_warp(analysis, exported):
    _scene, node, _ = load("Transform", exported / "to-mni.h5")
    transform, atlas = analysis.normalised.registration.transform, load_atlas()
    mni = apply_affine(analysis.normalised.measurement.suvr_image.affine, np.argwhere(atlas.brain)[::2000])
    patient = transform.to_patient(mni)
    assert np.abs(patient - apply_affine(transform.affine, mni)).max() > 3
    landed = [node.GetTransformToParent().TransformPoint(point) for point in patient]
    np.testing.assert_allclose(landed, mni, atol=0.1)


def test_the_mni_image_loads_with_its_values_in_place(analysis, exported):
    _scene, node, _ = load("ScalarVolume", exported / "mni-suvr.nii.gz", "VolumeArchetype")
    loaded, suvr = as_volume(node.GetImageData(), node.GetIJKToRASMatrix), analysis.normalised.measurement.suvr_image
    np.testing.assert_allclose(loaded.affine, suvr.affine, atol=1e-5)
    np.testing.assert_array_equal(loaded.data, suvr.data)
