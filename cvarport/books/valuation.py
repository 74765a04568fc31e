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

# A stock that has not traded for this long is worth what the statement says, if it says.
SUSPENDED = pd.Timedelta(days=10)


class Quote(NamedTuple):
    price: float
    date: pd.Timestamp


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

    `whole` has the shares, price and value of every holding that can be valued, and `unvalued` names the others.
    `statement` has its share counts brought past any split, so that it reads the same without the record of that.
    """

    shares: "pd.Series[float]"
    prices: "pd.Series[float]"
    price_dates: "pd.Series[pd.Timestamp]"
    cash: float
    untouched: list[Untouched]
    notes: tuple[str, ...]
    statement: Statement
    whole: pd.DataFrame
    unvalued: list[str]
    quotes: dict[str, Quote]

    @property
    def book(self) -> Book:
        """The eligible stocks, and then the other holdings that have a value."""
        others = self.whole["value"].drop(self.shares.index, errors="ignore")
        values = pd.concat([self.shares * self.prices, others[others > 0]])
        return Book(list(values.index), values.to_numpy(), self.cash)


def value_holdings(
    statement: Statement, cash: float, total: float | None, date: pd.Timestamp | None, prices: Prices, returns: Returns
) -> Holdings:
    """`cash` is beside the statement's own. `total` is what weights are of, and `date` the user's word on its day."""
    positions = _checked_positions(statement, total, prices)
    quotes = _last_quotes(prices, returns)
    today = returns.dates[-1]
    notes = list(statement.notes)
    shares: dict[str, float] = {}
    values: dict[str, float] = {}
    for code, row in positions.to_dict("index").items():
        ticker = str(code) if code in prices.close else ordinary_code(str(code))
        count = row["shares"]
        value = row["value"]
        quote = quotes.get(ticker)
        if ticker != code:
            notes.append(f"{code} is counted as {ticker}, of which it is the deferred-settlement code.")
        if quote is None or (value >= 0 and ticker not in returns.tickers and today - quote.date > SUSPENDED):
            quotes.pop(ticker, None)
        elif math.isnan(count):
            count = round(value / quote.price)
        else:
            if ticker == code and count:
                changes = share_changes(ticker, prices, returns)
                count = current_shares(
                    ticker, count, value / count, date or statement.date, quote.price, changes, today
                )
            if count != row["shares"]:
                statement = _restated(statement, ticker, count, quote.price)
                notes.append(
                    f"The {row['shares']:,.0f} {ticker} shares are from before a split or consolidation, and count as "
                    f"{count:,.0f}."
                )
            value = count * quote.price
        if count or value > 0:
            shares[ticker] = shares.get(ticker, 0.0) + count
            values[ticker] = values.get(ticker, 0.0) + value
    if (estimated := positions.index[positions["shares"].isna() & positions.index.isin(list(quotes))]).size:
        notes.append(
            f"The holdings give no share counts for {name_some(estimated)}: they are estimated at the last prices."
        )
    if stated := [ticker for ticker, value in values.items() if ticker not in quotes and value >= 0]:
        notes.append(f"Valued as the holdings state, as they have no recent price: {name_some(stated)}.")
    own_cash = statement.cash + statement.cash_weight * (total or 0.0)
    if own_cash:
        beside = f", beside --cash {money(cash, prices.currency, 2)}" if cash else ""
        notes.append(f"The holdings include {money(own_cash, prices.currency, 2)} in cash{beside}.")
    reasons = {row.ticker: row.finding for row in returns.findings if row.action == "excluded"}
    last_prices = {ticker: quotes[ticker].price for ticker in shares if ticker in quotes}
    whole = pd.DataFrame({"shares": shares, "price": last_prices, "value": values}, list(shares), dtype=float)
    return Holdings(
        pd.Series([shares.get(ticker, 0.0) for ticker in returns.tickers], returns.tickers, dtype=float),
        pd.Series([quotes[ticker].price for ticker in returns.tickers], returns.tickers),
        pd.Series([quotes[ticker].date for ticker in returns.tickers], returns.tickers),
        cash + own_cash,
        [
            Untouched(
                ticker,
                None if math.isnan(count) else count,
                reasons.get(ticker, "no price"),
                *quotes.get(ticker, (None, None)),
            )
            for ticker, count in shares.items()
            if ticker not in returns.tickers
        ],
        tuple(notes),
        statement,
        whole.dropna(subset="value"),
        list(whole.index[whole["value"].isna()]),
        quotes,
    )


def _checked_positions(statement: Statement, total: float | None, prices: Prices) -> pd.DataFrame:
    """With a value for each that the statement allows."""
    prices.require_known_currency()
    positions = statement.positions
    currency = prices.currency or HOME
    if statement.currency not in (None, currency):
        if statement.cash or positions["shares"].isna().any():
            raise DataError(
                f"The holdings' amounts are in {statement.currency}, but the prices are in {currency}. Give share "
                "counts and --cash, or convert the amounts."
            )
        positions = positions.assign(price=math.nan, value=math.nan)
    if (bad := positions.index[(positions["shares"] < 0) | (positions["shares"].fillna(0) % 1 != 0)]).size:
        raise DataError(f"Holdings must be whole shares and not negative, and those of {name_some(bad)} are not.")
    by_weight = positions["shares"].isna() & positions["value"].isna()
    if (by_weight.any() or statement.cash_weight) and not total:
        raise DataError("The holdings are weights. Pass --portfolio-value, so that they can be counted in shares.")
    at_own_price = positions["shares"] * positions["price"].where(positions["price"] > 0)
    of_total = positions["weight"].where(by_weight) * (total or math.nan)
    return positions.assign(value=at_own_price.fillna(positions["value"]).fillna(of_total))


def _restated(statement: Statement, ticker: str, shares: float, price: float) -> Statement:
    positions = statement.positions.copy()
    positions.loc[ticker, ["shares", "price", "value"]] = shares, price, shares * price
    return replace(statement, positions=positions)


def _last_quotes(prices: Prices, returns: Returns) -> dict[str, Quote]:
    """Each stock's last traded price and its day. An eligible stock's is the last that cleaning accepted."""
    listed = prices.between(None, returns.dates[-1]).as_traded
    # Without volumes a repeated price is no trade, but it is still that day's price.
    accepted = returns.price.ffill()
    confirmed = accepted.where(returns.price.notna() | (listed.reindex_like(accepted) == accepted))
    quotes = {}
    for ticker in prices.tickers:
        column = confirmed[ticker] if ticker in confirmed else listed[ticker]
        if len(column := column[column > 0]):
            quotes[ticker] = Quote(float(column.iloc[-1]), column.index[-1])
    return quotes
