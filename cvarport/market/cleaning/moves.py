"""Each large move of a stock, as the actions or the rules decide it, and the record of that."""

import math

import numpy as np

from cvarport.errors import DataError
from cvarport.market.actions import Action
from cvarport.market.cleaning.bars import Bars
from cvarport.market.cleaning.evidence import Evidence, Move
from cvarport.market.cleaning.verdicts import LONE_FALL, SMALLEST_SHARE_CHANGE, Verdict, judge_fall, judge_rise
from cvarport.market.findings import Code, Outcome
from cvarport.numerics.arrays import Floats

# These three are judgements. A price ratio beyond this, up or down, is listed for review even when it is taken as real.
REVIEW_MOVE = 1.9
# An action is refused if it makes a move larger, and beyond this ratio or so many of the stock's recent deviations.
HARMLESS_MOVE = 1.5
HARMLESS_DEVIATIONS = 10.0
# In logs, what floating-point error may add to a move that an action leaves the same size.
ROUNDING = 1e-9
# The verdicts that keep a move, with the code of their finding.
_KEPT: dict[str, Code | None] = {"real": None, "possible": "possible_share_change", "suspect": "lone_fall"}


def judge_moves(bars: Bars, evidence: Evidence) -> Floats:
    """The log return into each trade; NaN for the first and for any that is left out."""
    ratios = np.concatenate([[np.nan], bars.price[1:] / bars.price[:-1]])[: bars.price.size]
    ruled = bars.rulings()
    large = np.flatnonzero((ratios > SMALLEST_SHARE_CHANGE) | (ratios < LONE_FALL)).tolist()
    for trade in sorted({*large, *ruled}):
        ratio = float(ratios[trade])
        move = Move(bars, trade, ratios, evidence)
        if trade in ruled:
            ratios[trade] = _obey(move, ruled[trade])
            continue
        verdict = judge_rise(move) if ratio > 1 else judge_fall(move)
        if verdict is None and not 1 / REVIEW_MOVE <= ratio <= REVIEW_MOVE:
            verdict = Verdict("real", "taken as a real move")
        if verdict:
            ratios[trade] = _follow(verdict, move)
    return np.asarray(np.log(ratios))


def _follow(verdict: Verdict, move: Move) -> float:
    """Record the verdict, and return the price ratio that it leaves: NaN if the move is left out."""
    bars, trade, ratio = move.bars, move.trade, move.ratio
    finding = f"price ×{ratio:.3g}: {verdict.reason}"
    if verdict.kind == "unexplained":
        bars.unexplained_falls.append((bars.date(trade), ratio))
    if verdict.kind in ("suspect", "doubtful") or (verdict.kind == "unexplained" and not move.has_usual_ratio()):
        bars.doubtful_falls.append(bars.date(trade))
    if verdict.kind in _KEPT:
        bars.record(trade, finding, "kept", {trade: math.nan}, _KEPT[verdict.kind], ratio)
        return ratio
    bars.record(trade, finding, "return_dropped", {trade: math.log(ratio)}, "share_change", ratio)
    return math.nan


def _obey(move: Move, actions: list[Action]) -> float:
    """Record the user's rulings on a move, and return the price ratio that they leave."""
    bars, trade, ratio = move.bars, move.trade, move.ratio
    corrected = ratio
    for action in actions:
        outcome: Outcome
        code: Code | None = None
        otherwise = math.log(ratio)
        if action.ratio == "keep":
            ruling = "kept by the actions file"
            outcome = "kept"
            otherwise = math.nan
        elif action.ratio == "drop":
            ruling = "left out by the actions file"
            outcome = "return_dropped"
            corrected = math.nan
        else:
            new_shares = float(action.ratio)  # renames are not among a stock's rulings
            ruling = f"{new_shares:.6g} new shares for each old one"
            outcome = "adjusted"
            corrected *= new_shares
            # In adjusted prices a ratio mends the vendor's arithmetic, and says nothing of the shares.
            code = None if bars.adjusted or new_shares == 1 else "share_change"
        bars.record(trade, f"price ×{ratio:.3g}: {action.note or ruling}", outcome, {trade: otherwise}, code, ratio)
    harmless = min(math.log(HARMLESS_MOVE), HARMLESS_DEVIATIONS * move.deviation() * math.sqrt(move.span))
    if abs(np.log(corrected)) > max(harmless, abs(math.log(ratio))) + ROUNDING:
        raise DataError(
            f"The action for {bars.ticker} on {actions[0].date:%Y-%m-%d} would turn a price move of ×{ratio:.3g} into "
            f"×{corrected:.3g}. A ratio is new shares per old share (10 for a ten-for-one split, 0.1 for a "
            "consolidation), dated on the first day at the new price; prices already adjusted need none. If the "
            "ratio is right, write drop to leave the day out."
        )
    return corrected
