"""One portfolio of a fixed set of stocks, with the derivatives of its risk. Each is worked out once, when asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvarport.allocation.region import Region
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.model import Cone, Risk


@dataclass(frozen=True, eq=False)
class Selection:
    """The stocks that may be held, by their places in the region.

    `risk` is the objective's among them, and `limit_risk` the limits', which may be the same.
    """

    stocks: Ints
    risk: Risk
    limit_risk: Risk
    whole_risk: Risk
    region: Region

    def widened(self, figures: Floats) -> Floats:
        """With a zero for each of the region's other stocks, along the last axis."""
        wide = np.zeros((*figures.shape[:-1], len(self.region.tickers)))
        wide[..., self.stocks] = figures
        return wide


class Point:
    """A portfolio with its CVaR and the gradient of that. Arrays run over the selection's stocks."""

    def __init__(self, selection: Selection, weights: Floats) -> None:
        self.selection = selection
        self.weights = weights
        self.cvar, self.gradient = selection.risk.cvar_and_gradient(weights)

    @cached_property
    def cone(self) -> Cone:
        """The closed form that matches the objective's risk here."""
        return self.selection.risk.cone(self.weights)

    @property
    def has_own_risk(self) -> bool:
        """Whether the limits hold on another risk than the objective's."""
        return self.selection.limit_risk is not self.selection.risk

    @property
    def limit_cone(self) -> Cone:
        """The closed form that matches the limits' risk here."""
        return self.selection.limit_risk.cone(self.weights) if self.has_own_risk else self.cone
