"""The target and the orders for a book. ``run``, a cure, a backtest's rebalance and its reviews all come here.

Orders are checked twice before they are given: against doing no more than is required, and against a second run.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cvarport.allocation.conflicts.closest import Closest, least_cost, priced_by_cost
from cvarport.allocation.measure import Portfolio
from cvarport.allocation.objectives import Objective
from cvarport.allocation.portfolios import best_portfolio
from cvarport.allocation.region import Region
from cvarport.allocation.searches.search import Search
from cvarport.books.trade import Trade
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk
from cvarport.trading.orders import Decision, WholeShares
from cvarport.trading.round_trips import FEW_INSTRUMENTS, RoundTrips
from cvarport.trading.small_orders import nearby, without_small_orders
from cvarport.trading.worth import SLIGHT_PROGRESS, gain, is_required, pays

# Our own cap is not worth mending in whole shares where the orders are only a trial.
TRIAL_TOLERANCE = 0.02
# A plan within this share of the value of the target is the target.
SAME_WEIGHTS = 0.002


@dataclass(frozen=True, eq=False)
class Decider:
    """Decides a book's orders, so as to minimise the `objective` on `risk`.

    Whole shares may pass our own cap by the share `cap_tolerance`.
    """

    risk: Risk
    objective: Objective
    how: Search
    cap_tolerance: float = 0.0

    def decide(self, region: Region, target: Portfolio | None = None) -> Decision:
        """The target, and the orders for it that are required or worth their cost.

        `region` is from `rebalance_region`. The `target` is the objective's best portfolio, if that is known.
        """
        target = target or best_portfolio(self.objective, self.risk, region, self.how)
        first = self._worth_their_cost(region, target)
        if not self.objective.must_pay:
            return first
        placed = partial(self._placed, region, target)
        gain_of = partial(gain, self.objective, self.risk, region)
        return RoundTrips(first, self._again, placed, gain_of).avoided()

    def part_way(self, decision: Decision, share: float) -> tuple[Trade, Floats]:
        """The best orders for this share of the decision's turnover, and their plan.

        If none meet the limits, they are that share of each order.
        """
        region, fund, now = decision.region, decision.region.fund, decision.region.current
        start = now + share * (decision.planned - now)
        turnover = (np.abs(start - now).sum() - fund.flow_in(fund.invested(start - now))) / 2
        limited = replace(region, terms=replace(region.terms, most_turnover=float(turnover)))
        found = nearby(self.objective, self.risk, limited, start, fund.invested(start)) if start.any() else None
        planned = found.weights if found and found.feasible else start
        return WholeShares(region.mandate, planned, planned).trade(is_thorough=False), planned

    def _worth_their_cost(self, region: Region, target: Portfolio) -> Decision:
        """If the target does not pay beside the cheapest weights that meet the aims, the orders go only to those."""
        objective, risk, wanted = self.objective, self.risk, target.weights.to_numpy()
        required = None
        if objective.must_pay and not pays(objective, risk, region, region.current, wanted):
            required = _cheapest_like(wanted, region)
        if required is None or pays(objective, risk, region, required, wanted):
            return self._placed(region, target, wanted)
        by_cost = priced_by_cost(region).investing(region.fund.invested(wanted))
        planned = without_small_orders(required, least_cost(by_cost), region.fund.yardstick, by_cost)
        decision = self._in_whole_shares(region, target, planned)
        return decision._replace(restraint="cost") if np.abs(required - wanted).sum() > SAME_WEIGHTS else decision

    def _placed(self, region: Region, target: Portfolio, wanted: Floats) -> Decision:
        """The decision for the `wanted` weights, once small orders are settled and shares are whole."""
        return self._in_whole_shares(region, target, without_small_orders(wanted, self.objective, self.risk, region))

    def _in_whole_shares(self, region: Region, target: Portfolio, planned: Floats) -> Decision:
        """Rounding and the least brokerage may leave the orders with no reason, and then there are none."""
        orders = WholeShares(region.mandate, target.weights.to_numpy(), planned, self.cap_tolerance)
        trade, now = orders.trade(), region.current
        slight = SLIGHT_PROGRESS if self.objective.must_pay else 0.0
        if not trade.orders.any() or is_required(trade, orders, region, slight):
            return Decision(region, target, planned, trade)
        costs = float(trade.costs.sum()) / trade.before.value
        if self.objective.must_pay and pays(self.objective, self.risk, region, now, trade.after.weights, costs):
            return Decision(region, target, planned, trade)
        return Decision(region, target, now, orders.no_orders, "cost")

    def _again(self, near: Floats, region: Region, is_trial: bool) -> Decision:
        """The decision in another region, for `RoundTrips`.

        Where a whole search is slow, only the optimum `near` these weights is sought.
        """
        is_quick = near.size <= FEW_INSTRUMENTS and self.how.polishes and self.risk.scenario_losses is None
        is_quick &= region.is_long_only or not region.selects_stocks
        how = self.how
        if not is_quick:
            start = near if near.any() else region.equal_weights
            how = how._replace(near=start)
        decider = replace(self, cap_tolerance=TRIAL_TOLERANCE) if is_trial else self
        return decider._worth_their_cost(region, best_portfolio(self.objective, self.risk, region, how))


def _cheapest_like(target: Floats, region: Region) -> Floats | None:
    """The cheapest weights in the region that have the target's cash and hedge."""
    if not target.any():
        return None
    alike = priced_by_cost(region).investing(region.fund.invested(target)).with_hedges_of(target)
    found = Closest(alike, region.fund.yardstick, np.clip(region.current, *alike.box)).meeting_all(alike)
    return None if found is None else found.weights
