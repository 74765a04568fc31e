"""Maximum-likelihood fits of the candidate families."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvarport.margins.families import FAMILIES, Family, mean_and_deviation
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.numerics.quasi_newton import LIKELIHOOD_TOLERANCE, MAX_EVALUATIONS, advance_each, begin

# The search's bounds, in deviations of the sample, are judgements. Without the first, tied returns would let a peaked
# family shrink its scale to nothing for an unbounded likelihood.
LEAST_SCALE = 0.05
MOST_LOG_SCALE = 4.0
FURTHEST_LOCATION = 10.0
# The mean absolute value of unit-variance residuals, for which the families' `start_scale` is meant. A normal's is
# 0.80.
USUAL_MEAN_DEVIATION = 0.73
# Stocks are fitted in batches of about this many residuals, which stay in the processor's cache.
BATCH_CELLS = 40_000
# No step of a search moves a parameter by more than this.
LONGEST_STEP = 1.0
# Added to the diagonal of the first guess at a Hessian, so that it is never singular.
HESSIAN_RIDGE = 1e-10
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
    place = family.place or mean_and_deviation
    centres, units = place(samples)
    # A gap has no weight, and a value that is inside every family's support.
    standard = np.where(seen, (samples - centres[:, None]) / units[:, None], 0.5)
    points, values = _FamilySearch(family, standard, seen, weights=seen / counts[:, None]).solve()
    logliks = counts * (values - np.log(units))
    if not family.place:
        centres = centres + units * points[:, 0]
        units = units * np.exp(points[:, 1])
        points = points[:, 2:]
    shapes = map(tuple, points.tolist())
    fits = zip(centres.tolist(), units.tolist(), shapes, logliks.tolist(), counts.tolist(), strict=True)
    return [Distribution(name, *fit) for fit in fits]


@dataclass(frozen=True, eq=False)
class _FamilySearch:
    """The search for one family's fit to each row of the `standard` samples. All three arrays are (stocks, days).

    A point is the location and the log of the scale, unless the family places itself, and then the shapes.
    """

    family: Family
    standard: Floats
    seen: Mask
    weights: Floats

    def solve(self) -> tuple[Floats, Floats]:
        """Each row's best point, and its average log-likelihood."""
        starts, lower, upper = self._starts_and_bounds()
        points, values = _maximise(self._likelihood, self.weights, starts, lower, upper)
        if self.family.has_cusp:
            cusped = np.flatnonzero(self.family.has_cusp(*points[:, 2:].T))
            points[cusped], values[cusped] = self._solve_at_cusps(cusped, points[cusped], lower[cusped], upper[cusped])
        return points, values

    def _likelihood(self, rows: Ints, points: Floats) -> tuple[Floats, Sequence[Floats]]:
        if self.family.place:
            log_density, _, by_shapes = self.family.density(self.standard[rows], *points.T[..., None])
            return log_density, by_shapes
        location, log_scale, *shapes = points.T[..., None]
        shrink = np.exp(-log_scale)
        z = (self.standard[rows] - location) * shrink
        log_density, slope, by_shapes = self.family.density(z, *shapes)
        return log_density - log_scale, (-shrink * slope, -1 - slope * z, *by_shapes)

    def _starts_and_bounds(self) -> tuple[Floats, Floats, Floats]:
        """Each row's first point, and its lower and upper bounds. Each is (stocks, parameters)."""
        family, standard = self.family, self.standard
        # Each parameter has a range of (start, least, most).
        ranges = list(family.shapes)
        if not family.place:
            location_range = (0.0, -FURTHEST_LOCATION, FURTHEST_LOCATION)
            log_scale_range = (math.log(family.start_scale), math.log(LEAST_SCALE), MOST_LOG_SCALE)
            ranges = [location_range, log_scale_range, *ranges]
        starts, lower, upper = (np.tile(column, (len(standard), 1)) for column in np.reshape(ranges, (-1, 3)).T)
        if family.start_shapes:
            starts[:, -len(family.shapes) :] = family.start_shapes(np.where(self.seen, standard, np.nan))
        if not family.place:
            # One outlier can rule the deviation, and a start that wide can end at a poor peak.
            starts[:, 1] += np.log(np.vecdot(np.abs(standard), self.weights) / USUAL_MEAN_DEVIATION)
            scales = np.exp(starts[:, 1:2])
            starts[:, 0] = np.vecdot(np.clip(standard, -scales, scales), self.weights)
        return np.clip(starts, lower, upper), lower, upper

    def _solve_at_cusps(self, cusped: Ints, points: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Search the `cusped` rows again from their `points`, with each location fixed at its best observation.

        Their likelihood has a peak at every observation, and the first search stopped at whichever it met first.
        """
        for place, row in enumerate(cusped):
            location = _best_observation(self.family, self.standard[row, self.seen[row]], points[place])
            points[place, 0] = lower[place, 0] = upper[place, 0] = location

        def likelihood(rows: Ints, trials: Floats) -> tuple[Floats, Sequence[Floats]]:
            return self._likelihood(cusped[rows], trials)

        return _maximise(likelihood, self.weights[cusped], points, lower, upper)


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
    hessians = (stacked * weights[:, None]) @ stacked.mT + HESSIAN_RIDGE * np.eye(len(scores))
    searches = begin(starts, hessians, lower, upper, LIKELIHOOD_TOLERANCE, LONGEST_STEP)
    for _ in range(MAX_EVALUATIONS):
        counted = weights[rows]
        gradients = np.column_stack([np.vecdot(score, counted) for score in scores])
        rows = rows[advance_each(searches, rows, -np.vecdot(densities, counted), -gradients)]
        if not rows.size:
            break
        densities, scores = likelihood(rows, searches.trial[rows])
    return searches.point, -searches.value
