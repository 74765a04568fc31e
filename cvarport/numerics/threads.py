"""Sharing out compiled or numpy work, which runs without Python's lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
# The Python between the kernels takes about a quarter of the time, so more would only wait for each other.
MOST_THREADS = 4


def in_threads(function: Callable[[Item], Result], items: Sequence[Item], jobs: int | None) -> list[Result]:
    """The `function` of each item, in order, on up to `jobs` threads. None is one for each core."""
    threads = min(jobs or os.cpu_count() or 1, len(items), MOST_THREADS)
    if threads <= 1:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))
