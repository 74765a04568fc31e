"""A book from one close to the next, on a day that has no statement."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from cvarport.books.book import Book
from cvarport.books.valuation import statement_of
from cvarport.errors import DataError
from cvarport.market.currencies import money
from cvarport.market.futures import Contract
from cvarport.market.prices import Prices
from cvarport.market.record import StoredReturns
from cvarport.market.statement import FIGURES, OtherLine, Statement
from cvarport.market.transactions import TRADES, Transaction
from cvarport.risk.black_scholes import option_price, side_of
from cvarport.studies.history.events import ShareEvent
from cvarport.studies.history.ledger import Ledger

# Fewer shares than this are what is left of sums of fractions.
NO_SHARES = 1e-6
# A fund that is worth less than this share of its overdraft has no capital on record to earn a return on.
# The share is a judgement.
LEAST_COVER = 0.1


class _Stocks(NamedTuple):
    """A book's stocks while a day changes them: the `shares`, and the `stated` values of those that have no price."""

    shares: defaultdict[str, float]
    stated: dict[Any, float]

    @property
    def held(self) -> dict[str, float]:
        return {ticker: count for ticker, count in self.shares.items() if not abs(count) < NO_SHARES}


def _stocks_of(book: Book, statement: Statement) -> _Stocks:
    """The stocks of the book's `statement`, with those that the `book` has written off."""
    shares = defaultdict(float, {str(ticker): count for ticker, count in statement.positions["shares"].items()})
    stated = statement.positions["value"][statement.positions["price"].isna()].to_dict()
    for ticker, quantity, exposure in zip(book.tickers, book.quantities, book.exposures, strict=True):
        if abs(quantity) > 0 and not exposure:
            shares[ticker], stated[ticker] = quantity, 0.0
    return _Stocks(shares, stated)


@dataclass(frozen=True, eq=False)
class BookRoller:
    """Carries a book through a day's transactions, share events and income.

    `closes` are each instrument's last, in the fund's currency. `lines` are the statements' other lines, by code.
    """

    prices: Prices
    closes: pd.DataFrame
    returns: StoredReturns
    ledger: Ledger
    contracts: Mapping[str, Contract]
    lines: Mapping[str, OtherLine]
    events: Sequence[ShareEvent]

    def carried(self, book: Book, before: pd.Timestamp, day: pd.Timestamp) -> Statement:
        """The statement that the `book` of the close `before` comes to by the close of `day`.

        It is dated `before`, so that valuing it brings its shares through any split since.
        """
        statement = statement_of(book, before)
        stocks = _stocks_of(book, statement)
        self._add_demergers(stocks, before, day)

        today = self.ledger.between(before.date(), day.date())
        others, exercised = self._with_options_on(day, book, statement.others)
        cash = statement.cash + self._earned_in_cash(book, day) + exercised
        if not self.ledger.is_cashless:
            cash += math.fsum(transaction.amount for transaction in today)
        lines = {line.code: line for line in others if line.terms} | dict(self.lines)
        for trade in (transaction for transaction in today if transaction.type in TRADES):
            if trade.ticker in self.contracts:
                cash += self._gain_to_close(trade, day)
                others = _with_trade(others, trade, self._future(trade.ticker))
            elif trade.ticker in lines:
                others = _with_trade(others, trade, lines[trade.ticker]._replace(value=0.0, quantity=0.0))
            else:
                self._add_trade(stocks, trade, before, day)

        self._require_bought(stocks.shares, statement, day)
        if today and round(cash, 2) < 0:
            values = [*self._values_of(stocks, before, day), *(line.value for line in others)]
            self._require_paid_for(cash, math.fsum(values), day)
        return replace(statement, positions=self._positions(stocks, before), cash=round(cash, 6), others=tuple(others))

    def _add_demergers(self, stocks: _Stocks, before: pd.Timestamp, day: pd.Timestamp) -> None:
        """Add the shares that the day's demergers give. Until they trade, they are valued at their first close."""
        shares, stated = stocks
        for event in self.events:
            if event.kind == "demerger" and before.date() < event.date <= day.date():
                shares[event.successor] += round(shares[event.ticker] * event.ratio, 6)
                if not self._close(event.successor, day) > 0:
                    stated[event.successor] = shares[event.successor] * self._first_close(event.successor)

    def _add_trade(self, stocks: _Stocks, trade: Transaction, before: pd.Timestamp, day: pd.Timestamp) -> None:
        """Add a trade in a stock. One with no close keeps its stated price, or else takes the trade's."""
        shares, stated = stocks
        ticker = trade.ticker
        had = shares[ticker]
        shares[ticker] += trade.quantity / self._ruled_ratio(ticker, before, day)
        if ticker in stated or not self._close(ticker, day) > 0:
            price = stated[ticker] / had if had and ticker in stated else -trade.amount / trade.quantity
            stated[ticker] = shares[ticker] * price

    def _values_of(self, stocks: _Stocks, before: pd.Timestamp, day: pd.Timestamp) -> list[float]:
        """What each holding is worth at the close of `day`."""
        return [
            stocks.stated.get(ticker, count * self._ruled_ratio(ticker, before, day) * self._close(ticker, day))
            for ticker, count in stocks.held.items()
        ]

    def _positions(self, stocks: _Stocks, before: pd.Timestamp) -> pd.DataFrame:
        """The positions of a statement that is dated `before`."""
        held = stocks.held
        # Valuing it will multiply the shares by the splits that adjusted closes already allow for.
        rows = [
            (count / later_splits(self.prices, ticker, before), math.nan, stocks.stated.get(ticker, math.nan), math.nan)
            for ticker, count in held.items()
        ]
        return pd.DataFrame(rows, pd.Index(list(held), dtype=str, name="ticker"), FIGURES, dtype=float)

    def _with_options_on(
        self, day: pd.Timestamp, book: Book, lines: Sequence[OtherLine]
    ) -> tuple[list[OtherLine], float]:
        """The `lines` with each option revalued at its last volatility; and what those that expire pay in cash."""
        kept, paid = list(lines), 0.0
        for instrument, quantity in zip(book.instruments, book.quantities.tolist(), strict=True):
            if instrument.option and quantity:
                terms = instrument.option.terms
                rate = self.prices.rate_on(instrument.currency, day) if instrument.currency else 1.0
                spot = self._close(instrument.underlying, day)
                if not terms.is_on_series:
                    spot /= rate
                if terms.expiry < day.date():
                    # It expired on a day with no close.
                    spot = instrument.option.spot
                years = terms.years_from(day.date())
                price = option_price(side_of(terms.right), spot, terms.strike, years, instrument.option.volatility)
                value = quantity * instrument.multiplier * rate * float(price)
                line = kept.pop(next(place for place, line in enumerate(kept) if line.code == instrument.ticker))
                if years:
                    kept.append(line._replace(value=value))
                else:
                    paid += value
        return kept, paid

    def _earned_in_cash(self, book: Book, day: pd.Timestamp) -> float:
        """The futures' gains, and the dividends that the prices show unless the ledger has its own or keeps no cash."""
        returns, row = self.returns, bisect_left(self.returns.dates, day.date())
        keeps_dividends = not (self.ledger.has_dividends or self.ledger.is_cashless)
        paid = 0.0
        for instrument, exposure in zip(book.instruments, book.exposures.tolist(), strict=True):
            if exposure and instrument.kind == "future":
                paid += exposure * (returns.moves[instrument.follows][row] or 0.0)
            if exposure and keeps_dividends:
                paid += exposure * returns.dividends.get(instrument.follows, {}).get(day.date(), 0.0)
        return paid

    def _close(self, ticker: str, day: pd.Timestamp) -> float:
        return float(self.closes[ticker][day]) if ticker in self.closes else math.nan

    def _first_close(self, ticker: str) -> float:
        if ticker not in self.closes:
            return math.nan
        return float(next(iter(self.closes[ticker].dropna()), math.nan))

    def _future(self, code: str) -> OtherLine:
        series, multiplier = self.contracts[code]
        return OtherLine(code, "derivative", 0.0, quantity=0.0, ticker=code, underlying=series, multiplier=multiplier)

    def _gain_to_close(self, trade: Transaction, day: pd.Timestamp) -> float:
        """What a trade in futures gained from its price to that day's close."""
        series, multiplier = self.contracts[trade.ticker]
        gain = trade.quantity * (multiplier * self._close(series, day) - trade.price)
        return 0.0 if math.isnan(gain) else gain

    def _ruled_ratio(self, ticker: str, before: pd.Timestamp, day: pd.Timestamp) -> float:
        """The new shares for each old one, by the day's ruled splits.

        A trade on the day of a split is already in the new shares.
        """
        ruled = (action for action in self.prices.actions if action.ticker == ticker and before < action.date <= day)
        return math.prod(action.ratio for action in ruled if not isinstance(action.ratio, str))

    def _require_bought(self, shares: Mapping[str, float], before: Statement, day: pd.Timestamp) -> None:
        """With no cash on record, a sale of more than is held is a list that starts too late, and not a short."""
        if not self.ledger.is_cashless:
            return
        for ticker, count in shares.items():
            if count < -NO_SHARES and not before.positions["shares"].get(ticker, 0.0) < 0:
                raise DataError(
                    f"By {day:%Y-%m-%d} the transactions sell {-count:,.0f} more {ticker} than they buy. Add the "
                    "earlier ones, or --holdings from before the first. If it is a short, add the deposits too."
                )

    def _require_paid_for(self, cash: float, held: float, day: pd.Timestamp) -> None:
        """A broker's account often takes the money for a purchase only when it settles."""
        if cash + held < LEAST_COVER * -cash:
            raise DataError(
                f"By {day:%Y-%m-%d} the transactions spend {money(-cash, self.prices.currency, 2)} more than the fund "
                "had, and leave it worth next to nothing. Add its opening cash or any missing sales, or date each "
                "deposit on the day of the purchase or fee that it paid for."
            )


def later_splits(prices: Prices, ticker: str, date: pd.Timestamp) -> float:
    """The shares of today for one of that day, where the closes are adjusted to today's."""
    return math.prod(float(split.ratio) for split in prices.splits if split.ticker == ticker and split.date > date)


def _with_trade(lines: list[OtherLine], trade: Transaction, new: OtherLine) -> list[OtherLine]:
    """The other `lines` after a trade in one of them, which starts as `new` if it was not held.

    A line that has no price of ours is marked to that of the trade.
    """
    line = next((other for other in lines if other.code == trade.ticker), new)
    had = 0.0 if math.isnan(line.quantity) else line.quantity
    quantity = trade.quantity + had
    price = line.value / line.quantity if line.terms and line.quantity else -trade.amount / trade.quantity
    value = 0.0 if line.underlying else quantity * price
    after = [other for other in lines if other is not line]
    if abs(quantity) > NO_SHARES:
        after.append(line._replace(quantity=quantity, value=value, exposure=math.nan))
    return after
