"""The refits to be done, and running them: side by side, and from checkpoints where they are already done."""

import logging
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import pandas as pd

from cvarport.errors import CvarportError, DataError
from cvarport.market.cleaning.period import LEAD_IN
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.studies.backtest.decisions import Books, Decided, decide_date
from cvarport.studies.backtest.refit import Refit, Task, refit
from cvarport.studies.backtest.strategies import Silent
from cvarport.studies.inputs import Inputs
from cvarport.studies.settings import BacktestSettings
from cvarport.studies.workers import run_each

# A backtest needs over this many days after its first window: about a month, which is a judgement.
FEWEST_TEST_DAYS = 20
# Unless --jobs is set, fewer refits run in this process, as starting others takes time. The number is a judgement.
FEWEST_PARALLEL_REFITS = 8


class Checkpoints(Protocol):
    """Where finished refits are kept. A dict will do."""

    def get(self, key: str, /) -> Any: ...

    def __setitem__(self, key: str, refit: Any, /) -> None: ...


def plan_tasks(
    prices: Prices,
    known: Returns,
    settings: BacktestSettings,
    portfolios: list[str],
    inputs: Inputs,
) -> dict[pd.Timestamp, Task]:
    """The task of each decision date. `known` is the returns as each was known on its own day."""
    dates = known.dates
    first = settings.warm_up if settings.window == "expanding" else settings.window
    if len(dates) <= first + FEWEST_TEST_DAYS:
        raise DataError(
            f"The history is too short: {len(dates):,} trading days, and a backtest needs {first:,} to fit on and over "
            f"{FEWEST_TEST_DAYS} to test on. Use more data or a smaller --window."
        )
    tasks = {}
    drivers = [name for name in settings.every_driver if name not in (settings.index, *settings.hedge)]
    rows = _decision_rows(dates, first, settings)
    for row, following in pairwise([*rows, len(dates) - 1]):
        start = dates[0] if settings.window == "expanding" else dates[row - first]
        ahead = known.days(row + 1, following + 1)
        period = settings.model_copy(update={"start": start.date(), "end": dates[row].date()})
        past = prices.between(start - LEAD_IN, dates[row]).as_at_first_close(drivers)
        tasks[dates[row]] = Task(past, ahead, period, portfolios, inputs)
    return tasks


def _decision_rows(dates: pd.DatetimeIndex, first: int, settings: BacktestSettings) -> list[int]:
    """The places in `dates` of the decisions, from `first` on."""
    if isinstance(settings.rebalance, int):
        return list(range(first, len(dates) - 1, settings.rebalance))
    frequency = "M" if settings.rebalance == "monthly" else "Q"
    periods = dates.to_period(frequency)
    ends = np.flatnonzero(periods[:-1] != periods[1:])
    rows: list[int] = ends[ends >= first].tolist()
    if not rows or len(dates) <= rows[0] + FEWEST_TEST_DAYS:
        raise DataError(
            f"The history is too short for --rebalance {settings.rebalance}: no period ends after the first window "
            f"with {FEWEST_TEST_DAYS} days to test on."
        )
    return rows


class Schedule:
    """Each date's decisions in turn: from checkpoints while there are any, and then from refits run side by side."""

    def __init__(
        self, tasks: list[Task], rivals: Mapping[str, Any], settings: BacktestSettings, checkpoints: Checkpoints
    ) -> None:
        self._tasks = tasks
        self._settings = settings
        self._rivals = rivals
        self._store = checkpoints
        self._done = 0
        self._refits: Iterator[Refit | CvarportError] | None = None

    def next(self, books: Books, silent: Silent) -> Decided:
        """The decisions of the next date, for strategies that hold these `books`."""
        task = self._tasks[self._done]
        key = task.fingerprint(books, silent)
        decided: Decided | None = None
        if self._refits is None:
            decided = self._store.get(key)
        if decided is None:
            if self._refits is None:
                self._refits = self._start_refits()
            decided = decide_date(task, next(self._refits), books, silent, self._rivals)
            self._store[key] = decided
        self._done += 1
        return decided

    def _start_refits(self) -> Iterator[Refit | CvarportError]:
        if self._done:
            logging.getLogger("cvarport").info(
                "Resuming: %d of %d refits are already done", self._done, len(self._tasks)
            )
        pending = [(task,) for task in self._tasks[self._done :]]
        default_jobs = None if len(pending) >= FEWEST_PARALLEL_REFITS else 1
        jobs = self._settings.jobs or default_jobs
        return run_each(refit, pending, jobs, self._settings.scheduler)
