"""What a word names, in a shock or a view: a stock, a group, a driver or the benchmark."""

from itertools import compress

import numpy as np

from cvarport.errors import DataError
from cvarport.market.instruments import NO_GROUP
from cvarport.market.tickers import name_some, normalise_ticker
from cvarport.numerics.arrays import Floats
from cvarport.risk.forecast import Forecast
from cvarport.settings import suggestion

BENCHMARK = "benchmark"


def subject_of(option: str, word: str, forecast: Forecast) -> tuple[str, Floats]:
    """What a `word` of an `option` names: its proper name, and rows of weights, (things named, instruments).

    A group has a row for each member. Anything else has one row.
    """
    tickers = forecast.tickers
    each = np.eye(len(tickers))
    ticker = normalise_ticker(word)
    stocks = compress(forecast.instruments, forecast.is_stock)
    groups = list(dict.fromkeys(stock.group for stock in stocks if stock.group != NO_GROUP))
    group = next((group for group in groups if group.casefold() == word.casefold()), None)
    if group and ticker in tickers and word not in (group, ticker):
        raise DataError(f"{option} {word} could be the group {group} or the ticker {ticker}. Spell it as one of those.")
    if group and (word != ticker or ticker not in tickers):
        return group, each[[instrument.group == group for instrument in forecast.instruments]]
    if ticker in tickers and forecast.is_option[tickers.index(ticker)]:
        raise DataError(f"{option} names {word}, which is an option. Name what it is on.")
    if ticker in tickers:
        # A future moves with its series, and so with every other contract on that.
        series = forecast.instruments[tickers.index(ticker)].follows
        return ticker, each[forecast.places([series])]
    if word.casefold() == BENCHMARK and forecast.benchmark is not None:
        return BENCHMARK, forecast.benchmark[None]
    raise DataError(
        f"{option} names {word}, which is not among the eligible or held stocks, the groups "
        f"({name_some(groups) or 'none'}), --drivers or the benchmark.{suggestion(word, [*tickers, *groups])}"
    )
