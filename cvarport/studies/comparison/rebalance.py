"""The orders that turn the book into one model's portfolio, and what part of them would buy."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cvarport.allocation.conflicts.culprits import Conflict, find_conflict
from cvarport.allocation.measure import Portfolio, Status
from cvarport.allocation.portfolios import objective_named
from cvarport.allocation.region import LEAST_INVESTED, Region
from cvarport.books.trade import Trade
from cvarport.books.valuation import Quote
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.studies.comparison.reasons import Reason
from cvarport.studies.model_run import FailedFit, ModelRun, search_of
from cvarport.studies.settings import CompareSettings
from cvarport.trading.decision import Decider
from cvarport.trading.orders import FIRST_PARCEL, Decision, Restraint, coarseness

# The shares of the target's turnover that are shown between no orders and all of them. Only round numbers.
PARTS = (0.25, 0.5)
# Less cash than this share of the value, or than one order, is what any rebalance leaves. The share is a judgement.
NO_IDLE_CASH = 1e-3


class Part(NamedTuple):
    """The orders for a `share` of the target's turnover, and the CVaR that they leave."""

    share: float
    trade: Trade
    cvar: float
    status: Status


@dataclass(frozen=True, eq=False)
class Rebalance:
    """Orders towards a `target`.

    Attributes
    ----------
    parts : from no orders to all of them, unless the book is all cash or the orders are a cure.
    reasons, quotes : by ticker. The quotes are the prices that the orders were sized at.
    idle : the share of the value that the limits keep in cash, against the mandate's wish. A breach hides it.
    conflict : why the target breaks a limit, or leaves that cash idle.
    restraint : why the orders differ from the target, if they do.
    """

    target: Portfolio
    trade: Trade
    parts: list[Part]
    reasons: dict[str, Reason]
    quotes: dict[str, Quote]
    idle: float
    conflict: Conflict | None
    restraint: Restraint | None

    @property
    def unraised(self) -> float:
        """Dollars of a withdrawal that the orders do not raise."""
        return max(round(-self.trade.after.cash, 2), 0.0)

    @property
    def falls_short(self) -> bool:
        """Whether the orders leave a withdrawal unraised, or cash idle.

        Cash that only the rules for today's orders keep idle can be invested another day.
        """
        waits = self.conflict is not None and any(limit.is_order_rule for limit in self.conflict.limits)
        return bool(self.unraised or (self.idle and not waits))


def run_to_trade(model: str, run: ModelRun | FailedFit) -> ModelRun:
    """The run of the model that is to be traded to. If it has no portfolio, its error is raised."""
    if run.error is not None:
        raise type(run.error)(f"There is no {model} portfolio to trade to: {run.error}")
    return run


def decision_of(run: ModelRun, region: Region, settings: CompareSettings) -> Decision:
    """The orders towards one model's portfolio."""
    return _decider(run, settings).decide(region, run.portfolios[settings.portfolio])


def _decider(run: ModelRun, settings: CompareSettings) -> Decider:
    return Decider(run.risk, objective_named(settings.portfolio, run.objectives), search_of(settings))


def rebalance_of(
    decision: Decision,
    run: ModelRun,
    mandate: Mandate,
    reasons: dict[str, Reason],
    quotes: dict[str, Quote],
    settings: CompareSettings,
) -> Rebalance:
    """The decision, with its explanations."""
    target, trade, fund = run.portfolios[settings.leading], decision.trade, mandate.fund
    is_broken = any(level.is_breached and not level.limit.is_default for level in target.levels)
    idle = mandate.budget - target.invested
    least_order = max(settings.min_order, FIRST_PARCEL) / trade.before.value
    if is_broken or settings.cure or mandate.terms.most_cvar or idle < max(NO_IDLE_CASH, least_order):
        idle = 0.0
    conflict = None
    # Whole shares, or the sales that pay the costs, can carry the book inside a limit that its target just misses.
    if idle or (is_broken and _leaves_a_breach(trade, mandate)):
        limits = _to_explain(mandate, target.invested, is_idle=idle > 0, is_cure=settings.cure)
        conflict = find_conflict(limits, fund.yardstick, target.weights.to_numpy(), coarseness=coarseness(mandate))
    parts = [] if settings.cure else _parts_of(decision, run, settings)
    return Rebalance(target, trade, parts, reasons, quotes, idle, conflict, decision.restraint)


def _leaves_a_breach(trade: Trade, mandate: Mandate) -> bool:
    """Whether the book after the orders breaks a limit that the user set."""
    levels = mandate.without_defaults().levels(trade.after.weights, mandate.fund.yardstick, trade.after.value)
    return any(level.is_breached for level in levels)


def _to_explain(mandate: Mandate, invested: float, is_idle: bool, is_cure: bool) -> Region:
    """The user's limits, with as much `invested` as the orders could have been asked for."""
    region = Region.of(replace(mandate.without_defaults(), headroom=0.0))
    most = max(mandate.budget, invested)
    if is_idle:
        return region.investing(most)
    least = min(most, mandate.fund.invested(mandate.current) or invested)
    if is_cure or region.holds_cash:
        least = min(least, LEAST_INVESTED * most)
    return region.investing(most, least)


def _parts_of(decision: Decision, run: ModelRun, settings: CompareSettings) -> list[Part]:
    """What no orders, each of the `PARTS` and all the orders would leave. A book of only cash has no parts."""
    whole, mandate = decision.trade, decision.region.mandate
    book, fund = whole.before, mandate.fund
    if not book.exposures[fund.is_tradable].any():
        return []
    outcomes = {0.0: (Trade(book, np.zeros(whole.orders.size), whole.cost), book.weights)}
    for share in PARTS:
        if whole.orders.any():
            outcomes[share] = _decider(run, settings).part_way(decision, share)
        else:
            outcomes[share] = outcomes[0.0]
    outcomes[1.0] = whole, decision.planned
    return [
        Part(share, trade, fund.yardstick.cvar(trade.after.weights), _status(trade, planned, mandate))
        for share, (trade, planned) in outcomes.items()
    ]


def _status(trade: Trade, planned: Floats, mandate: Mandate) -> Status:
    """The plan must meet all the limits, and the orders those of the user."""
    risk = mandate.fund.yardstick
    levels = mandate.levels(planned, risk)
    levels += mandate.without_defaults().levels(trade.after.weights, risk, trade.after.value)
    is_broken = any(level.is_breached and not mandate.is_of_frozen(level) for level in levels)
    return "exceeds_limits" if is_broken else "ok"
