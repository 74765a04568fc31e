"""A dense simplex method for the least CVaR of a few stocks on scenarios, without a general solver's overhead.

It works on the dual, as `scenario_lp.py` does. Its answers only rank sets of stocks, so it may give up.
"""

import numpy as np

from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.kernels import kernel, part

# A smaller reduced cost or pivot is taken as zero.
PIVOT_TOLERANCE = 1e-9


def least_tail_mean(
    losses: Floats, tail: float, rows: Floats, bounds: Floats, cost: Floats, budget: float, guess: Floats
) -> tuple[Floats, Floats] | None:
    """The x ≥ 0 with rows x ≤ bounds and the least CVaR + cost · x, and each row's price. None if none was found.

    `losses` is (stocks, scenarios), of about unit size. x starts with the stocks' weights, which sum to `budget`.
    """
    stocks, count = losses.shape
    size = cost.size
    # An equation for each of x, and one for the tail's size. The unknowns are each scenario's share of the tail,
    # each row's price, each equation's slack and the budget's price.
    first_slack = count + bounds.size
    columns = np.zeros((size + 1, first_slack + size + 1))
    columns[:stocks, :count] = -losses
    columns[size, :count] = 1.0
    columns[:size, count:first_slack] = -rows.T
    columns[np.arange(size), first_slack + np.arange(size)] = 1.0
    columns[:stocks, -1] = 1.0
    gains = np.zeros(columns.shape[1])
    gains[count:first_slack] = -bounds
    gains[-1] = budget

    # The tail of the guess is a vertex, once the budget's price takes the place of the least slack.
    whole = min(int(tail), count - 1)
    worst = np.argpartition(-guess @ losses, whole)
    values = np.zeros(gains.size)
    values[worst[:whole]] = 1.0
    values[worst[whole]] = tail - whole
    slack = tail * cost - columns[:size] @ values
    tightest = slack[:stocks].argmin()
    values[-1] = slack[tightest]
    values[first_slack:-1] = slack - values[-1] * columns[:size, -1]
    basis = np.arange(first_slack, gains.size)
    basis[tightest] = gains.size - 1
    basis[-1] = worst[whole]

    x = np.empty(size + 1)
    if not _climb(columns, gains, count, basis, np.linalg.inv(columns[:, basis]), values, x):
        return None
    return x[:size], values[count:first_slack] / tail


@kernel
def _climb(
    columns: Floats, gains: Floats, shares: int, basis: Ints, inverse: Floats, values: Floats, x: Floats
) -> bool:
    """Pivot to the greatest gains · values, leaving the equations' duals in `x`. False if unbounded or stalled.

    `columns` is (equations, unknowns), and `gains` and `values` have a figure for each unknown. `basis` lists the basic
    unknowns and `inverse` is the inverse of their columns; those two and `values` are updated in place.

    The first `shares` values lie in [0, 1], the last is free, and the rest are at least zero.
    """
    size, count = columns.shape
    reduced = np.empty(count)
    direction = np.empty(size)
    for _ in range(20 * size + shares):
        # Price the equations, and find each unknown's reduced gain.
        for row in range(size):
            x[row] = 0.0
            for place in range(size):
                x[row] += gains[basis[place]] * inverse[place, row]
        for column in range(count):
            reduced[column] = gains[column]
        for row in range(size):
            price = x[row]
            for column in range(count):
                reduced[column] -= price * columns[row, column]
        for place in range(size):
            reduced[basis[place]] = 0.0

        # The steepest enters. A share that is at one can only fall.
        entering = -1
        steepest = PIVOT_TOLERANCE
        for column in range(count):
            slope = -reduced[column] if values[column] > 0.5 else reduced[column]
            if slope > steepest:
                entering = column
                steepest = slope
        if entering < 0:
            return True

        # The ratio test: the first basic unknown to meet a bound leaves, unless the entrant meets its own sooner.
        sign = 1.0 if reduced[entering] > 0 else -1.0
        step = 1.0 if entering < shares else np.inf
        leaving = -1
        for place in range(size):
            direction[place] = 0.0
            for row in range(size):
                direction[place] += inverse[place, row] * columns[row, entering]
            fall = sign * direction[place]
            column = basis[place]
            if (fall > PIVOT_TOLERANCE and column < count - 1) or (fall < -PIVOT_TOLERANCE and column < shares):
                to_bound = values[column] if fall > 0 else values[column] - 1
                room = max(to_bound / fall, 0.0)
                if room < step:
                    step = room
                    leaving = place
        if step == np.inf:
            return False

        # Move along that edge.
        values[entering] += sign * step
        for place in range(size):
            values[basis[place]] -= sign * step * direction[place]
        if leaving >= 0:
            basis[leaving] = entering
            _pivot(inverse, direction, leaving)
    return False


@part
def _pivot(inverse: Floats, direction: Floats, leaving: int) -> None:
    """Update the basis's inverse, as the column with this `direction` takes the place `leaving`."""
    size = direction.size
    for row in range(size):
        scaled = inverse[leaving, row] / direction[leaving]
        for place in range(size):
            inverse[place, row] -= direction[place] * scaled
        inverse[leaving, row] = scaled
