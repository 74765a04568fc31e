"""What could be traded, and what it then earned. This is the only part that uses hindsight."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cvarport.books.book import Book
from cvarport.books.cost import Cost
from cvarport.mandates.fund import Fund
from cvarport.market.cleaning.eligibility import FRESH_DAYS
from cvarport.market.instruments import Instrument
from cvarport.market.labels import in_order
from cvarport.market.prices import Prices
from cvarport.market.returns import DAYS_A_YEAR, Returns
from cvarport.numerics.arrays import Floats, Mask
from cvarport.studies.backtest.benchmark import dividend_returns
from cvarport.studies.backtest.strategies import Instruction, Orders, Silent

EventKind = Literal["not_started", "refit_failed", "nearest_feasible", "exceeds_limits", "suspended", "delisted"]

# Trading days. A stock that is silent for longer is taken to be delisted; a year is a judgement.
LONGEST_SUSPENSION = DAYS_A_YEAR
# As a share of the value. A smaller order is floating-point noise, and is not charged.
ROUNDING_NOISE = 1e-12
# Rounds of scaling. Each takes the purchases nearer to what the cash can pay for, with their own costs.
# The number is a judgement.
ROUNDS = 4


class TradingEvent(NamedTuple):
    """A row of the events table: a refit that failed or missed its limits, a suspension or a delisting."""

    date: pd.Timestamp
    event: EventKind
    ticker: str | None
    model: str | None
    portfolio: str | None
    detail: str


@dataclass(frozen=True, eq=False)
class HoldingPeriod:
    """One strategy from a decision to the next.

    Attributes
    ----------
    opening, closing : the book after the decision's trades, and on the next decision date.
    gains : (days, stocks), each position's part of the day's simple return, before costs.
    dividends : (days,), the part of the day's return that is known to be dividends.
    traded : (days,), the buys plus sells of the evening before, as a share of value. The first purchase is not counted.
    costs, borrow_fees : (days,), what those cost, and what the shorts cost to borrow, likewise.
    forced : the forced sales, likewise.
    invested, hedged : (days,), the share in stocks as each day opens, and the share for which futures are sold.
    latest : the book after its last trades, and how many days had passed by then.
    """

    opening: Book
    closing: Book
    gains: Floats
    dividends: Floats
    traded: Floats
    costs: Floats
    borrow_fees: Floats
    forced: float
    invested: Floats
    hedged: Floats
    latest: tuple[Book, int]


class _Traded(NamedTuple):
    """The book after some trades.

    `traded` is the buys plus the sells, and `cost` what they cost, each as a share of the value.
    """

    book: Book
    traded: float
    cost: float


class Exchange:
    """The market's record. Its arrays have a row for each of `dates` and a column for each of `tickers`."""

    def __init__(
        self,
        prices: Prices,
        realised: Returns,
        instruments: tuple[Instrument, ...],
        longest_suspension: int | None,
        cost: Cost,
        value: float,
        index_dividends: pd.DataFrame,
    ) -> None:
        """A code that is silent for over `longest_suspension` days has ended, whoever trades under it later.

        Every order is costed as if the fund were worth `value` that day. A future earns its `index_dividends` too.
        """
        self.instruments = instruments
        self.funding = Fund(instruments).funding
        self.cost = cost
        self.value = value
        self.tickers = realised.tickers
        self.dates = realised.dates
        of_futures = np.nan_to_num(index_dividends.reindex_like(realised.log).to_numpy(dtype=float))
        self.returns = np.nan_to_num(realised.simple.to_numpy()) + of_futures
        self.dividends = dividend_returns(prices, realised) + of_futures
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
        return Book.of_weights(self.instruments, np.zeros(len(self.tickers)))

    def silent(self, day: pd.Timestamp, held: Collection[str]) -> Silent:
        """Which of the `held` stocks have no trade on that day, and which of those are paid out."""
        row = int(self.dates.searchsorted(day))
        has_no_trade, is_delisted = self.suspended[row] | self.delisted[row], self.delisted[row]
        silent = tuple(ticker for ticker in compress(self.tickers, has_no_trade) if ticker in held)
        paid_out = tuple(ticker for ticker in compress(self.tickers, is_delisted) if ticker in held)
        return Silent(silent, paid_out)

    def follow(
        self,
        book: Book,
        instruction: Instruction,
        day: pd.Timestamp,
        until: pd.Timestamp,
        cost: Cost,
        is_first_purchase: bool,
    ) -> HoldingPeriod:
        """Trade at the close of `day` and of each review, and drift between. A stock that is not listed has to go."""
        row = int(self.dates.searchsorted(day))
        last = int(self.dates.searchsorted(until))
        wanted = in_order(instruction.weights, self.tickers)
        frozen = self.suspended[row]
        forced = (self.delisted[row] | np.isnan(wanted)) & ~frozen
        # A stock that has ended is paid out, and not sold on the market.
        cost = replace(cost, steepness=np.where(self.delisted[row], 0.0, cost.steepness))
        if instruction.orders is None:
            invested = float(np.nan_to_num(wanted) @ self.funding)
            first = self._rebalanced(book, np.nan_to_num(wanted), frozen, forced, invested, cost)
        else:
            first = self._filled(book, instruction.weights, instruction.orders, frozen, forced, cost)
        traded, costs = np.zeros((2, last - row))
        if not is_first_purchase:
            traded[0], costs[0] = first.traded, first.cost
        forced_sales = float(np.abs(book.weights[forced]).sum())
        book = first.book
        weights = []
        for start, stop in pairwise([0, *instruction.reviews, len(traded)]):
            if start:
                stuck = self.suspended[row + start] | self.delisted[row + start]
                review, none_forced = instruction.reviews[start], np.zeros_like(stuck)
                filled = self._filled(book, review.weights, review.orders, stuck, none_forced, cost)
                book, traded[start], costs[start] = filled
            latest = (book, start)
            returns = self.returns[row + 1 + start : row + 1 + stop]
            weights.append(book.drifting_weights(returns))
            book = book.after(returns)
        daily = np.vstack(weights)
        gains = daily * self.returns[row + 1 : last + 1]
        dividends = np.vecdot(daily, self.dividends[row + 1 : last + 1])
        borrow_fees = np.maximum(-daily, 0.0) @ self.funding * cost.borrow / DAYS_A_YEAR
        in_stocks = daily @ self.funding
        hedged = daily @ (self.funding - 1)
        return HoldingPeriod(
            first.book, book, gains, dividends, traded, costs, borrow_fees, forced_sales, in_stocks, hedged, latest
        )

    def _rebalanced(
        self, book: Book, target: Floats, frozen: Mask, forced: Mask, invested: float, cost: Cost
    ) -> _Traded:
        """Keep the `frozen` positions, sell the `forced`, and share the rest of what is `invested` as in `target`."""
        now = book.weights
        wanted = np.where(frozen | forced, 0.0, target)
        weights = np.where(forced, 0.0, now)
        # If none of the target can be bought, the book stays. A target of all cash needs nothing bought.
        if wanted.any() or not target.any():
            # Longs take up what could not be traded. With no shorts, that scales them all.
            longs = np.maximum(wanted, 0.0) * self.funding
            left = max(invested - float((now * frozen + wanted - longs) @ self.funding), 0.0)
            weights = np.where(frozen, now, wanted - longs + longs * left / (longs.sum() or 1.0))
        return _Traded(_holding(book, weights), float(np.abs(weights - now).sum()), self._charge(weights - now, cost))

    def _filled(
        self, book: Book, target: "pd.Series[float]", placed: Orders, frozen: Mask, forced: Mask, cost: Cost
    ) -> _Traded:
        """The sales and covers that can be made, and the purchases scaled down to the money that those leave."""
        now, cash_after = book.weights, placed.cash_after
        is_short = in_order(target, self.tickers) < 0
        orders = np.where(forced, -now, np.where(frozen, 0.0, in_order(placed.values, self.tickers, 0.0)))
        # Prices have moved since the orders were sized, which must not carry a position past zero.
        most_bought, most_sold = np.maximum(-now, 0.0), np.maximum(now, 0.0)
        orders = np.where(is_short, np.minimum(orders, most_bought), np.maximum(orders, -most_sold))
        ordered = np.where((now >= 0) & (self.funding > 0), np.maximum(orders, 0.0), 0.0)
        certain, purchases = orders - ordered, ordered
        for _ in range(ROUNDS):
            money = 1 - (now + certain) @ self.funding - cash_after - self._charge(purchases + certain, cost)
            purchases = ordered * np.clip(money / (ordered.sum() or np.inf), 0.0, 1.0)
        charge = self._charge(purchases + certain, cost)
        weights = (now + purchases + certain) / (1 - charge)
        weights /= max(float(weights @ self.funding), 1.0)
        return _Traded(_holding(book, weights), float(np.abs(purchases + certain).sum()), charge)

    def _charge(self, orders: Floats, cost: Cost) -> float:
        """What the orders cost. Both are shares of the value."""
        return float(cost.of(np.where(np.abs(orders) > ROUNDING_NOISE, orders, 0.0) * self.value).sum() / self.value)

    def events(self, decisions: list[pd.Timestamp], held: Mask) -> list[TradingEvent]:
        """Each suspension and delisting that caught a holding. `held` is (decisions, stocks), after trading."""
        rows = self.dates.get_indexer(pd.DatetimeIndex(decisions))
        before = np.vstack([np.zeros_like(held[:1]), held[:-1]])
        stuck = "could not be traded; kept, and bears its return on reopening"
        gone = "does not trade again within a year; taken to exit at this day's price"
        suspensions = [
            TradingEvent(decisions[number], "suspended", self.tickers[stock], None, None, stuck)
            for number, stock in np.argwhere(before & self.suspended[rows])
        ]
        exits = [(rows[number], stock) for number, stock in np.argwhere(before & self.delisted[rows])]
        exits += [(-1, stock) for stock in np.flatnonzero(held[-1] & self.ended[-1])]
        return suspensions + [
            TradingEvent(
                self.dates[int(self.last_trade[row, stock])], "delisted", self.tickers[stock], None, None, gone
            )
            for row, stock in exits
        ]


def _holding(book: Book, weights: Floats) -> Book:
    """The book at the same value, with these weights and the rest in cash."""
    return replace(book, exposures=weights * book.value, cash=float(1 - weights @ ~book.is_future) * book.value)
