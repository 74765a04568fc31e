"""The rules that tell one stock's real price moves from errors and changes in its share count."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.actions import Action
from cvarport.market.findings import Finding, Outcome
from cvarport.numerics.arrays import Floats, Ints, Mask

# The margin keeps 0.1c to 0.3c, which is exactly three times, on one side whatever the rounding.
JUMP = 3.0 + 1e-9
REVIEW_MOVE = 1.9
TICK_RUN = 3
TICK_RECOVERY = 1.5
NORMAL_TRADES = 60
NEWS_VOLUME = 3.0
IMPOSSIBLE_RISE = 30.0
SPLIT_TURNOVER = 2.0
SPLIT_GAP_DAYS = 10
STALE_RUN = 5
STALE_CHANCE = 1e-6


@dataclass
class Bars:
    """One stock's traded days while they are cleaned. `row` places each in `dates`, and `day` counts trading days."""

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

    def record(self, trade: int, finding: str, outcome: Outcome) -> None:
        self.findings.append(Finding(self.ticker, self.dates[self.row[trade]], finding, outcome))

    def remove(self, unwanted: Mask) -> None:
        keep = ~unwanted
        self.row, self.day, self.price, self.volume = (
            self.row[keep],
            self.day[keep],
            self.price[keep],
            self.volume[keep],
        )

    def rulings(self) -> dict[int, list[Action]]:
        """The actions, by the trade whose move they rule on."""
        found: dict[int, list[Action]] = {}
        for action in self.actions:
            trade = int(np.searchsorted(self.row, self.dates.searchsorted(action.date)))
            if 0 < trade < self.row.size:
                found.setdefault(trade, []).append(action)
        return found


def is_jump(ratio: Floats | float) -> Mask:
    return np.logical_or(ratio > JUMP, ratio < 1 / JUMP)


def blank_bad_ticks(bars: Bars) -> None:
    """Remove up to three prices far from the level that the stock has both before and after them."""
    price, ruled = bars.price, bars.rulings()
    bad = np.zeros(price.size, dtype=bool)
    for first in (np.flatnonzero(is_jump(price[1:] / price[:-1])) + 1).tolist():
        if bad[first - 1] or first in ruled:
            continue
        later = price[first : first + TICK_RUN + 1] / price[first - 1]
        length = int(np.argmin(is_jump(later)))
        if length and 1 / TICK_RECOVERY <= later[length] <= TICK_RECOVERY:
            bad[first : first + length] = True
            for step in range(length):
                bars.record(first + step, f"bad tick: ×{later[step]:.3g} the price before, then back", "price_blanked")
        elif first <= TICK_RUN and price.size > first + TICK_RUN:
            bad[:first] = True
            for trade in range(first):
                bars.record(trade, f"bad tick: ×{1 / later[0]:.3g} the prices after the first few", "price_blanked")
    bars.remove(bad)


def blank_stale_runs(bars: Bars) -> None:
    """Remove a run of one price that is too long to be chance, given how often the stock's price stands still."""
    repeats = bars.price[1:] == bars.price[:-1]
    edges = np.flatnonzero(np.diff(repeats, prepend=False, append=False)).reshape(-1, 2)
    stale = np.zeros(bars.price.size, dtype=bool)
    for first, stop in edges[edges[:, 1] - edges[:, 0] >= STALE_RUN]:
        nearby = np.r_[repeats[max(0, first - NORMAL_TRADES) : first], repeats[stop : stop + NORMAL_TRADES]]
        if ((nearby.sum() + 1) / (nearby.size + 2)) ** (stop - first) < STALE_CHANCE:
            stale[first + 1 : stop + 1] = True
            bars.record(first + 1, f"stale price: unchanged for {stop - first} trades from this day", "price_blanked")
    bars.remove(stale)


def judge_moves(bars: Bars) -> Floats:
    """The log return into each trade; NaN for the first and for any that is left out."""
    ratio = np.r_[np.nan, bars.price[1:] / bars.price[:-1]][: bars.price.size]
    ruled = bars.rulings()
    large = np.flatnonzero((ratio > REVIEW_MOVE) | (ratio < 1 / REVIEW_MOVE))
    for trade in sorted({*large, *ruled}):
        if trade in ruled:
            ratio[trade] = _obey(bars, trade, ratio[trade], ruled[trade])
        elif reason := _reason_to_drop(bars, trade, ratio[trade]):
            bars.record(trade, f"price ×{ratio[trade]:.3g}: {reason}", "return_dropped")
            ratio[trade] = np.nan
        else:
            bars.record(trade, f"price ×{ratio[trade]:.3g}: taken as a real move; please review", "kept")
    return np.asarray(np.log(ratio))


def _obey(bars: Bars, trade: int, move: float, actions: list[Action]) -> float:
    corrected = move
    for action in actions:
        outcome: Outcome
        if action.ratio == "keep":
            ruling, outcome = "kept by the actions file", "kept"
        elif action.ratio == "drop":
            ruling, outcome, corrected = "left out by the actions file", "return_dropped", np.nan
        else:
            ruling, outcome = f"{action.ratio:.6g} new shares for each old one", "adjusted"
            corrected *= action.ratio
        bars.record(trade, f"price ×{move:.3g}: {action.note or ruling}", outcome)
    if abs(np.log(corrected)) > max(np.log(TICK_RECOVERY), abs(np.log(move))) + 1e-9:
        raise DataError(
            f"The action for {bars.ticker} on {actions[0].date:%Y-%m-%d} would turn a price move of ×{move:.3g} into "
            f"×{corrected:.3g}. A ratio is new shares per old share (10 for a ten-for-one split, 0.1 for a "
            "consolidation), dated on the first day at the new price; prices already adjusted need none."
        )
    return corrected


def _reason_to_drop(bars: Bars, trade: int, move: float) -> str | None:
    if not is_jump(move):
        return None
    before = slice(max(0, trade - NORMAL_TRADES), trade)
    known = ~np.isnan(bars.volume[before])
    if np.isnan(bars.volume[trade]) or not known.any():
        if move > 1:
            return "may be a consolidation, and there is no volume to tell"
        if bars.adjusted:
            return None
        bars.unexplained_falls.append((bars.dates[bars.row[trade]], move))
        return "may be a split, and there is no volume to tell"
    volumes, prices = bars.volume[before][known], bars.price[before][known]
    if move > 1:
        volume = bars.volume[trade] / np.median(volumes)
        if volume < NEWS_VOLUME:
            return f"consolidation, on {volume:.2g} times normal volume"
        return "consolidation or change of unit, too large to be real" if move > IMPOSSIBLE_RISE else None
    turnover = bars.volume[trade] * bars.price[trade] / np.median(volumes * prices)
    if turnover < SPLIT_TURNOVER and bars.day[trade] - bars.day[trade - 1] <= SPLIT_GAP_DAYS:
        return f"split, on {turnover:.2g} times normal turnover"
    return None
