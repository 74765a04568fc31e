"""From planned weights to orders in whole shares: the best of rounding, mending, and doing nothing."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from cvarport.allocation.measure import Portfolio
from cvarport.allocation.region import Region
from cvarport.books.book import Book
from cvarport.books.trade import Trade
from cvarport.mandates.limit import TOLERANCE
from cvarport.mandates.mandate import Mandate
from cvarport.market.currencies import HOME
from cvarport.numerics.arrays import Floats
from cvarport.trading.mending import Mending
from cvarport.trading.whole_shares import rounded

# ASX's least marketable parcel, for a stock that is not yet held.
FIRST_PARCEL = 500.0
# The rest are judgements, which trade time against how near the orders come to their plan.
# Tries at mending with the plan's own kinds of order, and then with a choice of them.
MENDINGS = 4
# After this many tries, passing only our own cap is not worth another.
MENDINGS_FOR_DEFAULT = 2
# Cash meets most limits, but is no answer. This is the most of the value that may be left idle for their sake.
MOST_IDLE = 0.25
# More idle cash than this share of the value is worth another try, and a word.
IDLE_CASH = 0.02
# Whole shares may add this much, and a share of the dearest stock, to a breach that the plan has.
ROUNDING_ALLOWANCE = 1e-4
A_CENT = 0.01

# Why orders differ from the target: the rest would not be worth its cost, or a second run would undo it.
Restraint = Literal["cost", "reversal"]


class Decision(NamedTuple):
    """What was decided for a book.

    The `target` is the best portfolio in the `region`, and the `trade` is the orders for the `planned` weights.
    """

    region: Region
    target: Portfolio
    planned: Floats
    trade: Trade
    restraint: Restraint | None = None


def with_least_orders(mandate: Mandate, min_order: float, currency: str | None) -> Mandate:
    """The mandate with the least size of an order, and of a first purchase.

    A marketable parcel is in Australian dollars, so it applies only to a study in those.
    """
    first_parcel = FIRST_PARCEL if currency in (None, HOME) else 0.0
    return replace(mandate, min_order=min_order, first_parcel=first_parcel)


def coarseness(mandate: Mandate) -> float:
    """The weight of one share of the dearest stock."""
    book = mandate.fund.held_book
    return float(book.prices[mandate.fund.is_eligible].max(initial=0.0) / book.value)


def users_limits(mandate: Mandate, target: Floats, allowance: float = 0.0) -> Region:
    """The region of the user's own limits, with no headroom, and widened to the `target` where that breaks them."""
    region = Region.of(replace(mandate.without_defaults(), headroom=0.0))
    return region.widened_to(target, mandate.fund.yardstick, allowance)


class Faults(NamedTuple):
    """Where orders fall short of their plan. They compare as tuples, so the first matters most.

    Attributes
    ----------
    unraised, unpaid : dollars that the cash is short of a withdrawal or the buffer, before the costs and after them.
    breach, past_default : how far the user's limits, and our own, are passed, as the sum of shares of their bounds.
    idle : the share of the value that is left in cash, if that is much more than was planned.
    """

    breaks_rules: bool = False
    unraised: float = 0.0
    is_mostly_idle: bool = False
    breach: float = 0.0
    unpaid: float = 0.0
    idle: float = 0.0
    past_default: float = 0.0


@dataclass(frozen=True, eq=False)
class WholeShares:
    """Orders for the `planned` weights. They keep to every limit that the `target` meets, and to others about as well.

    Our own cap on risk shares holds as far as the plan keeps to it, and may be passed by the share `cap_tolerance`.
    """

    mandate: Mandate
    target: Floats
    planned: Floats
    cap_tolerance: float = 0.0

    @property
    def book(self) -> Book:
        return self.mandate.fund.held_book

    @property
    def no_orders(self) -> Trade:
        return Trade(self.book, np.zeros(self.planned.size), self.mandate.cost)

    def trade(self, is_thorough: bool = True) -> Trade:
        """The orders with the least faults.

        Unless it `is_thorough`, no stock gets another kind of order than the plan gives it.
        """
        first = rounded(self.planned, self.mandate)
        tried = {first: self.faults(first)}
        if any(tried[first]):
            tried |= self._mended(first, may_choose=False)
        # Our own cap alone is not worth the time that choosing takes.
        if is_thorough and any(min(tried.values())._replace(past_default=0.0)):
            tried |= self._mended(first, may_choose=True)
        if any(min(tried.values())):
            nothing = self.no_orders
            tried[nothing] = self.faults(nothing)
        return min(tried, key=tried.__getitem__)

    def faults(self, trade: Trade) -> Faults:
        """Where these orders fall short, by each limit's own arithmetic. An order is too large even by one share."""
        after, fund, terms = trade.after, self.mandate.fund, self.mandate.terms
        missed = self._limits.missed(after.weights, fund.yardstick, after.value)
        of_rules = [level for level in missed if level.limit.is_order_rule]
        changes = trade.values / self.book.value
        idle = fund.invested(self.planned - after.weights)
        notable_idle = idle if idle > IDLE_CASH else 0.0
        past_default = self._defaults.missed(after.weights, fund.yardstick, after.value)
        unpaid = max(round(self._least_cash(trade) - after.cash, 6), 0.0)
        return Faults(
            breaks_rules=bool(of_rules or np.any(changes > terms.most_buy) or np.any(-changes > terms.most_sale)),
            unraised=max(unpaid - float(trade.costs.sum()) - A_CENT, 0.0),
            is_mostly_idle=idle > MOST_IDLE,
            breach=sum(level.relative_miss for level in missed if not level.limit.is_order_rule),
            unpaid=unpaid,
            idle=notable_idle,
            past_default=sum(level.relative_miss for level in past_default),
        )

    def _mended(self, first: Trade, may_choose: bool) -> dict[Trade, Faults]:
        """Tries at mending the `first` orders, each with its faults.

        Each try learns the costs, and where the curved limits lie, from the one before.
        """
        tried: dict[Trade, Faults] = {}
        costs, near = float(first.costs.sum()), self.planned
        for _ in range(MENDINGS):
            trade = Mending(self.planned, self._limits, self._defaults, costs, near, may_choose).trade()
            if trade is None:
                break
            faults = self.faults(trade)
            is_stuck = faults in tried.values()
            tried[trade] = faults
            left = faults._replace(is_mostly_idle=False, idle=0.0)
            if may_choose or len(tried) >= MENDINGS_FOR_DEFAULT:
                left = left._replace(past_default=0.0)
            if is_stuck or not any(left):
                break
            spent = float(trade.costs.sum())
            costs = spent + max(spent - costs, 0.0) + A_CENT
            near = trade.after.weights if trade.after.weights.any() else near
        return tried

    def _least_cash(self, trade: Trade) -> float:
        """The dollars that the orders must leave in cash."""
        fund, value = self.mandate.fund, self.book.value
        wanted = fund.investable - self.mandate.budget
        planned = fund.investable - fund.invested(self.target)
        if planned > wanted - TOLERANCE:
            return round(wanted, 12) * value
        # The rules for orders cannot raise all the cash, so the costs and rounding come out of what they do raise.
        least = (planned - self._allowance) * value - float(trade.costs.sum())
        if planned > -TOLERANCE:  # a plan that does not borrow must not do so by rounding
            return max(least, 0.0)
        return least

    @cached_property
    def _allowance(self) -> float:
        """The weight by which whole shares may add to a breach that the plan has."""
        return ROUNDING_ALLOWANCE + coarseness(self.mandate)

    @cached_property
    def _limits(self) -> Region:
        """The user's limits, widened to the target. The costs shrink the book, and so move a breach too."""
        costs = self.mandate.cost_of(self.planned)
        return users_limits(self.mandate, self.target, self._allowance + costs / self.book.value)

    @cached_property
    def _defaults(self) -> Region:
        """Our own limits, widened to the plan."""
        defaults = (limit for limit in self.mandate.limits if limit.is_default)
        limits = tuple(limit.loosened(self.cap_tolerance * limit.bound) for limit in defaults)
        region = Region.of(replace(self.mandate, limits=limits, headroom=0.0))
        region = region.widened_to(self.planned, self.mandate.fund.yardstick, self._allowance)
        return replace(region, terms=region.terms.lifted_for(self.mandate.frozen, region.tickers))
