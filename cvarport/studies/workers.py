"""Running independent pieces of a study, with the same results however many processes share them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for libraries)
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """Threads change a matrix product's rounding, and on matrices this small they only slow it."""
    return _controller().limit(limits=1)


def _call_on_one_thread(function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    with one_thread():
        return function(*arguments)


def run_each(function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]], jobs: int | None) -> Iterator[Result]:
    """``function(*task)`` for each task, in order."""
    if jobs == 1:
        return (_call_on_one_thread(function, task) for task in tasks)
    from joblib import Parallel, delayed

    pool = Parallel(n_jobs=jobs or -1, return_as="generator", batch_size=1, max_nbytes=None)
    return pool(delayed(_call_on_one_thread)(function, task) for task in tasks)
