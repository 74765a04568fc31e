"""A problem as the arrays that the compiled solver takes: exact for a closed form, and otherwise true near a point."""

from typing import NamedTuple

import numpy as np

from cvarport.allocation.objectives import NO_CURVE, Goal, Objective
from cvarport.allocation.point import Point
from cvarport.allocation.region import Region
from cvarport.allocation.solvers.linear import LinearPart, linear_part, unit_of
from cvarport.allocation.solvers.tangents import shortfalls
from cvarport.mandates.terms import Tracking
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.model import Cone

# A hinge needs some price, or nothing would hold it down. This is too small to move the answer.
LEAST_HINGE_COST = 1e-7
# A wish that is within this share of the limit in force is that limit.
LEAST_ROOM = 1e-7
# The fields of a `Program` that are (stocks, stocks), and those that have a figure for each stock.
_BY_PAIR = ("covariance", "curve", "own_covariance", "tracking")
_BY_STOCK = (
    "mean",
    "curve_slope",
    "slope",
    "own_mean",
    "stiffness",
    "anchor",
    "lower",
    "upper",
    "impact",
    "tracking_slope",
    "funding",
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
    hinge_stock, hinge_origin, hinge_cost : the hinges are as in a `LinearPart`, and the goal gains their costs.
    impact : unless empty, the first hinges are the buys, and the goal gains this × (buy^1.5 + sale^1.5 − |origin|^1.5).
        The last term lets sets of stocks be compared, as one that is left out is sold.
    rows, on_hinges, bounds : rows w + on_hinges hinges ≤ bounds.
    tracking, tracking_slope, tracking_level : unless empty, w' tracking w + tracking_slope · w + tracking_level ≤ 0.
    funding, budget, holds_cash : funding · w is the budget, unless it holds cash, which the rows then limit.
    ceiling : if it is above zero, the most CVaR.
    share_row, share_stock, share_factor, share_bounds : G s ≤ h for risk shares s, by the entries of G in row order.
    soft_row, soft_unit, soft_room, soft_price : these limits, numbered in the order above, may each be passed by s
        times its unit, for s up to its room. The goal gains the price × (s + s²), which shares a shortfall evenly.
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
    hinge_stock: Ints
    hinge_origin: Floats
    hinge_cost: Floats
    impact: Floats
    rows: Floats
    on_hinges: Floats
    bounds: Floats
    tracking: Floats
    tracking_slope: Floats
    tracking_level: float
    funding: Floats
    budget: float
    holds_cash: bool
    ceiling: float
    share_row: Ints
    share_stock: Ints
    share_factor: Floats
    share_bounds: Floats
    soft_row: Ints
    soft_unit: Floats
    soft_room: Floats
    soft_price: float

    def among(self, stocks: Ints) -> tuple["Program", Ints]:
        """The program of these stocks, which are in order, and the limits on risk shares that can still bind."""
        places = np.full(self.mean.size, -1)
        places[stocks] = np.arange(stocks.size)
        entries = places[self.share_stock] >= 0
        can_bind = self.share_bounds < 0
        can_bind[self.share_row[entries]] = True
        (hinges,) = (places[self.hinge_stock] >= 0).nonzero()
        # The linear limits stay, and so do the two rows for tracking and the ceiling.
        is_kept = np.append(np.ones(self.bounds.size + 2, dtype=bool), can_bind)
        soft = is_kept[self.soft_row]
        arrays = {name: getattr(self, name) for name in _BY_STOCK + _BY_PAIR if getattr(self, name).size}
        by_stock = {name: arrays[name][stocks] for name in _BY_STOCK if name in arrays}
        by_pair = {name: arrays[name].take(stocks, axis=0).take(stocks, axis=1) for name in _BY_PAIR if name in arrays}
        program = self._replace(
            **by_stock,
            **by_pair,
            hinge_stock=places[self.hinge_stock[hinges]],
            hinge_origin=self.hinge_origin[hinges],
            hinge_cost=self.hinge_cost[hinges],
            rows=self.rows.take(stocks, axis=1),
            on_hinges=self.on_hinges.take(hinges, axis=1),
            share_row=can_bind.cumsum()[self.share_row[entries]] - 1,
            share_stock=places[self.share_stock[entries]],
            share_factor=self.share_factor[entries],
            share_bounds=self.share_bounds[can_bind],
            soft_row=is_kept.cumsum()[self.soft_row[soft]] - 1,
            soft_unit=self.soft_unit[soft],
            soft_room=self.soft_room[soft],
        )
        return program, can_bind.nonzero()[0]


class _Soft(NamedTuple):
    """A limit that may be passed, as in a `Program`'s `soft_row`, `soft_unit` and `soft_room`."""

    row: int
    unit: float
    room: float = np.inf


def program_at(point: Point, objective: Objective, scale: float | None = None) -> tuple[Program, float]:
    """The program that matches the problem at this point, and the unit of its goal, which is `scale` if given."""
    region, stocks = point.selection.region, point.selection.stocks
    size, weights = stocks.size, point.selection.widened(point.weights)
    goal = objective.goal(point)
    if region.wish:
        # This keeps the price of a shortfall well under that of a violation, however large the shortfall is.
        scale = 1 + float(shortfalls(weights, region, point.selection.whole_risk).max(initial=0.0))
    scale = scale or goal.scale or 1.0
    curve_scale = scale**2 if goal.is_root else scale
    linear = linear_part(region, stocks, weights)
    cost, impact = _charges(objective, region, linear, scale)
    impact_of_stocks = impact[stocks] if region.counts_trades else np.zeros(0)
    share_row, share_stock, share_factor, share_bounds = _share_limits_among(region, stocks)
    tracking, ceiling, soft = _softened(region, linear, weights)
    tracking_curve, tracking_slope, tracking_level = _tracking_row(tracking, stocks)
    limits_cone, own_cone = point.limit_cone, _own_cone(point, goal)
    program = Program(
        covariance=np.ascontiguousarray(limits_cone.matrix),
        mean=np.array(limits_cone.mean, dtype=float),
        curve=np.ascontiguousarray(goal.curve / curve_scale),
        curve_slope=np.zeros(size) + goal.curve_slope / curve_scale,
        curve_level=float(goal.curve_level / curve_scale),
        is_root=goal.is_root,
        slope=cost[:size] + goal.slope / scale,
        level=float(goal.level / scale + impact @ np.abs(region.current) ** 1.5),
        on_largest=float(goal.on_largest / scale),
        own_covariance=np.ascontiguousarray(own_cone.matrix),
        own_mean=np.array(own_cone.mean, dtype=float),
        on_excess=not objective.keeps_limits,
        stiffness=np.zeros(size),
        anchor=point.weights.copy(),
        lower=linear.lower[:size],
        upper=linear.upper[:size],
        hinge_stock=linear.hinge_stock,
        hinge_origin=linear.hinge_origin,
        hinge_cost=cost[size:],
        impact=impact_of_stocks,
        rows=linear.rows[:, :size].copy(),
        on_hinges=linear.rows[:, size:].copy(),
        bounds=linear.bounds,
        tracking=tracking_curve,
        tracking_slope=tracking_slope,
        tracking_level=tracking_level,
        funding=linear.funding,
        budget=float(region.budget),
        holds_cash=bool(region.holds_cash),
        ceiling=_ceiling_row(ceiling, point),
        share_row=share_row,
        share_stock=share_stock,
        share_factor=share_factor,
        share_bounds=share_bounds,
        soft_row=np.array([limit.row for limit in soft], dtype=int),
        soft_unit=np.array([limit.unit for limit in soft], dtype=float),
        soft_room=np.array([limit.room for limit in soft], dtype=float),
        soft_price=1 / float(scale),
    )
    return program, scale


def _charges(objective: Objective, region: Region, linear: LinearPart, scale: float) -> tuple[Floats, Floats]:
    """In the goal's unit: the cost of each of the linear part's variables, and the impact of each instrument."""
    if objective.keeps_limits:
        return linear.cost / scale, region.charges.impact / scale
    is_weight = np.arange(linear.cost.size) < linear.stocks
    return np.where(is_weight, 0.0, LEAST_HINGE_COST), np.zeros(len(region.tickers))


def _own_cone(point: Point, goal: Goal) -> Cone:
    """The objective's risk, if the goal counts its contributions and the limits hold on another. Otherwise empty."""
    if point.has_own_risk and goal.on_largest:
        return point.cone
    return Cone(NO_CURVE, np.zeros(0))


def _tracking_row(tracking: Tracking | None, stocks: Ints) -> tuple[Floats, Floats, float]:
    """The matrix, slope and level of the limit's `excess`, as a quadratic in the weights of these stocks."""
    if tracking is None:
        return NO_CURVE, np.zeros(stocks.size), 0.0
    matrix = tracking.covariance[np.ix_(stocks, stocks)] / (2 * tracking.most)
    slope = -tracking.with_benchmark[stocks] / tracking.most
    return matrix, slope, float(tracking.excess(np.zeros(tracking.with_benchmark.size)))


def _ceiling_row(ceiling: float | None, point: Point) -> float:
    """The ceiling on the program's own CVaR, or zero for none."""
    if ceiling is None:
        return 0.0
    # A smoothed CVaR is a little above the sum of its contributions.
    smoothing = 0.0 if point.has_own_risk else point.cvar - float(point.weights @ point.gradient)
    return float(max(ceiling - smoothing, ceiling / 2))


def _share_limits_among(region: Region, stocks: Ints) -> tuple[Ints, Ints, Floats, Floats]:
    """The `_share_limits` with only the entries of these stocks, which are numbered by their places among them."""
    rows, entry_stocks, factors, bounds = _share_limits(region)
    places = np.full(len(region.tickers), -1)
    places[stocks] = np.arange(stocks.size)
    is_kept = places[entry_stocks] >= 0
    return rows[is_kept], places[entry_stocks[is_kept]], factors[is_kept], bounds


def _share_limits(region: Region) -> tuple[Ints, Ints, Floats, Floats]:
    """The region's limits on risk shares and then its wish's: each entry's row, stock and factor, and the bounds."""
    rows, stocks, factors = region.share_entries
    bounds = region.share_rows[1]
    if region.wish is None:
        return rows, stocks, factors, bounds
    more_rows, more_stocks, more_factors = region.wish.share_entries
    return (
        np.append(rows, bounds.size + more_rows),
        np.append(stocks, more_stocks),
        np.append(factors, more_factors),
        np.append(bounds, region.wish.share_rows[1]),
    )


def _softened(region: Region, linear: LinearPart, weights: Floats) -> tuple[Tracking | None, float | None, list[_Soft]]:
    """The limits on tracking and CVaR that the program takes, and all its soft limits.

    It has one row for each of those two, so a wish takes the row, and the region's own limit bounds its shortfall.
    """
    tracking, ceiling, wish = region.terms.tracking, region.ceiling, region.wish
    if wish is None:
        return tracking, ceiling, []
    tracking_row, ceiling_row = linear.bounds.size, linear.bounds.size + 1
    first_wished_share = ceiling_row + 1 + region.share_rows[1].size
    soft = [_Soft(row, unit) for row, unit in enumerate(linear.soft_units, tracking_row - linear.soft_units.size)]
    soft += [_Soft(row, unit) for row, unit in enumerate(unit_of(wish.share_rows[1]), first_wished_share)]
    wished = wish.terms.tracking
    if wished:
        # The row is of the variance. In this unit its shortfall is, at these weights, that of the tracking error.
        unit = float(unit_of(wished.most)) * (max(wished.error(weights), wished.most) + wished.most) / (2 * wished.most)
        room = (tracking.most**2 - wished.most**2) / (2 * wished.most) / unit if tracking else np.inf
        if room > LEAST_ROOM:
            tracking = wished
            soft.append(_Soft(tracking_row, unit, room))
    if wish.ceiling:
        room = ceiling / wish.ceiling - 1 if ceiling else np.inf
        if room > LEAST_ROOM:
            ceiling = wish.ceiling
            soft.append(_Soft(ceiling_row, 1.0, room))
    return tracking, ceiling, soft
