"""What numbers say of their own columns: high ≥ open, close ≥ low, and volumes do not move like prices."""

from itertools import permutations
from statistics import median
from typing import NamedTuple

import numpy as np

from cvarport.numerics.arrays import Floats, Mask

# The share of bars that must fit an order of columns. Real files have the odd bar that is wrong.
MOST_BARS = 0.9
# The median of high over low, beyond which four columns are not one stock's bars. A judgement.
WIDEST_USUAL_RANGE = 1.5
# A day's range is about two daily moves. Different stocks soon drift further apart than that.
MOST_MOVES_IN_RANGE = 4
# Opens and closes are called swapped only on this many days, if the gaps overnight are this many times what they would
# be the other way round. Both are judgements: lower ones would catch more swaps, and refuse more sound files.
DAYS_TO_TELL_OPEN_FROM_CLOSE = 20
_SWAPPED_GAP_RATIO = 1.5


class Order(NamedTuple):
    """Which of four columns holds each price."""

    open: int
    high: int
    low: int
    close: int


USUAL_ORDER = Order(0, 1, 2, 3)
_ORDERS = [order for order in map(Order._make, permutations(range(4))) if order.open < order.close]
_COLUMNS = np.transpose(_ORDERS)


def share_within(bars: Floats, high: int, low: int, inner: int) -> float:
    """The share of complete bars whose `inner` price lies between the low and the high."""
    prices = _complete(bars)
    count = prices.shape[1]
    return np.count_nonzero(_within(prices[inner], prices[high], prices[low])) / count if count else 1.0


def fitting_orders(bars: Floats) -> list[Order]:
    """The orders of the columns of `bars`, of shape (bars, 4), that fit best, if they fit most bars.

    The open is taken to come before the close.
    """
    prices = _complete(bars)
    if not prices.size:
        return list(_ORDERS)
    if median((prices.max(axis=0) / prices.min(axis=0)).tolist()) > WIDEST_USUAL_RANGE:
        return []
    opens, highs, lows, closes = prices.take(_COLUMNS, axis=0)
    fits = _within(opens, highs, lows) & _within(closes, highs, lows)
    shares = (fits.sum(axis=1) / prices.shape[1]).tolist()
    least = max(MOST_BARS, max(shares) - 0.01)
    return [order for order, share in zip(_ORDERS, shares, strict=True) if share >= least]


def _complete(bars: Floats) -> Floats:
    """The bars that lack no price, of shape (4, bars)."""
    prices = np.ascontiguousarray(bars.T)
    return prices.compress(~np.isnan(prices).any(axis=0), axis=1)


def _within(inner: Floats, high: Floats, low: Floats) -> Mask:
    return (inner <= high * 1.001) & (inner >= low * 0.999)


def open_is_close(opens: Floats, closes: Floats, stocks: np.ndarray, days: np.ndarray) -> bool:
    """Whether the opens and closes are swapped. Each array has one entry a bar.

    A day opens near the close before it. If it closes near the open before it, the two are swapped.
    """
    by_day = np.lexsort((days, stocks))
    following = (stocks[by_day][1:] == stocks[by_day][:-1]) & (days[by_day][1:] > days[by_day][:-1])
    overnight = np.abs(np.log(opens[by_day][1:] / closes[by_day][:-1]))
    swapped = np.abs(np.log(closes[by_day][1:] / opens[by_day][:-1]))
    usable = following & ~np.isnan(overnight + swapped)
    if usable.sum() < DAYS_TO_TELL_OPEN_FROM_CLOSE:
        return False
    return bool(overnight[usable].sum() > _SWAPPED_GAP_RATIO * swapped[usable].sum())


def are_one_stock(bars: Floats) -> bool:
    """Whether four columns are the open, high, low and close of one stock, in any order."""
    bars = bars[~np.isnan(bars).any(axis=1)]
    ranges = np.ptp(bars, axis=1)
    if len(bars) < 2 or not ranges.any():
        return False
    return bool(ranges.mean() < MOST_MOVES_IN_RANGE * np.abs(np.diff(bars, axis=0)).mean() and fitting_orders(bars))


def are_whole(values: Floats) -> bool:
    """Whether all are whole numbers, leaving aside NaN."""
    return not np.any(values % 1 > 0)


def are_volumes(values: Floats) -> bool:
    """Whether a column is volumes: whole numbers too large for prices, or large and moving a tenth on most days."""
    values = values[~np.isnan(values)]
    if len(values) < 3 or not are_whole(values):
        return False
    usual = np.median(values)
    return bool(usual >= 1e6 or (usual > 1000 and np.median(np.abs(np.diff(np.log(values)))) > 0.1))
