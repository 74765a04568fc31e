"""Faults in a vendor's own adjustments, turned into actions so that they are listed and saved with a study."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cvarport.market.actions import Action, override
from cvarport.market.dividends import faulty_dividends
from cvarport.market.prices import Prices

SPLIT_SEARCH_TRADES = 10
SMALLEST_SPLIT = 1.15
ADJUSTMENT_TOLERANCE = 0.002


def faulty_splits(close: pd.DataFrame, splits: pd.DataFrame) -> tuple[Action, ...]:
    """Adjusted prices should pass through a recorded split without a step.

    A step of the split's own size means that it was applied twice or not at all, sometimes a few days off its date.
    """
    actions = []
    for row, column in np.argwhere((splits > 0).to_numpy()):
        ticker = splits.columns[column]
        date = splits.index[row]
        ratio = float(splits.to_numpy()[row, column])
        size = abs(np.log(ratio))
        moves = np.log(close[ticker][close[ticker] > 0]).diff().dropna()
        at = moves.index.searchsorted(date)
        # A small split looks like an ordinary move, so it is believed only on its own day.
        reach = SPLIT_SEARCH_TRADES if size > np.log(1.45) else 0
        near = moves.iloc[max(0, at - reach) : at + reach + 1]
        if size < np.log(SMALLEST_SPLIT):
            continue
        steps = (near.abs() - size).abs() < min(0.3 * size, 0.4)
        # A few bars left at the other scale begin and end with opposite steps, and one may hide a real move too.
        for sign in (-1, 1):
            if (steps & (near * sign > 0)).any():
                steps |= (near * sign < -size / 2) & ((near.abs() - size).abs() < 0.5 * size) & (size > np.log(3))
        for day, move in near[steps].items():
            fault = "applied twice" if move * np.log(ratio) > 0 else "not applied"
            note = f"the vendor's split of {ratio:.4g} on {date:%Y-%m-%d} was {fault}"
            actions.append(Action(ticker, day, max(ratio, 1 / ratio) ** -float(np.sign(move)), note))
    return tuple(actions)


def with_vendor_faults_ruled(prices: Prices, dividends: pd.DataFrame | None, splits: pd.DataFrame | None) -> Prices:
    """Check the prices against the dividends and splits that came with them, in tables of the same shape."""
    actions: list[Action] = []
    if dividends is not None and prices.traded is not None:
        for ticker in prices.traded.columns[prices.traded.notna().any()]:
            actions += faulty_dividends(ticker, prices.traded[ticker], prices.close[ticker], dividends[ticker])
    recorded: tuple[Action, ...] = ()
    if splits is not None:
        actions += faulty_splits(prices.close, splits)
        ratios = splits.to_numpy()
        recorded = tuple(
            Action(splits.columns[column], splits.index[row], float(ratios[row, column]))
            for row, column in np.argwhere((ratios > 0) & (ratios != 1)).tolist()
        )
    return replace(prices, actions=override(prices.actions, actions), splits=recorded)


def sound_adjusted_closes(ticker: str, bars: pd.DataFrame) -> tuple[pd.Series, tuple[Action, ...]]:
    """The vendor's adjusted closes or, if they are unsound, new ones from its closes and dividends.

    Negative adjusted closes come from subtracting dividends, which also inflates the moves that stay positive.
    A lone negative value among sound ones is left for cleaning to blank.
    """
    negative = bars.index[bars["adjusted"] <= 0]
    close = bars["close"][bars["close"] > 0]
    if negative.empty or close.empty:
        return bars["adjusted"], ()
    paid = bars["dividend"].fillna(0).cumsum()[close.index].diff().fillna(0)
    growth = (1 + paid / close).cumprod()
    rebuilt = (close * growth / growth.iloc[-1]).reindex(bars.index)
    drift = np.log(bars["adjusted"].where(bars["adjusted"] > 0) / rebuilt).dropna().diff().abs()
    if len(drift) and np.mean(drift > ADJUSTMENT_TOLERANCE) < 0.05:
        return bars["adjusted"], ()
    note = "the vendor's adjusted closes go negative up to here, so all were rebuilt from closes and dividends"
    return rebuilt, (Action(ticker, max(negative[-1], close.index[min(1, len(close) - 1)]), 1.0, note),)
