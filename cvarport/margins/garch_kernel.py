"""The compiled ARMA(1,1)-GARCH(1,1)-t recursion.

    r[t] − μ = φ (r[t−1] − μ) + θ e[t−1] + e[t],   e[t] = √h[t] z[t],   h[t] = ω + α e[t−1]² + β h[t−1]

with z a unit-variance Student t of ν degrees of freedom. `params` is (μ, φ, θ, ω, α, β, ν).
"""

import math

import numpy as np

from cvarport.numerics.arrays import Floats
from cvarport.numerics.kernels import kernel


@kernel
def run_filter(params: Floats, returns: Floats, first_variance: float) -> tuple[Floats, Floats]:
    """The conditional mean and variance of each return, and of the one after the last."""
    mu, phi, theta, omega, alpha, beta = params[0], params[1], params[2], params[3], params[4], params[5]
    mean, variance = np.empty(returns.size + 1), np.empty(returns.size + 1)
    mean[0], variance[0] = mu, first_variance
    for t in range(returns.size):
        error = returns[t] - mean[t]
        mean[t + 1] = mu + phi * (returns[t] - mu) + theta * error
        variance[t + 1] = omega + alpha * error * error + beta * variance[t]
    return mean, variance


@kernel
def _digamma(x: float) -> float:
    shift = 0.0
    while x < 12.0:
        shift -= 1.0 / x
        x += 1.0
    y = 1.0 / (x * x)
    return shift + math.log(x) - 0.5 / x - y * (1 / 12 - y * (1 / 120 - y * (1 / 252 - y / 240)))


@kernel
def log_likelihood(params: Floats, returns: Floats, first_variance: float, gradient: Floats) -> float:
    """The log-likelihood; its exact derivative by each parameter is written to `gradient`."""
    mu, phi, theta, omega, alpha, beta, nu = params[0], params[1], params[2], params[3], params[4], params[5], params[6]
    h, last_deviation, error = first_variance, 0.0, 0.0
    # e_x and h_x are the derivatives of the error and the variance by x; g_x is the likelihood's.
    e_mu = e_phi = e_theta = 0.0
    h_mu = h_phi = h_theta = h_omega = h_alpha = h_beta = 0.0
    g_mu = g_phi = g_theta = g_omega = g_alpha = g_beta = tail_weight = 0.0
    log_h = log_tail = 0.0
    h_product = tail_product = 1.0
    for t in range(returns.size):
        deviation = returns[t] - mu
        e_mu = -1.0 + (phi if t else 0.0) - theta * e_mu
        e_phi = -last_deviation - theta * e_phi
        e_theta = -error - theta * e_theta
        error = deviation - phi * last_deviation - theta * error
        square = error * error
        inverse_h = 1.0 / h
        inverse_spread = 1.0 / ((nu - 2.0) * h + square)
        by_error = -(nu + 1.0) * error * inverse_spread
        by_h = 0.5 * inverse_h * ((nu + 1.0) * square * inverse_spread - 1.0)
        g_mu += by_error * e_mu + by_h * h_mu
        g_phi += by_error * e_phi + by_h * h_phi
        g_theta += by_error * e_theta + by_h * h_theta
        g_omega += by_h * h_omega
        g_alpha += by_h * h_alpha
        g_beta += by_h * h_beta
        tail_weight += square * inverse_spread
        # Logarithms are most of the cost, so each is taken of a product of eight terms.
        h_product *= h
        tail_product *= 1.0 + square * inverse_h * (1.0 / (nu - 2.0))
        if t % 8 == 7 or t == returns.size - 1:
            log_h += math.log(h_product)
            log_tail += math.log(tail_product)
            h_product = tail_product = 1.0
        h_mu = 2.0 * alpha * error * e_mu + beta * h_mu
        h_phi = 2.0 * alpha * error * e_phi + beta * h_phi
        h_theta = 2.0 * alpha * error * e_theta + beta * h_theta
        h_omega = 1.0 + beta * h_omega
        h_alpha = square + beta * h_alpha
        h_beta = h + beta * h_beta
        h = omega + alpha * square + beta * h
        last_deviation = deviation
    constant = math.lgamma((nu + 1.0) / 2) - math.lgamma(nu / 2) - 0.5 * math.log(math.pi * (nu - 2.0))
    constant_by_nu = 0.5 * (_digamma((nu + 1.0) / 2) - _digamma(nu / 2) - 1.0 / (nu - 2.0))
    gradient[0], gradient[1], gradient[2] = g_mu, g_phi, g_theta
    gradient[3], gradient[4], gradient[5] = g_omega, g_alpha, g_beta
    gradient[6] = returns.size * constant_by_nu - 0.5 * log_tail + 0.5 * (nu + 1.0) / (nu - 2.0) * tail_weight
    return float(returns.size * constant - 0.5 * log_h - 0.5 * (nu + 1.0) * log_tail)
