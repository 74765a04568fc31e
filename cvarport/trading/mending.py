"""The whole-share orders nearest to a plan that keep to the limits, for when rounding has broken one.

It is an integer program on the region's own rows, with each curved limit as its tangent. The rules for orders are
hard, and all else gives way at a price, so there is nearly always an answer. Its effort is bounded by counts: only a
few stocks may change their kind of order, and a share that is worth very little is rounded, never branched on.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from cvarport.allocation.region import Region
from cvarport.allocation.solvers.linear import linear_part
from cvarport.allocation.solvers.tangents import Tangents, tangents_at
from cvarport.books.book import Book
from cvarport.books.trade import Trade
from cvarport.mandates.limit import TOLERANCE
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.terms import Terms
from cvarport.numerics.arrays import Floats, Mask
from cvarport.numerics.integer_program import IntegerProgram
from cvarport.trading.whole_shares import NO_ORDER

# The program is in basis points of the value, where HiGHS's absolute tolerances are harmless.
BASIS_POINTS = 1e4
# A share worth less than this much of the value is fine enough to be rounded.
FINE = 1e-4
# What bounds the effort: the most orders solved in whole shares, the most stocks that may change their kind of order,
# the most branch-and-bound nodes, and the relative gap at which HiGHS stops. They are judgements.
MOST_COARSE = 16
MOST_CHOOSING = 12
MOST_NODES = 50
GAP = 0.1
# Prices, beside that of about one on each basis point by which a weight misses the plan. A shortfall against a limit is
# in basis points of its bound. Money that the plan invests is better in the next best stock than in cash.
# The sizes are judgements, which set the order in which things give way.
PRICE_OF_UNRAISED_CASH = 1e6
PRICE_OF_BREACH = 1e3
PRICE_OF_PASSING_DEFAULT = 0.5
PRICE_OF_IDLE_CASH = 1.5
PRICE_OF_REMNANT = 20.0
PRICE_OF_EXTRA_ORDER = 2.0
# A curved limit with more room than this share of its bound is left out.
FAR = 0.3
# The kinds of order.
CLOSE, SELL, HOLD, BUY = range(4)


@dataclass(frozen=True, eq=False)
class Mending:
    """One try at whole-share orders that keep to the limits. Weights in it are of the value that the costs leave.

    Attributes
    ----------
    limits, defaults : the user's limits and our own, widened to the plan.
    costs : what the orders are expected to cost, in dollars.
    near : where the curved limits are made straight.
    may_choose : whether a stock may have another kind of order than the plan gives it.
    """

    planned: Floats
    limits: Region
    defaults: Region
    costs: float
    near: Floats
    may_choose: bool

    def trade(self) -> Trade | None:
        """The mended orders, or None if the rules for orders allow nothing of the kind."""
        program = IntegerProgram()
        linear = linear_part(self._region, np.arange(self.planned.size), self.planned)
        margins = np.abs(linear.rows[:, : self.planned.size]) @ self._rounding
        margins[: margins.size - linear.soft_units.size] = 0.0  # rounding never adds to what is traded
        linear = replace(linear, bounds=linear.bounds - margins)
        linear.add_to(program, np.zeros(linear.cost.size), PRICE_OF_BREACH, BASIS_POINTS)
        self._add_tangents(program, "breach", self._tangents(self.limits), PRICE_OF_BREACH)
        self._add_tangents(program, "past_default", self._tangents(self.defaults), PRICE_OF_PASSING_DEFAULT)
        self._add_distance(program)
        self._add_cash(program)
        self._add_whole_shares(program)
        found, _ = program.solve(GAP, MOST_NODES)
        return None if found is None else Trade(self._book, self._orders(found), self._mandate.cost)

    @property
    def _mandate(self) -> Mandate:
        return self.limits.mandate

    @property
    def _book(self) -> Book:
        return self._mandate.fund.held_book

    @property
    def _value(self) -> float:
        return self._book.value - self.costs

    @cached_property
    def _now(self) -> Floats:
        return self._book.exposures / self._value

    @cached_property
    def _a_share(self) -> Floats:
        """The weight of one share or contract of each instrument that can be traded."""
        return np.where(self._mandate.frozen, 1.0, self._book.prices / self._value)

    @cached_property
    def _sides(self) -> Floats:
        """One for a long, and minus one for a short. Each instrument keeps to the side of its plan."""
        leaning = np.where(self.planned != 0, self.planned, self._now)
        return np.where((leaning < 0) | (self._mandate.fund.is_hedge & (leaning == 0)), -1.0, 1.0)

    # What may be ordered of each instrument.

    @cached_property
    def _ranges(self) -> tuple[Floats, Floats]:
        """The least and most order, in shares, of each kind: (kinds, instruments). An empty range rules it out."""
        book, mandate = self._book, self._mandate
        prices, held = self._a_share * self._value, np.where(mandate.frozen, 0.0, book.quantities)
        smallest = np.maximum(np.ceil(mandate.least_orders / prices), np.floor(mandate.cost.minimum / prices) + 1)
        widest = 2 * max(np.abs(self._now).max(), np.abs(self.planned).max(), 1.0)
        most_bought, most_sold = (
            np.floor(np.minimum(most, widest) * book.value / prices)
            for most in (mandate.terms.most_buy, mandate.terms.most_sale)
        )
        # What is not closed keeps at least a share, or the fraction of one.
        most = np.where(self._sides < 0, np.minimum(most_bought, np.ceil(-held) - 1), most_bought)
        least = np.where(self._sides > 0, np.maximum(-most_sold, np.floor(-held) + 1), -most_sold)
        # No short is opened or added to without leave.
        least = np.where(mandate.fund.is_hedge | mandate.may_short | (held > 0), least, np.maximum(least, 0.0))
        can_close = (held != 0) & (-most_sold <= -held) & (-held <= most_bought)
        none = np.zeros(held.size)
        lows = np.array([np.where(can_close, -held, np.inf), least, none, np.maximum(least, smallest)])
        highs = np.array([-held, np.minimum(most, -smallest), none, most])
        highs[[CLOSE, SELL, BUY]] = np.where(mandate.frozen, -np.inf, highs[[CLOSE, SELL, BUY]])
        return lows, highs

    @cached_property
    def _kinds(self) -> Mask:
        """The kinds of order that each instrument may have, (kinds, instruments)."""
        lows, highs = self._ranges
        change = self.planned - self._mandate.current
        is_open, size = lows <= highs, change.size
        least = np.minimum(np.abs(lows[BUY]), np.abs(highs[SELL])) * self._a_share
        planned_kind = np.where(change > 0, BUY, SELL)
        planned_kind = np.where(np.abs(change) < np.maximum(least / 2, NO_ORDER), HOLD, planned_kind)
        planned_kind = np.where((self.planned == 0) & is_open[CLOSE], CLOSE, planned_kind)
        planned_kind = np.where(is_open[planned_kind, np.arange(size)], planned_kind, HOLD)
        kinds = np.arange(4)[:, None] == planned_kind
        if not self.may_choose:
            return np.asarray(kinds)
        # The choice matters most where an order is about the least size, and of those, where it is largest.
        doubts = np.where(np.abs(change) < 2 * least, 1 + np.abs(change), 1 - np.abs(change))
        choosing = np.argsort(-np.where(is_open.sum(axis=0) > 1, doubts, -np.inf), kind="stable")[:MOST_CHOOSING]
        kinds[:, choosing] = is_open[:, choosing]
        return np.asarray(kinds)

    @cached_property
    def _order_bounds(self) -> tuple[Floats, Floats]:
        """The least and most order of each instrument, in shares, over the kinds that it may have."""
        lows, highs = self._ranges
        return np.where(self._kinds, lows, np.inf).min(axis=0), np.where(self._kinds, highs, -np.inf).max(axis=0)

    @cached_property
    def _is_coarse(self) -> Mask:
        """The orders that are solved in whole shares. The rest are rounded."""
        least, most = self._order_bounds
        sizes = np.where(least < most, self._a_share, 0.0)
        is_among_coarsest = np.isin(np.arange(sizes.size), np.argsort(-sizes, kind="stable")[:MOST_COARSE])
        return is_among_coarsest & (sizes >= FINE)

    @cached_property
    def _rounding(self) -> Floats:
        """The most by which each weight may change when its order is rounded."""
        least, most = self._order_bounds
        return np.where((least < most) & ~self._is_coarse, self._a_share, 0.0)

    # The program.

    @cached_property
    def _region(self) -> Region:
        """The region of the fund once it has paid the costs, with the user's limits as its wish."""
        fund, book, limits = self._mandate.fund, self._book, self.limits
        turnover = limits.terms.most_turnover
        paid = fund.with_costs_of_withdrawal(self.costs / book.value, turnover or 0.0)
        paid = replace(paid, book=replace(book, cash=book.cash - self.costs), value=self._value)
        paid = replace(paid, flow=paid.flow * book.value / self._value)
        if turnover:
            turnover = turnover * book.value / self._value
        rules = Terms.joined([Terms(most_turnover=turnover)], self._now.size)
        lower, upper = (self._now + bound * self._a_share for bound in self._order_bounds)
        gross = float(np.maximum(np.abs(lower), np.abs(upper)).sum())
        mandate = replace(self._mandate, fund=paid, limits=())
        charges = replace(limits.charges, brokerage=0 * lower, impact=0 * lower, borrow=0 * lower)
        region = Region(mandate, charges, rules, lower, upper, least_invested=-gross - 1, budget=gross + 1)
        return region.wishing(replace(region, terms=self._wished_terms))

    @cached_property
    def _wished_terms(self) -> Terms:
        """The user's limits, without the rules for orders. Under a limit on holdings, the plan says which they are."""
        limits, planned = self.limits, self.planned
        terms = replace(limits.terms.without_selection(), most_turnover=None)
        least, most = np.asarray(terms.least_weight), np.asarray(terms.most_weight)
        if limits.selects_stocks:
            is_out = limits.fund.is_stock & (planned == 0)
            least = np.where((planned > 0) | is_out, np.maximum(least, limits.least_held * ~is_out), least)
            most = np.where((planned < 0) | is_out, np.minimum(most, -limits.least_held * ~is_out), most)
        unlimited = np.full(planned.size, np.inf)
        return replace(terms, least_weight=least, most_weight=most, most_buy=unlimited, most_sale=unlimited)

    def _tangents(self, region: Region) -> Tangents:
        """The tangents of the region's curved limits, but for those that are far from binding."""
        tangents = tangents_at(self.near, region, region.fund.yardstick)
        is_near = tangents.excess > -FAR * tangents.units
        return Tangents(tangents.gradients[is_near], tangents.excess[is_near], tangents.units[is_near])

    def _add_tangents(self, program: IntegerProgram, name: str, tangents: Tangents, price: float) -> None:
        """Add the tangents as limits that may be passed at this price.

        A curve bends away from its tangent, so each is moved in by as much as it is now passed.
        """
        gradients, excess, units = tangents
        margins = np.abs(gradients) @ self._rounding + np.maximum(excess, 0.0) / 4 - TOLERANCE / 2
        program.variables(name, excess.size, 0.0, price=price)
        bounds = gradients @ self.near - excess - margins
        program.require(-np.inf, BASIS_POINTS * bounds, weight=gradients, **{name: -sparse.diags_array(units)})

    def _add_distance(self, program: IntegerProgram) -> None:
        """Price each weight's distance from the plan.

        Of two stocks that could give way as well, the larger does. What the plan closes is closed if it can be.
        """
        planned, each = self.planned, sparse.eye_array(self.planned.size)
        prices = np.where((planned == 0) & (self._now != 0), PRICE_OF_REMNANT, 1.1 - 0.1 * np.minimum(abs(planned), 1))
        program.variables("distance", planned.size, 0.0, price=prices)
        program.require(least=BASIS_POINTS * planned, distance=each, weight=each)
        program.require(least=-BASIS_POINTS * planned, distance=each, weight=-each)

    def _add_cash(self, program: IntegerProgram) -> None:
        """Price any cash that is not raised, and any that the plan invests but the orders leave idle."""
        fund, book = self._mandate.fund, self._book
        buffer = (fund.investable - self._mandate.budget) * book.value
        most = (fund.investable * book.value - self.costs - buffer) / self._value - self._rounding.max() - 1e-9
        program.variables("unraised", 1, 0.0, price=PRICE_OF_UNRAISED_CASH)
        program.variables("idle", 1, 0.0, price=PRICE_OF_IDLE_CASH)
        program.require(most=BASIS_POINTS * most, weight=fund.funding[None], unraised=-np.ones((1, 1)))
        program.require(
            least=BASIS_POINTS * fund.invested(self.planned), weight=fund.funding[None], idle=np.ones((1, 1))
        )

    def _add_whole_shares(self, program: IntegerProgram) -> None:
        """A count for each coarse order, and a choice among the kinds for each instrument that has several."""
        lows, highs = self._ranges
        each = sparse.eye_array(self.planned.size, format="csr")
        kinds, stocks = np.nonzero(self._kinds & (self._kinds.sum(axis=0) > 1))
        is_extra = (kinds != HOLD) & (np.abs(self.planned - self._mandate.current)[stocks] < NO_ORDER)
        program.variables("choice", kinds.size, 0.0, 1.0, PRICE_OF_EXTRA_ORDER * is_extra, is_whole=True)
        points = BASIS_POINTS * self._a_share

        def by_choice(figures: Floats) -> sparse.csr_array:
            return sparse.csr_array((figures, (stocks, np.arange(kinds.size))), (self.planned.size, kinds.size))

        choosing = np.unique(stocks)
        program.require(1.0, 1.0, choice=by_choice(np.ones(kinds.size))[choosing])
        now, weight = BASIS_POINTS * self._now[choosing], each[choosing]
        program.require(least=now, weight=weight, choice=-by_choice(lows[kinds, stocks] * points[stocks])[choosing])
        program.require(most=now, weight=weight, choice=-by_choice(highs[kinds, stocks] * points[stocks])[choosing])

        # Only an order that closes a position may have a fraction of a share in it.
        coarse = np.flatnonzero(self._is_coarse)
        least, most = self._order_bounds
        fractions = np.where(kinds == CLOSE, highs[CLOSE, stocks] - np.trunc(highs[CLOSE, stocks]), 0.0)
        program.variables("count", coarse.size, np.ceil(least[coarse]), np.floor(most[coarse]), is_whole=True)
        program.require(
            BASIS_POINTS * self._now[coarse],
            BASIS_POINTS * self._now[coarse],
            weight=each[coarse],
            count=-sparse.diags_array(points[coarse]),
            choice=-by_choice(fractions * points[stocks])[coarse],
        )

    def _orders(self, found: dict[str, Floats]) -> Floats:
        """The orders, in shares, of the program's solution.

        Fine orders are rounded so that neither the buys nor the sales come to more than was solved for.
        """
        lows, highs = self._ranges
        every = np.arange(self.planned.size)
        chosen = 1.0 * self._kinds
        chosen[self._kinds & (self._kinds.sum(axis=0) > 1)] = found["choice"]
        kind = chosen.argmax(axis=0)
        exact = np.clip(
            (found["weight"] / BASIS_POINTS - self._now) / self._a_share, lows[kind, every], highs[kind, every]
        )
        orders = np.where(self._is_coarse, np.round(exact), np.trunc(exact + 1e-6 * np.sign(exact)))
        for side in (1, -1):
            is_fine = (self._rounding > 0) & (side * exact > 0) & (kind != CLOSE)
            left = np.where(is_fine, side * (exact - orders), 0.0)
            most_left = np.argsort(-left, kind="stable")[: np.count_nonzero(left > 1e-6)]
            orders[most_left[self._a_share[most_left].cumsum() <= left @ self._a_share]] += side
        return np.where(kind == CLOSE, highs[CLOSE], orders) + 0.0
