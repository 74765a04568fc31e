"""The weights that come closest to several sets of limits, each with its price, for the least trading.

It is successive linear programming (Palacios-Gomez, Lasdon and Engquist 1982). The curved limits enter as tangents,
and a stock's step is halved whenever it turns back.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvarport.mandates.limit import SMALLEST_BOUND
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.tangents import tangents_at, turnover_bounds
from cvarport.numerics.arrays import Floats
from cvarport.numerics.integer_program import IntegerProgram
from cvarport.risk.closed_form import ClosedFormRisk

ROUNDS = 40
PRICE_OF_TRADING = 1e-3
# An excess is priced as a share of its bound, or of this if the bound is smaller.
# Within the solver's own tolerance.
NO_EXCESS = 2e-7
SMALLEST_STEP = 1e-7
# A stock that must be held for a floor to be met is held at least this much.
SMALLEST_WEIGHT = 1e-9
GAP = 1e-3
MOST_NODES = 200


class Demand(NamedTuple):
    """The aims of a mandate, with a price on every excess and another on the largest. Infinite prices are rules."""

    mandate: Mandate
    price: float
    price_of_worst: float


class _Rows(NamedTuple):
    """Each excess is ``weight @ w + traded * (all that is traded) + gross * (the gross) + held @ (w ≠ 0) − bound``."""

    weight: Floats
    traded: Floats
    gross: Floats
    held: Floats
    bound: Floats
    scale: Floats


@dataclass(frozen=True, eq=False)
class Closest:
    """The stocks that the first demand's mandate fixes keep their weights.

    Attributes
    ----------
    risk : the one that the limits hold on.
    invested : the least and most that the weights may invest.
    weight_prices : of holding each stock. Below zero, it is a price on idle cash.
    precision : the search stops when a step promises less than this share of the total price.
    """

    demands: Sequence[Demand]
    risk: ClosedFormRisk
    invested: tuple[float, float]
    weight_prices: Floats | float = 0.0
    precision: float = 1e-9

    @property
    def _mandate(self) -> Mandate:
        return self.demands[0].mandate

    def starting_from(self, start: Floats) -> tuple[float, Floats]:
        """The least total price found, and its weights. The price is infinite if the rules cannot be kept."""
        point, rows = start, self._rows_at(start)
        price = self._price(point, rows)
        best = price, point
        reach, last_step = np.full(start.size, max(self.invested[1], np.abs(start).max())), np.zeros(start.size)
        for _ in range(ROUNDS):
            found = self._step(point, rows, reach)
            if found is None:
                break
            step = found - point
            gain = price - self._price(found, rows)
            if np.isfinite(price) and (gain <= self.precision * abs(price) or np.abs(step).max() < SMALLEST_STEP):
                break
            point, rows = found, self._rows_at(found)
            last_price, price = price, self._price(point, rows)
            best = min(best, (price, point), key=lambda pair: pair[0])
            is_pressing = (step * last_step > 0) & (np.abs(step) >= 0.99 * reach)
            reach = np.where(step * last_step < 0, reach / 2, np.where(is_pressing, 1.2 * reach, reach))
            if price >= last_price:
                reach = np.minimum(reach, np.abs(step).max() / 2)
            last_step = np.where(step != 0, step, last_step)
        return best

    def _rows_at(self, weights: Floats) -> list[_Rows]:
        return [_rows_of(demand.mandate, self.risk, weights) for demand in self.demands]

    def _price(self, weights: Floats, rows: list[_Rows]) -> float:
        least, most = self.invested
        mandate = self._mandate
        is_moved = np.any(np.abs(weights - mandate.current)[mandate.fixed] > NO_EXCESS)
        if is_moved or not least - NO_EXCESS <= mandate.fund.invested(weights) <= most + NO_EXCESS:
            return np.inf
        traded = np.abs(weights - mandate.current).sum()
        # Counted from the cheapest corner, so that the total is never below zero.
        total = PRICE_OF_TRADING * traded + np.sum(self.weight_prices * weights) - np.min(self.weight_prices) * most
        gross = np.abs(weights) @ mandate.fund.in_gross
        for demand, own in zip(self.demands, rows, strict=True):
            excess = (
                own.weight @ weights + own.traded * traded + own.gross * gross + own.held @ (weights != 0) - own.bound
            )
            shares = np.maximum(excess - NO_EXCESS, 0.0) / own.scale
            if shares.any():
                total += demand.price * shares.sum() + demand.price_of_worst * shares.max()
        return float(total)

    def _step(self, point: Floats, rows: list[_Rows], reach: Floats) -> Floats | None:
        mandate, size = self._mandate, point.size
        joined = _Rows(*map(np.concatenate, zip(*rows, strict=True)))
        owners = np.repeat(np.arange(len(rows)), [own.bound.size for own in rows])
        can_bind = joined.weight @ point + np.abs(joined.weight) @ reach > joined.bound
        matters = can_bind | (joined.traded != 0) | (joined.gross != 0) | joined.held.any(axis=1)
        weight, traded, gross, held, bound, scale = (part[matters] for part in joined)
        owners = owners[matters]
        prices, worst_prices = np.array([demand[1:] for demand in self.demands]).T
        is_rule = np.isinf(prices)
        selects = bool(held.any())
        lower = np.where(mandate.fixed, mandate.current, np.maximum(point - reach, mandate.domain[0]))
        upper = np.where(mandate.fund.is_hedge, np.minimum(point + reach, mandate.domain[1]), point + reach)
        upper = np.where(mandate.fixed, mandate.current, upper)
        each, total = sparse.eye_array(size, format="csr"), np.ones((1, size))

        program = IntegerProgram()
        program.variables("weight", size, lower, upper, self.weight_prices)
        program.variables("traded", size, 0.0, price=PRICE_OF_TRADING)
        program.variables("held", size, 0.0, 1.0, is_whole=selects)
        most_excess = np.where(is_rule[owners], 0.0, np.inf)
        program.variables("excess", bound.size, 0.0, most_excess, np.where(is_rule, 0.0, prices)[owners])
        program.variables("worst", prices.size, 0.0, price=np.where(is_rule, 0.0, worst_prices))
        program.require(*self.invested, weight=mandate.fund.funding[None])
        program.require(most=mandate.current, weight=each, traded=-each)
        program.require(least=mandate.current, weight=each, traded=each)
        blocks = {"weight": weight, "traded": traded[:, None] * total, "held": held}
        if gross.any():
            program.variables("size", size, 0.0)
            program.require(least=0.0, size=each, weight=each)
            program.require(least=0.0, size=each, weight=-each)
            blocks["size"] = gross[:, None] * mandate.fund.in_gross
        program.require(-np.inf, bound, **blocks, excess=-sparse.diags_array(scale))
        program.require(most=0.0, excess=sparse.eye_array(bound.size), worst=-np.eye(prices.size)[owners])
        if selects:
            program.require(most=0.0, weight=each, held=-sparse.diags_array(np.maximum(upper, 0.0)))
            program.require(least=0.0, weight=each, held=-sparse.diags_array(np.minimum(lower, 0.0)))
        found, _ = program.solve(GAP, MOST_NODES)
        if found is None:
            return None
        weights = np.where(
            np.abs(found["weight"] - mandate.current) < SMALLEST_WEIGHT, mandate.current, found["weight"]
        )
        is_held = found["held"] > 0.5 if selects else np.abs(weights) > SMALLEST_WEIGHT
        return np.where(is_held | mandate.fixed, np.maximum(weights, lower), 0.0)


def _rows_of(mandate: Mandate, risk: ClosedFormRisk, weights: Floats) -> _Rows:
    terms, current, size = mandate.terms, mandate.current, weights.size
    each, total = np.eye(size), np.ones((1, size))

    def rows(
        weight: Floats,
        bound: Floats,
        scale: Floats,
        traded: float = 0.0,
        gross: float = 0.0,
        held: Floats | None = None,
    ) -> _Rows:
        on_held = np.zeros_like(weight) if held is None else held
        on_traded, on_gross = np.full(bound.size, traded), np.full(bound.size, gross)
        return _Rows(weight, on_traded, on_gross, on_held, bound, np.maximum(np.abs(scale), SMALLEST_BOUND))

    gradients, excess, bounds = tangents_at(weights, mandate, risk)
    parts = [rows(gradients, gradients @ weights - excess, bounds)]
    for side, origin, most in (
        (1, 0.0, terms.most_weight),
        (-1, 0.0, np.where(terms.least_weight > mandate.domain[0], np.negative(terms.least_weight), np.inf)),
        (1, current, terms.most_buy),
        (-1, -current, terms.most_sale),
    ):
        most = np.asarray(most)
        chosen = np.isfinite(most) & ~mandate.fixed
        parts.append(rows(side * each[chosen], (origin + most)[chosen], most[chosen]))
    for slope, most_traded in turnover_bounds(mandate, mandate.budget):
        parts.append(
            rows(
                slope * mandate.fund.funding[None] / 2,
                np.array([most_traded / 2]),
                np.array([terms.most_turnover]),
                traded=0.5,
            )
        )
    if terms.least_position:
        least = mandate.least_held
        # A position keeps to the side that it is on.
        sides = np.where(weights < 0, -1.0, 1.0) * (least > 0)
        parts.append(rows(-each * sides, np.zeros(size), least, held=np.diag(least)))
    if terms.most_holdings:
        count = np.array([float(terms.most_holdings)])
        parts.append(rows(0 * total, count, count, held=total * mandate.fund.is_stock))
    if terms.most_gross:
        parts.append(rows(0 * total, np.array([terms.most_gross]), np.array([terms.most_gross]), gross=1.0))
    return _Rows(*map(np.concatenate, zip(*parts, strict=True)))
