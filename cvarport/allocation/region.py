"""The weights that a search may choose among: what may move, between which bounds, and with how much money."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from cvarport.allocation.charges import Charges
from cvarport.mandates.fund import Fund
from cvarport.mandates.limit import Level, LevelKey, Limit
from cvarport.mandates.mandate import Mandate, most_holdings
from cvarport.mandates.terms import TOLERANCE, Figures, Terms, as_ceilings
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.risk.model import Risk

# Where a search chooses the cash, some stock must be left to have risk shares. It is a share of the budget.
LEAST_INVESTED = 0.01
# A range narrower than this is a single value.
NO_WIDTH = 1e-9


@dataclass(frozen=True, eq=False)
class Region:
    """The weights that are allowed. It is built from a mandate by `of`; every other is a part of that, or wider.

    Attributes
    ----------
    terms : the bounds in force, which are those of the limits moved in by their headroom.
    lower, upper : each weight's range before the terms. A frozen holding's is a point, which makes it a constant.
    least_invested, budget : the least and the most that the weights invest. Futures invest nothing.
    ceiling : the most CVaR with the tail held fixed, which is how a solver sees ``terms.most_cvar``.
    wish : bounds that may be passed, at a price on each shortfall.
    start : weights that are known to be inside it, so that a search always has an answer.
    wanted_headrooms : for each level whose aim gave way to those weights, how far inside its bound the aim now is.
    """

    mandate: Mandate
    charges: Charges
    terms: Terms
    lower: Floats
    upper: Floats
    least_invested: float
    budget: float
    ceiling: float | None = None
    wish: "Region | None" = None
    start: Floats | None = None
    wanted_headrooms: Mapping[LevelKey, float] = field(default_factory=dict)

    @classmethod
    def of(cls, mandate: Mandate) -> Self:
        """All that the mandate allows. A hedge is never bought long, and without leave to short, no short grows."""
        fund, current, budget = mandate.fund, mandate.current, mandate.budget
        terms = _terms_with_headroom(mandate).lifted_for(mandate.frozen, fund.tickers)
        lower = np.minimum(current, np.where(fund.is_hedge | mandate.may_short, -max(budget, 1.0), 0.0))
        most_long = budget - fund.invested(np.maximum(lower, np.minimum(terms.least_weight, 0.0)))
        upper = np.maximum(current, np.where(fund.is_hedge, 0.0, most_long))
        lower, upper = (np.where(mandate.frozen, current, bound) for bound in (lower, upper))
        least_invested = LEAST_INVESTED * budget if terms.most_cvar else budget
        return cls(mandate, Charges.of(mandate), terms, lower, upper, least_invested, budget)

    # Regions made from this one.

    def investing(self, most: float, least: float | None = None) -> Self:
        """The region that invests exactly `most`, or from `least` to `most`."""
        least_invested = most if least is None else min(least, most)
        return replace(self, least_invested=least_invested, budget=most)

    def between(self, lower: Floats, upper: Floats) -> Self:
        """The part of the region that is also inside these bounds on each weight."""
        return replace(self, lower=np.maximum(self.lower, lower), upper=np.minimum(self.upper, upper))

    def fixing(self, chosen: Mask, weights: Floats) -> Self:
        """With the `chosen` instruments held at these weights."""
        return replace(self, lower=np.where(chosen, weights, self.lower), upper=np.where(chosen, weights, self.upper))

    def with_hedges_of(self, weights: Floats) -> Self:
        """With any hedges that are still to be chosen held as they are in these weights."""
        return self.fixing(self.fund.is_hedge, np.clip(weights, *self.box)) if self.chooses_hedge else self

    def under(self, ceiling: float) -> Self:
        """With this ceiling on the CVaR that a solver sees."""
        return replace(self, ceiling=ceiling)

    def keeping(self, is_kept: Callable[[Limit], bool], headroom: float = 0.0) -> Self:
        """With only some of the mandate's limits, and this headroom. What is frozen stays so."""
        mandate = replace(self.mandate.keeping(is_kept), headroom=headroom)
        terms = _terms_with_headroom(mandate).lifted_for(self.mandate.frozen, self.tickers)
        return replace(self, mandate=mandate, terms=terms, start=None, wanted_headrooms={})

    def with_only(self, *limits: Limit) -> Self:
        """With only these of the mandate's limits, and without headroom."""
        return self.keeping(lambda limit: limit in limits)

    def without_share_limits(self) -> Self:
        mandate = self.mandate.keeping(lambda limit: limit.measure != "risk_share")
        return replace(self, mandate=mandate, terms=self.terms.without_shares())

    def without_cvar_budget(self) -> Self:
        mandate = self.mandate.keeping(lambda limit: not self.mandate.terms_of[limit].most_cvar)
        return replace(self, mandate=mandate, terms=replace(self.terms, most_cvar=None), ceiling=None)

    def without_selection(self) -> Self:
        """Without the limits on how many stocks are held, and on how small a position may be."""
        return replace(self, terms=self.terms.without_selection())

    def within(self, other: "Region") -> Self:
        """Keeping to the other's terms, and to its range of what is invested, as well."""
        terms = Terms.joined([self.terms, other.terms], len(self.tickers))
        least_invested = max(self.least_invested, other.least_invested)
        return replace(self, terms=terms).investing(min(self.budget, other.budget), least_invested)

    def wishing(self, wish: "Region") -> Self:
        """With the other region's bounds as soft limits, which may be passed at a price."""
        return replace(self, wish=replace(wish, terms=wish.terms.beyond(self.terms)))

    def widened_to(self, weights: Floats, risk: Risk, allowance: float = 0.0) -> Self:
        """Widened just enough to hold these weights. A limit that they break gives way by `allowance` more.

        `risk` is the one that the limits hold on. The rules for orders never give way.
        """
        fund, invested = self.fund, self.fund.invested(weights)
        cvar = self.mandate.cvar_used(weights, risk) if self.terms.most_cvar else 0.0
        gross = float(np.abs(weights) @ fund.in_gross)
        figures = Figures(weights, risk.risk_shares(weights), cvar, gross, fund.holdings(weights))
        wanted_headrooms = dict(self.wanted_headrooms)
        for level in self.missed(weights, risk):
            if not level.limit.is_order_rule:
                wanted_headrooms[level.key] = level.headroom - allowance if level.is_breached else level.headroom
        return replace(
            self,
            terms=self.terms.widened_to(figures, allowance),
            lower=np.minimum(self.lower, weights),
            upper=np.maximum(self.upper, weights),
            least_invested=min(self.least_invested, invested),
            budget=max(self.budget, invested),
            start=weights,
            wanted_headrooms=wanted_headrooms,
        )

    # Where weights stand, by each limit's own arithmetic.

    def levels(self, weights: Floats, own: Risk, value: float | None = None) -> list[Level]:
        """Where the weights stand against each of the mandate's limits, and its aim. `own` is the model's risk."""
        return self.with_aims(self.mandate.levels(weights, own, value))

    def with_aims(self, levels: list[Level]) -> list[Level]:
        """The levels, each with the headroom that this region wants inside its bound."""
        headroom = self.mandate.headroom
        if not (headroom or self.wanted_headrooms):
            return levels
        with_headroom = []
        for level in levels:
            usual = level.limit.headroom_of(headroom) * abs(level.bound)
            with_headroom.append(level._replace(wanted_headroom=self.wanted_headrooms.get(level.key, usual)))
        return with_headroom

    def missed(self, weights: Floats, own: Risk, value: float | None = None) -> list[Level]:
        """The levels that are past their aims, but for the frozen holdings' own."""
        levels = self.levels(weights, own, value)
        return [level for level in levels if level.misses_aim and not self.mandate.is_of_frozen(level)]

    # What the solvers ask of it.

    @property
    def fund(self) -> Fund:
        return self.mandate.fund

    @property
    def tickers(self) -> list[str]:
        return self.mandate.tickers

    @property
    def current(self) -> Floats:
        return self.mandate.current

    @property
    def holds_cash(self) -> bool:
        """Whether a search chooses how much to invest."""
        return self.budget - self.least_invested > NO_WIDTH

    @property
    def is_in_breach(self) -> bool:
        """Whether one of the user's limits gave way. That leaves next to no room around the start."""
        return any(
            wanted_headroom < -TOLERANCE and not limit.is_default
            for (limit, _, _), wanted_headroom in self.wanted_headrooms.items()
        )

    @property
    def counts_trades(self) -> bool:
        """Whether the size of the orders matters, to a limit on turnover or to the costs."""
        limits_turnover = self.terms.most_turnover is not None or bool(self.wish and self.wish.counts_trades)
        return limits_turnover or self.charges.weighs_orders

    @cached_property
    def fixed(self) -> Mask:
        """The instruments whose weights are constants."""
        return np.asarray(self.lower == self.upper)

    @property
    def is_long_only(self) -> bool:
        return self.mandate.has_only_longs

    @property
    def may_short(self) -> bool:
        return self.mandate.may_short and bool(np.any(self.fund.is_stock & ~self.fixed & (self.lower < 0)))

    @property
    def chooses_hedge(self) -> bool:
        return bool(np.any(self.fund.is_hedge & ~self.fixed))

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """The least and most weight of each instrument."""
        terms = self.terms
        lower = np.maximum(np.maximum(terms.least_weight, self.current - terms.most_sale), self.lower)
        upper = np.minimum(np.minimum(terms.most_weight, self.current + terms.most_buy), self.upper)
        return lower, upper

    @cached_property
    def least_held(self) -> Floats:
        """Each stock's least weight if it is held at all."""
        return np.where(self.fund.is_stock & ~self.fixed, self.terms.least_position, 0.0)

    @cached_property
    def least_position(self) -> float:
        return float(self.least_held.max())

    @cached_property
    def most_holdings(self) -> int:
        """The most stocks that can be held, given any limit on that and any least position."""
        fund, constants = self.fund, self.lower * self.fixed
        stocks = int(np.count_nonzero(fund.is_stock))
        if self.may_short:
            least_share = 0.0  # shorts pay for more positions than the budget does
        else:
            least_share = self.least_position / max(self.budget - fund.invested(constants), 1e-9)
        affordable = most_holdings(stocks, None, least_share) + fund.holdings(constants)
        if self.start is not None:
            affordable = max(affordable, fund.holdings(self.start))
        return min(stocks, self.terms.most_holdings or stocks, affordable)

    @property
    def most_invested(self) -> float:
        """The most that the budget, the ceilings on stocks and the limit on turnover allow, each by itself."""
        fund, upper = self.fund, self.box[1]
        in_stocks = np.sort(upper[fund.is_stock])[::-1][: self.most_holdings].sum()
        most = min(self.budget, in_stocks + fund.invested(upper * ~fund.is_stock))
        if self.terms.most_turnover is not None:
            # Turnover is half the buys and sells, so buys alone may be twice it.
            most = min(most, fund.invested(self.current) + max(fund.flow, 0.0) + 2 * self.terms.most_turnover)
        return float(most)

    @cached_property
    def selects_stocks(self) -> bool:
        """Whether only some stocks may be held, so that a search must choose which."""
        return self.least_position > 0 or self.most_holdings < int(np.count_nonzero(self.fund.is_stock))

    @cached_property
    def limits_shares(self) -> bool:
        return self.terms.limits_shares

    @property
    def equal_weights(self) -> Floats:
        return self.scaled(1.0 * self.fund.is_stock)

    @cached_property
    def weight_rows(self) -> tuple[Floats, Floats]:
        """A and b of A w ≤ b, beyond the box."""
        return as_ceilings(self.terms.weight_rows, len(self.tickers))

    @cached_property
    def share_rows(self) -> tuple[Floats, Floats]:
        """G and h of G s ≤ h, for risk shares s: each stock's floor, its cap, and then the sums."""
        least, most = np.asarray(self.terms.least_share), np.asarray(self.terms.most_share)
        floored, capped = np.isfinite(least), np.isfinite(most)
        each = np.eye(least.size)
        rows, bounds = as_ceilings(self.terms.share_rows, least.size)
        return np.vstack([-each[floored], each[capped], rows]), np.concatenate([-least[floored], most[capped], bounds])

    @cached_property
    def share_entries(self) -> tuple[Ints, Ints, Floats]:
        """The row, stock and value of each entry of G that is not zero."""
        rows, stocks = np.nonzero(self.share_rows[0])
        return rows, stocks, self.share_rows[0][rows, stocks]

    def scaled(self, proportions: Floats) -> Floats:
        """Weights in these proportions that use up the budget. Only the longs that can move are scaled."""
        if self.is_long_only and not self.fixed.any():
            return np.asarray(proportions / proportions.sum() * self.budget)
        is_free = self.fund.is_stock & ~self.fixed
        is_scaled = is_free & (proportions > 0)
        rest = np.where(is_free & (proportions >= 0), 0.0, np.clip(proportions, *self.box))
        left = max(self.budget - self.fund.invested(rest), 0.0)
        return np.where(is_scaled, proportions * left / (proportions @ is_scaled or 1.0), rest)


def _terms_with_headroom(mandate: Mandate) -> Terms:
    """The terms of the mandate's limits, each moved in by its headroom."""
    wanted_headrooms = {limit: limit.headroom_of(mandate.headroom) * abs(limit.bound) for limit in mandate.limits}
    if not any(wanted_headrooms.values()):
        return mandate.terms
    parts = []
    for limit, wanted_headroom in wanted_headrooms.items():
        if wanted_headroom:
            parts.append(limit.loosened(-wanted_headroom).terms(mandate.fund))
        else:
            parts.append(mandate.terms_of[limit])
    return Terms.joined(parts, len(mandate.tickers))
