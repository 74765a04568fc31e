"""Orders under the least size: each is left out, or made large enough, and the rest are solved again."""

from dataclasses import replace

import numpy as np

from cvarport.allocation.objectives import Objective
from cvarport.allocation.problem import Candidate, Problem
from cvarport.allocation.region import Region
from cvarport.allocation.solvers.refinement import refine
from cvarport.mandates.limit import Level
from cvarport.mandates.terms import Terms
from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.model import Risk
from cvarport.trading.orders import users_limits
from cvarport.trading.whole_shares import NO_ORDER

# Each settles half of the small orders, so this is enough for a thousand.
HALVINGS = 10
# The rest are judgements, which trade nearness to the optimum against orders that cannot be placed.
# Room for costs and for rounding down, so that an order planned at the least size is not placed just under it.
ORDER_MARGIN = 1.02
# An order of this share of the least size is made large enough, as that is nearer to the optimum than no order.
NEARLY = 0.6
# Cash under this share of the value is not worth placing, unless it has just come in.
NO_FLOW = 1e-3
# With its cash fixed, a portfolio may pass a CVaR budget's aim by this share. Whole shares mend any breach.
OVER_BUDGET = 2e-3


def nearby(objective: Objective, risk: Risk, region: Region, start: Floats, invested: float) -> Candidate:
    """The local optimum around `start`."""
    return refine(problem_near(objective, risk, region, start, invested), start)


def problem_near(objective: Objective, risk: Risk, region: Region, start: Floats, invested: float) -> Problem:
    """The problem to solve around `start`.

    With the tail and the hedge of `start` and, unless the objective chooses the cash, this `invested`.
    """
    region, fixed_tail = region.with_hedges_of(start), risk.with_tail_of(start)
    if not (objective.chooses_cash and region.holds_cash):
        region = region.investing(invested)
    if region.terms.most_cvar:
        seen = Problem(fixed_tail, region.under(1.0), objective).limit_risk.cvar(start)
        allowed = region.terms.most_cvar
        if not region.holds_cash:
            allowed *= 1 + OVER_BUDGET
        region = region.under(allowed * seen / region.mandate.cvar_used(start, risk))
    return Problem(fixed_tail, region, objective.near(start))


def without_small_orders(target: Floats, objective: Objective, risk: Risk, region: Region) -> Floats:
    """The target, changed so that each order is either left out or of the least size.

    The smallest are settled first, half at a time. If the limits leave no room for that, the rest stay small.
    """
    book, least_orders = region.fund.held_book, region.mandate.least_orders
    least = np.where(least_orders > 0, ORDER_MARGIN * least_orders + book.prices, 0.0) / book.value
    if not smaller_half(target, least, region).any():
        return target
    limits = users_limits(region.mandate, target)
    planned, has_given_way = target, False
    for _ in range(HALVINGS):
        is_chosen = smaller_half(planned, least, region)
        if not is_chosen.any():
            break
        region, settled = _settling(is_chosen, planned, least, region, limits)
        if _is_the_book(settled, target, limits):
            return settled
        found = None if has_given_way else _placed_again(settled, target, objective, risk, region)
        if found is None:
            region, has_given_way = _giving_way(region, limits, settled, target), True
            found = _placed_again(settled, target, objective, risk, region, may_leave_cash=True)
        if found is None:
            break
        planned = found
    return planned


def _is_the_book(settled: Floats, target: Floats, limits: Region) -> bool:
    """Whether no order is left, and none is needed."""
    fund = limits.fund
    has_orders = np.any(np.abs(settled - limits.current) > NO_ORDER)
    has_cash_to_move = fund.flow or not -NO_FLOW < fund.invested(settled - target) <= NO_ORDER
    return not (has_orders or has_cash_to_move or limits.missed(settled, fund.yardstick))


def smaller_half(target: Floats, least: Floats | float, region: Region) -> Mask:
    """The smaller half of the orders for stocks that are under the `least` change in weight, and close nothing."""
    sizes = np.abs(target - region.current)
    is_small = (sizes > NO_ORDER) & (sizes < least - NO_ORDER) & (target != 0) & region.fund.is_stock
    small = np.flatnonzero(is_small)
    smallest_first = small[np.argsort(sizes[small])]
    return np.isin(np.arange(target.size), smallest_first[: (small.size + 1) // 2])


def _settling(is_chosen: Mask, planned: Floats, least: Floats, region: Region, limits: Region) -> tuple[Region, Floats]:
    """The region with the chosen orders settled, and the weights that this gives.

    The chosen orders are left out, unless a stock's own limit needs one, or it is nearly large enough and may be.
    """
    now, risk = region.current, region.fund.yardstick
    lower, upper = region.box
    enlarged = now + np.sign(planned - now) * least
    enlarged = np.where(enlarged * now < 0, 0.0, enlarged)
    is_needed = _stocks_of(limits.missed(np.where(is_chosen, now, planned), risk), now.size)
    overshoots = _stocks_of(region.missed(np.where(is_chosen, enlarged, planned), risk), now.size)
    is_nearly = (np.abs(planned - now) > NEARLY * least) & ~(overshoots & (np.abs(enlarged) > np.abs(now)))
    is_enlarged = is_chosen & (is_needed | is_nearly) & (lower <= enlarged) & (enlarged <= upper)
    is_left_out = is_chosen & ~is_enlarged
    floors = np.where(is_enlarged & (planned > now), enlarged, -np.inf)
    ceilings = np.where(is_enlarged & (planned < now), enlarged, np.inf)
    # What is left as it is answers only to the user's limits, or risk would be bought to dilute its share.
    aims = region.terms.lifted_for(is_left_out, region.tickers)
    region = replace(region, terms=Terms.joined([aims, limits.terms], now.size))
    settled = np.select([is_enlarged, is_left_out], [enlarged, now], planned)
    return region.between(floors, ceilings).fixing(is_left_out, now), settled


def _stocks_of(levels: list[Level], size: int) -> Mask:
    return np.isin(np.arange(size), [level.stock for level in levels if level.stock is not None])


def _placed_again(
    settled: Floats, target: Floats, objective: Objective, risk: Risk, region: Region, may_leave_cash: bool = False
) -> Floats | None:
    """The best weights that invest as much as the `target`, or if need be as much as there is room for."""
    fund, invested = region.fund, region.fund.invested(target)
    if may_leave_cash:
        invested = min(invested, fund.invested(region.with_hedges_of(target).box[1]))
    found = nearby(objective, risk, region, settled, invested) if settled.any() else None
    return found.weights if found and found.feasible else None


def _giving_way(region: Region, limits: Region, settled: Floats, target: Floats) -> Region:
    """Headroom, and our own cap on risk shares, give way to the least size of an order. The user's limits do not."""
    placed = region.investing(region.fund.invested(target)).scaled(settled) if settled.any() else settled
    widened = region.widened_to(placed, region.fund.yardstick).without_cvar_budget()
    on_shares = Terms(most_share=widened.terms.most_share, share_rows=widened.terms.share_rows)
    long_only = Terms(least_weight=np.minimum(region.terms.least_weight, 0.0))
    terms = Terms.joined([limits.terms, on_shares, long_only], target.size)
    return replace(region, terms=replace(terms, most_cvar=region.terms.most_cvar))
