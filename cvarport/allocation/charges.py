"""What the costs of trading and of shorts add to an objective, as a function of the weights."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cvarport.mandates.mandate import Mandate
from cvarport.market.returns import DAYS_A_YEAR, MONTH_DAYS
from cvarport.numerics.arrays import Floats

# Where trading is free, the cheapest orders are the fewest dollars. This much brokerage says so.
LEAST_BROKERAGE = 1e-5
# The change in a weight at which stocks' impacts are compared.
TYPICAL_ORDER = 0.01


@dataclass(frozen=True, eq=False)
class Charges:
    """The costs that a search adds to its objective. Each array has a figure for each instrument.

    Attributes
    ----------
    current : the weights before trading.
    brokerage : what a change of one in a weight adds.
    impact : a change in a weight adds this times its power of 1.5.
    borrow : what a short of the whole value adds. Like an order's cost, its fee is weighed once a month.
    """

    current: Floats
    brokerage: Floats
    impact: Floats
    borrow: Floats

    @classmethod
    def of(cls, mandate: Mandate) -> Self:
        """The mandate's costs, at its cost weight. Without a book nothing is traded."""
        fund, cost = mandate.fund, mandate.cost
        cost_weight = cost.weight if fund.book else 0.0
        on_orders = np.full(len(fund.tickers), cost_weight)
        return cls(
            fund.current,
            brokerage=on_orders * cost.rate,
            impact=on_orders * math.sqrt(fund.value or 0.0) * cost.steepness,
            borrow=fund.is_stock * (cost.weight * cost.borrow * MONTH_DAYS / DAYS_A_YEAR),
        )

    @classmethod
    def of_orders_alone(cls, mandate: Mandate, price: float) -> Self:
        """The orders' true costs, scaled so that trading the whole value in typical orders would add this `price`."""
        true = cls.of(replace(mandate, cost=replace(mandate.cost, weight=1.0, borrow=0.0)))
        brokerage = np.maximum(true.brokerage, LEAST_BROKERAGE)
        scale = price / np.mean(brokerage + true.impact * math.sqrt(TYPICAL_ORDER))
        return cls(true.current, scale * brokerage, scale * true.impact, true.borrow)

    @cached_property
    def weighs_impact(self) -> bool:
        return bool(self.impact.any())

    @cached_property
    def weighs_orders(self) -> bool:
        return bool(self.brokerage.any()) or self.weighs_impact

    def total(self, weights: Floats) -> Floats:
        """All the charges of one portfolio, or of each row."""
        charge = self.of_shorts(weights)
        if self.weighs_orders:
            charge = charge + np.abs(weights - self.current) @ self.brokerage
        if self.weighs_impact:
            charge = charge + self.of_impact(weights)
        return charge

    def of_shorts(self, weights: Floats) -> Floats:
        return np.asarray(np.maximum(-weights, 0.0) @ self.borrow)

    def marginal_impact(self, moves: Floats) -> Floats:
        """What a little more of each of these changes in weight would add."""
        return np.asarray(1.5 * self.impact * np.sqrt(np.abs(moves)))

    def of_impact(self, weights: Floats) -> Floats:
        moves = np.abs(weights - self.current)
        return np.asarray((moves * np.sqrt(moves)) @ self.impact)
