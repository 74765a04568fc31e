"""The orders that turn the book into one model's portfolio, and what part of them would buy."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from cvarport.allocation.culprits import Conflict, find_conflict
from cvarport.allocation.measure import Portfolio, Status
from cvarport.allocation.portfolios import objective_named
from cvarport.allocation.reach import invested_range
from cvarport.books.trade import Trade
from cvarport.errors import NumericalError
from cvarport.mandates.limit import Level
from cvarport.mandates.mandate import Mandate
from cvarport.market.files.earlier import Earlier
from cvarport.studies.comparison.reasons import Reason, order_reasons
from cvarport.studies.model_run import ModelRun
from cvarport.studies.settings import CompareSettings
from cvarport.trading.orders import OrderPlanner, least_orders

PARTS = (0.25, 0.5)
NO_IDLE_CASH = 1e-4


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
    reasons : by ticker.
    idle : the share of the value that the limits keep in cash, against the mandate's wish. A breach hides it.
    conflict : why the target breaks a limit, or leaves that cash idle.
    """

    target: Portfolio
    trade: Trade
    parts: list[Part]
    reasons: dict[str, Reason]
    idle: float
    conflict: Conflict | None

    @property
    def unraised(self) -> float:
        """Dollars of a withdrawal that the orders do not raise."""
        return max(round(-self.trade.after.cash, 2), 0.0)

    @property
    def falls_short(self) -> bool:
        """Cash that only the rules for today's orders keep idle can be invested another day."""
        waits = self.conflict is not None and any(limit.is_order_rule for limit in self.conflict.limits)
        return bool(self.unraised or (self.idle and not waits))


def rebalance_to(
    target: Portfolio,
    planner: OrderPlanner,
    stated: Mandate,
    breaches: list[Level],
    earlier: Earlier | None,
    settings: CompareSettings,
) -> Rebalance:
    """`breaches` are those of the book."""
    weights, fund = target.weights.to_numpy(), stated.fund
    assert fund.forecast
    trade = planner.in_whole_shares(weights, weights) if settings.cure else planner.trade(weights)
    is_broken = any(level.is_breached and not level.limit.is_default for level in target.levels)
    idle = stated.budget - target.invested
    if is_broken or settings.cure or stated.terms.most_cvar or idle < NO_IDLE_CASH:
        idle = 0.0
    conflict = None
    if idle or is_broken:
        least, most = invested_range(stated, may_raise_cash=settings.cure)
        as_set = replace(stated.as_set(), budget=most)
        conflict = find_conflict(
            as_set, fund.yardstick, weights, least_invested=most if idle else least, coarseness=planner.coarseness
        )
    parts = [] if settings.cure else _parts_of(planner, target, trade)
    reasons = order_reasons(trade, fund.forecast, breaches, target.levels, earlier)
    return Rebalance(target, trade, parts, reasons, idle, conflict)


def planner_for(
    model: str, run: ModelRun, mandate: Mandate, currency: str | None, settings: CompareSettings
) -> OrderPlanner:
    if run.error or not run.risk:
        raise type(run.error or NumericalError())(f"There is no {model} portfolio to trade to: {run.error}")
    least = least_orders(mandate, settings.min_order, currency)
    return OrderPlanner(mandate, run.risk, objective_named(settings.portfolio, run.objectives), least)


def _parts_of(planner: OrderPlanner, target: Portfolio, whole: Trade) -> list[Part]:
    book, fund = planner.book, planner.mandate.fund
    if not book.exposures[fund.is_tradable].any():
        return []

    def part(share: float, trade: Trade, planned: Portfolio) -> Part:
        return Part(share, trade, fund.yardstick.cvar(trade.after.weights), planned.status)

    parts = [part(0.0, Trade(book, 0 * whole.orders, whole.cost), planner.measured(book.weights))]
    for share in PARTS:
        planned = planner.part_way(target.weights.to_numpy(), share)
        weights = planned.weights.to_numpy()
        parts.append(part(share, planner.in_whole_shares(weights, weights), planned))
    return [*parts, part(1.0, whole, planner.measured(target.weights.to_numpy()))]
