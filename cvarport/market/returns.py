"""Cleaned returns: the input of every model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from cvarport.arrays import Floats
from cvarport.market.findings import Finding

DAYS_A_YEAR = 252
_TABLES = ("log", "span", "price", "turnover")


@dataclass(frozen=True, eq=False)
class Returns:
    """Each stock on its own traded days. All tables have trading days down and tickers across.

    Attributes
    ----------
    log : log return since the stock's previous trade; NaN on a day without a trade or with a return left out.
    span : trading days that each return covers.
    price : the close on traded days, with bad ticks blanked.
    turnover : price times volume on traded days; NaN where volume is unknown.
    findings : every exclusion and repair.
    """

    log: pd.DataFrame
    span: pd.DataFrame
    price: pd.DataFrame
    turnover: pd.DataFrame
    findings: tuple[Finding, ...] = ()

    @classmethod
    def from_log_returns(cls, log: pd.DataFrame) -> Self:
        """Take one-day log returns as they are, with no cleaning."""
        return cls(log, log * 0 + 1, np.exp(log.cumsum()), log * np.nan)

    @property
    def tickers(self) -> list[str]:
        return list(self.log.columns)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return self.log.index

    @cached_property
    def daily(self) -> pd.DataFrame:
        """Log returns on a one-day scale, for volatility: one that spans k days is divided by √k."""
        return self.log / np.sqrt(self.span)

    @cached_property
    def one_day(self) -> pd.DataFrame:
        """Only the log returns that span one day, for correlations."""
        return self.log.where(self.span == 1)

    @cached_property
    def simple(self) -> pd.DataFrame:
        """What a holder earned each day: zero without a trade, and NaN before the stock's first price."""
        return np.expm1(self.log.fillna(0.0)).where(self.price.notna().cummax() | self.log.notna())

    def recent_turnover(self, days: int) -> pd.Series:
        """Average value traded a day over the last `days`, counting days without a trade; NaN without volumes."""
        known = self.turnover.notna().any()
        return self.turnover.tail(days).fillna(0.0).mean().where(known)

    def of_portfolio(self, weights: Floats) -> pd.Series:
        """Daily simple returns of fixed weights. Until a stock lists, its weight is spread over the others."""
        simple = self.simple.to_numpy()[1:]
        listed = ~np.isnan(simple) @ weights / weights.sum()
        days = listed > 0
        return pd.Series((np.nan_to_num(simple) @ weights)[days] / listed[days], self.dates[1:][days])

    def select(self, tickers: list[str], first: pd.Timestamp | None = None, last: pd.Timestamp | None = None) -> Self:
        rows = (slice(first, last), tickers)
        return replace(self, **{name: getattr(self, name).loc[rows] for name in _TABLES})

    def days(self, first: int, stop: int) -> Self:
        return replace(self, **{name: getattr(self, name).iloc[first:stop] for name in _TABLES})

    def followed_by(self, later: Self) -> Self:
        return replace(self, **{name: pd.concat([getattr(self, name), getattr(later, name)]) for name in _TABLES})
