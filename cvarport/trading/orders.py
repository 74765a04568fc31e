"""From a target to orders that a broker takes."""

from dataclasses import dataclass, replace

import numpy as np

from cvarport.allocation.measure import Portfolio, measured
from cvarport.allocation.objectives import Objective
from cvarport.allocation.portfolios import nearby
from cvarport.books.book import Book
from cvarport.books.trade import Trade
from cvarport.mandates.limit import TOLERANCE, Limit
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.order_rules import ORDER_MARGIN, MaxTurnover
from cvarport.market.currencies import HOME
from cvarport.market.tickers import suffix_of
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk
from cvarport.trading.mending import broken_by, mended
from cvarport.trading.whole_shares import whole_shares

# ASX's least marketable parcel, for a stock that is not yet held.
FIRST_PARCEL = 500.0
ROUNDS = 10
# A change in weight within the search's own tolerance.
NO_ORDER = 3e-7
# Cash meets any cap on risk shares, but is no answer. These are the most of the value that mending may leave idle.
MOST_IDLE = 0.25
MOST_IDLE_FOR_DEFAULT = 0.015
# More idle cash than this share of the value is worth another try, and a word.
IDLE_CASH = 0.02
# Whole shares may add this much, and a share of the dearest stock, to a breach that the target has.
LEEWAY = 1e-4


def least_orders(mandate: Mandate, min_order: float, currency: str | None) -> Floats:
    """In dollars."""
    on_asx = np.array([not (one.currency or suffix_of(one.ticker)) for one in mandate.fund.instruments])
    is_first = on_asx & (mandate.current == 0) & (currency in (None, HOME))
    return np.maximum(min_order, np.where(is_first, FIRST_PARCEL, 0.0))


@dataclass(frozen=True, eq=False)
class OrderPlanner:
    """`least` is each stock's least order in dollars. The `objective`, on `risk`, places what small orders leave."""

    mandate: Mandate
    risk: Risk
    objective: Objective
    least: Floats
    # The share of the default cap by which whole shares may pass it.
    default_leeway: float = 0.0

    @property
    def book(self) -> Book:
        assert self.mandate.fund.book
        return self.mandate.fund.book

    @property
    def coarseness(self) -> float:
        """The weight of one share of the dearest stock."""
        return float(self.book.prices[self.mandate.fund.is_eligible].max() / self.book.value)

    def trade(self, target: Floats) -> Trade:
        """Orders that come near the target and, if any are found that do, meet every limit that it meets."""
        return self.in_whole_shares(self._without_small_orders(target), target)

    def part_way(self, target: Floats, share: float) -> Portfolio:
        """The best for this share of the target's turnover; if none meets the limits, that share of each order."""
        now = self.book.weights
        start = now + share * (target - now)
        fund = self.mandate.fund
        turnover = MaxTurnover(float(np.abs(start - now).sum() - fund.flow_in(fund.invested(start - now))) / 2)
        mandate = replace(self.mandate, limits=(*self.mandate.limits, turnover))
        found = nearby(self.objective, self.risk, mandate, start)
        return self.measured(start if found.broken else found.weights.to_numpy())

    def measured(self, weights: Floats) -> Portfolio:
        """Against the limits themselves. Cash is no breach."""
        return measured(
            self.risk, weights, replace(self.mandate.as_stated(), budget=self.mandate.fund.invested(weights))
        )

    def in_whole_shares(self, target: Floats, planned: Floats) -> Trade:
        """It keeps to every bound that the `planned` weights meet, and passes no other by much more than they do."""
        rounded = self._rounded(target)
        leeway = LEEWAY + self.coarseness
        reachable = replace(self.mandate.as_stated(), admitted=planned, leeway=leeway)
        invested, investable = reachable.fund.invested(planned), reachable.fund.investable
        # Where the rules for orders cannot raise all the cash, they leave none for the costs either.
        with_costs = invested + leeway + float(rounded.costs.sum()) / self.book.value
        if invested <= investable + TOLERANCE:
            with_costs = min(with_costs, investable)
        if invested > min(reachable.budget, investable) + TOLERANCE:
            reachable = replace(reachable, budget=with_costs)
        unchanged = Trade(self.book, np.zeros(target.size), self.mandate.cost)
        if self._is_as_good_as_held(target) and not broken_by(unchanged, reachable):
            return unchanged
        for wanted, most_idle in self._in_turn(reachable, with_costs):
            found = mended(rounded, target, wanted, self.least) if broken_by(rounded, wanted) else rounded
            if found and found.after.cash - rounded.after.cash <= most_idle * self.book.value:
                return self._with_less_idle(found, target, wanted.as_set())
        rules = reachable.keeping(lambda limit: limit.is_order_rule)
        levels = rules.levels(rounded.after.weights, self.risk, rounded.after.value)
        return unchanged if any(level.is_breached for level in levels) else rounded

    def _in_turn(self, reachable: Mandate, with_costs: float) -> list[tuple[Mandate, float]]:
        """What to keep to, with the most cash to leave idle for it. The default cap gives way first."""
        limits = [one.loosened(self.default_leeway * one.bound) if one.is_default else one for one in reachable.limits]
        as_set, budget = reachable.as_set().limits, max(reachable.budget, with_costs)
        # Of two that are the same, the later stands.
        attempts = {
            (tuple(limits), reachable.budget): MOST_IDLE_FOR_DEFAULT,
            (as_set, reachable.budget): MOST_IDLE,
            (as_set, budget): MOST_IDLE,
            (tuple(limit for limit in as_set if limit.is_order_rule), budget): 1.0,
        }
        return [(replace(reachable, limits=key[0], budget=key[1]), idle) for key, idle in attempts.items()]

    def _with_less_idle(self, trade: Trade, target: Floats, mandate: Mandate) -> Trade:
        """In a small account, orders that are too small to place can leave much of the money in cash."""
        if mandate.fund.invested(target - trade.after.weights) <= IDLE_CASH:
            return trade
        other = mended(trade, target, mandate, self.least)
        return other if other and other.after.cash < trade.after.cash - IDLE_CASH * self.book.value else trade

    def _is_as_good_as_held(self, target: Floats) -> bool:
        """Whether every order would be less than a share, or go mostly on its brokerage."""
        sizes = np.abs(target - self.book.weights) * self.book.value
        is_slight = sizes < np.fmax(self.book.prices, 2 * self.mandate.cost.minimum)
        return bool(np.all((sizes == 0) | (is_slight & (target != 0))))

    def _is_budget(self, limit: Limit) -> bool:
        """A CVaR budget that placing money again has passed can always be met by placing less."""
        return bool(limit.terms(self.mandate.fund).most_cvar)

    def _without_small_orders(self, target: Floats) -> Floats:
        """Leave out the smallest orders, a few at a time, and place their money again within the limits."""
        now, value, fund = self.book.weights, self.book.value, self.mandate.fund
        least = np.where(self.least > 0, ORDER_MARGIN * self.least + self.book.prices, 0.0)
        no_worse = replace(self.mandate.as_stated(), admitted=target)
        pinned = np.zeros(now.size, dtype=bool)
        for _ in range(ROUNDS):
            sizes = np.abs(target - now) * value
            small = np.flatnonzero((sizes > NO_ORDER * value) & (sizes < least) & (target != 0) & fund.is_stock)
            if not small.size:
                break
            pinned[small[np.argsort(sizes[small])][: (small.size + 1) // 2]] = True
            free = ~(self.mandate.fixed | pinned)
            longs = free & fund.is_stock & (target > 0)
            if not longs.any():
                break
            start = np.where(free, target, now)
            start[longs] *= 1 + fund.invested(target - start) / start[longs].sum()
            found = nearby(self.objective, self.risk, replace(self.mandate, pinned=~free), start).weights.to_numpy()
            checked = measured(self.risk, found, replace(no_worse, budget=fund.invested(found)))
            if not all(self._is_budget(level.limit) for level in checked.broken):
                break
            target = found
        return target

    def _rounded(self, target: Floats) -> Trade:
        """The cash that the target leaves stays whole. Shorts and futures come first, and the longs take the rest."""
        book, fund, cost = self.book, self.mandate.fund, self.mandate.cost
        least = np.where(np.abs(target - book.weights) < NO_ORDER, np.inf, self.least)
        is_sold = fund.is_hedge | (fund.is_tradable & (target < 0))
        orders = np.where(is_sold, np.round((target - book.weights) * book.value / book.prices), 0.0)
        orders[(np.abs(orders) * book.prices < np.maximum(least, cost.minimum)) & (target != 0)] = 0.0
        orders = np.where(is_sold & (target == 0), 0.0 - book.quantities, orders)
        planned_cash = fund.investable - fund.invested(target)
        free_cash = (
            Trade(book, orders, cost).after.cash - (planned_cash if abs(planned_cash) > TOLERANCE else 0.0) * book.value
        )
        longs = fund.is_tradable & ~is_sold
        now = book.quantities[longs]
        if np.isfinite(least[longs]).any():
            proportions = target[longs] / (target[longs].sum() or 1.0)
            held = whole_shares(proportions, now, book.prices[longs], free_cash, cost.among(longs), least[longs])
            orders[longs] = np.where(held != 0, np.round(held - now), 0.0 - now)
        return Trade(book, orders + 0.0, cost)
