"""What orders can reach from the book in hand: the aims, or else the nearest to them, and the least cure."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from cvarport.allocation.closest import Closest, Demand
from cvarport.allocation.linear import LEAST_INVESTED
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.search import Search
from cvarport.errors import InfeasibleError
from cvarport.mandates.limit import TOLERANCE, Level
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Mask

# What gives way last has the highest price. The rules for orders never give way.
WORSENING = 1e7
BREACH = 1e5
IDLE_CASH = 1e3
HEADROOM = 1.0
IDLE_UNDER_A_BUDGET = 0.3
DEFAULT_CAP = 1e-2
# Of two cures that trade as much, the one that leaves less risk.
RISK_LEFT = 1e-5
# A cure leaves out an order smaller than this share of the value, if the limits hold without it.
DUST = 1e-3


def within_reach(mandate: Mandate, seed: int) -> Mandate:
    """With weights that it admits, so that a search always has an answer. Its budget is what they invest."""
    if not (mandate.as_set().limits or mandate.fixed.any()):
        return mandate
    found = _meeting(mandate, seed)
    if found is not None:
        return replace(mandate, admitted=found, nearest_feasible=False)
    stated = mandate.as_stated()
    demands = [*_demands(mandate), Demand(_part(stated, is_default=True), DEFAULT_CAP, DEFAULT_CAP)]
    idle = IDLE_UNDER_A_BUDGET if mandate.terms.most_cvar else IDLE_CASH
    search = Closest(demands, mandate.fund.yardstick, invested_range(stated), -idle)
    best = search.starting_from(mandate.current if mandate.current.any() else mandate.equal_weights)
    if breaches(stated, best[1]):
        # The limits may be met far from the book.
        other = _meeting(stated.as_set(), seed)
        best = min(
            best, search.starting_from(mandate.equal_weights if other is None else other), key=lambda one: one[0]
        )
    weights = best[1]
    is_short = weights.sum() < mandate.budget - TOLERANCE and not mandate.terms.most_cvar
    budget = float(weights.sum()) if is_short or weights.sum() > mandate.budget + TOLERANCE else mandate.budget
    return replace(mandate, admitted=weights, budget=budget, nearest_feasible=False)


def cure(aimed: Mandate, least_orders: Floats) -> Floats:
    """The least trading that brings the book to the aims, with cash left over. None is needed without a breach.

    `aimed` is from `within_reach`, and `least_orders` are shares of the value.
    """
    mandate, now, risk = aimed.as_set(), aimed.current, aimed.fund.yardstick
    stated = mandate.as_stated()
    if not breaches(stated, now) and now.sum() <= mandate.fund.investable + TOLERANCE:
        return now
    marginal = risk.cvar_and_gradient(now if now.any() else mandate.equal_weights)[1]
    prices = RISK_LEFT * marginal / np.abs(marginal).max()
    least, most = invested_range(stated)

    def cured(pinned: Mask | None, start: Floats) -> tuple[float, Floats]:
        demands = _demands(replace(mandate, pinned=pinned))
        return Closest(demands, risk, (min(least, LEAST_INVESTED), most), prices).starting_from(start)

    best = cured(None, now)
    if breaches(stated, best[1]) and mandate.admitted is not None:
        best = min(best, cured(None, mandate.admitted), key=lambda one: one[0])
    weights = best[1]
    unavoidable = {level.key for level in breaches(stated, weights)}
    for smallest in (np.maximum(least_orders, DUST), least_orders):
        is_small = (np.abs(weights - now) < smallest) & (weights > 0)
        if not np.any(is_small & (weights != now)):
            break
        price, fewer = cured(is_small, np.where(is_small, now, weights))
        if np.isfinite(price) and {level.key for level in breaches(stated, fewer)} <= unavoidable:
            return fewer
    return weights


def breaches(mandate: Mandate, weights: Floats) -> list[Level]:
    """Of the user's limits, but for those of holdings that are not to be traded."""
    levels = mandate.levels(weights, mandate.fund.yardstick)
    return [one for one in levels if one.is_breached and not (one.limit.is_default or mandate.is_excused(one))]


def invested_range(mandate: Mandate) -> tuple[float, float]:
    """What the weights may sum to. Cash is raised only to meet a CVaR budget, or as the rules for orders allow."""
    now, terms, flow = float(mandate.current.sum()), mandate.terms, mandate.fund.flow
    sales = float(np.minimum(mandate.current, terms.most_sale) @ ~mandate.fixed)
    purchases = float(np.sort(mandate.box[1])[::-1][: mandate.most_holdings].sum())
    if terms.most_turnover is not None:
        sales = min(sales, 2 * terms.most_turnover + max(-flow, 0.0))
        purchases = min(purchases, 2 * terms.most_turnover + max(flow, 0.0))
    most = max(mandate.budget, now - sales)
    # A book with no stocks meets most limits, but is no answer.
    least = min(most, now or purchases)
    return (min(least, LEAST_INVESTED * most) if terms.most_cvar else least), most


def order_rules(mandate: Mandate) -> Demand:
    return Demand(mandate.keeping(lambda limit: limit.is_order_rule), np.inf, np.inf)


def _part(mandate: Mandate, is_default: bool) -> Mandate:
    """The limits on what is held. A stock that may not be traded stays so, as that excuses it."""
    return mandate.keeping(
        lambda limit: not limit.is_adjustable or (limit.is_default == is_default and not limit.is_order_rule)
    )


def _demands(mandate: Mandate) -> list[Demand]:
    aimed = _part(mandate, is_default=False)
    stated = aimed.as_stated()
    demands = [order_rules(mandate), Demand(stated, BREACH, BREACH)]
    # Each kind of limit shares out what headroom it can have evenly.
    for kind in dict.fromkeys(type(limit) for limit in aimed.limits if limit.drifts):
        of_kind = tuple(limit for limit in aimed.limits if type(limit) is kind or not limit.is_adjustable)
        demands.append(Demand(replace(aimed, limits=of_kind), HEADROOM, HEADROOM))
    if mandate.current.any():
        demands.append(Demand(replace(stated, admitted=mandate.current), WORSENING, 0.0))
    return demands


def _meeting(mandate: Mandate, seed: int) -> Floats | None:
    """Weights that meet every aim, if a search of all portfolios finds any."""
    with suppress(InfeasibleError):
        found = min_cvar(mandate.fund.yardstick, replace(mandate, nearest_feasible=False), Search(seed))
        return None if found.broken else found.weights.to_numpy()
    return None
