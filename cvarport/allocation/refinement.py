"""Gradient refinement of one portfolio, keeping to the stocks that it may hold."""

from typing import NamedTuple

import numpy as np

from cvarport.allocation import curved
from cvarport.allocation.interior_point import by_interior_point
from cvarport.allocation.linear import LEAST_INVESTED
from cvarport.allocation.problem import FEASIBLE, Candidate, Problem
from cvarport.allocation.scenario_lp import least_cvar_weights
from cvarport.allocation.slsqp import by_slsqp
from cvarport.allocation.smooth_program import MANY_STOCKS, FeasibilityProgram, OptimalityProgram, SmoothProgram
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Ints

DUST = 1e-9
TIGHTENINGS = 12


class _Solution(NamedTuple):
    weights: Floats
    level: float


def refine(problem: Problem, start: Floats) -> Candidate:
    """The local optimum near `start`; failing that, the portfolio there that breaks the limits least."""
    mandate = problem.mandate
    stocks = np.flatnonzero(start > 0 if mandate.selects_stocks else mandate.box[1] > 0)
    best = problem.candidate(start)
    lower = np.maximum(mandate.box[0][stocks], mandate.least_held[stocks])
    upper = mandate.box[1][stocks]
    falls_short = upper.sum() < mandate.budget - DUST and mandate.ceiling is None
    if lower.sum() > mandate.budget + DUST or falls_short or np.any(lower > upper):
        return best
    if (losses := problem.risk.scenario_losses) is not None:
        return min(best, _refine_on_scenarios(problem, losses, stocks, start))

    def solved(program: type[SmoothProgram], weights: Floats) -> Candidate:
        return problem.candidate(_solve(program, problem, stocks, weights).weights)

    # Most sets of stocks that a search tries cannot meet the limits, and the feasibility program says so sooner.
    if best.feasible or not mandate.selects_stocks:
        found = solved(OptimalityProgram, start)
        best = min(best, found)
        if found.feasible:
            return best
    best = min(best, solved(FeasibilityProgram, best.weights))
    return min(best, solved(OptimalityProgram, best.weights)) if best.feasible else best


def _refine_on_scenarios(problem: Problem, losses: Floats, stocks: Ints, start: Floats) -> Candidate:
    """Solve the smoothed problem, tightening each risk-share limit until the exact shares meet it too."""
    mandate = problem.mandate
    if problem.objective.is_linear_program and not (mandate.limits_shares or curved.count(mandate)):
        exact = least_cvar_weights(losses, problem.risk.confidence, mandate, stocks, start)
        if exact is not None:
            return problem.candidate(_without_dust(exact, mandate))
    rows, bounds = mandate.share_rows
    margin = np.zeros(bounds.size)
    weights = start
    found = []
    for attempt in range(TIGHTENINGS):
        weights, violation = _solve(FeasibilityProgram, problem, stocks, weights, margin)
        if violation < FEASIBLE:
            weights = _solve(OptimalityProgram, problem, stocks, weights, margin).weights
        found.append(problem.candidate(weights))
        if found[-1].feasible or not violation < FEASIBLE:
            break
        excess = rows @ problem.risk.risk_shares(weights) - bounds
        margin = margin + np.where(excess > 0, excess + 3e-4 * 1.6**attempt * np.abs(bounds), 0.0)
    return min(found)


def _solve(
    kind: type[SmoothProgram], problem: Problem, stocks: Ints, start: Floats, margin: Floats | float = 0.0
) -> _Solution:
    program = kind(problem, stocks, start[stocks], margin)
    with np.errstate(invalid="ignore", divide="ignore"):  # a wild step may try a portfolio of nothing
        by_newton = (
            stocks.size > MANY_STOCKS and problem.risk.scenario_losses is None and problem.mandate.ceiling is None
        )
        x = by_interior_point(program) if by_newton else None
        if x is None and problem.quick and stocks.size > MANY_STOCKS:
            return _Solution(start, np.inf)
        if x is None:
            x = by_slsqp(program)
    weights = program.selection.widened(x[: stocks.size])
    usable = weights.sum() > problem.mandate.budget * (1 if problem.mandate.ceiling is None else LEAST_INVESTED) / 2
    return _Solution(_without_dust(weights, problem.mandate) if usable else start, x[-1])


def _without_dust(weights: Floats, mandate: Mandate) -> Floats:
    weights = np.where(weights > DUST, weights, 0.0)
    return mandate.invested(weights) if mandate.ceiling is None else weights
