"""Where a period's return came from, and its gap to the benchmark. Each set of parts sums to its whole."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvarport.market.instruments import NO_GROUP
from cvarport.numerics.arrays import Floats
from cvarport.studies.history.spans import CASH, OTHER_LINES, UNEXPLAINED, BenchmarkReturn, Span

CASH_GROUP = "Cash"
# What makes a future's exposure and the fund's weights add up, against a benchmark. It is no money, and earns nothing.
OFFSET_GROUP = "Futures' offset"
_OWN_GROUPS = {CASH: CASH_GROUP, OTHER_LINES: "Other lines", UNEXPLAINED: "Unexplained"}


class Contribution(NamedTuple):
    """One holding's part of the period's return, and its profit in money."""

    ticker: str
    group: str
    contribution: float
    profit: float
    average_weight: float


class Effect(NamedTuple):
    """One group's part of the gap to the benchmark.

    The weights are averages. Selection has the interaction of the two within it.
    """

    group: str
    average_weight: float
    benchmark_weight: float
    allocation: float
    selection: float


@dataclass
class _GroupSums:
    """One group in one span: its weight and its part of the return, in the fund and in the benchmark."""

    weight: float = 0.0
    earned: float = 0.0
    benchmark_weight: float = 0.0
    benchmark_earned: float = 0.0


def growth_of(returns: Sequence[float]) -> Floats:
    """What a dollar has become before each return, and after the last."""
    return np.cumprod(1 + np.array([0.0, *returns]))


def _parts(span: Span) -> dict[str, tuple[float, float]]:
    """Each holding's weight, and its part of the return. The weights sum to one without the futures'."""
    book, opening = span.book, span.opening or math.inf
    weights = {ticker: position.exposure / opening for ticker, position in book.positions.items()}
    in_stocks = sum(weight for ticker, weight in weights.items() if not book.positions[ticker].underlying)
    other_lines = sum(line.value for line in (book.others or {}).values()) / opening
    weights[CASH] = 1 - in_stocks - other_lines
    if other_lines:
        weights[OTHER_LINES] = other_lines
    return {name: (weights.get(name, 0.0), span.returns.get(name, 0.0)) for name in {**weights, **span.returns}}


def _group(ticker: str, groups: Mapping[str, str]) -> str:
    return _OWN_GROUPS.get(ticker) or groups.get(ticker, NO_GROUP)


def contributions(spans: Sequence[Span], groups: Mapping[str, str]) -> list[Contribution]:
    """Each holding's part of the compound return.

    Each span's parts count by what a dollar had grown to when it began. The best comes first.
    """
    days = sum(span.days for span in spans)
    contribution: dict[str, float] = defaultdict(float)
    profit: dict[str, float] = defaultdict(float)
    average_weight: dict[str, float] = defaultdict(float)
    for span, before in zip(spans, growth_of([span.earned for span in spans]).tolist(), strict=False):
        for ticker, (weight, earned) in _parts(span).items():
            contribution[ticker] += before * earned
            profit[ticker] += span.gains.get(ticker, 0.0) if span.is_sized else np.nan
            average_weight[ticker] += weight * span.days / days
    rows = [
        Contribution(ticker, _group(ticker, groups), contribution[ticker], profit[ticker], average_weight[ticker])
        for ticker in contribution
    ]
    return sorted(rows, key=lambda row: (-row.contribution, row.ticker))


def effects(spans: Sequence[Span], groups: Mapping[str, str], with_dividends: bool) -> list[Effect]:
    """Brinson and Fachler's split, for spans that each have a benchmark of stocks.

    A span's gap counts by the fund's growth before it and the benchmark's after it. Those terms telescope to the gap
    between the two compound returns. The fund's dividends are left out unless `with_dividends`.
    """
    days = sum(span.days for span in spans)
    benchmarks = [span.benchmark for span in spans if span.benchmark]
    left_out = [{} if with_dividends else span.dividend_returns for span in spans]
    earned = [span.earned - math.fsum(dividends.values()) for span, dividends in zip(spans, left_out, strict=True)]
    before = growth_of(earned)[:-1]
    from_the_end = growth_of([benchmark.total for benchmark in reversed(benchmarks)])
    after = from_the_end[:-1][::-1]
    totals: dict[str, Floats] = defaultdict(lambda: np.zeros(4))
    for span, benchmark, dividends, link in zip(spans, benchmarks, left_out, before * after, strict=True):
        whole, share = benchmark.total, span.days / days
        for group, sums in _sums_by_group(span, benchmark, groups, dividends).items():
            # `passive` is what the fund's weight would have earned in the benchmark's stocks of the group.
            # To hold a group that the benchmark lacks is all allocation. What the cash pays is not.
            if sums.benchmark_weight:
                passive = sums.weight * sums.benchmark_earned / sums.benchmark_weight
            elif group == CASH_GROUP:
                passive = 0.0
            else:
                passive = sums.earned
            allocation = passive - sums.benchmark_earned - (sums.weight - sums.benchmark_weight) * whole
            selection = sums.earned - passive
            totals[group] += (sums.weight * share, sums.benchmark_weight * share, link * allocation, link * selection)
    rows = [Effect(group, *total.tolist()) for group, total in totals.items()]
    return sorted(rows, key=lambda row: (-row.allocation - row.selection, row.group))


def _sums_by_group(
    span: Span, benchmark: BenchmarkReturn, groups: Mapping[str, str], left_out: Mapping[str, float]
) -> dict[str, _GroupSums]:
    by_group: dict[str, _GroupSums] = defaultdict(_GroupSums)
    for ticker, (weight, earned) in _parts(span).items():
        sums = by_group[_group(ticker, groups)]
        sums.weight += weight
        sums.earned += earned - left_out.get(ticker, 0.0)
    if any(position.underlying for position in span.book.positions.values()):
        offset = 1 - sum(sums.weight for sums in by_group.values())
        by_group[OFFSET_GROUP].weight = offset
    for ticker, weight in benchmark.weights.items():
        sums = by_group[_group(ticker, groups)]
        sums.benchmark_weight += weight
        sums.benchmark_earned += weight * benchmark.returns[ticker]
    return by_group
