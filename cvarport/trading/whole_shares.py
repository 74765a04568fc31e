"""From target weights to whole-share orders that the cash can pay for."""

import numpy as np

from cvarport.books.cost import Cost
from cvarport.errors import InfeasibleError
from cvarport.numerics.arrays import Floats, Mask

ROUNDS = 3
LEAST_PAYING = 0.01


def whole_shares(
    weights: Floats, now: Floats, prices: Floats, cash: float, cost: Cost, least: Floats | float = 0.0
) -> Floats:
    """The shares to hold: as near to `weights` as whole shares allow, leaving no negative cash if they can.

    An order worth under `least`, or its own brokerage, is not placed unless it closes the position. A fraction of a
    unit is kept until then.
    """
    fraction = now % 1

    def too_small(target: Floats) -> Mask:
        sizes = np.abs(target - now) * prices
        return np.asarray((sizes > 0) & ((sizes <= cost.minimum) | (sizes < least)))

    def shares_for(budget: float, is_rounded: bool = True) -> Floats:
        whole = weights * budget / prices - fraction
        whole = np.floor(whole + 1e-6) if is_rounded else whole
        target = np.where(whole >= 0, now + (whole - np.floor(now)), 0.0)
        return np.where(too_small(target) & (weights > 0), now, target)

    def cash_left(target: Floats) -> float:
        orders = (target - now) * prices
        return float(cash - orders.sum() - cost.of(orders).sum())

    value = float(now @ prices) + cash
    # Stocks that get no order pay none of the costs, so the others must give up more.
    paying = max(float(weights @ np.isfinite(least + 0 * weights)), LEAST_PAYING)
    budget = value
    for _ in range(ROUNDS):
        budget = float(np.clip(budget + cash_left(shares_for(budget, is_rounded=False)) / paying, 0.0, value))
    target = first = shares_for(budget)
    while cash_left(target) < 0:
        if budget == 0 and cash >= 0 and cash_left(first) + first @ prices < 0:
            raise InfeasibleError(f"Brokerage on these orders would cost more than the ${value:,.2f} invested.")
        if budget == 0:
            return first
        budget = max(0.0, budget + min(cash_left(target) / paying, -1e-5 * value))
        target = shares_for(budget)

    # The spare cash rounds up the positions that are furthest below their targets.
    shortfall = weights * budget - target * prices
    for stock in np.argsort(-shortfall, kind="stable"):
        more = target + (np.arange(target.size) == stock)
        if (
            shortfall[stock] > prices[stock] / 2
            and (target[stock] or not fraction[stock])
            and not too_small(more)[stock]
            and cash_left(more) >= 0
        ):
            target = more
    return target
