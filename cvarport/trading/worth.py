"""Whether orders have a reason: a limit or a flow requires them, or they gain more than they cost."""

import numpy as np

from cvarport.allocation.objectives import LeastCVaR, Objective, Population
from cvarport.allocation.region import Region
from cvarport.books.trade import Trade
from cvarport.mandates.limit import Level, LevelKey
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk
from cvarport.trading.orders import WholeShares

# The figures here are judgements, which trade needless orders against missed ones.
# Orders serve the limits if they come nearer to the aims, in shares of their bounds, by this much of what they trade. A
# sale that mends a CVaR budget gives about one, and a sale that mends a cap on a weight ten or more.
LEAST_PROGRESS = 0.1
# They serve to invest the cash, or to lift a hedge, if this much of what they trade does that.
LEAST_TOWARDS_PLAN = 0.5
# A rebalance is not worth placing for less progress than this, which is a tenth of the usual headroom.
SLIGHT_PROGRESS = 0.01
# A gain under this share of what is minimised is within the search's own error.
LEAST_NET_GAIN = 1e-3


def is_required(trade: Trade, orders: WholeShares, region: Region, slight: float) -> bool:
    """Whether the orders raise or invest a flow, end a breach, or come nearer to the aims.

    Progress under `slight` does not count, unless it is against a breach, or invests cash that has no leave to be idle.
    """
    fund, before, after, traded = region.fund, trade.before, trade.after, 2 * trade.turnover
    if orders.faults(orders.no_orders).unpaid > 0 or (fund.flow > 0 and trade.net_purchases > 0):
        return True
    missed_before = region.missed(before.weights, fund.yardstick, before.value)
    missed_after = region.missed(after.weights, fund.yardstick, after.value)
    breached_before = _users_breaches(missed_before)
    if breached_before - _users_breaches(missed_after):
        return True
    progress = sum(level.relative_miss for level in missed_before) - sum(level.relative_miss for level in missed_after)
    least_progress = 0.0 if breached_before else slight
    if progress >= max(LEAST_PROGRESS * traded, least_progress):
        return True

    def off_plan(weights: Floats) -> float:
        """How far the weights are from the plan, in what is invested and in the hedges."""
        return abs(fund.invested(weights - orders.planned)) + float(np.abs(weights - orders.planned) @ fund.is_hedge)

    towards_plan = off_plan(before.weights) - off_plan(after.weights)
    least_towards_plan = slight if region.holds_cash else 0.0
    return towards_plan >= max(LEAST_TOWARDS_PLAN * traded, least_towards_plan)


def _users_breaches(levels: list[Level]) -> set[LevelKey]:
    return {level.key for level in levels if level.is_breached and not level.limit.is_default}


def pays(
    objective: Objective, risk: Risk, region: Region, base: Floats, weights: Floats, costs: float | None = None
) -> bool:
    """Whether the weights gain more over the `base` than they cost. A cut in CVaR must show on the yardstick too."""
    measures = (risk, region.fund.yardstick) if isinstance(objective, LeastCVaR) else (risk,)
    return all(gain(objective, measure, region, base, weights, costs) > LEAST_NET_GAIN for measure in measures)


def gain(
    objective: Objective, risk: Risk, region: Region, base: Floats, weights: Floats, costs: float | None = None
) -> float:
    """The gain of the weights over the `base`, net of their weighted `costs`, as a share of what is minimised.

    The costs are a share of the value, and by default the difference in those of reaching the two from the book. Each
    portfolio has its own tail here, as it does in the report.
    """
    fund, cost, both = region.fund, region.mandate.cost, np.array([base, weights])
    # To hold more cash is no gain, so the base is scaled to as much in stocks.
    is_scaled = not objective.chooses_cash and min(fund.invested(base), fund.invested(weights)) > 0
    base_scale = fund.invested(weights) / fund.invested(base) if is_scaled else 1.0
    scales = np.array([[base_scale], [1.0]])
    if costs is None:
        costs = (region.mandate.cost_of(weights) - region.mandate.cost_of(base)) / fund.value_or_one
    charge = cost.weight * costs + float(np.diff(region.charges.of_shorts(both))[0])
    population = Population(scales * both, scales * risk.population_contributions(both), risk, region)
    before, after = objective.near(weights).score(population)
    return float(before - after - charge) / max(abs(before), abs(after), 1e-12)
