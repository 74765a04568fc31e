"""Any weights through the past: their worst days and months, the crises, and any period named."""

import datetime as dt
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from cvarport.errors import DataError
from cvarport.market.returns import MONTH_DAYS
from cvarport.numerics.arrays import Floats
from cvarport.risk.forecast import Forecast
from cvarport.risk.replays import CRISES, Past, Replay

WORST_PERIODS = 5
PERIOD_DAYS = {"day": 1, "month": MONTH_DAYS}


class PeriodLoss(NamedTuple):
    """From the close of `start` to that of `end`. `stand_in_share` is the weight whose returns are modelled."""

    period: str
    start: pd.Timestamp
    end: pd.Timestamp
    loss: float
    stand_in_share: float


class PastPeriods:
    """Weights run over the forecast's instruments."""

    def __init__(self, forecast: Forecast, named: list[tuple[dt.date, dt.date]]) -> None:
        self._is_stock = forecast.is_stock
        self.past = Past.of(forecast)
        self._first = forecast.margins.returns.dates[0]
        self._dates, self._returns, self._modelled = self.past.daily(self._first)
        self.replays = _replays(self.past, named)

    def daily_losses(self, weights: Floats) -> "pd.Series[float]":
        """Over the study's window, with the weights restored each day."""
        return pd.Series(-self._returns @ weights[self._is_stock], self._dates)

    def worst(self, weights: Floats) -> list[PeriodLoss]:
        """A month is any run of 21 trading days."""
        held = weights[self._is_stock]
        closes = self._dates.insert(0, self._first)
        growth = np.log1p(np.maximum(self._returns @ held, -1 + 1e-12))
        found = []
        for period, days in PERIOD_DAYS.items():
            losses = -np.expm1(sliding_window_view(growth, days).sum(axis=1))
            found += [
                PeriodLoss(period, closes[start], closes[start + days], losses[start], self._modelled[start] @ held)
                for start in _worst_apart(losses, days)
            ]
        return found

    def replayed(self, weights: Floats) -> list[PeriodLoss]:
        """Bought at the first close, and held to the last."""
        held = weights[self._is_stock]
        return [
            PeriodLoss(name, one.start, one.end, float(0.0 - one.returns @ held), float(one.modelled @ held))
            for name, one in self.replays.items()
        ]


def _worst_apart(losses: Floats, days: int) -> list[int]:
    """The starts of the worst runs that share no day."""
    starts: list[int] = []
    for start in np.argsort(-losses, kind="stable").tolist():
        if all(abs(start - other) >= days for other in starts):
            starts.append(start)
        if len(starts) == WORST_PERIODS:
            break
    return starts


def _replays(past: Past, named: list[tuple[dt.date, dt.date]]) -> dict[str, Replay]:
    """The crises that the data reach, and the user's periods, which they must."""
    found = {name: past.replay(pd.Timestamp(start), pd.Timestamp(end)) for name, (start, end) in CRISES.items()}
    for start, end in named:
        name = f"{start} to {end}"
        found[name] = past.replay(pd.Timestamp(start), pd.Timestamp(end))
        if found[name] is None:
            dates = past.history.dates
            raise DataError(
                f"--replay {start}:{end} is not within the prices, {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}."
            )
    return {name: replay for name, replay in found.items() if replay}
