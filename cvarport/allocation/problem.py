"""An objective under a mandate, and how a search ranks the portfolios that it meets."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cvarport.allocation.objectives import Objective, Population, share_excess
from cvarport.allocation.point import Point, Selection
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import RiskModel

# Well inside the tolerance of the final check.
FEASIBLE = 1e-7


class Score(NamedTuple):
    """Ordered as a tuple: meeting the limits comes first."""

    violation: float
    objective: float


@dataclass(frozen=True, order=True)
class Candidate:
    score: Score
    weights: Floats = field(compare=False)

    @property
    def feasible(self) -> bool:
        return self.score.violation == 0


@dataclass(frozen=True, eq=False)
class Problem:
    risk: RiskModel
    mandate: Mandate
    objective: Objective

    @property
    def is_exact(self) -> bool:
        """Whether one `Program` states it for all weights."""
        return isinstance(self.risk, ClosedFormRisk) and self.objective.is_exact

    @property
    def is_convex(self) -> bool:
        """Whether it is the least CVaR without limits on risk shares, which has one optimum for each set of stocks."""
        return self.objective.is_linear_program and not self.mandate.limits_shares

    def stand_in(self) -> "Problem":
        """A smooth problem with about the same optimum."""
        return Problem(self.risk.stand_in(), self.mandate, self.objective.stand_in())

    def point(self, stocks: Ints, weights: Floats) -> Point:
        """The part of `weights` that is in these stocks, with the risk made smooth around it."""
        held = weights[stocks]
        return Point(Selection(stocks, self.risk.among(stocks, held), self.risk, self.mandate), held)

    def assess(self, weights: Floats) -> tuple[Floats, Floats]:
        """The largest violation and the objective of each row of weights."""
        mandate = self.mandate
        population = Population(weights, self.risk.population_contributions(weights), self.risk, mandate)
        lower, upper = mandate.box
        rows, bounds = mandate.weight_rows
        floor = np.where(weights > 0, np.maximum(lower, mandate.least_held), lower)
        over_budget = weights.sum(axis=1, keepdims=True) - mandate.budget
        excesses = [
            floor - weights,
            weights - upper,
            weights @ rows.T - bounds,
            np.abs(over_budget) if mandate.ceiling is None else over_budget,
        ]
        if mandate.tracking:
            excesses.append(mandate.tracking.excess(weights)[:, None])
        if mandate.ceiling is not None:
            excesses.append(population.contributions.sum(axis=1, keepdims=True) / mandate.ceiling - 1)
        traded = np.zeros(len(weights)) if mandate.current is None else np.abs(weights - mandate.current).sum(axis=1)
        if mandate.max_turnover is not None:
            excesses.append((traded[:, None] - mandate.forced_cash) / 2 - mandate.max_turnover)
        objective = self.objective.score(population)
        if self.objective.keeps_limits:
            excesses.append(share_excess(population))
            objective = objective + mandate.cost * traded
        violation = np.fmin(np.concatenate(excesses, axis=1).max(axis=1), np.inf)  # NaN breaks everything
        return np.where(violation > FEASIBLE, violation, 0.0), objective

    def candidate(self, weights: Floats) -> Candidate:
        violation, objective = self.assess(weights[None])
        return Candidate(Score(float(violation[0]), float(objective[0])), weights)
