"""Sydney dates that were saved in UTC, and so run from Sunday to Thursday."""

import numpy as np
import pandas as pd

from cvarport.market.tickers import name_some, trades_on_sundays
from cvarport.numerics.arrays import Mask

SATURDAY = 5
SUNDAY = 6
_NO_ROW = -1


def with_local_dates(tables: dict[str, pd.DataFrame], notes: list[str]) -> dict[str, pd.DataFrame]:
    """The tables with any stock that was dated in UTC moved to its Sydney dates.

    A stamp of the 10 am open is a day early in summer only, and one of midnight all year.

    A stock is moved only if that clears its weekends altogether. Otherwise it is left for later checks to refuse.
    """
    if not tables:
        return tables
    dates = pd.DatetimeIndex(next(iter(tables.values())).index)
    if np.count_nonzero(dates.day_of_week == SUNDAY) < 2:
        return tables
    filled = np.any([table.notna() for table in tables.values()], axis=0)
    waiting = filled[dates.day_of_week == SUNDAY].sum(axis=0) > 1
    tickers = next(iter(tables.values())).columns
    waiting &= [not trades_on_sundays(ticker) for ticker in tickers]
    following = dates + pd.Timedelta(days=1)
    opens = (following + pd.Timedelta(hours=10)).tz_localize("Australia/Sydney")
    in_summer = opens.tz_convert("UTC").day != following.day
    moves = []
    moved = np.zeros_like(waiting)
    live = []
    # First as stamps of the open, and then as stamps of midnight.
    for local in (following.where(in_summer, dates), following):
        live_rows = np.full(len(tickers), _NO_ROW)
        for stock in np.flatnonzero(waiting):
            live_rows[stock] = _live_row(dates, local, filled[:, stock])
        for row in np.unique(live_rows):
            new_dates = local.where(np.arange(len(dates)) != row, dates)
            fits = waiting & (live_rows == row) & ~filled[new_dates.day_of_week >= SATURDAY].any(axis=0)
            moves.append((new_dates, fits))
            if row != _NO_ROW and fits.any():
                live.append(dates[row])
            moved |= fits
        waiting = waiting & ~moved
    if not moved.any():
        return tables
    notes.append(
        f"The dates of {name_some(tickers[moved])} were saved in UTC, a day early: they are moved to Sydney's."
    )
    if live:
        notes.append(f"The last row, of {max(live):%Y-%m-%d}, is taken to be a live price with its Sydney date.")
    moves.append((dates, ~moved))
    parts = [(local, filled[:, stocks].any(axis=1), stocks) for local, stocks in moves if stocks.any()]
    redated = {}
    for name, table in tables.items():
        pieces = [table.loc[rows, stocks].set_axis(local[rows]) for local, rows, stocks in parts]
        redated[name] = pd.concat(pieces, axis=1, sort=True)[tickers].rename_axis("Date")
    return redated


def _live_row(dates: pd.DatetimeIndex, local: pd.DatetimeIndex, filled: Mask) -> int:
    """The last row of a download made while the market is open, which is rightly dated. Otherwise `_NO_ROW`.

    Moving such a row would put it on a Saturday, or skip a trading day.
    """
    before, last = np.flatnonzero(filled)[-2:]
    day = dates[last]
    is_next = day == local[before] + pd.offsets.BDay() and not _is_holiday(day)
    is_friday = local[last].day_of_week == SATURDAY and day > local[before]
    return int(last) if local[last] != day and (is_next or is_friday) else _NO_ROW


def _is_holiday(day: pd.Timestamp) -> bool:
    """Whether the ASX is closed for a holiday. Most that fall on a weekend are kept on the Monday."""
    fixed = [pd.Timestamp(day.year, month, date) for month, date in ((1, 1), (1, 26), (12, 25))]
    observed = [pd.offsets.BDay().rollforward(date) for date in fixed]
    easter = fixed[0] + pd.offsets.Easter()
    kings_birthday = pd.Timestamp(day.year, 5, 31) + pd.offsets.Week(2, weekday=0)
    beside = [observed[-1] + pd.offsets.BDay(), easter - pd.offsets.BDay(), easter + pd.offsets.BDay()]
    return day in (*observed, *beside, kings_birthday, pd.Timestamp(day.year, 4, 25))
