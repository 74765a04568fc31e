"""The rules that tell a real price move from a split, a consolidation, a demerger or a return of capital."""

import math
from dataclasses import dataclass
from statistics import median

import numpy as np

from cvarport.errors import DataError
from cvarport.market.actions import Action
from cvarport.market.cleaning.bars import NORMAL_TRADES, Bars, is_jump
from cvarport.market.findings import Code, Outcome
from cvarport.numerics.arrays import Floats

REVIEW_MOVE = 1.9
HARMLESS_MOVE = 1.5
NEWS_VOLUME = 3.0
IMPOSSIBLE_MOVE = 30.0
SPLIT_TURNOVER = 2.0
LONGEST_GAP_DAYS = 10
# A lone fall is to under this share of the price, by this many recent deviations, on a day when the market held up.
LONE_FALL = 0.85
LONE_DEVIATIONS = 17.0
MARKET_FALL = -0.03
DEVIATION_HALF_LIFE = 10
FEWEST_EARLIER_TRADES = 20
# A real crash of this size keeps trade heavy for days.
VAST_DEVIATIONS = 50.0
TRADES_AFTER = 2
DELAYED_NEWS_TURNOVER = 6.0
_DEVIATION_WEIGHTS = 0.5 ** (np.arange(2 * NORMAL_TRADES)[::-1] / DEVIATION_HALF_LIFE)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a move is judged on, beside the stock's own bars.

    `returns` are every stock's log returns as read, (days, stocks), and `stock` is this one's column. Without
    `hindsight` the days after a move do not count, and with `trusting` no fall under ×3 is questioned.
    """

    returns: Floats
    stock: int
    hindsight: bool
    trusting: bool

    def market_fell(self, row: int) -> bool:
        others = np.delete(self.returns[row], self.stock)
        others = others[~np.isnan(others)]
        return bool(others.size and np.median(others) < math.log1p(MARKET_FALL))


def judge_moves(bars: Bars, evidence: Evidence) -> Floats:
    """The log return into each trade; NaN for the first and for any that is left out."""
    ratio = np.concatenate([[np.nan], bars.price[1:] / bars.price[:-1]])[: bars.price.size]
    ruled = bars.rulings()
    for trade in sorted({*np.flatnonzero((ratio > REVIEW_MOVE) | (ratio < LONE_FALL)).tolist(), *ruled}):
        move = float(ratio[trade])
        if trade in ruled:
            ratio[trade] = _obey(bars, trade, move, ruled[trade])
            continue
        deviations = 0.0 if evidence.trusting else _lone_fall(bars, trade, ratio, evidence)
        price = f"price ×{move:.3g}"
        reason = _jump_to_drop(bars, trade, move) or _fall_to_drop(bars, trade, deviations, evidence)
        if reason:
            bars.record(trade, f"{price}: {reason}", "return_dropped", {trade: math.log(move)}, "share_change", move)
            ratio[trade] = np.nan
        elif (
            deviations
            and (bars.adjusted or np.isnan(_relative_turnover(bars, trade)))
            and not _traded_heavily(bars, trade)
        ):
            doubt = "kept, as the prices are adjusted" if bars.adjusted else "kept, as there is no volume to tell"
            finding = f"{price}, a fall of this stock alone that may be a split or demerger: {doubt}"
            bars.record(trade, finding, "kept", {trade: np.nan}, "lone_fall", move)
        elif not 1 / REVIEW_MOVE <= move <= REVIEW_MOVE:
            bars.record(trade, f"{price}: taken as a real move", "kept", {trade: np.nan}, move=move)
    return np.asarray(np.log(ratio))


def _obey(bars: Bars, trade: int, move: float, actions: list[Action]) -> float:
    corrected = move
    for action in actions:
        outcome: Outcome
        code: Code | None = None
        otherwise = math.log(move)
        if action.ratio == "keep":
            ruling = "kept by the actions file"
            outcome = "kept"
            otherwise = math.nan
        elif action.ratio == "drop":
            ruling = "left out by the actions file"
            outcome = "return_dropped"
            corrected = math.nan
        else:
            ruling = f"{action.ratio:.6g} new shares for each old one"
            outcome = "adjusted"
            corrected *= action.ratio
            # In adjusted prices a ratio mends the vendor's arithmetic, and says nothing of the shares.
            code = None if bars.adjusted or action.ratio == 1 else "share_change"
        bars.record(trade, f"price ×{move:.3g}: {action.note or ruling}", outcome, {trade: otherwise}, code, move)
    if abs(np.log(corrected)) > max(np.log(HARMLESS_MOVE), abs(np.log(move))) + 1e-9:
        raise DataError(
            f"The action for {bars.ticker} on {actions[0].date:%Y-%m-%d} would turn a price move of ×{move:.3g} into "
            f"×{corrected:.3g}. A ratio is new shares per old share (10 for a ten-for-one split, 0.1 for a "
            "consolidation), dated on the first day at the new price; prices already adjusted need none."
        )
    return corrected


def _relative_turnover(bars: Bars, trade: int, days: slice | None = None) -> float:
    """The value traded on this trade, or on average over `days`, against the normal before it. NaN without volumes."""
    days = days or slice(trade, trade + 1)
    values = bars.price[days] * bars.volume[days]
    before = _trades_before(trade)
    return _against_normal(float(values.sum()) / values.size, bars.price[before] * bars.volume[before])


def _trades_before(trade: int) -> slice:
    return slice(max(0, trade - NORMAL_TRADES), trade)


def _against_normal(figure: float, before: Floats) -> float:
    known = before[~np.isnan(before)].tolist()
    return figure / float(median(known)) if known else math.nan


def _traded_heavily(bars: Bars, trade: int) -> bool:
    return _relative_turnover(bars, trade) >= NEWS_VOLUME


def _follows_a_gap(bars: Bars, trade: int) -> bool:
    return bool(bars.day[trade] - bars.day[trade - 1] > LONGEST_GAP_DAYS)


def _jump_to_drop(bars: Bars, trade: int, move: float) -> str | None:
    """The reason to leave out a move beyond ×3 either way, if there is one."""
    if not is_jump(move):
        return None
    turnover = _relative_turnover(bars, trade)
    if move > 1:
        volume = _against_normal(bars.volume[trade], bars.volume[_trades_before(trade)])
        if np.isnan(volume):
            return "may be a consolidation, and there is no volume to tell"
        if volume < NEWS_VOLUME:
            return f"consolidation, on {volume:.2g} times normal volume"
        return "consolidation or change of unit, too large to be real" if move > IMPOSSIBLE_MOVE else None
    if bars.adjusted:
        sudden = move < 1 / IMPOSSIBLE_MOVE and not _follows_a_gap(bars, trade) and not _traded_heavily(bars, trade)
        return "change of unit, too large to be real" if sudden else None
    if np.isnan(turnover):
        bars.unexplained_falls.append((bars.date(trade), move))
        return "may be a split, and there is no volume to tell"
    if turnover < SPLIT_TURNOVER and not _follows_a_gap(bars, trade):
        return f"split, on {turnover:.2g} times normal turnover"
    return None


def _lone_fall(bars: Bars, trade: int, ratio: Floats, evidence: Evidence) -> float:
    """The fall in the stock's recent daily deviations, if it is extreme and the stock's alone; otherwise zero."""
    sizes = np.abs(np.log(ratio[max(1, trade - 2 * NORMAL_TRADES) : trade]))
    sizes = sizes[~np.isnan(sizes)]
    if ratio[trade] >= LONE_FALL or sizes.size < FEWEST_EARLIER_TRADES or _follows_a_gap(bars, trade):
        return 0.0
    weights = _DEVIATION_WEIGHTS[-sizes.size :]
    deviation = (sizes * weights).sum() / weights.sum()
    deviations = -math.log(ratio[trade]) / float(deviation or math.inf)
    return deviations if deviations > LONE_DEVIATIONS and not evidence.market_fell(bars.row[trade]) else 0.0


def _fall_to_drop(bars: Bars, trade: int, deviations: float, evidence: Evidence) -> str | None:
    """A real crash brings heavy trade, on the day or straight after it. A corporate action does not."""
    if not deviations or bars.adjusted:
        return None
    turnover = _relative_turnover(bars, trade)
    if np.isnan(turnover):
        return None
    after = math.nan
    if evidence.hindsight and trade + TRADES_AFTER < bars.price.size:
        after = _relative_turnover(bars, trade, slice(trade + 1, trade + 1 + TRADES_AFTER))
    action = "split, demerger or return of capital: a fall of this stock alone"
    if turnover < NEWS_VOLUME and not after > DELAYED_NEWS_TURNOVER:
        return f"{action}, on {turnover:.2g} times normal turnover"
    if deviations > VAST_DEVIATIONS and after < NEWS_VOLUME:
        return f"{action}, with only {after:.2g} times normal turnover in the days after"
    return None
