"""The orders that turn the book into one model's portfolio, and what part of them would buy."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvarport.allocation.measure import Portfolio, Status
from cvarport.allocation.portfolios import objective_named
from cvarport.books.trade import Trade
from cvarport.errors import NumericalError
from cvarport.mandates.mandate import Mandate
from cvarport.market.currencies import HOME
from cvarport.studies.comparison.reasons import Reason
from cvarport.studies.model_run import ModelRun
from cvarport.studies.settings import CompareSettings
from cvarport.trading.orders import FIRST_PARCEL, OrderPlanner

PARTS = (0.25, 0.5)


class Part(NamedTuple):
    """The orders for a `share` of the target's turnover, and the CVaR that they leave."""

    share: float
    trade: Trade
    cvar: float
    status: Status


@dataclass(frozen=True, eq=False)
class Rebalance:
    """`parts` run from no orders to all of them, unless the book is all cash. `reasons` are by ticker."""

    target: Portfolio
    trade: Trade
    parts: list[Part]
    reasons: dict[str, Reason]


def planner_for(
    model: str, run: ModelRun, mandate: Mandate, currency: str | None, settings: CompareSettings
) -> OrderPlanner:
    if run.error or not run.risk:
        raise type(run.error or NumericalError())(f"There is no {model} portfolio to trade to: {run.error}")
    first_parcel = FIRST_PARCEL if currency in (None, HOME) else 0.0
    least = np.maximum(settings.min_order, np.where(mandate.current == 0, first_parcel, 0.0))
    return OrderPlanner(mandate, run.risk, objective_named(settings.portfolio, run.objectives), least)


def parts_of(planner: OrderPlanner, target: Portfolio, whole: Trade) -> list[Part]:
    book, fund = planner.book, planner.mandate.fund
    if not book.values[fund.is_tradable].any():
        return []

    def part(share: float, trade: Trade, planned: Portfolio) -> Part:
        return Part(share, trade, fund.yardstick.cvar(trade.after.weights), planned.status)

    parts = [part(0.0, Trade(book, 0 * whole.orders, whole.cost), planner.measured(book.weights))]
    for share in PARTS:
        planned = planner.part_way(target.weights.to_numpy(), share)
        parts.append(part(share, planner.in_whole_shares(planned.weights.to_numpy(), planned), planned))
    return [*parts, part(1.0, whole, planner.measured(target.weights.to_numpy()))]
