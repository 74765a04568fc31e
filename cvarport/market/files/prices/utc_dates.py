"""Sydney dates that were saved in UTC, and so run from Sunday to Thursday."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.market.tickers import name_some, trades_on_sundays
from cvarport.numerics.arrays import Mask

SATURDAY = 5
SUNDAY = 6
_NO_ROW = -1


class _Move(NamedTuple):
    """The new date of each row, for some stocks. `live_row` is one that keeps its date, or `_NO_ROW`."""

    dates: pd.DatetimeIndex
    stocks: Mask
    live_row: int = _NO_ROW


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
    misdated = filled[dates.day_of_week == SUNDAY].sum(axis=0) > 1
    tickers = next(iter(tables.values())).columns
    misdated &= [not trades_on_sundays(ticker) for ticker in tickers]
    moves = _moves_off_weekends(dates, filled, misdated)
    if not moves:
        return tables
    moved = np.logical_or.reduce([move.stocks for move in moves])
    notes.append(
        f"The dates of {name_some(tickers[moved])} were saved in UTC, a day early: they are moved to Sydney's."
    )
    live = [dates[move.live_row] for move in moves if move.live_row != _NO_ROW]
    if live:
        notes.append(f"The last row, of {max(live):%Y-%m-%d}, is taken to be a live price with its Sydney date.")
    if not moved.all():
        moves.append(_Move(dates, ~moved))
    return _redated(tables, moves, filled)


def _moves_off_weekends(dates: pd.DatetimeIndex, filled: Mask, misdated: Mask) -> list[_Move]:
    """The moves that clear the weekends of `misdated` stocks. `filled` is of shape (dates, stocks)."""
    following = dates + pd.Timedelta(days=1)
    opens = (following + pd.Timedelta(hours=10)).tz_localize("Australia/Sydney")
    in_summer = opens.tz_convert("UTC").day != following.day
    moves = []
    waiting = misdated.copy()
    # First as stamps of the open, and then as stamps of midnight.
    for local in (following.where(in_summer, dates), following):
        live_rows = np.full(len(waiting), _NO_ROW)
        for stock in np.flatnonzero(waiting):
            live_rows[stock] = _live_row(dates, local, filled[:, stock])
        for row in np.unique(live_rows):
            new_dates = local.where(np.arange(len(dates)) != row, dates)
            on_weekends = filled[new_dates.day_of_week >= SATURDAY].any(axis=0)
            fits = waiting & (live_rows == row) & ~on_weekends
            if fits.any():
                moves.append(_Move(new_dates, fits, int(row)))
                waiting &= ~fits
    return moves


def _redated(tables: dict[str, pd.DataFrame], moves: list[_Move], filled: Mask) -> dict[str, pd.DataFrame]:
    """The tables with each stock on the dates of its move. Every stock is in one of the `moves`."""
    tickers = next(iter(tables.values())).columns
    parts = [(move, np.asarray(filled[:, move.stocks].any(axis=1))) for move in moves]
    redated = {}
    for name, table in tables.items():
        pieces = [table.loc[rows, move.stocks].set_axis(move.dates[rows]) for move, rows in parts]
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
