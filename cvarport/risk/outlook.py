"""One correlation's daily risk over a run of days, as the volatility forecasts move."""

from dataclasses import dataclass

import numpy as np

from cvarport.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Outlook:
    """A fixed correlation with moving volatilities. Row t of `volatility`, (days, stocks), was known before day t."""

    correlation: Floats
    volatility: Floats

    def deviations(self, weights: Floats) -> Floats:
        """The standard deviation of each day's return, for fixed weights or a row of them for each day."""
        exposure = weights * self.volatility
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", exposure @ self.correlation, exposure)))
