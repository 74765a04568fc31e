"""What a holder earned each day, in the form that a record stores."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from cvarport.market.exchange_rates import rates_on
from cvarport.market.index_dividends import index_dividends
from cvarport.market.prices import Prices
from cvarport.market.record import StoredReturns
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats

# A record's returns reach back this far, so that runs up to a year apart can be joined.
REACH = pd.Timedelta(days=380)
# In logs, the gap between the adjusted return and the traded one: under the first it is rounding, and over the second
# a split.
DIVIDEND_RANGE = (1e-4, 0.3)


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
    rows = history.dates > start
    dates = history.dates[rows]
    price, log = history.price.ffill(), history.log.to_numpy()
    by_price = np.diff(np.log(price.to_numpy()), axis=0, prepend=np.nan)[rows]
    is_left_out = (np.isnan(log) & history.price.notna().to_numpy())[rows] & ~np.isnan(by_price)
    total = np.where(is_left_out, np.nan, np.nan_to_num(log[rows]))

    traded = prices.known_as_traded
    gap = total - by_price
    least_dividend, most_dividend = DIVIDEND_RANGE
    is_paid = (gap > least_dividend) & (gap < most_dividend) & price.columns.isin(list(traded))
    for split in prices.splits:
        is_paid &= ~np.outer(dates == split.date, price.columns == split.ticker)
    moves = np.expm1(np.where(is_paid, by_price, total) + _while_closed(prices, history)[rows])
    # Vendors lower the close before by the dividend, so this is the cash paid over that close.
    yields = -np.expm1(-gap)

    days = [date.date() for date in dates]
    columns = {ticker: column for column, ticker in enumerate(history.tickers) if pd.notna(price.iat[-1, column])}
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
    doubtful: dict[str, list[pd.Timestamp]] = {}
    for row in history.findings:
        if row.code == "doubtful_fall" and row.date > start and row.ticker in earned:
            doubtful.setdefault(row.ticker, []).append(row.date)
    adjusted = set(prices.only_adjusted)
    return StoredReturns(
        dates=tuple(days),
        moves={ticker: np.where(np.isnan(daily), None, daily).tolist() for ticker, daily in earned.items()},  # type: ignore[call-overload]
        dividends={ticker: paid for ticker, paid in dividends.items() if paid},
        doubtful={ticker: [date.date() for date in falls] for ticker, falls in doubtful.items()},
        with_dividends=tuple(ticker for ticker in earned if follows[ticker] in traded | adjusted),
        adjusted=tuple(ticker for ticker in earned if follows[ticker] in adjusted and ticker not in futures),
    )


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
