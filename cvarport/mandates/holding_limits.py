"""Limits on what is held: how many stocks, how large a position, and how much is traded."""

import numpy as np

from cvarport.errors import DataError
from cvarport.mandates.fund import Fund
from cvarport.mandates.limit import Level, Limit, Measured
from cvarport.mandates.terms import Side, Terms
from cvarport.numerics.arrays import Floats
from cvarport.settings import flag


class MaxHoldings(Limit):
    setting = "max_holdings"
    measure = "count"

    def terms(self, fund: Fund) -> Terms:
        return Terms(most_holdings=int(self.bound))

    def levels(self, held: Measured) -> list[Level]:
        return [Level(self, "holdings", int(np.count_nonzero(held.weights)), self.bound, Side.MOST)]

    def __str__(self) -> str:
        return f"{flag(self.setting)} {self.bound}"


class MinPosition(Limit):
    setting = "min_position"

    def terms(self, fund: Fund) -> Terms:
        return Terms(least_position=self.bound)

    def levels(self, held: Measured) -> list[Level]:
        return self.of_stocks(held.fund, held.weights > 0, held.weights, self.bound, Side.LEAST)


class MaxTurnover(Limit):
    """Half the sum of the buys and the sells. A first portfolio, with no book before it, has none."""

    setting = "max_turnover"

    def terms(self, fund: Fund) -> Terms:
        return Terms(most_turnover=self.bound if fund.book else None)

    def levels(self, held: Measured) -> list[Level]:
        if held.fund.book is None:
            return []
        turnover = (np.abs(held.orders).sum() - held.fund.forced_cash) / 2
        return [Level(self, "turnover", float(turnover), self.bound, Side.MOST)]


class DaysOfTurnover(Limit):
    """The bound is a multiple of each stock's average daily turnover."""

    def dollars(self, fund: Fund) -> Floats:
        if not fund.value:
            raise DataError(
                f"{flag(self.setting)} needs the portfolio's size: --portfolio-value, --holdings or --cash."
            )
        return self.bound * fund.daily_turnovers(flag(self.setting))

    def __str__(self) -> str:
        return f"{flag(self.setting)} {self.bound:g}"


class MaxAdv(DaysOfTurnover):
    setting = "max_adv"

    def terms(self, fund: Fund) -> Terms:
        return Terms(most_weight=self.dollars(fund) / (fund.value or 1.0))

    def levels(self, held: Measured) -> list[Level]:
        every = np.ones(held.weights.size, dtype=bool)
        return self.of_stocks(held.fund, every, held.weights, self.dollars(held.fund) / held.value, Side.MOST)


class MaxOrderAdv(DaysOfTurnover):
    setting = "max_order_adv"

    def terms(self, fund: Fund) -> Terms:
        return Terms(most_order=self.dollars(fund) / (fund.value or 1.0))

    def levels(self, held: Measured) -> list[Level]:
        fund = held.fund
        most = self.dollars(fund) / (fund.value or 1.0)
        buys = self.of_stocks(fund, fund.is_tradable, held.orders, most, Side.MOST)
        return buys + self.of_stocks(fund, fund.is_tradable & (fund.current > most), held.orders, -most, Side.LEAST)
