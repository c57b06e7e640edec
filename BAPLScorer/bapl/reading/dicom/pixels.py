"""The values of DICOM slices."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import groupby

import numpy as np
from pydicom.pixels import get_decoder, iter_pixels
from pydicom.pixels.decoders.base import Decoder
from pydicom.tag import Tag
from pydicom.uid import UID

from bapl.errors import RefusedError
from bapl.reading.damage import refusing_damage
from bapl.reading.dicom import lossless_jpeg
from bapl.reading.dicom.series import Grid, Slice
from bapl.reading.dicom.store import Store, quiet_pydicom, read_dataset
from bapl.volume import Array

_PIXEL_TAGS = [
    Tag(keyword)
    for keyword in (
        "SamplesPerPixel",
        "PhotometricInterpretation",
        "NumberOfFrames",
        "Rows",
        "Columns",
        "BitsAllocated",
        "BitsStored",
        "PixelRepresentation",
        "FloatPixelData",
        "DoubleFloatPixelData",
        "PixelData",
    )
]

lossless_jpeg.register()


def read_volumes(store: Store, frames: Sequence[Sequence[Slice]], grid: Grid) -> Iterator[Array]:
    """Each frame in turn, indexed [column, row, slice]. A multi-frame file is opened and parsed only once."""
    orders = [
        sorted(enumerate(frame), key=lambda entry: (entry[1].file, entry[1].index_in_file or 0)) for frame in frames
    ]
    runs = groupby((image for order in orders for _, image in order), key=lambda image: image.file)
    images = (
        stored
        for file, run in runs
        for stored in _stored_pixels(store, file, [i.index_in_file for i in run if i.index_in_file is not None])
    )
    with closing(images):
        for order in orders:
            yield _rescaled(order, images, grid)


def _rescaled(order: list[tuple[int, Slice]], images: Iterator[Array], grid: Grid) -> Array:
    volume = np.empty((len(order), grid.rows, grid.columns), np.float32)
    with quiet_pydicom(), refusing_damage("A DICOM file of the series"):
        for place, image in order:
            np.multiply(next(images), 1.0 if image.slope is None else image.slope, out=volume[place], dtype=np.float64)
            if image.intercept:
                volume[place] += image.intercept
    return volume.T


def _stored_pixels(store: Store, file: str, indices: list[int]) -> Iterator[Array]:
    is_multi_frame = bool(indices)
    with store.open(file) as stream:
        dataset = read_dataset(stream, stop_before_pixels=is_multi_frame, specific_tags=_PIXEL_TAGS)
        syntax = dataset.file_meta.TransferSyntaxUID
        decoder = _decoder(syntax)
        if not is_multi_frame:
            yield decoder.as_array(dataset)[0]
        else:
            stream.seek(0)
            source = read_dataset(stream) if syntax.is_deflated else stream  # only a stream is read piecemeal
            yield from iter_pixels(source, indices=indices, raw=True)


def _decoder(syntax: UID) -> Decoder:
    with suppress(NotImplementedError):
        if (decoder := get_decoder(syntax)).is_available:
            return decoder
    raise RefusedError(
        f"The DICOM files use a compression that cannot be read ({syntax.name}). Export them uncompressed."
    )
