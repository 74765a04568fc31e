"""What a fund earned from one run to the next. The morning's profit and the whole history are both made of this."""

import datetime as dt
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from cvarport.market.record import Record, StoredBook
from cvarport.studies.history.events import ShareEvent
from cvarport.studies.history.ledger import Ledger

CASH = "CASH"
OTHER_LINES = "OTHER LINES"
UNEXPLAINED = "UNEXPLAINED"
# If this many times what is left has lately been taken out, later payments were earned on the money that went.
# That is four fifths of the fund, and is a judgement.
MOSTLY_GONE = 4.0
Matter = Literal["left_out", "doubtful_fall", "two_prices", "no_return"]


class Doubt(NamedTuple):
    """A return that is uncertain, and why."""

    ticker: str
    date: dt.date
    matter: Matter


class Break(NamedTuple):
    """What a statement has beyond what the transactions lead to. Cash has no `shares`."""

    date: dt.date
    ticker: str
    shares: float
    amount: float


class Earning(NamedTuple):
    """What one instrument earned over a span, in money.

    Attributes
    ----------
    by_price : on what was held at the start. `by_currency` is the exchange rate's part of that.
    first_day : likewise, with any dividend. NaN if only the whole span is known.
    trading : what its trades gained against their days' closes, after brokerage.
    since_trading : what those shares earned from that close to the end.
    """

    by_price: float = 0.0
    dividends: float = 0.0
    first_day: float = 0.0
    doubts: tuple[Doubt, ...] = ()
    has_dividends: bool = False
    by_currency: float = 0.0
    trading: float = 0.0
    since_trading: float = 0.0

    @property
    def total(self) -> float:
        return self.by_price + self.dividends + self.trading + self.since_trading


class BenchmarkReturn(NamedTuple):
    """A benchmark that is bought at the start of a span and held. The `name` is empty if it is made of stocks."""

    name: str
    weights: dict[str, float]
    returns: dict[str, float]
    # None if that is not known.
    has_dividends: bool | None

    @property
    def total(self) -> float:
        return math.fsum(weight * self.returns[ticker] for ticker, weight in self.weights.items())


@dataclass(frozen=True, eq=False)
class Span:
    """What a fund earned from one run to the next.

    The `book` is held from the close of `start` to that of `end`, when any trade that is not known happens. It is
    the book of `start`, or what that run's orders would leave if they were placed.

    Attributes
    ----------
    flows : the money in or out that is known, by date.
    fees : with interest, as a gain.
    is_adjusted : whether some dividends are inside the prices' moves, and cannot be told from them.
    """

    start: Record
    end: Record
    book: StoredBook
    days: int
    earnings: dict[str, Earning]
    benchmark: BenchmarkReturn | None
    ledger: Ledger
    events: tuple[ShareEvent, ...] = ()
    flows: tuple[tuple[dt.date, float], ...] = ()
    fees: float = 0.0
    other_lines: float = 0.0
    breaks: tuple[Break, ...] = ()
    is_adjusted: bool = False

    @property
    def opening(self) -> float:
        return self.start.book.value

    @property
    def estimated_costs(self) -> float:
        """What the orders cost, as their run estimated it."""
        return self.opening - self.book.value

    @cached_property
    def parts(self) -> dict[str, float]:
        """The reconciliation: these sum to the change in value."""
        earnings = self.earnings.values()
        known = {
            "price": math.fsum(earning.by_price - earning.by_currency + earning.since_trading for earning in earnings),
            "currency": math.fsum(earning.by_currency for earning in earnings),
            "dividends": math.fsum(earning.dividends for earning in earnings),
            "other_lines": self.other_lines,
            "trading": math.fsum(earning.trading for earning in earnings) - self.estimated_costs,
            "fees_and_interest": self.fees,
            "flows": math.fsum(amount for _, amount in self.flows),
        }
        return known | {"unexplained": self.end.book.value - self.opening - math.fsum(known.values())}

    @property
    def dividends(self) -> float:
        return self.parts["dividends"]

    @property
    def unexplained(self) -> float:
        return self.parts["unexplained"]

    @property
    def flow(self) -> float:
        """All of the change in value that is not profit."""
        unlisted = 0.0 if self.ledger.has_flows else self.unexplained
        return self.parts["flows"] + unlisted

    @property
    def profit(self) -> float:
        return self.end.book.value - self.opening - self.flow

    @cached_property
    def gains(self) -> dict[str, float]:
        """The profit by instrument. The cash pays the fees and any estimated costs."""
        gains = {ticker: earning.total for ticker, earning in self.earnings.items()}
        gains[CASH] = gains.get(CASH, 0.0) + self.fees - self.estimated_costs
        others = {OTHER_LINES: self.other_lines}
        if self.ledger.has_flows:
            others[UNEXPLAINED] = self.unexplained
        return gains | {name: gain for name, gain in others.items() if round(gain, 4)}

    @cached_property
    def capital(self) -> float:
        """The money at work: a flow counts from its day's close (Dietz 1966)."""
        weighted = []
        for date, amount in self.flows:
            days_left = min(int(np.busday_count(date, self.end.date)), self.days - 1)
            weighted.append(amount * days_left / self.days)
        return self.opening + math.fsum(weighted)

    @cached_property
    def _trading_capital(self) -> float:
        """What gains from trading are a share of.

        Where the day's trades are made with new money, their cost is a share of that money too.
        """
        paid_in = math.fsum(max(amount, 0.0) for _, amount in self.flows)
        is_new_money = self.ledger.is_cashless or paid_in > self.capital
        return self.opening + paid_in if is_new_money else self.capital

    @cached_property
    def _holding_capital(self) -> float:
        """What gains from holding are a share of. Money that only pays a fee on an empty account is never at work."""
        if self.capital > 0:
            return self.capital
        is_idle = not (self.end.book.value or any(earning.trading for earning in self.earnings.values()))
        return math.inf if is_idle or self._trading_capital <= 0 else self._trading_capital

    @cached_property
    def _income_capital(self) -> float:
        """The money that earned the listed dividends, fees and interest, which come in arrears."""
        gone = self.ledger.lately_taken_out(self.start.date)
        if gone > MOSTLY_GONE * max(self.capital, 0.0):
            return self.opening + gone
        return self._holding_capital

    @property
    def dividend_returns(self) -> dict[str, float]:
        """The part of each holding's `returns` that is dividends."""
        capital = self._income_capital if self.ledger.has_dividends else self._holding_capital
        return {ticker: earning.dividends / capital for ticker, earning in self.earnings.items()}

    @cached_property
    def returns(self) -> dict[str, float]:
        """Each of the `gains` as a part of the return. An empty account earns nothing."""
        returns = {}
        for name, gain in self.gains.items():
            earning = self.earnings.get(name, Earning())
            listed_dividends = earning.dividends if self.ledger.has_dividends else 0.0
            fees = self.fees if name == CASH else 0.0
            paid = listed_dividends + fees
            by_trading = earning.trading / self._trading_capital if self._trading_capital > 0 else 0.0
            by_holding = (gain - earning.trading - paid) / self._holding_capital
            returns[name] = by_holding + by_trading + paid / self._income_capital
        return returns

    @property
    def earned(self) -> float:
        """The return."""
        return math.fsum(self.returns.values())

    @property
    def is_sized(self) -> bool:
        """Whether amounts of money can be compared: both books have them, in one currency."""
        return self.start.is_sized and self.end.is_sized and self.start.currency == self.end.currency

    @property
    def first_loss(self) -> float:
        """The share of value lost on the day that the one-day forecast was for, before costs."""
        return 0.0 - math.fsum(earning.first_day for earning in self.earnings.values()) / (self.book.value or math.inf)

    @property
    def doubts(self) -> list[Doubt]:
        return [doubt for earning in self.earnings.values() for doubt in earning.doubts]

    @property
    def untraded(self) -> dict[str, float]:
        """The exposures at the end, had nothing been traded."""
        return {
            ticker: position.exposure + self.earnings[ticker].by_price
            for ticker, position in self.book.positions.items()
        }

    @property
    def traded(self) -> float:
        """The money that it takes to get from the `book` to the one at the end."""
        then, now, untraded = self.book.positions, self.end.book.positions, self.untraded
        by_event = {ticker for event in self.events if event.successor for ticker in (event.ticker, event.successor)}
        amounts = {ticker: abs(position.exposure) for ticker, position in now.items() if ticker not in then}
        for ticker, position in then.items():
            if ticker not in now or position.quantity is None or position.quantity != now[ticker].quantity:
                exposure_now = now[ticker].exposure if ticker in now else 0.0
                amounts[ticker] = abs(untraded[ticker] - exposure_now)
        return math.fsum(amount for ticker, amount in amounts.items() if ticker not in by_event)
