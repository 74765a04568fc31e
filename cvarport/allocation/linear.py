"""The mandate's linear part over a chosen set of stocks, as the solvers take it."""

from dataclasses import dataclass

import numpy as np

from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.integer_program import IntegerProgram

# Where a search chooses the cash, some stock must be left to have risk shares.
LEAST_INVESTED = 0.01


@dataclass(frozen=True, eq=False)
class LinearPart:
    """The variables x are the stocks' weights w and then the kinks, each of which is max(w − origin, 0) of one stock.

    If trades count, the first kinks are what is bought of every stock. If shorts cost or are limited, the rest are
    the long parts of the stocks that may go either way.

    `funding` · w is the `budget`, unless the mandate has a ceiling; lower ≤ x ≤ upper, rows x ≤ bounds, and costs add
    cost · x and a constant to the objective. The `rows` are the user's limits; `with_kinks` also defines the kinks.
    """

    stocks: int
    budget: float
    funding: Floats
    lower: Floats
    upper: Floats
    rows: Floats
    bounds: Floats
    cost: Floats
    kink_stock: Ints
    kink_origin: Floats

    def variables(self, weights: Floats) -> Floats:
        return np.concatenate([weights, np.maximum(weights[self.kink_stock] - self.kink_origin, 0)])

    def with_kinks(self) -> tuple[Floats, Floats]:
        """All the rows, and their bounds."""
        defining = np.hstack([np.eye(self.stocks)[self.kink_stock], -np.eye(self.kink_stock.size)])
        return np.vstack([self.rows, defining]), np.concatenate([self.bounds, self.kink_origin])

    def least(self, slope: Floats) -> Floats | None:
        """The x with the least slope · x."""
        program = IntegerProgram()
        program.variables("x", slope.size, self.lower, self.upper, slope / (np.abs(slope).max() or 1.0))
        program.require(self.budget, self.budget, x=np.pad(self.funding, (0, self.kink_stock.size))[None])
        rows, bounds = self.with_kinks()
        program.require(most=bounds, x=rows)
        found, _ = program.solve(0.0, 1)
        return found["x"] if found else None


def linear_part(mandate: Mandate, stocks: Ints, near: Floats | None = None) -> LinearPart:
    """Under a least position, the stocks that are short in the weights `near` stay short, and the rest long."""
    size, funding, terms = stocks.size, mandate.fund.funding[stocks], mandate.terms
    lower, upper = _box(mandate, stocks, near)
    bought = np.arange(size if mandate.counts_trades else 0)
    counts_shorts = terms.most_gross or mandate.borrow_slopes[stocks]
    two_sided = np.flatnonzero((lower < 0) & (upper > 0) & (counts_shorts != 0))
    width = size + bought.size + two_sided.size

    def traded(slopes: Floats) -> Floats:
        """But for a constant. What is traded of a stock is twice its buy, less the rise in its weight."""
        return np.concatenate([-slopes, 2 * slopes[bought], np.zeros(two_sided.size)])

    def shorted(slopes: Floats) -> Floats:
        """A stock's short is its long part less its weight."""
        return np.concatenate([-slopes * (lower < 0), np.zeros(bought.size), slopes[two_sided]])

    def of_weights(row: Floats) -> Floats:
        return np.concatenate([row, np.zeros(width - size)])

    limits = [(of_weights(row[stocks]), bound) for row, bound in zip(*mandate.weight_rows, strict=True)]
    if mandate.ceiling is not None:
        limits += [(of_weights(funding), mandate.budget), (of_weights(-funding), -LEAST_INVESTED * mandate.budget)]
    if terms.most_turnover is not None:
        constant = mandate.current[stocks].sum() + np.abs(np.delete(mandate.current, stocks)).sum()
        limits.append((traded(np.full(size, 0.5)), terms.most_turnover + (mandate.free_trading - constant) / 2))
    if terms.most_gross:
        counted = mandate.fund.in_gross[stocks] * 1.0
        limits.append((of_weights(counted) + 2 * shorted(counted), terms.most_gross))
    return LinearPart(
        stocks=size,
        budget=mandate.budget,
        funding=funding,
        lower=of_weights(lower),
        upper=np.concatenate([upper, np.full(width - size, np.inf)]),
        rows=np.array([row for row, _ in limits]).reshape(len(limits), width),
        bounds=np.array([bound for _, bound in limits], dtype=float),
        cost=traded(mandate.trading_slopes[stocks]) + shorted(mandate.borrow_slopes[stocks]),
        kink_stock=np.concatenate([bought, two_sided]),
        kink_origin=np.concatenate([mandate.current[stocks[bought]], np.zeros(two_sided.size)]),
    )


def _box(mandate: Mandate, stocks: Ints, near: Floats | None) -> tuple[Floats, Floats]:
    """An upper bound that cannot bind is infinite."""
    lower, upper = (bound[stocks] for bound in mandate.box)
    least = mandate.least_held[stocks]
    if mandate.is_long_only:
        return np.maximum(lower, least), np.where(upper < mandate.budget, upper, np.inf)
    is_short = np.zeros(stocks.size, dtype=bool) if near is None else near < 0
    lower = np.where((least > 0) & ~is_short, np.maximum(lower, least), lower)
    return lower, np.where((least > 0) & is_short, np.minimum(upper, -least), upper)
