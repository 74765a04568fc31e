"""Sydney dates that were saved in UTC, and so run from Sunday to Thursday."""

import numpy as np
import pandas as pd

from cvarport.market.tickers import name_some

SATURDAY = 5
SUNDAY = 6


def with_local_dates(tables: dict[str, pd.DataFrame], notes: list[str]) -> dict[str, pd.DataFrame]:
    """A stamp of the 10 am open is a day early in summer only, and one of midnight all year.

    A stock is moved only if that clears its weekends altogether. Otherwise it is left for later checks to refuse.
    """
    if not tables:
        return tables
    dates = pd.DatetimeIndex(next(iter(tables.values())).index)
    if np.count_nonzero(dates.day_of_week == SUNDAY) < 2:
        return tables
    filled = np.any([table.notna() for table in tables.values()], axis=0)
    waiting = filled[dates.day_of_week == SUNDAY].sum(axis=0) > 1
    following = dates + pd.Timedelta(days=1)
    opens = (following + pd.Timedelta(hours=10)).tz_localize("Australia/Sydney")
    in_summer = opens.tz_convert("UTC").day != following.day
    moves = []
    for local in (following.where(in_summer, dates), following):
        fits = waiting & ~filled[local.day_of_week >= SATURDAY].any(axis=0)
        moves.append((local, fits))
        waiting = waiting & ~fits
    moved = moves[0][1] | moves[1][1]
    if not moved.any():
        return tables
    tickers = next(iter(tables.values())).columns
    notes.append(
        f"The dates of {name_some(tickers[moved])} were saved in UTC, a day early: they are moved to Sydney's."
    )
    moves.append((dates, ~moved))
    parts = [(local, filled[:, stocks].any(axis=1), stocks) for local, stocks in moves if stocks.any()]
    return {
        name: pd.concat(
            [table.loc[rows, stocks].set_axis(local[rows]) for local, rows, stocks in parts], axis=1, sort=True
        )[tickers].rename_axis("Date")
        for name, table in tables.items()
    }
