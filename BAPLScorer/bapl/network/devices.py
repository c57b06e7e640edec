"""Chooses between the CPU and CUDA without paying for torch's import on a machine that has no use for it."""

import ctypes
import sys
from functools import cache
from importlib.util import find_spec

from bapl.errors import BaplError

DEVICES = ("auto", "cpu", "cuda")


def choose_device(choice: str) -> str:
    """'cpu' or 'cuda'."""
    if choice not in DEVICES:
        raise BaplError(f"Unknown device '{choice}'. Give {', '.join(DEVICES)}.")
    if choice == "cpu":
        return choice
    obstacle = _obstacle_to_cuda()
    if obstacle and choice == "cuda":
        raise BaplError(f"CUDA cannot be used: {obstacle}. Choose the device 'cpu'.")
    return "cpu" if obstacle else "cuda"


@cache
def _obstacle_to_cuda() -> str | None:
    if not _driver_has_device():
        return "no NVIDIA driver with a device was found"
    if not (find_spec("torch") and find_spec("torchvision")):
        return "torch and torchvision are not installed"
    import torch

    if not torch.cuda.is_available():
        return "the installed torch was built without it or needs a newer driver"
    try:
        torch.ones(1, device="cuda").sum().item()
    except RuntimeError:
        return "the device is busy, full or not supported by the installed torch"
    return None


def _driver_has_device() -> bool:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0
