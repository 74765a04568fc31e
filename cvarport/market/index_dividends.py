"""The dividends that a price index leaves out. A future's buyer earns them, and its seller pays them."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

import pandas as pd

from cvarport.market.exchanges import SYDNEY_CLOSE
from cvarport.market.prices import Prices
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.market.tickers import (
    ASX_200_WITH_DIVIDENDS,
    SPI_UNDERLYINGS,
    is_accumulation_index,
    is_index,
    names_no_stock,
)

# How a fund compares with an index: both count dividends, or neither does; on prices alone; or not at all.
Basis = Literal["same", "prices_only", "unlike"]

# A year's. The first is what the ASX 200 with dividends earned beyond its price index, from 2017 to 2023. Indices
# abroad pay about half of that.
ASX_YIELD = 0.037
YIELD_ABROAD = 0.02
# Adjusted closes that gain less than this on the traded ones differ only by rounding.
LEAST_ADJUSTMENT = 1.001
_HAS_DIVIDENDS = re.compile(r"(^|.*[^A-Z])(XJT|XNT|AXJT|AXNT|TR|TOTAL RETURN|ACCUM\w*)\b.*")


class IndexDividends(NamedTuple):
    """The dividends of an index's stocks.

    `daily` is over the close before. `source` is the series that shows them, or empty if they are an estimate.
    """

    daily: "pd.Series[float]"
    source: str
    estimated_yield: float


def _is_named_for_dividends(ticker: str) -> bool:
    return is_accumulation_index(ticker) or bool(_HAS_DIVIDENDS.fullmatch(ticker))


def counts_dividends(ticker: str, prices: Prices) -> bool | None:
    """Whether a benchmark's closes have its dividends. None if they are adjusted, and may be a fund's or not."""
    if _is_named_for_dividends(ticker):
        return True
    if ticker in prices.known_as_traded:
        adjustment = (prices.close[ticker] / prices.as_traded[ticker]).dropna()
        return bool(adjustment.max() > LEAST_ADJUSTMENT * adjustment.min())
    if ticker in prices.only_adjusted and not is_index(ticker):
        return None
    return False


def index_dividends(
    ticker: str, prices: Prices, stocks: Collection[str], days: pd.DatetimeIndex
) -> IndexDividends | None:
    """The dividends to add to a price index on these `days`, so that it compares with the stocks.

    None if the series has its own or pays none, or if most of the `stocks` have theirs left out too.
    """
    with_dividends = prices.known_as_traded | prices.adjusted
    stocks_lack_dividends = 2 * len(with_dividends.intersection(stocks)) < max(len(stocks), 1)
    if _is_named_for_dividends(ticker) or stocks_lack_dividends:
        return None
    if not is_index(ticker) and (ticker in with_dividends or names_no_stock(ticker)):
        return None
    estimate = ASX_YIELD if prices.hour_of(ticker) == SYDNEY_CLOSE else YIELD_ABROAD
    daily = pd.Series(estimate / DAYS_A_YEAR, days)
    source = ""
    if ticker in SPI_UNDERLYINGS:
        source = next((index for index in ASX_200_WITH_DIVIDENDS if index in prices.close), "")
    if source:
        both = prices.close[[source, ticker]].dropna().pct_change()
        daily = (both[source] - both[ticker]).reindex(days).fillna(daily)
    return IndexDividends(daily, source, estimate)
