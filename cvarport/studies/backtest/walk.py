"""The decisions and forecasts, date by date. Nothing here sees the future."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from cvarport.arrays import Floats
from cvarport.errors import CvarportError, DataError, InfeasibleError
from cvarport.market.cleaning import LEAD_IN
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.progress import progress_bar
from cvarport.studies.backtest.refit import BASELINES, EQUAL_WEIGHT, Refit, Strategy, Task, refit, strategies
from cvarport.studies.settings import BacktestSettings
from cvarport.studies.workers import run_each

FEWEST_TEST_DAYS = 20
FEWEST_PARALLEL_REFITS = 8
log = logging.getLogger("cvarport")


class Checkpoints(Protocol):
    """Where finished refits are kept. A dict will do."""

    def get(self, key: str, /) -> Any: ...

    def __setitem__(self, key: str, refit: Any, /) -> None: ...


@dataclass(eq=False)
class Walk:
    """`targets` are the weights decided on each date. A forecast is (days, 2): each following day's VaR and CVaR."""

    targets: dict[pd.Timestamp, dict[Strategy, pd.Series]] = field(default_factory=dict)
    forecasts: dict[Strategy, list[Floats]] = field(default_factory=dict)
    own_forecasts: dict[str, list[Floats]] = field(default_factory=dict)
    events: list[dict[str, object]] = field(default_factory=list)
    solved: set[Strategy] = field(default_factory=set)


def walk_forward(
    prices: Prices, known: Returns, settings: BacktestSettings, expected: pd.Series | None, checkpoints: Checkpoints
) -> Walk:
    """`known` is the returns as each was known on its own day."""
    dates, first = known.dates, settings.warm_up if settings.window == "expanding" else settings.window
    if len(dates) <= first + FEWEST_TEST_DAYS:
        raise DataError(
            f"The history is too short: {len(dates):,} trading days, and a backtest needs {first:,} to fit on and over "
            f"{FEWEST_TEST_DAYS} to test on. Use more data or a smaller --window."
        )
    rows = range(first, len(dates) - 1, settings.rebalance)

    def task_at(row: int) -> Task:
        start = dates[0 if settings.window == "expanding" else row - first]
        ahead = known.days(row + 1, row + 1 + settings.rebalance)
        period = settings.model_copy(update={"start": start.date(), "end": dates[row].date()})
        return Task(prices.between(start - LEAD_IN, dates[row]), ahead, period, expected)

    walk, drifted, errors = Walk(), dict[Strategy, pd.Series](), list[CvarportError]()
    tasks = [task_at(row) for row in rows]
    independent = None if settings.counts_trades else _refit_all(tasks, settings, checkpoints)
    for task, row in zip(progress_bar(tasks, "Refits"), rows, strict=True):
        # Limits on trading tie each decision to the one before, so those refits cannot run side by side.
        result = next(independent or _refit_all([replace(task, current=drifted)], settings, checkpoints))
        errors += result.errors.values()
        kept = next(reversed(walk.targets.values()), {}) | drifted
        _record(walk, dates[row], result, kept, task)
        if settings.counts_trades and walk.targets:
            growth = np.exp(task.ahead.log.sum())
            values = {key: weights * growth[weights.index] for key, weights in walk.targets[dates[row]].items()}
            drifted = {key: value / value.sum() for key, value in values.items() if key in walk.solved}
    if not walk.solved - set(BASELINES):
        raise next((error for error in reversed(errors) if isinstance(error, InfeasibleError)), errors[-1])
    return walk


def _refit_all(tasks: list[Task], settings: BacktestSettings, checkpoints: Checkpoints) -> Iterator[Refit]:
    keys = [task.fingerprint() for task in tasks]
    saved = [checkpoints.get(key) for key in keys]
    pending = [(task,) for task, result in zip(tasks, saved, strict=True) if result is None]
    if 1 < len(tasks) > len(pending):
        log.info("Resuming: %d of %d refits are already done", len(tasks) - len(pending), len(tasks))
    jobs = settings.jobs or (None if len(pending) >= FEWEST_PARALLEL_REFITS else 1)
    fresh = run_each(refit, pending, jobs, settings.scheduler)
    for key, result in zip(keys, saved, strict=True):
        if result is None:
            checkpoints[key] = result = next(fresh)
        yield result


def _record(walk: Walk, date: pd.Timestamp, result: Refit, kept: dict[Strategy, pd.Series], task: Task) -> None:
    def note(strategy: Strategy, event: str, detail: str) -> None:
        walk.events.append(
            {"date": date, "model": strategy[0], "portfolio": strategy[1], "event": event, "detail": detail}
        )

    if result.outlook is None and not walk.targets:
        note(("all", "all"), "not_started", str(result.errors[EQUAL_WEIGHT]))
        return
    blank = np.full((len(task.ahead.dates), 2), np.nan)
    targets = walk.targets[date] = {}
    for strategy in strategies(task.settings):
        if error := result.errors.get(strategy):
            action = "previous weights kept" if strategy in walk.solved else "equal weights held until one succeeds"
            note(strategy, "refit_failed", f"{action}: {error}")
            targets[strategy] = kept[strategy] if strategy in walk.solved else (kept | result.weights)[EQUAL_WEIGHT]
        else:
            targets[strategy] = result.weights[strategy]
            walk.solved.add(strategy)
        walk.forecasts.setdefault(strategy, []).append(_forecast(result, strategy, targets[strategy], blank))
    for strategy in result.relaxed:
        note(strategy, "nearest_feasible", "the risk-share limits could not be met")
    for model in task.settings.models:
        walk.own_forecasts.setdefault(model, []).append(result.own_forecasts.get(model, blank))


def _forecast(result: Refit, strategy: Strategy, weights: pd.Series, blank: Floats) -> Floats:
    """A holding that the yardstick does not cover, such as a suspended one, is taken to be as risky as the rest."""
    if result.outlook is None or not (covered := weights.reindex(result.outlook.tickers, fill_value=0.0)).any():
        return blank
    return np.outer(
        result.outlook.deviations(covered.to_numpy()), result.tails.get(strategy, result.tails[EQUAL_WEIGHT])
    )
