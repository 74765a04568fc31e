"""What a search minimises."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cvarport.allocation.point import Point, Selection
from cvarport.mandates.mandate import Mandate
from cvarport.numerics import differences
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import RiskModel

GRADIENT_STEP = 1e-6
HESSIAN_STEP = 1e-4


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
    risk: RiskModel
    mandate: Mandate


class Objective(ABC):
    """Something to minimise within a mandate.

    To write your own, define `score`. It should be smooth in the weights, as the search takes its derivatives by
    finite differences. With ``cost_weight``, trading costs are added to it as a fraction of value.
    """

    # Refinement minimises the largest of the `terms`. With only one, it needs no extra variable for that.
    is_minimax: ClassVar[bool] = False
    # False for an objective that takes the place of the risk-share limits, and of the costs.
    keeps_limits: ClassVar[bool] = True
    # Whether, on scenarios and without risk-share limits, the linear program of least CVaR solves it.
    is_linear_program: ClassVar[bool] = False
    # Whether, under a CVaR budget, it decides the cash. Otherwise it holds the least cash that meets the budget.
    chooses_cash: ClassVar[bool] = False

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

    def terms(self, point: Point) -> Floats:
        """Smooth functions of the weights, the largest of which is the score."""
        selection = point.selection
        weights = selection.widened(point.weights)[None]
        contributions = selection.widened(point.contributions)[None]
        return np.asarray(self.score(Population(weights, contributions, selection.whole_risk, selection.mandate)))

    def jacobian(self, point: Point) -> Floats:
        """(terms, stocks)."""
        return self._differenced(point.selection, point.weights)

    def hessian(self, point: Point, duals: Floats) -> Floats:
        """The Hessian of Σ duals[k] × terms[k]."""
        return differences.hessian(
            lambda weights: duals @ self._differenced(point.selection, weights), point.weights, HESSIAN_STEP
        )

    def scale(self, point: Point) -> float:
        """The terms' size near this point. Solvers work best on figures of about one."""
        return float(max(np.abs(self.terms(point)).max(), np.abs(self.jacobian(point)).mean())) or 1.0

    def near(self, weights: Floats) -> "Objective":
        """Itself, or a version that is more exact around these weights."""
        return self

    def _differenced(self, selection: Selection, weights: Floats) -> Floats:
        return differences.jacobian(lambda moved: self.terms(Point(selection, moved)), weights, GRADIENT_STEP)


class LeastCVaR(Objective):
    is_linear_program = True

    def score(self, population: Population) -> Floats:
        return np.asarray(population.contributions.sum(axis=1))

    def terms(self, point: Point) -> Floats:
        return np.array([point.cvar])

    def jacobian(self, point: Point) -> Floats:
        return point.gradient[None]

    def hessian(self, point: Point, duals: Floats) -> Floats:
        return float(duals[0]) * point.hessian

    def scale(self, point: Point) -> float:
        return abs(point.cvar)


class LeastConcentration(Objective):
    """The largest contribution. Times the number of holdings, it is on the scale of a CVaR, and so of the costs."""

    is_minimax = True

    def score(self, population: Population) -> Floats:
        return np.asarray(population.contributions.max(axis=1) * population.mandate.most_holdings)

    def terms(self, point: Point) -> Floats:
        return point.contributions * point.selection.mandate.most_holdings

    def jacobian(self, point: Point) -> Floats:
        return point.contribution_jacobian * point.selection.mandate.most_holdings

    def hessian(self, point: Point, duals: Floats) -> Floats:
        return point.contribution_hessian(duals * point.selection.mandate.most_holdings)

    def scale(self, point: Point) -> float:
        return abs(point.cvar)


class LeastExcess(Objective):
    """The most by which any risk-share limit is exceeded."""

    is_minimax = True
    keeps_limits = False

    def score(self, population: Population) -> Floats:
        return np.asarray(share_excess(population).max(axis=1))

    def terms(self, point: Point) -> Floats:
        return point.share_excess()

    def jacobian(self, point: Point) -> Floats:
        return point.share_excess_jacobian()

    def hessian(self, point: Point, duals: Floats) -> Floats:
        return point.share_excess_hessian(duals)

    def scale(self, point: Point) -> float:
        return 1.0


def share_excess(population: Population) -> Floats:
    """By how much each portfolio exceeds each risk-share limit."""
    rows, bounds = population.mandate.share_rows
    shares: Floats = population.contributions / population.contributions.sum(axis=1, keepdims=True)
    return shares @ rows.T - bounds
