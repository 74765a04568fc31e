"""What the optimiser and the reports need of any risk measure."""

from abc import ABC, abstractmethod

import numpy as np

from cvarport.arrays import Floats

# Losses this close to the VaR, relative to the largest loss, count as tied with it.
TIE_TOLERANCE = 1e-9


class RiskModel(ABC):
    """Weights and contributions are arrays in the order of `tickers`."""

    tickers: list[str]
    confidence: float

    @abstractmethod
    def contributions(self, weights: Floats) -> Floats:
        """Each stock's Euler term, its weight times the CVaR's derivative by that weight. They sum to the CVaR."""

    @abstractmethod
    def value_at_risk(self, weights: Floats) -> float:
        """The loss that is exceeded with probability 1 − confidence."""

    def cvar(self, weights: Floats) -> float:
        return float(self.contributions(weights).sum())

    def risk_shares(self, weights: Floats) -> Floats:
        contributions = self.contributions(weights)
        return contributions / contributions.sum()


def sample_var(losses: Floats, confidence: float) -> float:
    """The least loss among the worst 1 − confidence of equally likely ones."""
    place = losses.size - int(np.ceil((1 - confidence) * losses.size - 1e-9))
    return float(np.partition(losses, place)[place])


def tail_probabilities(losses: Floats, confidence: float) -> Floats:
    """Each loss's weight in the CVaR. Those beyond the VaR count in full; those tied at it share the rest equally."""
    excess, tolerance = losses - sample_var(losses, confidence), TIE_TOLERANCE * np.abs(losses).max()
    beyond, tied = excess > tolerance, np.abs(excess) <= tolerance
    tail = (1 - confidence) * losses.size
    return (beyond + tied * (tail - beyond.sum()) / tied.sum()) / tail


def sample_cvar(losses: Floats, confidence: float) -> float:
    return float(tail_probabilities(losses, confidence) @ losses)
