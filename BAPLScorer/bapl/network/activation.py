"""Class activation maps that are finer than the last feature map."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from bapl.network.card import Backbone
from bapl.slabs import SLICE_PIXELS, SUVR_WINDOW
from bapl.volume import Array

_STRIDE = 32
_SHIFTS = (8, -8)
_SMOOTHING = 11.0
_FADE_SUVR = (0.4, 1.0)
_FADE_BLUR = (0, 4, 4)
# The pixel that the first cell is centred on: padded strides keep it in the corner, and pooling moves it inward.
_FIRST_CENTRE = {"densenet121": 14.0, "resnet50": 0.0, "vgg19": 15.5}


def fine_maps(images: Array, evidence_of: Callable[[Array], Array], backbone: Backbone) -> Array:
    """The mean of each image's map and its mirror image's, because padding makes a network lean to one side."""
    straight, mirrored = np.split(_interleaved(np.concatenate([images, images[..., ::-1]]), evidence_of, backbone), 2)
    return (straight + mirrored[..., ::-1]) / 2


def within_head(slices: Array) -> Array:
    """From 0 in air to 1 in the brain. A cell sees far beyond itself, so evidence spills over the head's edge."""
    return np.interp(ndimage.gaussian_filter(slices * SUVR_WINDOW, _FADE_BLUR), _FADE_SUVR, (0, 1)).astype(np.float32)


def _interleaved(images: Array, evidence_of: Callable[[Array], Array], backbone: Backbone) -> Array:
    """Interleave the coarse maps of four shifted copies of each image, and smooth them onto 224 x 224 pixels."""
    size, margin = images.shape[-1], max(_SHIFTS)
    cells, steps = size // _STRIDE, len(_SHIFTS)
    padded = np.pad(images, ((0, 0), (margin, margin), (margin, margin)))
    windows = [slice(margin - shift, margin - shift + size) for shift in _SHIFTS]
    samples = np.empty((len(images), cells * steps, cells * steps), np.float32)
    for row, rows in enumerate(windows):
        for column, columns in enumerate(windows):
            samples[:, row::steps, column::steps] = evidence_of(np.ascontiguousarray(padded[:, rows, columns]))

    centres = (_FIRST_CENTRE[backbone] + _STRIDE * np.arange(cells)[:, None] - _SHIFTS).ravel()
    pixels = (np.arange(SLICE_PIXELS) + 0.5) * size / SLICE_PIXELS - 0.5
    weights = np.exp(-0.5 * ((pixels[:, None] - centres) / _SMOOTHING) ** 2).astype(np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights @ samples @ weights.T
