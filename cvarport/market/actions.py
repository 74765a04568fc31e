"""Rulings on single price moves, which override the cleaning rules."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import pandas as pd


class Action(NamedTuple):
    """What to do with a stock's move into its first trade on or after `date`.

    `ratio` is new shares per old share (10 for a ten-for-one split, 0.1 for a one-for-ten consolidation),
    ``"keep"`` for a real move, or ``"drop"`` to leave the return out.
    """

    ticker: str
    date: pd.Timestamp
    ratio: float | Literal["keep", "drop"]
    note: str = ""


def override(earlier: Iterable[Action], later: Iterable[Action]) -> tuple[Action, ...]:
    """Both sets of actions, with `later` winning where they rule on the same stock and day."""
    return tuple({(action.ticker, action.date): action for action in (*earlier, *later)}.values())
