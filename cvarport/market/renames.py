"""A stock whose code changed, as one history under its new code."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.actions import Action, renames_in
from cvarport.market.prices import Prices

# Two columns are one stock's prices if their ratio varies less than this over so many days. Both are judgements.
SAME_PRICES = 0.01
FEWEST_COMMON_DAYS = 5


def with_renames_joined(prices: Prices) -> Prices:
    """Follow the renames among its actions. Prices that are joined already stay as they are."""
    for rename in renames_in(prices.actions):
        old, new = rename.ticker, str(rename.new_code)
        if old in prices.close:
            prices = _joined(prices, old, new, rename.date)
        is_reused = old in prices.close
        actions = _moved(prices.actions, rename, is_reused)
        splits = _moved(prices.splits, rename, is_reused)
        prices = replace(prices, actions=actions, splits=splits)
    return prices


def _joined(prices: Prices, old: str, new: str, date: pd.Timestamp) -> Prices:
    """The prices with the `old` code's history joined to the `new` code's, which it took on `date`."""
    old_close = prices.close[old].dropna()
    new_close = prices.close[new].dropna() if new in prices.close else old_close[:0]
    # The new code's first price marks the change, so a date that is a few days early loses nothing.
    start = new_close[date:].index[0] if len(new_close[date:]) else date
    before, after = old_close[old_close.index < start], old_close[start:]
    is_reused = after.nunique() > 1 and not _are_same(after, new_close)
    if before.empty or (is_reused and new_close.empty):
        return prices
    if len(new_close) and (old in prices.adjusted) != (new in prices.adjusted):
        raise DataError(f"{old} cannot be joined to {new}, as only one of them has adjusted prices. Use one kind.")
    is_backfilled = _are_same(before, new_close)
    old_days = prices.dates <= before.index[-1]
    taken = old_days
    if is_backfilled:
        taken = old_days & (prices.dates < new_close.index[0])

    def joined(table: pd.DataFrame, scale: float = 1.0) -> pd.DataFrame:
        column = (scale * table[old]).where(taken, table.get(new, np.nan))
        table = table.assign(**{new: column, old: table[old].mask(old_days)})
        return table if is_reused else table.drop(columns=old)

    scale = 1.0
    if is_backfilled:
        scale = float((new_close / before).dropna().iloc[0])
    elif len(new_close[start:]):
        # Each code's closes were adjusted only for its own dividends.
        factors = prices.close[[old, new]] / prices.as_traded[[old, new]]
        scale = float(np.nan_to_num(factors[new][start] / factors[old][before.index[-1]], nan=1.0))
    volume = None if prices.volume is None else joined(prices.volume)
    traded = None if prices.traded is None else joined(prices.traded)
    note = f"{old} is joined to {new}, its code from {date:%Y-%m-%d}."
    if is_reused:
        note += f" The later prices of {old} are taken to be another stock's."
    close = joined(prices.close, scale)
    prices = replace(prices, close=close, volume=volume, traded=traded, notes=(*prices.notes, note))
    return _with_traits_inherited(prices, old, new)


def _with_traits_inherited(prices: Prices, old: str, new: str) -> Prices:
    """The `new` code is adjusted if the `old` was, and has its currency unless it has one of its own."""
    if old in prices.adjusted:
        prices = replace(prices, adjusted=prices.adjusted | {new})
    if old in prices.currencies:
        prices = replace(prices, currencies={new: prices.currencies[old], **prices.currencies})
    return prices


def _are_same(first: "pd.Series[float]", second: "pd.Series[float]") -> bool:
    ratio = (first / second).dropna()
    return len(ratio) >= min(FEWEST_COMMON_DAYS, len(first)) and bool(ratio.std() < SAME_PRICES * ratio.mean())


def _moved(rulings: tuple[Action, ...], rename: Action, is_reused: bool) -> tuple[Action, ...]:
    """Rulings under the old code go with its prices."""
    moved = []
    for ruling in rulings:
        follows = ruling.ticker == rename.ticker and not (is_reused and ruling.date > rename.date)
        if follows and not ruling.new_code:
            moved.append(ruling._replace(ticker=str(rename.new_code)))
        else:
            moved.append(ruling)
    return tuple(moved)
