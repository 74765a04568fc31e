"""How else the same history might have come out: Rubin's (1981) Bayesian bootstrap of the days."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvarport.margins.market_scale import LARGEST_STOCK_RESIDUAL
from cvarport.margins.model import Margins
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import floor_eigenvalues, gap_correlation
from cvarport.risk.closed_form import ClosedFormRisk

# A GARCH gives the last day the weight α, so a volatility rests on about this over α days, within these half-lives.
# On simulated prices they make a 90% range hold about 90% of the true weights: see benchmarks/ranges.py.
HALF_LIFE_TIMES_ALPHA = 1.0
SHORTEST_HALF_LIFE = 8
LONGEST_HALF_LIFE = 200


class Resample(NamedTuple):
    """What one reweighting of the days does to the fitted stocks' estimates."""

    correlation_change: Floats
    volatility_factor: Floats
    daily_mean_change: Floats

    def of(self, risk: ClosedFormRisk, days: int) -> ClosedFormRisk:
        """Any model of those stocks, moved by as much. `days` is its horizon."""
        volatility = risk.volatility * self.volatility_factor
        correlation = floor_eigenvalues(risk.correlation + self.correlation_change)
        mean = risk.mean + days * self.daily_mean_change * risk.has_mean
        return replace(risk, mean=mean, covariance=correlation * np.outer(volatility, volatility))


@dataclass(frozen=True, eq=False)
class Resampler:
    """Draws random weights for the days, to show how sure the estimates from these margins are."""

    margins: Margins
    seed: int

    def draw(self, number: int) -> Resample:
        """The resample of this `number`. Each has its own random numbers, so the order of the work changes nothing."""
        margins = self.margins
        counts = np.random.default_rng([self.seed, number]).exponential(size=len(margins.returns.dates))
        correlation = gap_correlation(margins.normal_scores, margins.day_weights * counts)
        variance_factor = self._squares.mean(self._recency * counts) / self._squares.mean(self._recency)
        mean_change = np.zeros(len(margins.tickers))
        if margins.settings.mean == "sample":
            mean_change = self._returns.mean(counts) - self._returns.mean(np.ones(counts.size))
        return Resample(correlation - margins.score_correlation, np.sqrt(variance_factor), mean_change)

    @cached_property
    def _recency(self) -> Floats:
        """Each day's part in the forecast of a volatility."""
        age = np.arange(len(self.margins.returns.dates))[::-1]
        if not self.margins.settings.uses_garch:
            return np.ones(age.size)
        alpha = max(float(np.median(self.margins.parameters["alpha"])), HALF_LIFE_TIMES_ALPHA / LONGEST_HALF_LIFE)
        half_life = max(HALF_LIFE_TIMES_ALPHA / alpha, SHORTEST_HALF_LIFE)
        # The floor gives a stock that has long been suspended some days to average.
        return np.maximum(0.5 ** (age / half_life), 1e-100)

    @cached_property
    def _squares(self) -> "_Columns":
        return _Columns.of(np.minimum(self.margins.residuals.to_numpy() ** 2, LARGEST_STOCK_RESIDUAL**2))

    @cached_property
    def _returns(self) -> "_Columns":
        return _Columns.of(self.margins.returns.daily.to_numpy())


class _Columns(NamedTuple):
    """Daily figures of each stock, with a zero in each gap."""

    values: Floats
    is_seen: Floats

    @classmethod
    def of(cls, with_gaps: Floats) -> "_Columns":
        return cls(np.nan_to_num(with_gaps), 1.0 - np.isnan(with_gaps))

    def mean(self, day_weights: Floats) -> Floats:
        return np.asarray(day_weights @ self.values / (day_weights @ self.is_seen))
