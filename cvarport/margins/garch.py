"""Joint maximum likelihood for one stock's ARMA(1,1)-GARCH(1,1)-t."""

import math
from typing import NamedTuple

import numpy as np

from cvarport.errors import NumericalError
from cvarport.margins.garch_kernel import log_likelihood, run_filter
from cvarport.numerics.arrays import Floats
from cvarport.numerics.kernels import kernel, part
from cvarport.numerics.quasi_newton import LIKELIHOOD_TOLERANCE, MAX_EVALUATIONS, Searches, advance, begin

# α + β, and the sizes of φ and θ, stay just under one, so that the filter is stationary and invertible.
MAX_PERSISTENCE = 0.9999
MAX_ROOT = 0.99
# By here the t is all but normal.
MAX_NU = 200.0
# φ = −θ is white noise whatever φ is, and that ridge has optima at its middle, near both ends and at them.
RIDGE_STARTS = (0.0, 0.9, -0.9, 0.98, -0.98)
# Typical standard errors of the search coordinates, times √n, give the first guess at the Hessian.
_FIRST_HESSIAN = np.diag(np.array([1.0, 11.0, 11.0, 8.0, 0.4, 0.6, 1.0]) ** -2)
# The best start is finished closely, so that rounding in the prices does not show in the orders.
FINAL_TOLERANCE = 1e-14


class GarchFit(NamedTuple):
    """One stock's fit. The first seven fields are the parameters of `garch_kernel`, in the units of the returns."""

    mu: float
    ar: float
    ma: float
    omega: float
    alpha: float
    beta: float
    nu: float
    first_variance: float
    loglik: float

    def filter(self, returns: Floats) -> tuple[Floats, Floats]:
        """The conditional mean and variance of each return, and of the one after the last."""
        return run_filter(np.array(self[:7]), np.array(returns, dtype=float), self.first_variance)


@part
def _parameters(search: Floats) -> Floats:
    """The model's parameters at a point of the search.

    The search runs over (μ, φ, θ, log ω, α + β, α / (α + β), 1 / ν), where stationarity is a box.
    """
    params = search.copy()
    params[3] = math.exp(search[3])
    params[4] = search[4] * search[5]
    params[5] = search[4] * (1.0 - search[5])
    params[6] = 1.0 / search[6]
    return params


@part
def _objective(search: Floats, returns: Floats) -> tuple[float, Floats]:
    """Minus the average log-likelihood, and its gradient."""
    slope = np.empty(7)
    params = _parameters(search)
    value = log_likelihood(params, returns, 1.0, slope)
    gradient = slope.copy()
    gradient[3] = slope[3] * params[3]
    gradient[4] = slope[4] * search[5] + slope[5] * (1.0 - search[5])
    gradient[5] = (slope[4] - slope[5]) * search[4]
    gradient[6] = -slope[6] * params[6] * params[6]
    for k in range(7):
        gradient[k] /= -returns.size
    return -value / returns.size, gradient


@kernel
def _descend(searches: Searches, returns: Floats) -> None:
    """Take each search to the nearest minimum of `_objective`."""
    for row in range(searches.value.size):
        for _ in range(MAX_EVALUATIONS):
            value, gradient = _objective(searches.trial[row], returns)
            if not advance(searches, row, value, gradient):
                break


class _Minimum(NamedTuple):
    """Where a descent ended, with the `_objective` and the guess at its Hessian there."""

    value: float
    point: Floats
    hessian: Floats


class _GarchSearch:
    """The search of the likelihood of `standard` returns, which have unit variance.

    Points are in the coordinates of `_parameters`: 1:3 are the ARMA terms, 3:6 the variance's, and the last the tail.
    """

    def __init__(self, standard: Floats, min_nu: float) -> None:
        self._standard = standard
        self._lower = np.array([-1.0, -MAX_ROOT, -MAX_ROOT, math.log(1e-6), 0.0, 0.0, 1 / MAX_NU])
        self._upper = np.array([1.0, MAX_ROOT, MAX_ROOT, math.log(10.0), MAX_PERSISTENCE, 1.0, 1 / min_nu])
        self._usual = np.array([0.0, 0.0, 0.0, math.log(0.04), 0.96, 0.08, 1 / max(6.0, min_nu)])

    def minimum_near(self, start: Floats, hessian: Floats, tolerance: float) -> _Minimum:
        search = begin(start[None], hessian[None], self._lower[None], self._upper[None], tolerance)
        _descend(search, self._standard)
        return _Minimum(float(search.value[0]), search.point[0], search.hessian[0])

    def best_of_starts(self) -> _Minimum:
        """The least of the minima from each of the `RIDGE_STARTS`, and from one more with a fresh variance."""
        best = _Minimum(math.inf, self._usual, _FIRST_HESSIAN)
        for ridge in (*RIDGE_STARTS, None):
            start = best.point.copy()
            hessian = _FIRST_HESSIAN.copy()
            if ridge is None:
                # The variance can have two optima as well, so it starts afresh under the best mean.
                start[3:6] = self._usual[3:6]
            else:
                # Its parameters barely change along the ridge, so what is known of them is kept.
                start[1:3] = ridge, -ridge
                hessian[3:, 3:] = best.hessian[3:, 3:]
            hessian[1:3, 1:3] += 1 / (1 - start[2] ** 2)  # the curvature across the ridge
            minimum = self.minimum_near(start, hessian, LIKELIHOOD_TOLERANCE)
            if minimum.value < best.value:
                best = minimum
        return best


def fit_garch(returns: Floats, min_nu: float = 4.0) -> GarchFit:
    """The best fit, from several starts, to one stock's returns in any unit and without gaps.

    The recursion starts from the sample variance.
    """
    scale = float(np.std(returns))
    if not scale > 0:
        raise NumericalError("its returns do not vary")
    search = _GarchSearch(np.array(returns) / scale, min_nu)
    best = search.best_of_starts()
    if not math.isfinite(best.value):
        raise NumericalError("its likelihood has no maximum")
    best = search.minimum_near(best.point, best.hessian, FINAL_TOLERANCE)
    mu, ar, ma, omega, alpha, beta, nu = _parameters(best.point).tolist()
    loglik = -returns.size * (best.value + math.log(scale))
    return GarchFit(mu * scale, ar, ma, omega * scale**2, alpha, beta, nu, scale**2, loglik)
