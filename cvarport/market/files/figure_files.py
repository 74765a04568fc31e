"""Files with one number for each stock: holdings and expected returns."""

import math
import re
from os import PathLike
from pathlib import Path

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.numbers import read_number
from cvarport.market.files.records import read_records


def read_holdings(path: str | PathLike[str]) -> "pd.Series[float]":
    """Read a broker's export of holdings. Several parcels of one stock are added up.

    Parameters
    ----------
    path : path

    Returns
    -------
    Series
        Whole shares, by ticker.
    """
    records = read_records(Path(path), ("ticker", "shares"))
    held: dict[str, float] = {}
    for row in records.rows:
        if records.separator == ";" and records.decimal == "." and re.fullmatch(r"\d{1,3}\.\d{3}", row["shares"]):
            raise DataError(f"{row['place']}: the point in {row['shares']} could mark thousands. Write plain digits.")
        shares = read_number(row["shares"], records.decimal)
        if shares is None or not shares >= 0 or shares % 1:
            raise DataError(
                f"{row['place']}: {row['shares']!r} for {row['ticker']} is not a whole number of shares held."
            )
        held[row["ticker"]] = held.get(row["ticker"], 0.0) + shares
    if not held:
        raise DataError(f"{path} lists no holdings. To invest from nothing, pass --cash alone.")
    return pd.Series(held)


def read_expected_returns(path: str | PathLike[str]) -> "pd.Series[float]":
    """Read annual expected returns, written as fractions or with a per cent sign.

    Parameters
    ----------
    path : path

    Returns
    -------
    Series
        Fractions a year, by ticker.
    """
    records = read_records(Path(path), ("ticker", "expected_return"))
    figures: dict[str, float] = {}
    for row in records.rows:
        text = row["expected_return"]
        value = read_number(text.removesuffix("%"), records.decimal)
        if value is None or math.isnan(value) or (abs(value) > 1 and not text.endswith("%")):
            raise DataError(f"{row['place']}: write the return of {row['ticker']} like 0.08 or 8%, not {text!r}.")
        value /= 100 if text.endswith("%") else 1
        if figures.setdefault(row["ticker"], value) != value:
            raise DataError(f"{row['place']}: {row['ticker']} already has a different expected return.")
    if not figures:
        raise DataError(f"{path} lists no expected returns.")
    return pd.Series(figures)
