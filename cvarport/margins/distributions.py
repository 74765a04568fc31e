"""Maximum-likelihood fits of the candidate families."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvarport.margins.families import FAMILIES, Family, mean_and_deviation
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.quasi_newton import MAX_EVALUATIONS, advance_each, begin

# Tied returns let a peaked family shrink its scale to nothing for an unbounded likelihood.
LEAST_SCALE = 0.05
# The mean absolute value of unit-variance residuals, for which the families' `start_scale` is meant. A normal's is
# 0.80.
USUAL_MEAN_DEVIATION = 0.73
# Stocks are fitted in batches of about this many residuals, which stay in the processor's cache.
BATCH_CELLS = 40_000
# A search ends when it can gain less than this in average log-likelihood. No step moves a parameter by more than one.
TOLERANCE = 1e-9
LONGEST_STEP = 1.0
# From some rows' numbers and their points: the log densities, (rows, observations), and their derivative by each
# parameter, each of that shape.
Likelihood = Callable[[Ints, Floats], tuple[Floats, Sequence[Floats]]]


@dataclass(frozen=True)
class Distribution:
    """One family's fit to one stock's residuals. `shapes` are as the search has them: see `Family`."""

    family: str
    location: float
    scale: float
    shapes: tuple[float, ...]
    loglik: float
    observations: int

    @property
    def parameters(self) -> int:
        """How many were fitted: the location, the scale and the shapes."""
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
    batches = min(stocks, math.ceil(days * stocks / BATCH_CELLS))
    fits = []
    for batch in np.array_split(np.ascontiguousarray(residuals.T), batches):
        by_family = [fit_family(name, batch) for name in FAMILIES]
        fits += [sorted(candidates, key=lambda fit: fit.bic) for candidates in zip(*by_family, strict=True)]
    return fits


def fit_family(name: str, samples: Floats) -> list[Distribution]:
    """One family's fit to each row of `samples`, (stocks, days) with NaN for gaps."""
    family = FAMILIES[name]
    seen = ~np.isnan(samples)
    counts = seen.sum(axis=1)
    centres, units = family.place(samples) if family.place else mean_and_deviation(samples)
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

    # A point is the location and the log of the scale, unless the family places itself, and then the shapes.
    # Each has a range of (start, least, most).
    ranges = list(family.shapes)
    if not family.place:
        location_range = (0.0, -10.0, 10.0)
        log_scale_range = (math.log(family.start_scale), math.log(LEAST_SCALE), 4.0)
        ranges = [location_range, log_scale_range, *ranges]
    starts, lower, upper = (np.tile(column, (len(samples), 1)) for column in np.reshape(ranges, (-1, 3)).T)
    weights = seen / counts[:, None]
    if family.start_shapes:
        starts[:, -len(family.shapes) :] = family.start_shapes(np.where(seen, standard, np.nan))
    if not family.place:
        # One outlier can rule the deviation, and a start that wide can end at a poor peak.
        starts[:, 1] += np.log(np.vecdot(np.abs(standard), weights) / USUAL_MEAN_DEVIATION)
        scales = np.exp(starts[:, 1:2])
        starts[:, 0] = np.vecdot(np.clip(standard, -scales, scales), weights)

    points, values = _maximise(likelihood, weights, np.clip(starts, lower, upper), lower, upper)
    if family.has_cusp:
        # The likelihood then has a peak at every observation, and the search stops at whichever it meets first.
        cusped = np.flatnonzero(family.has_cusp(*points[:, 2:].T))
        for row in cusped:
            location = _best_observation(family, standard[row, seen[row]], points[row])
            points[row, 0] = lower[row, 0] = upper[row, 0] = location
        points[cusped], values[cusped] = _maximise(
            lambda rows, trials: likelihood(cusped[rows], trials),
            weights[cusped],
            points[cusped],
            lower[cusped],
            upper[cusped],
        )
    logliks = counts * (values - np.log(units))
    if not family.place:
        centres = centres + units * points[:, 0]
        units = units * np.exp(points[:, 1])
        points = points[:, 2:]
    shapes = map(tuple, points.tolist())
    fits = zip(centres.tolist(), units.tolist(), shapes, logliks.tolist(), counts.tolist(), strict=True)
    return [Distribution(name, *fit) for fit in fits]


def _best_observation(family: Family, sample: Floats, point: Floats) -> float:
    """The likeliest location among the √n observations nearest to the point's, which span about its standard error."""
    location, log_scale, *shapes = point
    nearest = sample[np.argsort(np.abs(sample - location))[: math.isqrt(sample.size)]]
    log_densities = family.density((sample - nearest[:, None]) / math.exp(log_scale), *shapes)[0]
    return float(nearest[log_densities.sum(axis=1).argmax()])


def _maximise(
    likelihood: Likelihood, weights: Floats, starts: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, Floats]:
    """Each row's best point and its weighted log-likelihood. `weights` is (rows, observations)."""
    rows = np.arange(len(starts))
    densities, scores = likelihood(rows, starts)
    if not scores:
        return starts, np.vecdot(densities, weights)
    # The scores' outer product (Berndt, Hall, Hall and Hausman 1974) is nearly the Hessian when the family is right.
    stacked = np.stack(scores, axis=1)
    hessians = (stacked * weights[:, None]) @ stacked.mT + 1e-10 * np.eye(len(scores))
    searches = begin(starts, hessians, lower, upper, TOLERANCE, LONGEST_STEP)
    for _ in range(MAX_EVALUATIONS):
        counted = weights[rows]
        gradients = np.column_stack([np.vecdot(score, counted) for score in scores])
        rows = rows[advance_each(searches, rows, -np.vecdot(densities, counted), -gradients)]
        if not rows.size:
            break
        densities, scores = likelihood(rows, searches.trial[rows])
    return searches.point, -searches.value
