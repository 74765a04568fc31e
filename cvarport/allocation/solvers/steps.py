"""One solve of a `Program` around a point: as it stands, or with the scenarios of the tail held as they are."""

import numpy as np

from cvarport.allocation.point import Point
from cvarport.allocation.solvers.interior_point import BOUND_PUSH, OUTDONE, Solution, solve
from cvarport.allocation.solvers.program import Program
from cvarport.numerics.arrays import Floats
from cvarport.risk.sample import sample_var
from cvarport.risk.scenario import ScenarioRisk

# How many scenarios are pinned, beyond one for each stock, and how far from the VaR, as a share of the CVaR.
PINNED = 30
CLEARANCE = 1e-6
# The most solves, each with more scenarios pinned.
PINNINGS = 6


def step_from(
    program: Program, point: Point, stiffness: float = 0.0, bound_push: float = BOUND_PUSH, patient: bool = True
) -> Solution | None:
    """The program's optimum, held back towards the point. None if the box cannot meet the budget."""
    if stiffness:
        matrix = point.cone.matrix
        program = program._replace(
            stiffness=stiffness * np.abs(np.diag(matrix) / (point.weights @ matrix @ point.weights))
        )
    solution = solve(program, np.arange(point.weights.size), point.weights, bound_push=bound_push, patient=patient)
    return None if solution.status == OUTDONE or not solution.weights.any() else solution


def on_exact_gradient(program: Program, point: Point, risk: ScenarioRisk, losses: Floats | None = None) -> Program:
    """The program with the contributions linear, as they are while the tail has the point's own scenarios.

    `risk` has the scenarios of the point's stocks.
    """
    flat = np.zeros_like(program.covariance)
    if losses is None:
        losses = -(risk.returns @ point.weights)
    mean = -risk.tail_mean(losses)
    if point.has_own_risk:
        return program._replace(own_covariance=flat, own_mean=mean)
    return program._replace(covariance=flat, mean=mean, ceiling=float(point.selection.region.ceiling or 0.0))


def with_tail_pinned(
    program: Program, point: Point, risk: ScenarioRisk, stiffness: float, losses: Floats | None = None
) -> Floats:
    """The best weights near the point that keep each scenario to its side of the VaR, so that shares are smooth.

    Only the scenarios nearest the VaR are pinned at first, and then any others that a solution takes across it.
    `risk` has the scenarios of the point's stocks. `losses`, in place of the point's own, settle which side any that
    are tied go to.
    """
    weights = point.weights
    losses = -(risk.returns @ weights) if losses is None else losses
    beyond = losses - sample_var(losses, risk.confidence, risk.counts)
    at_var = np.abs(beyond).argmin()
    sides = np.where(beyond > 0, 1.0, -1.0)
    linear = on_exact_gradient(program, point, risk, losses)
    pinned = np.zeros(losses.size, dtype=bool)
    room = np.abs(beyond)
    for _ in range(PINNINGS):
        pinned[np.argsort(room)[: PINNED + weights.size]] = True
        rows = sides[pinned, None] * (risk.returns[pinned] - risk.returns[at_var]) / abs(point.cvar)
        rows = rows[rows.any(axis=1)]
        held = linear._replace(
            rows=np.vstack([program.rows, rows]),
            on_hinges=np.pad(program.on_hinges, ((0, len(rows)), (0, 0))),
            bounds=np.append(program.bounds, np.full(len(rows), -CLEARANCE)),
        )
        step = step_from(held, point, stiffness)
        if step is None:
            break
        weights = step.weights
        returns = risk.returns @ weights
        room = sides * (returns[at_var] - returns)
        if not np.any(room[~pinned] < 0):
            break
    return weights
