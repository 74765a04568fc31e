"""A statement of holdings, as shares at the last traded prices."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from cvarport.books.book import Book
from cvarport.books.share_counts import current_shares, share_changes
from cvarport.errors import DataError
from cvarport.market.currencies import HOME, money
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.statement import Statement
from cvarport.market.tickers import name_some, ordinary_code


class Untouched(NamedTuple):
    """A holding that is not eligible, and so is not traded. What is not known is None."""

    ticker: str
    shares: float | None
    reason: str
    price: float | None
    price_date: pd.Timestamp | None


@dataclass(frozen=True, eq=False)
class Holdings:
    """`shares`, `prices` and `price_dates` cover the eligible stocks. `notes` say how the statement was read.

    `statement` has its share counts brought past any split, so that it reads the same without the record of that.
    """

    shares: "pd.Series[float]"
    prices: "pd.Series[float]"
    price_dates: "pd.Series[pd.Timestamp]"
    cash: float
    untouched: list[Untouched]
    notes: tuple[str, ...]
    statement: Statement

    @property
    def book(self) -> Book:
        return Book(list(self.shares.index), (self.shares * self.prices).to_numpy(), self.cash)


def value_holdings(
    statement: Statement, cash: float, total: float | None, date: pd.Timestamp | None, prices: Prices, returns: Returns
) -> Holdings:
    """`cash` is beside the statement's own. `total` is what weights are of, and `date` the user's word on its day."""
    prices.require_known_currency()
    positions, currency = statement.positions, prices.currency or HOME
    if statement.currency not in (None, currency) and (statement.cash or positions["shares"].isna().any()):
        raise DataError(
            f"The holdings' amounts are in {statement.currency}, but the prices are in {currency}. Give share counts "
            "and --cash, or convert the amounts."
        )
    if statement.currency not in (None, currency):
        positions = positions.assign(price=math.nan, value=math.nan)
    if (bad := positions.index[(positions["shares"] < 0) | (positions["shares"].fillna(0) % 1 != 0)]).size:
        raise DataError(f"Holdings must be whole shares and not negative, and those of {name_some(bad)} are not.")
    by_weight = positions["shares"].isna() & positions["value"].isna()
    if (by_weight.any() or statement.cash_weight) and not total:
        raise DataError("The holdings are weights. Pass --portfolio-value, so that they can be counted in shares.")
    values = positions["value"].fillna(positions["weight"] * (total or math.nan))
    quotes = _last_quotes(prices, returns)
    notes = list(statement.notes)
    shares: dict[str, float] = {}
    for code, row in positions.assign(value=values).to_dict("index").items():
        ticker = str(code) if code in prices.close else ordinary_code(str(code))
        count = row["shares"]
        if ticker != code:
            notes.append(f"{code} is counted as {ticker}, of which it is the deferred-settlement code.")
        if ticker in quotes and math.isnan(count):
            count = round(row["value"] / quotes[ticker][0])
        elif ticker in returns.tickers and ticker == code and count:
            stated = row["price"] if row["price"] > 0 else row["value"] / count
            changes = share_changes(ticker, prices, returns)
            count = current_shares(
                ticker, count, stated, date or statement.date, quotes[ticker][0], changes, returns.dates[-1]
            )
            if count != row["shares"]:
                statement = _restated(statement, ticker, count, quotes[ticker][0])
                notes.append(
                    f"The {row['shares']:,.0f} {ticker} shares are from before a split or consolidation, and count as "
                    f"{count:,.0f}."
                )
        shares[ticker] = shares.get(ticker, 0.0) + count
    if (estimated := positions.index[positions["shares"].isna()]).size:
        notes.append(
            f"The holdings give no share counts for {name_some(estimated)}: they are estimated at the last prices."
        )
    own_cash = statement.cash + statement.cash_weight * (total or 0.0)
    if own_cash:
        beside = f", beside --cash {money(cash, prices.currency, 2)}" if cash else ""
        notes.append(f"The holdings include {money(own_cash, prices.currency, 2)} in cash{beside}.")
    reasons = {row.ticker: row.finding for row in returns.findings if row.action == "excluded"}
    holdings = Holdings(
        pd.Series([shares.get(ticker, 0.0) for ticker in returns.tickers], returns.tickers, dtype=float),
        pd.Series([quotes[ticker][0] for ticker in returns.tickers], returns.tickers),
        pd.Series([quotes[ticker][1] for ticker in returns.tickers], returns.tickers),
        cash + own_cash,
        [
            Untouched(
                ticker,
                None if math.isnan(count) else count,
                reasons.get(ticker, "no price, as it is not in this study's universe"),
                *quotes.get(ticker, (None, None)),
            )
            for ticker, count in shares.items()
            if count and ticker not in returns.tickers
        ],
        tuple(notes),
        statement,
    )
    if holdings.book.value <= 0:
        cause = "there are no holdings"
        if holdings.untouched:
            cause = f"none of the holdings ({name_some(shares)}) is an eligible stock"
        raise DataError(f"There is nothing to invest: {cause}, and --cash is 0.")
    return holdings


def _restated(statement: Statement, ticker: str, shares: float, price: float) -> Statement:
    positions = statement.positions.copy()
    positions.loc[ticker, ["shares", "price", "value"]] = shares, price, shares * price
    return replace(statement, positions=positions)


def _last_quotes(prices: Prices, returns: Returns) -> dict[str, tuple[float, pd.Timestamp]]:
    """Each stock's last traded price and its day. An eligible stock's is the last that cleaning accepted."""
    listed = prices.between(None, returns.dates[-1]).as_traded
    # Without volumes a repeated price is no trade, but it is still that day's price.
    accepted = returns.price.ffill()
    confirmed = accepted.where(returns.price.notna() | (listed.reindex_like(accepted) == accepted))
    quotes = {}
    for ticker in prices.tickers:
        column = confirmed[ticker] if ticker in confirmed else listed[ticker]
        if len(column := column[column > 0]):
            quotes[ticker] = (float(column.iloc[-1]), column.index[-1])
    return quotes
