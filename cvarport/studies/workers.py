"""Running independent pieces of a study, with the same results however many workers share them."""

import atexit
import logging
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

import psutil
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for libraries)
from threadpoolctl import ThreadpoolController

from cvarport.studies.cluster import on_cluster

# Below this, the work on one set of stocks is mostly in Python, where threads only take turns.
# The number is a judgement.
PARALLEL_STOCKS = 100
# The waits and counts below are judgements.
# How long to wait for a killed helper to end.
KILL_SECONDS = 5
# The pause between a helper's checks that its parent is alive.
WATCH_SECONDS = 0.5
# Results can be large, so helpers rest while this many for each wait to be used.
MOST_WAITING = 4
REST_SECONDS = 0.005
Result = TypeVar("Result")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """A context in which linear algebra runs on one thread.

    Threads change a matrix product's rounding, and on matrices this small they only slow it.
    """
    limit: AbstractContextManager[Any] = _controller().limit(limits=1)
    return limit


def _call_on_one_thread(function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    with one_thread():
        return function(*arguments)


def run_each(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], jobs: int | None, scheduler: str | None = None
) -> Iterator[Result]:
    """``function(*task)`` for each task, in order: here, in `jobs` processes, or on a Dask cluster."""
    if scheduler:
        return on_cluster(partial(_call_on_one_thread, function), iter(tasks), scheduler)
    if jobs == 1 or len(tasks) <= 1:
        return (_call_on_one_thread(function, task) for task in tasks)
    return _with_helpers(function, tasks, jobs)


def _with_helpers(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], jobs: int | None
) -> Iterator[Result]:
    """Share the tasks between this process and helper processes.

    This process is one of the `jobs`, and never waits for a helper, which may have died or stopped.

    Until a result is in, it does a task that no helper has begun or, if there is none, that very task.
    """
    from joblib import cpu_count

    helpers = _Helpers(function, tasks)
    atexit.register(helpers.stop)  # the caller may never finish this generator
    try:
        for _ in range(min(jobs or cpu_count(), len(tasks)) - 1):
            helpers.start_one()
        for place in range(len(tasks)):
            while place not in helpers.results:
                spare = None if helpers.are_far_ahead else helpers.claim()
                chosen = place if spare is None else spare
                helpers.results[chosen] = _call_on_one_thread(function, tasks[chosen])
            if place == len(tasks) - 1:
                helpers.stop()
            helpers.forget_before(place)
            yield helpers.results.pop(place)
    finally:
        helpers.stop()
        atexit.unregister(helpers.stop)


class _Helpers(Generic[Result]):
    """Processes that each have a pipe, and a thread here, to themselves.

    In a pool they share queues and locks, so one that is killed while it sends a result blocks the rest for ever.
    """

    def __init__(self, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]]) -> None:
        self.results: dict[int, Result] = {}
        self._function = function
        self._tasks = tasks
        self._unclaimed = deque(range(len(tasks)))
        self._processes: list[Any] = []
        self._stopped = False

    @property
    def are_far_ahead(self) -> bool:
        return len(self.results) > MOST_WAITING * len(self._processes)

    def claim(self) -> int | None:
        """The place of a task that nobody has begun."""
        try:
            return self._unclaimed.popleft()
        except IndexError:
            return None

    def forget_before(self, place: int) -> None:
        """Drop the results before this place, which a slow helper may bring after they have been worked out here."""
        for late in [done for done in list(self.results) if done < place]:
            del self.results[late]

    def start_one(self) -> None:
        # Unlike the standard library's, these processes do not run the caller's script again.
        from joblib.externals.loky.backend import get_context

        context = get_context("loky")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, os.getpid()))
        with theirs:
            process.start()
        self._processes.append(process)
        threading.Thread(target=self._feed, args=(ours,), daemon=True).start()

    def stop(self) -> None:
        self._stopped = True
        for process in self._processes:
            if process.is_alive():
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(process.pid).kill()
        for process in self._processes:
            process.join(KILL_SECONDS)

    def _feed(self, helper: Connection) -> None:
        """In a thread: send one helper task after task, and keep its results."""
        place = None
        try:
            _send(helper, self._function)
            helper.recv_bytes()  # it has imported what it needs
            for place in iter(self.claim, None):
                _send(helper, self._tasks[place])
                self.results[place] = pickle.loads(helper.recv_bytes())
                while self.are_far_ahead and not self._stopped:
                    time.sleep(REST_SECONDS)
        except Exception as error:
            # A task that fails will fail again in the main thread, where the caller sees why.
            if place is not None:
                self._unclaimed.appendleft(place)
            if not self._stopped:
                reason = "its process ended" if isinstance(error, EOFError | OSError) else error
                logging.getLogger("cvarport").info("Going on without a helper: %s", reason)
        finally:
            helper.close()


def _send(connection: Connection, value: object) -> None:
    # This can pickle a model that was defined in a script or a notebook.
    from joblib.externals.loky.backend.reduction import dumps

    connection.send_bytes(dumps(value))


def _serve(connection: Connection, parent: int) -> None:
    """In a helper: do the tasks that are sent. It ends at any failure, and leaves it to the parent to report."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    with connection, suppress(Exception):
        function = pickle.loads(connection.recv_bytes())
        _send(connection, None)
        while True:
            _send(connection, _call_on_one_thread(function, pickle.loads(connection.recv_bytes())))


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its helpers, so they watch for that themselves."""
    with suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    os._exit(1)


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
