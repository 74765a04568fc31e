"""Any weights through the past: their worst days and months, the crises, and any period named."""

import datetime as dt
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.returns import MONTH_DAYS
from cvarport.numerics.arrays import Floats
from cvarport.risk.forecast import Forecast
from cvarport.risk.replays import CRISES, Past, ReplayedDays

# How many of the worst days, and of the worst months, are listed. A judgement, to keep the table short.
WORST_PERIODS = 5
PERIOD_DAYS = {"day": 1, "month": MONTH_DAYS}
# A stock dominates a replay with this share of all the stocks' gains and losses, if that is beyond the root of its
# weight: 22% for one of twenty, and 71% for one of two. The rule is a judgement.
DOMINANT_SHARE = 0.2


class PeriodLoss(NamedTuple):
    """A loss from the close of `start` to that of `end`. `stand_in_share` is the weight whose returns are modelled."""

    period: str
    start: pd.Timestamp
    end: pd.Timestamp
    loss: float
    stand_in_share: float


class Replay(NamedTuple):
    """One period from the close of `start`, with today's weights restored every 21 days.

    Attributes
    ----------
    loss, worst_date : the most that was lost by any close.
    final_loss : the loss at the `end`.
    loss_if_held : the same if the weights were bought at the start and left alone.
    dominant, dominant_return : a stock that one of those figures mostly comes from, and its own return.
    """

    period: str
    start: pd.Timestamp
    end: pd.Timestamp
    loss: float
    stand_in_share: float
    worst_date: pd.Timestamp
    final_loss: float
    loss_if_held: float
    dominant: str = ""
    dominant_return: float = np.nan


class PastPeriods:
    """What any weights, over the forecast's instruments, would have lost in the past."""

    def __init__(self, forecast: Forecast, named: list[tuple[dt.date, dt.date]]) -> None:
        self._tickers = forecast.tickers
        self.past = Past(forecast)
        self._first, self._named = forecast.margins.returns.dates[0], named

    @cached_property
    def window(self) -> ReplayedDays:
        """The returns of the days that the study was fitted to."""
        return self.past.since(self._first)

    @cached_property
    def replays(self) -> dict[str, ReplayedDays]:
        """The returns of each crisis and named period."""
        return _replays(self.past, self._named)

    @cached_property
    def _growths(self) -> dict[str, tuple[Floats, list[Floats]]]:
        return {name: self._growth_in(days.returns) for name, days in self.replays.items()}

    def _growth_in(self, returns: Floats) -> tuple[Floats, list[Floats]]:
        """The growth of a dollar that is held throughout, and of one that is bought afresh each month."""
        months = np.split(returns, range(MONTH_DAYS, len(returns), MONTH_DAYS))
        return self.past.growth(returns), list(map(self.past.growth, months))

    def daily_losses(self, weights: Floats) -> "pd.Series[float]":
        """The loss on each day of the study's window, with the weights restored each day."""
        return pd.Series(-self.window.returns @ weights, self.window.dates)

    def worst(self, weights: Floats) -> list[PeriodLoss]:
        """The worst days and months of the study's window. A month is any run of 21 trading days."""
        closes = self.window.dates.insert(0, self.window.start)
        worst = []
        for period, days in PERIOD_DAYS.items():
            losses = self.past.losses_over(days, self.window.returns, weights)
            for start in _worst_apart(losses, days):
                modelled = float(self.window.modelled[start] @ np.abs(weights))
                worst.append(PeriodLoss(period, closes[start], closes[start + days], losses[start], modelled))
        return worst

    def replayed(self, weights: Floats) -> list[Replay]:
        """How these weights would have fared in each crisis and named period."""
        return [self._replay(name, days, weights) for name, days in self.replays.items()]

    def _replay(self, name: str, days: ReplayedDays, weights: Floats) -> Replay:
        held = np.flatnonzero(weights)
        held_weights = weights[held]
        growth, by_month = self._growths[name]
        growth = growth[:, held]
        gains = _gains_with_weights_restored([month[:, held] for month in by_month], held_weights)
        losses = 0.0 - gains.sum(axis=1)
        worst = int(losses.argmax())
        if_held = held_weights * (growth[-1] - 1)
        modelled = float(days.modelled.any(axis=0) @ np.abs(weights))
        replay = Replay(
            name,
            days.start,
            days.dates[-1],
            losses[worst],
            modelled,
            days.dates[worst],
            losses[-1],
            0.0 - if_held.sum(),
        )
        for parts, day in ((gains[worst], worst), (if_held, -1)):
            stock = _dominant(parts, held_weights)
            if stock is not None:
                return replay._replace(dominant=self._tickers[held[stock]], dominant_return=growth[day, stock] - 1)
        return replay


def _gains_with_weights_restored(growth_by_month: list[Floats], weights: Floats) -> Floats:
    """What each stock has gained by each day, (days, stocks), as a share of the first value."""
    months = []
    so_far = np.zeros(weights.size)
    for growth in growth_by_month:
        value = max(1 + so_far.sum(), 0.0)
        months.append(so_far + value * weights * (growth - 1))
        so_far = months[-1][-1]
    return np.vstack(months)


def _dominant(gains: Floats, weights: Floats) -> int | None:
    """The place of the stock that dominates these gains and losses, if one does: see `DOMINANT_SHARE`."""
    if not gains.any():
        return None
    shares = np.abs(gains) / np.abs(gains).sum()
    stock = int(shares.argmax())
    share_of_weight = abs(weights[stock]) / np.abs(weights).sum()
    return stock if shares[stock] > max(DOMINANT_SHARE, np.sqrt(share_of_weight)) else None


def _worst_apart(losses: Floats, days: int) -> list[int]:
    """The starts of the worst runs that share no day."""
    starts: list[int] = []
    for start in np.argsort(-losses, kind="stable").tolist():
        if all(abs(start - other) >= days for other in starts):
            starts.append(start)
        if len(starts) == WORST_PERIODS:
            break
    return starts


def _replays(past: Past, named: list[tuple[dt.date, dt.date]]) -> dict[str, ReplayedDays]:
    """The crises that the data cover, and the user's periods, which they must."""
    replays = {name: past.between(pd.Timestamp(start), pd.Timestamp(end)) for name, (start, end) in CRISES.items()}
    for start, end in named:
        name = f"{start} to {end}"
        replays[name] = past.between(pd.Timestamp(start), pd.Timestamp(end))
        if replays[name] is None:
            raise DataError(
                f"--replay {start}:{end} is not within the prices, "
                f"{past.dates[0]:%Y-%m-%d} to {past.dates[-1]:%Y-%m-%d}."
            )
    return {name: days for name, days in replays.items() if days is not None}
