"""What a strategy would have earned if the large moves that cleaning had to judge were judged the other way."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvarport.market.findings import Finding
from cvarport.studies.backtest.exchange import Exchange
from cvarport.studies.backtest.performance import Performance
from cvarport.studies.backtest.strategies import Strategy
from cvarport.studies.backtest.walk import Walk


class DoubtfulReturn(NamedTuple):
    """`weight` is what the strategy held that morning, and `change` what the other reading adds to its return."""

    finding: Finding
    weight: float
    change: float


class Doubts(NamedTuple):
    """The largest first. `if_actions` counts none of them as a loss, and `if_losses` all."""

    falls: list[DoubtfulReturn]
    if_actions: Performance
    if_losses: Performance


def doubts_of(
    strategy: Strategy, performance: Performance, findings: tuple[Finding, ...], walk: Walk, exchange: Exchange
) -> Doubts | None:
    falls = []
    for finding in findings:
        is_judged = finding.code in ("doubtful_fall", "share_change") and len(finding.otherwise) == 1
        if is_judged and finding.move and finding.move < 1 and finding.date in performance.days:
            weight = _weight_held(strategy, finding, walk, exchange)
            counted = exchange.returns[exchange.dates.get_loc(finding.date), exchange.tickers.index(finding.ticker)]
            if weight:
                falls.append(
                    DoubtfulReturn(finding, weight, weight * float(np.expm1(finding.otherwise[0][1]) - counted))
                )
    if not falls:
        return None

    def reversing(chosen: list[DoubtfulReturn]) -> Performance:
        changes = np.zeros(len(performance.days))
        for one in chosen:
            changes[performance.days.get_loc(one.finding.date)] += one.change
        return replace(performance, gross=performance.gross + changes, net=performance.net + changes)

    falls.sort(key=lambda one: -abs(one.change))
    return Doubts(
        falls, reversing([one for one in falls if one.change > 0]), reversing([one for one in falls if one.change < 0])
    )


def _weight_held(strategy: Strategy, finding: Finding, walk: Walk, exchange: Exchange) -> float:
    step = next(step for step in walk.steps if finding.date in step.days)
    period = step.legs[strategy].period
    first, day = exchange.dates.searchsorted(step.days[0]), step.days.searchsorted(finding.date)
    weights = period.opening.after(exchange.returns[first : first + day]).weights
    # A review of the cash keeps the stocks in proportion.
    return float(
        weights[exchange.tickers.index(finding.ticker)] * period.invested[day] / (weights @ exchange.funding or np.inf)
    )
