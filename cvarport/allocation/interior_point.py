"""A primal-dual interior-point method with exact second derivatives (Nocedal and Wright 2006, chapter 19).

It takes about twenty Newton steps whatever the number of stocks, where SLSQP takes more steps, and dearer ones, the
more stocks there are.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from cvarport.allocation.smooth_program import SmoothProgram
from cvarport.numerics.arrays import Floats

MAX_STEPS = 120
GAP_TOLERANCE = 1e-10
PRIMAL_TOLERANCE = 1e-10
DUAL_TOLERANCE = 1e-5
FRACTION_TO_BOUNDARY = 0.995


class _Step(NamedTuple):
    """A Newton direction, and how far the primal and the dual variables may go along it."""

    x: Floats
    slack: Floats
    duals: Floats
    primal_length: float
    dual_length: float


class _Inequalities:
    """The variables' finite bounds and then the program's own constraints, each as c(x) ≥ 0."""

    def __init__(self, program: SmoothProgram) -> None:
        floors = np.flatnonzero(np.isfinite(program.lower))
        ceilings = np.flatnonzero(np.isfinite(program.upper))
        self.program = program
        self.variable = np.concatenate([floors, ceilings])
        self.sign = np.concatenate([np.ones(floors.size), -np.ones(ceilings.size)])
        self.bound = np.concatenate([program.lower[floors], program.upper[ceilings]])
        self.bounds = self.variable.size

    def values(self, x: Floats) -> Floats:
        return np.concatenate([self.sign * (x[self.variable] - self.bound), self.program.slack(x)])

    def times(self, jacobian: Floats, step: Floats) -> Floats:
        """The whole Jacobian times a step, given the program's own part of it."""
        return np.concatenate([self.sign * step[self.variable], jacobian @ step])

    def transposed_times(self, jacobian: Floats, duals: Floats) -> Floats:
        return self.on_variables(self.sign * duals[: self.bounds]) + duals[self.bounds :] @ jacobian

    def on_variables(self, by_bound: Floats) -> Floats:
        return np.bincount(self.variable, by_bound, self.program.start.size).astype(float)


class _NewtonSystem:
    """The primal-dual equations at one iterate, reduced to x and factorised."""

    def __init__(self, inequalities: _Inequalities, x: Floats, slack: Floats, duals: Floats) -> None:
        self.inequalities = inequalities
        self.program = inequalities.program
        self.x = x
        self.slack = slack
        self.duals = duals
        self.gradient = self.program.objective(x)[1]
        self.jacobian = self.program.slack_jacobian(x)
        self.primal_residual = inequalities.values(x) - slack
        self.budget_row = (np.arange(x.size) < self.program.size) * 1.0
        self.barrier_curvature = duals / slack

    def dual_residual(self) -> Floats:
        """The Lagrangian's gradient, with the best multiplier for the budget."""
        residual = self.gradient - self.inequalities.transposed_times(self.jacobian, self.duals)
        return np.asarray(residual - self.budget_row * residual[: self.program.size].mean())

    def factorise(self, last_shift: float) -> float:
        """Where the problem is not convex, add to the diagonal until the step goes downhill. Returns that shift."""
        bounds = self.inequalities.bounds
        size = self.program.size
        scaled = self.jacobian * np.sqrt(self.barrier_curvature[bounds:, None])
        matrix = scaled.T @ scaled + np.diag(self.inequalities.on_variables(self.barrier_curvature[:bounds]) + 1e-9)
        # The constant does not change a step that keeps the sum, and spares the shift from curing that direction.
        matrix[:size, :size] += self.program.hessian(self.x, self.duals[bounds:]) + 100.0
        shift = 0.0
        while True:
            try:
                self._factor = linalg.cho_factor(matrix + shift * np.eye(len(matrix)), check_finite=False)
            except linalg.LinAlgError:
                shift = 4 * shift if shift else max(last_shift / 4, 1e-2)
            else:
                self._along_budget = self._solve(self.budget_row)
                return shift

    def step(self, complementarity: Floats) -> _Step:
        """Newton's step towards slack × duals = `complementarity`."""
        pull = complementarity / self.slack - self.barrier_curvature * self.primal_residual
        step = self._solve(self.inequalities.transposed_times(self.jacobian, pull) - self.gradient)
        shortfall = self.program.linear.budget - self.budget_row @ (self.x + step)
        step += self._along_budget * shortfall / (self.budget_row @ self._along_budget)
        slack_step = self.inequalities.times(self.jacobian, step) + self.primal_residual
        dual_step = complementarity / self.slack - self.duals - self.barrier_curvature * slack_step
        return _Step(step, slack_step, dual_step, _longest(self.slack, slack_step), _longest(self.duals, dual_step))

    def _solve(self, right_side: Floats) -> Floats:
        return np.asarray(linalg.cho_solve(self._factor, right_side, check_finite=False))


def by_interior_point(program: SmoothProgram) -> Floats | None:
    """A local optimum, or None if the steps did not settle on one."""
    inequalities = _Inequalities(program)
    size = program.size
    x = program.start.copy()
    x[:size] += 0.1 * (program.linear.budget / size - x[:size])
    slack = np.maximum(inequalities.values(x), 0.1 / size)
    duals = 0.03 / size / slack
    shift = 0.0
    stationary = False
    for _ in range(MAX_STEPS):
        system = _NewtonSystem(inequalities, x, slack, duals)
        gap = float(slack @ duals)
        # The last steps leave rounding noise in the duals, so stationarity is judged just before them.
        stationary |= gap < 1e3 * GAP_TOLERANCE and bool(np.abs(system.dual_residual()).max() < DUAL_TOLERANCE)
        if stationary and gap < GAP_TOLERANCE and np.abs(system.primal_residual).max() < PRIMAL_TOLERANCE:
            active = (slack < np.minimum(duals, 1e-7))[: inequalities.bounds]
            x[inequalities.variable[active]] = inequalities.bound[active]
            return np.clip(x, program.lower, program.upper)
        if not system.barrier_curvature.max() < 1e25:
            return None
        shift = system.factorise(shift)
        step = system.step(_mehrotra_target(system.step(np.zeros(slack.size)), slack, duals))
        x = x + step.primal_length * step.x
        slack = slack + step.primal_length * step.slack
        duals = duals + step.dual_length * step.duals
    return None


def _mehrotra_target(predictor: _Step, slack: Floats, duals: Floats) -> Floats:
    """The predictor shows how far the barrier can drop, and what the corrector must allow for."""
    gap = slack @ duals
    slack_move = predictor.primal_length * predictor.slack
    dual_move = predictor.dual_length * predictor.duals
    centring = np.clip(((slack + slack_move) @ (duals + dual_move) / gap) ** 2, 0.02, 0.5)
    barrier = max(float(centring * gap), 0.3 * GAP_TOLERANCE) / slack.size
    return barrier - slack_move * dual_move


def _longest(values: Floats, step: Floats) -> float:
    """The longest share of a step, up to all of it, that keeps the values positive."""
    return float(FRACTION_TO_BOUNDARY / max(FRACTION_TO_BOUNDARY, np.max(-step / values)))
