"""The objectives that need more than a risk model: a benchmark, or expected returns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvarport.allocation.objectives import ExactObjective, Goal, Objective, Population, ScenarioGoal
from cvarport.allocation.point import Point
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import Risk
from cvarport.risk.scenario import ScenarioRisk


@dataclass(frozen=True, eq=False)
class MostReturn(ExactObjective):
    """`excess_returns` are over what cash earns."""

    chooses_cash = True
    excess_returns: Floats

    def score(self, population: Population) -> Floats:
        return -population.weights @ self.excess_returns

    def on_scenarios(self, risk: ScenarioRisk) -> ScenarioGoal:
        return ScenarioGoal(-self.excess_returns, None, np.arange(self.excess_returns.size), 0 * self.excess_returns)

    def goal(self, point: Point) -> Goal:
        returns = self.excess_returns[point.selection.stocks]
        return Goal(float(np.abs(returns).mean()), slope=-returns)


@dataclass(frozen=True, eq=False)
class LeastActiveCVaR(Objective):
    """`risk` and `benchmark` cover a whole forecast, in which the mandate's stocks are at `places`.

    It is smoothed `around` some weights.
    """

    chooses_cash = True
    risk: Risk
    benchmark: Floats
    places: Ints
    around: Floats

    def score(self, population: Population) -> Floats:
        return np.asarray(self._exact.population_contributions(self._active(population.weights)).sum(axis=1))

    @property
    def is_exact(self) -> bool:
        return isinstance(self.risk, ClosedFormRisk)

    def goal(self, point: Point) -> Goal:
        stocks = self.places[point.selection.stocks]
        active = self._active(point.selection.widened(point.weights))
        cvar, gradient = self._smooth.cvar_and_gradient(active)
        matrix, mean = self._smooth.cone(active)
        with_benchmark = matrix @ self.benchmark
        return Goal(
            scale=max(abs(cvar), 0.1 * abs(point.cvar)),
            curve=matrix[np.ix_(stocks, stocks)],
            curve_slope=-2 * with_benchmark[stocks],
            curve_level=float(self.benchmark @ with_benchmark),
            is_root=True,
            slope=-mean[stocks],
            level=float(mean @ self.benchmark + cvar - active @ gradient),
        )

    def on_scenarios(self, risk: ScenarioRisk) -> ScenarioGoal | None:
        if not isinstance(self.risk, ScenarioRisk):
            return None
        return ScenarioGoal(np.zeros(self.places.size), self.risk, self.places, self.benchmark)

    def surrogate(self) -> Objective:
        return self if self.risk.surrogate() is self.risk else replace(self, risk=self.risk.surrogate())

    def near(self, weights: Floats) -> Objective:
        return replace(self, around=weights)

    @cached_property
    def _typical(self) -> Floats:
        """Active weights to take the tail from. The benchmark itself has none."""
        active = self._active(self.around)
        return active if np.abs(active).sum() > 1e-4 else 0.01 * self.benchmark

    @cached_property
    def _exact(self) -> Risk:
        return self.risk.with_tail_of(self._typical)

    @cached_property
    def _smooth(self) -> Risk:
        return self._exact.among(np.arange(self.benchmark.size), self._typical)

    def _active(self, weights: Floats) -> Floats:
        whole = np.zeros((*weights.shape[:-1], self.benchmark.size))
        whole[..., self.places] = weights
        return whole - self.benchmark
