"""A pydicom decoder plugin for lossless JPEG, the usual compression in archives, which pydicom cannot decode alone.

SimpleITK can, so no further package is needed. It reads only files: each image goes through a temporary one that
holds the pixels and no other tag.
"""

import tempfile
from pathlib import Path

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

DECODER_DEPENDENCIES = {uid.JPEGLossless: ("SimpleITK",), uid.JPEGLosslessSV1: ("SimpleITK",)}


def register() -> None:
    for syntax in DECODER_DEPENDENCIES:
        if not (decoder := get_decoder(syntax)).is_available:
            decoder.add_plugin("simpleitk", (__name__, "decode"))


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode(encoded: bytes, runner: DecodeRunner) -> bytes:
    import SimpleITK as sitk

    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = runner.transfer_syntax
    image.SOPClassUID, image.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
    image.Rows, image.Columns = runner.rows, runner.columns
    image.SamplesPerPixel, image.PhotometricInterpretation = 1, "MONOCHROME2"
    image.BitsAllocated, image.BitsStored = runner.bits_allocated, runner.bits_stored
    image.HighBit, image.PixelRepresentation = runner.bits_stored - 1, runner.pixel_representation
    image.add_new("PixelData", "OB", encapsulate([encoded]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "image.dcm"
        image.save_as(path, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO")).tobytes()
