"""Limits on what is held: how many stocks, and how large a position."""

import numpy as np

from cvarport.errors import DataError
from cvarport.mandates.fund import Fund
from cvarport.mandates.limit import Level, Limit, Measured
from cvarport.mandates.terms import Side, Terms
from cvarport.numerics.arrays import Floats
from cvarport.settings import flag


class MaxHoldings(Limit):
    """A ceiling on the number of stocks held."""

    setting = "max_holdings"
    measure = "count"
    drifts = False

    def terms(self, fund: Fund) -> Terms:
        return Terms(most_holdings=int(self.bound))

    def levels(self, held: Measured) -> list[Level]:
        return [Level(self, "holdings", held.fund.holdings(held.weights), self.bound, Side.MOST)]

    def __str__(self) -> str:
        return f"{flag(self.setting)} {self.bound:g}"


class MinPosition(Limit):
    """The least weight, long or short, of a stock that is held at all."""

    setting = "min_position"

    @property
    def is_floor(self) -> bool:
        return True

    def terms(self, fund: Fund) -> Terms:
        return Terms(least_position=self.bound)

    def levels(self, held: Measured) -> list[Level]:
        is_held = held.fund.is_stock & (held.weights != 0)
        return self.of_stocks(held.fund, is_held, np.abs(held.weights), self.bound, Side.LEAST)


class DaysOfTurnover(Limit):
    """The base of limits whose bound is a multiple of each stock's average daily turnover."""

    def dollars(self, fund: Fund) -> Floats:
        """The bound for each instrument, in dollars."""
        if not fund.value:
            raise DataError(
                f"{flag(self.setting)} needs the portfolio's size: --portfolio-value, --holdings or --cash."
            )
        return self.bound * fund.daily_turnovers(flag(self.setting))

    def __str__(self) -> str:
        return f"{flag(self.setting)} {self.bound:g}"


class MaxAdv(DaysOfTurnover):
    """A ceiling on each position, long or short, in days of its stock's turnover."""

    setting = "max_adv"

    def terms(self, fund: Fund) -> Terms:
        most = self.dollars(fund) / fund.value_or_one
        return Terms(least_weight=-most, most_weight=most)

    def levels(self, held: Measured) -> list[Level]:
        return self.of_stocks(
            held.fund, held.fund.is_stock, np.abs(held.weights), self.dollars(held.fund) / held.value, Side.MOST
        )
