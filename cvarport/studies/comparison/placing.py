"""From a target to orders that a broker takes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvarport.allocation.measure import Portfolio, measure
from cvarport.allocation.objectives import Objective
from cvarport.allocation.portfolios import nearby
from cvarport.books.book import Book
from cvarport.books.orders import Brokerage, cash_after, whole_shares
from cvarport.books.valuation import Holdings
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.model import RiskModel
from cvarport.studies.exposure.limits import KEPT

ROUNDS = 10
TRIMS = 60
MOST_TRIMMED = 0.015
# A change in weight within the search's own tolerance.
NO_ORDER = 3e-7
# Room for costs and for rounding down, so that an order planned at the least size is not placed just under it.
MARGIN = 1.02


@dataclass(frozen=True, eq=False)
class Dealer:
    """Weights run over the whole book. `least` is each eligible stock's least order in dollars; they come first."""

    holdings: Holdings
    risk: RiskModel
    objective: Objective
    mandate: Mandate
    brokerage: Brokerage
    least: Floats

    @cached_property
    def now(self) -> Book:
        return self.holdings.book

    def placeable(self, target: Floats) -> Floats:
        """Leave out the smallest orders, a few at a time, and place their money again within the limits."""
        mandate, stocks, now = self.mandate, self.least.size, self.now.weights
        least = np.pad(MARGIN * self.least + self.holdings.prices.to_numpy() * (self.least > 0), (0, now.size - stocks))
        allowed = {breach.limit for breach in self.measured(target).breaches}
        for _ in range(ROUNDS):
            sizes = np.abs(target - now) * self.now.value
            small = np.flatnonzero((sizes > NO_ORDER * self.now.value) & (sizes < least) & (target > 0))
            if not small.size:
                break
            dropped = np.isin(np.arange(now.size), small[np.argsort(sizes[small])][: (small.size + 1) // 2])
            mandate = mandate.keeping(dropped, now, "the least order")
            free = ~np.asarray(mandate.fixed)
            if not target @ free:
                break
            start = np.where(free, target * (target.sum() - now @ ~free) / (target @ free), now)
            found = self._within_budget(nearby(self.objective, self.risk, mandate, start).weights.to_numpy(), free)
            if {breach.limit for breach in self.measured(found).breaches} - allowed:
                break
            target = found
        return target

    def part_way(self, target: Floats, share: float) -> Portfolio:
        """The best for this share of the target's turnover; if none meets the limits, that share of each order."""
        now = self.now.weights
        start = now + share * (target - now)
        mandate = replace(self.mandate, max_turnover=np.abs(start - now).sum() / 2, cost=0.0)
        found = nearby(self.objective, self.risk, mandate, start)
        return self.measured(start) if found.breaches else found

    def shares_for(self, target: Floats) -> Floats:
        """Of the eligible stocks. The cash that the target leaves stays whole."""
        stocks = target[: self.least.size]
        free_cash = self.holdings.cash - max(1 - target.sum() - 1e-12, 0.0) * self.now.value
        least = np.where(np.abs(target - self.now.weights)[: stocks.size] < NO_ORDER, np.inf, self.least)
        shares, prices = self.holdings.shares.to_numpy(), self.holdings.prices.to_numpy()
        rounded = whole_shares(stocks / (stocks.sum() or 1.0), shares, prices, free_cash, self.brokerage, least)
        return rounded if self.measured(target).breaches else self._trimmed(rounded, least)

    def book_with(self, shares: Floats) -> Book:
        prices = self.holdings.prices.to_numpy()
        cash = cash_after(self.holdings.shares.to_numpy(), shares, prices, self.holdings.cash, self.brokerage)
        return Book(self.now.tickers, np.append(shares * prices, self.now.values[shares.size :]), cash)

    def measured(self, weights: Floats) -> Portfolio:
        """Cash is no breach."""
        return measure(self.risk, weights, replace(self.mandate, budget=weights.sum() or 1.0))

    def _trimmed(self, rounded: Floats, least: Floats) -> Floats:
        """Shave shares off what rounding has put over a ceiling, if that mends it all and leaves little idle."""
        now, prices = self.holdings.shares.to_numpy(), self.holdings.prices.to_numpy()
        ceilings = {
            (limit.label, name): row[: now.size] > 0
            for limit in self.mandate.limits
            if limit.sign > 0 and limit.label != KEPT
            for name, row in zip(limit.names, limit.rows, strict=True)
        }
        shares = rounded.copy()
        for _ in range(TRIMS):
            broken = [one for one in self.measured(self.book_with(shares).weights).breaches if one.limit != KEPT]
            if not broken:
                return shares
            for one in broken:
                # A CVaR budget has no stocks of its own.
                members = ceilings.get((one.limit, one.subject), np.full(now.size, one.subject == "CVaR"))
                cut = np.ceil(shares * (1 - one.bound / one.value) / 2) if one.value > one.bound else np.inf
                sizes = np.abs(shares - cut - now) * prices
                able = (
                    members & (shares != now) & (cut <= shares) & (sizes >= np.maximum(least, self.brokerage.minimum))
                )
                if able.any():
                    shares = np.where(able, shares - cut, shares)
                elif len(broken) == 1:
                    return rounded
            if (rounded - shares) @ prices > MOST_TRIMMED * self.now.value:
                break
        return rounded

    def _within_budget(self, weights: Floats, free: Mask) -> Floats:
        if budget := self.mandate.cvar_budget:
            for _ in range(ROUNDS):
                weights = np.where(free, weights * min(1.0, budget.most / budget.used(self.risk, weights)), weights)
        return weights
