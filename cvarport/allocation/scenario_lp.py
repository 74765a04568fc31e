"""The exact least CVaR on scenarios under linear limits (Rockafellar and Uryasev 2000)."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from cvarport.allocation.linear import LinearPart, linear_part
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.sample import tail_size

SPARE_STOCKS = 12


class _Solution(NamedTuple):
    """`shares` are each competing scenario's share of a place in the tail."""

    weights: Floats
    var: float
    shares: Floats
    row_duals: Floats
    budget_dual: float


def least_cvar_weights(
    losses: Floats, confidence: float, mandate: Mandate, stocks: Ints, guess: Floats
) -> Floats | None:
    """None if the limits cannot be met with these stocks. A good `guess` saves time and does not change the answer.

    Only scenarios near the VaR enter the program; the rest are taken to be in or out of the tail. Only the stocks that
    the guess holds or nearly holds enter it too. Once the solution bears out both, it is exact.
    """
    tail = tail_size(len(losses), confidence)
    guessed = losses @ guess
    unit = guessed.std()
    whole = linear_part(mandate, stocks, guess[stocks])
    losses = losses if stocks.size == guess.size else losses[:, stocks]
    rank = np.argsort(np.argsort(-guessed))
    marginal = losses[rank < 2 * tail].mean(axis=0)
    # A stock that is held now has a row of its own, which the duals below know nothing of.
    used = (
        (guess[stocks] > 0)
        | (whole.lower[: stocks.size] > 0)
        | (mandate.current[stocks] > 0)
        | (not mandate.is_long_only)
    )
    used[np.argsort(np.where(used, np.inf, marginal))[: SPARE_STOCKS + used.sum() // 2]] = True
    reach = 0.3 * tail + 2 * np.count_nonzero(guess[stocks]) + 20
    in_tail = rank < tail - reach
    undecided = np.abs(rank - tail) <= reach
    while True:
        linear = linear_part(mandate, stocks[used], guess[stocks[used]])
        solution = _solve_dual(
            losses[undecided][:, used] / unit,
            (in_tail @ losses)[used] / unit,
            tail - in_tail.sum(),
            linear,
            linear.cost * tail / unit,
        )
        if solution is None:
            if used.all():
                return None
            used[:] = True
            continue
        weights = np.zeros(stocks.size)
        weights[used] = solution.weights
        beyond = losses @ weights / unit - solution.var
        misplaced = ~undecided & np.where(in_tail, beyond < -1e-9, beyond > 1e-9)
        shares = in_tail * 1.0
        shares[undecided] = solution.shares
        charges = whole.cost * tail / unit + solution.row_duals @ whole.rows
        # To hold a stock that is not held now is also to buy it.
        charges = charges[: stocks.size] + np.bincount(whole.kink_stock, charges[stocks.size :], stocks.size)
        reduced = shares @ losses / unit + charges - solution.budget_dual
        missed = ~used & (reduced < -1e-9 * tail)
        if not (misplaced.any() or missed.any()):
            return np.bincount(stocks, weights, guess.size).astype(float)
        # Those that came near to being wrong this time would often be wrong the next.
        misplaced[np.argsort(np.abs(beyond))[: int(reach)]] = True
        missed[np.argsort(np.where(used, np.inf, reduced))[:SPARE_STOCKS]] = True
        in_tail &= ~misplaced
        undecided |= misplaced
        used |= missed


def _solve_dual(losses: Floats, certain: Floats, places: float, linear: LinearPart, cost: Floats) -> _Solution | None:
    """The dual has a row for each stock, not each scenario, and is far faster.

    `losses` compete for so many `places` in the tail, and `certain` is the sum of those that have one.
    """
    size = linear.lower.size
    count = len(losses)
    capped, floored, is_free = np.isfinite(linear.upper), linear.lower != 0, linear.lower < 0
    rows, bounds = linear.with_kinks()
    rows = np.vstack([rows, np.eye(size)[capped], -np.eye(size)[floored]])
    bounds = np.r_[bounds, linear.upper[capped], -linear.lower[floored]]
    padding = ((0, size - linear.stocks), (0, 0))
    by_variable = np.hstack([np.pad(losses.T, padding), rows.T, -np.pad(linear.funding[:, None], padding)])
    prices = cost + np.pad(certain, padding[0])
    # The unknowns are each undecided scenario's share of the tail, a dual for each limit, and the budget's dual.
    found = optimize.linprog(
        np.r_[np.zeros(count), bounds, -linear.budget],
        A_ub=-by_variable[~is_free],
        b_ub=prices[~is_free],
        A_eq=np.vstack([np.r_[np.ones(count), np.zeros(bounds.size + 1)], -by_variable[is_free]]),
        b_eq=np.r_[places, prices[is_free]],
        bounds=np.repeat([[0, 1], [0, np.inf], [-np.inf, np.inf]], [count, bounds.size, 1], axis=0),
        options={"presolve": False},
    )
    if not found.success:
        return None
    x = np.empty(size)
    x[~is_free], x[is_free] = -found.ineqlin.marginals, -found.eqlin.marginals[1:]
    var, row_duals = -float(found.eqlin.marginals[0]), found.x[count : count + linear.bounds.size]
    return _Solution(x[: linear.stocks], var, found.x[:count], row_duals, float(found.x[-1]))
