import tracemalloc

import numpy as np
import pytest
from pydicom import uid

from bapl.errors import RefusedError
from bapl.reading import read_scan
from bapl.reading.acquisition import Timing
from bapl.reading.motion import HeadTracker
from bapl.reading.timing import plan_frames
from bapl.volume import Volume
from support.dicom_series import enhanced, pet_slices, save
from support.scan_files import assert_same_image, moved, scaled, stacked, write_nifti


def plan(tracer, starts, durations, injection=0):
    seconds = [None if minutes is None else [60 * value for value in minutes] for minutes in (starts, durations)]
    return plan_frames([Timing(*seconds, injection)], len(starts or durations), tracer)


@pytest.fixture(scope="module")
def coarse(head):
    return head.binned(8.5)


@pytest.mark.parametrize(
    ("tracer", "starts", "length", "kept"),
    [
        ("fbb", range(0, 120, 10), 10, [90, 100]),
        ("fbb", range(80, 100, 5), 5, [80, 85, 90, 95]),
        ("fbb", [0, 5, 70, 75], 5, [70, 75]),
        ("fbb", [0, 5, 120, 125], 5, [120, 125]),
        ("fbb", [105, 100, 95, 90, 5], 5, [105, 100, 95, 90]),
        ("fbp", range(0, 60, 5), 5, [40, 45, 50, 55]),
        ("pib", range(0, 90, 5), 5, [50, 55, 60, 65]),
        ("pib", [0, 45], 45, [45]),
    ],
)
@pytest.mark.parametrize("durations_known", [True, False])
def test_the_frames_nearest_the_late_window_are_kept(tracer, starts, length, kept, durations_known):
    chosen = plan(tracer, starts, [length] * len(starts) if durations_known else None)
    assert [starts[index] for index in chosen.weights] == kept
    assert (chosen.uptake_minutes, chosen.doubts) == (min(kept), ())


@pytest.mark.parametrize(
    ("tracer", "accepted", "doubted"),
    [("fbb", [45, 90, 130], [0, 40, 140]), ("fbp", [30, 50, 55], [20, 90]), ("fmm", [60, 120], [50, 130])],
)
def test_an_uptake_time_outside_the_label_is_a_doubt(tracer, accepted, doubted):
    assert not any(plan(tracer, [start], [20]).doubts for start in accepted)
    assert all(f"began {start} minutes after" in plan(tracer, [start], [20]).doubts[0] for start in doubted)


def test_an_early_scan_is_a_doubt():
    assert "outside the tracer's window" in plan("fbb", [0, 2, 4], [2, 2, 2]).doubts[0]


@pytest.mark.parametrize(
    "timing",
    [
        Timing([0, 300_000], [300_000, 300_000], -3e6),
        Timing([0, 300], [300, 300], 40_000),
        Timing([0, np.nan], [300, np.inf], np.nan),
        Timing([0, 300, 600], [300, 0, 5], 0),
        Timing([0, 0], [-1, 300], None),
        Timing(),
    ],
)
def test_implausible_timing_counts_as_unknown(timing):
    chosen = plan_frames([timing], 2, "fbb")
    assert (chosen.uptake_minutes, chosen.doubts) == (None, ())
    assert chosen.weights[0] == chosen.weights[1]


def test_a_long_scan_with_no_injection_time_gives_its_end_and_a_doubt():
    chosen = plan("fbb", range(0, 110, 10), [10] * 11, injection=None)
    assert list(chosen.weights) == [9, 10]
    assert "injection time is unknown" in chosen.doubts[0]


def test_a_sidecar_selects_and_weights_the_frames(coarse, tmp_path):
    sidecar = {
        "TracerName": "FBB",
        "InjectionStart": 0,
        "FrameTimesStart": [0, 5400, 6300],
        "FrameDuration": [60, 900, 300],
    }
    frames = stacked([scaled(coarse, 9), scaled(coarse, 0.9), scaled(coarse, 1.3)])
    scan = read_scan(write_nifti(frames, tmp_path / "a.nii.gz", sidecar))
    assert_same_image(scan.volume, coarse)
    assert (scan.identity.frames, scan.identity.frames_used, scan.uptake_minutes, scan.doubts) == (3, 2, 90, ())


@pytest.mark.parametrize("layout", ["one series", "series per frame", "enhanced", "reference times", "over midnight"])
def test_dicom_frames_are_ordered_selected_and_weighted(coarse, tmp_path, layout):
    series_uid, datasets = uid.generate_uid(), []
    for number, (factor, start, duration) in enumerate([(1.3, 105, 5), (9, 0, 1), (0.9, 90, 15)]):
        tags = {"SeriesInstanceUID": series_uid}
        if layout == "series per frame":
            tags = {"SeriesDescription": f"Frame {number}", "SeriesNumber": number}
        if layout == "reference times":
            tags |= {"AcquisitionTime": "100000", "FrameReferenceTime": (start + duration / 2) * 60_000}
        start += 740 if layout == "over midnight" else 0
        datasets += pet_slices(scaled(coarse, factor), start_minutes=start, duration_minutes=duration, **tags)
    if layout == "over midnight":
        for dataset in datasets:
            dataset.RadiopharmaceuticalInformationSequence[0].RadiopharmaceuticalStartTime = "222000"
    save([enhanced(datasets)] if layout == "enhanced" else datasets, tmp_path)
    scan = read_scan(tmp_path)
    assert_same_image(scan.volume, coarse)
    assert (scan.identity.frames, scan.identity.frames_used, scan.uptake_minutes, scan.doubts) == (3, 2, 90, ())


def test_frames_that_differ_in_their_pixels_alone_are_all_kept(coarse, tmp_path):
    for factor in (0.8, 1.2):
        save(pet_slices(scaled(coarse, factor), SeriesInstanceUID="2.25.7"), tmp_path)
    assert read_scan(tmp_path).identity.frames_used == 2


@pytest.mark.parametrize("series_uid", [{"SeriesInstanceUID": "2.25.7"}, {}])
@pytest.mark.parametrize("lost", [0, 5])
def test_a_slice_missing_from_one_frame_is_refused(block, tmp_path, series_uid, lost):
    save(pet_slices(block, start_minutes=90, duration_minutes=10, **series_uid), tmp_path)
    save(pet_slices(block, start_minutes=100, duration_minutes=10, **series_uid), tmp_path)[lost].unlink()
    with pytest.raises(RefusedError, match="Slices are missing"):
        read_scan(tmp_path)


@pytest.mark.parametrize("seed", range(4))
def test_motion_is_measured_to_half_a_millimetre_in_noise(head, seed):
    random = np.random.default_rng(seed)
    shift, degrees = random.uniform(-8, 8, 3), random.uniform(-6, 6, 3)

    def noisy(volume):
        return Volume((volume.data * random.normal(1, 0.2, volume.data.shape)).astype(np.float32), volume.affine)

    tracker = HeadTracker(noisy(head))
    frame = noisy(scaled(moved(head, shift, degrees), 0.8))
    exact = HeadTracker(head).track(moved(head, shift, degrees))
    centre = head.affine @ [*((np.array(head.data.shape) - 1) / 2), 1]
    for motion in (exact, tracker.track(frame)):
        np.testing.assert_allclose((motion.transform @ centre - centre)[:3], shift, atol=0.5)
        angle = np.degrees(np.arccos((np.trace(motion.transform[:3, :3]) - 1) / 2))
        assert angle == pytest.approx(np.linalg.norm(degrees), abs=0.5)


def test_slight_motion_is_corrected_repeatably_and_strong_motion_is_also_a_doubt(head):
    for shift, degrees, doubts in (((2, -2, 1), (2, 0, 0), 0), ((4, 9, -3), (5, 0, 3), 1)):
        frames = stacked([head, moved(head, shift, degrees)])
        scan = read_scan(frames, tracer="fbb")
        assert HeadTracker(head).track(scan.volume).distance_mm < 0.2
        assert [doubt.startswith("The head moved") for doubt in scan.doubts] == [True] * doubts
        assert read_scan(frames).identity.sha256 == scan.identity.sha256


def test_the_head_is_followed_while_a_hot_trunk_stays_still(head):
    def with_trunk(volume):
        trunk = np.zeros((*volume.data.shape[:2], 70), np.float32)
        trunk[3:-3, 10:-10, :55] = head.data.max() / 3
        trunk[8:25, 15:40, 5:30] = head.data.max() * 8
        return Volume(np.concatenate([trunk, volume.data], axis=2), volume.affine)

    assert HeadTracker(with_trunk(head)).track(with_trunk(moved(head, (0, 7, 0)))).distance_mm == pytest.approx(
        7, abs=1
    )


def test_untimed_frames_from_the_whole_uptake_are_a_doubt(coarse):
    scan = read_scan(stacked([scaled(coarse, factor) for factor in (0.1, 2, 1.5, 1)]), tracer="fbb")
    assert "may be early frames" in scan.doubts[0]


def test_frames_of_different_things_are_a_doubt(head):
    other = Volume(head.data.max() - head.data, head.affine)
    assert (
        "differ too much" in read_scan(stacked([head, scaled(other, head.data.mean() / other.data.mean())])).doubts[-1]
    )


def test_an_empty_frame_is_left_out_with_a_doubt(coarse):
    scan = read_scan(stacked([scaled(coarse, 0), coarse]), tracer="fbb")
    assert_same_image(scan.volume, coarse)
    assert scan.doubts == ("Empty frames were left out: 1 of 2.",)


def test_memory_does_not_grow_with_frames(head, tmp_path):
    peaks = []
    for count in (3, 12):
        path = write_nifti(stacked([head] * count), tmp_path / f"{count}.nii")
        tracemalloc.start()
        read_scan(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + head.data.nbytes
