"""CVaR on equally likely scenarios of simple returns."""

from dataclasses import dataclass

import numpy as np

from cvarport.arrays import Floats
from cvarport.risk.model import RiskModel, sample_var, tail_probabilities

# Quasi-random points are not independent, but separately scrambled blocks of them are.
BLOCKS = 10


@dataclass(frozen=True, eq=False)
class ScenarioRisk(RiskModel):
    """`returns` is (scenarios, stocks)."""

    tickers: list[str]
    confidence: float
    returns: Floats

    def contributions(self, weights: Floats) -> Floats:
        return -weights * (tail_probabilities(-self.returns @ weights, self.confidence) @ self.returns)

    def value_at_risk(self, weights: Floats) -> float:
        return sample_var(-self.returns @ weights, self.confidence)

    def standard_error(self, weights: Floats) -> float:
        """The CVaR's Monte Carlo error, from the spread between the independent blocks of a simulation."""
        losses = -self.returns @ weights
        excess = np.maximum(losses - sample_var(losses, self.confidence), 0) / (1 - self.confidence)
        return float(np.std([block.mean() for block in np.array_split(excess, BLOCKS)], ddof=1) / np.sqrt(BLOCKS))
