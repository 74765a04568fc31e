"""The exact optimum of any convex problem on scenarios, by Clarabel: with a CVaR ceiling, tracking or impact."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import sparse

from cvarport.allocation.objectives import ScenarioGoal
from cvarport.allocation.problem import Problem
from cvarport.allocation.solvers.linear import LinearPart, linear_part
from cvarport.allocation.solvers.tail_split import TailSplit
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.cone_program import ConeProgram
from cvarport.risk.scenario import ScenarioRisk

# Clarabel ends just inside its bounds. A weight this near to one, or to the weight now held, is put on it.
SNAP = 2e-8


def convex_weights(
    problem: Problem, risk: ScenarioRisk, goal: ScenarioGoal, stocks: Ints, guess: Floats
) -> Floats | None:
    """The goal's optimum among these stocks, or None if the limits cannot be met with them.

    `risk` is the problem's. Any limits on risk shares are left out.
    """
    region = problem.region
    linear = linear_part(region, stocks, guess)
    splits = {}
    if goal.risk:
        losses = goal.risk.scenario_losses
        splits["goal"] = TailSplit(goal.risk, losses[:, goal.places[stocks]], guess[stocks], losses @ goal.benchmark)
    if region.ceiling is not None and isinstance(problem.limit_risk, ScenarioRisk):
        splits["ceiling"] = TailSplit(risk, risk.scenario_losses[:, stocks], guess[stocks])
    found = solved_on_scenarios(lambda: _program(problem, goal, linear, stocks, splits), splits)
    if found is None:
        return None
    weights = found["weight"]
    for edge in (region.current[stocks], 0.0, linear.lower[: stocks.size], linear.upper[: stocks.size]):
        weights = np.where(np.abs(weights - edge) < SNAP, edge, weights)
    return np.bincount(stocks, weights, guess.size).astype(float)


def solved_on_scenarios(build: Callable[[], ConeProgram], splits: Mapping[str, TailSplit]) -> dict[str, Floats] | None:
    """Solve the program that `build` gives, again and again until every scenario is on its side of the VaR."""
    while True:
        found = build().solve()
        if found is None:
            return None
        misplaced = [split.misplaced(found["weight"], found[f"{name}_var"][0]) for name, split in splits.items()]
        if not any(map(len, misplaced)):
            return found
        for split, scenarios in zip(splits.values(), misplaced, strict=True):
            split.reopen(scenarios)


def add_cvar(program: ConeProgram, name: str, split: TailSplit, price: float = 0.0) -> None:
    """Add a variable of this name that is at least the CVaR of the variables ``weight``, in the split's unit."""
    near, certain = split.undecided, split.counts * split.in_tail / split.size
    count = int(np.count_nonzero(near))
    var, excess = f"{name}_var", f"{name}_excess"
    program.variables(name, 1, -np.inf, price=price)
    program.variables(var, 1, -np.inf)
    program.variables(excess, count, 0.0)
    beyond = {"weight": split.losses[near], var: -np.ones((count, 1)), excess: -sparse.eye_array(count)}
    program.require(-np.inf, split.offsets[near], **beyond)
    parts = {
        "weight": certain @ split.losses,
        var: [1 - certain.sum()],
        excess: split.counts[near] / split.size,
        name: [-1.0],
    }
    program.require(-np.inf, certain @ split.offsets, **{key: np.array([row]) for key, row in parts.items()})


def _program(
    problem: Problem, goal: ScenarioGoal, linear: LinearPart, stocks: Ints, splits: Mapping[str, TailSplit]
) -> ConeProgram:
    region, size = problem.region, stocks.size
    unit = splits["goal"].unit if "goal" in splits else float(np.abs(goal.slope).max()) or 1.0
    program = ConeProgram()
    linear.add_to(program, (linear.cost + np.pad(goal.slope[stocks], (0, linear.hinge_stock.size))) / unit)
    for name, split in splits.items():
        price = 1.0 if name == "goal" else 0.0
        add_cvar(program, name, split, price)
    if region.ceiling is not None and "ceiling" in splits:
        program.require(most=region.ceiling / splits["ceiling"].unit, ceiling=np.ones((1, 1)))
    elif region.ceiling is not None:
        matrix, mean = problem.limit_risk.cone(region.equal_weights)
        by_weight = np.vstack([mean[stocks], _root(matrix[np.ix_(stocks, stocks)])]) / region.ceiling
        program.require_norm(np.eye(size + 1)[0], weight=by_weight)
    tracking = region.terms.tracking
    if tracking:
        shared = -tracking.with_benchmark[stocks, None]
        joint = np.block([[tracking.covariance[np.ix_(stocks, stocks)], shared], [shared.T, tracking.of_benchmark]])
        root = np.pad(_root(joint), ((1, 0), (0, 0))) / tracking.most
        program.require_norm(np.eye(size + 2)[0] + root[:, -1], weight=root[:, :-1])
    if region.charges.weighs_impact:
        program.variables("impact", size, -np.inf, price=region.charges.impact[stocks] / unit)
        program.require_powers("impact", 1.5, "weight", region.current[stocks])
    return program


def _root(matrix: Floats) -> Floats:
    """R with R'R the matrix, which may be singular."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.sqrt(np.maximum(values, 0.0))).T)
