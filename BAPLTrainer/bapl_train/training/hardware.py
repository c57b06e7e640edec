"""What makes this machine train fastest."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from bapl.errors import BaplError

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # from glibc's malloc.h


def fastest_precision(device: str) -> torch.dtype:
    """A 16-bit type only where the hardware computes in it: emulated, it is slower than float32."""
    if device == "cuda":
        if torch.cuda.get_device_capability()[0] >= 8:
            return torch.bfloat16
        return torch.float16 if hasattr(torch.amp, "GradScaler") else torch.float32
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if native and torch.backends.mkldnn.is_available() else torch.float32


@contextmanager
def tuned_for_training() -> Iterator[None]:
    benchmark, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        # Cutting slices is too small a job for numpy's threads, which would spin against torch's.
        with threadpool_limits({"libopenblas": 1, "libscipy_openblas": 1}), _keeping_freed_memory():
            yield
    except torch.cuda.OutOfMemoryError as error:
        raise BaplError("The GPU ran out of memory. Give a smaller --batch-size, or --device cpu.") from error
    finally:
        torch.backends.cudnn.benchmark = benchmark


@contextmanager
def _keeping_freed_memory() -> Iterator[None]:
    """glibc hands every large tensor back to the system, and faulting it in again takes up to a fifth of a step."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_MAX, 0)
    libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        for option, usual in ((_MMAP_MAX, 2**16), (_MMAP_THRESHOLD, 2**25), (_TRIM_THRESHOLD, 2**26)):
            libc.mallopt(option, usual)
        libc.malloc_trim(0)
