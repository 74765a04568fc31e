"""One portfolio of a fixed set of stocks, with the derivatives of its risk. Each is worked out once, when asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.model import RiskModel


@dataclass(frozen=True, eq=False)
class Selection:
    """The stocks that may be held, by their places in the mandate, with the risk and risk-share limits among them.

    `share_rows` and `share_bounds` are G and h of G s ≤ h. G is dense or sparse.
    """

    stocks: Ints
    risk: RiskModel
    share_rows: Any
    share_bounds: Floats
    whole_risk: RiskModel
    mandate: Mandate

    def widened(self, figures: Floats) -> Floats:
        """With a zero for each of the mandate's other stocks."""
        wide = np.zeros(len(self.mandate.tickers))
        wide[self.stocks] = figures
        return wide


class Point:
    """Arrays run over the selection's stocks. A Jacobian has a row for each figure and a column for each weight."""

    def __init__(self, selection: Selection, weights: Floats) -> None:
        self.selection = selection
        self.weights = weights
        self.cvar, self.gradient = selection.risk.cvar_and_gradient(weights)
        self.contributions = weights * self.gradient

    @cached_property
    def hessian(self) -> Floats:
        return self.selection.risk.hessian(self.weights)

    @cached_property
    def contribution_jacobian(self) -> Floats:
        return np.diag(self.gradient) + self.weights[:, None] * self.hessian

    def contribution_hessian(self, factors: Floats) -> Floats:
        """The Hessian of Σ factors[i] × contribution[i]."""
        return self.selection.risk.contribution_hessian(self.weights, factors)

    def share_excess(self) -> Floats:
        """By how much each risk-share limit is exceeded: G s − h."""
        shares: Floats = self.selection.share_rows @ self.contributions / self.contributions.sum()
        return shares - self.selection.share_bounds

    def share_excess_jacobian(self) -> Floats:
        total = self.weights @ self.gradient
        spread = np.outer(self.contributions / total, self.contribution_jacobian.sum(axis=0))
        return np.asarray(self.selection.share_rows @ (self.contribution_jacobian - spread) / total)

    def share_excess_hessian(self, duals: Floats) -> Floats:
        """The Hessian of Σ duals[k] × excess[k]."""
        total = self.weights @ self.gradient
        on_shares = duals @ self.selection.share_rows
        factors = (on_shares - on_shares @ self.contributions / total) / total
        cross = np.outer(factors @ self.contribution_jacobian, self.gradient / total)
        return np.asarray(self.contribution_hessian(factors) - cross - cross.T)
