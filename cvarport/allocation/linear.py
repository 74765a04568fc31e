"""The mandate's linear part over a chosen set of stocks, as the solvers take it."""

from dataclasses import dataclass

import numpy as np

from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Ints

# Where a search chooses the cash, some stock must be left to have risk shares.
LEAST_INVESTED = 0.01


@dataclass(frozen=True, eq=False)
class LinearPart:
    """The variables x are the stocks' weights and then, if trades count, the amount of each that is bought.

    The weights sum to `budget`, unless the mandate has a ceiling; lower ≤ x ≤ upper, rows x ≤ bounds, and
    trading adds cost · x and a constant to the objective.

    The first `limit_rows` rows are the user's limits; the rest only define the buys.
    """

    stocks: int
    budget: float
    lower: Floats
    upper: Floats
    rows: Floats
    bounds: Floats
    cost: Floats
    limit_rows: int
    current: Floats

    def variables(self, weights: Floats) -> Floats:
        return np.concatenate([weights, np.maximum(weights - self.current, 0)])[: self.lower.size]


def linear_part(mandate: Mandate, stocks: Ints) -> LinearPart:
    lower = np.maximum(mandate.box[0][stocks], mandate.least_held[stocks])
    upper = mandate.box[1][stocks]
    rows, bounds = mandate.weight_rows
    rows = rows[:, stocks]
    zeros = np.zeros(stocks.size)
    if mandate.ceiling is not None:
        rows = np.vstack([rows, zeros + 1, zeros - 1])
        bounds = np.r_[bounds, mandate.budget, -LEAST_INVESTED * mandate.budget]
    if mandate.current is None or not mandate.counts_trades:
        return LinearPart(stocks.size, mandate.budget, lower, upper, rows, bounds, zeros, bounds.size, zeros)
    rows = np.hstack([rows, np.zeros_like(rows)])
    if mandate.max_turnover is not None:
        # Sells are the buys less the cash put to work, so the buys alone fix the turnover.
        is_free = mandate.ceiling is not None
        put_to_work = mandate.budget * (not is_free) - mandate.current.sum()
        rows = np.vstack([rows, np.r_[zeros - is_free / 2, zeros + 1]])
        bounds = np.r_[bounds, mandate.max_turnover + (put_to_work + mandate.forced_cash) / 2]
    return LinearPart(
        stocks=stocks.size,
        budget=mandate.budget,
        lower=np.r_[lower, zeros],
        upper=np.r_[upper, zeros + mandate.budget],
        rows=np.vstack([rows, np.hstack([np.eye(stocks.size), -np.eye(stocks.size)])]),
        bounds=np.r_[bounds, mandate.current[stocks]],
        cost=np.r_[zeros - mandate.cost * (mandate.ceiling is not None), zeros + 2 * mandate.cost],
        limit_rows=bounds.size,
        current=mandate.current[stocks],
    )
