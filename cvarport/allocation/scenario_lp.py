"""The exact least CVaR on scenarios under linear limits (Rockafellar and Uryasev 2000)."""

import numpy as np
from scipy import optimize

from cvarport.allocation.landscapes import Sampled
from cvarport.allocation.linear import LinearPart, linear_part
from cvarport.allocation.mandate import Mandate
from cvarport.arrays import Floats, Ints, Mask


def least_cvar_weights(landscape: Sampled, mandate: Mandate, held: Ints, guess: Floats) -> Floats | None:
    """None if the limits cannot be met with these stocks. A good `guess` saves time and does not change the answer.

    Only scenarios near the VaR enter the program; the rest are taken to be in or out of the tail. That is a lower
    bound, so once the solution bears out what was taken, it is exact.
    """
    linear, tail = linear_part(mandate, held), landscape.tail
    losses = landscape.losses[:, held] / (landscape.losses @ guess).std()
    cost = linear.cost / (landscape.losses @ guess).std()
    reach = 0.3 * tail + held.size + 20
    rank = np.argsort(np.argsort(-losses @ guess[held]))
    inside, open_ = rank < tail - reach, np.abs(rank - tail) <= reach
    while (solution := _solve_dual(losses, tail, inside, open_, linear, cost)) is not None:
        chosen, level = solution
        beyond = losses @ chosen - level
        wrong = ~open_ & np.where(inside, beyond < -1e-9, beyond > 1e-9)
        if not wrong.any():
            weights = np.zeros(guess.size)
            weights[held] = chosen
            return weights
        inside, open_ = inside & ~wrong, open_ | wrong
    return None


def _solve_dual(
    losses: Floats, tail: float, inside: Mask, open_: Mask, linear: LinearPart, cost: Floats
) -> tuple[Floats, float] | None:
    """The weights and the VaR. The dual has a row for each stock, not each scenario, and is far faster."""
    size, count = linear.lower.size, int(open_.sum())
    each = np.eye(size)
    rows = np.vstack([linear.rows, each[linear.upper < 1], -each[linear.lower > 0]])
    bounds = np.r_[linear.bounds, linear.upper[linear.upper < 1], -linear.lower[linear.lower > 0]]
    padding = ((0, size - linear.stocks), (0, 0))
    by_variable = np.hstack([np.pad(losses[open_].T, padding), rows.T, -np.pad(np.ones((linear.stocks, 1)), padding)])
    # The unknowns are each open scenario's share of the tail, a price for each limit, and the budget's price.
    found = optimize.linprog(
        np.r_[np.zeros(count), bounds, -1.0],
        A_ub=-by_variable,
        b_ub=tail * cost + np.pad(losses[inside].sum(axis=0), padding[0]),
        A_eq=np.r_[np.ones(count), np.zeros(bounds.size + 1)][None],
        b_eq=[tail - inside.sum()],
        bounds=np.repeat([[0, 1], [0, np.inf], [-np.inf, np.inf]], [count, bounds.size, 1], axis=0),
        options={"presolve": False},
    )
    return (-found.ineqlin.marginals[: linear.stocks], -float(found.eqlin.marginals[0])) if found.success else None
