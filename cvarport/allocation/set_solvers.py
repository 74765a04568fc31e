"""Quick estimates of the least CVaR of one set of stocks, under the mandate's linear part alone."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import optimize

from cvarport.allocation.linear import LinearPart, linear_part
from cvarport.allocation.problem import Problem
from cvarport.allocation.refinement import DUST
from cvarport.allocation.set_simplex import least_tail_mean
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.sample import sample_cvar, tail_size

# Curvature for the variables that have none: the buys, and stocks that copy others.
RIDGE = 1e-6


class Estimate(NamedTuple):
    """`value` is the CVaR and costs, up to a constant and in the solver's unit. `prices` are those of the limits."""

    value: float
    weights: Floats
    prices: Floats


class SetSolver(ABC):
    """Figures are over `unit`, the standard deviation of a good portfolio, so that they are about one."""

    def __init__(self, moments: ClosedFormRisk, mandate: Mandate, near: Floats) -> None:
        self.mandate = mandate
        self.unit = float(np.sqrt(near @ moments.covariance @ near))
        self.covariance = moments.covariance / self.unit**2
        self.kappa = moments.tail(near).kappa
        self.mean = moments.mean / self.unit
        self._whole = linear_part(mandate, np.arange(near.size))

    @abstractmethod
    def effort(self, holdings: int) -> float:
        """About how long a set of this size takes, where the smallest takes one."""

    @abstractmethod
    def _cvar(self, weights: Floats) -> Floats:
        """Of one portfolio."""

    @abstractmethod
    def _minimise(self, stocks: Ints, linear: LinearPart, guess: Floats) -> tuple[Floats, Floats] | None:
        """The best variables of the linear part, and the prices of its rows followed by any others."""

    def solve(self, guess: Floats) -> Estimate | None:
        """The best portfolio of the stocks in `guess`, or None if they cannot meet the limits."""
        stocks = np.flatnonzero(guess)
        linear = linear_part(self.mandate, stocks)
        if (found := self._minimise(stocks, linear, guess[stocks])) is None:
            return None
        x, prices = found
        weights = np.zeros(guess.size)
        weights[stocks] = x[: stocks.size]
        weights[weights < DUST] = 0.0
        return Estimate(float(self._cvar(weights) + linear.cost @ x / self.unit), weights, prices[: linear.limit_rows])

    def promise(self, trials: Floats, prices: Floats) -> Floats:
        """A rough value of each row of weights as it stands, paying these prices in place of keeping to limits."""
        whole = self._whole
        charges = whole.cost / self.unit + prices @ whole.rows[: whole.limit_rows]
        variables = np.hstack([trials, np.maximum(trials - whole.current, 0)])[:, : charges.size]
        return np.asarray(self._cvar_by_moments(trials) + variables @ charges)

    def _cvar_by_moments(self, weights: Floats) -> Floats:
        variance = np.maximum((weights @ self.covariance * weights).sum(axis=-1), 0)
        return np.asarray(self.kappa * np.sqrt(variance) - weights @ self.mean)


def set_solver(problem: Problem, near: Floats) -> SetSolver | None:
    """None unless the problem is the least CVaR, free of risk-share limits, of a risk model whose form is known."""
    if not problem.objective.is_linear_program or problem.mandate.limits_shares:
        return None
    moments = problem.risk.stand_in()
    if not isinstance(moments, ClosedFormRisk) or not near @ moments.covariance @ near > DUST**2:
        return None
    if (losses := problem.risk.scenario_losses) is not None:
        return _OnScenarios(moments, problem.mandate, near, losses)
    return _OnClosedForm(moments, problem.mandate, near)


class _OnScenarios(SetSolver):
    def __init__(self, moments: ClosedFormRisk, mandate: Mandate, near: Floats, losses: Floats) -> None:
        super().__init__(moments, mandate, near)
        self.confidence = moments.confidence
        self.losses = np.ascontiguousarray(losses.T) / self.unit
        self.tail = tail_size(len(losses), self.confidence)

    def effort(self, holdings: int) -> float:
        variables = holdings * (1 + self.mandate.counts_trades)
        return 1 + len(self.losses.T) * variables * (4 * variables + self.tail) / 1e6

    def _cvar(self, weights: Floats) -> Floats:
        return sample_cvar(weights @ self.losses, self.confidence)

    def _minimise(self, stocks: Ints, linear: LinearPart, guess: Floats) -> tuple[Floats, Floats] | None:
        rows, bounds = _with_box(linear)
        cost = linear.cost / self.unit
        return least_tail_mean(self.losses[stocks], self.tail, rows, bounds, cost, linear.budget, guess)


class _OnClosedForm(SetSolver):
    """Near a standard deviation of one, √v moves as v / 2 does, which makes the program quadratic."""

    def effort(self, holdings: int) -> float:
        return 1 + (holdings * (1 + self.mandate.counts_trades) / 20) ** 3

    def _cvar(self, weights: Floats) -> Floats:
        return self._cvar_by_moments(weights)

    def _minimise(self, stocks: Ints, linear: LinearPart, guess: Floats) -> tuple[Floats, Floats] | None:
        """As the least distance to a polyhedron, by non-negative least squares (Lawson and Hanson 1974)."""
        size = linear.cost.size
        curvature = RIDGE * np.eye(size)
        curvature[: stocks.size, : stocks.size] += self.covariance[stocks[:, None], stocks]
        slope = linear.cost / self.unit
        slope[: stocks.size] -= self.mean[stocks]
        rows, bounds = _with_box(linear)
        invested = 1.0 * (np.arange(size) < stocks.size)
        rows = np.concatenate([rows, [invested, -invested]])
        bounds = np.concatenate([bounds, [linear.budget, -linear.budget]])
        try:
            whiten = np.linalg.inv(np.linalg.cholesky(curvature))
            centre = whiten @ slope / self.kappa
            faces = whiten @ rows.T
            system = np.concatenate([faces, [bounds + centre @ faces]])
            shares, distance = optimize.nnls(-system, np.append(np.zeros(size), 1.0))
        except (np.linalg.LinAlgError, RuntimeError):
            return None
        if distance < RIDGE:
            return None
        prices = shares / distance**2
        x = -(centre + faces @ prices) @ whiten
        return (x, self.kappa * prices) if (rows @ x - bounds).max() < RIDGE else None


def _with_box(linear: LinearPart) -> tuple[Floats, Floats]:
    """The rows and their bounds, followed by one for each floor and for each ceiling that can bind."""
    each = np.eye(linear.lower.size)
    capped = linear.upper < linear.budget
    rows = np.concatenate([linear.rows, each[capped], -each])
    return rows, np.concatenate([linear.bounds, linear.upper[capped], -linear.lower])
