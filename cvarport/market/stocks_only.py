"""The columns of prices that are not stocks, such as indices, rates and commodities. None is ever bought."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from cvarport.market.conversion import with_currencies, with_rates_read
from cvarport.market.currencies import CURRENCIES
from cvarport.market.exchange_rates import pair_of
from cvarport.market.futures import is_spi_code
from cvarport.market.instruments import currency_of_cash
from cvarport.market.prices import Prices
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.market.tickers import name_some, names_no_stock

# A year's volatility. Currencies have about 10% and the ASX 200 about 15%, where the calmest miners have 25%.
CALMEST_STOCK = 0.18
# Of the volatility of the median stock.
CALM_SHARE = 0.5
FEWEST_RETURNS = 100
_LISTED_CODE = re.compile(r"[A-Z0-9]{1,5}|[A-Z0-9]+([.-][A-Z0-9]+)+")


def stocks_and_series(prices: Prices, series: Collection[str] = (), wanted: Collection[str] = ()) -> Prices:
    """The stocks, with their currencies. Of the other columns, only the `series` and those `wanted` are kept."""
    prices = with_rates_read(prices)
    kept = {*series, *wanted}
    rates = [ticker for ticker in prices.tickers if pair_of(ticker) and ticker not in series]
    others = [ticker for ticker in prices.tickers if not pair_of(ticker) and _is_no_stock(ticker, prices)]
    calm = [] if prices.has_universe else _too_calm(prices, [*rates, *others, *kept])
    unwanted = [ticker for ticker in others if ticker not in kept]
    notes = {
        "Read as exchange rates, and not as stocks: {}.": [ticker for ticker in rates if ticker not in prices.outside],
        "Not bought, as they are not stocks: {}.": [ticker for ticker in unwanted if ticker not in prices.outside],
        "Inferred not to be stocks, as they have no volumes and move far less than stocks do: {}. To buy one, list "
        "it in --universe or --tickers.": calm,
    }
    for note, tickers in notes.items():
        prices = prices.with_note(note.format(name_some(tickers))) if tickers else prices
    if rates or unwanted or calm:
        prices = prices.without([*rates, *unwanted, *calm])
        prices = prices.on_days(prices.close.dropna(how="all").index)
    outside = prices.outside | kept.intersection(others)
    return with_currencies(
        replace(prices, outside=outside, series=prices.series | set(calm), has_universe=True), series
    )


def _is_no_stock(ticker: str, prices: Prices) -> bool:
    return ticker in prices.series or names_no_stock(ticker) or is_spi_code(ticker)


def _too_calm(prices: Prices, known: Collection[str]) -> list[str]:
    """Funds and some companies are calm too, so it takes a second sign: a name that is no code, or no volumes."""
    tickers = [ticker for ticker in prices.candidates if ticker not in known and not currency_of_cash(ticker)]
    has_volume = pd.Series(False, tickers) if prices.volume is None else (prices.volume[tickers] > 0).any()
    suspects = [
        ticker
        for ticker in has_volume.index[~has_volume]
        if has_volume.mean() > 0.5 or ticker in CURRENCIES or not _LISTED_CODE.fullmatch(ticker)
    ]
    if not suspects:
        return []
    close = prices.close[tickers]
    moves = pd.DataFrame(np.log(close.where(close > 0))).diff()
    volatility = (moves.std() * np.sqrt(DAYS_A_YEAR)).where(moves.count() >= FEWEST_RETURNS)
    of_stocks = volatility[volatility >= CALMEST_STOCK].median()
    bound = np.minimum(CALMEST_STOCK, CALM_SHARE * of_stocks)
    return [ticker for ticker in suspects if volatility[ticker] < (CALMEST_STOCK if ticker in CURRENCIES else bound)]
