"""Gradient refinement of one portfolio, keeping to the stocks that it may hold.

A closed form takes one solve. Anything else takes a series of them, each on the closed form that matches it at the
last portfolio.
"""

import numpy as np

from cvarport.allocation.point import Point
from cvarport.allocation.problem import FEASIBLE, Candidate, Problem
from cvarport.allocation.region import Region
from cvarport.allocation.solvers.interior_point import BOUND_PUSH, PRICE_OF_VIOLATION, assess
from cvarport.allocation.solvers.program import Program, program_at
from cvarport.allocation.solvers.scenario_cones import convex_weights
from cvarport.allocation.solvers.scenario_lp import least_cvar_weights
from cvarport.allocation.solvers.steps import on_exact_gradient, step_from, with_tail_pinned
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.risk.scenario import ScenarioRisk

# The figures here are judgements, which trade the number of solves against how near to the optimum they end.
# A smaller weight is the solver's rounding, and is taken as zero.
DUST = 1e-9
# A second try starts this near to the start, if the first has left it for a worse optimum.
SMALL_BOUND_PUSH = 1e-3
# The most solves in one series. It ends sooner once it has settled.
MOST_REFINEMENTS = 60
# What a breach costs, as a share of the limits' duals. More would refuse good steps that a curved limit bends past.
BREACH_PRICE = 0.7
# Gains, as a share of the objective, that are not worth another round.
SETTLED_GAIN = 1e-11
SETTLED_GAIN_ON_SCENARIOS = 2e-5
# The most tries at meeting the exact risk shares, and the share of its bound by which a limit is first tightened.
TIGHTENINGS = 30
FIRST_MARGIN = 3e-4
# How firmly a step is held back towards its start, in units of the CVaR's own curvature: after a poor step, and while
# the exact risk shares are being met.
LEAST_STIFFNESS = 0.25
MENDING_STIFFNESS = 10.0
# A step that gains under the first share of what was expected is poor, and one that gains over the second is good.
POOR_STEP = 0.25
GOOD_STEP = 0.75
# The exact risk shares are worth meeting only if the smoothed ones miss by less than this share of an even one.
NEAR_SHARES = 0.01


def refine(problem: Problem, start: Floats, patient: bool = True, among: Mask | None = None) -> Candidate:
    """The local optimum near `start`; failing that, the portfolio there that breaks the limits least.

    A start that is only worth a try need not be `patient` with steps that do not settle. `among` is the stocks
    that may be held: by default all, or the start's own if only some may.
    """
    region = problem.region
    stocks = stocks_near(region, start) if among is None else np.flatnonzero(among)
    ideal = problem.objective.ideal(region)
    if ideal is not None and problem.candidate(ideal).feasible:
        return problem.candidate(ideal)
    best = problem.candidate(start)
    if stocks.size and not region.limits_shares:
        exact = convex_optimum(problem, stocks, start)
        if exact:
            return min(best, exact)
    if not stocks.size:
        return best
    if not start[stocks].any():
        start = region.scaled(np.ones(start.size))
    point = problem.point(stocks, start)
    program, scale = program_at(point, problem.objective)
    if problem.is_exact:
        return _in_one_solve(problem, point, program, best, patient)
    point, program = _settle(problem, point, program, scale)
    found = tidy_candidate(problem, point.selection.widened(point.weights))
    risk = point.selection.risk
    if isinstance(risk, ScenarioRisk) and problem.has_jumping_shares and not found.feasible:
        _, smoothed_violation = assess(program, point.weights)
        if smoothed_violation < NEAR_SHARES / stocks.size:
            found = _meet_exact_shares(problem, point, risk, program, scale)
    return min(best, found)


def stocks_near(region: Region, weights: Floats) -> Ints:
    """The places of the instruments that a refinement of these weights may hold."""
    lower, upper = region.box
    may_be_held = (lower < 0) | (upper > 0)
    if region.selects_stocks:
        return np.flatnonzero((weights != 0) | (may_be_held & ~region.fund.is_stock))
    return np.flatnonzero(may_be_held)


def convex_optimum(problem: Problem, stocks: Ints, guess: Floats) -> Candidate | None:
    """On scenarios, the exact optimum without any limits on risk shares. None if there is none, or it is not convex."""
    risk, region = problem.risk, problem.region
    if not isinstance(risk, ScenarioRisk):
        return None
    goal = problem.objective.on_scenarios(risk)
    if goal is None:
        return None
    is_curved = region.terms.tracking or region.ceiling or region.charges.weighs_impact
    if problem.objective.is_linear_program and not (is_curved or region.holds_cash):
        weights = least_cvar_weights(risk, region, stocks, guess)
    else:
        weights = convex_weights(problem, risk, goal, stocks, guess)
    return None if weights is None else tidy_candidate(problem, weights)


def _in_one_solve(problem: Problem, point: Point, program: Program, start: Candidate, patient: bool) -> Candidate:
    """The optimum of an exact program, or the `start` if that is no worse."""
    bound_pushes = (BOUND_PUSH, SMALL_BOUND_PUSH) if patient else (BOUND_PUSH,)
    for bound_push in bound_pushes:
        solution = step_from(program, point, bound_push=bound_push, patient=patient)
        if solution:
            found = tidy_candidate(problem, point.selection.widened(solution.weights))
            if found < start:
                return found
    return start


def _settle(problem: Problem, point: Point, program: Program, scale: float) -> tuple[Point, Program]:
    """Levenberg and Marquardt's method: a step that gains less than was expected makes the next one stiffer."""
    is_smooth = problem.risk.scenario_losses is None
    least_gain = SETTLED_GAIN if is_smooth else SETTLED_GAIN_ON_SCENARIOS
    stiffness = 0.0
    for number in range(MOST_REFINEMENTS):
        step = step_from(program, point, stiffness)
        if step is None:
            break
        moved = Point(point.selection, step.weights)
        there = program_at(moved, problem.objective, scale)[0]
        penalties = np.array([1.0, min(BREACH_PRICE * step.duals.sum() + 1e-3, PRICE_OF_VIOLATION)])
        before = penalties @ assess(program, point.weights)
        expected = before - penalties @ assess(program, moved.weights)
        gain = before - penalties @ assess(there, moved.weights)
        is_settled = expected < least_gain * max(abs(before), 1.0)
        # The start may lie outside the box, where its merit means nothing.
        if gain > 0 or (number == 0 and not _is_inside(program)) or (is_settled and is_smooth):
            point, program = moved, there
        if is_settled and number > 0:
            break
        if not gain > POOR_STEP * expected:
            stiffness = max(4 * stiffness, LEAST_STIFFNESS)
        elif gain > GOOD_STEP * expected:
            stiffness /= 3
    return point, program


def _is_inside(program: Program) -> bool:
    weights = program.anchor
    in_box = np.all((weights > program.lower - FEASIBLE) & (weights < program.upper + FEASIBLE))
    return bool(in_box and (program.holds_cash or abs(weights @ program.funding - program.budget) < FEASIBLE))


def _meet_exact_shares(problem: Problem, point: Point, risk: ScenarioRisk, program: Program, scale: float) -> Candidate:
    """Exact shares jump when a scenario enters the tail, so they are met with the tail pinned.

    If no portfolio with that tail meets them, the smoothed limits are tightened, which leads to another tail. Where
    they leave no room for that, the exact gradient leads there instead.
    """
    selection = point.selection
    rows, bounds = problem.region.share_rows
    margin = np.zeros(bounds.size)
    found = []
    for attempt in range(TIGHTENINGS):
        tried = (point.weights, with_tail_pinned(program, point, risk, MENDING_STIFFNESS))
        found += [tidy_candidate(problem, selection.widened(weights)) for weights in tried]
        if min(found).feasible:
            break
        excess = rows @ problem.risk.risk_shares(selection.widened(point.weights)) - bounds
        margin += np.where(excess > 0, excess + FIRST_MARGIN * 1.6 ** min(attempt, 11) * np.abs(bounds), 0.0)
        step = step_from(program._replace(share_bounds=bounds - margin), point, MENDING_STIFFNESS)
        if step and not step.breaks_limits:
            point = Point(selection, step.weights)
        elif problem.region.selects_stocks:  # other sets of stocks are the better hope
            break
        else:
            margin[:] = 0.0
            point = Point(selection, _towards_exact_shares(program, point, risk, 1 / (2 + attempt % 5)))
        program = program_at(point, problem.objective, scale)[0]
    return min(found)


def _towards_exact_shares(program: Program, point: Point, risk: ScenarioRisk, share: float) -> Floats:
    """Only part of the way, as the tail changes on the way and a whole step would overshoot."""
    step = step_from(on_exact_gradient(program, point, risk), point, MENDING_STIFFNESS)
    return point.weights + share * (step.weights - point.weights) if step else point.weights


def tidy_candidate(problem: Problem, weights: Floats) -> Candidate:
    """A solver's weights as a candidate: without dust, and scaled to the budget unless cash may be held."""
    weights = np.where(np.abs(weights) > DUST, weights, 0.0)
    if not problem.region.holds_cash:
        weights = problem.region.scaled(weights)
    return problem.candidate(weights)
