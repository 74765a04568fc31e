"""A problem over a fixed set of stocks, as a smooth program with exact derivatives."""

import numpy as np
from scipy import sparse

from cvarport.allocation.landscapes import Elliptical
from cvarport.allocation.linear import linear_part
from cvarport.allocation.problem import Problem
from cvarport.arrays import Floats, Ints

# Above this, sparse rows and Newton steps pay for their overhead.
MANY_STOCKS = 60


class SmoothProgram:
    """Minimise `objective` over x within `lower` and `upper`, with `slack` ≥ 0 and weights that sum to one.

    x is the variables of the linear part, then a level z. z is the largest contribution when that is the goal, and the
    largest excess when `elastic` or when that is the goal. `elastic` lets the weight limits give way too.
    `margin` tightens each risk-share row.
    """

    def __init__(self, problem: Problem, held: Ints, start: Floats, elastic: bool, margin: Floats | float) -> None:
        self.goal = "excess" if elastic else problem.goal
        self.landscape = problem.landscape.among(held, start)
        self.linear = linear = linear_part(problem.mandate, held)
        self.size, self.holdings = held.size, problem.mandate.most_holdings
        rows, bounds = problem.mandate.share_rows
        # When the excess is the goal, an elastic program only has to reach the weight limits.
        used = (rows[:, held].any(axis=1) | (bounds < 0)) & (not elastic or problem.goal != "excess")
        self.share_rows, self.share_bounds = rows[used][:, held], (bounds - margin)[used]
        if held.size > MANY_STOCKS:
            self.share_rows = sparse.csr_array(self.share_rows)
        give = np.where(np.arange(linear.bounds.size) < linear.limit_rows, float(elastic), 0.0)
        self.linear_rows = np.column_stack([linear.rows, -give])
        self.lower = np.r_[linear.lower, 0.0 if elastic else -np.inf]
        self.upper = np.r_[linear.upper, np.inf]
        self._at, (self._cvar, self._slope) = start, self.landscape.slope(start)
        self.scale = abs(self._cvar)

        self.start = np.r_[linear.variables(start), 0.0]
        if self.goal == "concentration":
            self.start[-1] = self.holdings * np.max(start * self._slope) / self.scale
        elif self.goal == "excess":
            self.start[-1] = max(self.lower[-1], -self.slack(self.start).min(initial=1.0))
        # Dividing by these makes the curvature about equal in every direction.
        volatility = self.landscape.volatility
        self.unit = np.r_[np.resize(0.6 * (start @ volatility) / volatility, linear.lower.size), 1.0]

    def slope(self, weights: Floats) -> Floats:
        if not np.array_equal(weights, self._at):
            self._at, (self._cvar, self._slope) = weights.copy(), self.landscape.slope(weights)
        return self._slope

    def objective(self, x: Floats) -> tuple[float, Floats]:
        gradient = np.zeros(x.size)
        if self.goal != "excess":
            gradient[:-1] = self.linear.cost / self.scale
        gradient[-1] = self.goal != "cvar"
        value = float(gradient @ x)
        if self.goal == "cvar":
            gradient[: self.size] += self.slope(x[: self.size]) / self.scale
            value += self._cvar / self.scale
        return value, gradient

    def slack(self, x: Floats) -> Floats:
        weights = x[: self.size]
        contributions = weights * self.slope(weights)
        shares = self.share_bounds - self.share_rows @ contributions / contributions.sum()
        parts = [self.linear.bounds - self.linear_rows @ x, shares + (x[-1] if self.goal == "excess" else 0.0)]
        if self.goal == "concentration":
            parts.append(x[-1] / self.holdings - contributions / self.scale)
        return np.concatenate(parts)

    def slack_jacobian(self, x: Floats) -> Floats:
        weights = x[: self.size]
        slope = self.slope(weights)
        cvar = weights @ slope
        by_weights = np.diag(slope) + weights[:, None] * self.landscape.curvature(weights)
        shares = np.zeros((self.share_bounds.size, x.size))
        shares[:, : self.size] = (
            self.share_rows @ (np.outer(weights * slope / cvar, by_weights.sum(axis=0)) - by_weights) / cvar
        )
        shares[:, -1] = self.goal == "excess"
        parts = [-self.linear_rows, shares]
        if self.goal == "concentration":
            levels = np.zeros((self.size, x.size))
            levels[:, : self.size], levels[:, -1] = -by_weights / self.scale, 1 / self.holdings
            parts.append(levels)
        return np.vstack(parts)

    def hessian(self, x: Floats, prices: Floats) -> Floats:
        """The Hessian by the weights of the objective less `prices` times the slack. Closed forms only."""
        assert isinstance(self.landscape, Elliptical)
        weights, prices = x[: self.size], prices[self.linear.bounds.size :]
        slope = self.slope(weights)
        cvar = weights @ slope
        on_shares = prices[: self.share_bounds.size] @ self.share_rows
        on_shares = (on_shares - on_shares @ (weights * slope) / cvar) / cvar
        factors = on_shares + (self.goal == "cvar") / self.scale
        if self.goal == "concentration":
            factors += prices[-self.size :] / self.scale
        cross = np.outer(on_shares * slope + self.landscape.curvature(weights) @ (on_shares * weights), slope / cvar)
        return self.landscape.curvature_of_sum(weights, factors) - cross - cross.T
