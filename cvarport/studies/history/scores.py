"""How the forecasts of risk fared against what happened."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.market.currencies import HOME
from cvarport.market.exchanges import closing_hour
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.market.tickers import market_of
from cvarport.numerics.arrays import Floats
from cvarport.risk.annual import lasting_deviation
from cvarport.studies.history.spans import Span

# Fewer returns than this say too little for a test or a tracking error. The number is a judgement.
FEWEST_RETURNS = 20
# The rolling tracking error looks back over about a quarter: a judgement, between noise and being out of date.
TRACKING_RETURNS = 63


class ForecastScore(NamedTuple):
    """How often the VaR was `passed`, on the `days` that had a forecast at one confidence.

    The `tests` are a backtest's, and need enough days.
    """

    confidence: float
    days: int
    passed: int
    tests: dict[str, float]

    @property
    def expected(self) -> float:
        return self.days * (1 - self.confidence)


def is_scored(span: Span) -> bool:
    """Whether the span has a forecast and a first day's loss. A book of cash has no risk to forecast."""
    return bool(span.book.next_var and span.book.next_cvar) and not math.isnan(span.first_loss)


def scores(spans: Sequence[Span], seed: int) -> list[ForecastScore]:
    """How the one-day forecasts fared, for each confidence that was used.

    Each forecast is set against the one day that it was for, however long it was to the next run.
    """
    rows: dict[float, list[tuple[float | None, ...]]] = {}
    for span in filter(is_scored, spans):
        rows.setdefault(span.start.confidence, []).append((span.first_loss, span.book.next_var, span.book.next_cvar))
    scored = []
    for confidence, days in rows.items():
        losses, var, cvar = np.array(days).T
        tests = {}
        if len(days) >= FEWEST_RETURNS:
            from cvarport.studies.backtest.statistics import forecast_tests

            tests = forecast_tests(losses, var, cvar, confidence, seed)
        scored.append(ForecastScore(confidence, len(days), int((losses > var).sum()), tests))
    return scored


def _active(spans: Sequence[Span]) -> "pd.Series[float]":
    """Each return less the benchmark's, on the scale of a year."""
    gaps = np.full(len(spans), np.nan)
    for number, span in enumerate(spans):
        if span.benchmark:
            gaps[number] = span.earned - span.benchmark.total
    return pd.Series(gaps * np.sqrt([DAYS_A_YEAR / span.days for span in spans]))


def realised_tracking_error(spans: Sequence[Span]) -> float:
    """The tracking error of the whole period, on the scale of a year. NaN with too few returns."""
    active = _active(spans).dropna().to_numpy()
    return lasting_deviation(active, _is_staggered(spans)) if active.size >= FEWEST_RETURNS else math.nan


def recent_tracking_errors(spans: Sequence[Span]) -> Floats:
    """At the end of each span, over about the last quarter of daily runs."""
    is_staggered = _is_staggered(spans)
    recent = _active(spans).rolling(TRACKING_RETURNS, min_periods=FEWEST_RETURNS)
    return recent.apply(lambda active: lasting_deviation(active[~np.isnan(active)], is_staggered), raw=True).to_numpy()


def _is_staggered(spans: Sequence[Span]) -> bool:
    """Whether the holdings and the benchmark are on several markets."""
    tickers = {ticker for span in spans for ticker in (*span.book.positions, *span.start.benchmark)}
    return len({closing_hour(market_of(ticker), HOME) for ticker in tickers}) > 1
