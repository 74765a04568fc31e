"""CVaR(w) = −w'μ + κ √(w'Σw)."""

from dataclasses import dataclass

import numpy as np

from cvarport.arrays import Floats
from cvarport.correlation import to_correlation
from cvarport.risk.model import RiskModel
from cvarport.risk.tails import TailOf


@dataclass(frozen=True, eq=False)
class ClosedFormRisk(RiskModel):
    """`tail` gives κ, which may depend on the weights; the Euler terms hold it fixed."""

    tickers: list[str]
    confidence: float
    mean: Floats
    covariance: Floats
    tail: TailOf

    @property
    def correlation(self) -> Floats:
        return to_correlation(self.covariance)

    def contributions(self, weights: Floats) -> Floats:
        with_portfolio = self.covariance @ weights
        return weights * (self.tail(weights).kappa * with_portfolio / np.sqrt(weights @ with_portfolio) - self.mean)

    def value_at_risk(self, weights: Floats) -> float:
        return float(self.tail(weights).quantile * np.sqrt(weights @ self.covariance @ weights) - weights @ self.mean)
