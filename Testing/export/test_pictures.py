from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from bapl.export import pictures
from bapl.export.colours import OUTLINE_COLOURS
from bapl.volume import Volume


def showing(analysis, data):
    measurement = analysis.normalised.measurement
    measurement = replace(measurement, suvr_image=Volume(data.astype(np.float32), measurement.suvr_image.affine))
    return replace(analysis, normalised=replace(analysis.normalised, measurement=measurement))


def bright_centre(picture):
    """From 0 to 1, across and down, of what is white below the side marks."""
    grey = np.array(picture.convert("L"))
    grey[: picture.height // 10] = 0
    return np.argwhere(grey > 245).mean(axis=0)[::-1] / picture.size


def ink(picture):
    mark = picture.convert("L").point(lambda grey: 255 * (grey > 128))
    return np.array(mark.crop(mark.getbbox()).resize((12, 16)), float)


def test_the_patients_left_is_drawn_on_the_right_and_the_front_on_top(analysis):
    for picture in (pictures.axial_picture(analysis), pictures.slab_picture(analysis)):
        assert bright_centre(picture)[0] > 0.6
    assert bright_centre(pictures.axial_picture(analysis))[1] < 0.3


def test_the_vertex_is_on_top_of_a_coronal_picture(analysis):
    data = np.zeros_like(analysis.normalised.measurement.suvr_image.data)
    data[:, :, 60:70] = 5
    assert bright_centre(pictures.slab_picture(showing(analysis, data)))[1] == pytest.approx(26 / 91, abs=0.01)


def test_r_is_marked_on_the_left_and_l_on_the_right(analysis):
    blank = showing(analysis, np.zeros_like(analysis.normalised.measurement.suvr_image.data))
    letters = {letter: Image.new("L", (60, 60)) for letter in "RL"}
    for letter, image in letters.items():
        ImageDraw.Draw(image).text((5, 5), letter, 255, ImageFont.load_default(40))
    for picture in (pictures.axial_picture(blank, height=600), pictures.slab_picture(blank, height=600)):
        halves = [picture.crop((left, 0, left + picture.width // 2, 100)) for left in (0, picture.width // 2)]
        marks = [min(letters, key=lambda name: np.abs(ink(letters[name]) - ink(half)).sum()) for half in halves]
        assert marks == ["R", "L"]


def test_white_matter_sets_the_grey_scale_and_a_hot_spot_does_not(analysis):
    data = np.full_like(analysis.normalised.measurement.suvr_image.data, 1.9)
    data[:5] = 50
    picture = pictures.axial_picture(showing(analysis, data))
    assert picture.getpixel((100, 128)) == pytest.approx((204,) * 3, abs=1)


def test_the_registration_picture_draws_every_outline(analysis):
    drawn = {colour for _, colour in pictures.registration_picture(analysis).getcolors(1 << 20)}
    assert set(OUTLINE_COLOURS.values()) <= drawn
