"""The cheapest orders that bring a book back inside its limits."""

from dataclasses import replace

import numpy as np

from cvarport.allocation.conflicts.closest import Closest, least_cost
from cvarport.allocation.conflicts.priorities import cure_region
from cvarport.allocation.measure import against_limits, measured
from cvarport.allocation.searches.search import Search
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.trading.decision import Decider
from cvarport.trading.orders import Decision
from cvarport.trading.small_orders import smaller_half

# The figures here are judgements, which trade the cost of a cure against its number of orders and of solves.
# Orders under this share of the value are left out, if the limits hold without them for this share more cost.
SLIGHT_ORDER = 0.01
COST_OF_FEWER_ORDERS = 0.015
# The most tries at leaving out slight orders. Each costs a solve.
THINNINGS = 8
# The change in a weight over which the tail's slope is taken, which smooths over single days entering the tail.
TAIL_STEP = 5e-3
# The most rounds of pricing the tail's slope and solving again.
TILTS = 3
# A CVaR within this share of its aim is held there.
BINDS = 0.999


def cure(mandate: Mandate) -> Decision:
    """The cheapest orders that bring the book inside the user's limits and their headroom, on the yardstick.

    What is sold stays in cash.
    """
    region, start = cure_region(mandate)
    risk = mandate.fund.yardstick
    found = Closest(region.with_hedges_of(start), risk, start)
    if not region.is_in_breach:
        found = _minding_the_tail(found)
    weights = _with_fewer_orders(found)
    target = against_limits(measured(risk, weights, region), region)
    return Decider(risk, least_cost(region), Search()).decide(region, target)


def _minding_the_tail(found: Closest) -> Closest:
    """A cheaper cure of a CVaR budget, if the shape of the tail offers one.

    The solver holds the tail fixed, but some sales thin it, and so do more for a CVaR budget than it can see.

    That part of each stock's marginal CVaR is given the price at which the cure now buys the rest.
    """
    region, risk, best = found.region, found.risk, found
    if not region.terms.most_cvar:
        return best
    for number in range(1, TILTS + 1):
        weights, moves = found.weights, found.weights - region.current
        cvar, seen = risk.cvar_and_gradient(weights)
        is_part_sold = (moves < -TAIL_STEP) & (weights > TAIL_STEP) & (seen > 0)
        if cvar < BINDS * region.terms.most_cvar or not is_part_sold.any():
            break
        marginal_costs = region.charges.brokerage + region.charges.marginal_impact(moves)
        price = np.median(marginal_costs[is_part_sold] / seen[is_part_sold])
        unseen = np.zeros(weights.size)
        for stock in np.flatnonzero(region.current * ~region.fixed):
            moved = weights + TAIL_STEP * (np.arange(weights.size) == stock)
            unseen[stock] = (risk.tail(moved).kappa / risk.tail(weights).kappa - 1) * cvar / TAIL_STEP
        # The slope is averaged over the rounds, as the tail of the answer differs from that of the start.
        found = replace(found, tilt=found.tilt + (price * unseen - found.tilt) / number)
        other = found.meeting_all(region)
        if other is None:
            break
        found = replace(found, weights=other.weights)
        best = min(best, found, key=lambda option: region.mandate.cost_of(option.weights))
    return best


def _with_fewer_orders(found: Closest) -> Floats:
    """The cure's weights without its slight orders, where that costs little more.

    Impact is least when orders are spread thin, but a slight order saves next to nothing, and may pay a minimum.
    """
    region, weights = found.region, found.weights
    cost, now = region.mandate.cost, region.current
    cheapest = region.mandate.cost_of(weights)
    # An order under this share of the value pays the least brokerage, and not the rate.
    pays_minimum = cost.minimum / max(float(np.max(cost.rate)), 1e-4) / region.fund.value_or_one
    is_large_enough = (now == 0) | (np.abs(now) >= region.least_held)
    could_stay = (region.box[0] <= now) & (now <= region.box[1]) & is_large_enough
    most = now.size
    for _ in range(THINNINGS):
        is_slight = smaller_half(np.where(could_stay, weights, now), max(SLIGHT_ORDER, pays_minimum), region)
        smallest = np.argsort(np.where(is_slight, np.abs(weights - now), np.inf))[: min(most, int(is_slight.sum()))]
        if not smallest.size:
            break
        is_left_out = np.isin(np.arange(now.size), smallest)
        thinner = region.fixing(is_left_out, now)
        fewer = replace(found, region=thinner, weights=np.where(is_left_out, now, weights)).meeting_all(thinner)
        if fewer and region.mandate.cost_of(fewer.weights) <= (1 + COST_OF_FEWER_ORDERS) * cheapest:
            region, weights, cheapest = thinner, fewer.weights, min(cheapest, region.mandate.cost_of(fewer.weights))
        else:
            most = smallest.size // 2
    return weights
