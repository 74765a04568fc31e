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
from cvarport.mandates.order_rules import ORDER_MARGIN
from cvarport.numerics.arrays import Floats, Mask

# What gives way last has the highest price. The rules for orders never give way.
WORSENING = 1e7
BREACH = 1e5
IDLE_CASH = 1e3
HEADROOM = 1.0
IDLE_UNDER_A_BUDGET = 0.3
HEDGE = 0.05
IDLE_BESIDE_A_HEDGE = 1e-2
DEFAULT_CAP = 1e-2
# Of two portfolios that trade as much, the one that leaves less risk.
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
    default = _part(stated, is_default=True)
    weights = _closest(mandate, default, seed)
    if mandate.current.any() and any(
        level.is_breached and level.limit.is_default for level in _levels(default, weights)
    ):
        # The quickest way to dilute a risk share is to buy the wildest stock, so our own cap is not chased in vain.
        weights = _closest(mandate, replace(default, admitted=mandate.current), seed)
    invested = mandate.fund.invested(weights)
    is_short = invested < mandate.budget - TOLERANCE and not mandate.terms.most_cvar
    budget = invested if is_short or invested > mandate.budget + TOLERANCE else mandate.budget
    return replace(mandate, admitted=weights, budget=budget, nearest_feasible=False)


def _closest(mandate: Mandate, default: Mandate, seed: int) -> Floats:
    stated = mandate.as_stated()
    demands = [*_demands(mandate), Demand(default, DEFAULT_CAP, DEFAULT_CAP)]
    idle = IDLE_UNDER_A_BUDGET if mandate.terms.most_cvar else IDLE_CASH
    prices = _price_of_risk(mandate) - idle * mandate.fund.funding
    if mandate.terms.most_cvar:
        # A hedge is as small as the budget allows, though a larger might leave less risk, or share it more evenly.
        prices = np.where(mandate.fund.is_hedge, -HEDGE, prices)
    search = Closest(demands, mandate.fund.yardstick, invested_range(stated), prices)
    best = search.starting_from(mandate.current if mandate.current.any() else mandate.equal_weights)
    if breaches(stated, best[1]):
        # The limits may be met far from the book.
        other = _meeting(stated.as_set(), seed)
        start = mandate.equal_weights if other is None else other
        best = min(best, search.starting_from(start), key=lambda one: one[0])
    return best[1]


def _price_of_risk(mandate: Mandate) -> Floats:
    start = mandate.current if mandate.current.any() else mandate.equal_weights
    marginal = mandate.fund.yardstick.cvar_and_gradient(start)[1]
    return np.asarray(RISK_LEFT * marginal / np.abs(marginal).max())


def _levels(mandate: Mandate, weights: Floats) -> list[Level]:
    return [level for level in mandate.levels(weights, mandate.fund.yardstick) if not mandate.is_excused(level)]


def cure(aimed: Mandate, least_orders: Floats) -> Floats:
    """The least trading that brings the book to the aims, with cash left over. None is needed without a breach.

    `aimed` is from `within_reach`, and `least_orders` are shares of the value.
    """
    mandate, now, risk = aimed.as_set(), aimed.current, aimed.fund.yardstick
    stated = mandate.as_stated()
    if not breaches(stated, now) and mandate.fund.invested(now) <= mandate.fund.investable + TOLERANCE:
        return now
    invested, prices = invested_range(stated, may_raise_cash=True), _price_of_risk(mandate)
    if mandate.chooses_hedge and mandate.terms.most_cvar:
        # The hedge is to meet the budget in place of sales, but the cash that is held stays cash.
        invested = invested[0], min(invested[1], max(mandate.fund.invested(now), invested[0]))
        prices = prices - IDLE_BESIDE_A_HEDGE * mandate.fund.funding

    def cured(pinned: Mask | None, start: Floats) -> tuple[float, Floats]:
        demands = _demands(replace(mandate, pinned=pinned))
        return Closest(demands, risk, invested, prices).starting_from(start)

    best = cured(None, now)
    if breaches(stated, best[1]) and mandate.admitted is not None:
        best = min(best, cured(None, mandate.admitted), key=lambda one: one[0])
    weights = best[1]
    unavoidable = {level.key for level in breaches(stated, weights)}
    for smallest in (np.maximum(least_orders, DUST), least_orders):
        is_small = (np.abs(weights - now) < smallest) & (weights != 0)
        if not np.any(is_small & (weights != now)):
            break
        price, fewer = cured(is_small, np.where(is_small, now, weights))
        if np.isfinite(price) and {level.key for level in breaches(stated, fewer)} <= unavoidable:
            return fewer
    # A sale that is needed, but too small to place, is made larger.
    largest = np.minimum(least_orders * ORDER_MARGIN, mandate.terms.most_sale)
    return np.where((weights < now) & (weights >= 0), np.clip(now - largest, 0.0, np.abs(weights)), weights)


def breaches(mandate: Mandate, weights: Floats) -> list[Level]:
    """Of the user's limits, but for those of holdings that are not to be traded."""
    return [level for level in _levels(mandate, weights) if level.is_breached and not level.limit.is_default]


def invested_range(mandate: Mandate, may_raise_cash: bool = False) -> tuple[float, float]:
    """What the weights may invest. A rebalance raises cash only to meet a CVaR budget."""
    fund, terms = mandate.fund, mandate.terms
    now = fund.invested(mandate.current)
    sales = fund.invested(np.minimum(mandate.current - mandate.domain[0], terms.most_sale) * ~mandate.fixed)
    if terms.most_turnover is not None:
        sales = min(sales, 2 * terms.most_turnover + max(-fund.flow, 0.0))
    most = max(mandate.budget, now - sales)
    # A book with no stocks meets most limits, but is no answer.
    least = min(most, now or mandate.most_invested)
    return (min(least, LEAST_INVESTED * most) if terms.most_cvar or may_raise_cash else least), most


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
