import numpy as np
import pytest

from bapl.atlas import GRID_AFFINE
from bapl.registration import MniTransform
from bapl.registration.priors import grey_and_white, load_priors, with_the_rest
from bapl.registration.segment import log_priors, segment
from bapl.registration.steps import unchecked_fit
from bapl.registration.template import fine_template
from bapl.registration.tissue_warp import SHARE_OF_THE_WAY, WARP_TERMS, warp_to_priors
from bapl.volume import Volume
from bapl_train.simulation import simulate_subject
from bapl_train.simulation.anatomy import HEAD_AFFINE
from bapl_train.simulation.label_maps import anatomy_from, find_label_maps

UNMOVED = MniTransform(np.eye(4), np.zeros((3, *WARP_TERMS)))


def brain_points():
    return fine_template().points[fine_template().depth_mm == 0]


def moves_for(shift_mm, amount=1.0):
    """For a brain that is the priors themselves, shifted, with `amount` times their grey matter."""
    grey, white = (Volume(shares, GRID_AFFINE).sample(fine_template().points - shift_mm) for shares in load_priors())
    tissues = with_the_rest(np.stack([grey, white])) * np.reshape([amount, 1, 1], (3, 1, 1, 1))
    return warp_to_priors(tissues / tissues.sum(axis=0), UNMOVED).to_patient(brain_points()) - brain_points()


def test_the_warp_goes_its_share_of_the_way_to_shifted_tissues():
    shift = np.array([1.5, -2.0, 1.0])
    assert moves_for(shift).mean(axis=0) == pytest.approx(SHARE_OF_THE_WAY * shift, abs=0.15)


def test_less_grey_matter_everywhere_is_no_reason_to_move():
    assert np.linalg.norm(moves_for(np.zeros(3), amount=0.6), axis=1).mean() < 0.15


def test_the_segmenter_knows_an_unseen_brains_tissues_better_than_the_priors_do(real_data):
    subject = simulate_subject(5, 1, anatomy=anatomy_from(find_label_maps(real_data / "anatomy")[3]))
    fit = unchecked_fit(subject.volume)
    points = subject.pose.to_mni(fit.transform.to_patient(fit.template.points))
    tissues = grey_and_white(subject.anatomy.tissues) / 255
    truth = np.stack([Volume(shares, HEAD_AFFINE).blurred(3.5).sample(points) for shares in tissues])
    found, expected = (
        np.abs(shares[:2] - truth)[:, fit.template.depth_mm == 0].mean()
        for shares in (segment(fit), np.exp(log_priors()))
    )
    assert found < 0.8 * expected
