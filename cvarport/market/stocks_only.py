"""The columns of prices that are not stocks, such as indices, rates and commodities. None is ever bought."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from cvarport.market.conversion import with_currencies, with_rates_read
from cvarport.market.currencies import CURRENCIES
from cvarport.market.exchange_rates import pair_of
from cvarport.market.futures import is_spi_code
from cvarport.market.instruments import currency_of_cash
from cvarport.market.prices import Prices
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.market.tickers import name_some, names_no_stock, suffix_of

# The thresholds here are judgements, between buying an index and leaving out a calm stock.
# The least annual volatility of a stock. Currencies have about 10% and the ASX 200 about 15%, where the calmest miners
# have 25%.
CALMEST_STOCK = 0.18
# A calm column also has under this share of the median stock's volatility.
CALM_SHARE = 0.5
# Years with a crash in them take an index above those bounds, but not above these.
WILDEST_INDEX = 0.25
QUIET_SHARE = 0.75
# A level suggests an index if it is at least this, and so many times the dearest stock's price.
INDEX_LEVEL = 1000
LEVEL_OVER_STOCKS = 10
# Well-known indices whose codes a company could have too.
INDEX_CODES = ("SPX", "NDX", "DJI", "DJIA", "RUT", "VIX", "UKX", "DAX", "NKY", "N225", "HSI", "TWI", "DXY")
# With fewer returns than this, a column's volatility is no evidence.
FEWEST_FOR_VOLATILITY = 100
_LISTED_CODE = re.compile(r"[A-Z0-9]{1,5}|[A-Z0-9]+([.-][A-Z0-9]+)+")


def stocks_and_series(prices: Prices, series: Collection[str] = (), wanted: Collection[str] = ()) -> Prices:
    """The stocks, with their currencies. Of the other columns, only the `series` and those `wanted` are kept."""
    prices = with_rates_read(prices)
    kept = {*series, *wanted}
    rates = [ticker for ticker in prices.tickers if pair_of(ticker) and ticker not in series]
    others = [ticker for ticker in prices.tickers if not pair_of(ticker) and _is_no_stock(ticker, prices)]
    inferred = [] if prices.has_universe else _unlike_stocks(prices, [*rates, *others, *kept])
    unwanted = [ticker for ticker in others if ticker not in kept]
    prices = _with_removals_noted(prices, rates, unwanted, inferred)
    if rates or unwanted or inferred:
        prices = prices.without([*rates, *unwanted, *inferred])
        prices = prices.on_days(prices.close.dropna(how="all").index)
    outside = prices.outside | kept.intersection(others)
    return with_currencies(
        replace(prices, outside=outside, series=prices.series | set(inferred), has_universe=True), series
    )


def _with_removals_noted(prices: Prices, rates: list[str], non_stocks: list[str], inferred: list[str]) -> Prices:
    """Tell the user which columns are not taken as stocks, other than those that were never candidates."""
    rates = [ticker for ticker in rates if ticker not in prices.outside]
    non_stocks = [ticker for ticker in non_stocks if ticker not in prices.outside]
    if rates:
        prices = prices.with_note(f"Read as exchange rates, and not as stocks: {name_some(rates)}.")
    if non_stocks:
        prices = prices.with_note(f"Not bought, as they are not stocks: {name_some(non_stocks)}.")
    if inferred:
        prices = prices.with_note(
            f"Inferred not to be stocks, from their names, levels, calm or lack of volumes: {name_some(inferred)}. "
            "To buy one, list it in --universe or --tickers."
        )
    return prices


def _is_no_stock(ticker: str, prices: Prices) -> bool:
    return ticker in prices.series or names_no_stock(ticker) or is_spi_code(ticker)


def _unlike_stocks(prices: Prices, known: Collection[str]) -> list[str]:
    """The columns that seem not to be stocks, other than those `known`.

    Funds and some companies are calm, dear, or named like an index, so it takes two signs.
    """
    tickers = [ticker for ticker in prices.candidates if ticker not in known and not currency_of_cash(ticker)]
    close = prices.close[tickers].where(prices.close[tickers] > 0)
    level = close.median()
    has_volume = pd.Series(False, tickers) if prices.volume is None else (prices.volume[tickers] > 0).any()
    most_have_volume = has_volume.mean() > 0.5
    lacks_volume = ~has_volume & most_have_volume
    is_uncoded = ~has_volume & np.array([not _LISTED_CODE.fullmatch(ticker) for ticker in tickers], bool)
    is_currency = ~has_volume & close.columns.isin(CURRENCIES)
    is_high = ~has_volume & (level >= INDEX_LEVEL) & np.array([not suffix_of(ticker) for ticker in tickers], bool)
    is_named = close.columns.isin(INDEX_CODES)
    if not (lacks_volume | is_uncoded | is_currency | is_high | is_named).any():
        return []
    moves = pd.DataFrame(np.log(close)).diff()
    volatility = (moves.std() * np.sqrt(DAYS_A_YEAR)).where(moves.count() >= FEWEST_FOR_VOLATILITY)
    of_stocks = volatility[volatility >= CALMEST_STOCK].median()
    is_calm = volatility < np.minimum(CALMEST_STOCK, CALM_SHARE * of_stocks)
    is_quiet = volatility < np.minimum(WILDEST_INDEX, QUIET_SHARE * of_stocks)
    # Prices in cents or yen are in the thousands too.
    is_high &= level > LEVEL_OVER_STOCKS * level[~is_quiet].max()
    unlike = (
        (is_calm & (lacks_volume | is_uncoded))
        | (is_currency & (volatility < CALMEST_STOCK))
        | (is_quiet & is_high)
        | (is_named & (is_quiet | lacks_volume | (level >= INDEX_LEVEL)))
    )
    return list(compress(tickers, unlike))
