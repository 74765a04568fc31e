"""Shares held, at the last prices."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from cvarport.books.book import Book
from cvarport.errors import DataError
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.tickers import name_some


class Untouched(NamedTuple):
    """A holding that is not eligible, and so is not traded."""

    ticker: str
    shares: float
    reason: str
    price: float | None
    price_date: pd.Timestamp | None


@dataclass(frozen=True, eq=False)
class Holdings:
    """`shares`, `prices` and `price_dates` cover the eligible stocks."""

    shares: "pd.Series[float]"
    prices: "pd.Series[float]"
    price_dates: "pd.Series[pd.Timestamp]"
    cash: float
    untouched: list[Untouched]

    @property
    def book(self) -> Book:
        return Book(list(self.shares.index), (self.shares * self.prices).to_numpy(), self.cash)


def value_holdings(shares: "pd.Series[float]", cash: float, prices: Prices, returns: Returns) -> Holdings:
    if (bad := shares.index[(shares < 0) | (shares % 1 != 0)]).size:
        raise DataError(f"Holdings must be whole shares and not negative, and those of {name_some(bad)} are not.")
    others = shares[shares > 0].drop(returns.tickers, errors="ignore")
    holdings = Holdings(
        shares.reindex(returns.tickers, fill_value=0.0),
        returns.price.ffill().iloc[-1],
        pd.to_datetime(returns.price.notna().iloc[::-1].idxmax()),
        cash,
        [_untouched(str(ticker), count, prices, returns) for ticker, count in others.items()],
    )
    if holdings.book.value == 0:
        cause = "there are no holdings"
        if holdings.untouched:
            cause = f"none of the holdings ({name_some(shares.index)}) is an eligible stock"
        raise DataError(f"There is nothing to invest: {cause}, and --cash is 0.")
    return holdings


def _untouched(ticker: str, shares: float, prices: Prices, returns: Returns) -> Untouched:
    reasons = {row.ticker: row.finding for row in returns.findings if row.action == "excluded"}
    reason = reasons.get(ticker, "no price, as it is not in this study's universe")
    quotes = prices.select([ticker]).between(None, returns.dates[-1]).close[ticker]
    quotes = quotes[quotes > 0]
    if quotes.empty:
        return Untouched(ticker, shares, reason, None, None)
    return Untouched(ticker, shares, reason, quotes.iloc[-1], quotes.index[-1])
