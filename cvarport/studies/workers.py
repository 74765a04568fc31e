"""Running independent pieces of a study, with the same results however many workers share them."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any, TypeVar

import psutil
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for libraries)
from threadpoolctl import ThreadpoolController

from cvarport.errors import DataError

# Below this, the work on one set of stocks is mostly in Python, where threads only take turns.
PARALLEL_STOCKS = 100
CLUSTER_WAIT_SECONDS = 10
WATCH_SECONDS = 0.5
Result = TypeVar("Result")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """Threads change a matrix product's rounding, and on matrices this small they only slow it."""
    limit: AbstractContextManager[Any] = _controller().limit(limits=1)
    return limit


def _call_on_one_thread(function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    with one_thread():
        return function(*arguments)


def _end_with(parent: int) -> None:
    """In a worker. A parent that is killed cannot stop it, so it watches for that itself."""

    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(WATCH_SECONDS)
        os._exit(1)

    if parent != os.getpid():
        threading.Thread(target=watch, daemon=True).start()


def run_each(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], jobs: int | None, scheduler: str | None = None
) -> Iterator[Result]:
    """``function(*task)`` for each task, in order: here, in `jobs` processes, or on a Dask cluster."""
    if scheduler:
        return _on_cluster(function, iter(tasks), scheduler)
    if jobs == 1 or len(tasks) <= 1:
        return (_call_on_one_thread(function, task) for task in tasks)
    return _with_helpers(function, tasks, jobs)


def _with_helpers(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], jobs: int | None
) -> Iterator[Result]:
    """This process is one of the `jobs`. While it waits for a result, it does a task that no helper has begun."""
    from joblib.externals import loky

    helpers = min(jobs or loky.cpu_count(), len(tasks)) - 1
    if not helpers:
        yield from run_each(function, tasks, 1)
        return
    pool = loky.get_reusable_executor(helpers, initializer=_end_with, initargs=(os.getpid(),))
    futures = {place: pool.submit(_call_on_one_thread, function, task) for place, task in enumerate(tasks)}
    taken_back = (place for place in range(len(tasks)) if place in futures and futures[place].cancel())
    done_here: dict[int, Result] = {}
    try:
        for place in range(len(tasks)):
            while not futures[place].done() and (spare := next(taken_back, None)) is not None:
                done_here[spare] = _call_on_one_thread(function, tasks[spare])
            result = done_here.pop(place) if place in done_here else futures[place].result()
            del futures[place]
            yield result
    finally:
        if futures:
            pool.shutdown(kill_workers=True)


def share_between_threads(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], jobs: int | None, stocks: int
) -> Iterator[Result]:
    """As `run_each`, for tasks on one set of stocks. Starting processes would take longer than most of them."""
    if jobs == 1 or len(tasks) <= 1 or stocks < PARALLEL_STOCKS:
        return (function(*task) for task in tasks)
    from joblib import Parallel, delayed

    pool = Parallel(n_jobs=jobs or -1, backend="threading", return_as="generator", batch_size=1)
    results: Iterator[Result] = pool(delayed(function)(*task) for task in tasks)
    return results


def _on_cluster(function: Callable[..., Result], tasks: Iterator[tuple[Any, ...]], address: str) -> Iterator[Result]:
    try:
        from distributed import Client
    except ImportError:
        raise DataError('--scheduler needs Dask. Run: pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=CLUSTER_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"The Dask scheduler at {address} could not be reached: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CLUSTER_WAIT_SECONDS)
        except TimeoutError:
            raise DataError(f"The Dask scheduler at {address} has no workers.") from None
        # Each task carries its own data, so only enough are sent to keep the workers busy.
        running: deque[Any] = deque()
        for task in tasks:
            running.append(client.submit(_call_on_one_thread, function, task, pure=False))
            if len(running) > 3 * sum(client.nthreads().values()):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
