"""Keeps the linear algebra of scoring on one thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are small: threads gain nothing, spin for seconds on a busy computer, and reorder the sums."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController  # Slicer opens the module before this is installed

    return ThreadpoolController()
