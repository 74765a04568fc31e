"""Price columns checked against their numbers, and named by them where there are no headings."""

import numpy as np

from cvarport.errors import DataError
from cvarport.market.files.cells.dates import Spellings
from cvarport.market.files.cells.numbers import is_text
from cvarport.market.files.cells.roles import BAR_ROLES, are_fields, looks_like_code, role_of
from cvarport.market.files.prices.bar_shapes import (
    MOST_BARS,
    USUAL_ORDER,
    are_one_stock,
    are_volumes,
    are_whole,
    fitting_orders,
    open_is_close,
    share_within,
)
from cvarport.market.files.prices.head import Head
from cvarport.market.files.prices.stock_columns import StockColumns
from cvarport.market.tickers import name_some
from cvarport.numerics.arrays import Floats

# A table with more columns is taken to be of many stocks, without a check.
MOST_FIELDS = 20
# Only so many stocks' bars are checked against their headings, to keep a wide table quick.
STOCKS_CHECKED = 20


def assumed_headings(body: Head, date: int, where: str) -> list[str]:
    """Headings for a table that has none.

    Without headings, only end-of-day rows are certain: code and date, one or four prices, and perhaps volume.
    """
    filled = body.filled_width()
    if filled not in (3, 4, 6, 7) or date > 1 or not any(map(is_text, body.column(1 - date))):
        raise DataError(f"{where} has no headings. Add a first row that names the date column and the stocks.")
    values = body.positive_numbers(list(range(2, min(filled, 6))))
    fields = ["close"] if filled < 6 else _bar_headings(values, body, StockColumns(1 - date, date), where)
    if filled == 4 and not are_whole(values[:, 1]):
        if not are_whole(values[:, 0]):
            raise DataError(f"{where} has two columns of prices and no headings. Add a row that says which is Close.")
        fields = ["volume", "close"]
    elif filled in (4, 7):
        fields.append("volume")
    labels = ["ticker", "date"] if date else ["date", "ticker"]
    blanks = [""] * (body.width - filled)
    return labels + fields + blanks


def _bar_headings(bars: Floats, body: Head, series: StockColumns, where: str) -> list[str]:
    """The names of four columns of prices, from the order that their numbers fit."""
    orders = fitting_orders(bars)
    order = USUAL_ORDER if USUAL_ORDER in orders else next(iter(orders), None)
    if order is None or (order != USUAL_ORDER and len({other.close for other in orders}) > 1):
        raise DataError(
            f"{where} has no headings, and its numbers do not show which column is the close: no one order has "
            "high ≥ open, close ≥ low. Add a first row that names the columns."
        )
    if _open_is_close(bars[:, order.open], bars[:, order.close], body, series):
        order = order._replace(open=order.close, close=order.open)
    return [order._fields[order.index(column)] for column in range(4)]


def _open_is_close(opens: Floats, closes: Floats, body: Head, series: StockColumns) -> bool:
    cells = body.column(series.date)
    if len(set(cells)) == 1:
        return False
    spellings = Spellings(cells)
    days = spellings.days[min(spellings.evident_order(), default="dmy")].astype(int)
    stocks = np.array(body.column(series.ticker)) if isinstance(series.ticker, int) else np.zeros(len(cells))
    return open_is_close(opens, closes, stocks, days)


def check_headings(body: Head, series: list[StockColumns], where: str) -> list[str]:
    """Refuse headings that the bars contradict. Returns notes."""
    outside = False
    for stock in series[:STOCKS_CHECKED]:
        if not set(USUAL_ORDER._fields) <= stock.fields.keys():
            continue
        bars = body.positive_numbers([stock.fields[name] for name in USUAL_ORDER._fields])
        opening, high, low, close = USUAL_ORDER
        # The high and low may be swapped with each other without harm.
        if share_within(bars, high, low, close) >= MOST_BARS or share_within(bars, low, high, close) >= MOST_BARS:
            if _open_is_close(bars[:, opening], bars[:, close], body, stock):
                raise DataError(
                    f"{where}: the headings Open and Close look swapped, as each close is near the open before it. "
                    "Correct them."
                )
        elif share_within(bars, high, low, opening) < MOST_BARS and _has_close_elsewhere(bars, body, stock):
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
        if np.mean(np.abs(np.diff(np.log(factor))) < 1e-3) > MOST_BARS:
            return False
    orders = fitting_orders(bars)
    opens = [bars[:, order.open] for order in orders if order.close == USUAL_ORDER.close]
    return bool(orders) and all(_open_is_close(opening, close, body, series) for opening in opens)


def require_stocks(headings: dict[int, str], body: Head, where: str) -> None:
    """Refuse columns, about to be read as the closes of several stocks, that are the fields of one."""
    if not 2 <= len(headings) <= MOST_FIELDS:
        return
    words = list(headings.values())
    spelt_out = sum(role_of(word) in (*BAR_ROLES, "shares", "value") and not looks_like_code(word) for word in words)
    values = body.positive_numbers(list(headings))
    volumes = sum(map(are_volumes, values.T))
    # Over a few days, four stocks can keep their order by chance.
    telling = len(body) >= 10 or not all(map(looks_like_code, words))
    if (
        spelt_out >= min(2, len(words) / 2)
        or (are_fields(words) and sum(role_of(word) in BAR_ROLES for word in words) > 1)
        or 0 < volumes <= len(words) / 2
        or (telling and any(are_one_stock(values[:, first : first + 4]) for first in range(len(words) - 3)))
    ):
        raise DataError(
            f"{where} has no column of closing prices: {name_some(words)} look like the fields of one stock, not like "
            "several stocks. Head the closes Close, Adj Close or Price."
        )
