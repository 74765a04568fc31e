"""What a search minimises, and how it ranks the portfolios that it meets."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from cvarport.allocation.landscapes import Landscape
from cvarport.allocation.mandate import Mandate
from cvarport.arrays import Floats

# The last is the most by which any risk-share limit is exceeded.
Goal = Literal["cvar", "concentration", "excess"]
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
    landscape: Landscape
    mandate: Mandate
    goal: Goal

    def assess(self, population: Floats) -> tuple[Floats, Floats]:
        """The largest violation and the objective of each row of weights."""
        mandate, contributions = self.mandate, self.landscape.contributions(population)
        cvar = contributions.sum(axis=1)
        (lower, upper), (rows, bounds) = mandate.box, mandate.weight_rows
        floor = np.where(population > 0, np.maximum(lower, mandate.min_position), lower)
        excesses = [floor - population, population - upper, population @ rows.T - bounds]
        excesses.append(np.abs(population.sum(axis=1, keepdims=True) - 1))
        traded = 0.0 if mandate.current is None else np.abs(population - mandate.current).sum(axis=1)
        if mandate.max_turnover is not None:
            excesses.append(np.reshape(traded / 2 - mandate.max_turnover, (-1, 1)))
        rows, bounds = mandate.share_rows
        share_excess = (contributions / cvar[:, None]) @ rows.T - bounds
        if self.goal == "excess":
            objective = share_excess.max(axis=1)
        else:
            excesses.append(share_excess)
            # The largest contribution times the holdings is on the scale of a CVaR, and so of the costs.
            risk = cvar if self.goal == "cvar" else contributions.max(axis=1) * mandate.most_holdings
            objective = risk + mandate.cost * traded
        violation = np.nan_to_num(np.hstack(excesses).max(axis=1), nan=np.inf)
        return np.where(violation > FEASIBLE, violation, 0.0), objective

    def candidate(self, weights: Floats) -> Candidate:
        violation, objective = self.assess(weights[None])
        return Candidate(Score(float(violation[0]), float(objective[0])), weights)
