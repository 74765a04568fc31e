"""The one place where a caller's labelled figures are checked and put in the order of a study's tickers."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.tickers import name_some, normalise_ticker
from cvarport.numerics.arrays import Floats, Ints

ByTicker: TypeAlias = "pd.Series[Any] | Mapping[str, Any]"
# As a share of a matrix's largest entry. It allows for rounding only.
SYMMETRY_TOLERANCE = 1e-8


def tidy_labels(labels: Iterable[object], what: str) -> "pd.Index[str]":
    """The labels in our spelling. Two spellings of one stock are refused."""
    tickers = pd.Index([normalise_ticker(label) for label in labels], dtype=str)
    if tickers.has_duplicates:
        raise DataError(f"In the {what}, {name_some(tickers[tickers.duplicated()].unique())} appears more than once.")
    return tickers


def tidy_figures(figures: ByTicker, what: str) -> "pd.Series[float]":
    """One finite number for each stock, under our spelling of its ticker."""
    if not isinstance(figures, pd.Series | Mapping):
        raise DataError(f"The {what} must be a Series or a mapping, by ticker.")
    raw = pd.Series(figures)
    tidy = pd.to_numeric(raw, errors="coerce").astype(float).set_axis(tidy_labels(raw.index, what))
    bad = tidy.index[~np.isfinite(tidy.to_numpy())]
    if bad.size:
        raise DataError(f"The {what} must have exactly one number for each of {name_some(bad)}.")
    return tidy


def aligned_weights(weights: Any, tickers: Sequence[str]) -> Floats:
    """A caller's weights as an array over `tickers`.

    An array is taken in the order of `tickers`. With labels, a stock that is left out has no weight.
    """
    if isinstance(weights, pd.Series | Mapping):
        tidy = tidy_figures(weights, "weights")
        known = tidy_labels(tickers, "tickers")
        unknown = tidy.index[(tidy != 0) & ~tidy.index.isin(known)]
        if unknown.size:
            raise DataError(f"The weights include {name_some(unknown)}, which the risk model does not cover.")
        return tidy.reindex(known, fill_value=0.0).to_numpy()
    try:
        vector = np.asarray(weights, dtype=float)
    except (TypeError, ValueError):
        vector = np.empty(0)
    if isinstance(weights, pd.DataFrame) or vector.shape != (len(tickers),) or not np.isfinite(vector).all():
        raise DataError(f"Give the weights as a Series or mapping by ticker, or as {len(tickers)} finite numbers.")
    return vector


def aligned_figures(figures: ByTicker, tickers: Sequence[str], what: str) -> Floats:
    """A caller's figures as an array over `tickers`, which must all have one. Other stocks' are not used."""
    tidy = tidy_figures(figures, what)
    return tidy.to_numpy()[positions_of(tickers, tidy.index, what)]


def positions_of(tickers: Sequence[str], labels: Iterable[object], what: str) -> Ints:
    """Where each of `tickers` stands among `labels`, however either is spelt."""
    places = tidy_labels(labels, what).get_indexer(tidy_labels(tickers, "tickers"))
    missing = [ticker for ticker, place in zip(tickers, places, strict=True) if place < 0]
    if missing:
        raise DataError(f"{name_some(missing)} must be in the {what}.")
    return places


def numeric_table(table: pd.DataFrame, what: str, gaps: bool = False) -> Floats:
    """The numbers of a DataFrame with a column for each stock. With `gaps`, NaN is allowed."""
    if not isinstance(table, pd.DataFrame) or table.empty:
        raise DataError(f"The {what} must be a DataFrame with a column for each ticker.")
    tidy_labels(table.columns, what)
    if any(dtype.kind == "c" for dtype in table.dtypes):
        raise DataError(f"The {what} must hold real numbers, not complex ones.")
    try:
        values = table.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise DataError(f"The {what} must hold only numbers.") from None
    bad = np.isinf(values) if gaps else ~np.isfinite(values)
    if bad.any():
        fault = "infinite" if gaps else "missing or infinite"
        raise DataError(f"In the {what}, {name_some(table.columns[bad.any(axis=0)])} has {fault} values.")
    return values


def symmetric_matrix(matrix: pd.DataFrame, what: str) -> Floats:
    """The numbers of a matrix with the same tickers down and across, with the rows in the order of the columns."""
    values = numeric_table(matrix, what)
    if not matrix.index.equals(matrix.columns):
        if set(tidy_labels(matrix.index, what)) != set(tidy_labels(matrix.columns, what)):
            raise DataError(f"The {what} must have the same tickers down and across.")
        values = values[positions_of(list(matrix.columns), matrix.index, what)]
    if np.abs(values - values.T).max() > SYMMETRY_TOLERANCE * np.abs(values).max():
        raise DataError(f"The {what} is not symmetric.")
    return values


def tidy_groups(groups: ByTicker) -> dict[str, str]:
    """Each stock's group. Names that differ only in case are one group, and a blank is none."""
    if not isinstance(groups, pd.Series | Mapping):
        raise DataError("The groups must be a Series or a mapping from each ticker to its group's name.")
    raw = pd.Series(groups)
    spelling: dict[str, str] = {}
    tidy = {}
    for ticker, group in zip(tidy_labels(raw.index, "groups"), raw, strict=True):
        if not pd.api.types.is_scalar(group):
            raise DataError(f"The groups map each ticker to its group's name, and {ticker} has several values.")
        name = str(group).strip()
        if pd.notna(group) and name:
            tidy[ticker] = spelling.setdefault(name.casefold(), name)
    return tidy


@lru_cache(maxsize=64)
def _index_of(tickers: tuple[str, ...]) -> pd.Index:
    return pd.Index(list(tickers))


def by_ticker(figures: Floats, tickers: Sequence[str]) -> "pd.Series[float]":
    """Figures as a Series by ticker. The index is cached, as making it is slow and a backtest makes thousands alike."""
    return pd.Series(figures, _index_of(tuple(tickers)).view())


def in_order(figures: "pd.Series[float]", tickers: list[str], missing: float = np.nan) -> Floats:
    """Our own figures as an array over `tickers`, unchecked. A backtest does this too often for pandas' `reindex`."""
    known = dict(zip(figures.index.tolist(), figures.tolist(), strict=True))
    return np.array([known.get(ticker, missing) for ticker in tickers])
