"""The likelihood of a Student-t copula. Each day counts with the stocks that were observed on it."""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import lapack

from cvarport.dependence.gap_kernel import fill_gaps, find_gaps
from cvarport.dependence.t_quantiles import QuantileGrid, scale_scores
from cvarport.numerics.arrays import Floats

# With gaps the plain likelihood can be unbounded. One imaginary day of independence keeps R regular.
INDEPENDENT_DAYS = 1.0
# Gaps also hide whole directions of R, along which a search would slowly fit noise. So for each stock that an average
# day lacks, this many imaginary days have the pairwise correlation. Both numbers are judgements.
PAIRWISE_DAYS_PER_GAP = 4.0


class Evaluation(NamedTuple):
    """The likelihood at one R and ν. `value` has the prior too, and the slopes are its derivatives by R and 1/ν."""

    loglik: float
    value: float
    by_correlation: Floats
    by_tail: float


class Likelihood:
    """The likelihood of normal `scores`, (days, stocks) with NaN for gaps, under day `weights` that average one.

    The prior leans to their `pairwise` correlation.
    """

    def __init__(self, scores: Floats, weights: Floats, pairwise: Floats) -> None:
        missing = np.isnan(scores)
        self.gaps = find_gaps(missing)
        self.weights = weights
        self.counts = scores.shape[1] - missing.sum(axis=1)
        self.pairwise_days = PAIRWISE_DAYS_PER_GAP * np.average(missing.sum(axis=1), weights=weights)
        self.prior_days = INDEPENDENT_DAYS + self.pairwise_days
        self.prior_scatter = INDEPENDENT_DAYS * np.eye(len(pairwise)) + self.pairwise_days * pairwise
        self.sizes, size_of_day = np.unique(self.counts, return_inverse=True)
        self.size_weights = np.bincount(size_of_day, weights)
        self.scores = np.ascontiguousarray(np.where(missing, 0.0, scores))
        self.grid = QuantileGrid(self.scores, weights)
        self._quantiles = np.empty(scores.shape)
        self._pulled = np.empty(scores.shape)

    def evaluate(self, correlation: Floats, nu: float) -> Evaluation | None:
        """The likelihood and its derivatives, or None if the correlation is not positive definite."""
        inverted = _invert(correlation)
        if inverted is None:
            return None
        precision, log_determinant = inverted
        days = len(self.scores)
        grid = self.grid.at(nu)
        x = self._quantiles
        scale_scores(self.scores.ravel(), grid.ratio, x.ravel())
        pulled = np.matmul(x, precision, out=self._pulled)
        # Each gap takes its conditional mean, which leaves the distance of the observed stocks unchanged.
        spread = self.prior_scatter.copy()
        gap_determinants = fill_gaps(self.gaps, precision, self.weights, x, pulled, spread)
        distance = np.einsum("ij,ij->i", pulled, x)

        joint = self.weights * np.log1p(distance / nu)
        weight = self.weights * (nu + self.counts) / (nu + distance)
        # A copula's density is the joint t's over its margins'. The gaps reduce each day's R to the stocks seen.
        determinants = days * log_determinant + gap_determinants
        kernels = (nu + self.counts) @ joint - (nu + 1) * grid.log_tails
        loglik = self._constant(special.gammaln, nu) - 0.5 * (determinants + kernels)
        prior = -0.5 * (self.prior_days * log_determinant + np.vdot(precision, self.prior_scatter))

        scale_scores(self.scores.ravel(), grid.ratio_slope, x.ravel())
        # 1/ν acts on the constants and exponents, inside the logarithms, and through the quantiles themselves.
        by_tail = (
            -0.5 * nu**2 * (self._constant(special.digamma, nu) - joint.sum() + grid.log_tails)
            + 0.5 * ((nu + 1) * grid.log_tails_slope - nu * (weight @ distance))
            - weight @ np.einsum("ij,ij->i", pulled, x)
        )
        by_correlation = self._by_correlation(precision, pulled, weight, spread)
        return Evaluation(float(loglik), float(loglik + prior), by_correlation, float(by_tail))

    def _by_correlation(self, precision: Floats, pulled: Floats, weight: Floats, spread: Floats) -> Floats:
        """The derivative by R. `pulled` has the quantiles times the precision, and is overwritten.

        `weight` is each day's in the scatter of the quantiles, to which the gaps and the prior add `spread`.
        """
        pulled *= np.sqrt(weight)[:, None]
        slope = pulled.T @ pulled
        slope += precision @ spread @ precision
        slope -= (len(self.scores) + self.prior_days) * precision
        slope /= 2
        return slope

    def _constant(self, function: np.ufunc, nu: float) -> float:
        """The densities' gamma terms, summed over the days. With digamma for `function`, twice their slope by ν."""
        terms = function((nu + self.sizes) / 2) + (self.sizes - 1) * function(nu / 2)
        return float(self.size_weights @ (terms - self.sizes * function((nu + 1) / 2)))


def _invert(correlation: Floats) -> tuple[Floats, float] | None:
    """The correlation's inverse and the log of its determinant, or None if it is not positive definite."""
    factor, failed = lapack.dpotrf(correlation.T)
    if failed:
        return None
    log_determinant = 2 * np.log(factor.diagonal()).sum()
    inverse_factor = lapack.dtrtri(factor, overwrite_c=True)[0]
    return inverse_factor @ inverse_factor.T, log_determinant
