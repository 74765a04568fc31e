"""What a search minimises."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from cvarport.allocation.point import Point, Selection
from cvarport.allocation.region import Region
from cvarport.mandates.mandate import Mandate
from cvarport.numerics import differences
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.model import Risk
from cvarport.risk.scenario import ScenarioRisk

# Changes in a weight for finite differences. The Hessian's is larger, as it differences a gradient that is itself
# rounded.
GRADIENT_STEP = 1e-6
HESSIAN_STEP = 1e-4
NO_CURVE = np.zeros((0, 0))


class Goal(NamedTuple):
    """An objective as the solver takes it, over the weights w of a selection. `scale` is about its size.

    It is q = w' curve w + curve_slope · w + curve_level, or the root of q, plus slope · w + level, plus `on_largest`
    times the largest contribution to the CVaR.
    """

    scale: float
    curve: Floats = NO_CURVE
    curve_slope: Floats | float = 0.0
    curve_level: float = 0.0
    is_root: bool = False
    slope: Floats | float = 0.0
    level: float = 0.0
    on_largest: float = 0.0


class ScenarioGoal(NamedTuple):
    """An objective that is slope · w, plus any CVaR on `risk` of w less the `benchmark`. w is at `places` in that."""

    slope: Floats
    risk: ScenarioRisk | None
    places: Ints
    benchmark: Floats


@dataclass(frozen=True, eq=False)
class Population:
    """The portfolios that an `Objective` is asked to score.

    Attributes
    ----------
    weights : array of shape (portfolios, stocks)
        Fractions of value, with the stocks in the order of ``risk.tickers``.
    contributions : array of shape (portfolios, stocks)
        Each stock's part of the CVaR. A row sums to that portfolio's CVaR.
    risk : RiskModel
    mandate : Mandate
    """

    weights: Floats
    contributions: Floats
    risk: Risk
    region: Region = field(repr=False)

    @property
    def mandate(self) -> Mandate:
        return self.region.mandate


class Objective(ABC):
    """Something to minimise within a mandate.

    To write your own, define `score`. It should be smooth in the weights, as the search takes its derivatives by
    finite differences. With ``cost_weight``, trading costs are added to it as a fraction of value.
    """

    # False for an objective that takes the place of the risk-share limits, and of the costs.
    keeps_limits: ClassVar[bool] = True
    # Whether, on scenarios and without risk-share limits, the linear program of least CVaR solves it.
    is_linear_program: ClassVar[bool] = False
    # Whether, under a CVaR budget, it decides the cash. Otherwise it holds the least cash that meets the budget.
    chooses_cash: ClassVar[bool] = False
    # Whether orders for its sake must gain more than they cost. False if it only picks among orders that are required.
    must_pay: ClassVar[bool] = True

    @abstractmethod
    def score(self, population: Population) -> Floats:
        """The figure to minimise, for each portfolio.

        Parameters
        ----------
        population : Population

        Returns
        -------
        array of shape (portfolios,)
        """

    @property
    def is_exact(self) -> bool:
        """Whether, on a closed form, its `goal` holds for all weights."""
        return False

    def goal(self, point: Point) -> Goal:
        """A convex quadratic that matches the score near this point."""
        weights = point.weights
        value = float(self._scores(point.selection, weights[None])[0])
        gradient = self.jacobian(point)[0]
        curvatures, axes = np.linalg.eigh(self.hessian(point, np.ones(1)))
        curve = (axes * np.maximum(curvatures, 0.0) / 2) @ axes.T
        return Goal(
            scale=max(abs(value), np.abs(gradient).mean()),
            curve=curve,
            curve_slope=gradient - 2 * curve @ weights,
            curve_level=value - gradient @ weights + weights @ curve @ weights,
        )

    def on_scenarios(self, risk: ScenarioRisk) -> ScenarioGoal | None:
        """None unless a convex solver can take it as it is."""
        return None

    def jacobian(self, point: Point) -> Floats:
        """The score's gradient, (1, stocks)."""
        return self._differenced(point.selection, point.weights)[None]

    def hessian(self, point: Point, duals: Floats) -> Floats:
        """The Hessian of duals[0] × the score."""
        gradient = partial(self._differenced, point.selection)
        return float(duals[0]) * differences.hessian(gradient, point.weights, HESSIAN_STEP)

    def ideal(self, region: Region) -> Floats | None:
        """Weights that nothing could improve on, if they are known without a search. They may be outside the region."""
        return None

    def near(self, weights: Floats) -> "Objective":
        """Itself, or a version that is more exact around these weights."""
        return self

    def surrogate(self) -> "Objective":
        """Itself, or a smooth version with about the same optimum."""
        return self

    def _scores(self, selection: Selection, weights: Floats) -> Floats:
        """Of each row. They are on the smoothed contributions, where the exact ones jump."""
        risk = selection.risk
        if risk.scenario_losses is None:
            contributions = risk.population_contributions(weights)
        else:
            contributions = weights * np.array([risk.cvar_and_gradient(row)[1] for row in weights])
        wide = selection.widened
        return np.asarray(
            self.score(Population(wide(weights), wide(contributions), selection.whole_risk, selection.region))
        )

    def _differenced(self, selection: Selection, weights: Floats) -> Floats:
        moves = GRADIENT_STEP * np.eye(weights.size)
        up, down = np.split(self._scores(selection, np.vstack([weights + moves, weights - moves])), 2)
        return (up - down) / (2 * GRADIENT_STEP)


class ExactObjective(Objective):
    """An objective whose `goal`, on a closed form, holds for all weights, so that one solve is enough."""

    @property
    def is_exact(self) -> bool:
        return True


class LeastCVaR(ExactObjective):
    """The portfolio's CVaR."""

    is_linear_program = True

    def score(self, population: Population) -> Floats:
        return np.asarray(population.contributions.sum(axis=1))

    def on_scenarios(self, risk: ScenarioRisk) -> ScenarioGoal:
        size = len(risk.tickers)
        return ScenarioGoal(np.zeros(size), risk, np.arange(size), np.zeros(size))

    def goal(self, point: Point) -> Goal:
        rounding = point.cvar - point.weights @ point.gradient
        return Goal(abs(point.cvar), point.cone.matrix, is_root=True, slope=-point.cone.mean, level=float(rounding))


class LeastConcentration(ExactObjective):
    """The largest contribution. Times the number of holdings, it is on the scale of a CVaR, and so of the costs."""

    def score(self, population: Population) -> Floats:
        return np.asarray(population.contributions.max(axis=1) * population.region.most_holdings)

    def goal(self, point: Point) -> Goal:
        return Goal(abs(point.cvar), on_largest=point.selection.region.most_holdings)


class LeastExcess(ExactObjective):
    """The most by which any risk-share limit is exceeded."""

    keeps_limits = False

    def score(self, population: Population) -> Floats:
        return np.asarray(share_excess(population).max(axis=1))

    def goal(self, point: Point) -> Goal:
        return Goal(1.0)


def share_excess(population: Population) -> Floats:
    """By how much each portfolio exceeds each risk-share limit: (portfolios, limits)."""
    region = population.region
    if not region.limits_shares:
        return population.weights[:, :0]
    rows, bounds = region.share_rows
    cvars = population.contributions.sum(axis=1, keepdims=True)
    shares: Floats = population.contributions / np.where(cvars == 0, np.inf, cvars)
    return shares @ rows.T - bounds
