"""What could be traded, and what it then earned. This is the only part that uses hindsight."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cvarport.books.book import Book
from cvarport.market.cleaning.eligibility import FRESH_DAYS
from cvarport.market.instruments import Instrument
from cvarport.market.labels import in_order
from cvarport.market.prices import Prices
from cvarport.market.returns import DAYS_A_YEAR, Returns
from cvarport.numerics.arrays import Floats, Mask
from cvarport.studies.backtest.benchmark import dividend_returns

EventKind = Literal["not_started", "refit_failed", "nearest_feasible", "suspended", "delisted"]

LONGEST_SUSPENSION = DAYS_A_YEAR


class Event(NamedTuple):
    date: pd.Timestamp
    event: EventKind
    ticker: str | None
    model: str | None
    portfolio: str | None
    detail: str


@dataclass(frozen=True, eq=False)
class Period:
    """One strategy from a decision to the next.

    Attributes
    ----------
    opening, closing : the book after the decision's trades, and on the next decision date.
    gains : (days, stocks), each position's part of the day's simple return, before costs.
    dividends : (days,), the part of the day's return that is known to be dividends.
    traded : (days,), the buys plus sells of the evening before, as a share of value. The first purchase is not counted.
    forced : the forced sales, likewise.
    invested : (days,), the share in stocks as each day opens.
    latest : the book after its last trades, and how many days had passed by then.
    """

    opening: Book
    closing: Book
    gains: Floats
    dividends: Floats
    traded: Floats
    forced: float
    invested: Floats
    latest: tuple[Book, int]


class Exchange:
    """The market's record. Its arrays have a row for each of `dates` and a column for each of `tickers`."""

    def __init__(self, prices: Prices, realised: Returns, longest_suspension: int | None) -> None:
        """A code that is silent for over `longest_suspension` days has ended, whoever trades under it later."""
        self.tickers = realised.tickers
        self.dates = realised.dates
        self.returns = np.nan_to_num(realised.simple.to_numpy())
        self.dividends = dividend_returns(prices, realised)
        traded = realised.price.notna()
        quoted = prices.close > 0 if prices.volume is None else (prices.close > 0) & (prices.volume != 0)
        # A price that only repeats can be dealt at, unless it has been repeating for a week.
        is_open = (quoted.loc[realised.dates] & (traded.rolling(FRESH_DAYS, 1).sum() > 0)).to_numpy(dtype=bool)
        days = len(self.dates)
        rows = pd.DataFrame(np.where(traded, np.arange(days)[:, None], np.nan))
        self.last_trade = rows.ffill().fillna(0).to_numpy(dtype=int)
        following = rows.bfill().fillna(np.inf).to_numpy()
        silent_too_long = following - self.last_trade > (longest_suspension or days)
        self.ended = silent_too_long & (self.last_trade < days - FRESH_DAYS)
        self.delisted = ~is_open & self.ended
        self.suspended = ~is_open & ~self.delisted

    def empty_book(self) -> Book:
        return Book.of_weights(list(map(Instrument, self.tickers)), np.zeros(len(self.tickers)))

    def follow(
        self,
        book: Book,
        target: "pd.Series[float]",
        day: pd.Timestamp,
        until: pd.Timestamp,
        limit: float | None,
        invested: Mapping[int, float] | None = None,
    ) -> Period:
        """Trade towards `target` at the close of `day`, and then drift. A stock that it does not list has to go.

        `invested` is the share to have in stocks, by the days since then; each entry but the first only moves cash.
        """
        row = int(self.dates.searchsorted(day))
        last = int(self.dates.searchsorted(until))
        invested = invested or {0: 1.0}
        wanted = in_order(target, self.tickers)
        forced = self.delisted[row] | np.isnan(wanted)
        first = _rebalance(book, np.nan_to_num(wanted), self.suspended[row], forced, limit, invested[0])
        traded = np.zeros(last - row)
        traded[0] = first.traded if book.values.any() else 0.0
        book = first.book
        weights = []
        for start, stop in pairwise([*invested, len(traded)]):
            if start:
                stuck = self.suspended[row + start] | self.delisted[row + start]
                review = _rebalance(book, book.weights, stuck, np.zeros_like(stuck), None, invested[start])
                book = review.book
                traded[start] = review.traded
            latest = (book, start)
            returns = self.returns[row + 1 + start : row + 1 + stop]
            weights.append(book.drifting_weights(returns))
            book = book.after(returns)
        daily = np.vstack(weights)
        gains = daily * self.returns[row + 1 : last + 1]
        dividends = np.vecdot(daily, self.dividends[row + 1 : last + 1])
        return Period(first.book, book, gains, dividends, traded, first.forced, daily.sum(axis=1), latest)

    def events(self, decisions: list[pd.Timestamp], held: Mask) -> list[Event]:
        """Each suspension and delisting that caught a holding. `held` is (decisions, stocks), after trading."""
        rows = self.dates.get_indexer(pd.DatetimeIndex(decisions))
        before = np.vstack([np.zeros_like(held[:1]), held[:-1]])
        stuck = "could not be traded; kept, and bears its return on reopening"
        gone = "does not trade again within a year; taken to exit at this day's price"
        suspensions = [
            Event(decisions[number], "suspended", self.tickers[stock], None, None, stuck)
            for number, stock in np.argwhere(before & self.suspended[rows])
        ]
        exits = [(rows[number], stock) for number, stock in np.argwhere(before & self.delisted[rows])]
        exits += [(-1, stock) for stock in np.flatnonzero(held[-1] & self.ended[-1])]
        return suspensions + [
            Event(self.dates[int(self.last_trade[row, stock])], "delisted", self.tickers[stock], None, None, gone)
            for row, stock in exits
        ]


class _Rebalanced(NamedTuple):
    """`traded` is the buys plus the sells, and `forced` the forced sales, each as a share of value."""

    book: Book
    traded: float
    forced: float


def _rebalance(
    book: Book, target: Floats, frozen: Mask, forced: Mask, most_turnover: float | None, invested: float
) -> _Rebalanced:
    """Keep the `frozen` positions, sell the `forced` ones, and share the rest of what is `invested` as in `target`.

    Neither forced sales nor the investing of cash count towards `most_turnover`. If the other sales would pass it,
    they are scaled down to it, and the purchases to the money that is then free.
    """
    now = book.weights
    forced = forced & ~frozen
    kept = np.where(forced, 0.0, now)
    wanted = np.where(frozen | forced, 0.0, target)
    weights = kept
    if wanted.any():
        weights = np.where(frozen, now, wanted / wanted.sum() * max(invested - now[frozen].sum(), 0.0))
    sales = np.maximum(kept - weights, 0.0)
    if most_turnover is not None and sales.sum() > most_turnover:
        purchases = np.maximum(weights - kept, 0.0)
        weights = kept - sales * most_turnover / sales.sum()
        weights += purchases * max(invested - weights.sum(), 0.0) / (purchases.sum() or np.inf)
    after = replace(book, values=weights * book.value, cash=(1 - weights.sum()) * book.value)
    return _Rebalanced(after, float(np.abs(weights - now).sum()), float(now[forced].sum()))
