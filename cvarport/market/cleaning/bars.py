"""One stock's traded days while they are cleaned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cvarport.market.actions import Action
from cvarport.market.findings import Code, Finding, Outcome
from cvarport.numerics.arrays import Floats, Ints, Mask

# A price ratio beyond this, up or down, is a jump. The margin keeps 0.1c to 0.3c, which is exactly three times, on one
# side whatever the rounding. Three is a judgement: real moves so large are rare.
JUMP = 3.0 + 1e-9
# The trades, about a quarter's, over which a stock's normal behaviour is measured.
NORMAL_TRADES = 60


@dataclass
class Bars:
    """One stock's prices and volumes on its traded days, with what cleaning has found so far.

    A trade is a place in the arrays. `row` places each in `dates`, and `day` counts trading days.
    """

    ticker: str
    dates: pd.DatetimeIndex
    row: Ints
    day: Ints
    price: Floats
    volume: Floats
    adjusted: bool
    actions: Sequence[Action]
    findings: list[Finding] = field(default_factory=list)
    unexplained_falls: list[tuple[pd.Timestamp, float]] = field(default_factory=list)
    doubtful_falls: list[pd.Timestamp] = field(default_factory=list)

    def date(self, trade: int) -> pd.Timestamp:
        return self.dates[int(self.row[trade])]

    def record(
        self,
        trade: int,
        finding: str,
        outcome: Outcome,
        otherwise: Mapping[int, float],
        code: Code | None = None,
        move: float | None = None,
    ) -> None:
        """Add a finding about a trade.

        `otherwise` has the log returns, by trade, that the opposite decision would give.
        """
        by_date = tuple((self.date(other), float(value)) for other, value in otherwise.items())
        self.findings.append(Finding(self.ticker, self.date(trade), finding, outcome, code, move, by_date))

    def returns_as_read(self, first: int, last: int) -> dict[int, float]:
        """The log returns into the trades from `first` to `last` inclusive, by trade."""
        trades = range(max(first, 1), min(last + 1, self.price.size))
        return {trade: float(np.log(self.price[trade] / self.price[trade - 1])) for trade in trades}

    def remove(self, unwanted: Mask) -> None:
        """Drop these trades, in place."""
        if not unwanted.any():
            return
        self.row = self.row[~unwanted]
        self.day = self.day[~unwanted]
        self.price = self.price[~unwanted]
        self.volume = self.volume[~unwanted]

    def rulings(self) -> dict[int, list[Action]]:
        """The actions, by the trade whose move they rule on."""
        by_trade: dict[int, list[Action]] = {}
        for action in self.actions:
            trade = int(np.searchsorted(self.row, self.dates.searchsorted(action.date)))
            if 0 < trade < self.row.size:
                by_trade.setdefault(trade, []).append(action)
        return by_trade


def is_jump(ratio: Floats | float) -> Mask:
    """Whether each price ratio is beyond `JUMP`, up or down."""
    return np.logical_or(ratio > JUMP, ratio < 1 / JUMP)
