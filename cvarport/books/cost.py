"""What trading costs: brokerage, the impact of an order on the price, and the fee for a short."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cvarport.numerics.arrays import Floats, Ints, Mask

# The square-root law has no meaning for an order of a thousand days' turnover, and would exceed its value. So
# the impact stops at this share of the order, which is a judgement.
MOST_IMPACT = 0.5


@dataclass(frozen=True, eq=False)
class Cost:
    """The model of what orders cost. Orders and costs are in dollars.

    Attributes
    ----------
    rate, minimum : brokerage is this share of an order, for all or for each, and at least so much.
    weight : how much of the cost a search adds to its objective.
    steepness : for each stock, an order of x dollars moves the price by this times √x.
    borrow : what a short in a stock costs a year, as a share of its value.
    """

    rate: Floats | float = 0.0
    minimum: float = 0.0
    weight: float = 0.0
    steepness: Floats | float = 0.0
    borrow: float = 0.0

    def among(self, stocks: Mask | Ints) -> Self:
        """The costs of only these stocks."""
        rate = self.rate if isinstance(self.rate, float) else self.rate[stocks]
        steepness = self.steepness if isinstance(self.steepness, float) else self.steepness[stocks]
        return replace(self, rate=rate, steepness=steepness)

    def brokerage(self, orders: Floats) -> Floats:
        return np.where(orders != 0, np.maximum(self.rate * np.abs(orders), self.minimum), 0.0)

    def impact(self, orders: Floats) -> Floats:
        """What each order loses by moving the price."""
        return np.asarray(np.abs(orders) * np.minimum(self.steepness * np.sqrt(np.abs(orders)), MOST_IMPACT))

    def of(self, orders: Floats) -> Floats:
        """The whole cost of each order."""
        return self.brokerage(orders) + self.impact(orders)


def steepness_of(impact: float, volatilities: Floats, turnovers: Floats) -> Floats:
    """Each stock's `Cost.steepness` by the square-root law (Tóth et al. 2011), from daily figures.

    A stock with no volumes is taken to be as dear as the dearest that has some. If none has, there is no impact.
    """
    steepness = impact * volatilities / np.sqrt(np.where(turnovers > 0, turnovers, np.nan))
    is_known = np.isfinite(steepness)
    return np.asarray(np.where(is_known, steepness, steepness[is_known].max(initial=0.0)))
