"""Past returns for every stock, with a modelled return for any that has no history then."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cvarport.market.instruments import Instrument
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.risk.forecast import Forecast

# From the close of the first day to that of the last. The mining index's peaks and troughs set the first two.
CRISES = {
    "2008 crisis": ("2008-05-19", "2008-11-20"),
    "2011 to 2015 mining bust": ("2011-04-11", "2015-12-14"),
    "February to March 2020": ("2020-02-21", "2020-03-23"),
    "June 2022": ("2022-05-31", "2022-06-30"),
}
# A price this old still stands for a period's first or last day.
STALE_DAYS = 10
FEWEST_PEERS = 2


class Replay(NamedTuple):
    """Each stock's simple return from the close of `start` to that of `end`, and whether it is modelled."""

    start: pd.Timestamp
    end: pd.Timestamp
    returns: Floats
    modelled: Mask


@dataclass(frozen=True, eq=False)
class Past:
    """`history` has a column for each of the `stocks`, and `covariance` is theirs today."""

    history: Returns
    covariance: Floats
    stocks: tuple[Instrument, ...]

    @classmethod
    def of(cls, forecast: Forecast) -> Self:
        covariance = forecast.next_day.yardstick.covariance[np.ix_(forecast.is_stock, forecast.is_stock)]
        return cls(forecast.history, covariance, tuple(compress(forecast.instruments, forecast.is_stock)))

    def replay(self, start: pd.Timestamp, end: pd.Timestamp) -> Replay | None:
        """None if no stock's prices span the period."""
        dates = self.history.dates
        first, last = (dates.searchsorted([start, end], side="right") - 1).tolist()
        if first < 0 or first >= last or max((start - dates[first]).days, (end - dates[last]).days) > STALE_DAYS:
            return None
        traded = self.history.price.notna().to_numpy()
        known = np.all([traded[max(0, row - STALE_DAYS) : row + 1].any(axis=0) for row in (first, last)], axis=0)
        if not known.any():
            return None
        log = np.nansum(self.history.log.to_numpy()[first + 1 : last + 1], axis=0)
        return Replay(dates[first], dates[last], np.expm1(self._filled(log[None], known)[0]), ~known)

    def daily(self, first: pd.Timestamp) -> tuple[pd.DatetimeIndex, Floats, Mask]:
        """The days after `first`, their simple returns (days, stocks), and which of those are modelled."""
        simple = self.history.simple.loc[first:].iloc[1:]
        if simple.empty:
            return pd.DatetimeIndex([]), simple.to_numpy(), simple.notna().to_numpy()
        known = simple.notna().to_numpy()
        log = np.log1p(np.nan_to_num(simple.to_numpy()))
        # Stocks are only ever added, so runs of days share their pattern.
        starts = np.flatnonzero(np.append(True, (known[1:] != known[:-1]).any(axis=1)))
        runs = zip(np.split(log, starts[1:]), known[starts], strict=True)
        filled = np.vstack([self._filled(days, seen) if seen.any() else days for days, seen in runs])
        return pd.DatetimeIndex(simple.index), np.expm1(filled), ~known

    @cached_property
    def _group_of(self) -> Ints:
        return pd.factorize(pd.Series([stock.group for stock in self.stocks]))[0]

    def _filled(self, log: Floats, known: Mask) -> Floats:
        """A stock without history moves by its beta to the average of those with it: its group's, if it has enough."""
        filled = log.copy()
        for group in np.unique(self._group_of[~known]):
            members = self._group_of == group
            peers = known & members if np.count_nonzero(known & members) >= FEWEST_PEERS else known
            average = peers / peers.sum()
            betas = self.covariance[members & ~known] @ average / (average @ self.covariance @ average)
            filled[:, members & ~known] = np.outer(log @ average, betas)
        return filled
