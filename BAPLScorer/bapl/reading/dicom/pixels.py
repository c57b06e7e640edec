"""The values of DICOM slices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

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


def read_slices(store: Store, slices: Sequence[Slice], grid: Grid) -> Array:
    """Indexed [column, row, slice], each slice rescaled by its own slope."""
    volume = np.empty((len(slices), grid.rows, grid.columns), np.float32)
    places_by_file = defaultdict(list)
    for place in sorted(range(len(slices)), key=lambda place: slices[place].index_in_file or 0):
        places_by_file[slices[place].file].append(place)
    with quiet_pydicom(), refusing_damage("A DICOM file of the series"):
        for file, places in places_by_file.items():
            indices = [index for place in places if (index := slices[place].index_in_file) is not None]
            for place, stored in zip(places, _stored_pixels(store, file, indices), strict=True):
                slope = slices[place].slope
                np.multiply(stored, 1.0 if slope is None else slope, out=volume[place], dtype=np.float64)
                if slices[place].intercept:
                    volume[place] += slices[place].intercept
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
