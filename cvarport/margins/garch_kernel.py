"""The compiled ARMA(1,1)-GARCH(1,1)-t recursion.

    r[t] − μ = φ (r[t−1] − μ) + θ e[t−1] + e[t],   e[t] = √h[t] z[t],   h[t] = ω + α e[t−1]² + β h[t−1]

with z a unit-variance Student t of ν degrees of freedom. `params` is (μ, φ, θ, ω, α, β, ν).
"""

import math

import numpy as np

from cvarport.numerics.arrays import Floats
from cvarport.numerics.kernels import kernel, part


@kernel
def run_filter(params: Floats, returns: Floats, first_variance: float) -> tuple[Floats, Floats]:
    """The conditional mean and variance of each of the `returns`, (days,), and of the one after the last."""
    mu, phi, theta, omega, alpha, beta, _ = params
    mean = np.empty(returns.size + 1)
    variance = np.empty(returns.size + 1)
    mean[0] = next_mean = mu
    variance[0] = next_variance = first_variance
    for t in range(returns.size):
        error = returns[t] - next_mean
        # Ordered so that each day waits on the last for only one product and one sum.
        next_mean = mu + phi * (returns[t] - mu) + theta * returns[t] - theta * next_mean
        next_variance = omega + alpha * error * error + beta * next_variance
        mean[t + 1] = next_mean
        variance[t + 1] = next_variance
    return mean, variance


@part
def _digamma(x: float) -> float:
    """The derivative of log Γ, by its asymptotic series, as numba cannot call scipy's."""
    shift = 0.0
    while x < 12.0:
        shift -= 1.0 / x
        x += 1.0
    y = 1.0 / (x * x)
    return shift + math.log(x) - 0.5 / x - y * (1 / 12 - y * (1 / 120 - y * (1 / 252 - y / 240)))


@kernel
def log_likelihood(params: Floats, returns: Floats, first_variance: float, gradient: Floats) -> float:
    """The log-likelihood; its exact derivative by each parameter is written to `gradient`.

    The derivatives run backwards through the filter, which takes two recursions where forwards would take nine.
    """
    mu, phi, theta, _, alpha, beta, nu = params
    mean, variance = run_filter(params, returns, first_variance)
    # The likelihood's derivatives by the next day's error and variance, through that day and all later ones.
    by_error = 0.0
    by_variance = 0.0
    error_sum = 0.0
    by_phi = 0.0
    by_theta = 0.0
    by_omega = 0.0
    by_alpha = 0.0
    by_beta = 0.0
    tail_shares = 0.0
    # Logarithms would be most of the cost, so they are taken of long products.
    variances = 1.0
    spreads = 1.0
    log_variances = 0.0
    log_spreads = 0.0
    for back in range(returns.size):
        t = np.uint64(returns.size - 1 - back)
        error = returns[t] - mean[t]
        square = error * error
        by_phi -= by_error * (returns[t] - mu)
        by_theta -= by_error * error
        by_omega += by_variance
        by_alpha += by_variance * square
        by_beta += by_variance * variance[t]
        spread = variance[t] + square * (1.0 / (nu - 2.0))
        inverse = 1.0 / (spread * variance[t])
        pull = (nu + 1.0) / (nu - 2.0) * error * variance[t] * inverse
        by_error = 2.0 * alpha * error * by_variance - pull - theta * by_error
        by_variance = (0.5 * nu / (nu - 2.0) * square - 0.5 * variance[t]) * inverse + beta * by_variance
        error_sum += by_error
        tail_shares += pull * error
        variances *= variance[t]
        spreads *= spread
        if variances < 1e-150 or spreads > 1e150:
            log_variances += math.log(variances)
            log_spreads += math.log(spreads)
            variances = 1.0
            spreads = 1.0
    log_variances += math.log(variances)
    log_tails = log_spreads + math.log(spreads) - log_variances
    constant = math.lgamma((nu + 1.0) / 2) - math.lgamma(nu / 2) - 0.5 * math.log(math.pi * (nu - 2.0))
    constant_by_nu = 0.5 * (_digamma((nu + 1.0) / 2) - _digamma(nu / 2) - 1.0 / (nu - 2.0))
    gradient[0] = phi * (error_sum - by_error) - error_sum
    gradient[1] = by_phi
    gradient[2] = by_theta
    gradient[3] = by_omega
    gradient[4] = by_alpha
    gradient[5] = by_beta
    gradient[6] = returns.size * constant_by_nu - 0.5 * log_tails + 0.5 * tail_shares / (nu - 2.0)
    return float(returns.size * constant - 0.5 * log_variances - 0.5 * (nu + 1.0) * log_tails)
