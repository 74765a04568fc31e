"""From target weights to whole-share orders that the cash can pay for."""

from dataclasses import dataclass

import numpy as np

from cvarport.errors import InfeasibleError
from cvarport.numerics.arrays import Floats, Mask

# ASX's least marketable parcel, for a stock that is not yet held.
FIRST_PARCEL = 500.0


@dataclass(frozen=True)
class Brokerage:
    """Each order costs `rate` of its value, and at least `minimum` dollars."""

    rate: float = 0.0
    minimum: float = 0.0

    def on(self, values: Floats) -> Floats:
        return np.where(values != 0, np.maximum(self.rate * np.abs(values), self.minimum), 0.0)


def cash_after(now: Floats, target: Floats, prices: Floats, cash: float, brokerage: Brokerage) -> float:
    values = (target - now) * prices
    return float(cash - values.sum() - brokerage.on(values).sum())


def whole_shares(
    weights: Floats, now: Floats, prices: Floats, cash: float, brokerage: Brokerage, least: Floats | float = 0.0
) -> Floats:
    """The shares to hold: as near to `weights` as whole shares allow, leaving no negative cash.

    An order worth under `least`, or its own brokerage, is not placed unless it closes the position.
    """

    def too_small(target: Floats) -> Mask:
        sizes = np.abs(target - now) * prices
        return np.asarray((sizes > 0) & ((sizes <= brokerage.minimum) | (sizes < least)))

    def rounded_down(budget: float) -> Floats:
        target = np.floor(weights * budget / prices + 1e-6)
        return np.where(too_small(target) & (weights > 0), now, target)

    value = float(now @ prices) + cash
    budget = max(0.0, value - float(brokerage.on((rounded_down(value) - now) * prices).sum()))
    while (left := cash_after(now, target := rounded_down(budget), prices, cash, brokerage)) < 0:
        if budget == 0:
            raise InfeasibleError(f"Brokerage on these orders would cost more than the ${value:,.2f} invested.")
        budget = max(0.0, budget + min(left, -1e-5 * value))
    # The spare cash rounds up the positions that are furthest below their targets.
    shortfall = weights * budget - target * prices
    for stock in np.argsort(-shortfall, kind="stable"):
        more = target + (np.arange(target.size) == stock)
        worthwhile = not too_small(more)[stock]
        if shortfall[stock] > prices[stock] / 2 and worthwhile and cash_after(now, more, prices, cash, brokerage) >= 0:
            target = more
    return target
