"""A fund's limits together: checked against any weights, and joined into what a search takes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Self

import numpy as np

from cvarport.books.cost import Cost, steepness_of
from cvarport.mandates.fund import Fund
from cvarport.mandates.limit import Level, LevelKey, Limit, Measured
from cvarport.mandates.settings import Limits
from cvarport.mandates.short_limits import LongOnly
from cvarport.mandates.stock_limits import DefaultCap, MaxRiskShare
from cvarport.mandates.terms import TOLERANCE, Terms, as_ceilings
from cvarport.market.returns import DAYS_A_YEAR, MONTH_DAYS
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.risk.model import Risk

DEFAULT_CAP_MULTIPLE = 1.5
# Fees and half the spread of an index future, as a share of its exposure.
FUTURES_BROKERAGE = 2e-4


@dataclass(frozen=True, eq=False)
class Mandate:
    """Weights that, futures apart, sum to `budget`, within `limits`. Under a CVaR budget they may sum to less.

    A holding that is not to be traded keeps its weight, whatever a limit on each stock says of it.

    Attributes
    ----------
    on_yardstick : whether the limits hold on the yardstick, as they do wherever there are orders or a book. Otherwise
        they hold on each model's own risk.
    caps_kept : whether limits on each stock's risk share are to be met by the holdings that cannot be traded too.
    may_short : whether a search may open a short in a stock, or add to one.
    hedged_at : weights whose hedges a search keeps, in place of choosing them.
    pinned : stocks that could be traded, but are to get no order.
    ceiling : for a search that chooses the cash, the most CVaR with the tail held fixed.
    headroom : a search aims inside each limit that can drift, by this share of its bound.
    admitted : weights known to come as near to those aims as any. Each aim that they miss gives way to them, and if
        they break the limit itself, by `leeway` more.
    """

    fund: Fund
    limits: tuple[Limit, ...] = ()
    budget: float = 1.0
    cost: Cost = field(default_factory=Cost)
    on_yardstick: bool = False
    nearest_feasible: bool = False
    caps_kept: bool = False
    pinned: Mask | None = None
    ceiling: float | None = None
    headroom: float = 0.0
    admitted: Floats | None = None
    leeway: float = 0.0
    may_short: bool = False
    hedged_at: Floats | None = None

    @property
    def tickers(self) -> list[str]:
        return self.fund.tickers

    def risk_for_limits(self, own: Risk) -> Risk:
        return self.fund.yardstick if self.on_yardstick else own

    def levels(self, weights: Floats, own: Risk, value: float | None = None) -> list[Level]:
        """Of every limit. `value` is what the weights are of, if costs have made it less than the fund's."""
        held = Measured(self.fund, self.risk_for_limits(own), weights, value or self.fund.value or 1.0)
        levels = [level for limit in self.limits for level in limit.levels(held)]
        return list(map(self._aimed, levels)) if self.headroom or self.admitted is not None else levels

    def _aimed(self, level: Level) -> Level:
        inset = level.limit.headroom_of(self.headroom) * abs(level.bound)
        in_reach = self._headroom_admitted.get(level.key, np.inf)
        if in_reach < inset - TOLERANCE:
            inset = in_reach - self.leeway if in_reach < -TOLERANCE else in_reach
        return level._replace(inset=inset)

    @cached_property
    def _headroom_admitted(self) -> dict[LevelKey, float]:
        if self.admitted is None:
            return {}
        levels = self.as_stated().levels(self.admitted, self.fund.yardstick)
        return {level.key: level.headroom for level in levels if not level.limit.is_order_rule}

    def cvar_used(self, weights: Floats, own: Risk) -> float:
        """What a CVaR budget is set against."""
        return max(self.risk_for_limits(own).cvar(weights), self.fund.yardstick.cvar(weights))

    def as_stated(self) -> Self:
        """With no aims but the limits themselves."""
        return replace(self, headroom=0.0, admitted=None)

    def is_excused(self, level: Level) -> bool:
        """Whether it is of a holding that cannot be traded, which a search does not answer for."""
        if level.stock is None or level.limit.is_order_rule or not self.untouched[level.stock]:
            return False
        return not (self.caps_kept and level.limit.measure == "risk_share")

    def keeping(self, is_kept: Callable[[Limit], bool]) -> Self:
        return replace(self, limits=tuple(filter(is_kept, self.limits)))

    def changing(self, changes: Mapping[Limit, Limit | None]) -> Self:
        """As if the user had moved these limits, or taken them out. The default cap follows, unless it is one."""
        limits = [changes.get(limit, limit) for limit in self.limits]
        changed = replace(self, limits=tuple(limit for limit in limits if limit))
        cap = default_cap(self.fund, changed.terms.most_holdings, changed.terms.least_position / self.budget)
        follows: dict[Limit, Limit] = {
            one: replace(one, bound=cap) for one in self.limits if isinstance(one, DefaultCap)
        }
        return replace(self, limits=tuple(follows.get(one, one) for one in changed.limits))

    def without_share_limits(self) -> Self:
        return self.keeping(lambda limit: limit.measure != "risk_share")

    def without_cvar_budget(self) -> Self:
        return self.keeping(lambda limit: not self.terms_of[limit].most_cvar)

    def as_set(self) -> Self:
        """With only the limits that the user set."""
        return self.keeping(lambda limit: not limit.is_default)

    # The rest is what a search takes.

    @cached_property
    def terms_of(self) -> dict[Limit, Terms]:
        return {limit: limit.terms(self.fund) for limit in self.limits}

    @cached_property
    def terms(self) -> Terms:
        """Those of the aims."""
        insets = {limit: limit.headroom_of(self.headroom) * abs(limit.bound) for limit in self.limits}
        parts = [
            limit.loosened(-inset).terms(self.fund) if inset else self.terms_of[limit]
            for limit, inset in insets.items()
        ]
        terms = Terms.joined(parts, len(self.tickers))
        if self.admitted is None:
            return terms
        risk = self.fund.yardstick
        cvar = risk.cvar(self.admitted) if terms.most_cvar else 0.0
        gross, holdings = float(np.abs(self.admitted) @ self.fund.in_gross), self.fund.holdings(self.admitted)
        return terms.admitting(self.admitted, risk.risk_shares(self.admitted), cvar, gross, holdings, self.leeway)

    @property
    def cap(self) -> float:
        """The general cap on a stock's risk share."""
        return min((limit.bound for limit in self.limits if isinstance(limit, MaxRiskShare)), default=1.0)

    @property
    def current(self) -> Floats:
        return self.fund.current

    @cached_property
    def trading_slopes(self) -> Floats:
        """What the brokerage on trading the whole value in each adds to the objective."""
        return np.zeros(len(self.tickers)) + (self.cost.weight * self.cost.rate if self.fund.book else 0.0)

    @cached_property
    def borrow_slopes(self) -> Floats:
        """What a short of the whole value adds. Like an order's cost, its fee is weighed once a month."""
        return self.fund.is_stock * (self.cost.weight * self.cost.borrow * MONTH_DAYS / DAYS_A_YEAR)

    def charge(self, weights: Floats) -> Floats | float:
        """What all the costs add to the objective, for each row."""
        charge = 0.0 if self.is_long_only else np.maximum(-weights, 0.0) @ self.borrow_slopes
        if self.weighs_costs:
            charge = charge + np.abs(weights - self.current) @ self.trading_slopes
        return charge + self.impact_charge(weights) if self.weighs_impact else charge

    @cached_property
    def impact_factors(self) -> Floats:
        """A change in a stock's weight adds this times its power of 1.5 to the objective."""
        scale = self.cost.weight * math.sqrt(self.fund.value or 0.0) if self.fund.book else 0.0
        return np.zeros(len(self.tickers)) + scale * self.cost.steepness

    def impact_charge(self, weights: Floats) -> Floats:
        """Of one portfolio, or of each row."""
        moves = np.abs(weights - self.current)
        return np.asarray((moves * np.sqrt(moves)) @ self.impact_factors)

    @cached_property
    def weighs_impact(self) -> bool:
        return bool(self.impact_factors.any())

    @cached_property
    def weighs_costs(self) -> bool:
        return bool(self.trading_slopes.any()) or self.weighs_impact

    @property
    def counts_trades(self) -> bool:
        return self.terms.most_turnover is not None or self.weighs_costs

    @property
    def free_trading(self) -> float:
        """The part of investing the whole budget that is no turnover."""
        return self.fund.flow_in(self.budget - self.fund.invested(self.current))

    @cached_property
    def untouched(self) -> Mask:
        """The stocks that cannot be traded, or may not be."""
        return np.asarray(~self.fund.is_tradable | (np.maximum(self.terms.most_buy, self.terms.most_sale) == 0))

    @cached_property
    def fixed(self) -> Mask:
        return self.untouched if self.pinned is None else self.untouched | self.pinned

    @cached_property
    def is_long_only(self) -> bool:
        """Whether there are only stocks, and none is or can be short."""
        return bool(not self.may_short and self.fund.is_stock.all() and (self.current >= 0).all())

    @property
    def chooses_hedge(self) -> bool:
        return self.hedged_at is None and bool(np.any(self.fund.is_hedge & ~self.fixed))

    @cached_property
    def domain(self) -> tuple[Floats, Floats]:
        """The least and most weight that a search considers, whatever the limits. A hedge is never bought long."""
        is_hedge = self.fund.is_hedge
        lower = np.minimum(self.current, np.where(is_hedge | self.may_short, -max(self.budget, 1.0), 0.0))
        most_long = self.budget - self.fund.invested(np.maximum(lower, np.minimum(self.terms.least_weight, 0.0)))
        return lower, np.where(is_hedge, np.maximum(self.current, 0.0), most_long)

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """The least and most weight of each stock."""
        lower = np.maximum(np.maximum(self.terms.least_weight, self.current - self.terms.most_sale), self.domain[0])
        upper = np.minimum(np.minimum(self.terms.most_weight, self.current + self.terms.most_buy), self.domain[1])
        if self.hedged_at is not None:
            kept = np.clip(self.hedged_at, lower, upper)
            lower, upper = (np.where(self.fund.is_hedge, kept, bound) for bound in (lower, upper))
        return np.where(self.fixed, self.current, lower), np.where(self.fixed, self.current, upper)

    @cached_property
    def share_box(self) -> tuple[Floats, Floats]:
        """The least and most risk share of each stock."""
        reached = ~self.untouched | self.caps_kept
        return np.where(reached, self.terms.least_share, -np.inf), np.where(reached, self.terms.most_share, np.inf)

    @cached_property
    def least_held(self) -> Floats:
        """Each stock's least weight if it is held at all."""
        least = np.where(self.fixed | ~self.fund.is_stock, 0.0, self.terms.least_position)
        if self.admitted is None:
            return least
        sizes = np.abs(self.admitted)
        return np.where((sizes > 0) & (sizes < least - TOLERANCE), np.maximum(sizes - self.leeway, 0.0), least)

    @cached_property
    def most_holdings(self) -> int:
        fund, kept = self.fund, self.current * self.fixed
        stocks = int(np.count_nonzero(fund.is_stock))
        # Shorts pay for more positions than the budget does.
        least_share = (
            0.0 if self.may_short else self.terms.least_position / max(self.budget - fund.invested(kept), 1e-9)
        )
        free = most_holdings(stocks, None, least_share)
        most = min(stocks, self.terms.most_holdings or stocks, free + fund.holdings(kept))
        return most if self.admitted is None else max(most, fund.holdings(self.admitted))

    @property
    def most_invested(self) -> float:
        """What the budget, the ceilings on stocks and the limit on turnover allow, each by itself."""
        fund, upper = self.fund, self.box[1]
        in_stocks = np.sort(upper[fund.is_stock])[::-1][: self.most_holdings].sum()
        most = min(self.budget, in_stocks + fund.invested(upper * ~fund.is_stock))
        if self.terms.most_turnover is not None:
            # Turnover is half the buys and sells, so buys alone may be twice it.
            most = min(most, fund.invested(self.current) + max(fund.flow, 0.0) + 2 * self.terms.most_turnover)
        return float(most)

    @cached_property
    def selects_stocks(self) -> bool:
        return self.terms.least_position > 0 or self.most_holdings < int(np.count_nonzero(self.fund.is_stock))

    @cached_property
    def limits_shares(self) -> bool:
        return bool(self.terms.share_rows or np.isfinite(self.share_box).any())

    @property
    def equal_weights(self) -> Floats:
        kept, is_free = self.current * self.fixed, self.fund.is_stock & ~self.fixed
        return np.where(
            is_free, (self.budget - self.fund.invested(kept)) / max(int(np.count_nonzero(is_free)), 1), kept
        )

    @cached_property
    def weight_rows(self) -> tuple[Floats, Floats]:
        """A and b of A w ≤ b, beyond the box."""
        return as_ceilings(self.terms.weight_rows, len(self.tickers))

    @cached_property
    def share_rows(self) -> tuple[Floats, Floats]:
        """G and h of G s ≤ h, for risk shares s: each stock's floor, its cap, and then the sums."""
        least, most = self.share_box
        floored, capped = np.isfinite(least), np.isfinite(most)
        each = np.eye(least.size)
        rows, bounds = as_ceilings(self.terms.share_rows, least.size)
        return np.vstack([-each[floored], each[capped], rows]), np.concatenate([-least[floored], most[capped], bounds])

    @cached_property
    def share_entries(self) -> tuple[Ints, Ints, Floats]:
        """The row, stock and value of each entry of G that is not zero."""
        rows, stocks = np.nonzero(self.share_rows[0])
        return rows, stocks, self.share_rows[0][rows, stocks]

    @cached_property
    def steady_yardstick(self) -> Risk:
        """With the tail of equal weights for all portfolios, which moves no risk share."""
        return self.fund.yardstick.with_tail_of(self.equal_weights)

    def invested(self, proportions: Floats) -> Floats:
        """Weights in these proportions that use up the budget. Beside shorts or futures, only the longs are scaled."""
        if self.is_long_only:
            return np.asarray(proportions / proportions.sum() * self.budget)
        is_scaled = self.fund.is_stock & ~self.fixed & (proportions > 0)
        rest = np.where(
            is_scaled | (proportions == 0) & ~self.fixed & self.fund.is_stock, 0.0, np.clip(proportions, *self.box)
        )
        left = max(self.budget - self.fund.invested(rest), 0.0)
        return np.where(is_scaled, proportions * left / (proportions @ is_scaled or 1.0), rest)


def most_holdings(stocks: int, max_holdings: int | None, least_share: float) -> int:
    """`least_share` is the smallest position, as a share of what is invested."""
    return min(stocks, max_holdings or stocks, math.floor(1 / least_share + 1e-9) if least_share else stocks)


def stated_limits(settings: Limits, fund: Fund) -> tuple[Limit, ...]:
    """Those that the user set."""
    limits: list[Limit] = []
    for name, kind in settings.limit_classes().items():
        value = getattr(settings, name)
        if value != type(settings).model_fields[name].default:
            limits += resolve_name(kind).stated(value, settings, fund)
    return tuple(limits)


def mandate_as_set(fund: Fund, settings: Limits) -> Mandate:
    """What a book is checked against: the user's limits alone, on the yardstick, over every stock."""
    return Mandate(fund, stated_limits(settings, fund), fund.investable, on_yardstick=True)


def build_mandate(fund: Fund, settings: Limits, budget: float = 1.0, on_yardstick: bool = False) -> Mandate:
    """What a search is to meet: the user's limits, and unless they set their own, the default cap on risk shares."""
    limits = stated_limits(settings, fund)
    if settings.max_risk_share is None:
        cap = default_cap(fund, settings.max_holdings, settings.min_position / budget)
        limits = (*DefaultCap.stated(cap, settings, fund), *limits)
    if settings.max_short is None and np.any(fund.current[fund.is_eligible] < 0):
        limits = (*limits, LongOnly(0.0))
    fund = fund.to_trade()
    cost, may_short = cost_of(settings, fund), bool(settings.max_short)
    return Mandate(fund, limits, budget, cost, on_yardstick, settings.nearest_feasible, may_short=may_short)


def default_cap(fund: Fund, max_holdings: int | None, least_share: float) -> float:
    holdings = most_holdings(int(np.count_nonzero(fund.is_eligible)), max_holdings, least_share)
    return DEFAULT_CAP_MULTIPLE / max(holdings, 1)


def cost_of(settings: Limits, fund: Fund) -> Cost:
    """Of orders in the fund's instruments."""
    cost = Cost(
        settings.cost_bps / 10_000, settings.least_brokerage, settings.cost_weight, borrow=settings.borrow_bps / 10_000
    )
    if not fund.funding.all():
        cost = replace(cost, rate=np.where(fund.funding, cost.rate, np.minimum(cost.rate, FUTURES_BROKERAGE)))
    if fund.forecast is None or not fund.has_volumes:
        return cost
    volatilities = fund.forecast.next_day.yardstick_of(fund.tickers).volatility
    return replace(cost, steepness=fund.is_stock * steepness_of(settings.impact, volatilities, fund.turnovers))
