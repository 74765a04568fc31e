"""Price columns checked against their numbers, and named by them where there are no headings.

The evidence is that high ≥ open, close ≥ low, and that volumes do not move like prices.
"""

from itertools import permutations
from statistics import median
from typing import NamedTuple

import numpy as np

from cvarport.errors import DataError
from cvarport.market.files.cells.dates import Spellings
from cvarport.market.files.cells.numbers import is_text
from cvarport.market.files.cells.roles import BAR_ROLES, are_fields, looks_like_code, role_of
from cvarport.market.files.prices.head import Head
from cvarport.market.files.prices.stock_columns import StockColumns
from cvarport.market.tickers import name_some
from cvarport.numerics.arrays import Floats, Mask

# A table with more columns is taken to be of many stocks, without a check.
MOST_FIELDS = 20
# Only so many stocks' bars are checked against their headings, to keep a wide table quick.
STOCKS_CHECKED = 20
# The share of bars that must fit an order of columns. Real files have the odd bar that is wrong.
FITTING_SHARE = 0.9
# The median of high over low, beyond which four columns are not one stock's bars. A judgement.
WIDEST_USUAL_RANGE = 1.5
# A day's range is about two daily moves. Different stocks soon drift further apart than that.
MOST_MOVES_IN_RANGE = 4
# Opens and closes are called swapped only on this many days, if the gaps overnight are this many times what they would
# be the other way round. Both are judgements: lower ones would catch more swaps, and refuse more sound files.
DAYS_TO_TELL_OPEN_FROM_CLOSE = 20
_SWAPPED_GAP_RATIO = 1.5
# The rest are judgements too, which trade misread files against sound ones that are refused.
# Rounding may leave a price a little outside its day's range.
_HIGH_MARGIN = 1.001
_LOW_MARGIN = 0.999
# Orders of columns fit equally well if their shares of the bars are this close.
_TIED_SHARE = 0.01
# Between corporate actions, the log of adjusted close over close moves by less than this a day.
_FLAT_ADJUSTMENT = 1e-3
# Over fewer days, four stocks can keep their order by chance.
_DAYS_TO_TELL_FIELDS_FROM_STOCKS = 10
# Whole numbers are volumes if their median is too large for a price, or is large and their median log move is too.
_TOO_LARGE_FOR_A_PRICE = 1e6
_LARGE_FOR_A_PRICE = 1000
_LARGE_DAILY_MOVE = 0.1


class Order(NamedTuple):
    """Which of four columns holds each price."""

    open: int
    high: int
    low: int
    close: int


USUAL_ORDER = Order(0, 1, 2, 3)
_ORDERS = [order for order in map(Order._make, permutations(range(4))) if order.open < order.close]
_COLUMNS = np.transpose(_ORDERS)


def assumed_headings(body: Head, date: int, where: str) -> list[str]:
    """Headings for a table that has none.

    Without headings, only end-of-day rows are certain: code and date, one or four prices, and perhaps volume.
    """
    filled = body.filled_width()
    if filled not in (3, 4, 6, 7) or date > 1 or not any(map(is_text, body.column(1 - date))):
        raise DataError(f"{where} has no headings. Add a first row that names the date column and the stocks.")
    values = body.positive_numbers(list(range(2, min(filled, 6))))
    fields = ["close"]
    if filled >= 6:
        fields = _bar_headings(values, body, StockColumns(1 - date, date), where)
    if filled == 4 and not _are_whole(values[:, 1]):
        if not _are_whole(values[:, 0]):
            raise DataError(f"{where} has two columns of prices and no headings. Add a row that says which is Close.")
        fields = ["volume", "close"]
    elif filled in (4, 7):
        fields.append("volume")
    labels = ["ticker", "date"] if date else ["date", "ticker"]
    blanks = [""] * (body.width - filled)
    return labels + fields + blanks


def _bar_headings(bars: Floats, body: Head, series: StockColumns, where: str) -> list[str]:
    """The names of four columns of prices, from the order that their numbers fit."""
    orders = _fitting_orders(bars)
    order = USUAL_ORDER if USUAL_ORDER in orders else next(iter(orders), None)
    if order is None or (order != USUAL_ORDER and len({other.close for other in orders}) > 1):
        raise DataError(
            f"{where} has no headings, and its numbers do not show which column is the close: no one order has "
            "high ≥ open, close ≥ low. Add a first row that names the columns."
        )
    if _are_swapped_in(bars[:, order.open], bars[:, order.close], body, series):
        order = order._replace(open=order.close, close=order.open)
    return [order._fields[order.index(column)] for column in range(4)]


def _are_swapped_in(opens: Floats, closes: Floats, body: Head, series: StockColumns) -> bool:
    """Whether the opens and closes are swapped, by the dates and tickers on their rows of `body`."""
    cells = body.column(series.date)
    if len(set(cells)) == 1:
        return False
    spellings = Spellings(cells)
    days = spellings.days[min(spellings.evident_order(), default="dmy")].astype(int)
    stocks = np.array(body.column(series.ticker)) if isinstance(series.ticker, int) else np.zeros(len(cells))
    return _are_swapped(opens, closes, stocks, days)


def check_headings(body: Head, series: list[StockColumns], where: str) -> list[str]:
    """Refuse headings that the bars contradict. Returns notes."""
    outside = False
    for stock in series[:STOCKS_CHECKED]:
        if not set(USUAL_ORDER._fields) <= stock.fields.keys():
            continue
        bars = body.positive_numbers([stock.fields[name] for name in USUAL_ORDER._fields])
        opening, high, low, close = USUAL_ORDER
        # The high and low may be swapped with each other without harm.
        if max(_share_within(bars, high, low, close), _share_within(bars, low, high, close)) >= FITTING_SHARE:
            if _are_swapped_in(bars[:, opening], bars[:, close], body, stock):
                raise DataError(
                    f"{where}: the headings Open and Close look swapped, as each close is near the open before it. "
                    "Correct them."
                )
        elif _share_within(bars, high, low, opening) < FITTING_SHARE and _has_close_elsewhere(bars, body, stock):
            raise DataError(
                f"{where}: the headings do not fit the numbers, which have high ≥ open, close ≥ low only in another "
                "order. Correct the headings."
            )
        else:
            outside = True
    if outside:
        return [f"{where}: closes lie outside the day's high and low, as adjusted ones can. Check them."]
    return []


def _has_close_elsewhere(bars: Floats, body: Head, series: StockColumns) -> bool:
    """Whether another order fits, and none that keeps the close. A thin stock's highs and lows are often wrong."""
    close = bars[:, USUAL_ORDER.close]
    if "adjusted" in series.fields:
        factor = body.positive_numbers([series.fields["adjusted"]])[:, 0] / close
        if np.mean(np.abs(np.diff(np.log(factor))) < _FLAT_ADJUSTMENT) > FITTING_SHARE:
            return False
    orders = _fitting_orders(bars)
    opens = [bars[:, order.open] for order in orders if order.close == USUAL_ORDER.close]
    return bool(orders) and all(_are_swapped_in(opening, close, body, series) for opening in opens)


def require_stocks(headings: dict[int, str], body: Head, where: str) -> None:
    """Refuse columns, about to be read as the closes of several stocks, that are the fields of one."""
    if not 2 <= len(headings) <= MOST_FIELDS:
        return
    words = list(headings.values())
    spelt_out = sum(role_of(word) in (*BAR_ROLES, "shares", "value") and not looks_like_code(word) for word in words)
    values = body.positive_numbers(list(headings))
    volumes = sum(map(_are_volumes, values.T))
    is_conclusive = len(body) >= _DAYS_TO_TELL_FIELDS_FROM_STOCKS or not all(map(looks_like_code, words))
    if (
        spelt_out >= min(2, len(words) / 2)
        or (are_fields(words) and sum(role_of(word) in BAR_ROLES for word in words) > 1)
        or 0 < volumes <= len(words) / 2
        or (is_conclusive and any(_are_one_stock(values[:, first : first + 4]) for first in range(len(words) - 3)))
    ):
        raise DataError(
            f"{where} has no column of closing prices: {name_some(words)} look like the fields of one stock, not like "
            "several stocks. Head the closes Close, Adj Close or Price."
        )


def _share_within(bars: Floats, high: int, low: int, inner: int) -> float:
    """The share of complete bars whose `inner` price lies between the low and the high."""
    prices = _complete(bars)
    count: int = prices.shape[1]
    if not count:
        return 1.0
    within = int(np.count_nonzero(_within(prices[inner], prices[high], prices[low])))
    return within / count


def _fitting_orders(bars: Floats) -> list[Order]:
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
    least = max(FITTING_SHARE, max(shares) - _TIED_SHARE)
    return [order for order, share in zip(_ORDERS, shares, strict=True) if share >= least]


def _complete(bars: Floats) -> Floats:
    """The bars that lack no price, of shape (4, bars)."""
    prices = np.ascontiguousarray(bars.T)
    return prices.compress(~np.isnan(prices).any(axis=0), axis=1)


def _within(inner: Floats, high: Floats, low: Floats) -> Mask:
    return (inner <= high * _HIGH_MARGIN) & (inner >= low * _LOW_MARGIN)


def _are_swapped(opens: Floats, closes: Floats, stocks: np.ndarray, days: np.ndarray) -> bool:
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


def _are_one_stock(bars: Floats) -> bool:
    """Whether four columns are the open, high, low and close of one stock, in any order."""
    bars = bars[~np.isnan(bars).any(axis=1)]
    ranges = np.ptp(bars, axis=1)
    if len(bars) < 2 or not ranges.any():
        return False
    return bool(ranges.mean() < MOST_MOVES_IN_RANGE * np.abs(np.diff(bars, axis=0)).mean() and _fitting_orders(bars))


def _are_whole(values: Floats) -> bool:
    """Whether all are whole numbers, leaving aside NaN."""
    return not np.any(values % 1 > 0)


def _are_volumes(values: Floats) -> bool:
    """Whether a column is volumes: whole numbers too large for prices, or large and moving a tenth on most days."""
    values = values[~np.isnan(values)]
    if len(values) < 3 or not _are_whole(values):
        return False
    usual = np.median(values)
    if usual >= _TOO_LARGE_FOR_A_PRICE:
        return True
    return bool(usual > _LARGE_FOR_A_PRICE and np.median(np.abs(np.diff(np.log(values)))) > _LARGE_DAILY_MOVE)
