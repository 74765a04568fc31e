"""What trading costs."""

from dataclasses import dataclass

import numpy as np

from cvarport.numerics.arrays import Floats


@dataclass(frozen=True)
class Cost:
    """Each order costs `rate` of its value, and at least `minimum` dollars. A search counts `weight` times that."""

    rate: float = 0.0
    minimum: float = 0.0
    weight: float = 0.0

    def of(self, orders: Floats) -> Floats:
        """In dollars, of orders in dollars."""
        return np.where(orders != 0, np.maximum(self.rate * np.abs(orders), self.minimum), 0.0)

    @property
    def slope(self) -> float:
        """What each further dollar traded adds to the objective."""
        return self.weight * self.rate
