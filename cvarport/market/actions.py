"""Rulings on single price moves, which override the cleaning rules."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

RENAMED = "renamed "


class Action(NamedTuple):
    """What to do with a stock's move into its first trade on or after `date`.

    `ratio` is new shares per old share (10 for a ten-for-one split, 0.1 for a one-for-ten consolidation),
    ``"keep"`` for a real move, or ``"drop"`` to leave the return out. ``"renamed NEW"`` rules on no move: from
    `date` the stock trades as NEW.
    """

    ticker: str
    date: pd.Timestamp
    ratio: float | str
    note: str = ""

    @property
    def new_code(self) -> str | None:
        """The code that it renames the stock to, or None if it rules on a move."""
        if isinstance(self.ratio, str) and self.ratio.startswith(RENAMED):
            return self.ratio.removeprefix(RENAMED)
        return None

    @property
    def subject(self) -> tuple[str, pd.Timestamp, bool]:
        """What it rules on. A stock may change both its code and its shares on one day."""
        return self.ticker, self.date, self.new_code is not None


def override(earlier: Iterable[Action], later: Iterable[Action]) -> tuple[Action, ...]:
    """Both sets of actions, with `later` winning where they rule on the same stock and day."""
    return tuple({action.subject: action for action in (*earlier, *later)}.values())


def renames_in(actions: Iterable[Action]) -> list[Action]:
    """The changes of code among the actions, oldest first."""
    return sorted((action for action in actions if action.new_code), key=lambda action: action.date)


def latest_code(ticker: str, actions: Iterable[Action]) -> str:
    """A stock's code after all its renames."""
    for rename in renames_in(actions):
        if rename.ticker == ticker:
            ticker = str(rename.new_code)
    return ticker
