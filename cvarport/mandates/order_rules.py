"""Limits on the orders: how much is traded, which way, and in which stocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cvarport.errors import DataError
from cvarport.mandates.fund import Fund
from cvarport.mandates.holding_limits import DaysOfTurnover
from cvarport.mandates.limit import Level, Limit, Measured
from cvarport.mandates.settings import Limits
from cvarport.mandates.terms import Side, Terms
from cvarport.market.tickers import normalise_ticker
from cvarport.numerics.arrays import Mask
from cvarport.settings import flag, suggestion


class OrderRule(Limit):
    """The base of limits on the orders, and not on what is held."""

    is_order_rule = True
    drifts = False


class MaxTurnover(OrderRule):
    """A ceiling on half the buys and sells, less any that invest or raise a flow.

    With no book before it, a portfolio has no turnover.
    """

    setting = "max_turnover"

    def terms(self, fund: Fund) -> Terms:
        return Terms(most_turnover=self.bound) if fund.book else Terms()

    def levels(self, held: Measured) -> list[Level]:
        if held.fund.book is None:
            return []
        fund = held.fund.with_costs_of_withdrawal(held.costs, self.bound)
        turnover = (np.abs(held.orders).sum() - fund.flow_in(held.fund.invested(held.orders))) / 2
        return [Level(self, "turnover", float(turnover), self.bound, Side.MOST)]


class MaxOrderAdv(OrderRule, DaysOfTurnover):
    """A ceiling on each order, in days of its stock's turnover."""

    setting = "max_order_adv"

    def terms(self, fund: Fund) -> Terms:
        most = self.dollars(fund) / fund.value_or_one
        return Terms(most_buy=most, most_sale=most)

    def levels(self, held: Measured) -> list[Level]:
        fund = held.fund
        most = self.dollars(fund) / fund.value_or_one
        buys = self.of_stocks(fund, fund.is_eligible, held.orders, most, Side.MOST)
        can_pass = fund.is_eligible & ((fund.current > most) | (held.weights < 0))
        return buys + self.of_stocks(fund, can_pass, held.orders, -most, Side.LEAST)


class BuyOnly(OrderRule):
    """Nothing may be sold."""

    setting = "buy_only"
    is_adjustable = False

    @classmethod
    def stated(cls, value: Any, settings: Limits, fund: Fund) -> list[Limit]:
        return [cls(0.0)]

    def terms(self, fund: Fund) -> Terms:
        return Terms(most_sale=0.0)

    def levels(self, held: Measured) -> list[Level]:
        return [Level(self, "sales", float(np.maximum(-held.orders, 0.0).sum()), 0.0, Side.MOST)]

    def __str__(self) -> str:
        return flag(self.setting)


@dataclass(frozen=True)
class NoTrade(OrderRule):
    """One stock that may be neither bought nor sold."""

    setting = "no_trade"
    is_adjustable = False

    name: str

    @classmethod
    def stated(cls, value: tuple[str, ...], settings: Limits, fund: Fund) -> list[Limit]:
        others = [line.ticker for line in fund.book.others] if fund.book else []
        known = [*map(normalise_ticker, fund.tickers), *fund.universe, *others]
        for name in value:
            if name not in known:
                hint = suggestion(name, known)
                raise DataError(f"{flag(cls.setting)} names {name}, which is not among the stocks.{hint}")
        return [cls(0.0, name) for name in dict.fromkeys(value)]

    def _is_named(self, fund: Fund) -> Mask:
        return np.array([normalise_ticker(ticker) == self.name for ticker in fund.tickers])

    def terms(self, fund: Fund) -> Terms:
        most = np.where(self._is_named(fund), 0.0, np.inf)
        return Terms(most_buy=most, most_sale=most)

    def levels(self, held: Measured) -> list[Level]:
        return self.of_stocks(held.fund, self._is_named(held.fund), np.abs(held.orders), 0.0, Side.MOST)

    def __str__(self) -> str:
        return f"{flag(self.setting)} {self.name}"
