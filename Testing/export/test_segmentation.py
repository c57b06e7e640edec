from dataclasses import replace

import nrrd
import numpy as np
import pytest
from pydicom.sr.codedict import codes

from bapl.atlas import GRID_AFFINE, REGIONS, load_atlas
from bapl.errors import BaplError
from bapl.export import read_result
from bapl.export.colours import SCORE_COLOURS
from bapl.export.grid_map import patient_map
from bapl.export.segmentation import write_segmentation
from bapl.export.segments import region_id, result_segments
from bapl.export.tags import RESULT_TAG, decode_result
from bapl.slabs import DEFAULT_SLABS, Slab
from bapl.volume import Volume, apply_affine, grid_points
from support.analyses import HOT_REGION, with_result


@pytest.fixture(scope="module")
def segments(exported, read_segments):
    return read_segments(exported / "annotations.seg.nrrd")


def points(segment):
    return apply_affine(segment.mask.affine, np.argwhere(segment.mask.data))


def mni_points(analysis, segment):
    return analysis.normalised.registration.transform.to_mni(points(segment))


def test_the_segments_lie_on_the_patients_own_grid(segments, analysis):
    regions = [region_id(*region) for region in REGIONS]
    assert list(segments) == ["slab-1", "slab-2", "slab-3", *regions, "reference", "raised"]
    assert segments["raised"].mask.data.shape == analysis.scan.volume.data.shape
    np.testing.assert_allclose(segments["raised"].mask.affine, analysis.scan.volume.affine)


def test_each_region_holds_the_voxels_that_the_exact_inverse_puts_in_it(segments, analysis):
    volume, atlas = analysis.scan.volume, load_atlas()
    mni = analysis.normalised.registration.transform.to_mni(grid_points(volume.data.shape, volume.affine))
    for name, mask in {
        "reference": atlas.reference,
        **{region_id(*key): atlas.region(*key) for key in REGIONS},
    }.items():
        exact = Volume(mask, GRID_AFFINE).sample(mni, order=0)
        assert (segments[name].mask.data != exact).sum() < 0.05 * exact.sum(), name


def test_overlapping_segments_keep_all_their_voxels(segments):
    raised, region, slab = (segments[name].mask.data for name in ("raised", region_id(*HOT_REGION), "slab-1"))
    np.testing.assert_array_equal(raised, region)
    assert (raised & slab).sum() > 100


def test_a_slab_spans_its_eleven_slices(segments, analysis):
    for number, slab in enumerate(DEFAULT_SLABS, start=1):
        y = mni_points(analysis, segments[f"slab-{number}"])[:, 1]
        assert (y.min(), y.max()) == pytest.approx(slab.bounds_mm, abs=0.4)


def test_a_moved_axial_slab_is_rewritten_without_mapping_the_grid_again(analysis, tmp_path, read_segments):
    network = analysis.result.network
    slabs = (replace(network.slabs[0], position_mm=7.0),)
    moved = with_result(analysis, network=replace(network, plane="axial", slabs=slabs))
    write_segmentation(moved, tmp_path / "moved.seg.nrrd", quick=True)
    z = mni_points(moved, read_segments(tmp_path / "moved.seg.nrrd")["slab-1"])[:, 2]
    assert (z.min(), z.max()) == pytest.approx(Slab("", 7.0).bounds_mm, abs=0.4)
    assert patient_map(moved) is patient_map(analysis)


def test_the_quick_file_is_smaller_and_holds_the_same_points(segments, analysis, tmp_path, read_segments):
    write_segmentation(analysis, tmp_path / "quick.seg.nrrd", quick=True)
    for name, segment in read_segments(tmp_path / "quick.seg.nrrd").items():
        assert segment.mask.data.size < segments[name].mask.data.size
        np.testing.assert_allclose(points(segment), points(segments[name]), atol=1e-6)


def test_a_field_of_view_that_cuts_the_brain_cuts_the_segments(segments, analysis, tmp_path, read_segments):
    volume = analysis.scan.volume
    scan = replace(analysis.scan, volume=Volume(volume.data[:, :, :25], volume.affine))
    write_segmentation(replace(analysis, scan=scan, normalised=replace(analysis.normalised)), tmp_path / "cut.seg.nrrd")
    np.testing.assert_array_equal(
        read_segments(tmp_path / "cut.seg.nrrd")["raised"].mask.data, segments["raised"].mask.data[:, :, :25]
    )


def test_segments_in_mni_space_are_the_atlas_itself(analysis, tmp_path, read_segments):
    write_segmentation(analysis, tmp_path / "mni.seg.nrrd", space="mni")
    written = read_segments(tmp_path / "mni.seg.nrrd")
    for segment in result_segments(analysis)[3:]:
        np.testing.assert_array_equal(written[segment.id].mask.data, segment.mask)
        np.testing.assert_allclose(written[segment.id].mask.affine, GRID_AFFINE)


def test_colours_and_tags_follow_the_scores(segments):
    for name, score in {"frontal-left": 3, "frontal-right": 1, "slab-1": 3, "slab-2": 2, "slab-3": 1}.items():
        assert (segments[name].colour, segments[name].tags["BAPL.Score"]) == (SCORE_COLOURS[score], str(score))
    tags = segments["frontal-left"].tags
    assert (tags["BAPL.Grade"], tags["BAPL.PhysicianScore"], tags["BAPL.ModelVersion"]) == ("3", "2", "1.0")
    assert "~SCT^83251001^Frontal lobe~SCT^7771000^Left~" in tags["TerminologyEntry"]


def test_every_segment_holds_the_whole_result_whatever_the_comment(segments, exported, analysis):
    assert read_result(exported / "annotations.seg.nrrd") == analysis.result
    assert {decode_result(segment.tags[RESULT_TAG]) for segment in segments.values()} == {analysis.result}


def test_another_programs_segmentation_is_said_to_hold_no_result(tmp_path):
    nrrd.write(str(tmp_path / "other.seg.nrrd"), np.zeros((2, 2, 2), np.uint8), {"Segment0_Tags": "Status:done|"})
    with pytest.raises(BaplError, match="holds no BAPL result"):
        read_result(tmp_path / "other.seg.nrrd")


def test_every_code_is_in_the_dicom_dictionary(analysis):
    known = {
        (code.value, code.scheme_designator, code.meaning.lower())
        for group in (codes.cid7150, codes.cid7151, codes.cid244)
        for code in group.concepts.values()
    }
    for segment in result_segments(analysis):
        for term in filter(None, vars(segment.terminology).values()):
            assert (term.value, term.scheme, term.meaning.lower()) in known
