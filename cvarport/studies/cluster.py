"""Running tasks on a Dask cluster, without waiting for ever on one that has gone."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, TypeVar

from cvarport.errors import DataError

# These figures are judgements.
# How long to wait to connect, to close, or for a first worker to join.
CLUSTER_WAIT_SECONDS = 10
# How long to wait for a result before checking on the cluster, and for the answer to that check.
CLUSTER_SILENCE_SECONDS = 60
# The pause between looks for a worker.
POLL_SECONDS = 0.5
# Tasks sent ahead for each of the cluster's threads. More keeps the workers busier, and holds more data in memory.
TASKS_A_THREAD = 3
Result = TypeVar("Result")


def on_cluster(function: Callable[..., Result], tasks: Iterator[tuple[Any, ...]], address: str) -> Iterator[Result]:
    """``function(task)`` for each task, in order, on the cluster whose scheduler is at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise DataError('--scheduler needs Dask. Run: pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=CLUSTER_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"The Dask scheduler at {address} could not be reached: {error}") from None
    try:
        # Each task carries its own data, so only enough are sent to keep the workers busy.
        running: deque[Any] = deque()
        for task in tasks:
            threads = _threads_of(client, address)
            running.append(client.submit(function, task, pure=False))
            if len(running) > TASKS_A_THREAD * threads:
                yield _result_of(running.popleft(), client, address)
        while running:
            yield _result_of(running.popleft(), client, address)
    finally:
        with suppress(TimeoutError):
            client.close(timeout=CLUSTER_WAIT_SECONDS)


def _threads_of(client: Any, address: str) -> int:
    """How many threads the cluster's workers have. If there are no workers, they get a while to join."""
    deadline = time.monotonic() + CLUSTER_WAIT_SECONDS
    while True:
        try:
            threads: dict[str, int] = client.nthreads(callback_timeout=CLUSTER_SILENCE_SECONDS)
        # A client that has lost its scheduler has None in its place.
        except (OSError, AttributeError):
            raise DataError(f"The Dask scheduler at {address} has stopped answering.") from None
        if threads:
            return sum(threads.values())
        if time.monotonic() > deadline:
            raise DataError(f"The Dask scheduler at {address} has no workers.")
        time.sleep(POLL_SECONDS)


def _result_of(future: Any, client: Any, address: str) -> Any:
    """Wait for one task.

    A task may take any time, but only while there are workers. The scheduler drops those that fall silent.
    """
    from distributed import KilledWorker

    while True:
        try:
            return future.result(timeout=CLUSTER_SILENCE_SECONDS)
        except (CancelledError, KilledWorker) as error:
            raise DataError(f"The Dask cluster at {address} lost a task: {error}") from None
        except TimeoutError:
            if future.status == "error":
                raise  # the task's own
            _threads_of(client, address)
