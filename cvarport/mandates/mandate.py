"""A fund's limits together, as the user set them. Nothing here changes during a search."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Self

import numpy as np

from cvarport.books.cost import Cost, steepness_of
from cvarport.mandates.fund import Fund
from cvarport.mandates.limit import Level, Limit, Measured
from cvarport.mandates.settings import Limits
from cvarport.mandates.short_limits import LongOnly
from cvarport.mandates.stock_limits import DefaultCap, MaxRiskShare
from cvarport.mandates.terms import Terms
from cvarport.market.tickers import suffix_of
from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.model import Risk

# By default a stock may carry this many times an equal share of the CVaR. At 1 every share would have to be equal; more
# allows a lower CVaR, in fewer stocks. The figure is a judgement between the two.
DEFAULT_CAP_MULTIPLE = 1.5
# Fees and half the spread of an index future, as a share of its exposure. It is an assumption.
FUTURES_BROKERAGE = 2e-4
# Keeps a whole number that division has left just short from being rounded down.
DIVISION_ERROR = 1e-9


@dataclass(frozen=True, eq=False)
class Mandate:
    """Weights that, futures apart, sum to `budget`, within `limits`. Under a CVaR budget they may sum to less.

    Attributes
    ----------
    on_yardstick : whether the limits hold on the yardstick, as they do wherever there are orders or a book. Otherwise
        they hold on each model's own risk.
    nearest_feasible : whether, without a book, to come as near as possible to limits on risk shares.
    may_short : whether a short in a stock may be opened, or added to.
    headroom : orders aim inside each limit that can drift, by this share of its bound.
    min_order, first_parcel : the least order in dollars, unless it closes a position; and the least that opens one in
        an ASX stock.
    """

    fund: Fund
    limits: tuple[Limit, ...] = ()
    budget: float = 1.0
    cost: Cost = field(default_factory=Cost)
    on_yardstick: bool = False
    nearest_feasible: bool = False
    may_short: bool = False
    headroom: float = 0.0
    min_order: float = 0.0
    first_parcel: float = 0.0

    @property
    def tickers(self) -> list[str]:
        return self.fund.tickers

    @property
    def current(self) -> Floats:
        return self.fund.current

    def risk_for_limits(self, own: Risk) -> Risk:
        """The risk that the limits hold on: the yardstick, or the model's `own`."""
        return self.fund.yardstick if self.on_yardstick else own

    def cvar_used(self, weights: Floats, own: Risk) -> float:
        """The CVaR that a CVaR budget is set against: the larger of the limits' risk and the yardstick."""
        return max(self.risk_for_limits(own).cvar(weights), self.fund.yardstick.cvar(weights))

    def levels(self, weights: Floats, own: Risk, value: float | None = None) -> list[Level]:
        """Where these weights stand against every limit.

        `value` is what they are of, if costs have made it less than the fund's.
        """
        held = Measured(self.fund, self.risk_for_limits(own), weights, value or self.fund.value_or_one)
        return [level for limit in self.limits for level in limit.levels(held)]

    def cost_of(self, weights: Floats) -> float:
        """The cost of trading from the book to these weights, in dollars."""
        return float(self.cost.of((weights - self.current) * self.fund.value_or_one).sum())

    def is_of_frozen(self, level: Level) -> bool:
        """Whether the level is a frozen holding's own. Its breach is reported, and no order is made for it."""
        return level.stock is not None and not level.limit.is_order_rule and bool(self.frozen[level.stock])

    def keeping(self, is_kept: Callable[[Limit], bool]) -> Self:
        """With only some of the limits."""
        return replace(self, limits=tuple(filter(is_kept, self.limits)))

    def without_defaults(self) -> Self:
        """With only the limits that the user set."""
        return self.keeping(lambda limit: not limit.is_default)

    def changing(self, changes: Mapping[Limit, Limit | None]) -> Self:
        """As if the user had moved these limits, or taken them out. The default cap follows, unless it is one."""
        limits = [changes.get(limit, limit) for limit in self.limits]
        changed = replace(self, limits=tuple(limit for limit in limits if limit))
        least_position = float(np.max(changed.terms.least_position))
        cap = default_cap(self.fund, changed.terms.most_holdings, least_position / self.budget)
        new_caps: dict[Limit, Limit] = {
            limit: replace(limit, bound=cap) for limit in self.limits if isinstance(limit, DefaultCap)
        }
        return replace(self, limits=tuple(new_caps.get(limit, limit) for limit in changed.limits))

    @cached_property
    def terms_of(self) -> dict[Limit, Terms]:
        """Each limit's terms."""
        return {limit: limit.terms(self.fund) for limit in self.limits}

    @cached_property
    def terms(self) -> Terms:
        """The terms of all the limits together, without headroom."""
        return Terms.joined(list(self.terms_of.values()), len(self.tickers))

    @cached_property
    def frozen(self) -> Mask:
        """The instruments that cannot be traded, or may not be. Each keeps its weight in every target."""
        return np.asarray(~self.fund.is_tradable | (np.maximum(self.terms.most_buy, self.terms.most_sale) == 0))

    @cached_property
    def least_orders(self) -> Floats:
        """The least order in each instrument, in dollars."""
        on_asx = np.array([not (one.currency or suffix_of(one.ticker)) for one in self.fund.instruments])
        return np.maximum(self.min_order, np.where(on_asx & (self.current == 0), self.first_parcel, 0.0))

    @property
    def cap(self) -> float:
        """The general cap on a stock's risk share."""
        return min((limit.bound for limit in self.limits if isinstance(limit, MaxRiskShare)), default=1.0)

    @cached_property
    def has_only_longs(self) -> bool:
        """Whether there are only stocks, and none is or can be short."""
        return bool(not self.may_short and self.fund.is_stock.all() and (self.current >= 0).all())

    @cached_property
    def equal_weights(self) -> Floats:
        """Equal weights in the stocks that can be traded, beside the frozen holdings."""
        kept = self.current * self.frozen
        is_free = self.fund.is_stock & ~self.frozen
        each = (self.budget - self.fund.invested(kept)) / max(int(np.count_nonzero(is_free)), 1)
        return np.where(is_free, each, kept)

    @cached_property
    def fixed_tail_yardstick(self) -> Risk:
        """The yardstick with the tail of equal weights for all portfolios, which moves no risk share."""
        return self.fund.yardstick.with_tail_of(self.equal_weights)


def most_holdings(stocks: int, max_holdings: int | None, least_share: float) -> int:
    """How many stocks can be held at once. `least_share` is the smallest position, as a share of what is invested."""
    most = min(stocks, max_holdings or stocks)
    if least_share:
        most = min(most, math.floor(1 / least_share + DIVISION_ERROR))
    return most


def stated_limits(settings: Limits, fund: Fund) -> tuple[Limit, ...]:
    """The limits that the user set."""
    limits: list[Limit] = []
    for name, kind in settings.limit_classes().items():
        value = getattr(settings, name)
        if value != type(settings).model_fields[name].default:
            limits += resolve_name(kind).stated(value, settings, fund)
    return tuple(limits)


def users_mandate(fund: Fund, settings: Limits) -> Mandate:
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
    cost = cost_of(settings, fund)
    may_short = bool(settings.max_short)
    return Mandate(fund, limits, budget, cost, on_yardstick, settings.nearest_feasible, may_short)


def default_cap(fund: Fund, max_holdings: int | None, least_share: float) -> float:
    """The cap on each stock's risk share where the user sets none."""
    holdings = most_holdings(int(np.count_nonzero(fund.is_eligible)), max_holdings, least_share)
    return DEFAULT_CAP_MULTIPLE / max(holdings, 1)


def cost_of(settings: Limits, fund: Fund) -> Cost:
    """What orders in the fund's instruments cost: brokerage, borrowing and, where there are volumes, impact."""
    cost = Cost(
        settings.cost_bps / 10_000, settings.least_brokerage, settings.cost_weight, borrow=settings.borrow_bps / 10_000
    )
    if not fund.funding.all():
        cost = replace(cost, rate=np.where(fund.funding, cost.rate, np.minimum(cost.rate, FUTURES_BROKERAGE)))
    if fund.forecast is None or not fund.has_volumes:
        return cost
    volatilities = fund.forecast.next_day.yardstick_of(fund.tickers).volatility
    return replace(cost, steepness=fund.is_stock * steepness_of(settings.impact, volatilities, fund.turnovers))
