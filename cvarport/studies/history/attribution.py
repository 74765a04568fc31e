"""Where a period's return came from, and its gap to the benchmark. Each set of parts sums to its whole."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cvarport.market.instruments import NO_GROUP
from cvarport.numerics.arrays import Floats
from cvarport.studies.history.spans import CASH, OTHER_LINES, UNEXPLAINED, Span

CASH_GROUP = "Cash"
# What makes a future's exposure and the fund's weights add up, against a benchmark. It is no money, and earns nothing.
OFFSET_GROUP = "Futures' offset"
_OWN_GROUPS = {CASH: CASH_GROUP, OTHER_LINES: "Other lines", UNEXPLAINED: "Unexplained"}


class Contribution(NamedTuple):
    ticker: str
    group: str
    contribution: float
    profit: float
    average_weight: float


class Effect(NamedTuple):
    """The weights are averages. Selection has the interaction of the two within it."""

    group: str
    average_weight: float
    benchmark_weight: float
    allocation: float
    selection: float


def growth_of(returns: Sequence[float]) -> Floats:
    """What a dollar has become before each return, and after the last."""
    return np.cumprod(1 + np.array([0.0, *returns]))


def _parts(span: Span) -> dict[str, tuple[float, float]]:
    """Each one's weight, and its part of the return. The weights sum to one without the futures'."""
    book, opening = span.book, span.opening or math.inf
    weights = {ticker: one.exposure / opening for ticker, one in book.positions.items()}
    in_stocks = sum(weight for ticker, weight in weights.items() if not book.positions[ticker].underlying)
    other_lines = sum(line.value for line in (book.others or {}).values()) / opening
    weights |= {CASH: 1 - in_stocks - other_lines} | ({OTHER_LINES: other_lines} if other_lines else {})
    return {name: (weights.get(name, 0.0), span.returns.get(name, 0.0)) for name in {**weights, **span.returns}}


def _group(ticker: str, groups: Mapping[str, str]) -> str:
    return _OWN_GROUPS.get(ticker) or groups.get(ticker, NO_GROUP)


def contributions(spans: Sequence[Span], groups: Mapping[str, str]) -> list[Contribution]:
    """Each span's parts count by what a dollar had grown to when it began. The best comes first."""
    days = sum(span.days for span in spans)
    totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for span, before in zip(spans, growth_of([span.earned for span in spans]).tolist(), strict=False):
        for ticker, (weight, earned) in _parts(span).items():
            total = totals[ticker]
            total[0] += before * earned
            total[1] += span.gains.get(ticker, 0.0) if span.is_sized else np.nan
            total[2] += weight * span.days / days
    found = [Contribution(ticker, _group(ticker, groups), *total) for ticker, total in totals.items()]
    return sorted(found, key=lambda one: (-one.contribution, one.ticker))


def effects(spans: Sequence[Span], groups: Mapping[str, str]) -> list[Effect]:
    """Brinson and Fachler's split, for spans that each have a benchmark of stocks.

    A span's gap counts by the fund's growth before it and the benchmark's after it. Those terms telescope to the gap
    between the two compound returns.
    """
    days = sum(span.days for span in spans)
    benchmarks = [span.benchmark for span in spans if span.benchmark]
    before = growth_of([span.earned for span in spans])[:-1]
    after = growth_of([one.total for one in reversed(benchmarks)])[-2::-1]
    totals: dict[str, Floats] = defaultdict(lambda: np.zeros(4))
    for span, benchmark, link in zip(spans, benchmarks, before * after, strict=True):
        # By group: the fund's weight and contribution, and then the benchmark's.
        sums: dict[str, list[float]] = defaultdict(lambda: [0.0] * 4)
        for ticker, (weight, earned) in _parts(span).items():
            own = sums[_group(ticker, groups)]
            own[0] += weight
            own[1] += earned
        if any(one.underlying for one in span.book.positions.values()):
            sums[OFFSET_GROUP][0] = 1 - sum(own[0] for own in sums.values())
        for ticker, weight in benchmark.weights.items():
            own = sums[_group(ticker, groups)]
            own[2] += weight
            own[3] += weight * benchmark.returns[ticker]
        whole, share = benchmark.total, span.days / days
        for group, (weight, earned, its_weight, it_earned) in sums.items():
            # To hold a group that the benchmark lacks is all allocation. What the cash pays is not.
            unlisted = 0.0 if group == CASH_GROUP else earned
            passive = weight * it_earned / its_weight if its_weight else unlisted
            allocation = passive - it_earned - (weight - its_weight) * whole
            totals[group] += (weight * share, its_weight * share, link * allocation, link * (earned - passive))
    found = [Effect(group, *total.tolist()) for group, total in totals.items()]
    return sorted(found, key=lambda one: (-one.allocation - one.selection, one.group))
