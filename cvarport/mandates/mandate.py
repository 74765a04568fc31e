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
from cvarport.mandates.stock_limits import DefaultCap, MaxRiskShare
from cvarport.mandates.terms import TOLERANCE, Terms, as_ceilings
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.risk.model import Risk

DEFAULT_CAP_MULTIPLE = 1.5


@dataclass(frozen=True, eq=False)
class Mandate:
    """Long-only weights that sum to `budget`, within `limits`. Under a CVaR budget they may sum to less.

    A holding that is not to be traded keeps its weight, whatever a limit on each stock says of it.

    Attributes
    ----------
    on_yardstick : whether the limits hold on the yardstick, as they do wherever there are orders or a book. Otherwise
        they hold on each model's own risk.
    caps_kept : whether limits on each stock's risk share are to be met by the holdings that cannot be traded too.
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
        follows = [replace(one, bound=cap) if one.is_default and one in self.limits else one for one in changed.limits]
        return replace(self, limits=tuple(follows))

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
        return terms.admitting(self.admitted, risk.risk_shares(self.admitted), cvar, self.leeway)

    @property
    def cap(self) -> float:
        """The general cap on a stock's risk share."""
        return min((limit.bound for limit in self.limits if isinstance(limit, MaxRiskShare)), default=1.0)

    @property
    def current(self) -> Floats:
        return self.fund.current

    @property
    def trading_slope(self) -> float:
        """What the brokerage on trading the whole value adds to the objective."""
        return self.cost.weight * self.cost.rate if self.fund.book else 0.0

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

    @property
    def weighs_costs(self) -> bool:
        return self.trading_slope > 0 or self.weighs_impact

    @property
    def counts_trades(self) -> bool:
        return self.terms.most_turnover is not None or self.weighs_costs

    @property
    def free_trading(self) -> float:
        """The part of investing the whole budget that is no turnover."""
        return self.fund.flow_in(self.budget - self.current.sum())

    @cached_property
    def untouched(self) -> Mask:
        """The stocks that cannot be traded, or may not be."""
        return np.asarray(~self.fund.is_tradable | (np.maximum(self.terms.most_buy, self.terms.most_sale) == 0))

    @cached_property
    def fixed(self) -> Mask:
        return self.untouched if self.pinned is None else self.untouched | self.pinned

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """The least and most weight of each stock."""
        lower = np.maximum(self.terms.least_weight, self.current - self.terms.most_sale)
        upper = np.minimum(np.minimum(self.terms.most_weight, self.current + self.terms.most_buy), self.budget)
        return np.where(self.fixed, self.current, lower), np.where(self.fixed, self.current, upper)

    @cached_property
    def share_box(self) -> tuple[Floats, Floats]:
        """The least and most risk share of each stock."""
        reached = ~self.untouched | self.caps_kept
        return np.where(reached, self.terms.least_share, -np.inf), np.where(reached, self.terms.most_share, np.inf)

    @cached_property
    def least_held(self) -> Floats:
        """Each stock's least weight if it is held at all."""
        least = np.where(self.fixed, 0.0, self.terms.least_position)
        if self.admitted is None:
            return least
        is_short = (self.admitted > 0) & (self.admitted < least - TOLERANCE)
        return np.where(is_short, np.maximum(self.admitted - self.leeway, 0.0), least)

    @cached_property
    def most_holdings(self) -> int:
        kept = self.current[self.fixed]
        free = most_holdings(len(self.tickers), None, self.terms.least_position / max(self.budget - kept.sum(), 1e-9))
        most = min(len(self.tickers), self.terms.most_holdings or len(self.tickers), free + int(np.count_nonzero(kept)))
        return most if self.admitted is None else max(most, int(np.count_nonzero(self.admitted)))

    @property
    def selects_stocks(self) -> bool:
        return self.terms.least_position > 0 or self.most_holdings < len(self.tickers)

    @cached_property
    def limits_shares(self) -> bool:
        return bool(self.terms.share_rows or np.isfinite(self.share_box).any())

    @property
    def equal_weights(self) -> Floats:
        free = max(int(np.count_nonzero(~self.fixed)), 1)
        return np.where(self.fixed, self.current, (self.budget - self.current @ self.fixed) / free)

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
        """Weights in these proportions that use up the budget."""
        return np.asarray(proportions / proportions.sum() * self.budget)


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
    fund = fund.to_trade()
    return Mandate(fund, limits, budget, cost_of(settings, fund), on_yardstick, settings.nearest_feasible)


def default_cap(fund: Fund, max_holdings: int | None, least_share: float) -> float:
    holdings = most_holdings(int(np.count_nonzero(fund.is_tradable)), max_holdings, least_share)
    return DEFAULT_CAP_MULTIPLE / max(holdings, 1)


def cost_of(settings: Limits, fund: Fund) -> Cost:
    """Of orders in the fund's instruments."""
    cost = Cost(settings.cost_bps / 10_000, settings.least_brokerage, settings.cost_weight)
    if fund.forecast is None or not fund.has_volumes:
        return cost
    volatilities = fund.forecast.next_day.yardstick_of(fund.tickers).volatility
    return replace(cost, steepness=steepness_of(settings.impact, volatilities, fund.turnovers))
