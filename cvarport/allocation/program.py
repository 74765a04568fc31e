"""A problem as the arrays that the compiled solver takes: exact for a closed form, and otherwise true near a point."""

from typing import NamedTuple

import numpy as np

from cvarport.allocation.linear import linear_part
from cvarport.allocation.objectives import NO_CURVE, Objective
from cvarport.allocation.point import Point
from cvarport.numerics.arrays import Floats, Ints

LEAST_KINK_COST = 1e-7
_BY_PAIR = ("covariance", "curve", "own_covariance", "tracking")
_BY_STOCK = (
    *("mean", "curve_slope", "slope", "own_mean", "stiffness", "anchor"),
    *("lower", "upper", "impact", "tracking_slope", "funding"),
)


class Program(NamedTuple):
    """Minimise the goal over weights w from `lower` to `upper`. The goal is in units of its size at the point.

    Attributes
    ----------
    covariance, mean : the CVaR is √(w' covariance w) − mean · w.
    curve, curve_slope, curve_level, is_root, slope, level, on_largest : as in a `Goal`.
    own_covariance, own_mean : unless empty, the CVaR whose contributions `on_largest` counts; limits keep the other.
    on_excess : whether the risk-share limits are loosened by an amount that is added to the goal.
    stiffness, anchor : the goal gains ½ Σ stiffness (w − anchor)².
    kink_stock, kink_origin, kink_cost : the kinks are as in a `LinearPart`, and the goal gains their costs.
    impact : unless empty, the first kinks are the buys, and the goal gains this × (buy^1.5 + sale^1.5 − |origin|^1.5).
        The last term lets sets of stocks be compared, as one that is left out is sold.
    rows, on_kinks, bounds : rows w + on_kinks kinks ≤ bounds.
    tracking, tracking_slope, tracking_level : unless empty, w' tracking w + tracking_slope · w + tracking_level ≤ 0.
    funding, budget, ceiling : funding · w is the budget, unless the CVaR has a ceiling, which is then above zero.
    share_row, share_stock, share_factor, share_bounds : G s ≤ h for risk shares s, by the entries of G in row order.
    """

    covariance: Floats
    mean: Floats
    curve: Floats
    curve_slope: Floats
    curve_level: float
    is_root: bool
    slope: Floats
    level: float
    on_largest: float
    own_covariance: Floats
    own_mean: Floats
    on_excess: bool
    stiffness: Floats
    anchor: Floats
    lower: Floats
    upper: Floats
    kink_stock: Ints
    kink_origin: Floats
    kink_cost: Floats
    impact: Floats
    rows: Floats
    on_kinks: Floats
    bounds: Floats
    tracking: Floats
    tracking_slope: Floats
    tracking_level: float
    funding: Floats
    budget: float
    ceiling: float
    share_row: Ints
    share_stock: Ints
    share_factor: Floats
    share_bounds: Floats

    def among(self, stocks: Ints) -> tuple["Program", Ints]:
        """The program of these stocks, which are in order, and the limits on risk shares that can still bind."""
        places = np.full(self.mean.size, -1)
        places[stocks] = np.arange(stocks.size)
        entries = places[self.share_stock] >= 0
        can_bind = self.share_bounds < 0
        can_bind[self.share_row[entries]] = True
        (kinks,) = (places[self.kink_stock] >= 0).nonzero()
        own = {name: getattr(self, name) for name in _BY_STOCK + _BY_PAIR if getattr(self, name).size}
        program = self._replace(
            **{name: own[name][stocks] for name in _BY_STOCK if name in own},
            **{name: own[name].take(stocks, axis=0).take(stocks, axis=1) for name in _BY_PAIR if name in own},
            kink_stock=places[self.kink_stock[kinks]],
            kink_origin=self.kink_origin[kinks],
            kink_cost=self.kink_cost[kinks],
            rows=self.rows.take(stocks, axis=1),
            on_kinks=self.on_kinks.take(kinks, axis=1),
            share_row=can_bind.cumsum()[self.share_row[entries]] - 1,
            share_stock=places[self.share_stock[entries]],
            share_factor=self.share_factor[entries],
            share_bounds=self.share_bounds[can_bind],
        )
        return program, can_bind.nonzero()[0]


def program_at(point: Point, objective: Objective, scale: float | None = None) -> tuple[Program, float]:
    """The program, and the unit of its goal, which is `scale` if that is given."""
    mandate = point.selection.mandate
    stocks = point.selection.stocks
    size = stocks.size
    goal = objective.goal(point)
    scale = scale or goal.scale or 1.0
    curve_scale = scale**2 if goal.is_root else scale
    linear = linear_part(mandate, stocks, point.weights)
    # A kink needs some price, or nothing would hold it down.
    unpriced = np.where(np.arange(linear.cost.size) < size, 0.0, LEAST_KINK_COST)
    cost = linear.cost / scale if objective.keeps_limits else unpriced
    impact = mandate.impact_factors / scale if objective.keeps_limits else np.zeros(len(mandate.tickers))
    entry_rows, entry_stocks, factors = mandate.share_entries
    places = np.full(len(mandate.tickers), -1)
    places[stocks] = np.arange(size)
    entries = places[entry_stocks] >= 0
    tracking = mandate.terms.tracking
    # A smoothed CVaR is a little above the sum of its contributions.
    rounding = 0.0 if point.has_own_risk else point.cvar - float(point.weights @ point.gradient)
    limits_cone = point.limit_cone
    needs_own_risk = point.has_own_risk and goal.on_largest
    program = Program(
        covariance=np.ascontiguousarray(limits_cone.matrix),
        mean=np.array(limits_cone.mean, dtype=float),
        curve=np.ascontiguousarray(goal.curve / curve_scale),
        curve_slope=np.zeros(size) + goal.curve_slope / curve_scale,
        curve_level=float(goal.curve_level / curve_scale),
        is_root=goal.is_root,
        slope=cost[:size] + goal.slope / scale,
        level=float(goal.level / scale + impact @ np.abs(mandate.current) ** 1.5),
        on_largest=float(goal.on_largest / scale),
        own_covariance=np.ascontiguousarray(point.cone.matrix) if needs_own_risk else NO_CURVE,
        own_mean=np.array(point.cone.mean, dtype=float) if needs_own_risk else np.zeros(0),
        on_excess=not objective.keeps_limits,
        stiffness=np.zeros(size),
        anchor=point.weights.copy(),
        lower=linear.lower[:size],
        upper=linear.upper[:size],
        kink_stock=linear.kink_stock,
        kink_origin=linear.kink_origin,
        kink_cost=cost[size:],
        impact=impact[stocks] if mandate.counts_trades else np.zeros(0),
        rows=linear.rows[:, :size].copy(),
        on_kinks=linear.rows[:, size:].copy(),
        bounds=linear.bounds,
        tracking=tracking.covariance[np.ix_(stocks, stocks)] / (2 * tracking.most) if tracking else NO_CURVE,
        tracking_slope=-tracking.with_benchmark[stocks] / tracking.most if tracking else np.zeros(size),
        tracking_level=float(tracking.excess(np.zeros(places.size))) if tracking else 0.0,
        funding=linear.funding,
        budget=float(mandate.budget),
        ceiling=0.0 if mandate.ceiling is None else float(max(mandate.ceiling - rounding, mandate.ceiling / 2)),
        share_row=entry_rows[entries],
        share_stock=places[entry_stocks[entries]],
        share_factor=factors[entries],
        share_bounds=mandate.share_rows[1],
    )
    return program, scale
