"""The objectives that need more than a risk model: a benchmark, or expected returns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvarport.allocation.objectives import Objective, Population
from cvarport.allocation.point import Point
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import RiskModel


@dataclass(frozen=True, eq=False)
class MostReturn(Objective):
    """`excess_returns` are over what cash earns."""

    chooses_cash = True
    excess_returns: Floats

    def score(self, population: Population) -> Floats:
        return -population.weights @ self.excess_returns

    def jacobian(self, point: Point) -> Floats:
        return -self.excess_returns[None, point.selection.stocks]

    def hessian(self, point: Point, duals: Floats) -> Floats:
        return np.zeros((point.weights.size, point.weights.size))


@dataclass(frozen=True, eq=False)
class LeastActiveCVaR(Objective):
    """`risk` and `benchmark` have the mandate's stocks and then others. It is smoothed `around` some weights."""

    chooses_cash = True
    risk: RiskModel
    benchmark: Floats
    around: Floats

    def score(self, population: Population) -> Floats:
        return np.asarray(self._exact.population_contributions(self._active(population.weights)).sum(axis=1))

    def terms(self, point: Point) -> Floats:
        return np.array([self._smooth.cvar_and_gradient(self._active_at(point))[0]])

    def jacobian(self, point: Point) -> Floats:
        return self._smooth.cvar_and_gradient(self._active_at(point))[1][None, point.selection.stocks]

    def hessian(self, point: Point, duals: Floats) -> Floats:
        stocks = point.selection.stocks
        return np.asarray(duals[0] * self._smooth.hessian(self._active_at(point))[np.ix_(stocks, stocks)])

    def near(self, weights: Floats) -> Objective:
        return replace(self, around=weights)

    @cached_property
    def _typical(self) -> Floats:
        """Active weights to take the tail from. The benchmark itself has none."""
        active = self._active(self.around)
        return active if np.abs(active).sum() > 1e-4 else 0.01 * self.benchmark

    @cached_property
    def _exact(self) -> RiskModel:
        return self.risk.with_tail_of(self._typical)

    @cached_property
    def _smooth(self) -> RiskModel:
        return self._exact.among(np.arange(self.benchmark.size), self._typical)

    def _active(self, weights: Floats) -> Floats:
        others = np.zeros((*weights.shape[:-1], self.benchmark.size - weights.shape[-1]))
        return np.asarray(np.concatenate([weights, others], axis=-1) - self.benchmark)

    def _active_at(self, point: Point) -> Floats:
        return self._active(point.selection.widened(point.weights))
