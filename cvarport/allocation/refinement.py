"""Gradient refinement of one portfolio, keeping to the stocks that it may hold."""

import numpy as np
from scipy import optimize

from cvarport.allocation.landscapes import Sampled
from cvarport.allocation.problem import Candidate, Problem
from cvarport.allocation.scenario_lp import least_cvar_weights
from cvarport.allocation.smooth_program import SmoothProgram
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
        best = min(best, problem.candidate(_descend(problem, held, start)))
        if best.feasible and best.weights is not start:
            return best
    best = min(best, problem.candidate(_descend(problem, held, best.weights, elastic=True)))
    return min(best, problem.candidate(_descend(problem, held, best.weights))) if best.feasible else best


def _refine_on_scenarios(problem: Problem, landscape: Sampled, held: Ints, start: Floats) -> Candidate:
    """Solve the smoothed problem, tightening each risk-share limit until the exact shares meet it too."""
    rows, bounds = problem.mandate.share_rows
    if problem.goal == "cvar" and not bounds.size:
        exact = least_cvar_weights(landscape, problem.mandate, held, start)
        return problem.candidate(start if exact is None else _without_dust(exact))
    margin, weights, found = np.zeros(bounds.size), start, []
    for attempt in range(TIGHTENINGS):
        weights = _descend(problem, held, weights, margin=margin)
        found.append(problem.candidate(weights))
        if found[-1].feasible or found[-1].score.violation > 0.05:
            break
        contributions = landscape.contributions(weights[None])[0]
        excess = rows @ contributions / contributions.sum() - bounds
        margin = margin + np.where(excess > 0, excess + 2e-4 * (1 + attempt) * np.abs(bounds), 0.0)
    if not found[-1].feasible:
        found.append(problem.candidate(_descend(problem, held, start, elastic=True)))
    return min(found)


def _descend(
    problem: Problem, held: Ints, start: Floats, elastic: bool = False, margin: Floats | float = 0.0
) -> Floats:
    program = SmoothProgram(problem, held, start[held], elastic, margin)
    weights = np.zeros(start.size)
    with np.errstate(invalid="ignore", divide="ignore"):  # a wild step may try a portfolio of nothing
        weights[held] = _by_slsqp(program)[: held.size]
    return _without_dust(weights) if weights.sum() > 0.5 else start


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
