"""Shares one scan's work among the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")

_MAX_THREADS = 8


def in_threads(function: Callable[[Part], Outcome], parts: Sequence[Part]) -> list[Outcome]:
    """Each part is worked alone, so the number of threads changes no bit."""
    if (threads := min(len(parts), _thread_count())) <= 1:
        return [function(part) for part in parts]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, parts))


def _thread_count() -> int:
    """OMP_NUM_THREADS if it is set, so that the workers of a batch do not compete."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() and int(limit) else min(os.cpu_count() or 1, _MAX_THREADS)
