"""The one way from a region's terms to a program's linear rows. Every linear, cone and integer program takes these."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvarport.allocation.region import NO_WIDTH, Region
from cvarport.mandates.limit import SMALLEST_BOUND
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.blocks import Blocks
from cvarport.numerics.integer_program import IntegerProgram


class LinearRows(NamedTuple):
    """Linear limits on the weights w.

    Each is ``on_weights @ w + on_traded × (buys + sells) + on_gross × (longs + shorts) ≤ bound``.

    A shortfall against one is measured in its `unit`, which is about the size of its limit.
    """

    on_weights: Floats
    on_traded: Floats
    on_gross: Floats
    bounds: Floats
    units: Floats

    def excess(self, weights: Floats, region: Region) -> Floats:
        """How far the weights pass each row's bound."""
        traded, gross = np.abs(weights - region.current).sum(), np.abs(weights) @ region.fund.in_gross
        return np.asarray(self.on_weights @ weights + self.on_traded * traded + self.on_gross * gross - self.bounds)


def rows_of(region: Region, near: Floats | None, inside: Region | None = None) -> LinearRows:
    """The bounds on sums of weights. For a wish, they are all that it asks beyond the region that it is `inside`.

    With a flow, a limit on turnover is convex only on each side of what is invested now: it is taken on the side of the
    weights `near`. Without those it is taken at its loosest.
    """
    terms, funding = region.terms, region.fund.funding[None]
    on_weights, bounds = region.weight_rows
    parts = [_rows(on_weights, bounds, bounds)]
    if inside is None:
        has_most_invested = has_least_invested = region.holds_cash
    else:
        has_most_invested = region.budget < inside.budget - NO_WIDTH
        has_least_invested = region.least_invested > inside.least_invested + NO_WIDTH
    if has_most_invested:
        parts.append(_rows(funding, region.budget, 1.0))
    if has_least_invested:
        parts.append(_rows(-funding, -region.least_invested, 1.0))
    if terms.most_turnover is not None:
        for on_invested, most_traded in _turnover_bounds(terms.most_turnover, region, near):
            parts.append(_rows(on_invested * funding / 2, most_traded / 2, terms.most_turnover, on_traded=0.5))
    if terms.most_gross is not None:
        parts.append(_rows(0 * funding, terms.most_gross, terms.most_gross, on_gross=1.0))
    if inside is not None:
        # The bounds on each stock, and on its order, where they are tighter than those of the region.
        each = np.eye(funding.size)
        lower, upper = inside.box
        for side, origin, most, known in (
            (1, 0.0, terms.most_weight, upper),
            (-1, 0.0, np.negative(terms.least_weight), -lower),
            (1, region.current, terms.most_buy, upper),
            (-1, -region.current, terms.most_sale, -lower),
        ):
            limits = np.asarray(most)
            can_bind = origin + limits < known - NO_WIDTH
            parts.append(_rows(side * each[can_bind], (origin + limits)[can_bind], limits[can_bind]))
    return _stacked(parts)


def _stacked(parts: list[LinearRows]) -> LinearRows:
    return LinearRows(*map(np.concatenate, zip(*parts, strict=True)))


def unit_of(limits: Floats | float) -> Floats:
    """What a shortfall against each of these is measured in."""
    return np.asarray(np.maximum(np.abs(limits), SMALLEST_BOUND))


def _rows(
    on_weights: Floats, bounds: Floats | float, limits: Floats | float, on_traded: float = 0.0, on_gross: float = 0.0
) -> LinearRows:
    each = np.zeros(len(on_weights))
    return LinearRows(on_weights, each + on_traded, each + on_gross, each + bounds, each + unit_of(limits))


def _turnover_bounds(most_turnover: float, region: Region, near: Floats | None) -> list[tuple[float, float]]:
    """Each a and b of ``buys + sells + a × (what is invested) ≤ b``."""
    fund, most = region.fund, 2 * most_turnover
    now = fund.invested(region.current)
    if not region.holds_cash:
        return [(0.0, most + fund.flow_in(region.budget - now))]
    if near is None or not fund.flow:
        return [(0.0, most + abs(fund.flow))]
    is_buying = fund.invested(near) > now + NO_WIDTH
    if is_buying != (fund.flow > 0):
        return [(0.0, most)]
    # A flow excuses only as much trading as invests it, or raises it.
    return [(0.0, most + abs(fund.flow)), (-np.sign(fund.flow), most - np.sign(fund.flow) * now)]


@dataclass(frozen=True, eq=False)
class LinearPart:
    """The linear limits and costs of a region, as a solver takes them.

    The variables x are the stocks' weights w and then the hinges, each of which is max(w − origin, 0) of one stock.

    If trades count, the first hinges are what is bought of every stock. If shorts cost or are limited, the rest are
    the long parts of the stocks that may go either way.

    `funding` · w is the `budget`, unless it `holds_cash`; lower ≤ x ≤ upper, rows x ≤ bounds, and costs add cost · x
    and a constant to the objective. The last of the `rows` are soft: they are a wish's, and each has one of the
    `soft_units`.
    """

    stocks: int
    budget: float
    holds_cash: bool
    funding: Floats
    lower: Floats
    upper: Floats
    rows: Floats
    bounds: Floats
    soft_units: Floats
    cost: Floats
    hinge_stock: Ints
    hinge_origin: Floats

    def variables(self, weights: Floats) -> Floats:
        """The x of these weights."""
        return np.concatenate([weights, np.maximum(weights[self.hinge_stock] - self.hinge_origin, 0)])

    def with_hinges(self) -> tuple[Floats, Floats]:
        """The rows, then those that define the hinges, and their bounds."""
        defining = np.hstack([np.eye(self.stocks)[self.hinge_stock], -np.eye(self.hinge_stock.size)])
        return np.vstack([self.rows, defining]), np.concatenate([self.bounds, self.hinge_origin])

    def add_to(self, program: Blocks, prices: Floats, shortfall_price: float = 0.0, scale: float = 1.0) -> None:
        """Add it to a program, as the variables ``weight``, ``hinge`` and ``shortfall``, each times `scale`.

        `prices` has one for each of x. Each soft row has a shortfall.
        """
        size, soft = self.stocks, self.soft_units.size
        program.variables("weight", size, scale * self.lower[:size], scale * self.upper[:size], prices[:size])
        program.variables("hinge", self.hinge_stock.size, 0.0, price=prices[size:])
        program.variables("shortfall", soft, 0.0, price=shortfall_price)
        rows, bounds = self.with_hinges()
        places = (self.bounds.size - soft + np.arange(soft), np.arange(soft))
        loosening = sparse.coo_array((-self.soft_units, places), (bounds.size, soft))
        program.require(most=scale * bounds, weight=rows[:, :size], hinge=rows[:, size:], shortfall=loosening)
        if not self.holds_cash:
            program.require(scale * self.budget, scale * self.budget, weight=self.funding[None])

    def least(self, slope: Floats) -> Floats | None:
        """The x with the least slope · x."""
        program = IntegerProgram()
        self.add_to(program, slope / (np.abs(slope).max() or 1.0))
        found, _ = program.solve(0.0, 1)
        return np.concatenate([found["weight"], found["hinge"]]) if found else None


def linear_part(region: Region, stocks: Ints, near: Floats | None = None) -> LinearPart:
    """The region's linear part for these stocks, with no others held. `near` are weights of all the instruments.

    Under a least position, the stocks that are short in those weights stay short, and the rest long.
    """
    size, charges = stocks.size, region.charges
    limits = rows_of(region, near)
    soft_units: Floats = np.zeros(0)
    if region.wish:
        wished = rows_of(region.wish, near, inside=region)
        limits, soft_units = _stacked([limits, wished]), wished.units
    lower, upper = _box(region, stocks, near)
    bought = np.arange(size) if region.counts_trades else np.arange(0)
    counts_shorts = limits.on_gross.any() | (charges.borrow[stocks] != 0)
    two_sided = np.flatnonzero((lower < 0) & (upper > 0) & counts_shorts)
    hinges = bought.size + two_sided.size

    def traded(slopes: Floats) -> Floats:
        """The slope on x of what is traded, which for a stock is twice its buy, less the rise in its weight."""
        return np.concatenate([-slopes, 2 * slopes[bought], np.zeros(two_sided.size)])

    def shorted(slopes: Floats) -> Floats:
        """The slope on x of the shorts. A stock's short is its long part less its weight."""
        return np.concatenate([-slopes * (lower < 0), np.zeros(bought.size), slopes[two_sided]])

    in_gross = 1.0 * region.fund.in_gross[stocks]
    gross = np.concatenate([in_gross, np.zeros(hinges)]) + 2 * shorted(in_gross)
    rows = np.outer(limits.on_traded, traded(np.ones(size))) + np.outer(limits.on_gross, gross)
    rows[:, :size] += limits.on_weights[:, stocks]
    traded_constant = region.current[stocks].sum() + np.abs(np.delete(region.current, stocks)).sum()
    return LinearPart(
        stocks=size,
        budget=region.budget,
        holds_cash=region.holds_cash,
        funding=region.fund.funding[stocks],
        lower=np.concatenate([lower, np.zeros(hinges)]),
        upper=np.concatenate([upper, np.full(hinges, np.inf)]),
        rows=rows,
        bounds=limits.bounds - limits.on_traded * traded_constant,
        soft_units=soft_units,
        cost=traded(charges.brokerage[stocks]) + shorted(charges.borrow[stocks]),
        hinge_stock=np.concatenate([bought, two_sided]),
        hinge_origin=np.concatenate([region.current[stocks[bought]], np.zeros(two_sided.size)]),
    )


def _box(region: Region, stocks: Ints, near: Floats | None) -> tuple[Floats, Floats]:
    """The least and most weight of each of these stocks, if it is held. An upper bound that cannot bind is infinite."""
    lower, upper = (bound[stocks] for bound in region.box)
    least = region.least_held[stocks]
    if region.is_long_only:
        return np.maximum(lower, least), np.where((upper < region.budget) | (lower == upper), upper, np.inf)
    is_short = np.zeros(stocks.size, dtype=bool) if near is None else near[stocks] < 0
    lower = np.where((least > 0) & ~is_short, np.maximum(lower, least), lower)
    return lower, np.where((least > 0) & is_short, np.minimum(upper, -least), upper)
