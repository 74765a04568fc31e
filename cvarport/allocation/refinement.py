"""Gradient refinement of one portfolio, keeping to the stocks that it may hold."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from cvarport.allocation.interior_point import by_interior_point
from cvarport.allocation.landscapes import Elliptical, Sampled
from cvarport.allocation.problem import FEASIBLE, Candidate, Problem
from cvarport.allocation.scenario_lp import least_cvar_weights
from cvarport.allocation.smooth_program import MANY_STOCKS, SmoothProgram
from cvarport.arrays import Floats, Ints

DUST = 1e-9
TIGHTENINGS = 12


def refine(problem: Problem, start: Floats) -> Candidate:
    """The local optimum near `start`; failing that, the portfolio there that breaks the limits least."""
    mandate = problem.mandate
    held = np.flatnonzero(start > 0 if mandate.selects_stocks else mandate.box[1] > 0)
    best = problem.candidate(start)
    lower, upper = np.maximum(mandate.box[0][held], mandate.min_position), mandate.box[1][held]
    if lower.sum() > 1 + DUST or upper.sum() < 1 - DUST or np.any(lower > upper):
        return best
    if isinstance(problem.landscape, Sampled):
        return min(best, _refine_on_scenarios(problem, problem.landscape, held, start))
    # Most sets of stocks that a search tries cannot meet the limits, and the elastic program says so sooner.
    if best.feasible or not mandate.selects_stocks:
        found = problem.candidate(_descend(problem, held, start).weights)
        best = min(best, found)
        if found.feasible:
            return best
    best = min(best, problem.candidate(_descend(problem, held, best.weights, elastic=True).weights))
    return min(best, problem.candidate(_descend(problem, held, best.weights).weights)) if best.feasible else best


def _refine_on_scenarios(problem: Problem, landscape: Sampled, held: Ints, start: Floats) -> Candidate:
    """Solve the smoothed problem, tightening each risk-share limit until the exact shares meet it too."""
    rows, bounds = problem.mandate.share_rows
    if problem.goal == "cvar" and not bounds.size:
        exact = least_cvar_weights(landscape, problem.mandate, held, start)
        if exact is not None:
            return problem.candidate(_without_dust(exact))
    margin, weights, found = np.zeros(bounds.size), start, []
    for attempt in range(TIGHTENINGS):
        weights, possible = _descend(problem, held, weights, elastic=True, margin=margin)
        if possible:
            weights = _descend(problem, held, weights, margin=margin).weights
        found.append(problem.candidate(weights))
        if found[-1].feasible or not possible:
            break
        contributions = landscape.contributions(weights[None])[0]
        excess = rows @ contributions / contributions.sum() - bounds
        margin = margin + np.where(excess > 0, excess + 3e-4 * 1.6**attempt * np.abs(bounds), 0.0)
    return min(found)


class _Descent(NamedTuple):
    weights: Floats
    within_limits: bool  # of an elastic program: whether no limit had to give way


def _descend(
    problem: Problem, held: Ints, start: Floats, elastic: bool = False, margin: Floats | float = 0.0
) -> _Descent:
    program = SmoothProgram(problem, held, start[held], elastic, margin)
    weights = np.zeros(start.size)
    with np.errstate(invalid="ignore", divide="ignore"):  # a wild step may try a portfolio of nothing
        large = held.size > MANY_STOCKS and isinstance(program.landscape, Elliptical)
        solution = by_interior_point(program) if large else None
        if solution is None:
            solution = _by_slsqp(program)
    weights[held] = solution[: held.size]
    return _Descent(_without_dust(weights) if weights.sum() > 0.5 else start, solution[-1] < FEASIBLE)


def _without_dust(weights: Floats) -> Floats:
    weights = np.where(weights > DUST, weights, 0.0)
    return weights / weights.sum()


def _by_slsqp(program: SmoothProgram) -> Floats:
    unit = program.unit
    budget = unit * (np.arange(unit.size) < program.size)

    def objective(y: Floats) -> tuple[float, Floats]:
        value, gradient = program.objective(y * unit)
        return value, gradient * unit

    constraints = [
        {"type": "eq", "fun": lambda y: budget @ y - 1, "jac": lambda y: budget},
        {
            "type": "ineq",
            "fun": lambda y: program.slack(y * unit),
            "jac": lambda y: program.slack_jacobian(y * unit) * unit,
        },
    ]
    found = optimize.minimize(
        objective,
        np.clip(program.start, program.lower, program.upper) / unit,
        method="SLSQP",
        jac=True,
        bounds=optimize.Bounds(program.lower / unit, program.upper / unit),
        constraints=constraints,
        options={"ftol": 1e-11, "maxiter": 200},
    )
    return np.clip(found.x * unit, program.lower, program.upper)
