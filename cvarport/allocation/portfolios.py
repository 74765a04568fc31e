"""The best portfolio for each objective, and what happens when the limits cannot be met."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

from cvarport.allocation.culprits import find_conflict
from cvarport.allocation.cvar_budget import with_best_cash, with_least_cash
from cvarport.allocation.measure import Portfolio, against_limits, measured, none_found
from cvarport.allocation.objectives import LeastExcess, Objective
from cvarport.allocation.problem import Problem
from cvarport.allocation.refinement import refine
from cvarport.allocation.registry import EQUAL_WEIGHT, MIN_CVAR, OBJECTIVES
from cvarport.allocation.search import Search, search
from cvarport.errors import InfeasibleError
from cvarport.mandates.conflicts import require_possible, require_room
from cvarport.mandates.limit import TOLERANCE
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk

SHARPENINGS = 2


def every_portfolio(risk: Risk, mandate: Mandate, how: Search, others: Mapping[str, Objective]) -> dict[str, Portfolio]:
    """Equal weights, the registered objectives' portfolios, and the `others`'."""
    least = min_cvar(risk, mandate, how)
    portfolios = {EQUAL_WEIGHT: measured(risk, mandate.equal_weights, mandate)}
    for name in (*OBJECTIVES, *others):
        is_least = name == MIN_CVAR
        portfolios[name] = (
            least if is_least else _other_optimum(least, risk, mandate, objective_named(name, others), how)
        )
    return {name: against_limits(one, mandate) for name, one in portfolios.items()}


def one_portfolio(name: str, risk: Risk, mandate: Mandate, how: Search, others: Mapping[str, Objective]) -> Portfolio:
    """The portfolio of this name, without the work for the rest."""
    if name == EQUAL_WEIGHT:
        return measured(risk, mandate.equal_weights, mandate)
    if name == MIN_CVAR:
        return against_limits(min_cvar(risk, mandate, how), mandate)
    objective = objective_named(name, others)
    # The book is as good a start as the least CVaR, which is then needed only to set the cash or explain a failure.
    if mandate.counts_trades and not mandate.terms.most_cvar:
        found = _searched(risk, mandate, objective, how)
        if not found.broken:
            return against_limits(found, mandate)
    return against_limits(_other_optimum(min_cvar(risk, mandate, how), risk, mandate, objective, how), mandate)


def min_cvar(risk: Risk, mandate: Mandate, how: Search | None = None) -> Portfolio:
    """The least CVaR within the mandate. Raises `InfeasibleError` unless the mandate allows the nearest instead."""
    how = how or Search()
    try:
        least = with_least_cash(partial(_least_cvar, risk, how=how), objective_named(MIN_CVAR), risk, mandate, how)
    except InfeasibleError:
        if mandate.admitted is None:
            raise
        return _from_admitted(mandate.admitted, risk, mandate, how)
    if least.broken and mandate.admitted is not None:
        return _from_admitted(mandate.admitted, risk, mandate, how)
    return least


def explained(error: InfeasibleError, risk: Risk, mandate: Mandate, how: Search) -> InfeasibleError:
    """With the limits at odds, and changes that were tried and succeed. It takes several searches."""

    def succeeds(changed: Mandate) -> bool:
        try:
            min_cvar(risk, changed, how)
        except InfeasibleError:
            return False
        return True

    strict = mandate.without_share_limits() if mandate.nearest_feasible else mandate
    conflict = find_conflict(strict, risk, mandate.equal_weights, succeeds)
    message = str(conflict or error)
    if strict.limits_shares and succeeds(replace(mandate, nearest_feasible=True)):
        message += " --nearest-feasible would come as near as it can to the limits on risk shares."
    return InfeasibleError(message)


def nearby(objective: Objective, risk: Risk, mandate: Mandate, start: Floats) -> Portfolio:
    """The local optimum around `start`, with as much cash and the same hedge. It may break the limits."""
    as_invested = replace(mandate, budget=mandate.fund.invested(start), hedged_at=start)
    problem = Problem(risk.with_tail_of(start), as_invested, objective.near(start))
    if objective.chooses_cash and mandate.terms.most_cvar:
        seen = replace(problem, mandate=replace(as_invested, ceiling=1.0)).limit_risk
        problem = replace(problem, mandate=replace(as_invested, ceiling=seen.cvar(start)))
    return measured(risk, refine(problem, start).weights, as_invested)


def objective_named(name: str, others: Mapping[str, Objective] | None = None) -> Objective:
    objective: Objective = others[name] if others and name in others else resolve_name(OBJECTIVES[name])()
    return objective


def _from_admitted(weights: Floats, risk: Risk, mandate: Mandate, how: Search) -> Portfolio:
    """The best portfolio with as much cash as these weights, which stand if the limits leave no room."""
    as_invested = replace(mandate, budget=mandate.fund.invested(weights), hedged_at=weights)
    start = measured(risk, weights, as_invested)
    return _optimum_from(start, risk, as_invested, objective_named(MIN_CVAR), how) if weights.any() else start


def _other_optimum(least: Portfolio, risk: Risk, mandate: Mandate, objective: Objective, how: Search) -> Portfolio:
    """`least` stands if the limits leave no room around it."""
    if abs(least.invested - mandate.budget) > TOLERANCE:
        mandate = replace(mandate, budget=least.invested)
    if not least.invested:
        return least
    if mandate.terms.most_cvar and objective.chooses_cash:
        reachable = mandate.without_share_limits() if least.broken else mandate
        found = with_best_cash(objective, risk, reachable, least.weights.to_numpy(), how)
        return least if found.broken else _as_nearest(risk, mandate, found)

    def solve(part: Mandate) -> Portfolio:
        start = least if abs(part.budget - least.invested) <= TOLERANCE else _least_cvar(risk, part, how)
        return _optimum_from(start, risk, part, objective, how)

    try:
        return with_least_cash(solve, objective, risk, mandate, how)
    except InfeasibleError:
        return least


def _least_cvar(risk: Risk, mandate: Mandate, how: Search) -> Portfolio:
    """A proof that the limits conflict takes longer than most searches, so it is sought only when one fails."""
    objective = objective_named(MIN_CVAR)
    may_relax = mandate.nearest_feasible and mandate.limits_shares
    try:
        require_room(mandate)
        best = _searched(risk, mandate, objective, how, mandate.admitted)
        if not best.broken or mandate.admitted is not None:
            return best
        witness = None if may_relax and best.breaks_only_shares else require_possible(mandate)
    except InfeasibleError:
        if not may_relax:
            raise
        return _least_excess(risk, mandate, how, None)
    if witness is not None and mandate.selects_stocks and not best.breaks_only_shares:
        best = _searched(risk, mandate, objective, how, witness)
    if best.broken and mandate.limits_shares:
        # A search for the least excess either finds a way in, or is the best account of why there is none.
        best = _least_excess(risk, mandate, how, best.weights.to_numpy())
        if not best.broken:
            best = _optimum_from(best, risk, mandate, objective, how)
    if best.broken and not (best.status == "nearest_feasible" and mandate.nearest_feasible):
        raise none_found(best)
    return best


def _least_excess(risk: Risk, mandate: Mandate, how: Search, hint: Floats | None) -> Portfolio:
    """Within the weight limits, the portfolio whose worst risk-share limit is exceeded least."""
    on_weights = mandate.without_share_limits()
    require_room(on_weights)
    limit_risk = mandate.risk_for_limits(risk)
    found = _searched(limit_risk, mandate, LeastExcess(), how, hint)
    if not found.breaks_only_shares:
        found = _searched(limit_risk, mandate, LeastExcess(), how, require_possible(on_weights))
    return _as_nearest(risk, mandate, found)


def _optimum_from(start: Portfolio, risk: Risk, mandate: Mandate, objective: Objective, how: Search) -> Portfolio:
    """Search from `start`, which stands if the limits leave no room around it.

    If it could not meet the risk-share limits, they are left out, as in the paper's own least concentration.
    """
    reachable = mandate.without_share_limits() if start.broken else mandate
    found = _searched(risk, reachable, objective, how, start.weights.to_numpy())
    if found.broken:
        return start
    return _as_nearest(risk, mandate, found) if start.broken else found


def _searched(risk: Risk, mandate: Mandate, objective: Objective, how: Search, hint: Floats | None = None) -> Portfolio:
    """A search, refined again if the objective can be made more exact around its result."""
    weights, evolution = search(risk, mandate, objective, how, hint)
    if how.polishes and objective.near(weights) is not objective:
        for _ in range(SHARPENINGS):
            problem = Problem(risk.with_tail_of(mandate.equal_weights), mandate, objective.near(weights))
            weights = refine(problem, weights).weights
    return measured(risk, weights, mandate, evolution)


def _as_nearest(risk: Risk, mandate: Mandate, found: Portfolio) -> Portfolio:
    portfolio = measured(risk, found.weights.to_numpy(), mandate, found.evolution)
    if not portfolio.breaks_only_shares:
        raise none_found(portfolio)
    return replace(portfolio, status="nearest_feasible") if portfolio.broken else portfolio
