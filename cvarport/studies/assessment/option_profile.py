"""A book's profit across a range of market moves, with and without its options."""

from typing import NamedTuple

import numpy as np

from cvarport.numerics.arrays import Floats
from cvarport.risk.forecast import Forecast

# The market's moves: from -20% to 20%, in steps of 2%. Round numbers, wide enough for a crash and few enough to list.
MOVES = np.arange(-10, 11) / 50


class Profile(NamedTuple):
    """A book's profit, as a share of its value, at each of the `moves` of the `market`.

    The market has no name if it is the book's own stocks.
    """

    market: str
    moves: Floats
    profit: Floats
    profit_without_options: Floats


def option_profile(weights: Floats, forecast: Forecast) -> Profile | None:
    """The profit if the market moves at once, and every other instrument by its beta. None if no option is held."""
    if not weights[forecast.is_option].any():
        return None
    market, members = _market(weights, forecast)
    covariances = forecast.next_day.yardstick.covariance @ members
    linear = np.maximum(np.outer(MOVES, covariances / (members @ covariances)), -1.0)
    returns = forecast.with_options_revalued(linear)
    return Profile(market, MOVES, returns @ weights, returns @ (weights * ~forecast.is_option))


def _market(weights: Floats, forecast: Forecast) -> tuple[str, Floats]:
    """The name and weights of the market that is moved.

    What the largest option is on, if that is an index or the book's only stock. Otherwise the book's stocks.
    """
    notionals = np.zeros(weights.size)
    for place, instrument in enumerate(forecast.instruments):
        if instrument.option:
            notionals[place] = abs(weights[place]) * (instrument.option.spot / instrument.option.price)
    on_series = notionals * ~forecast.is_stock[forecast.followed]
    largest = on_series.argmax() if on_series.any() else notionals.argmax()
    underlying = forecast.followed[largest]
    alone = np.eye(weights.size)[underlying]
    stocks = np.abs(weights) * forecast.is_stock
    holds_other_stocks = (stocks * (1 - alone)).any()
    if on_series.any() or not holds_other_stocks:
        return forecast.tickers[underlying], alone
    return "", stocks / stocks.sum()
