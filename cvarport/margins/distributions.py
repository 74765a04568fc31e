"""Maximum-likelihood fits of the candidate families."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvarport.margins.families import FAMILIES, mean_and_deviation
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.many_fits import maximise_each

# Tied returns let a peaked family shrink its scale to nothing for an unbounded likelihood.
LEAST_SCALE = 0.05
USUAL_MEAN_DEVIATION = 0.73
# Stocks are fitted in batches of about this many residuals, which stay in the processor's cache.
BATCH_CELLS = 40_000


@dataclass(frozen=True)
class Distribution:
    family: str
    location: float
    scale: float
    shapes: tuple[float, ...]
    loglik: float
    observations: int

    @property
    def parameters(self) -> int:
        return 2 + len(self.shapes)

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.observations) * self.parameters - 2 * self.loglik

    @property
    def _law(self) -> Any:
        return FAMILIES[self.family].law

    @property
    def _law_shapes(self) -> tuple[float, ...]:
        return FAMILIES[self.family].law_shapes(*self.shapes)

    def cdf(self, x: Floats) -> Floats:
        return np.asarray(self._law.cdf((x - self.location) / self.scale, *self._law_shapes))

    def quantile(self, u: Floats) -> Floats:
        return np.asarray(self.location + self.scale * self._law.ppf(u, *self._law_shapes))

    def pdf(self, x: Floats) -> Floats:
        return np.asarray(self._law.pdf((x - self.location) / self.scale, *self._law_shapes) / self.scale)


def fit_distributions(residuals: Floats) -> list[list[Distribution]]:
    """All ten fits to each column, best BIC first. `residuals` is (days, stocks), with NaN for gaps."""
    days, stocks = residuals.shape
    fits = []
    for batch in np.array_split(np.ascontiguousarray(residuals.T), min(stocks, math.ceil(days * stocks / BATCH_CELLS))):
        by_family = [fit_family(name, batch) for name in FAMILIES]
        fits += [sorted(candidates, key=lambda fit: fit.bic) for candidates in zip(*by_family, strict=True)]
    return fits


def fit_family(name: str, samples: Floats) -> list[Distribution]:
    """One family's fit to each row, without its NaNs."""
    family = FAMILIES[name]
    seen = ~np.isnan(samples)
    counts = seen.sum(axis=1)
    centres, units = (family.place or mean_and_deviation)(samples)
    # A gap has no weight, and a value that is inside every family's support.
    standard = np.where(seen, (samples - centres[:, None]) / units[:, None], 0.5)

    def likelihood(rows: Ints, points: Floats) -> tuple[Floats, Sequence[Floats]]:
        if family.place:
            log_density, _, by_shapes = family.density(standard[rows], *points.T[..., None])
            return log_density, by_shapes
        location, log_scale, *shapes = points.T[..., None]
        shrink = np.exp(-log_scale)
        z = (standard[rows] - location) * shrink
        log_density, slope, by_shapes = family.density(z, *shapes)
        return log_density - log_scale, (-shrink * slope, -1 - slope * z, *by_shapes)

    placing = [] if family.place else [(0.0, -10.0, 10.0), (math.log(family.start_scale), math.log(LEAST_SCALE), 4.0)]
    ranges = np.reshape([*placing, *family.shapes], (-1, 3)).T
    starts = np.tile(ranges[0], (len(samples), 1))
    weights = seen / counts[:, None]
    if placing:
        # One outlier can rule the deviation, and a start that wide can end at a poor peak.
        starts[:, 1] += np.log(np.vecdot(np.abs(standard), weights) / USUAL_MEAN_DEVIATION)
        starts[:, 0] = np.vecdot(np.clip(standard, -np.exp(starts[:, 1:2]), np.exp(starts[:, 1:2])), weights)
    points, values = maximise_each(likelihood, weights, starts, ranges[1:])
    logliks = counts * (values - np.log(units))
    if placing:
        centres = centres + units * points[:, 0]
        units = units * np.exp(points[:, 1])
    shapes = map(tuple, points[:, len(placing) :].tolist())
    found = zip(centres.tolist(), units.tolist(), shapes, logliks.tolist(), counts.tolist(), strict=True)
    return [Distribution(name, *fit) for fit in found]
