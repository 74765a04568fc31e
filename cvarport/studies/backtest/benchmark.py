"""The benchmark's returns, and whether they can be set beside the stocks'."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.cleaning.clean import whole_history
from cvarport.market.index_dividends import Basis
from cvarport.market.prices import Prices
from cvarport.market.returns import DAYS_A_YEAR, Returns
from cvarport.market.series import require_sound_index, sydney_series
from cvarport.numerics.arrays import Floats
from cvarport.studies.benchmarks import require_cover, unpriced_members

# Trading days that an index may go without a price, once it has begun. Two weeks is a judgement.
LONGEST_SILENCE = 10
# A larger gap between the adjusted return and the traded one is a split. The figure is a judgement.
LARGEST_DIVIDEND = 0.3
# A fund whose adjusted closes gain less than this a year on its traded ones pays nothing. It is a judgement.
LEAST_YIELD = 1e-3


class BenchmarkReturns(NamedTuple):
    """Daily simple `returns`, NaN on a day without a close. Any dividends in them are also in `dividends`.

    It `is_staggered` if it and the stocks do not all close at one hour.
    """

    returns: "pd.Series[float]"
    dividends: "pd.Series[float]"
    basis: Basis
    is_staggered: bool


def dividend_returns(prices: Prices, returns: Returns) -> Floats:
    """The part of each simple return that is a dividend, (days, stocks), where the traded closes show it."""
    if prices.traded is None:
        return np.zeros(returns.log.shape)
    by_price = np.diff(np.log(returns.price.ffill().to_numpy()), axis=0, prepend=np.nan)
    total = returns.log.to_numpy()
    is_known = prices.traded.notna().any().reindex(returns.tickers, fill_value=False).to_numpy()
    is_dividend = is_known & (np.abs(total - by_price) < LARGEST_DIVIDEND)
    return np.where(is_dividend, np.exp(total) - np.exp(by_price), 0.0)


def members_benchmark(weights: "pd.Series[float]", realised: Returns) -> BenchmarkReturns:
    """The returns of a benchmark that is given as weights of stocks.

    The weights are restored each day, among the members that have listed and not yet ended.
    """
    require_cover(unpriced_members(weights, realised, days=len(realised.dates)))
    member_weights = weights.reindex(realised.tickers, fill_value=0.0).to_numpy()
    simple = realised.simple.where(realised.price.bfill().notna()).to_numpy()
    covered = ~np.isnan(simple) @ member_weights
    returns = pd.Series(np.nan_to_num(simple) @ member_weights / np.where(covered > 0, covered, np.nan), realised.dates)
    _require_no_silence(returns.notna(), "The benchmark's stocks have")
    return BenchmarkReturns(returns, 0 * returns, "same", len(set(realised.closing_hours.values())) > 1)


def index_benchmark(ticker: str, prices: Prices, stocks: Prices, realised: Returns) -> BenchmarkReturns:
    """The returns of an index or fund, and whether it counts dividends as the `stocks` do."""
    index = sydney_series(prices, ticker, realised.dates, realised.dates)
    _require_no_silence(index.is_fresh, f"The benchmark {ticker} has")
    require_sound_index(ticker, index, realised, prices)
    index_prices = replace(prices.select([ticker]), volume=None)
    history = whole_history(index_prices, realised.dates[-1])
    paid = pd.Series(dividend_returns(index_prices, history)[:, 0], history.dates)
    index_pays = paid.mean() * DAYS_A_YEAR > LEAST_YIELD
    with_traded = set() if stocks.traded is None else set(stocks.traded.columns[stocks.traded.notna().any()])
    stocks_with_dividends = with_traded | set(stocks.only_adjusted)
    counts_alike = stocks_with_dividends == (set(stocks.tickers) if index_pays else set())
    basis: Basis = "prices_only"
    if index_prices.only_adjusted:  # a fund with its dividends, or a price index: nothing says which
        basis = "unlike"
    elif counts_alike:
        basis = "same"
    elif stocks.only_adjusted:
        basis = "unlike"
    returns = pd.Series(np.expm1(index.moves)).where(index.is_fresh)
    is_staggered = set(realised.closing_hours.values()) != {index.hour}
    return BenchmarkReturns(returns, paid.reindex(realised.dates, fill_value=0.0), basis, is_staggered)


def _require_no_silence(has_close: "pd.Series[bool]", subject: str) -> None:
    rows = np.append(np.flatnonzero(has_close), has_close.size)
    silences = np.diff(rows) - 1
    if silences.size and silences.max() > LONGEST_SILENCE:
        last = has_close.index[rows[silences.argmax()]]
        raise DataError(
            f"{subject} no price in the {silences.max():,} trading days after {last:%Y-%m-%d}, and would earn nothing "
            "on them. Add the prices, or leave those days out with --start or --end."
        )
