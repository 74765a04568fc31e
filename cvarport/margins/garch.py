"""Joint maximum likelihood for one stock's ARMA(1,1)-GARCH(1,1)-t."""

import math
from typing import NamedTuple

import numpy as np

from cvarport.errors import NumericalError
from cvarport.margins.garch_kernel import log_likelihood, run_filter
from cvarport.numerics.arrays import Floats
from cvarport.numerics.kernels import kernel, part
from cvarport.numerics.quasi_newton import MAX_EVALUATIONS, Searches, advance, begin

# α + β, and the sizes of φ and θ, stay just under one, so that the filter is stationary and invertible.
MAX_PERSISTENCE = 0.9999
MAX_ROOT = 0.99
# By here the t is all but normal.
MAX_NU = 200.0
# φ = −θ is white noise whatever φ is, and that ridge has optima at its middle, near both ends and at them.
RIDGE_STARTS = (0.0, 0.9, -0.9, 0.98, -0.98)
# Typical standard errors of the search coordinates, times √n, give the first guess at the Hessian.
_FIRST_HESSIAN = np.diag(np.array([1.0, 11.0, 11.0, 8.0, 0.4, 0.6, 1.0]) ** -2)
TOLERANCE = 1e-9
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


def fit_garch(returns: Floats, min_nu: float = 4.0) -> GarchFit:
    """The best fit, from several starts, to one stock's returns in any unit and without gaps.

    The recursion starts from the sample variance.
    """
    scale = float(np.std(returns))
    if not scale > 0:
        raise NumericalError("its returns do not vary")
    standard = np.array(returns) / scale
    # In the coordinates of `_parameters`: 1:3 are the ARMA terms, 3:6 the variance's, and the last is the tail.
    lower = np.array([-1.0, -MAX_ROOT, -MAX_ROOT, math.log(1e-6), 0.0, 0.0, 1 / MAX_NU])
    upper = np.array([1.0, MAX_ROOT, MAX_ROOT, math.log(10.0), MAX_PERSISTENCE, 1.0, 1 / min_nu])
    usual = np.array([0.0, 0.0, 0.0, math.log(0.04), 0.96, 0.08, 1 / max(6.0, min_nu)])

    def minimum_near(start: Floats, hessian: Floats, tolerance: float) -> tuple[float, Floats, Floats]:
        search = begin(start[None], hessian[None], lower[None], upper[None], tolerance)
        _descend(search, standard)
        return float(search.value[0]), search.point[0], search.hessian[0]

    best = usual
    best_hessian = _FIRST_HESSIAN
    least = math.inf
    for ridge in (*RIDGE_STARTS, None):
        start = best.copy()
        hessian = _FIRST_HESSIAN.copy()
        if ridge is None:
            # The variance can have two optima as well, so it starts afresh under the best mean.
            start[3:6] = usual[3:6]
        else:
            # Its parameters barely change along the ridge, so what is known of them is kept.
            start[1:3] = ridge, -ridge
            hessian[3:, 3:] = best_hessian[3:, 3:]
        hessian[1:3, 1:3] += 1 / (1 - start[2] ** 2)  # the curvature across the ridge
        value, point, hessian = minimum_near(start, hessian, TOLERANCE)
        if value < least:
            least = value
            best = point
            best_hessian = hessian
    if not math.isfinite(least):
        raise NumericalError("its likelihood has no maximum")
    least, best, _ = minimum_near(best, best_hessian, FINAL_TOLERANCE)
    mu, ar, ma, omega, alpha, beta, nu = _parameters(best).tolist()
    loglik = -returns.size * (least + math.log(scale))
    return GarchFit(mu * scale, ar, ma, omega * scale**2, alpha, beta, nu, scale**2, loglik)
