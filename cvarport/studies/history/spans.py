"""What a fund earned from one run to the next. The morning's profit and the whole history are both made of this."""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cvarport.market.record import Record, StoredBook, StoredPosition
from cvarport.studies.benchmarks import MOST_UNPRICED
from cvarport.studies.history.paths import Path, Paths
from cvarport.studies.history.splits import through_split

# More shares at a lower price were bought, and not split, if the cash paid for them to within this share.
PAID_FOR = 0.1
Matter = Literal["split", "left_out", "doubtful_fall", "two_prices", "no_return"]


class Doubt(NamedTuple):
    ticker: str
    date: dt.date
    matter: Matter


class Earning(NamedTuple):
    """Of one position, in money. `first_day` is NaN if only the whole span is known."""

    by_price: float
    dividends: float
    first_day: float
    doubts: tuple[Doubt, ...] = ()
    has_dividends: bool = False

    @property
    def total(self) -> float:
        return self.by_price + self.dividends


class Benchmark(NamedTuple):
    """Bought at the start of a span and held. The `name` is empty if it is made of stocks."""

    name: str
    weights: dict[str, float]
    returns: dict[str, float]

    @property
    def total(self) -> float:
        return math.fsum(weight * self.returns[ticker] for ticker, weight in self.weights.items())


@dataclass(frozen=True, eq=False)
class Span:
    """The `book` is held from the close of `start` to that of `end`, when any other trades and flows happen.

    It is the book of `start`, or what that run's orders would leave if they were placed.
    """

    start: Record
    end: Record
    book: StoredBook
    days: int
    earnings: dict[str, Earning]
    benchmark: Benchmark | None

    @property
    def opening(self) -> float:
        return self.start.book.value

    @property
    def costs(self) -> float:
        """Of the orders, as their run estimated them."""
        return self.opening - self.book.value

    @property
    def dividends(self) -> float:
        return math.fsum(one.dividends for one in self.earnings.values())

    @property
    def profit(self) -> float:
        return math.fsum(one.total for one in self.earnings.values()) - self.costs

    @property
    def earned(self) -> float:
        """The return."""
        return self.profit / self.opening

    @property
    def is_sized(self) -> bool:
        return self.start.is_sized and self.end.is_sized and self.start.currency == self.end.currency

    @property
    def flow(self) -> float:
        """All of the change in value that is not profit."""
        return self.end.book.value - self.opening - self.profit

    @property
    def first_loss(self) -> float:
        """On the day that the one-day forecast was for, before costs."""
        return 0.0 - math.fsum(one.first_day for one in self.earnings.values()) / self.book.value

    @property
    def doubts(self) -> list[Doubt]:
        return [doubt for one in self.earnings.values() for doubt in one.doubts]

    @property
    def untraded(self) -> dict[str, float]:
        """The exposures at the end, had nothing been traded."""
        return {ticker: one.exposure + self.earnings[ticker].by_price for ticker, one in self.book.positions.items()}

    @property
    def traded(self) -> float:
        """The money that it takes to get from the `book` to the one at the end."""
        then, now, untraded = self.book.positions, self.end.book.positions, self.untraded
        amounts = [abs(one.exposure) for ticker, one in now.items() if ticker not in then]
        for ticker, one in then.items():
            if ticker not in now or one.quantity is None or one.quantity != now[ticker].quantity:
                amounts.append(abs(untraded[ticker] - (now[ticker].exposure if ticker in now else 0.0)))
        return math.fsum(amounts)


def span_between(starts: Sequence[Record], end: Record, paths: Paths, others: Sequence[Record] = ()) -> Span:
    """`starts` are one day's runs, the most trusted first. Of their books, the nearest to that of `end` was held.

    If neither end has a benchmark with known returns, one of the `others` may.
    """
    spans = [_span(start, book, end, paths, others) for start in starts for book in (start.held, start.after) if book]
    return min(spans, key=lambda span: (round(span.traded, 2), round(abs(span.flow), 2)))


def _span(start: Record, book: StoredBook, end: Record, paths: Paths, others: Sequence[Record]) -> Span:
    found = {ticker: _path(ticker, one, start, end, paths) for ticker, one in book.positions.items()}
    days = paths.days(start.date, end.date)
    earnings = {ticker: _earning(ticker, book.positions[ticker], path, end, days) for ticker, path in found.items()}
    flow = end.book.value - book.value - sum(one.total for one in earnings.values())
    # An index's dividends are an estimate, which gives way if the cash adds up without them.
    futures = [ticker for ticker, one in book.positions.items() if one.underlying]
    estimated = math.fsum(earnings[ticker].dividends for ticker in futures)
    if abs(flow + estimated) < abs(estimated) / 2:
        earnings |= {ticker: earnings[ticker]._replace(dividends=0.0) for ticker in futures}
        flow += estimated
    for ticker, path in found.items():
        mended = path and through_split(path, book.positions[ticker], end.book.positions.get(ticker))
        if mended:
            split = _earning(ticker, book.positions[ticker], mended, end, days)
            was_left_out = any(doubt.matter == "left_out" for doubt in earnings[ticker].doubts)
            if was_left_out or abs(flow) > PAID_FOR * abs(split.total - earnings[ticker].total):
                earnings[ticker] = split._replace(doubts=(*split.doubts, Doubt(ticker, end.date, "split")))
                found[ticker] = mended
    benchmarks = (_benchmark(one, start, end, paths, found) for one in (start, end, *others) if one.benchmark)
    return Span(start, end, book, days, earnings, next(filter(None, benchmarks), None))


def _path(ticker: str, position: StoredPosition, start: Record, end: Record, paths: Paths) -> Path | None:
    """A future that was closed or rolled has the returns of its series, or of the contract that took its place."""
    names = [ticker]
    if position.underlying:
        later = end.book.positions.items()
        names += [position.underlying, *(code for code, one in later if one.underlying == position.underlying)]
    return next(filter(None, (paths.of(name, start.date, end.date) for name in names)), None)


def _earning(ticker: str, then: StoredPosition, path: Path | None, end: Record, days: int) -> Earning:
    def all_at_once(gain: float, *matters: Matter) -> Earning:
        doubts = tuple(Doubt(ticker, end.date, matter) for matter in matters)
        return Earning(gain, 0.0, gain if days == 1 or not gain else math.nan, doubts)

    now = end.book.positions.get(ticker)
    # A suspended stock that is written down has lost that, though its price has not moved.
    if now and then.quantity and now.quantity and (then.is_stated or now.is_stated):
        return all_at_once(then.quantity * now.exposure / now.quantity - then.exposure)
    if path is None:
        if then.quantity and ticker in end.prices:
            moves = [then.quantity * end.prices[ticker] / then.exposure - 1]
            split = through_split(Path([end.date], moves, {}, (), has_dividends=False), then, now)
            return all_at_once(then.exposure * (split.earned()[0] - 1 if split else moves[0]), "two_prices")
        return all_at_once(0.0, "no_return")
    growth, paid = path.earned()
    doubts = [Doubt(ticker, date, "left_out") for date, move in zip(*path[:2], strict=True) if move is None]
    doubts += [Doubt(ticker, date, "doubtful_fall") for date in path.doubtful if date in path.dates]
    first_day = then.exposure * (sum(path.earned(days=1)) - 1)
    return Earning(then.exposure * (growth - 1), then.exposure * paid, first_day, tuple(doubts), path.has_dividends)


def _benchmark(
    named_by: Record, start: Record, end: Record, paths: Paths, held: dict[str, Path | None]
) -> Benchmark | None:
    """Members with no returns give their weight to the rest, if they are few."""
    returns = {}
    for ticker in named_by.benchmark:
        path = held.get(ticker) or paths.of(ticker, start.date, end.date)
        if path and not (named_by.index and None in path.moves):
            returns[ticker] = sum(path.earned()) - 1
    covered = math.fsum(named_by.benchmark[ticker] for ticker in returns)
    if covered < 1 - MOST_UNPRICED:
        return None
    return Benchmark(named_by.index, {ticker: named_by.benchmark[ticker] / covered for ticker in returns}, returns)
