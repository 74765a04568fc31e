"""What each stock earned between two runs, from the returns that the runs stored."""

import datetime as dt
from bisect import bisect_right
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from cvarport.errors import DataError
from cvarport.market.record import Run, StoredReturns


class Path(NamedTuple):
    """One instrument's days, as in `StoredReturns`. The `dividends` and `doubtful` falls may extend beyond them.

    It `has_past` if it had moved before them, and `is_adjusted` if its dividends are inside its moves.
    """

    dates: Sequence[dt.date]
    moves: Sequence[float | None]
    dividends: dict[dt.date, float]
    doubtful: Sequence[dt.date]
    has_dividends: bool
    has_past: bool
    is_adjusted: bool = False

    def earned(self, days: int | None = None) -> tuple[float, float]:
        """What a dollar of it grew to, and the dividends paid on that dollar, which are not reinvested."""
        growth, paid = 1.0, 0.0
        for date, move in zip(self.dates[:days], self.moves, strict=False):
            paid += growth * self.dividends.get(date, 0.0)
            growth *= 1 + (move or 0.0)
        return growth, paid


def path_in(returns: StoredReturns, ticker: str, start: dt.date, end: dt.date) -> Path | None:
    """One instrument's days in a run's returns, from the close of `start` to that of `end`."""
    if ticker not in returns.moves:
        return None
    moves = returns.moves[ticker]
    first, last = bisect_right(returns.dates, start), bisect_right(returns.dates, end)
    return Path(
        returns.dates[first:last],
        moves[first:last],
        returns.dividends.get(ticker, {}),
        returns.doubtful.get(ticker, ()),
        has_dividends=ticker in returns.with_dividends,
        has_past=not first or any(islice(moves, first)),
        is_adjusted=ticker in returns.adjusted,
    )


class ReturnPaths:
    """Finds any instrument's returns among many runs, and opens as few of them as it can.

    Ask for the latest days first. A run that has been opened then answers for all the days that it covers. So a year
    needs one or two opened, and a ruling that was made later mends the days before it.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        """The `runs` are in order of date."""
        self._runs = runs
        self._dates = [run.record.date for run in runs]
        self._priced = [frozenset(run.record.priced) for run in runs]
        self.opened: dict[int, StoredReturns] = {}
        self.damaged: dict[int, str] = {}
        self._open(len(runs) - 1)

    def of(self, ticker: str, start: dt.date, end: dt.date) -> Path | None:
        """One instrument's days from the close of `start` to that of `end`. None if no run knows."""
        first = bisect_right(self._dates, end - dt.timedelta(days=1))
        for places in (self.opened, range(first, len(self._runs))):
            for place in places:
                if place >= first and ticker in self._priced[place] and self._goes_back_to(place, start):
                    returns = self._open(place)
                    if returns and ticker in returns.moves:
                        return path_in(returns, ticker, start, end)
        return None

    def days(self, start: dt.date, end: dt.date) -> int:
        """The trading days from `start` to `end`, or weekdays if no run that has been opened knows those."""
        for place, returns in self.opened.items():
            if self._dates[place] >= end and self._goes_back_to(place, start):
                return max(bisect_right(returns.dates, end) - bisect_right(returns.dates, start), 1)
        return max(int(np.busday_count(start, end)), 1)

    def _goes_back_to(self, place: int, start: dt.date) -> bool:
        first = self._runs[place].record.priced_from
        return first is not None and first <= start

    def _open(self, place: int) -> StoredReturns | None:
        if self._priced[place] and place not in self.opened and place not in self.damaged:
            try:
                self.opened[place] = self._runs[place].returns()
            except DataError as error:
                self.damaged[place] = str(error)
        return self.opened.get(place)
