"""Refuse tables that are not daily prices, and stocks that appear twice."""

import calendar

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.tickers import name_some, trades_on_sundays
from cvarport.numerics.arrays import Floats, Mask
from cvarport.numerics.correlation import pairwise_correlation

# The thresholds here are judgements, between passing a wrong table and refusing an odd but true one.
# Two columns are one stock if their returns correlate above this, over at least so many common days.
SAME_STOCK_CORRELATION = 0.9999
SAME_STOCK_DAYS = 50
# Up to this share of a stock's moves may be on weekends, as strays.
STRAY_WEEKEND_SHARE = 0.01
# Returns cross zero, and gross returns one, on about half of all days. Prices seldom do.
SIGN_CHANGE_SHARE = 0.15
UNIT_CROSSING_SHARE = 0.35
# The fewest values in which each of those is looked for, and the least share of gross returns that are distinct.
FEWEST_FOR_SIGN_CHANGES = 10
FEWEST_FOR_UNIT_CROSSINGS = 50
DISTINCT_SHARE = 0.25
# Rows are not daily if there are at least so many gaps between them, and all but this share of those are long.
FEWEST_GAPS = 3
SHORT_GAP_SHARE = 0.2
LONG_GAP_DAYS = 5
# The usual gaps that the refusal calls weekly and monthly.
LONGEST_WEEK_DAYS = 10
SHORTEST_MONTH_DAYS = 25
LONGEST_MONTH_DAYS = 35


def require_daily_prices(close: pd.DataFrame) -> None:
    """Refuse closes that are not daily, that move on weekends, or that look like returns."""
    values = close.to_numpy()
    _require_daily(close.index[~np.isnan(values).all(axis=1)])
    _require_weekdays(close)
    suspects = [ticker for ticker, column in zip(close.columns, values.T, strict=True) if _looks_like_returns(column)]
    if suspects:
        raise DataError(
            f"The values of {name_some(suspects)} look like returns, not prices: each day's value is unrelated to the "
            "day before. Give closing prices, or compound the returns into an index first."
        )


def _require_daily(dates: pd.Index) -> None:
    gaps = np.diff(dates.to_numpy()) / np.timedelta64(1, "D")
    if gaps.size < FEWEST_GAPS or np.quantile(gaps, SHORT_GAP_SHARE) < LONG_GAP_DAYS:
        return
    usual = np.median(gaps)
    kind = "not daily"
    if usual < LONGEST_WEEK_DAYS:
        kind = "weekly"
    elif SHORTEST_MONTH_DAYS < usual < LONGEST_MONTH_DAYS:
        kind = "monthly"
    raise DataError(
        f"The prices are {kind}: rows are about {usual:.0f} days apart. The models need daily closing prices, "
        "so export the data again at daily frequency."
    )


def _require_weekdays(close: pd.DataFrame) -> None:
    """Weekend rows that only repeat Friday are harmless, and cleaning blanks a few strays."""
    weekend = pd.DatetimeIndex(close.index).day_of_week >= calendar.SATURDAY
    if not weekend.any():
        return
    moved = close.notna() & (close != close.ffill().shift())
    count = moved[weekend].sum()
    wrong = close.columns[(count > 1) & (count > STRAY_WEEKEND_SHARE * moved.sum())]
    wrong = wrong[[not trades_on_sundays(ticker) for ticker in wrong]]
    if wrong.size:
        first = moved.index[weekend & moved[wrong[0]].to_numpy()][0]
        raise DataError(
            f"The prices of {name_some(wrong)} move on weekends, first on {first:%A %Y-%m-%d}, so their dates are "
            "wrong. Times saved in UTC put a Sydney day on the day before: export them again with local dates."
        )


def _looks_like_returns(column: Floats) -> bool:
    values = column[np.abs(column) > 0]
    if values.size < FEWEST_FOR_SIGN_CHANGES:
        return False
    if _share_of_crossings(values > 0) > SIGN_CHANGE_SHARE:
        return True
    # Gross returns scatter around 1. A price that sits near $1 stays on one side for weeks, or on a few ticks.
    if values.size < FEWEST_FOR_UNIT_CROSSINGS or _share_of_crossings(values > 1) <= UNIT_CROSSING_SHARE:
        return False
    return bool(np.unique(values).size > DISTINCT_SHARE * values.size)


def _share_of_crossings(above: Mask) -> float:
    return np.count_nonzero(above[1:] != above[:-1]) / (above.size - 1)


def find_twins(log_returns: pd.DataFrame) -> list[tuple[str, str]]:
    """The pairs of tickers whose returns are the same.

    The same series under two names would get twice the cap, and makes every correlation matrix singular.
    """
    correlation, common_days = pairwise_correlation(log_returns.to_numpy())
    twins = np.argwhere(np.triu((correlation > SAME_STOCK_CORRELATION) & (common_days >= SAME_STOCK_DAYS), 1))
    return [(log_returns.columns[first], log_returns.columns[second]) for first, second in twins]


def require_distinct(log_returns: pd.DataFrame) -> None:
    """Refuse returns that have one stock under two names."""
    twins = find_twins(log_returns)
    if twins:
        pairs = name_some(f"{first} and {second}" for first, second in twins)
        raise DataError(f"{pairs} have identical returns, so they are one stock twice. Remove one of each pair.")
