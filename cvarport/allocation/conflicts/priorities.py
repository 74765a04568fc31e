"""What a book's orders aim for, and the order in which that gives way when it cannot all be had."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvarport.allocation.conflicts.closest import Closest, priced_by_cost
from cvarport.allocation.cvar_budget import whole_contracts
from cvarport.allocation.objectives import LeastCVaR
from cvarport.allocation.problem import Problem
from cvarport.allocation.region import LEAST_INVESTED, Region
from cvarport.allocation.searches.search import Search, search
from cvarport.mandates.limit import TOLERANCE, Limit
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.terms import Terms
from cvarport.numerics.arrays import Floats

# Two shortfalls that agree to this many places are the same.
PLACES = 4


def rebalance_region(mandate: Mandate, bounds: tuple[Floats, Floats] | None = None) -> Region:
    """The mandate's aims, with any that cannot be met widened to the closest weights. It is never empty.

    Any `bounds` on the weights hold as firmly as the rules for orders do.
    """
    region = Region.of(replace(mandate, nearest_feasible=False))
    is_free = all(limit.is_default or mandate.terms_of[limit].most_cvar for limit in mandate.limits)
    if bounds:
        region = region.between(*bounds)
    elif is_free and not mandate.frozen.any():
        return region  # equal shares of the risk meet the default cap, and cash meets a CVaR budget
    weights = _closest(region, is_cure=False)
    region = _by_weight_where_breached(region.widened_to(weights, mandate.fund.yardstick), weights)
    return region if region.terms.most_cvar else region.investing(mandate.fund.invested(weights))


def cure_region(mandate: Mandate) -> tuple[Region, Floats]:
    """The user's own aims, with cash allowed; and the weights that are the cheapest way to them, or a sound book's."""
    region = Region.of(replace(mandate.without_defaults(), nearest_feasible=False))
    region = priced_by_cost(region.investing(region.budget, LEAST_INVESTED * region.budget))
    fund, weights = mandate.fund, mandate.current
    is_breached = any(level.is_breached for level in region.missed(weights, fund.yardstick))
    if is_breached or fund.invested(weights) > fund.investable + TOLERANCE:
        weights = _closest(region, is_cure=True)
    return region.widened_to(weights, fund.yardstick), weights


def _by_weight_where_breached(region: Region, weights: Floats) -> Region:
    """A risk share that stays in breach is held by its stocks' weights instead.

    The other stocks are then free to be the safest, where the share itself would keep them risky enough to dilute it.
    """
    fund, terms, limits = region.fund, region.terms, region.mandate.terms
    breached = [
        key
        for key, wanted_headroom in region.wanted_headrooms.items()
        if wanted_headroom < -TOLERANCE and key[0].measure == "risk_share"
    ]
    if not (breached and weights.any()):
        return region
    shares = fund.yardstick.risk_shares(weights)
    is_over, is_under = shares > limits.most_share + TOLERANCE, shares < limits.least_share - TOLERANCE
    # Our own cap only keeps a stock from being added to, so it has no hold on one that must be bought.
    is_held = (shares > region.mandate.without_defaults().terms.most_share) | (weights <= fund.current + TOLERANCE)
    sums = [row for row in limits.share_rows if row.excess(shares) > TOLERANCE]
    members = [row._replace(coefficients=row.coefficients * fund.is_stock) for row in sums]
    terms = replace(
        _lifted_where_breached(terms, limits, shares),
        most_weight=np.where(is_over & is_held & (weights > 0), weights, terms.most_weight),
        least_weight=np.where(is_under | (is_over & (weights < 0)), weights, terms.least_weight),
        weight_rows=(*terms.weight_rows, *(row._replace(bound=float(row.coefficients @ weights)) for row in members)),
    )
    return replace(
        region, terms=terms, wanted_headrooms={**region.wanted_headrooms, **dict.fromkeys(breached, -np.inf)}
    )


def _rules_of(region: Region) -> Region:
    """What never gives way: the rules for orders, and that stock is sold for cash only if the region may hold it."""
    now = region.fund.invested(region.current)
    rules = region.keeping(lambda limit: limit.is_order_rule)
    return priced_by_cost(rules.investing(max(now, region.budget), min(now, region.least_invested)))


class _Wishes(NamedTuple):
    """What orders aim for, in the order that it is met, so the first is the last to give way.

    Attributes
    ----------
    cash : a withdrawal, and the cash buffer.
    no_worse : none of the user's limits is left worse than it is now.
    invested : all the rest of the money is in stocks. Under a CVaR budget this comes last, and a cure does without it.
    defaults : our own limits.
    """

    cash: Region
    no_worse: Region
    limits: Region
    invested: Region
    headroom: Region
    defaults: list[Region]

    @classmethod
    def of(cls, region: Region, rules: Region) -> "_Wishes":
        fund, budget = region.fund, region.budget
        anything = region.investing(rules.budget, rules.least_invested)
        nothing, limits = anything.with_only(), anything.keeping(_is_users)
        no_worse = limits.widened_to(fund.current, fund.yardstick) if fund.current.any() else nothing
        return cls(
            cash=nothing.investing(budget, LEAST_INVESTED * budget),
            no_worse=no_worse,
            limits=limits,
            invested=nothing.investing(budget),
            headroom=anything.keeping(_is_users, region.mandate.headroom),
            defaults=[anything.with_only(limit) for limit in reversed(region.mandate.limits) if limit.is_default],
        )


def _is_users(limit: Limit) -> bool:
    return not (limit.is_default or limit.is_order_rule)


def _closest(region: Region, is_cure: bool) -> Floats:
    """The weights nearest to the region's aims, with any hedge in whole contracts.

    A hedge that is too coarse gives way to whatever else does best, such as cash.
    """
    rules = _rules_of(region)
    weights = _closest_within(rules, region, is_cure)
    if not (region.chooses_hedge and region.fund.book):
        return weights
    wishes = _Wishes.of(region, rules)
    in_order = [wishes.cash, wishes.no_worse, wishes.limits, wishes.headroom, *wishes.defaults]
    if not is_cure:
        in_order.append(wishes.invested)

    def standing(weights: Floats) -> list[float]:
        there = Closest(rules, region.fund.yardstick, weights)
        missed = [round(there.shortfall(wish), PLACES) for wish in in_order]
        return [*missed, float(rules.charges.total(weights))]

    options = [whole for whole in whole_contracts(weights, rules) if _keeps_rules(whole)]
    if not options:
        options = [rules.with_hedges_of(region.current)]
    return min((_closest_within(whole, region, is_cure) for whole in options), key=standing)


def _keeps_rules(rules: Region) -> bool:
    """Whether the orders for the region's fixed weights alone would keep to the rules for orders."""
    return Problem(rules.fund.yardstick, rules, LeastCVaR()).candidate(_first_weights(rules)).feasible


def _first_weights(rules: Region) -> Floats:
    return np.where(rules.fixed, rules.lower, rules.current)


def _closest_within(rules: Region, region: Region, is_cure: bool) -> Floats:
    at_book = Closest(rules, region.fund.yardstick, _first_weights(rules))
    found = at_book.meeting_all(region)
    if found is None:
        found = _giving_way(at_book, _Wishes.of(region, rules), region, is_cure)
    if region.holds_cash and not is_cure:
        found = found.meeting(region.with_only().investing(region.budget))
    return found.weights


def _giving_way(at_book: Closest, wishes: _Wishes, region: Region, is_cure: bool) -> Closest:
    """Meet the wishes in turn, each as far as those before it allow.

    The quickest way to dilute a risk share is to buy the wildest stock.

    So a limit of the user's that cannot be met is approached only as far as adds no risk, and our own cap not at all.
    """
    risk = region.fund.yardstick
    invested = [] if is_cure else [wishes.invested]
    funded = at_book.meeting(wishes.cash)
    # Small steps from the book cannot close a holding, so where that may be the way, the limits are first tried whole.
    within_limits = funded.meeting_all(wishes.limits) if region.selects_stocks else None
    start = within_limits or funded
    found = start.meeting_in_turn([wishes.no_worse, wishes.limits])
    if _breaks_shares(found, wishes.limits):
        shares = risk.risk_shares(found.weights)
        others = [
            replace(wish, terms=_lifted_where_breached(wish.terms, wishes.limits.terms, shares))
            for wish in (wishes.no_worse, wishes.limits)
        ]
        found = _with_no_more_risk(funded.meeting_in_turn(others), invested, region)
        found = found.meeting_in_turn([wishes.no_worse, wishes.limits])
    if not region.holds_cash:
        found = found.meeting(wishes.invested)
    found = found.meeting(wishes.headroom)
    for default in wishes.defaults:
        nearer = found.meeting(default)
        if _breaks_shares(nearer, default):
            nearer = found.meeting(_where_attainable(default, nearer.weights))
        found = nearer
    return found


def _where_attainable(cap: Region, nearest: Floats) -> Region:
    """Our cap, for the stocks that keep to it both now and at the `nearest` weights to it.

    The rest are only kept from being added to, unless the user's limits add to them anyway.
    """
    now, risk, terms = cap.current, cap.fund.yardstick, cap.terms
    over = [level.stock for weights in (now, nearest) if weights.any() for level in cap.missed(weights, risk)]
    is_over = np.isin(np.arange(now.size), np.array(over, dtype=int))
    kept = terms.lifted_for(is_over, cap.tickers)
    return replace(cap, terms=replace(kept, most_weight=np.where(is_over & (nearest <= now + TOLERANCE), now, np.inf)))


def _breaks_shares(found: Closest, wish: Region) -> bool:
    missed = wish.missed(found.weights, found.risk) if found.weights.any() else []
    return any(level.limit.measure == "risk_share" for level in missed)


def _lifted_where_breached(terms: Terms, limits: Terms, shares: Floats) -> Terms:
    """Without the bounds on those risk shares in which these `shares` break the `limits`."""
    breached = {row.key for row in limits.share_rows if row.excess(shares) > TOLERANCE}
    return replace(
        terms,
        least_share=np.where(shares < limits.least_share - TOLERANCE, -np.inf, terms.least_share),
        most_share=np.where(shares > limits.most_share + TOLERANCE, np.inf, terms.most_share),
        share_rows=tuple(row for row in terms.share_rows if row.key not in breached),
    )


def _with_no_more_risk(found: Closest, invested: list[Region], region: Region) -> Closest:
    """With a CVaR budget of what the book has, or of what the best weights have if that is more.

    It is more when cash is `invested`.
    """
    risk, weights = region.fund.yardstick, found.meeting_in_turn(invested).weights
    if invested and weights.any():
        alike = replace(found.region, charges=region.charges, start=weights).investing(region.fund.invested(weights))
        how = Search() if alike.selects_stocks else Search(near=weights)
        best = search(risk, alike.without_cvar_budget().with_hedges_of(weights), LeastCVaR(), how, weights).weights
        weights = min((weights, best), key=lambda option: (not found.contains(option), risk.cvar(option)))
    most_cvar = min(max(risk.cvar(region.current), risk.cvar(weights)), found.region.terms.most_cvar or np.inf)
    terms = replace(found.region.terms, most_cvar=most_cvar)
    return Closest(replace(found.region, terms=terms), found.risk, weights)
