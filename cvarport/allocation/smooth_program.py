"""A problem over a fixed set of stocks, as a smooth program with derivatives."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from cvarport.allocation import curved
from cvarport.allocation.linear import linear_part
from cvarport.allocation.point import Point, Selection
from cvarport.allocation.problem import Problem
from cvarport.numerics.arrays import Floats, Ints

# Above this, sparse rows and Newton steps pay for their overhead.
MANY_STOCKS = 60


class SmoothProgram(ABC):
    """Minimise `objective` over x within `lower` and `upper`, with `slack` ≥ 0 and weights that sum to the budget.

    x is the variables of the linear part and then a level z. `margin` tightens each risk-share limit.
    """

    start: Floats
    lower: Floats

    def __init__(self, problem: Problem, stocks: Ints, weights: Floats, margin: Floats | float) -> None:
        rows, bounds = problem.mandate.share_rows
        used = rows[:, stocks].any(axis=1) | (bounds < 0)
        rows = rows[used][:, stocks]
        self.selection = Selection(
            stocks=stocks,
            risk=problem.risk.among(stocks, weights),
            share_rows=sparse.csr_array(rows) if stocks.size > MANY_STOCKS else rows,
            share_bounds=(bounds - margin)[used],
            whole_risk=problem.risk,
            mandate=problem.mandate,
        )
        self.size = stocks.size
        self.curves = curved.count(problem.mandate)
        self.goal = problem.objective
        self.linear = linear_part(problem.mandate, stocks)
        self.upper = np.append(self.linear.upper, np.inf)
        self._point = Point(self.selection, weights)
        # Dividing by these makes the curvature about equal in every direction.
        volatility = self.selection.risk.volatility
        self.unit = np.append(np.resize(0.6 * (weights @ volatility) / volatility, self.linear.lower.size), 1.0)

    @abstractmethod
    def objective(self, x: Floats) -> tuple[float, Floats]:
        """The value and its gradient."""

    @abstractmethod
    def slack(self, x: Floats) -> Floats:
        """The linear rows' slack, then that of the curved limits and the risk-share limits, then any other."""

    @abstractmethod
    def slack_jacobian(self, x: Floats) -> Floats: ...

    @abstractmethod
    def hessian(self, x: Floats, duals: Floats) -> Floats:
        """The Hessian by the weights of the Lagrangian: the objective less `duals` times the slack."""

    def point(self, x: Floats) -> Point:
        if not np.array_equal(x[: self.size], self._point.weights):
            self._point = Point(self.selection, x[: self.size].copy())
        return self._point

    def _rows(self, by_weights: Floats, by_level: float) -> Floats:
        """Rows of a Jacobian by all of x."""
        rows = np.zeros((len(by_weights), self.upper.size))
        rows[:, : self.size] = by_weights
        rows[:, -1] = by_level
        return rows


class OptimalityProgram(SmoothProgram):
    """The problem's own objective. For a minimax one, z is the level that no term may pass."""

    def __init__(self, problem: Problem, stocks: Ints, weights: Floats, margin: Floats | float = 0.0) -> None:
        super().__init__(problem, stocks, weights, margin)
        self.scale = self.goal.scale(self._point)
        self.lower = np.append(self.linear.lower, -np.inf)
        level = self.goal.terms(self._point).max(initial=-1.0) / self.scale if self.goal.is_minimax else 0.0
        self.start = np.append(self.linear.variables(weights), level)
        self._linear_rows = np.column_stack([self.linear.rows, np.zeros(self.linear.bounds.size)])
        self._linear_gradient = np.append(self.linear.cost * self.goal.keeps_limits / self.scale, self.goal.is_minimax)

    def objective(self, x: Floats) -> tuple[float, Floats]:
        gradient = self._linear_gradient.copy()
        value = float(gradient @ x)
        if not self.goal.is_minimax:
            point = self.point(x)
            gradient[: self.size] += self.goal.jacobian(point)[0] / self.scale
            value += self.goal.terms(point)[0] / self.scale
        return value, gradient

    def slack(self, x: Floats) -> Floats:
        point = self.point(x)
        parts: list[Floats] = [self.linear.bounds - self._linear_rows @ x]
        if self.curves:
            parts.append(-curved.excess(point))
        if self.goal.keeps_limits:
            parts.append(-point.share_excess())
        if self.goal.is_minimax:
            parts.append(x[-1] - self.goal.terms(point) / self.scale)
        return np.concatenate(parts)

    def slack_jacobian(self, x: Floats) -> Floats:
        point = self.point(x)
        parts = [-self._linear_rows]
        if self.curves:
            parts.append(self._rows(-curved.jacobian(point), 0.0))
        if self.goal.keeps_limits:
            parts.append(self._rows(-point.share_excess_jacobian(), 0.0))
        if self.goal.is_minimax:
            parts.append(self._rows(-self.goal.jacobian(point) / self.scale, 1.0))
        return np.vstack(parts)

    def hessian(self, x: Floats, duals: Floats) -> Floats:
        point = self.point(x)
        shares = self.selection.share_bounds.size * self.goal.keeps_limits
        curve_duals, share_duals, term_duals = np.split(
            duals[self.linear.bounds.size :], [self.curves, self.curves + shares]
        )
        hessian = self.goal.hessian(point, (term_duals if self.goal.is_minimax else np.ones(1)) / self.scale)
        if self.curves:
            hessian = hessian + curved.hessian(point, curve_duals)
        return hessian + point.share_excess_hessian(share_duals) if shares else hessian


class FeasibilityProgram(SmoothProgram):
    """Phase one: the least z ≥ 0 by which the user's limits must all give way."""

    def __init__(self, problem: Problem, stocks: Ints, weights: Floats, margin: Floats | float = 0.0) -> None:
        super().__init__(problem, stocks, weights, margin)
        gives_way = np.arange(self.linear.bounds.size) < self.linear.limit_rows
        self._linear_rows = np.column_stack([self.linear.rows, -1.0 * gives_way])
        self.lower = np.append(self.linear.lower, 0.0)
        self.start = np.append(self.linear.variables(weights), 0.0)
        self.start[-1] = -self.slack(self.start).min(initial=0.0)

    def objective(self, x: Floats) -> tuple[float, Floats]:
        return float(x[-1]), np.append(np.zeros(x.size - 1), 1.0)

    def slack(self, x: Floats) -> Floats:
        parts = [self.linear.bounds - self._linear_rows @ x]
        if self.curves:
            parts.append(x[-1] - curved.excess(self.point(x)))
        if self.goal.keeps_limits:
            parts.append(x[-1] - self.point(x).share_excess())
        return np.concatenate(parts)

    def slack_jacobian(self, x: Floats) -> Floats:
        parts = [-self._linear_rows]
        if self.curves:
            parts.append(self._rows(-curved.jacobian(self.point(x)), 1.0))
        if self.goal.keeps_limits:
            parts.append(self._rows(-self.point(x).share_excess_jacobian(), 1.0))
        return np.vstack(parts)

    def hessian(self, x: Floats, duals: Floats) -> Floats:
        curve_duals, share_duals = np.split(duals[self.linear.bounds.size :], [self.curves])
        hessian = curved.hessian(self.point(x), curve_duals)
        return hessian + self.point(x).share_excess_hessian(share_duals) if self.goal.keeps_limits else hessian
