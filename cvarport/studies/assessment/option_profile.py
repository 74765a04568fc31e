"""A book's profit across a range of market moves, with and without its options."""

from typing import NamedTuple

import numpy as np

from cvarport.numerics.arrays import Floats
from cvarport.risk.forecast import Forecast

MOVES = np.arange(-10, 11) / 50


class Profile(NamedTuple):
    """As shares of the value, for each of the `moves` of the `market`. That is empty if it is the book's own stocks."""

    market: str
    moves: Floats
    profit: Floats
    profit_without_options: Floats


def option_profile(weights: Floats, forecast: Forecast) -> Profile | None:
    """At once, with every other instrument moving by its beta to the market. None if no option is held."""
    if not weights[forecast.is_option].any():
        return None
    market, members = _market(weights, forecast)
    covariances = forecast.next_day.yardstick.covariance @ members
    linear = np.maximum(np.outer(MOVES, covariances / (members @ covariances)), -1.0)
    returns = forecast.with_options_revalued(linear)
    return Profile(market, MOVES, returns @ weights, returns @ (weights * ~forecast.is_option))


def _market(weights: Floats, forecast: Forecast) -> tuple[str, Floats]:
    """What the largest option is on, if that is an index or the book's only stock. Otherwise the book's stocks."""
    units = [one.option.spot / one.option.price if one.option else 0.0 for one in forecast.instruments]
    notionals = np.abs(weights) * units
    on_series = notionals * ~forecast.is_stock[forecast.followed]
    underlying = forecast.followed[(on_series if on_series.any() else notionals).argmax()]
    alone, stocks = np.eye(weights.size)[underlying], np.abs(weights) * forecast.is_stock
    if on_series.any() or not (stocks * (1 - alone)).any():
        return forecast.tickers[underlying], alone
    return "", stocks / stocks.sum()
