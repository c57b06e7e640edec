"""Tries a compressed stream before a library that would trust it blindly."""

from typing import IO

from isal import isal_zlib

_PIECE_BYTES = 1 << 20
RAW_DEFLATE, ZLIB_OR_GZIP = -15, 47


def inflated_size(stream: IO[bytes], wrapping: int, limit: int) -> int:
    """Counts no further than just past `limit`, in constant memory. Raises if the stream is cut short or corrupt."""
    inflater = isal_zlib.decompressobj(wrapping)
    size = 0
    while not inflater.eof and size <= limit:
        compressed = inflater.unconsumed_tail or stream.read(_PIECE_BYTES)
        piece = inflater.decompress(compressed, _PIECE_BYTES)
        if not compressed and not piece and not inflater.eof:
            raise EOFError
        size += len(piece)
    return size
