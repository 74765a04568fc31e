"""The exact least CVaR on scenarios under linear limits (Rockafellar and Uryasev 2000)."""

import numpy as np
from scipy import optimize

from cvarport.allocation.linear import LinearPart, linear_part
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.risk.sample import tail_size


def least_cvar_weights(
    losses: Floats, confidence: float, mandate: Mandate, stocks: Ints, guess: Floats
) -> Floats | None:
    """None if the limits cannot be met with these stocks. A good `guess` saves time and does not change the answer.

    Only scenarios near the VaR enter the program; the rest are taken to be in or out of the tail. That is a lower
    bound, so once the solution bears out what was taken, it is exact.
    """
    linear = linear_part(mandate, stocks)
    tail = tail_size(len(losses), confidence)
    unit = (losses @ guess).std()
    losses = losses[:, stocks] / unit
    reach = 0.3 * tail + stocks.size + 20
    rank = np.argsort(np.argsort(-losses @ guess[stocks]))
    in_tail = rank < tail - reach
    undecided = np.abs(rank - tail) <= reach
    while (solution := _solve_dual(losses, tail, in_tail, undecided, linear, linear.cost / unit)) is not None:
        chosen, var = solution
        beyond = losses @ chosen - var
        misplaced = ~undecided & np.where(in_tail, beyond < -1e-9, beyond > 1e-9)
        if not misplaced.any():
            weights = np.zeros(guess.size)
            weights[stocks] = chosen
            return weights
        in_tail &= ~misplaced
        undecided |= misplaced
    return None


def _solve_dual(
    losses: Floats, tail: float, in_tail: Mask, undecided: Mask, linear: LinearPart, cost: Floats
) -> tuple[Floats, float] | None:
    """The weights and the VaR. The dual has a row for each stock, not each scenario, and is far faster."""
    size = linear.lower.size
    count = int(undecided.sum())
    capped = linear.upper < linear.budget
    floored = linear.lower > 0
    rows = np.vstack([linear.rows, np.eye(size)[capped], -np.eye(size)[floored]])
    bounds = np.r_[linear.bounds, linear.upper[capped], -linear.lower[floored]]
    padding = ((0, size - linear.stocks), (0, 0))
    by_variable = np.hstack(
        [np.pad(losses[undecided].T, padding), rows.T, -np.pad(np.ones((linear.stocks, 1)), padding)]
    )
    # The unknowns are each undecided scenario's share of the tail, a dual for each limit, and the budget's dual.
    found = optimize.linprog(
        np.r_[np.zeros(count), bounds, -linear.budget],
        A_ub=-by_variable,
        b_ub=tail * cost + np.pad(losses[in_tail].sum(axis=0), padding[0]),
        A_eq=np.r_[np.ones(count), np.zeros(bounds.size + 1)][None],
        b_eq=[tail - in_tail.sum()],
        bounds=np.repeat([[0, 1], [0, np.inf], [-np.inf, np.inf]], [count, bounds.size, 1], axis=0),
        options={"presolve": False},
    )
    return (-found.ineqlin.marginals[: linear.stocks], -float(found.eqlin.marginals[0])) if found.success else None
