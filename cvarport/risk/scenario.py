"""CVaR on equally likely scenarios of simple returns."""

from dataclasses import dataclass

from cvarport.arrays import Floats
from cvarport.risk.model import RiskModel, sample_var, tail_probabilities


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
