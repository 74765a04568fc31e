"""How far apart two portfolios are."""

import numpy as np
from numpy.typing import ArrayLike


def share_moved(change: ArrayLike) -> float:
    """The share of the money that this change in weights places differently.

    Cash is the other side of any net purchase or sale, and a future counts at its exposure.
    """
    weights = np.asarray(change, dtype=float)
    return float(np.abs(weights).sum() + abs(weights.sum())) / 2
