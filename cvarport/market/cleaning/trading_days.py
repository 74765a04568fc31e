"""Which cells of a price table are trades, and which rows are trading days."""

import numpy as np
import pandas as pd

from cvarport.numerics.arrays import Floats, Ints, Mask

# Easter next to Anzac Day puts four weekdays between sessions; more than that is a hole in the data.
LONGEST_HOLIDAY = 4


def find_trades(close: Floats, volume: Floats) -> Mask:
    """Which cells of the closes and volumes, both (days, stocks), are trades.

    A blank, a zero volume or a copy of the bar before is no trade; without volume, nor is a repeated price.
    """
    priced = close > 0
    last_price = pd.DataFrame(np.where(priced, close, np.nan)).ffill().shift().to_numpy()
    repeated = close == last_price
    copied = np.zeros_like(priced)
    copied[1:] = (close[1:] == close[:-1]) & (volume[1:] == volume[:-1])
    return priced & np.where(np.isnan(volume), ~repeated, (volume > 0) & ~copied)


def days_between(dates: pd.DatetimeIndex) -> Ints:
    """Trading days from each date's predecessor to it: one, but more across a hole in the data."""
    days = dates.to_numpy().astype("datetime64[D]")
    weekdays = np.r_[1, np.busday_count(days[:-1], days[1:])][: days.size]
    return np.where(weekdays > LONGEST_HOLIDAY, weekdays, 1)


def home_sessions(traded: Mask, is_abroad: Mask) -> Ints:
    """The rows with a trade, but for the home market's holidays. What moves abroad then is in the next day's return."""
    rows = np.flatnonzero(traded.any(axis=1))
    if not is_abroad.any():
        return rows
    is_open = traded[np.ix_(rows, ~is_abroad)].any(axis=1)
    runs = np.cumsum(is_open)
    return rows[is_open | (np.bincount(runs)[runs] > LONGEST_HOLIDAY + 1)]
