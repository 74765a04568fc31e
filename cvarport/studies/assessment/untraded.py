"""An earlier book as it would stand today with no trading, which tells trades from drift, dividends and flows."""

from typing import NamedTuple

import numpy as np

from cvarport.books.book import Book
from cvarport.market.files.runs.earlier import Earlier
from cvarport.numerics.arrays import Floats
from cvarport.risk.forecast import Forecast

# A holder's return that is further than this from the price's, in logs, comes from a change in the share count.
LARGEST_DIVIDEND = 0.15
# After such a change, a holding within this share of what it would have grown to was not traded.
SAME_HOLDING = 0.005
# A floor on growth, so that a total loss does not divide by zero.
LEAST_GROWTH = 1e-12


class Untraded(NamedTuple):
    """The weights that an earlier book would have today, over the forecast's instruments.

    Attributes
    ----------
    drifted : at today's prices, with the cash of then.
    after_flows : the same holdings over today's value, so that the cash has all that came in or went out.
    as_ordered : likewise, after the earlier study's orders if those were placed.
    """

    drifted: Floats
    after_flows: Floats
    as_ordered: Floats
    were_orders_placed: bool


def untraded_since(earlier: Earlier, today: Book, has_shares: bool, forecast: Forecast, returns: Floats) -> Untraded:
    """Carry the earlier book to today with no trades.

    `returns` are a holder's, of each day since. Without share counts on both days, only the weights can drift.
    """
    then = earlier.positions.reindex(forecast.tickers)
    weights = then["weight"].fillna(0.0).to_numpy()
    if not has_shares or earlier.book != "now":
        drifted = Book.of_weights(forecast.instruments, weights).after(returns).weights
        return Untraded(drifted, drifted, drifted, were_orders_placed=False)
    growth = np.prod(1 + returns, axis=0)
    shares_now = forecast.spread(today.tickers, today.quantities)
    values_now = forecast.spread(today.tickers, today.exposures)
    prices_then, prices_now = then["price"].to_numpy(), forecast.last_prices
    by_price = prices_now / prices_then
    has_same_shares = np.abs(np.log(by_price / np.maximum(growth, LEAST_GROWTH))) < LARGEST_DIVIDEND

    def values_of(shares: Floats) -> Floats:
        grown = np.where(np.isnan(shares * prices_then), weights * earlier.figures.value, shares * prices_then)
        grown = grown * np.where(has_same_shares, by_price, growth)
        is_kept = np.where(has_same_shares, False, np.abs(values_now - grown) <= SAME_HOLDING * np.abs(grown))
        return np.where((shares == shares_now) | is_kept, values_now, grown)

    held = values_of(then["shares"].to_numpy())
    ordered = values_of(then["shares_after"].to_numpy())
    were_placed = bool(np.abs(ordered - values_now).sum() < np.abs(held - values_now).sum())
    value = held.sum() + earlier.figures.value * (1 - weights.sum())
    as_ordered = ordered if were_placed else held
    return Untraded(held / value, held / today.value, as_ordered / today.value, were_placed)
