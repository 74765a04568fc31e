"""The best portfolio for each objective, and what happens when the limits cannot be met."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

import numpy as np

from cvarport.allocation.cash import with_best_cash, with_least_cash
from cvarport.allocation.measure import Portfolio, as_mandate, measure
from cvarport.allocation.objectives import LeastExcess, Objective
from cvarport.allocation.problem import Problem
from cvarport.allocation.refinement import refine
from cvarport.allocation.registry import EQUAL_WEIGHT, MIN_CVAR, OBJECTIVES
from cvarport.allocation.search import search
from cvarport.errors import DataError, InfeasibleError
from cvarport.mandates.check import TOLERANCE, worst_of_each
from cvarport.mandates.conflicts import require_possible, require_room
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.settings import Limits
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import RiskModel

SHARPENINGS = 2


def allocate(
    risk: RiskModel,
    limits: Mandate | Limits | None = None,
    seed: int = 0,
    *,
    objectives: Mapping[str, Objective] | None = None,
) -> dict[str, Portfolio]:
    """Find the long-only, fully invested portfolios of a risk model.

    Parameters
    ----------
    risk : RiskModel
    limits : Limits, optional
        Those that need groups, holdings, volumes or expected returns go through `compare`.
    seed : int, default 0
    objectives : mapping from str to Objective, optional
        More portfolios to find, by name.

    Returns
    -------
    dict from str to Portfolio
        ``equal_weight``, a reference that obeys no limit; ``min_cvar``, the least CVaR; ``min_concentration``, the
        least largest contribution to it; and your own.

    Raises
    ------
    InfeasibleError
        If the limits cannot be met.
    """
    mandate = as_mandate(risk, limits)
    own = dict(objectives or {})
    for name, objective in own.items():
        if name in (EQUAL_WEIGHT, *OBJECTIVES) or not isinstance(objective, Objective):
            raise DataError(f"The objective {name} must be an Objective, under a name that no other portfolio has.")
    least = min_cvar(risk, mandate, seed)
    portfolios = {EQUAL_WEIGHT: measure(risk, mandate.equal_weights, mandate)}
    for name, objective in ({name: objective_named(name) for name in OBJECTIVES} | own).items():
        portfolios[name] = least if name == MIN_CVAR else _other_optimum(least, risk, mandate, objective, seed)
    return portfolios


def allocate_one(
    name: str, risk: RiskModel, mandate: Mandate, seed: int = 0, objectives: Mapping[str, Objective] | None = None
) -> Portfolio:
    """The portfolio of this name, without the work for the others."""
    if name == MIN_CVAR:
        return min_cvar(risk, mandate, seed)
    objective = objective_named(name, objectives)
    # The book is as good a start as the least CVaR, which is then needed only to set the cash or explain a failure.
    if mandate.counts_trades and not mandate.cvar_budget:
        found = measure(risk, _sharpened(risk, mandate, objective, seed, None), mandate)
        if not found.breaches:
            return found
    return _other_optimum(min_cvar(risk, mandate, seed), risk, mandate, objective, seed)


def min_cvar(risk: RiskModel, mandate: Mandate, seed: int = 0) -> Portfolio:
    """The least CVaR within the mandate. Raises `InfeasibleError` unless the mandate allows the nearest instead."""
    try:
        least = with_least_cash(partial(_least_cvar, risk, seed=seed), objective_named(MIN_CVAR), risk, mandate)
    except InfeasibleError:
        if (from_now := _from_current(risk, mandate, seed)) is None:
            raise
        return from_now
    return (least.breaches and _from_current(risk, mandate, seed)) or least


def nearby(objective: Objective, risk: RiskModel, mandate: Mandate, start: Floats) -> Portfolio:
    """The local optimum around `start`, with as much cash. It may break the limits."""
    fixed_tail = risk.with_tail_of(start)
    as_invested = replace(mandate, budget=float(start.sum()))
    ceiling = fixed_tail.cvar(start) if objective.chooses_cash and mandate.cvar_budget else None
    problem = Problem(fixed_tail, replace(as_invested, cvar_budget=None, ceiling=ceiling), objective.near(start))
    return measure(risk, refine(problem, start).weights, as_invested)


def objective_named(name: str, own: Mapping[str, Objective] | None = None) -> Objective:
    objective: Objective = own[name] if own and name in own else resolve_name(OBJECTIVES[name])()
    return objective


def _from_current(risk: RiskModel, mandate: Mandate, seed: int) -> Portfolio | None:
    """If the book already meets the mandate, the best portfolio that keeps its cash."""
    if mandate.current is None or not 0 < mandate.current.sum() <= mandate.budget + TOLERANCE:
        return None
    as_invested = replace(mandate, budget=float(mandate.current.sum()))
    now = measure(risk, mandate.current, as_invested)
    return None if now.breaches else _optimum_from(now, risk, as_invested, objective_named(MIN_CVAR), seed)


def _other_optimum(least: Portfolio, risk: RiskModel, mandate: Mandate, objective: Objective, seed: int) -> Portfolio:
    """`least` stands if the limits leave no room around it."""
    start = least.weights.to_numpy()
    if abs(start.sum() - mandate.budget) > TOLERANCE:
        mandate = replace(mandate, budget=float(start.sum()))
    if mandate.cvar_budget and objective.chooses_cash:
        reachable = mandate.without_share_limits() if least.breaches else mandate
        weights = with_best_cash(objective, risk, reachable, start, seed)
        return least if measure(risk, weights, reachable).breaches else _as_nearest(risk, mandate, weights)

    def solve(part: Mandate) -> Portfolio:
        if part.budget == mandate.budget:
            return _optimum_from(least, risk, part, objective, seed)
        return _optimum_from(_least_cvar(risk, part, seed), risk, part, objective, seed)

    try:
        return with_least_cash(solve, objective, risk, mandate)
    except InfeasibleError:
        return least


def _least_cvar(risk: RiskModel, mandate: Mandate, seed: int) -> Portfolio:
    """A proof that the limits conflict takes longer than most searches, so it is sought only when one fails."""
    objective = objective_named(MIN_CVAR)
    may_relax = mandate.nearest_feasible and mandate.limits_shares
    try:
        require_room(mandate)
        if not (best := measure(risk, search(risk, mandate, objective, seed), mandate)).breaches:
            return best
        only_shares = all(breach.measure == "risk_share" for breach in best.breaches)
        witness = None if may_relax and only_shares else require_possible(mandate)
    except InfeasibleError:
        if not may_relax:
            raise
        return _least_excess(risk, mandate, seed, None)
    if witness is not None and mandate.selects_stocks and not only_shares:
        best = measure(risk, search(risk, mandate, objective, seed, witness), mandate)
    if best.breaches and mandate.limits_shares:
        # A search for the least excess either finds a way in, or is the best account of why there is none.
        best = _least_excess(risk, mandate, seed, best.weights.to_numpy())
        if not best.breaches:
            best = _optimum_from(best, risk, mandate, objective, seed)
    if best.breaches and not (best.status == "nearest_feasible" and mandate.nearest_feasible):
        raise _none_found(best, mandate)
    return best


def _least_excess(risk: RiskModel, mandate: Mandate, seed: int, hint: Floats | None) -> Portfolio:
    """Within the weight limits, the portfolio whose worst risk-share limit is exceeded least."""
    on_weights = mandate.without_share_limits()
    require_room(on_weights)
    weights = search(risk, mandate, LeastExcess(), seed, hint)
    if measure(risk, weights, on_weights).breaches:
        weights = search(risk, mandate, LeastExcess(), seed, require_possible(on_weights))
    return _as_nearest(risk, mandate, weights)


def _optimum_from(start: Portfolio, risk: RiskModel, mandate: Mandate, objective: Objective, seed: int) -> Portfolio:
    """Search from `start`, which stands if the limits leave no room around it.

    If it could not meet the risk-share limits, they are left out, as in the paper's own least concentration.
    """
    reachable = mandate.without_share_limits() if start.breaches else mandate
    weights = _sharpened(risk, reachable, objective, seed, start.weights.to_numpy())
    found = measure(risk, weights, reachable)
    if found.breaches:
        return start
    return _as_nearest(risk, mandate, found.weights.to_numpy()) if start.breaches else found


def _sharpened(risk: RiskModel, mandate: Mandate, objective: Objective, seed: int, hint: Floats | None) -> Floats:
    """A search, refined again if the objective can be made more exact around its result."""
    weights = search(risk, mandate, objective, seed, hint)
    for _ in range(SHARPENINGS * (objective.near(weights) is not objective)):
        problem = Problem(risk.with_tail_of(mandate.equal_weights), mandate, objective.near(weights))
        weights = refine(problem, weights).weights
    return weights


def _as_nearest(risk: RiskModel, mandate: Mandate, weights: Floats) -> Portfolio:
    portfolio = measure(risk, weights, mandate)
    if any(breach.measure != "risk_share" for breach in portfolio.breaches):
        raise _none_found(portfolio, mandate)
    return replace(portfolio, status="nearest_feasible") if portfolio.breaches else portfolio


def _none_found(closest: Portfolio, mandate: Mandate) -> InfeasibleError:
    broken = {breach.limit for breach in closest.breaches}
    weights = closest.weights.to_numpy()
    binding = [
        limit.label
        for limit in mandate.limits
        if limit.measure == "weight"
        and limit.label not in broken
        and np.any(abs(limit.rows @ weights - limit.bounds) < TOLERANCE)
    ]
    if np.count_nonzero(weights) == mandate.max_holdings:
        binding.append(f"--max-holdings {mandate.max_holdings}")
    held_back = f". It is held back by {'; '.join(binding)}" if binding else ""
    remedy = "" if mandate.nearest_feasible else ", or pass --nearest-feasible"
    return InfeasibleError(
        "The limits cannot be met (none found, though not proved impossible). The closest portfolio breaks "
        f"{worst_of_each(closest.breaches)}{held_back}. Loosen one of these{remedy}."
    )
