"""From a target to orders that a broker takes."""

from dataclasses import dataclass, replace

import numpy as np

from cvarport.allocation.measure import Portfolio, measured
from cvarport.allocation.objectives import Objective
from cvarport.allocation.portfolios import nearby
from cvarport.books.book import Book
from cvarport.books.cost import Cost
from cvarport.books.trade import Trade
from cvarport.mandates.holding_limits import MaxTurnover
from cvarport.mandates.limit import TOLERANCE, Limit
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk
from cvarport.trading.mending import broken_by, mended
from cvarport.trading.whole_shares import whole_shares

# ASX's least marketable parcel, for a stock that is not yet held.
FIRST_PARCEL = 500.0
ROUNDS = 10
# A change in weight within the search's own tolerance.
NO_ORDER = 3e-7
# Room for costs and for rounding down, so that an order planned at the least size is not placed just under it.
MARGIN = 1.02
# Cash meets any cap on risk shares, but is no answer. These are the most of the value that mending may leave idle.
MOST_IDLE = 0.25
MOST_IDLE_FOR_DEFAULT = 0.015


@dataclass(frozen=True, eq=False)
class OrderPlanner:
    """`least` is each stock's least order in dollars. The `objective`, on `risk`, places what small orders leave."""

    mandate: Mandate
    risk: Risk
    objective: Objective
    least: Floats

    @property
    def book(self) -> Book:
        assert self.mandate.fund.book
        return self.mandate.fund.book

    def trade(self, target: Floats) -> Trade:
        """Orders that come near the target and, if any are found that do, meet every limit that it meets."""
        return self.in_whole_shares(self._without_small_orders(target), self.measured(target))

    def part_way(self, target: Floats, share: float) -> Portfolio:
        """The best for this share of the target's turnover; if none meets the limits, that share of each order."""
        now = self.book.weights
        start = now + share * (target - now)
        turnover = MaxTurnover(float(np.abs(start - now).sum() / 2))
        mandate = replace(self.mandate, limits=(*self.mandate.limits, turnover), cost=Cost())
        found = nearby(self.objective, self.risk, mandate, start)
        return self.measured(start) if found.broken else found

    def measured(self, weights: Floats) -> Portfolio:
        """Cash is no breach."""
        return measured(self.risk, weights, replace(self.mandate, budget=float(weights.sum())))

    def in_whole_shares(self, target: Floats, planned: Portfolio) -> Trade:
        """It keeps to every limit that the `planned` portfolio meets."""
        rounded = self._rounded(target)
        out_of_reach = {level.limit for level in planned.broken}
        reachable = self.mandate.keeping(lambda limit: limit not in out_of_reach)
        if planned.invested > reachable.budget + TOLERANCE:  # part of the way, the cash buffer is not yet all there
            reachable = replace(reachable, budget=planned.invested)
        # The default cap is worth keeping to, but never at the price of a limit that the user set.
        attempts = {reachable.limits: MOST_IDLE_FOR_DEFAULT, reachable.as_set().limits: MOST_IDLE}
        for limits, most_idle in attempts.items():
            wanted = replace(reachable, limits=limits)
            found = mended(rounded, target, wanted, self.least) if broken_by(rounded, wanted) else rounded
            if found and found.after.cash - rounded.after.cash <= most_idle * self.book.value:
                return found
        return rounded

    def _is_budget(self, limit: Limit) -> bool:
        """A CVaR budget that placing money again has passed can always be met by placing less."""
        return bool(limit.terms(self.mandate.fund).most_cvar)

    def _without_small_orders(self, target: Floats) -> Floats:
        """Leave out the smallest orders, a few at a time, and place their money again within the limits."""
        now, value = self.book.weights, self.book.value
        least = np.where(self.least > 0, MARGIN * self.least + self.book.prices, 0.0)
        allowed = {level.limit for level in self.measured(target).broken}
        pinned = np.zeros(now.size, dtype=bool)
        for _ in range(ROUNDS):
            sizes = np.abs(target - now) * value
            small = np.flatnonzero((sizes > NO_ORDER * value) & (sizes < least) & (target > 0))
            if not small.size:
                break
            pinned[small[np.argsort(sizes[small])][: (small.size + 1) // 2]] = True
            mandate = replace(self.mandate, pinned=pinned.copy())
            free = ~mandate.fixed
            if not target @ free:
                break
            start = np.where(free, target * (target.sum() - now @ ~free) / (target @ free), now)
            found = nearby(self.objective, self.risk, mandate, start).weights.to_numpy()
            broken = {level.limit for level in self.measured(found).broken} - allowed
            if not all(map(self._is_budget, broken)):
                break
            target = found
        return target

    def _rounded(self, target: Floats) -> Trade:
        """The cash that the target leaves stays whole."""
        book = self.book
        tradable = self.mandate.fund.is_tradable
        free_cash = book.cash - max(1 - target.sum() - 1e-12, 0.0) * book.value
        least = np.where(np.abs(target - book.weights) < NO_ORDER, np.inf, self.least)[tradable]
        proportions = target[tradable] / (target[tradable].sum() or 1.0)
        now = book.quantities[tradable]
        orders = np.zeros(target.size)
        orders[tradable] = (
            whole_shares(proportions, now, book.prices[tradable], free_cash, self.mandate.cost, least) - now
        )
        return Trade(book, orders, self.mandate.cost)
