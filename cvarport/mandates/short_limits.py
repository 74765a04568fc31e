"""Limits on shorts, and on the longs and shorts together."""

import numpy as np

from cvarport.mandates.fund import Fund
from cvarport.mandates.limit import Level, Limit, Measured
from cvarport.mandates.terms import Side, Terms


class MaxShort(Limit):
    """A ceiling on the short in each stock. Above zero, it is also what lets a search go short."""

    setting = "max_short"

    def terms(self, fund: Fund) -> Terms:
        return Terms(least_weight=np.where(fund.is_stock, -self.bound, -np.inf))

    def levels(self, held: Measured) -> list[Level]:
        return self.of_stocks(held.fund, held.fund.is_stock & (held.weights < 0), -held.weights, self.bound, Side.MOST)


class MaxGross(Limit):
    """A ceiling on longs plus shorts. Futures count, options count by their deltas, and foreign cash does not."""

    setting = "max_gross"

    @property
    def needs_every_line(self) -> bool:
        return True

    def terms(self, fund: Fund) -> Terms:
        # A search counts each option at its weight, which it cannot change. What is left may be below zero.
        beyond_weights = float(np.abs(fund.current) @ (np.abs(fund.leverages) - 1))
        return Terms(most_gross=self.bound - beyond_weights)

    def levels(self, held: Measured) -> list[Level]:
        gross = float(np.abs(held.weights * held.fund.leverages)[held.fund.in_gross].sum())
        return [Level(self, "gross exposure", gross, self.bound, Side.MOST)]


class LongOnly(Limit):
    """Unless shorts are allowed, a rebalance buys back those that are held."""

    setting = "max_short"
    is_default = True
    drifts = False

    def terms(self, fund: Fund) -> Terms:
        return Terms(least_weight=np.where(fund.is_stock, self.bound, -np.inf))

    def levels(self, held: Measured) -> list[Level]:
        return self.of_stocks(held.fund, held.fund.is_stock & (held.weights < 0), held.weights, self.bound, Side.LEAST)

    def __str__(self) -> str:
        return "long only"
