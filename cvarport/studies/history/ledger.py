"""A fund's transactions in its own currency, and what they can and cannot tell."""

import datetime as dt
import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.futures import spi_contract
from cvarport.market.record import Record
from cvarport.market.tickers import name_some
from cvarport.market.transactions import FLOWS, TRADES, Transaction, with_dividends_of_held

# These thresholds are judgements.
# A future's amount that is over this share of its contracts' size has that size in it, and not only brokerage.
NOTIONAL_SHARE = 0.5
# A fill that is this many times its day's close, or as many times less, is pointed out. A placement may be.
ODD_FILL = 1.25
# One that is this many times is in other units: pence, another currency, or the shares from before a consolidation.
IMPOSSIBLE_FILL = 4.0
# In dollars. A smaller gap may be the brokerage on a tiny trade.
MOST_BROKERAGE = 200.0
# An amount was not converted if it is this many times nearer to the unconverted cost than the converted cost is.
TIMES_NEARER = 10
# Dividends, fees and interest are paid up to this long after they were earned.
ARREARS = dt.timedelta(days=90)


@dataclass(frozen=True, eq=False)
class Ledger:
    """A fund's `transactions`, in order, with every amount known. The price of any of the `futures` is a contract's.

    It `is_cashless` if neither it nor the books record any cash. Purchases are then the money in.
    """

    transactions: Sequence[Transaction] = ()
    futures: frozenset[str] = frozenset()
    is_cashless: bool = False

    @cached_property
    def _types(self) -> set[str]:
        return {transaction.type for transaction in self.transactions}

    @property
    def has_trades(self) -> bool:
        return not self._types.isdisjoint(TRADES)

    @property
    def has_dividends(self) -> bool:
        """If so, they take the place of those that the prices show."""
        return "dividend" in self._types

    @property
    def has_flows(self) -> bool:
        """If so, they are taken to be all the money in and out, so every other change in value is return."""
        return not self._types.isdisjoint(FLOWS)

    @cached_property
    def _dates(self) -> list[dt.date]:
        return [transaction.date.date() for transaction in self.transactions]

    def between(self, start: dt.date, end: dt.date) -> Sequence[Transaction]:
        """The transactions after the close of `start`, up to that of `end`."""
        return self.transactions[bisect_right(self._dates, start) : bisect_right(self._dates, end)]

    def lately_taken_out(self, date: dt.date) -> float:
        """The most taken out, net of money in, from any day of the `ARREARS` up to the close of `date`."""
        lately = reversed(self.between(date - ARREARS, date))
        if self.is_cashless:
            return max(accumulate((entry.amount for entry in lately if entry.type in TRADES), initial=0.0))
        return max(accumulate((-entry.amount for entry in lately if entry.type in FLOWS), initial=0.0))


def ledger_of(
    transactions: Sequence[Transaction],
    books_have_cash: bool,
    multipliers: Mapping[str, float],
    option_sizes: Mapping[str, float],
    currencies: Mapping[str, str],
    rate_on: Callable[[str, pd.Timestamp], float],
) -> Ledger:
    """A ledger of the `transactions`, with every amount filled in and in the fund's currency.

    `multipliers` are the futures', and `option_sizes` the options'. A rate is NaN if it is not known.
    """

    def converted(amount: float, currency: str, date: pd.Timestamp) -> float:
        rate = rate_on(currency, date) if currency and amount else 1.0
        if math.isnan(rate):
            raise DataError(
                f"A transaction of {date:%Y-%m-%d} is in {currency}, and there is no rate for that day. Add the rate "
                "to the prices, or give the amount in the fund's own currency."
            )
        return amount * rate

    def in_money(transaction: Transaction) -> Transaction:
        ticker, date, amount = transaction.ticker, transaction.date, transaction.amount
        if not math.isnan(amount):
            amount = converted(amount, transaction.currency, date)
        if transaction.type in TRADES and ticker in multipliers:
            price = transaction.price * multipliers[ticker]
            if math.isnan(amount):
                amount = 0.0
            # A future costs only its brokerage, so take out any size of its contracts that the amount has in it.
            for size in (transaction.quantity * price, transaction.quantity * transaction.price):
                if abs(amount + size) < NOTIONAL_SHARE * abs(size):
                    amount += size
                    break
            return transaction._replace(price=price, amount=amount, currency="")
        transaction = transaction._replace(price=transaction.price * option_sizes.get(ticker, 1.0))
        if math.isnan(amount):
            amount = converted(-transaction.quantity * transaction.price, currencies.get(ticker, ""), date)
        elif transaction.type in TRADES and not transaction.currency and ticker in currencies:
            _require_own_currency(transaction, currencies[ticker], rate_on(currencies[ticker], date))
        return transaction._replace(amount=amount, currency="")

    in_order = sorted(map(in_money, transactions), key=lambda transaction: transaction.date)
    has_flows = any(transaction.type in FLOWS for transaction in in_order)
    return Ledger(in_order, frozenset(multipliers), is_cashless=bool(in_order) and not (has_flows or books_have_cash))


def _require_own_currency(trade: Transaction, currency: str, rate: float) -> None:
    """Refuse a trade whose amount looks to have been left in the stock's own currency."""
    size = abs(trade.quantity * trade.price)
    gap = abs(size * rate - size)
    if gap > MOST_BROKERAGE and abs(abs(trade.amount) - size) < gap / TIMES_NEARER:
        raise DataError(
            f"{_named(trade)} has an amount of {abs(trade.amount):,.2f}, which is its cost in {currency}. In the "
            f"fund's currency it would be about {size * rate:,.2f}. Add a column headed currency."
        )


def _named(trade: Transaction) -> str:
    side = "purchase" if trade.quantity > 0 else "sale"
    return f"The {side} of {trade.ticker} on {trade.date:%Y-%m-%d}"


def checked_fills(ledger: Ledger, closes: pd.DataFrame) -> list[str]:
    """Refuse a trade that cannot be in the units of the `closes`, and return a note of any that is far from them."""
    odd = []
    for trade in ledger.transactions:
        is_priced = trade.ticker in closes and closes.index[0] <= trade.date <= closes.index[-1]
        if trade.type not in TRADES or not is_priced or trade.ticker in ledger.futures:
            continue
        close = closes[trade.ticker].iloc[closes.index.searchsorted(trade.date, side="right") - 1]
        less, more = sorted([abs(trade.amount), abs(trade.quantity) * close])
        # Shares that cost nothing are in no other units, and are only pointed out.
        if trade.amount and more - less > MOST_BROKERAGE and more > IMPOSSIBLE_FILL * less:
            raise DataError(
                f"{_named(trade)} was for {abs(trade.amount):,.2f}, but at that day's close its shares were worth "
                f"{abs(trade.quantity) * close:,.2f}. Check its quantity and amount, and that the prices are as traded."
            )
        if more - less > MOST_BROKERAGE and more > ODD_FILL * less:
            odd.append(f"{trade.ticker} ({trade.date:%Y-%m-%d})")
    if not odd:
        return []
    return [f"Some trades were far from their day's close, and the gap counts as trading: {name_some(odd, 4)}."]


def ledger_beside(records: Sequence[Record], transactions: Sequence[Transaction]) -> Ledger:
    """The ledger for output folders, whose `records` are in order. Transactions outside their days are left out."""
    first, last = records[0].date, records[-1].date
    names = {rename.old: rename.new for record in records for rename in record.renames}
    positions = {ticker: position for record in records for ticker, position in record.book.positions.items()}
    multipliers = {}
    for transaction in transactions:
        contract = spi_contract(transaction.ticker, "", ())
        if contract:
            multipliers[transaction.ticker] = contract.multiplier
    multipliers |= {ticker: position.multiplier for ticker, position in positions.items() if position.underlying}
    option_sizes = {ticker: position.multiplier for ticker, position in positions.items() if position.option}
    currencies = {ticker: currency for record in records for ticker, currency in record.currencies.items()}

    def rate_on(currency: str, date: pd.Timestamp) -> float:
        """That of the first run from that day on."""
        later = records[min(bisect_left(records, date.date(), key=lambda record: record.date), len(records) - 1)]
        return 1.0 if currency == later.currency else later.rates.get(currency, math.nan)

    # A flow of another day still shows that the flows are listed.
    within = [entry for entry in transactions if first < entry.date.date() <= last or entry.type in FLOWS]
    traded = {entry.ticker for entry in transactions if entry.type in TRADES}
    within = with_dividends_of_held(within, traded | set(positions))
    named = [entry._replace(ticker=names.get(entry.ticker, entry.ticker)) for entry in within]
    has_cash = any(record.held.cash for record in records if record.held)
    return ledger_of(named, has_cash, multipliers, option_sizes, currencies, rate_on)
