"""The objectives that need more than a risk model: a benchmark, expected returns, or the book that is held."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvarport.allocation.objectives import ExactObjective, Goal, Objective, Population, ScenarioGoal
from cvarport.allocation.point import Point
from cvarport.allocation.region import Region
from cvarport.allocation.registry import MAX_RETURN, MIN_ACTIVE_CVAR
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import Risk
from cvarport.risk.scenario import ScenarioRisk

# A stock that is not held is kept out as firmly as one of this weight is kept in proportion.
SLIVER = 1e-4
# Active weights whose sizes sum to no more than this have no tail of their own, so the benchmark's is taken.
NO_ACTIVE_WEIGHT = 1e-4
# The active CVaR can be zero, so its scale is at least this share of the portfolio's CVaR.
LEAST_ACTIVE_SCALE = 0.1


def fund_objectives(mandate: Mandate, with_benchmark: Risk | None, cash_rate: float = 0.0) -> dict[str, Objective]:
    """The further objectives that the fund's figures allow, by name.

    `with_benchmark` is a model's risk over the stocks and any benchmark.
    """
    fund = mandate.fund
    objectives: dict[str, Objective] = {}
    if with_benchmark:
        objectives[MIN_ACTIVE_CVAR] = LeastActiveCVaR(with_benchmark, *fund.benchmark_weights, mandate.equal_weights)
    if fund.expected_returns is not None and mandate.terms.most_cvar:
        objectives[MAX_RETURN] = MostReturn(fund.annual_returns(MAX_RETURN) - cash_rate)
    return objectives


@dataclass(frozen=True, eq=False)
class LeastCost(ExactObjective):
    """The region's charges, in units of `scale`. Of orders that cost the same, it takes those that leave less risk.

    Any `tilt` is a price on each weight.
    """

    chooses_cash = True
    must_pay = False
    scale: float
    price_of_cvar: float
    tilt: Floats

    def score(self, population: Population) -> Floats:
        return np.asarray(self.price_of_cvar * population.contributions.sum(axis=1) + population.weights @ self.tilt)

    def goal(self, point: Point) -> Goal:
        price, tilt = self.price_of_cvar, self.tilt[point.selection.stocks]
        return Goal(self.scale, price**2 * point.cone.matrix, is_root=True, slope=tilt - price * point.cone.mean)


class SameProportions(ExactObjective):
    """The stocks that are held, all scaled alike, or as near to that as the limits allow. Hedges are left free."""

    must_pay = False

    def ideal(self, region: Region) -> Floats:
        fund, now = region.fund, region.current
        is_free = fund.is_stock & ~region.fixed
        rest = np.where(is_free, 0.0, np.clip(now, *region.box))
        return np.where(is_free, now * (region.budget - fund.invested(rest)) / (now @ is_free or 1.0), rest)

    def score(self, population: Population) -> Floats:
        region = population.region
        return np.asarray((population.weights - self.ideal(region)) ** 2 @ self._stiffness(region))

    def goal(self, point: Point) -> Goal:
        region, stocks = point.selection.region, point.selection.stocks
        ideal, stiffness = self.ideal(region), self._stiffness(region)
        slope = -2 * stiffness * ideal
        return Goal(1.0, np.diag(stiffness[stocks]), slope[stocks], float(ideal**2 @ stiffness))

    @staticmethod
    def _stiffness(region: Region) -> Floats:
        return np.asarray(region.fund.is_stock / np.maximum(np.abs(region.current), SLIVER))


@dataclass(frozen=True, eq=False)
class MostReturn(ExactObjective):
    """The greatest expected return. `excess_returns` are over what cash earns."""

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
    """The CVaR of the weights less the benchmark's.

    `risk` and `benchmark` cover a whole forecast, in which the mandate's stocks are at `places`.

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
            scale=max(abs(cvar), LEAST_ACTIVE_SCALE * abs(point.cvar)),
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
        return active if np.abs(active).sum() > NO_ACTIVE_WEIGHT else 0.01 * self.benchmark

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
