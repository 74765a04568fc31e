"""Faults in a vendor's own adjustments, turned into actions so that they are listed and saved with a study."""

import numpy as np
import pandas as pd

from cvarport.market.actions import Action
from cvarport.market.repairs import is_jump

SPLIT_SEARCH_TRADES = 10
SMALLEST_SPLIT = 1.15
ADJUSTMENT_TOLERANCE = 0.002


def faulty_splits(close: pd.DataFrame, splits: pd.DataFrame) -> tuple[Action, ...]:
    """Adjusted prices should pass through a recorded split without a step.

    A step of the split's own size means that it was applied twice or not at all, sometimes a few days off its date.
    """
    actions = []
    for row, column in np.argwhere((splits > 0).to_numpy()):
        ticker, date, ratio = splits.columns[column], splits.index[row], float(splits.iat[row, column])
        size = abs(np.log(ratio))
        moves = np.log(close[ticker][close[ticker] > 0]).diff().dropna()
        at = moves.index.searchsorted(date)
        # A small split looks like an ordinary move, so it is believed only on its own day.
        reach = SPLIT_SEARCH_TRADES if size > np.log(1.45) else 0
        near = moves.iloc[max(0, at - reach) : at + reach + 1]
        if size < np.log(SMALLEST_SPLIT):
            continue
        for day, move in near[(near.abs() - size).abs() < min(0.3 * size, 0.4)].items():
            fault = "applied twice" if move * np.log(ratio) > 0 else "not applied"
            note = f"the vendor's split of {ratio:.4g} on {date:%Y-%m-%d} was {fault}"
            actions.append(Action(ticker, day, max(ratio, 1 / ratio) ** -float(np.sign(move)), note))
    return tuple(actions)


def faulty_adjustments(ticker: str, bars: pd.DataFrame) -> tuple[Action, ...]:
    """Negative adjusted closes come from subtracting dividends, which also inflates the moves that stay positive."""
    if not (bars["adjusted"] <= 0).any():
        return ()
    usable = bars[(bars["adjusted"] > 0) & (bars["close"] > 0)]
    raw = usable["close"] / usable["close"].shift()
    adjusted = usable["adjusted"] / usable["adjusted"].shift()
    paid = bars["dividend"].fillna(0).cumsum()[usable.index].diff() / usable["close"].shift()
    # Beyond three times, the bad-tick rule does better.
    wrong = (np.log(adjusted / (raw + paid)).abs() > ADJUSTMENT_TOLERANCE + paid / 4) & ~is_jump(adjusted)
    note = "the vendor's adjusted close disagrees with its close and dividends"
    return tuple(Action(ticker, day, float((raw + paid)[day] / adjusted[day]), note) for day in usable.index[wrong])
