"""The rules that tell a real price move from a split, a consolidation, a demerger or a return of capital."""

import math
from typing import Literal, NamedTuple

import numpy as np

from cvarport.market.cleaning.bars import JUMP
from cvarport.market.cleaning.evidence import Move
from cvarport.market.cleaning.takeovers import standing_premium

# The thresholds here are judgements, between keeping a corporate action as a move and leaving out a real one.
# A one-for-two or two-for-one moves the price at least this much, after the stock's own move.
SMALLEST_SHARE_CHANGE = 1.75
# A price ratio beyond this, up or down, is too large to be a real move.
IMPOSSIBLE_MOVE = 30.0
# A move of up to this many ticks is real, however large a share of the price it is.
FEW_TICKS = 3
# A stock priced in fewer ticks than twice this has no reason to split.
FEWEST_SPLIT_TICKS = 20
# A fall across more trading days than this is taken as real, unless it is a jump in plain prices with no volume.
LONGEST_GAP_DAYS = 10
# A lone fall is to under this share of the price, by this many recent deviations, on a day when the market held up.
LONE_FALL = 0.85
LONE_DEVIATIONS = 17.0
# A real crash of this size keeps trade heavy for days.
VAST_DEVIATIONS = 50.0
# The trades after a fall in which heavy trade still shows it to be real.
TRADES_AFTER = 2
# Turnover or volume, as a multiple of the stock's normal. Holders rush to trade after a crash, but not after a split,
# demerger or return of capital. Each bound trades actions that are kept as losses against real falls dropped.
SPLIT_TURNOVER = 2.0
HEAVY_TRADE = 3.0
DELAYED_NEWS_TURNOVER = 6.0
CERTAIN_NEWS_TURNOVER = 20.0
# With less volume than this afterwards, trade has dried up, and an action is only doubtful.
LEAST_VOLUME_AFTER_ACTION = 0.8
LEAST_VOLUME_AFTER_GAP = 1.25
# A failed bid leaves the price within this factor of where it was before the bid.
BACK_TO_START = 1.4
# How far back to look for a rise that was left out, and that a fall undoes.
ROUND_TRIP_TRADES = 20
_CHANGE_OF_UNIT = "too large to be real, so it may be a change of unit or of the number of shares"


class Verdict(NamedTuple):
    """What a move is taken to be, and why.

    real : counts everywhere.
    possible : counts everywhere, but may have changed the number of shares.
    suspect : a fall that counts everywhere, though it may be an action.
    doubtful : a fall that is left out of volatility, but counts in profit and loss.
    unexplained : a fall that only the user can rule on.
    action : probably a corporate action, so it counts nowhere.
    """

    kind: Literal["real", "possible", "suspect", "doubtful", "unexplained", "action"]
    reason: str


def judge_rise(move: Move) -> Verdict | None:
    """Whether a large rise may be a consolidation. None is a real move that needs no explaining."""
    volume = move.volume()
    if volume >= HEAVY_TRADE:
        return Verdict("action", _CHANGE_OF_UNIT) if move.ratio > IMPOSSIBLE_MOVE else None
    if move.ticks() <= FEW_TICKS:
        return None
    trade = "with no volume to tell" if math.isnan(volume) else f"on {volume:.2g} times normal volume"
    if move.ratio > JUMP:
        return Verdict("action", f"may be a consolidation, {trade}")
    if move.bars.adjusted or move.evidence.trusting:
        return None
    if math.isnan(volume):
        if not move.has_usual_ratio():
            return None
    elif move.deviations() > LONE_DEVIATIONS and move.has_usual_ratio():
        return Verdict("action", f"may be a consolidation, {trade}")
    return Verdict("possible", f"kept, but may be a consolidation, {trade}")


def judge_fall(move: Move) -> Verdict | None:
    """Whether a large fall may be a corporate action. None is a real move that needs no explaining."""
    is_jump = move.ratio < 1 / JUMP
    deviations = 0.0 if move.evidence.trusting else move.deviations()
    is_lone = deviations > LONE_DEVIATIONS and not move.market_fell()
    if not (is_lone or move.ratio < 1 / SMALLEST_SHARE_CHANGE) or move.ticks() <= FEW_TICKS:
        return None
    turnover = move.turnover()
    if is_jump and math.isnan(turnover) and not move.bars.adjusted:
        return Verdict("unexplained", "may be a split, and there is no volume to tell")
    if move.span > LONGEST_GAP_DAYS:
        return None
    if move.ratio < 1 / IMPOSSIBLE_MOVE and move.bars.adjusted and not turnover >= HEAVY_TRADE:
        return Verdict("action", _CHANGE_OF_UNIT)
    if is_jump and turnover < SPLIT_TURNOVER and not move.bars.adjusted:
        verdict = Verdict("action", f"may be a split, on {turnover:.2g} times normal turnover")
        if move.ratio < 1 / IMPOSSIBLE_MOVE:
            return verdict
    elif is_lone:
        by_trade = _judge_lone_fall(move, deviations, turnover)
        if by_trade is None:
            return None
        verdict = by_trade
    else:
        return _possible_split(move, turnover)
    return verdict if _undoes_a_rise_left_out(move) else _reconsidered(move, verdict)


def _judge_lone_fall(move: Move, deviations: float, turnover: float) -> Verdict | None:
    """A real crash brings heavy trade, on the day or straight after it. A corporate action does not."""
    doubt = "a fall of this stock alone that may be a split, demerger or return of capital"
    if move.bars.adjusted:
        if turnover >= HEAVY_TRADE:
            return None
        return Verdict("suspect", f"{doubt}: kept, as the prices are adjusted")
    if math.isnan(turnover):
        return Verdict("suspect", f"{doubt}: kept, as there is no volume to tell")
    later = move.later_turnovers(TRADES_AFTER)
    later = later[~np.isnan(later)]
    # Trades still to come can only raise this, so what is real on one morning is real on the next.
    least_after = float(later.sum()) / TRADES_AFTER
    if turnover < HEAVY_TRADE:
        if least_after > DELAYED_NEWS_TURNOVER:
            return None
        is_clear = later.size == TRADES_AFTER and least_after < HEAVY_TRADE
        reason = f"{doubt}, on {turnover:.2g} times normal turnover"
        return Verdict("action", reason) if is_clear else Verdict("doubtful", reason)
    if deviations <= VAST_DEVIATIONS or turnover > CERTAIN_NEWS_TURNOVER or least_after >= HEAVY_TRADE:
        return None
    if later.size and later.mean() < HEAVY_TRADE:
        return Verdict("doubtful", f"{doubt}, with only {later.mean():.2g} times normal turnover after its first day")
    return Verdict("suspect", f"{doubt}: kept, until the next days' trade tells")


def _reconsidered(move: Move, verdict: Verdict) -> Verdict:
    """Soften a verdict that rests on light trade.

    Light trade misleads after a bid, across missing days, and where trade has dried up.
    """
    bars = move.bars
    premium = standing_premium(bars.price[: move.trade], move.ratios[: move.trade])
    in_doubt = verdict._replace(kind="doubtful") if verdict.kind == "action" else verdict
    if premium:
        start = bars.price[premium.trade - 1]
        gives_back = 1 / BACK_TO_START < bars.price[move.trade] / start < BACK_TO_START
        if gives_back and premium.is_calm:
            rise = f"{move.ratios[premium.trade] - 1:.0%} on {bars.date(premium.trade):%Y-%m-%d}"
            return Verdict("real", f"taken as a real move, as of a failed bid: it gives back the rise of {rise}")
        if gives_back or premium.is_calm:
            verdict = in_doubt
    # A split is often followed by days under a deferred-settlement code, which the data may lack.
    if move.span > 1 and not move.has_usual_ratio():
        return Verdict("real", "taken as a real move, as it spans days without a price")
    least_volume = LEAST_VOLUME_AFTER_ACTION if move.span == 1 else LEAST_VOLUME_AFTER_GAP
    return in_doubt if move.settled_volume() < least_volume else verdict


def _possible_split(move: Move, turnover: float) -> Verdict | None:
    """A split of a volatile stock, or on a day when the market fell, does not stand out as a lone fall."""
    if move.bars.adjusted or move.evidence.trusting or turnover >= SPLIT_TURNOVER:
        return None
    if move.ticks() < FEWEST_SPLIT_TICKS or not move.has_usual_ratio() or move.settled_volume() < 1:
        return None
    return Verdict("possible", "kept, but may be a split, as it has a usual ratio and no heavy trade is seen")


def _undoes_a_rise_left_out(move: Move) -> bool:
    """Whether the fall reverses a recent rise that was left out.

    To count only the way down would make a loss of a round trip.
    """
    first = max(1, move.trade - ROUND_TRIP_TRADES)
    left_out = np.flatnonzero(np.isnan(move.ratios[first : move.trade])) + first
    both = move.bars.price[left_out] / move.bars.price[left_out - 1] * move.ratio
    return bool((np.abs(np.log(both)) < -math.log(move.ratio) / 2).any())
