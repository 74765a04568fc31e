"""An objective under a mandate, and how a search ranks the portfolios that it meets."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cvarport.allocation import curved
from cvarport.allocation.objectives import Objective, Population, share_excess
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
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
    """One that is `quick` is not worth the slow dense solver on many stocks, and may be left unsolved."""

    risk: RiskModel
    mandate: Mandate
    objective: Objective
    quick: bool = False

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
            *(column[:, None] for column in curved.excesses(mandate, weights, population.contributions.sum(axis=1))),
        ]
        traded = np.zeros(len(weights)) if mandate.current is None else np.abs(weights - mandate.current).sum(axis=1)
        if mandate.max_turnover is not None:
            excesses.append((traded[:, None] - mandate.forced_cash) / 2 - mandate.max_turnover)
        objective = self.objective.score(population)
        if self.objective.keeps_limits:
            excesses.append(share_excess(population))
            objective = objective + mandate.cost * traded
        violation = np.nan_to_num(np.hstack(excesses).max(axis=1), nan=np.inf)
        return np.where(violation > FEASIBLE, violation, 0.0), objective

    def candidate(self, weights: Floats) -> Candidate:
        violation, objective = self.assess(weights[None])
        return Candidate(Score(float(violation[0]), float(objective[0])), weights)
