"""Joint maximum likelihood for one stock's ARMA(1,1)-GARCH(1,1)-t."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize

from cvarport.errors import NumericalError
from cvarport.margins.garch_kernel import log_likelihood, run_filter
from cvarport.numerics.arrays import Floats
from cvarport.numerics.kernels import kernel

MAX_PERSISTENCE = 0.9999
MAX_ROOT = 0.99
MAX_NU = 200.0
# φ = −θ is white noise whatever φ is, and that ridge has optima at its middle and near both ends.
RIDGE_STARTS = (0.0, 0.9, -0.9)
# Typical standard errors of the search coordinates, times √n. Dividing by them makes the problem nearly round.
_STEP = np.array([1.0, 1.0, 8.0, 8.0, 0.4, 0.6, 1.0])


class GarchFit(NamedTuple):
    """The first seven fields are the parameters of `garch_kernel`, in the units of the returns."""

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


@kernel
def _parameters(search: Floats) -> Floats:
    """The search runs over (μ, φ + θ, θ, log ω, α + β, α / (α + β), 1 / ν), where stationarity is a box."""
    params = np.empty(7)
    params[0], params[2], params[3], params[6] = search[0], search[2], math.exp(search[3]), 1.0 / search[6]
    params[1] = min(max(search[1] - search[2], -MAX_ROOT), MAX_ROOT)
    params[4], params[5] = search[4] * search[5], search[4] * (1.0 - search[5])
    return params


@kernel
def _objective(scaled: Floats, returns: Floats) -> tuple[float, Floats]:
    search, slope, gradient = np.empty(7), np.empty(7), np.empty(7)
    for k in range(7):
        search[k] = scaled[k] * _STEP[k]
    params = _parameters(search)
    value = log_likelihood(params, returns, 1.0, slope)
    by_ar = slope[1] if abs(params[1]) < MAX_ROOT else 0.0
    gradient[0], gradient[1], gradient[2] = slope[0], by_ar, slope[2] - by_ar
    gradient[3] = slope[3] * params[3]
    gradient[4] = slope[4] * search[5] + slope[5] * (1.0 - search[5])
    gradient[5] = (slope[4] - slope[5]) * search[4]
    gradient[6] = -slope[6] * params[6] * params[6]
    for k in range(7):
        gradient[k] *= -_STEP[k] / returns.size
    return -value / returns.size, gradient


def fit_garch(returns: Floats, min_nu: float = 4.0) -> GarchFit:
    """Fit to returns in any unit, without gaps. The recursion starts from the sample variance."""
    scale = float(np.std(returns))
    if not scale > 0:
        raise NumericalError("its returns do not vary")
    standard = np.array(returns) / scale
    lower = np.array([-1.0, -1.0, -MAX_ROOT, math.log(1e-6), 0.0, 0.0, 1 / MAX_NU])
    upper = np.array([1.0, 1.0, MAX_ROOT, math.log(10.0), MAX_PERSISTENCE, 1.0, 1 / min_nu])
    bounds = optimize.Bounds(lower / _STEP, upper / _STEP)
    start = np.array([0.0, 0.0, 0.0, math.log(0.04), 0.96, 0.08, 1 / max(6.0, min_nu)]) / _STEP
    best = None
    for ridge in RIDGE_STARTS:
        start = start.copy() if best is None else best.x.copy()
        start[1:3] = 0.0, -ridge / _STEP[2]
        found = optimize.minimize(
            _objective, start, (standard,), "SLSQP", jac=True, bounds=bounds, options={"ftol": 1e-9, "maxiter": 200}
        )
        if np.isfinite(found.fun) and (best is None or found.fun < best.fun):
            best = found
    if best is None:
        raise NumericalError("its likelihood has no maximum")
    mu, ar, ma, omega, alpha, beta, nu = map(float, _parameters(np.clip(best.x * _STEP, lower, upper)))
    loglik = -returns.size * (float(best.fun) + math.log(scale))
    return GarchFit(mu * scale, ar, ma, omega * scale**2, alpha, beta, nu, scale**2, loglik)
