"""What a holder earned each day, in the form that a record stores."""

import datetime as dt
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.market.exchange_rates import rates_on
from cvarport.market.index_dividends import index_dividends
from cvarport.market.prices import Prices
from cvarport.market.record import StoredReturns
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats, Mask

# How far back a record's returns go: a year and two weeks, so that runs up to a year apart can be joined.
RECORD_LOOKBACK = pd.Timedelta(days=380)
# In logs, the gap between the adjusted return and the traded one: under the first it is judged to be rounding, and over
# the second a split.
DIVIDEND_RANGE = (1e-4, 0.3)


class StockEarnings(NamedTuple):
    """Arrays of shape (days, stocks). Where a dividend `is_paid`, it is in the `yields` and not in the `moves`."""

    moves: Floats
    yields: Floats
    is_paid: Mask


def earned_since(
    start: pd.Timestamp,
    follows: Mapping[str, str],
    prices: Prices,
    history: Returns,
    series: "Mapping[str, pd.Series[float]]",
    futures: Collection[str] = (),
    stocks: Collection[str] = (),
) -> StoredReturns:
    """A holder's daily returns after `start`, for each instrument that `follows` a stock or one of the `series`.

    The `series` are log returns. An instrument with no price at all is left out. The `futures` earn their
    indices' dividends, if the `stocks` have theirs.
    """
    dates = history.dates[history.dates > start]
    days = [date.date() for date in dates]
    moves, yields, is_paid = _stock_earnings(start, prices, history)
    has_price = history.price.notna().any().to_numpy()
    columns = {ticker: column for column, ticker in enumerate(history.tickers) if has_price[column]}
    earned, dividends = {}, {}
    for ticker, source in follows.items():
        if source in series:
            earned[ticker] = np.expm1(series[source].reindex(dates).to_numpy())
        elif source in columns:
            column = columns[source]
            earned[ticker] = moves[:, column]
            dividends[ticker] = {days[row]: yields[row, column] for row in np.flatnonzero(is_paid[:, column])}
    for ticker in earned.keys() & set(futures):
        of_index = index_dividends(follows[ticker], prices, stocks, dates)
        if of_index:
            dividends[ticker] = dict(zip(days, of_index.daily.tolist(), strict=True))
    adjusted = set(prices.only_adjusted)
    with_dividends = prices.known_as_traded | adjusted
    return StoredReturns(
        dates=tuple(days),
        moves={ticker: np.where(np.isnan(daily), None, daily).tolist() for ticker, daily in earned.items()},  # type: ignore[call-overload]
        dividends={ticker: paid for ticker, paid in dividends.items() if paid},
        doubtful=_doubtful_falls(start, history, earned.keys()),
        with_dividends=tuple(ticker for ticker in earned if follows[ticker] in with_dividends),
        adjusted=tuple(ticker for ticker in earned if follows[ticker] in adjusted and ticker not in futures),
    )


def _stock_earnings(start: pd.Timestamp, prices: Prices, history: Returns) -> StockEarnings:
    """Each stock's simple returns after `start`, with its dividends apart where its traded closes show them."""
    rows = history.dates > start
    dates = history.dates[rows]
    price, log = history.price.ffill(), history.log.to_numpy()
    by_price = np.diff(np.log(price.to_numpy()), axis=0, prepend=np.nan)[rows]
    is_left_out = (np.isnan(log) & history.price.notna().to_numpy())[rows] & ~np.isnan(by_price)
    total = np.where(is_left_out, np.nan, np.nan_to_num(log[rows]))

    gap = total - by_price
    least_dividend, most_dividend = DIVIDEND_RANGE
    is_paid = (gap > least_dividend) & (gap < most_dividend) & price.columns.isin(list(prices.known_as_traded))
    for split in prices.splits:
        is_paid &= ~np.outer(dates == split.date, price.columns == split.ticker)
    moves = np.expm1(np.where(is_paid, by_price, total) + _while_closed(prices, history)[rows])
    # Vendors lower the close before by the dividend, so this is the cash paid over that close.
    yields = -np.expm1(-gap)
    return StockEarnings(moves, yields, is_paid)


def _doubtful_falls(start: pd.Timestamp, history: Returns, tickers: Collection[str]) -> dict[str, list[dt.date]]:
    """By ticker, the days after `start` of the falls that count as losses but may be corporate actions."""
    falls: dict[str, list[dt.date]] = {}
    for finding in history.findings:
        if finding.code == "doubtful_fall" and finding.date > start and finding.ticker in tickers:
            falls.setdefault(finding.ticker, []).append(finding.date.date())
    return falls


def _while_closed(prices: Prices, history: Returns) -> Floats:
    """What moves a currency's log return from a foreign stock's next trade to the days without one that it fell on."""
    since_trade = np.zeros(history.price.shape)
    known = {currency: prices.rate_of(currency) for currency in set(prices.currencies.values())}
    daily = {currency: rates_on(rates, history.dates) for currency, rates in known.items() if rates is not None}
    for column, ticker in enumerate(history.tickers):
        rate = daily.get(prices.currencies.get(ticker, ""))
        if rate is not None:
            since_trade[:, column] = np.nan_to_num(np.log(rate / rate.where(history.price[ticker].notna()).ffill()))
    return np.diff(since_trade, axis=0, prepend=0.0)
