import numpy as np
import pytest
from arch import arch_model
from scipy import optimize, stats
from support import simulate_garch

from cvarport.margins.garch import fit_garch
from cvarport.margins.garch_kernel import log_likelihood
from cvarport.numerics.quasi_newton import advance_each, begin, least_in_box, update_hessian

TRUE = np.array([0.05, 0.5, -0.3, 0.1, 0.08, 0.87, 6.0])


def plain_loglik(params, returns, variance):
    mu, phi, theta, omega, alpha, beta, nu = params
    mean, errors, variances = mu, [], []
    for value in returns:
        errors.append(value - mean)
        variances.append(variance)
        mean = mu + phi * (value - mu) + theta * errors[-1]
        variance = omega + alpha * errors[-1] ** 2 + beta * variance
    return stats.t.logpdf(errors, nu, scale=np.sqrt(np.array(variances) * (nu - 2) / nu)).sum()


@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_and_its_gradient_match_a_plain_version(seed):
    params, gradient = TRUE * np.random.default_rng(seed).uniform(0.7, 1.05, 7), np.empty(7)
    returns = simulate_garch(TRUE, 301, seed)
    assert log_likelihood(params, returns, 2.0, gradient) == pytest.approx(plain_loglik(params, returns, 2.0))
    numerical = optimize.approx_fprime(params, plain_loglik, 1e-7, returns, 2.0)
    np.testing.assert_allclose(gradient, numerical, rtol=1e-4, atol=1e-3)


def test_known_parameters_are_recovered_in_any_unit():
    returns = simulate_garch(TRUE, 20_000)
    fit, small = fit_garch(returns), fit_garch(returns / 100)
    assert np.all(np.abs(np.array(fit[:7]) - TRUE) < [0.03, 0.06, 0.06, 0.03, 0.015, 0.025, 0.6])
    assert fit.loglik == pytest.approx(plain_loglik(fit[:7], returns, fit.first_variance))
    assert small.filter(returns / 100)[1][-1] * 1e4 == pytest.approx(fit.filter(returns)[1][-1], rel=1e-3)


def test_agreement_with_arch_where_there_is_no_moving_average():
    returns = simulate_garch(TRUE * [1, 0.4, 0, 1, 1, 1, 1], 3000)
    ours, theirs = fit_garch(returns), arch_model(returns, mean="AR", lags=1, dist="t").fit(disp="off")
    assert ours.filter(returns)[1][-1] == pytest.approx(theirs.forecast().residual_variance.iloc[-1, 0], rel=0.02)
    assert ours.nu == pytest.approx(theirs.params["nu"], rel=0.03)


def test_the_floor_on_nu_and_stationarity_hold():
    fit = fit_garch(simulate_garch([0, 0, 0, 0.01, 0.2, 0.799, 2.6], 2000))
    assert fit.nu == pytest.approx(4)
    assert fit.alpha + fit.beta < 1


def test_agreement_with_fgarch(returns19, reference):
    for ticker, expected in reference["arma_garch_t"].items():
        returns = returns19[ticker].to_numpy() * 100
        fit = fit_garch(returns, min_nu=2.05)
        assert np.sqrt(fit.filter(returns)[1][-1]) == pytest.approx(expected["next_day_sd"], rel=0.015)
        assert fit.nu == pytest.approx(expected["nu"], rel=0.05)
        assert fit.loglik == pytest.approx(expected["loglik"], abs=6)


@pytest.mark.parametrize("variance", [1e-5, 1e4])
def test_long_products_neither_overflow_nor_vanish(variance):
    params = TRUE * [variance**0.5, 1, 1, variance, 1, 1, 1]
    returns = simulate_garch(params, 1000)
    assert log_likelihood(params, returns, variance, np.empty(7)) == pytest.approx(
        plain_loglik(params, returns, variance)
    )


@pytest.mark.parametrize("seed", range(6))
def test_scipy_cannot_improve_a_fit_even_to_stale_prices(seed):
    returns = simulate_garch(TRUE * [1, 0, 0, 1, 1, 1, 1], 600, seed)
    returns[np.random.default_rng(seed).random(600) < seed / 10] = 0.0
    fit = fit_garch(returns)
    found = optimize.minimize(
        lambda params: -log_likelihood(params, returns, fit.first_variance, np.empty(7)),
        fit[:7],
        method="SLSQP",
        bounds=[(-1, 1), (-0.99, 0.99), (-0.99, 0.99), (1e-6 * returns.var(), 10), (0, 1), (0, 1), (4, 200)],
        constraints=optimize.LinearConstraint([0, 0, 0, 0, 1, 1, 0], ub=0.9999),
    )
    assert -found.fun < fit.loglik + 0.01


@pytest.mark.parametrize("seed", range(20))
def test_the_bounded_step_matches_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    design = rng.standard_normal((9, 7))
    target = 3 * rng.standard_normal(9)
    point = np.clip(rng.standard_normal(7), -1, 1)
    ours = least_in_box(design.T @ design, design.T @ (design @ point - target), point, -np.ones(7), np.ones(7))
    np.testing.assert_allclose(ours, optimize.lsq_linear(design, target, (-1, 1), "bvls").x, atol=1e-9)


def test_the_hessian_update_meets_the_secant_condition_or_stays_positive_definite():
    move = np.array([1.0, 2.0, -1.0])
    convex = np.eye(3)
    concave = np.eye(3)
    update_hessian(convex, move, np.array([2.0, 1.0, 0.5]))
    update_hessian(concave, move, -move)
    np.testing.assert_allclose(convex @ move, [2.0, 1.0, 0.5])
    assert np.linalg.eigvalsh(concave)[0] > 0


def test_searches_side_by_side_each_find_the_least_within_their_own_bounds():
    starts = np.array([[-1.2, 1.0], [0.0, 0.0], [2.0, 2.0]])
    upper = np.array([[3.0, 3.0], [0.5, 3.0], [3.0, 3.0]])
    searches = begin(starts, np.tile(np.eye(2), (3, 1, 1)), np.full((3, 2), -3.0), upper, 1e-16, 0.5)
    rows = np.arange(3)
    while rows.size:
        trials = searches.trial[rows]
        assert np.abs(trials - searches.point[rows]).max() <= 0.5 + 1e-12
        values = np.array([optimize.rosen(trial) for trial in trials])
        gradients = np.array([optimize.rosen_der(trial) for trial in trials])
        rows = rows[advance_each(searches, rows, values, gradients)]
    np.testing.assert_allclose(searches.point, [[1, 1], [0.5, 0.25], [1, 1]], atol=1e-6)
