"""The refits to be done, and running them: side by side, and from checkpoints where they are already done."""

import logging
from collections.abc import Iterator
from typing import Any, Protocol

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.cleaning.period import LEAD_IN
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.studies.backtest.refit import Refit, Task, refit
from cvarport.studies.inputs import Inputs
from cvarport.studies.settings import BacktestSettings
from cvarport.studies.workers import run_each

FEWEST_TEST_DAYS = 20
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
    given: Inputs,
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
    for row in range(first, len(dates) - 1, settings.rebalance):
        start = dates[0 if settings.window == "expanding" else row - first]
        ahead = known.days(row + 1, row + 1 + settings.rebalance)
        period = settings.model_copy(update={"start": start.date(), "end": dates[row].date()})
        past = prices.between(start - LEAD_IN, dates[row])
        tasks[dates[row]] = Task(past, ahead, period, portfolios, given)
    return tasks


def refit_all(tasks: list[Task], settings: BacktestSettings, checkpoints: Checkpoints) -> Iterator[Refit]:
    # No fingerprint can tell whether a caller's own model is still the same.
    store: Checkpoints = {} if settings.own_models else checkpoints
    keys = [task.fingerprint() for task in tasks]
    saved = [store.get(key) for key in keys]
    pending = [(task,) for task, result in zip(tasks, saved, strict=True) if result is None]
    if 1 < len(tasks) > len(pending):
        logging.getLogger("cvarport").info(
            "Resuming: %d of %d refits are already done", len(tasks) - len(pending), len(tasks)
        )
    jobs = settings.jobs or (None if len(pending) >= FEWEST_PARALLEL_REFITS else 1)
    fresh = run_each(refit, pending, jobs, settings.scheduler)
    for key, result in zip(keys, saved, strict=True):
        if result is None:
            store[key] = result = next(fresh)
        yield result
