"""Cleaned returns: the input of every model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.findings import Finding
from cvarport.market.labels import numeric_table
from cvarport.numerics.arrays import Floats

DAYS_A_YEAR = 252
MONTH_DAYS = 21
_TABLES = ("log", "span", "price", "traded_value")


@dataclass(frozen=True, eq=False)
class Returns:
    """Each stock on its own traded days. All tables have trading days down and tickers across.

    Attributes
    ----------
    log : DataFrame of shape (days, stocks)
        ln(P / P before), since the stock's previous trade; NaN without a trade, or where a return is left out.
    span : DataFrame of shape (days, stocks)
        Trading days that each return covers.
    price : DataFrame of shape (days, stocks)
        The close as traded, on traded days, with bad ticks blanked. Like the returns, it is in the study's currency.
    traded_value : DataFrame of shape (days, stocks)
        Dollars traded; NaN where volume is unknown.
    findings : tuple
        Every exclusion and repair.
    closing_hours : mapping
        By ticker, in UTC. Empty if they are all on one clock.
    on_holidays : DataFrame
        For each day after a holiday at home, the part of each foreign stock's log return that it made on the holiday.
    """

    log: pd.DataFrame
    span: pd.DataFrame
    price: pd.DataFrame
    traded_value: pd.DataFrame
    findings: tuple[Finding, ...] = ()
    closing_hours: Mapping[str, float] = field(default_factory=dict)
    on_holidays: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def from_log_returns(cls, log: pd.DataFrame) -> Self:
        """Take returns as they are, with no cleaning.

        Parameters
        ----------
        log : DataFrame of shape (days, stocks)
            One-day log returns, ln(P[t] / P[t−1]), oldest first. NaN is a gap.

        Returns
        -------
        Returns
        """
        values = numeric_table(log, "returns", gaps=True)
        if isinstance(log.index, pd.DatetimeIndex) and not (log.index.is_monotonic_increasing and log.index.is_unique):
            raise DataError("The returns' dates must run from the oldest to the newest, each once.")
        table = pd.DataFrame(values, log.index, [str(label) for label in log.columns])
        price = pd.DataFrame(np.exp(table.cumsum()))
        return cls(table, table * 0 + 1, price, table * np.nan)

    @property
    def tickers(self) -> list[str]:
        return self.log.columns.tolist()

    @property
    def dates(self) -> pd.DatetimeIndex:
        return cast(pd.DatetimeIndex, self.log.index)

    @cached_property
    def daily(self) -> pd.DataFrame:
        """Log returns on a one-day scale, for volatility: one that spans k days is divided by √k."""
        return self._table(self.log.to_numpy() / np.sqrt(self.span.to_numpy()))

    @cached_property
    def one_day(self) -> pd.DataFrame:
        """Only the log returns that span one day, for correlations."""
        return self._table(np.where(self.span.to_numpy() == 1, self.log.to_numpy(), np.nan))

    @cached_property
    def simple(self) -> pd.DataFrame:
        """What a holder earned each day: zero without a trade, and NaN before the stock's first price."""
        log = self.log.to_numpy()
        is_listed = np.logical_or.accumulate(~np.isnan(self.price.to_numpy()), axis=0)
        return self._table(np.expm1(np.where(np.isnan(log) & is_listed, 0.0, log)))

    def _table(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self.log.index, self.log.columns, copy=False)

    def recent_traded_value(self, days: int) -> pd.Series:
        """Average value traded a day over the last `days`, counting days without a trade; NaN without volumes."""
        known = self.traded_value.notna().any()
        return self.traded_value.tail(days).fillna(0.0).mean().where(known)

    def of_portfolio(self, weights: Floats) -> pd.Series:
        """Daily simple returns of fixed weights. Until a stock lists, its weight is spread over the others."""
        simple = self.simple.to_numpy()[1:]
        listed = ~np.isnan(simple) @ np.abs(weights) / (np.abs(weights).sum() or 1.0)
        days = listed > 0
        return pd.Series((np.nan_to_num(simple) @ weights)[days] / listed[days], self.dates[1:][days])

    def select(self, tickers: list[str], first: pd.Timestamp | None = None, last: pd.Timestamp | None = None) -> Self:
        columns = slice(None) if tickers == self.tickers else tickers
        return replace(self, **{name: getattr(self, name).loc[first:last, columns] for name in _TABLES})

    def widened(self, tickers: list[str]) -> Self:
        """These stocks, with no returns for any that is unknown."""
        return replace(self, **{name: getattr(self, name).reindex(columns=tickers) for name in _TABLES})

    def on_days(self, dates: pd.DatetimeIndex) -> Self:
        return replace(self, **{name: getattr(self, name).reindex(dates) for name in _TABLES})

    def days(self, first: int, stop: int) -> Self:
        return replace(self, **{name: getattr(self, name).iloc[first:stop] for name in _TABLES})

    def followed_by(self, later: Self) -> Self:
        tables: dict[str, Any] = {name: pd.concat([getattr(self, name), getattr(later, name)]) for name in _TABLES}
        on_holidays = self.on_holidays.combine_first(later.on_holidays) if len(later.on_holidays) else self.on_holidays
        return replace(self, **tables, on_holidays=on_holidays)
