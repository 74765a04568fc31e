"""Meeting a CVaR budget, with the cash as part of the solution.

A search holds the tail fixed, and may see another risk model than the budget does. So it is given a share to invest,
or a ceiling on its own CVaR, and that setting is moved until the true figure is the budget.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cvarport.allocation.fund_objectives import MostReturn
from cvarport.allocation.hedge import with_least_hedge
from cvarport.allocation.measure import Portfolio, measured, none_found
from cvarport.allocation.objectives import Objective
from cvarport.allocation.problem import Problem
from cvarport.allocation.refinement import refine
from cvarport.allocation.search import Search, search
from cvarport.errors import InfeasibleError
from cvarport.mandates.conflicts import require_possible
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk

ROUNDS = 12
# A change this small in the share invested needs a refinement, not a new search.
SMALL_CUT = 0.03
# The share of the budget that is aimed at, and the least that counts as having used it.
AIM = 1 - 1e-7
USED_UP = 1 - 1e-5


def with_least_cash(
    solve: Callable[[Mandate], Portfolio], objective: Objective, risk: Risk, mandate: Mandate, how: Search
) -> Portfolio:
    """`solve` invests a mandate's whole budget as well as it can. It is given the most that all the limits allow."""
    if not mandate.terms.most_cvar:
        return solve(mandate)
    most = mandate.most_invested
    if mandate.chooses_hedge:
        with suppress(InfeasibleError):
            hedged = with_least_hedge(solve, objective, risk, replace(mandate, budget=most))
            if hedged:
                return hedged
    with suppress(InfeasibleError):
        return _cut_to_fit(solve, objective, risk, replace(mandate, budget=most), how)
    # Other limits rule out that much in stocks, or as little as this objective's optimum would need.
    fullest = _fullest(risk, mandate, how)
    if fullest.invested < most - 1e-6:
        with suppress(InfeasibleError):
            return _cut_to_fit(solve, objective, risk, replace(mandate, budget=AIM * fullest.invested), how)
    return fullest


def with_best_cash(objective: Objective, risk: Risk, mandate: Mandate, start: Floats, how: Search) -> Portfolio:
    """The objective's optimum over stocks and cash together. If none is found within the limits, the closest."""
    budget = mandate.terms.most_cvar
    assert budget
    steady = risk.with_tail_of(start)

    def problem_under(ceiling: float, near: Floats) -> Problem:
        return Problem(steady, replace(mandate, ceiling=ceiling), objective.near(near))

    def at_ceiling(ceiling: float, last: Portfolio) -> Portfolio:
        weights = last.weights.to_numpy()
        weights = weights * min(1.0, AIM * budget / mandate.cvar_used(weights, risk))
        if how.polishes:
            weights = refine(problem_under(ceiling, weights), weights).weights
        return measured(risk, weights, mandate, last.evolution)

    first = problem_under(1.0, start).limit_risk.cvar(start) * AIM * budget / mandate.cvar_used(start, risk)
    weights, evolution = search(steady, replace(mandate, ceiling=first), objective, how, start)
    return _meet_budget(at_ceiling, first, np.inf, measured(risk, weights, mandate, evolution), risk, mandate)


def _meet_budget(
    solve_at: Callable[[float, Portfolio], Portfolio],
    setting: float,
    most: float,
    found: Portfolio,
    risk: Risk,
    mandate: Mandate,
) -> Portfolio:
    """The secant method, on a `setting` that the CVaR rises with. `found` is the portfolio that it gave."""
    budget = mandate.terms.most_cvar
    assert budget
    best = None
    last_setting = last_used = 0.0
    for _ in range(ROUNDS):
        used = mandate.cvar_used(found.weights.to_numpy(), risk)
        is_stuck = abs(used - last_used) < 1e-9 * budget
        if used <= budget and found.status != "exceeds_limits":
            best = found
            if used >= USED_UP * budget or setting >= most:
                break
        if is_stuck or setting == last_setting:
            break
        slope = (used - last_used) / (setting - last_setting)
        last_setting, last_used = setting, used
        step = (AIM * budget - used) / (slope if slope > 0 else used / setting)
        setting = min(setting + step if setting + step > 0 else setting * budget / used, most)
        found = solve_at(setting, found)
    return best or found


def _cut_to_fit(
    solve: Callable[[Mandate], Portfolio], objective: Objective, risk: Risk, mandate: Mandate, how: Search
) -> Portfolio:
    """From the mandate's whole budget, less and less is invested until the CVaR fits."""
    if not mandate.budget > 0:
        raise InfeasibleError("Nothing can be invested.")
    plain = mandate.without_cvar_budget()
    first = solve(plain)
    # Unless some limit binds that a smaller portfolio would meet differently, the best one only shrinks.
    is_held_back = any(level.binds and level.limit.measure in ("weight", "risk", "beta") for level in first.levels)
    only_shrinks = mandate.is_long_only and not (mandate.counts_trades or is_held_back)

    def investing(share: float, last: Portfolio) -> Portfolio:
        part = replace(plain, budget=share)
        weights = part.invested(last.weights.to_numpy())
        is_near = abs(share / last.invested - 1) < SMALL_CUT
        if is_near and how.polishes and not only_shrinks:
            weights = refine(Problem(risk.with_tail_of(weights), part, objective.near(weights)), weights).weights
        found = measured(risk, weights, part, last.evolution)
        return found if (only_shrinks or is_near) and not found.broken else solve(part)

    found = _meet_budget(investing, mandate.budget, mandate.budget, first, risk, mandate)
    checked = measured(risk, found.weights.to_numpy(), mandate, found.evolution)
    if len(checked.broken) > len(found.broken):
        raise none_found(checked)
    return replace(checked, status=found.status)


def _fullest(risk: Risk, mandate: Mandate, how: Search) -> Portfolio:
    """The portfolio with the least cash of all that meet the limits."""
    reachable = mandate.without_share_limits() if mandate.nearest_feasible else mandate
    witness = require_possible(reachable)
    starts = [mandate.current, *([] if witness is None else [witness]), mandate.equal_weights]
    start = next(weights for weights in starts if weights.any())
    most_invested = MostReturn(mandate.fund.funding)
    found = with_best_cash(most_invested, mandate.risk_for_limits(risk), mandate, start, how)
    if found.broken and reachable is not mandate:
        found = with_best_cash(most_invested, mandate.risk_for_limits(risk), reachable, start, how)
    if found.broken:
        raise none_found(found)
    found = measured(risk, found.weights.to_numpy(), mandate, found.evolution)
    return replace(found, status="nearest_feasible") if found.broken else found


def along_ceilings(
    objective: Objective, risk: Risk, mandate: Mandate, least: Floats, how: Search, count: int
) -> list[Floats]:
    """The objective's optimum at rising CVaRs, up to one that no longer binds. Those out of reach are left out.

    Only the last is searched for; the others are refined from it and from `least`, the least-CVaR portfolio.
    """
    free = Problem(
        risk.with_tail_of(least), replace(mandate, budget=mandate.fund.invested(least), ceiling=1.0), objective
    )
    boldest = search(free.risk, free.mandate, objective, how, least).weights
    highest = free.limit_risk.cvar(boldest)
    found = []
    for ceiling in np.linspace(min(free.limit_risk.cvar(least), highest / 2), highest, count)[:-1]:
        problem = replace(free, mandate=replace(free.mandate, ceiling=float(ceiling)))
        found.append(min(refine(problem, start) for start in (least, boldest)))
    found.append(free.candidate(boldest))
    feasible = [candidate for candidate in found if candidate.feasible]
    # Under a cap on risk shares a refinement may stop at a local optimum, no better than the last.
    scores = np.array([candidate.score.objective for candidate in feasible])
    gains = -np.diff(np.minimum.accumulate(scores), prepend=np.inf)
    return [candidate.weights for candidate, gain in zip(feasible, gains, strict=True) if gain > 1e-8]
