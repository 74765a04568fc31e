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
    if not mandate.counts_trades:
        return LinearPart(stocks.size, mandate.budget, lower, upper, rows, bounds, zeros, bounds.size, zeros)

    # The sells are the buys less the cash put to work, so all that is traded is 2 Σ buys − Σ weights + Σ current.
    # Unless the search chooses the cash, the weights' sum is a constant.
    chooses_cash = mandate.ceiling is not None
    traded = np.r_[zeros - 1 if chooses_cash else zeros, zeros + 2]
    rows = np.hstack([rows, np.zeros_like(rows)])
    if mandate.terms.most_turnover is not None:
        constant = mandate.current.sum() - mandate.free_trading - (0.0 if chooses_cash else mandate.budget)
        rows = np.vstack([rows, traded / 2])
        bounds = np.r_[bounds, mandate.terms.most_turnover - constant / 2]
    return LinearPart(
        stocks=stocks.size,
        budget=mandate.budget,
        lower=np.r_[lower, zeros],
        upper=np.r_[upper, zeros + mandate.budget],
        rows=np.vstack([rows, np.hstack([np.eye(stocks.size), -np.eye(stocks.size)])]),
        bounds=np.r_[bounds, mandate.current[stocks]],
        cost=mandate.trading_slope * traded,
        limit_rows=bounds.size,
        current=mandate.current[stocks],
    )
