"""From two runs' books, and any transactions between them, to the span that explains the change in value."""

import datetime as dt
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cvarport.market.options import read_terms
from cvarport.market.record import Record, StoredBook, StoredPosition
from cvarport.market.transactions import FLOWS, TRADES, Transaction
from cvarport.studies.benchmarks import MOST_UNPRICED
from cvarport.studies.history import earnings
from cvarport.studies.history.events import Holding, ShareEvent, events_between
from cvarport.studies.history.ledger import Ledger
from cvarport.studies.history.other_lines import gain_on_other_lines, net_cash
from cvarport.studies.history.paths import Path, ReturnPaths
from cvarport.studies.history.spans import CASH, BenchmarkReturn, Break, Earning, Span

NO_LEDGER = Ledger()
# In dollars. Less is the rounding of a statement.
LEAST_BREAK = 1.0


def span_between(
    starts: Sequence[Record], end: Record, paths: ReturnPaths, others: Sequence[Record] = (), ledger: Ledger = NO_LEDGER
) -> Span:
    """What the fund earned from one day's close to that of the run at the `end`.

    `starts` are one day's runs, the most trusted first. Of their books, the nearest to that of `end` was held. If
    neither end has a benchmark with known returns, one of the `others` may.
    """
    spans = []
    for start in starts:
        # With no trades listed, the run's own orders may have been placed.
        books = [start.held] if ledger.has_trades else [start.held, start.after]
        spans += [_Reconciler(start, book, end, paths, ledger).span(others) for book in books if book]
    return min(spans, key=lambda span: (len(span.breaks), round(span.traded, 2), round(abs(span.unexplained), 2)))


@dataclass(frozen=True, eq=False)
class _Reconciler:
    """Explains the change in value, supposing that `book` was held from `start`."""

    start: Record
    book: StoredBook
    end: Record
    paths: ReturnPaths
    ledger: Ledger

    def span(self, others: Sequence[Record]) -> Span:
        benchmarks = (self._benchmark(record) for record in (self.start, self.end, *others) if record.benchmark)
        held = self._earnings()
        on_lines = [trade for trade in self._during(*TRADES) if trade.ticker not in self._holdings]
        span = Span(
            self.start,
            self.end,
            self.book,
            self._days,
            held,
            benchmark=next(filter(None, benchmarks), None),
            ledger=self.ledger,
            events=tuple(self._events),
            flows=self._flows(held),
            fees=_total(self._during("fee", "interest")),
            other_lines=_total(on_lines),
            is_adjusted=any(holding.path and holding.path.is_adjusted for holding in self._holdings.values()),
        )
        span = _with_benchmark_at_rest(self._with_added_cash(_without_unpaid_index_dividends(span)))
        counts_dividends = not self.ledger.has_dividends and any(earning.has_dividends for earning in held.values())
        is_all_known = self.ledger.has_flows or bool(on_lines)
        gain = gain_on_other_lines(self.book, self.end.book, span.unexplained, counts_dividends, is_all_known)
        span = replace(span, other_lines=span.other_lines + gain)
        return replace(span, breaks=self._breaks(span)) if self.ledger.has_trades else span

    @cached_property
    def _days(self) -> int:
        return self.paths.days(self.start.date, self.end.date)

    def _during(self, *types: str) -> list[Transaction]:
        return [
            transaction
            for transaction in self.ledger.between(self.start.date, self.end.date)
            if transaction.type in types
        ]

    @cached_property
    def _holdings(self) -> dict[str, Holding]:
        """Each instrument that is in either book or was traded, but for the other lines."""
        lines = {*(self.book.others or ()), *(self.end.book.others or ())}
        trades: dict[str, list[tuple[dt.date, float]]] = {}
        for trade in self._during(*TRADES):
            trades.setdefault(trade.ticker, []).append((trade.date.date(), trade.quantity))
        tickers = [*self.book.positions, *self.end.book.positions, *(code for code in trades if code not in lines)]
        return {ticker: self._holding(ticker, trades.get(ticker, ())) for ticker in dict.fromkeys(tickers)}

    def _holding(self, ticker: str, trades: Sequence[tuple[dt.date, float]]) -> Holding:
        then, now = self.book.positions.get(ticker), self.end.book.positions.get(ticker)
        price_before = _price(then)
        price = _price(now) if now else self.end.prices.get(ticker, math.nan)
        if then and then.option:
            price = self._option_prices[ticker]
        path = self._path(ticker, then or now)
        if path is None and price > 0 and price_before > 0:
            path = Path([self.end.date], [price / price_before - 1], {}, (), has_dividends=False, has_past=True)
        before, after = _quantity(then), _quantity(now)
        # Shares that are only written off, or back, have not changed hands.
        if ticker in self.end.book.written_off:
            after, price = before, 0.0
        elif ticker in self.book.written_off:
            before = after
        # Nor has an option that has lapsed or been exercised.
        elif then and then.option and read_terms(then.option).expiry <= self.end.date:
            after = before + math.fsum(shares for _, shares in trades)
        return Holding(before, after, price_before, price, path, trades)

    def _path(self, ticker: str, position: StoredPosition | None) -> Path | None:
        """An instrument's returns over the span.

        A future that was closed or rolled has the returns of its series, or of the contract that took its place.
        """
        names = [ticker]
        if position and position.underlying:
            later = self.end.book.positions.items()
            names += [position.underlying, *(code for code, held in later if held.underlying == position.underlying)]
        return next(filter(None, (self.paths.of(name, self.start.date, self.end.date) for name in names)), None)

    @cached_property
    def _futures(self) -> set[str]:
        positions = (*self.book.positions.items(), *self.end.book.positions.items())
        return {ticker for ticker, position in positions if position.underlying} | self.ledger.futures

    @cached_property
    def _options(self) -> set[str]:
        positions = (*self.book.positions.items(), *self.end.book.positions.items())
        return {ticker for ticker, position in positions if position.option}

    @cached_property
    def _option_prices(self) -> dict[str, float]:
        """The price at the end of a contract of each option that was held."""
        held = self.book.positions.items()
        return {
            code: earnings.option_price_at(code, position, self.start.currencies.get(code, ""), self.end, self.paths)
            for code, position in held
            if position.option
        }

    @cached_property
    def _held(self) -> dict[str, Earning]:
        """What each opening position earned, by the prices alone."""
        by_ticker = {}
        for ticker, position in self.book.positions.items():
            path, days = self._path(ticker, position), self._days
            contract_price = self._option_prices.get(ticker, math.nan)
            by_ticker[ticker] = earnings.by_holding(ticker, position, path, self.end, days, contract_price)
        return by_ticker

    @cached_property
    def _events(self) -> list[ShareEvent]:
        derivatives = self._futures | self._options
        stocks = {ticker: holding for ticker, holding in self._holdings.items() if ticker not in derivatives}
        if not any(holding.surplus for holding in stocks.values()):
            return []
        known = math.fsum(earning.by_price for ticker, earning in self._held.items() if ticker in self._futures)
        if not self.ledger.is_cashless:
            known += _total(self.ledger.between(self.start.date, self.end.date))
            known += math.fsum(earning.dividends for earning in self._held.values() if not self.ledger.has_dividends)
        cash_before, cash_after = net_cash(self.book), net_cash(self.end.book)
        gap = cash_after - cash_before - known
        knows_cash = bool(cash_before or cash_after)
        return events_between(stocks, gap, self.end.date, knows_cash=knows_cash, knows_trades=self.ledger.has_trades)

    def _earnings(self) -> dict[str, Earning]:
        """What each instrument earned, with share events, exchange rates, trades and listed dividends."""
        by_ticker = self._held | earnings.written_back(self.book, self.end.book)
        for event in self._events:
            by_ticker[event.ticker] = earnings.through_event(
                by_ticker.get(event.ticker, Earning()), event, self._holdings, self._days
            )
        for ticker, position in self.book.positions.items():
            currency = self.start.currencies.get(ticker, "")
            if currency in self.start.rates and currency in self.end.rates:
                growth = self.end.rates[currency] / self.start.rates[currency]
                by_ticker[ticker] = earnings.with_currency(by_ticker[ticker], position.exposure, growth)
        events = {event.ticker: event for event in self._events}
        for trade in self._during(*TRADES):
            ticker = trade.ticker
            if ticker in self._holdings:
                holding, is_future = self._holdings[ticker], ticker in self._futures
                by_ticker[ticker] = earnings.with_trade(
                    by_ticker.get(ticker, Earning()), trade, holding, is_future, events.get(ticker)
                )
        if self.ledger.has_dividends:
            by_ticker = {
                ticker: earning._replace(dividends=0.0, has_dividends=True) for ticker, earning in by_ticker.items()
            }
            for paid in self._during("dividend"):
                earning = by_ticker.get(paid.ticker or CASH, Earning())
                by_ticker[paid.ticker or CASH] = earning._replace(dividends=earning.dividends + paid.amount)
        return by_ticker

    def _flows(self, held: dict[str, Earning]) -> tuple[tuple[dt.date, float], ...]:
        """The money in or out. With no cash on record, every payment is one."""
        if not self.ledger.is_cashless:
            return tuple((entry.date.date(), entry.amount) for entry in self._during(*FLOWS))
        flows = [(entry.date.date(), -entry.amount) for entry in self.ledger.between(self.start.date, self.end.date)]
        paid_out = 0.0 if self.ledger.has_dividends else math.fsum(earning.dividends for earning in held.values())
        return (*flows, (self.end.date, -paid_out))

    def _with_added_cash(self, span: Span) -> Span:
        """A run's ``--cash`` may be new money, or a balance that is given each day and so changes by the flow."""
        if self.ledger.has_flows or not (self.start.cash_added or self.end.cash_added):
            return span
        readings = (0.0, self.end.cash_added, self.end.cash_added - self.start.cash_added)
        amount = min(readings, key=lambda amount: abs(span.unexplained - amount))
        return replace(span, flows=(*span.flows, (self.end.date, amount)))

    def _breaks(self, span: Span) -> tuple[Break, ...]:
        """Where the closing statement differs from what the transactions lead to.

        A change in shares that left the value as it was, such as a split that was ruled on, is none.
        """
        splits = {event.ticker: event for event in span.events if not event.successor}
        by_event = {event.successor for event in span.events}
        by_event |= {event.ticker for event in span.events if event.kind == "renamed"}
        breaks = []
        for ticker, holding in self._holdings.items():
            surplus = holding.surplus_after(splits[ticker]) if ticker in splits else holding.surplus
            if surplus and ticker not in by_event:
                amount = surplus * holding.price if holding.price > 0 else 0.0
                shares_traded = math.fsum(shares for _, shares in holding.trades)
                expected = span.untraded.get(ticker, 0.0) + shares_traded * holding.price
                is_split = abs(holding.shares_after * holding.price - expected) < min(holding.price, abs(amount) / 2)
                if not is_split:
                    breaks.append(Break(self.end.date, ticker, surplus, amount))
        rest = span.unexplained - math.fsum(entry.amount for entry in breaks if entry.ticker not in self._futures)
        if self.ledger.has_flows and abs(rest) >= LEAST_BREAK:
            breaks.append(Break(self.end.date, CASH, math.nan, rest))
        return tuple(breaks)

    def _benchmark(self, named_by: Record) -> BenchmarkReturn | None:
        """The return of the benchmark that a run names.

        Members with no returns give their weight to the rest, if they are few.
        """
        returns, has_dividends = {}, False
        events = {event.ticker: event for event in self._events}
        for ticker in named_by.benchmark:
            path = self.paths.of(ticker, self.start.date, self.end.date)
            if ticker in events and self._holdings[ticker].shares_before:
                gain = earnings.through_event(self._held[ticker], events[ticker], self._holdings, self._days)
                returns[ticker] = gain.total / self.book.positions[ticker].exposure
            elif path and not (named_by.index and None in path.moves):
                returns[ticker] = sum(path.earned()) - 1
                has_dividends |= path.has_dividends
        covered = math.fsum(named_by.benchmark[ticker] for ticker in returns)
        if covered < 1 - MOST_UNPRICED:
            return None
        weights = {ticker: named_by.benchmark[ticker] / covered for ticker in returns}
        counts = named_by.index_has_dividends if named_by.index else has_dividends
        return BenchmarkReturn(named_by.index, weights, returns, counts)


def _total(transactions: Iterable[Transaction]) -> float:
    return math.fsum(transaction.amount for transaction in transactions)


def _quantity(position: StoredPosition | None) -> float:
    return position.quantity if position and position.quantity else 0.0


def _price(position: StoredPosition | None) -> float:
    return position.exposure / position.quantity if position and position.quantity else math.nan


def _with_benchmark_at_rest(span: Span) -> Span:
    """The benchmark earns nothing while the account is empty, as the fund can earn nothing."""
    if not span.benchmark or round(span.opening, 2) or round(span.capital, 2):
        return span
    return replace(span, benchmark=span.benchmark._replace(returns=dict.fromkeys(span.benchmark.returns, 0.0)))


def _without_unpaid_index_dividends(span: Span) -> Span:
    """An index's dividends are an estimate, which gives way if the cash adds up without them."""
    futures = [ticker for ticker, position in span.book.positions.items() if position.underlying]
    estimated = math.fsum(span.earnings[ticker].dividends for ticker in futures)
    if abs(span.unexplained + estimated) >= abs(estimated) / 2:
        return span
    unpaid = {ticker: span.earnings[ticker]._replace(dividends=0.0) for ticker in futures}
    return replace(span, earnings=span.earnings | unpaid)
