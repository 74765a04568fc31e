"""The mandate's linear part over a chosen set of stocks, as the solvers take it."""

from dataclasses import dataclass

import numpy as np

from cvarport.allocation.mandate import Mandate
from cvarport.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class LinearPart:
    """The variables x are the stocks' weights and then, if trades count, the amount of each that is bought.

    lower ≤ x ≤ upper, rows x ≤ bounds, and trading adds cost · x and a constant to the objective. The first
    `limit_rows` rows are the user's limits; the rest only define the buys.
    """

    stocks: int
    lower: Floats
    upper: Floats
    rows: Floats
    bounds: Floats
    cost: Floats
    limit_rows: int
    current: Floats

    def variables(self, weights: Floats) -> Floats:
        return np.r_[weights, np.maximum(weights - self.current, 0)][: self.lower.size]


def linear_part(mandate: Mandate, held: Ints) -> LinearPart:
    lower, upper = np.maximum(mandate.box[0][held], mandate.min_position), mandate.box[1][held]
    rows, bounds = mandate.weight_rows[0][:, held], mandate.weight_rows[1]
    zeros = np.zeros(held.size)
    if mandate.current is None or not mandate.counts_trades:
        return LinearPart(held.size, lower, upper, rows, bounds, zeros, bounds.size, zeros)
    rows = np.hstack([rows, np.zeros_like(rows)])
    if mandate.max_turnover is not None:
        # Sells are the buys less the cash put to work, so the buys alone fix the turnover.
        rows = np.vstack([rows, np.r_[zeros, zeros + 1]])
        bounds = np.r_[bounds, mandate.max_turnover + (1 - mandate.current.sum()) / 2]
    return LinearPart(
        held.size,
        np.r_[lower, zeros],
        np.r_[upper, zeros + 1],
        np.vstack([rows, np.hstack([np.eye(held.size), -np.eye(held.size)])]),
        np.r_[bounds, mandate.current[held]],
        np.r_[zeros, zeros + 2 * mandate.cost],
        bounds.size,
        mandate.current[held],
    )
