"""The best portfolio in a region for each objective, and what happens when the region seems to be empty."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

import numpy as np

from cvarport.allocation.conflicts.proofs import require_possible, require_room
from cvarport.allocation.cvar_budget import AIM, BudgetSearch
from cvarport.allocation.fund_objectives import MostReturn
from cvarport.allocation.measure import Portfolio, against_limits, measured, none_found
from cvarport.allocation.objectives import LeastCVaR, LeastExcess, Objective
from cvarport.allocation.problem import Problem
from cvarport.allocation.region import Region
from cvarport.allocation.registry import EQUAL_WEIGHT, MIN_CVAR, OBJECTIVES
from cvarport.allocation.searches.search import Search, search
from cvarport.allocation.solvers.refinement import refine
from cvarport.errors import InfeasibleError
from cvarport.mandates.limit import TOLERANCE
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk

# How often an objective is made more exact around the answer and solved again. Each costs a refinement.
SHARPENINGS = 2


def every_portfolio(risk: Risk, region: Region, how: Search, others: Mapping[str, Objective]) -> dict[str, Portfolio]:
    """Equal weights, the registered objectives' portfolios, and the `others`'."""
    least = min_cvar(risk, region, how)
    portfolios = {EQUAL_WEIGHT: _equal_weights(risk, region)}
    for name in (*OBJECTIVES, *others):
        objective = objective_named(name, others)
        portfolios[name] = least if name == MIN_CVAR else _other_optimum(least, risk, region, objective, how)
    return {name: against_limits(portfolio, region) for name, portfolio in portfolios.items()}


def one_portfolio(name: str, risk: Risk, region: Region, how: Search, others: Mapping[str, Objective]) -> Portfolio:
    """The portfolio of this name, without the work for the rest."""
    if name == EQUAL_WEIGHT:
        return _equal_weights(risk, region)
    return best_portfolio(objective_named(name, others), risk, region, how)


def best_portfolio(objective: Objective, risk: Risk, region: Region, how: Search) -> Portfolio:
    """The objective's optimum in the region. Raises `InfeasibleError` if the region seems to be empty."""
    if type(objective) is LeastCVaR:
        return against_limits(min_cvar(risk, region, how), region)
    # The book is as good a start as the least CVaR, which is then needed only to explain a failure.
    if (region.counts_trades or how.is_local) and not region.wanted_headrooms:
        start = region.current if region.start is None else region.start
        solve = partial(_searched, risk, objective=objective, how=how, hint=start)
        found = _within_budget(solve, objective, risk, region, how, start)
        if found and not found.broken:
            return against_limits(found, region)
    inside = min_cvar(risk, region, how) if region.start is None else measured(risk, region.start, region)
    return against_limits(_other_optimum(inside, risk, region, objective, how), region)


def min_cvar(risk: Risk, region: Region, how: Search | None = None) -> Portfolio:
    """The least CVaR. Raises `InfeasibleError` if the region seems empty, unless the mandate allows the nearest."""
    how, objective = how or Search(), LeastCVaR()
    if region.start is not None:
        return _optimum_from(measured(risk, region.start, region), risk, region, objective, how)
    solve = partial(_least_cvar, risk, how=how)
    most_cvar = region.terms.most_cvar
    if not most_cvar:
        return solve(region)
    portfolio = _within_budget(solve, objective, risk, region, how)
    if portfolio is None:
        return _least_cash_possible(solve, risk, region, how, most_cvar)
    return portfolio


def objective_named(name: str, others: Mapping[str, Objective] | None = None) -> Objective:
    """The objective of this name among the `others`, or else among those registered."""
    if others and name in others:
        return others[name]
    objective: Objective = resolve_name(OBJECTIVES[name])()
    return objective


def _equal_weights(risk: Risk, region: Region) -> Portfolio:
    return measured(risk, region.investing(region.budget).equal_weights, region)


def _within_budget(
    solve: Callable[[Region], Portfolio],
    objective: Objective,
    risk: Risk,
    region: Region,
    how: Search,
    start: Floats | None = None,
) -> Portfolio | None:
    """What `solve` gives, with the hedge and the cash that any CVaR budget needs. None if no such were found."""
    if not region.terms.most_cvar:
        return solve(region)
    budgeted = BudgetSearch(solve, objective, risk, region, how, region.terms.most_cvar)
    if objective.chooses_cash and start is not None and start.any():
        return budgeted.under_ceiling(start, is_global=not how.is_local)
    most = region.most_invested if region.start is None else region.fund.invested(region.start)
    return budgeted.least_cash(most) if most > 0 else None


def _other_optimum(least: Portfolio, risk: Risk, region: Region, objective: Objective, how: Search) -> Portfolio:
    """Another objective's optimum, given the portfolio of `least` CVaR.

    No more is invested than in that, and it stands if the limits leave no room around it.
    """
    if abs(least.invested - region.budget) > TOLERANCE:
        region = region.investing(least.invested, region.least_invested)
    if not least.broken:
        return _optimum_from(least, risk, region, objective, how)
    # The limits on risk shares could not be met, so they are left out, as in the paper's own least concentration.
    unshared = region.without_share_limits()
    found = _optimum_from(measured(risk, least.weights.to_numpy(), unshared), risk, unshared, objective, how)
    return _as_nearest(risk, region, found)


def _optimum_from(inside: Portfolio, risk: Risk, region: Region, objective: Objective, how: Search) -> Portfolio:
    """Search from a portfolio that is inside the region, and that stands if the limits leave no room around it."""
    start = inside.weights.to_numpy()
    if not start.any():
        return inside
    if region.is_in_breach and how.polishes:
        how = how._replace(near=start)
    solve = partial(_searched, risk, objective=objective, how=how, hint=start)
    has_given_way = any(limit.setting == "max_cvar" for limit, _, _ in region.wanted_headrooms)
    found = None if has_given_way else _within_budget(solve, objective, risk, region, how, start)
    if region.terms.most_cvar and (found is None or found.broken):
        # Other limits rule out as much cash as this objective's optimum would need, so it takes on the budget itself.
        as_invested = region.investing(inside.invested).with_hedges_of(start)
        budgeted = BudgetSearch(solve, objective, risk, as_invested, how, region.terms.most_cvar)
        found = budgeted.under_ceiling(start, is_global=False)
    return inside if found is None or found.broken else found


def _least_cash_possible(
    solve: Callable[[Region], Portfolio], risk: Risk, region: Region, how: Search, most_cvar: float
) -> Portfolio:
    """The portfolio under a CVaR budget, for when the plain search for the least cash has failed.

    Other limits then rule out as much in stocks as the budget allows, or as little as the least CVaR would need.
    """
    strictest_first = [region]
    if region.mandate.nearest_feasible:
        strictest_first.append(region.without_share_limits())
    witness = require_possible(strictest_first[-1])
    starts = [region.current, witness, region.equal_weights]
    start = next(weights for weights in starts if weights is not None and weights.any())
    limit_risk = region.mandate.risk_for_limits(risk)
    for allowed in strictest_first:
        fullest = BudgetSearch(solve, MostReturn(region.fund.funding), limit_risk, allowed, how, most_cvar)
        found = fullest.under_ceiling(start, is_global=True)
        if found:
            found = _as_nearest(risk, region, found)
            if found.invested > region.most_invested - TOLERANCE:
                return found
            safest = BudgetSearch(solve, LeastCVaR(), risk, region, how, most_cvar)
            return safest.least_cash(AIM * found.invested) or found
    closest = search(limit_risk.with_tail_of(start), region.under(most_cvar), LeastCVaR(), how, start).weights
    raise none_found(measured(risk, closest, region))


def _least_cvar(risk: Risk, region: Region, how: Search) -> Portfolio:
    """The least CVaR, or an `InfeasibleError` that says why there is none.

    A proof that the limits conflict takes longer than most searches, so it is sought only when one fails.
    """
    objective = LeastCVaR()
    may_relax = region.mandate.nearest_feasible and region.limits_shares
    try:
        require_room(region)
        best = _searched(risk, region, objective, how)
        if not best.broken:
            return best
        witness = None if may_relax and best.breaks_only_shares else require_possible(region)
    except InfeasibleError:
        if not may_relax:
            raise
        return _least_excess(risk, region, how, None)
    if witness is not None and region.selects_stocks and not best.breaks_only_shares:
        best = _searched(risk, region, objective, how, witness)
    if best.broken and region.limits_shares:
        # A search for the least excess either finds a way in, or is the best account of why there is none.
        best = _least_excess(risk, region, how, best.weights.to_numpy())
        if not best.broken:
            best = _optimum_from(best, risk, region, objective, how)
    if best.broken and not (best.status == "nearest_feasible" and region.mandate.nearest_feasible):
        raise none_found(best)
    return best


def _least_excess(risk: Risk, region: Region, how: Search, hint: Floats | None) -> Portfolio:
    """Within the weight limits, the portfolio whose worst risk-share limit is exceeded least."""
    on_weights = region.without_share_limits()
    require_room(on_weights)
    limit_risk = region.mandate.risk_for_limits(risk)
    found = _searched(limit_risk, region, LeastExcess(), how, hint)
    if not found.breaks_only_shares:
        found = _searched(limit_risk, region, LeastExcess(), how, require_possible(on_weights))
    return _as_nearest(risk, region, found)


def _searched(risk: Risk, region: Region, objective: Objective, how: Search, hint: Floats | None = None) -> Portfolio:
    """A search, refined again if the objective can be made more exact around its result."""
    weights, evolution = search(risk, region, objective, how, hint)
    if how.polishes and not how.is_local and objective.near(weights) is not objective:
        for _ in range(SHARPENINGS):
            problem = Problem(risk.with_tail_of(region.equal_weights), region, objective.near(weights))
            weights = refine(problem, weights).weights
    if how.polishes and not how.is_local and region.may_short and not region.terms.is_convex:
        weights = _no_worse_than_long_only(weights, risk, region, objective, how)
    return measured(risk, weights, region, evolution)


def _no_worse_than_long_only(weights: Floats, risk: Risk, region: Region, objective: Objective, how: Search) -> Floats:
    """Shorts add local optima, so the search is checked against that of the tighter mandate, and goes on from there."""
    longs = region.between(np.where(region.fund.is_stock & ~region.fixed, 0.0, -np.inf), region.upper)
    if np.any(longs.box[0] > longs.box[1]):
        return weights
    longs = replace(longs, mandate=replace(region.mandate, may_short=False))
    tighter = search(risk, longs, objective, how).weights
    onward = refine(Problem(risk.with_tail_of(tighter), region, objective.near(tighter)), tighter).weights
    return min(map(Problem(risk, region, objective).candidate, (weights, onward, tighter))).weights


def _as_nearest(risk: Risk, region: Region, found: Portfolio) -> Portfolio:
    """The portfolio marked as the nearest feasible if it breaks limits on risk shares. Any other breach raises."""
    portfolio = measured(risk, found.weights.to_numpy(), region, found.evolution)
    if not portfolio.breaks_only_shares:
        raise none_found(portfolio)
    return replace(portfolio, status="nearest_feasible") if portfolio.broken else portfolio
