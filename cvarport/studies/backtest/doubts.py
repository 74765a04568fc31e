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
    """A fall in a holding that may be a loss or a corporate action.

    `weight` is what the strategy held that morning, and `change` what the other reading adds to its return.
    """

    finding: Finding
    weight: float
    change: float

    @property
    def counts_as_loss(self) -> bool:
        """Whether the fall is in the results, so that the other reading raises the stock's return."""
        return self.change * self.weight > 0


class Doubts(NamedTuple):
    """A strategy's doubtful falls, and its performance under each reading of them.

    The largest fall comes first. `if_actions` counts none of them as a loss, and `if_losses` all.
    """

    falls: list[DoubtfulReturn]
    if_actions: Performance
    if_losses: Performance


def doubts_of(
    strategy: Strategy, performance: Performance, findings: tuple[Finding, ...], walk: Walk, exchange: Exchange
) -> Doubts | None:
    """How the doubtful falls bear on a strategy's performance. None if it held none of them."""
    falls = []
    for finding in findings:
        is_judged = finding.code in ("doubtful_fall", "share_change") and len(finding.otherwise) == 1
        if not (is_judged and finding.move and finding.move < 1 and finding.date in performance.days):
            continue
        weight = _weight_held(strategy, finding, walk, exchange)
        counted = exchange.returns[exchange.dates.get_loc(finding.date), exchange.tickers.index(finding.ticker)]
        if weight:
            _, other_log_return = finding.otherwise[0]
            falls.append(DoubtfulReturn(finding, weight, weight * float(np.expm1(other_log_return) - counted)))
    if not falls:
        return None

    def reversing(chosen: list[DoubtfulReturn]) -> Performance:
        changes = np.zeros(len(performance.days))
        for fall in chosen:
            changes[performance.days.get_loc(fall.finding.date)] += fall.change
        return replace(performance, gross=performance.gross + changes, net=performance.net + changes)

    falls.sort(key=lambda fall: -abs(fall.change))
    counted_as_losses = [fall for fall in falls if fall.counts_as_loss]
    counted_as_actions = [fall for fall in falls if fall.change and not fall.counts_as_loss]
    return Doubts(falls, if_actions=reversing(counted_as_losses), if_losses=reversing(counted_as_actions))


def _weight_held(strategy: Strategy, finding: Finding, walk: Walk, exchange: Exchange) -> float:
    """The strategy's weight in the finding's stock, on the morning of the finding."""
    step = next(step for step in walk.steps if finding.date in step.days)
    period = step.legs[strategy].period
    first, day = exchange.dates.searchsorted(step.days[0]), step.days.searchsorted(finding.date)
    weights = period.opening.after(exchange.returns[first : first + day]).weights
    # A review of the cash keeps the stocks in proportion.
    return float(
        weights[exchange.tickers.index(finding.ticker)] * period.invested[day] / (weights @ exchange.funding or np.inf)
    )
