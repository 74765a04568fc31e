"""The ten candidate distributions of a stock's residuals, each in standard form (location 0, scale 1)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from cvarport.numerics.arrays import Floats, Mask

# The log density at z, (samples, observations), and its derivatives by z and by each shape, which is (samples, 1).
Density = tuple[Floats, Floats, tuple[Floats, ...]]
# The location and scale of each row of samples, which have NaN for gaps.
Place = tuple[Floats, Floats]
# A beta's support runs this share of the data's range past each end. It is a judgement: see `_padded_range`.
BETA_MARGIN = 0.05


@dataclass(frozen=True)
class Family:
    """A kind of distribution, and how to fit it.

    `density` is for fitting, with derivatives. `law` has the ``cdf``, ``ppf`` and ``pdf``, as in scipy.stats.

    `shapes` holds (start, least, most) for each shape parameter, and `law_shapes` turns them into the law's own.
    `place` gives the location and scale from the data, for a family whose likelihood is not smooth in them.
    `start_shapes` gives each row a start of its own, from its standardised samples.
    `has_cusp` says, from each row's shapes, whether its density comes to a point at the location.
    """

    density: Callable[..., Density]
    law: Any
    shapes: tuple[tuple[float, float, float], ...] = ()
    place: Callable[[Floats], Place] | None = None
    start_scale: float = 1.0
    start_shapes: Callable[[Floats], Floats] | None = None
    has_cusp: Callable[..., Mask] | None = None
    law_shapes: Callable[..., tuple[float, ...]] = lambda *shapes: shapes


def _normal(z: Floats) -> Density:
    return -0.5 * (z * z + math.log(2 * math.pi)), -z, ()


def _logistic(z: Floats) -> Density:
    size = np.abs(z)
    lift = 1 + np.exp(-size)
    return -size - 2 * np.log(lift), np.copysign(2 / lift - 1, -z), ()


def _cauchy(z: Floats) -> Density:
    spread = 1 + z * z
    return -np.log(math.pi * spread), -2 * z / spread, ()


def _student(z: Floats, tail: Floats) -> Density:
    """`tail` is 1/ν, in which the likelihood is nearly quadratic."""
    nu = 1 / tail
    spread = 1 + z * z * tail
    log_spread = np.log(spread)
    inverse = 1 / spread
    constant = -special.betaln(nu / 2, 0.5) - 0.5 * np.log(nu)
    by_nu = special.digamma((nu + 1) / 2) - special.digamma(nu / 2) + 1 - log_spread - (1 + tail) * inverse
    return constant - (nu + 1) / 2 * log_spread, -(1 + tail) * z * inverse, (-0.5 * nu * nu * by_nu,)


def _skew_t(z: Floats, tail: Floats, skew: Floats) -> Density:
    """Hansen's (1994) skewed t, measured from its mode: the halves of a t stretched by 1 − skew and 1 + skew."""
    shrink = 1 / (1 + skew * np.copysign(1.0, z))
    shrunk = z * shrink
    log_density, slope, (by_tail,) = _student(shrunk, tail)
    slope *= shrink
    return log_density, slope, (by_tail, -slope * np.abs(shrunk))


class _SkewT:
    """scipy has no such law, so it is pieced together from scipy's t."""

    @staticmethod
    def pdf(z: Floats, nu: float, skew: float) -> Floats:
        return np.asarray(stats.t.pdf(z / np.where(z < 0, 1 - skew, 1 + skew), nu))

    @staticmethod
    def cdf(z: Floats, nu: float, skew: float) -> Floats:
        stretch = np.where(z < 0, 1 - skew, 1 + skew)
        return np.asarray((1 - skew) / 2 + stretch * (stats.t.cdf(z / stretch, nu) - 0.5))

    @staticmethod
    def ppf(u: Floats, nu: float, skew: float) -> Floats:
        stretch = np.where(u < (1 - skew) / 2, 1 - skew, 1 + skew)
        return np.asarray(stretch * stats.t.ppf(0.5 + (u - (1 - skew) / 2) / stretch, nu))


def _johnson(z: Floats, shift: Floats, gain: Floats) -> Density:
    root = np.sqrt(1 + z * z)
    bent = np.copysign(np.log(np.abs(z) + root), z)  # arcsinh, which numpy takes longer over
    score = shift + gain * bent
    log_density = np.log(gain / math.sqrt(2 * math.pi) / root) - 0.5 * score * score
    return log_density, -(z / root + gain * score) / root, (-score, 1 / gain - score * bent)


def _generalised_error(z: Floats, power: Floats) -> Density:
    z = np.where(z == 0, 1e-12, z)
    log_size = np.log(np.abs(z))
    raised = np.exp(power * log_size)
    by_power = 1 / power + special.digamma(1 / power) / power**2 - raised * log_size
    return np.log(power / 2) - special.gammaln(1 / power) - raised, -power * raised / z, (by_power,)


def _laplace(z: Floats) -> Density:
    return -np.abs(z) - math.log(2), -np.sign(z), ()


def _exponential(z: Floats) -> Density:
    return np.where(z >= 0, -z, -np.inf), -np.ones_like(z), ()


def _beta(z: Floats, log_a: Floats, log_b: Floats) -> Density:
    a = np.exp(log_a)
    b = np.exp(log_b)
    left = np.log(z)
    right = np.log(1 - z)
    both = special.digamma(a + b)
    by_shapes = (a * (left + (both - special.digamma(a))), b * (right + (both - special.digamma(b))))
    return (a - 1) * left + (b - 1) * right - special.betaln(a, b), (a - 1) / z - (b - 1) / (1 - z), by_shapes


def _mean(x: Floats) -> Floats:
    seen = ~np.isnan(x)
    return np.asarray(np.where(seen, x, 0.0).sum(axis=1) / np.count_nonzero(seen, axis=1))


def mean_and_deviation(x: Floats) -> Place:
    """Each row's mean and standard deviation, without its NaNs."""
    mean = _mean(x)
    return mean, np.sqrt(_mean((x - mean[:, None]) ** 2))


def _median_and_deviation(x: Floats) -> Place:
    """The Laplace's maximum-likelihood fit: the median, and the mean distance from it."""
    median = np.nanmedian(x, axis=1)
    return median, _mean(np.abs(x - median[:, None]))


def _padded_range(x: Floats) -> Place:
    """A beta left free to choose its support runs off towards the normal, so it gets the data's range and a margin."""
    least = np.nanmin(x, axis=1)
    width = np.nanmax(x, axis=1) - least
    return least - BETA_MARGIN * width, (1 + 2 * BETA_MARGIN) * width


def _beta_by_moments(z: Floats) -> Floats:
    """The logs of the two shapes that match each row's mean and variance, (samples, 2)."""
    mean, deviation = mean_and_deviation(z)
    total = mean * (1 - mean) / deviation**2 - 1
    return np.log(np.column_stack([mean * total, (1 - mean) * total]))


def _below_minimum(x: Floats) -> Place:
    """The unbiased location: the maximum-likelihood one would give the lowest residual a probability of zero."""
    least = np.nanmin(x, axis=1)
    mean = _mean(x)
    location = least - (mean - least) / (np.count_nonzero(~np.isnan(x), axis=1) - 1)
    return location, mean - location


# The start, least and most of 1/ν. Just above 2, ν still gives a variance, and at 200 the t is all but normal.
_TAIL = (0.2, 1 / 200, 1 / 2.05)
FAMILIES = {
    "normal": Family(_normal, stats.norm, place=mean_and_deviation),
    "student_t": Family(_student, stats.t, (_TAIL,), start_scale=0.75, law_shapes=lambda tail: (1 / tail,)),
    "skew_t": Family(
        _skew_t, _SkewT, (_TAIL, (0.0, -0.9, 0.9)), start_scale=0.75, law_shapes=lambda tail, skew: (1 / tail, skew)
    ),
    "johnson_su": Family(_johnson, stats.johnsonsu, ((0.0, -5.0, 5.0), (1.6, 0.5, 20.0)), start_scale=1.3),
    "generalised_error": Family(
        _generalised_error, stats.gennorm, ((1.3, 0.5, 10.0),), has_cusp=lambda power: power < 1
    ),
    "logistic": Family(_logistic, stats.logistic, start_scale=0.53),
    "laplace": Family(_laplace, stats.laplace, place=_median_and_deviation),
    "cauchy": Family(_cauchy, stats.cauchy, start_scale=0.5),
    "beta": Family(
        _beta,
        stats.beta,
        ((2.7, -3.0, 10.0), (2.7, -3.0, 10.0)),
        place=_padded_range,
        start_shapes=_beta_by_moments,
        law_shapes=lambda log_a, log_b: (math.exp(log_a), math.exp(log_b)),
    ),
    "exponential": Family(_exponential, stats.expon, place=_below_minimum),
}
