"""Orders that a second run, at the same prices, would not undo.

A run sees one day's costs and allowances, and a search is not perfect. So it may buy a stock only for the next run to
sell it. A trial second run shows that, and the orders are then netted with it, or cut back.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cvarport.allocation.conflicts.priorities import rebalance_region
from cvarport.allocation.region import Region
from cvarport.books.book import Book
from cvarport.books.trade import Trade
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.order_rules import MaxOrderAdv
from cvarport.numerics.arrays import Floats
from cvarport.trading.orders import Decision, Faults, WholeShares

# The figures here are judgements, which trade a second run's reversals against time and the gain of the first orders.
# The share of the value that a second run may undo. The promise is 1%, and a trial run is not quite the real one.
MOST_REVERSED = 0.007
# How often the orders are changed, among few instruments and among many, whose solves take longer.
ROUNDS_AMONG_FEW = 8
ROUNDS_AMONG_MANY = 2
FEW_INSTRUMENTS = 40
# Netting follows one run at a time, so where that does not soon end it, the orders are cut back.
NETTINGS = 2
# The run after the second would go further still, so an order is cut back by this many times what is undone of it.
OVERSHOOT = 1.5
# Cash that may be left over, as a share of the value, unless it only waits for another day or a CVaR budget holds it.
MOST_LEFT_OVER = 0.002
# The share of what is minimised that may be given up: for netted orders to be preferred, and at all.
NETTING_FORGOES = 0.005
MOST_FORGONE = 0.15
# How much further than by the book or the first orders our own limits may be passed, in shares of their bounds.
MOST_PAST_DEFAULT = 0.1


@dataclass(frozen=True, eq=False)
class RoundTrips:
    """Changes the `first` decision's orders until a second run would undo little of them.

    Attributes
    ----------
    again : decides in another region, starting near some weights. If its last argument is true, it is only a trial.
    placed : gives the first decision other planned weights.
    gain : of some weights over others, net of costs, as a share of what is minimised.
    """

    first: Decision
    again: Callable[[Floats, Region, bool], Decision]
    placed: Callable[[Floats], Decision]
    gain: Callable[[Floats, Floats], float]

    def avoided(self) -> Decision:
        """The orders of which least is undone, of those that do no other harm."""
        first, now = self.first, self._mandate.current
        if not self._are_possible():
            return first
        bounds = self._first_bounds()
        latest = best = first
        second, undone = self._second_run(first.trade)
        least_undone = float(np.abs(undone).sum())
        rounds = ROUNDS_AMONG_FEW if now.size <= FEW_INSTRUMENTS else ROUNDS_AMONG_MANY
        for number in range(rounds):
            if least_undone <= MOST_REVERSED:
                break
            netted = self._netted(second) if number < NETTINGS else None
            if netted is None:
                bounds = self._cut_back(bounds, latest.trade, undone)
                latest = self.again(latest.planned, rebalance_region(self._mandate, bounds), False)
            else:
                latest = netted
            if self._harms(latest, MOST_FORGONE):
                break
            undone_before = undone
            second, undone = self._second_run(latest.trade)
            if netted is None and np.array_equal(undone, undone_before):
                break
            if np.abs(undone).sum() < least_undone:
                best, least_undone = latest, float(np.abs(undone).sum())
        return first if best is first else first._replace(planned=best.planned, trade=best.trade, restraint="reversal")

    @property
    def _mandate(self) -> Mandate:
        return self.first.region.mandate

    @property
    def _has_largest_order(self) -> bool:
        return any(isinstance(limit, MaxOrderAdv) for limit in self._mandate.limits)

    def _first_bounds(self) -> tuple[Floats, Floats]:
        """The bounds on the weights before any order is cut back."""
        now = self._mandate.current
        lower, upper = np.full(now.size, -np.inf), np.full(now.size, np.inf)
        if self._has_largest_order:
            # The cash can wait for another day's orders, which is better than to park it in yet other stocks.
            upper = np.where(self._mandate.fund.is_stock, np.maximum(self.first.planned, now), np.inf)
        return lower, upper

    def _are_possible(self) -> bool:
        """Whether a second run might undo any orders, and so is worth trying.

        A second run starts with its costs sunk, which cannot turn it back unless something else held the first.
        """
        region, target, trade = self.first.region, self.first.target, self.first.trade
        moves = np.abs(trade.values) / trade.before.value
        has_rules = any(limit.is_order_rule for limit in region.mandate.limits) or region.mandate.min_order > 0
        # From the closest weights to limits that conflict, only a fresh allowance or other holdings lead any further.
        if moves.sum() <= MOST_REVERSED or (region.is_in_breach and not (has_rules or region.selects_stocks)):
            return False
        is_coarse = np.abs(trade.after.weights - target.weights.to_numpy()).sum() > MOST_REVERSED
        # To turn back, it must make up the brokerage both ways.
        has_impact = np.any(region.charges.marginal_impact(moves) > 2 * region.charges.brokerage)
        return bool(has_rules or is_coarse or has_impact or region.chooses_hedge or region.wanted_headrooms)

    def _second_run(self, trade: Trade) -> tuple[Decision, Floats]:
        """The decision of a run after this trade, and the part of each order that it undoes, as a share of value."""
        mandate = self._mandate
        fund = replace(mandate.fund, book=trade.after, value=trade.after.value, flow=0.0)
        fund = replace(fund, own_yardstick=mandate.fund.yardstick)
        after = replace(mandate, fund=fund, budget=mandate.budget + fund.investable - mandate.fund.investable)
        second = self.again(trade.after.weights, rebalance_region(after), True)
        ours, theirs = trade.values, second.trade.values
        undone = np.where(ours * theirs < 0, np.minimum(np.abs(ours), np.abs(theirs)), 0.0)
        return second, np.sign(ours) * undone / trade.before.value

    def _netted(self, second: Decision) -> Decision | None:
        """Straight to where the second run ends, if the rules for orders allow that and it is about as good."""
        mandate = self._mandate
        planned = np.where(mandate.frozen, mandate.current, second.planned)
        rules = mandate.keeping(lambda limit: limit.is_order_rule).levels(planned, mandate.fund.yardstick)
        if any(level.is_breached for level in rules) or self.gain(planned, self.first.planned) > NETTING_FORGOES:
            return None
        netted = self.placed(planned)
        return None if self._harms(netted, NETTING_FORGOES) else netted

    def _cut_back(self, bounds: tuple[Floats, Floats], trade: Trade, undone: Floats) -> tuple[Floats, Floats]:
        """The bounds on the weights, tightened to shrink each order that is partly undone."""
        now, moves = self._mandate.current, trade.values / trade.before.value
        left = now + np.sign(moves) * np.maximum(np.abs(moves) - OVERSHOOT * np.abs(undone), 0.0)
        left = np.clip(left, *self.first.region.box)
        lower, upper = bounds
        return np.where(undone < 0, np.minimum(left, now), lower), np.where(undone > 0, np.maximum(left, now), upper)

    def _harms(self, other: Decision, most_forgone: float) -> bool:
        """Whether it keeps a limit less well than the first orders, leaves cash idle for good, or gains much less."""
        first, mandate = self.first, self._mandate
        as_first = WholeShares(mandate, first.target.weights.to_numpy(), first.planned)

        def serious_faults(trade: Trade) -> Faults:
            return as_first.faults(trade)._replace(is_mostly_idle=False, idle=0.0, past_default=0.0)

        if serious_faults(other.trade) > serious_faults(first.trade):
            return True
        waits = other.trade.after.cash - first.trade.after.cash > MOST_LEFT_OVER * first.trade.before.value
        if waits and not (mandate.terms.most_cvar or self._has_largest_order):
            return True
        # Our own cap is for the whole portfolio, so it does not judge the part that can be bought today.
        is_partial = waits and self._has_largest_order
        passed = self._past_default(other.trade.after)
        allowed = max(self._past_default(first.trade.after), self._past_default(first.trade.before))
        if not is_partial and passed > allowed + MOST_PAST_DEFAULT:
            return True
        return self.gain(other.planned, first.planned) > most_forgone

    def _past_default(self, book: Book) -> float:
        """How far the book passes our own limits, as the sum of shares of their bounds."""
        defaults = Region.of(self._mandate).keeping(lambda limit: limit.is_default)
        missed = defaults.missed(book.weights, self._mandate.fund.yardstick) if book.weights.any() else []
        return sum(level.relative_miss for level in missed)
