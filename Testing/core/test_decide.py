import numpy as np
import pytest

from bapl.decide import centiloid_doubts, regional_doubts, vote_doubts
from bapl.measure import regional_score
from bapl.result import NetworkRead, RegionRead
from bapl.slabs import DEFAULT_SLABS
from bapl.tracers import TRACERS
from bapl.voting import deciding_slab, vote


def read(*slabs, confidence=0.9):
    rows = [np.where(np.eye(3)[[int(grade) - 1 for grade in slab]], confidence, (1 - confidence) / 2) for slab in slabs]
    votes = tuple(vote(slab, probabilities) for slab, probabilities in zip(DEFAULT_SLABS, rows, strict=False))
    winner = deciding_slab(votes)
    return NetworkRead(winner.grade, winner.probabilities, votes, "coronal", "cpu")


@pytest.mark.parametrize(("slices", "grade"), [("11111133333", 1), ("11112333333", 3), ("11111233333", 2)])
def test_a_slab_takes_the_median_of_its_slices(slices, grade):
    assert read(slices).grade == grade


def test_the_highest_slab_decides():
    assert read("1" * 11, "2" * 11, "1" * 11).grade == 2


@pytest.mark.parametrize(
    ("slabs", "between"),
    [
        (["1" * 11, "11111111122"], None),
        (["1" * 11, "11111122222"], "1 and 2"),
        (["1" * 11, "11111222222"], "1 and 2"),
        (["2" * 11, "11111222222"], None),
        (["2" * 11, "22222223333"], "2 and 3"),
        (["3" * 11, "22222333333"], None),
    ],
)
def test_a_vote_is_close_only_where_it_could_change_the_grade(slabs, between):
    expected = [f"The slices' vote between grades {between} is close."] if between else []
    assert list(vote_doubts(read(*slabs))) == expected


def test_a_unanimous_but_unsure_vote_is_close():
    assert list(vote_doubts(read("1" * 11, confidence=0.5)))


@pytest.mark.parametrize(
    ("grade", "centiloid", "words"),
    [
        (1, 9.9, ""),
        (1, 10, "intermediate"),
        (3, 30, "intermediate"),
        (3, 30.1, ""),
        (1, 31, "positive (31)"),
        (2, 4, "negative (4)"),
        (2, 9.6, "negative (9.6)"),
        (2, -0.3, "negative (0)"),
        (1, 30.4, "positive (30.4)"),
    ],
)
def test_centiloid_is_weighed_against_the_network(grade, centiloid, words):
    doubts = "".join(centiloid_doubts(grade, centiloid))
    assert words in doubts if words else not doubts


def test_a_raised_region_that_the_slabs_missed_is_named():
    regions = (RegionRead("frontal", "left", 1.0, 0.0, 1), RegionRead("parietal", "right", 1.3, 0.3, 2))
    assert "right parietal" in next(regional_doubts(1, regions))
    assert not list(regional_doubts(2, regions))
    assert "no region's measured score is above 2" in next(regional_doubts(3, regions))


def test_regional_scores_follow_the_raised_share():
    assert [regional_score(share) for share in (0, 0.149, 0.15, 0.499, 0.5, 1)] == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("tracer", "suvr", "centiloid"),
    [("fbb", 1.5, 75.2), ("fbp", 1.5, 80.8), ("fmm", 1.5, 60.97), ("nav", 2.202, 100), ("pib", 2.076, 100)],
)
def test_the_standard_equations(tracer, suvr, centiloid):
    assert TRACERS[tracer].centiloid(suvr) == pytest.approx(centiloid)
