"""Maximum likelihood for a Student-t copula, by scipy's L-BFGS in whitened coordinates.

In those, Fisher's information is about the identity, so the search takes about ten steps at any size.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from cvarport.dependence.t_likelihood import Evaluation, Likelihood
from cvarport.errors import NumericalError
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import MIN_COMMON_ROWS, gap_correlation

# Just above 2 the t still has a variance, and at 200 it is all but Gaussian.
NU_RANGE = (2.1, 200.0)
# The search starts at this ν, and at this share of the pairwise correlations, which keeps R clear of singular.
FIRST_NU = 20.0
FIRST_SHARE = 0.99
# The steps of each search. The information changes most over the first step, so it is worked out afresh after that.
SEARCH_STEPS = (1, *[20] * 15)
# The fit ends when the squared gradient, which is twice the gain left, is below this share of the log-likelihood.
GRADIENT_TOLERANCE = 1e-8
# If no step gains, rounding has ended the search, and this share will do.
STALLED_TOLERANCE = 1e-5
# The sine below is flat at the ends of ν's range, where the angle's scale would have no limit without this floor.
LEAST_COSINE = 0.1
# scipy is slow to take bounds on so many variables, so 1/ν is kept in range as the sine of an angle.
_MIDDLE_TAIL = (1 / NU_RANGE[0] + 1 / NU_RANGE[1]) / 2
_TAIL_RADIUS = (1 / NU_RANGE[0] - 1 / NU_RANGE[1]) / 2


class TCopulaFit(NamedTuple):
    """The fitted R and ν, and their log-likelihood without the prior."""

    correlation: Floats
    nu: float
    loglik: float


class _Point(NamedTuple):
    """A point of the search: R, the angle that gives ν, and the likelihood there."""

    correlation: Floats
    angle: float
    evaluation: Evaluation


def _nu(angle: float) -> float:
    return 1 / (_MIDDLE_TAIL + _TAIL_RADIUS * math.sin(angle))


class _Whitening:
    """Coordinates about an `origin`: the lower triangle of a symmetric A, and then one for the angle.

    R moves by C A C' − W D W. Here W = C C' is R widened for what gaps hide, and the diagonal D keeps R's own diagonal.
    """

    def __init__(self, origin: _Point, share_seen: Floats) -> None:
        self.origin = origin
        # Given the better-observed stocks, each one is known only as well as its own days allow.
        order = np.argsort(-share_seen, kind="stable")
        root = np.linalg.cholesky(origin.correlation[order][:, order]) / np.sqrt(share_seen[order])
        self.root = root[np.argsort(order)]
        self.widened = self.root @ self.root.T
        self.to_diagonal = np.linalg.inv(self.widened**2)
        self.triangle = np.tri(share_seen.size, dtype=bool)
        # An entry on the diagonal stands in A once, and the others twice.
        self.entry_scales = np.where(np.eye(share_seen.size), math.sqrt(0.5), 1.0)[self.triangle]

        # Roughly, a day has information on 1/ν in its scale, as far as its stocks reveal that, and in their shapes.
        stocks = share_seen.sum()
        tail_information = 0.5 / (1 / _nu(origin.angle) + 1 / stocks) ** 2 + 2 * stocks
        steepness = _TAIL_RADIUS * max(abs(math.cos(origin.angle)), LEAST_COSINE)
        self.angle_scale = 1 / (steepness * math.sqrt(tail_information))

    def parameters(self, coordinates: Floats) -> tuple[Floats, float]:
        """R and the angle."""
        half = np.zeros(self.triangle.shape)
        half[self.triangle] = coordinates[:-1] * self.entry_scales
        move = self.root @ (half + half.T) @ self.root.T
        move -= (self.widened * (self.to_diagonal @ move.diagonal())) @ self.widened
        correlation = self.origin.correlation + (move + move.T) / 2
        np.fill_diagonal(correlation, 1.0)
        return correlation, self.origin.angle + self.angle_scale * coordinates[-1]

    def gradient(self, point: _Point) -> Floats:
        by_move = point.evaluation.by_correlation
        by_diagonal = self.to_diagonal @ np.vecdot(self.widened @ by_move, self.widened)
        by_half = 2 * self.root.T @ (by_move - np.diag(by_diagonal)) @ self.root
        by_angle = point.evaluation.by_tail * _TAIL_RADIUS * math.cos(point.angle)
        return np.append(by_half[self.triangle] * self.entry_scales, by_angle * self.angle_scale)


def _climb(likelihood: Likelihood, whitening: _Whitening, steps: int) -> tuple[_Point, float]:
    """The best point within so many steps of the origin, and its squared gradient as a share of the log-likelihood."""
    best = origin = whitening.origin
    best_gradient = first_gradient = whitening.gradient(origin)
    days = len(likelihood.scores)
    # scipy's first step has a length of one, so the units make that Fisher's scoring step, with a slope of one.
    slope = float(np.linalg.norm(first_gradient))
    length = slope / days

    def misfit(x: Floats) -> tuple[float, Floats]:
        nonlocal best, best_gradient
        if not x.any():
            return 0.0, -first_gradient / slope
        correlation, angle = whitening.parameters(length * x)
        evaluation = likelihood.evaluate(correlation, _nu(angle))
        if evaluation is None:  # worse than the origin, so the line search steps back
            return 1.0, np.zeros(x.size)
        point = _Point(correlation, angle, evaluation)
        gradient = whitening.gradient(point)
        if evaluation.value > best.evaluation.value:
            best, best_gradient = point, gradient
        return (origin.evaluation.value - evaluation.value) / (slope * length), -gradient / slope

    def remaining() -> float:
        return float(best_gradient @ best_gradient) / days / max(abs(best.evaluation.value), days)

    def stop_at_top(_: Floats) -> None:
        if remaining() < GRADIENT_TOLERANCE:
            raise StopIteration

    if remaining() >= GRADIENT_TOLERANCE:
        options = {"maxiter": steps, "ftol": 0.0, "gtol": 0.0}
        start = np.zeros(first_gradient.size)
        optimize.minimize(misfit, start, jac=True, method="L-BFGS-B", callback=stop_at_top, options=options)
    return best, remaining()


def fit_t_copula(uniforms: Floats, weights: Floats | None = None) -> TCopulaFit:
    """R and ν together, from pseudo-observations (days, stocks) with NaN for gaps, and each day's weight."""
    has_pair = (~np.isnan(uniforms)).sum(axis=1) > 1
    if not has_pair.any():
        raise NumericalError("no two stocks have a day in common")
    scores = special.ndtri(uniforms[has_pair])
    days = len(scores)
    weights = np.ones(days) if weights is None else weights[has_pair] / weights[has_pair].mean()
    correlation = FIRST_SHARE * gap_correlation(scores, weights)
    np.fill_diagonal(correlation, 1.0)
    likelihood = Likelihood(scores, weights, correlation)
    days_seen = weights @ ~np.isnan(scores) + likelihood.pairwise_days
    share_seen = np.maximum(days_seen, min(MIN_COMMON_ROWS, days)) / days

    evaluation = likelihood.evaluate(correlation, FIRST_NU)
    if evaluation is None:
        raise NumericalError("its correlation matrix is singular")
    point = _Point(correlation, math.asin((1 / FIRST_NU - _MIDDLE_TAIL) / _TAIL_RADIUS), evaluation)
    for steps in SEARCH_STEPS:
        origin = point
        point, remaining = _climb(likelihood, _Whitening(origin, share_seen), steps)
        tolerance = STALLED_TOLERANCE if point is origin else GRADIENT_TOLERANCE
        if remaining < tolerance:
            return TCopulaFit(point.correlation, _nu(point.angle), point.evaluation.loglik)
    raise NumericalError("its likelihood did not converge")
