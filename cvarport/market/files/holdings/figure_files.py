"""Files with one number for each stock: holdings and expected returns."""

import datetime as dt
import math
from os import PathLike
from pathlib import Path

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.cells.dates import read_dates
from cvarport.market.files.cells.headings import reading_as
from cvarport.market.files.cells.numbers import read_number
from cvarport.market.files.holdings.statement_files import read_statement
from cvarport.market.files.lists.records import read_records
from cvarport.market.settings import DateOrder, HeadingsGiven
from cvarport.market.tickers import name_some


def read_holdings(path: str | PathLike[str]) -> "pd.Series[float]":
    """Read a broker's export of holdings. Several parcels of one stock are added up.

    Parameters
    ----------
    path : path

    Returns
    -------
    Series
        Shares, by ticker. ``attrs["statement"]`` has the cash, the date and the other lines: see `read_statement`.

    Examples
    --------
    >>> print(cvarport.read_holdings("data/holdings.csv")["SIM-FE1"])
    1500.0
    """
    statement = read_statement(path)
    shares = statement.positions["shares"]
    if shares.empty:
        raise DataError(f"{path} lists no holdings. To invest from nothing, pass --cash alone.")
    uncounted = shares.index[shares.isna()]
    if uncounted.size:
        raise DataError(
            f"{path} gives dollars or weights for {name_some(uncounted)}, not shares. Read it with read_statement."
        )
    held = pd.Series(shares.to_dict())
    held.attrs["statement"] = statement
    return held


def read_expected_returns(
    path: str | PathLike[str], *, date_order: DateOrder | None = None, headings: HeadingsGiven = ()
) -> "pd.Series[float] | pd.DataFrame":
    """Read annual expected returns, written as fractions or with a per cent sign.

    Parameters
    ----------
    path : path
    date_order : {"dmy", "mdy"}, optional
        For a ``date`` column, if its dates do not show their own order.
    headings : mapping or list, optional
        Headings to read as others, such as ``{"Upside": "expected return"}``.

    Returns
    -------
    Series, or DataFrame of shape (dates, stocks)
        Fractions a year, by ticker. With a ``date`` column, each row is what was forecast on that day.

    Examples
    --------
    >>> print(cvarport.read_expected_returns("data/expected_returns.csv")["SIM-FE1"])
    0.06
    """
    with reading_as(headings):
        records = read_records(Path(path), ("ticker", "expected_return"), ("date",))
    rows = records.rows
    if not rows:
        raise DataError(f"{path} lists no expected returns.")
    is_dated = any(row["date"] for row in rows)
    days = [None] * len(rows)
    if is_dated:
        days = read_dates([row["date"] for row in rows], date_order, lambda number: rows[number]["place"]).tolist()
    by_day: dict[dt.date | None, dict[str, float]] = {}
    for row, day in zip(rows, days, strict=True):
        text = row["expected_return"]
        value = read_number(text.removesuffix("%"), records.decimal)
        if value is None or math.isnan(value) or (abs(value) > 1 and not text.endswith("%")):
            raise DataError(f"{row['place']}: write the return of {row['ticker']} like 0.08 or 8%, not {text!r}.")
        if text.endswith("%"):
            value /= 100
        if by_day.setdefault(day, {}).setdefault(row["ticker"], value) != value:
            raise DataError(f"{row['place']}: {row['ticker']} already has a different expected return.")
    if not is_dated:
        return pd.Series(by_day[None])
    return pd.DataFrame(list(by_day.values()), pd.DatetimeIndex(list(by_day))).sort_index()
