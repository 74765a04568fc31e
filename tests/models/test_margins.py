import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from arch.univariate import SkewStudent
from scipy import optimize, stats
from support import make_market

from cvarport import MarginSettings, Returns, fit_margins
from cvarport.margins.diagnostics import arch_lm, ljung_box
from cvarport.margins.distributions import fit_distribution, fit_distributions
from cvarport.margins.families import FAMILIES
from cvarport.margins.garch import fit_garch
from cvarport.margins.garch_kernel import log_likelihood

TRUE = np.array([0.05, 0.5, -0.3, 0.1, 0.08, 0.87, 6.0])


def simulate(params, days, seed=0):
    mu, phi, theta, omega, alpha, beta, nu = params
    returns, variance, error = [mu], omega / (1 - alpha - beta), 0.0
    for shock in np.random.default_rng(seed).standard_t(nu, days) * np.sqrt((nu - 2) / nu):
        variance = omega + alpha * error**2 + beta * variance
        mean = mu + phi * (returns[-1] - mu) + theta * error
        error = np.sqrt(variance) * shock
        returns.append(mean + error)
    return np.array(returns[1:])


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
    returns = simulate(TRUE, 301, seed)
    assert log_likelihood(params, returns, 2.0, gradient) == pytest.approx(plain_loglik(params, returns, 2.0))
    numerical = optimize.approx_fprime(params, plain_loglik, 1e-7, returns, 2.0)
    np.testing.assert_allclose(gradient, numerical, rtol=1e-4, atol=1e-3)


def test_known_parameters_are_recovered_in_any_unit():
    returns = simulate(TRUE, 20_000)
    fit, small = fit_garch(returns), fit_garch(returns / 100)
    assert np.all(np.abs(np.array(fit[:7]) - TRUE) < [0.03, 0.06, 0.06, 0.03, 0.015, 0.025, 0.6])
    assert fit.loglik == pytest.approx(plain_loglik(fit[:7], returns, fit.first_variance))
    assert small.filter(returns / 100)[1][-1] * 1e4 == pytest.approx(fit.filter(returns)[1][-1], rel=1e-3)


def test_agreement_with_arch_where_there_is_no_moving_average():
    returns = simulate(TRUE * [1, 0.4, 0, 1, 1, 1, 1], 3000)
    ours, theirs = fit_garch(returns), arch_model(returns, mean="AR", lags=1, dist="t").fit(disp="off")
    assert ours.filter(returns)[1][-1] == pytest.approx(theirs.forecast().residual_variance.iloc[-1, 0], rel=0.02)
    assert ours.nu == pytest.approx(theirs.params["nu"], rel=0.03)


def test_the_floor_on_nu_and_stationarity_hold():
    fit = fit_garch(simulate([0, 0, 0, 0.01, 0.2, 0.799, 2.6], 2000))
    assert fit.nu == pytest.approx(4)
    assert fit.alpha + fit.beta < 1


def test_agreement_with_fgarch(returns19, reference):
    for ticker, expected in reference["arma_garch_t"].items():
        returns = returns19[ticker].to_numpy() * 100
        fit = fit_garch(returns, min_nu=2.05)
        assert np.sqrt(fit.filter(returns)[1][-1]) == pytest.approx(expected["next_day_sd"], rel=0.015)
        assert fit.nu == pytest.approx(expected["nu"], rel=0.05)
        assert fit.loglik == pytest.approx(expected["loglik"], abs=6)


def test_the_residual_tests_follow_their_formulas():
    values = simulate(TRUE * [1, 0.1, 0, 1, 0.4, 1, 1], 500)
    centred, lags = values - values.mean(), np.arange(1, 11)
    correlations = np.array([centred[lag:] @ centred[:-lag] for lag in lags]) / (centred @ centred)
    assert ljung_box(values) == pytest.approx(stats.chi2.sf(500 * 502 * np.sum(correlations**2 / (500 - lags)), 8))
    windows = np.lib.stride_tricks.sliding_window_view(values**2, 11)
    unexplained = np.linalg.lstsq(np.c_[np.ones(490), windows[:, :-1]], windows[:, -1])[1][0]
    assert arch_lm(values) == pytest.approx(stats.chi2.sf(490 - unexplained / windows[:, -1].var(), 10))


SKEWED = stats.johnsonsu(-0.4, 1.5).rvs(1500, random_state=1)
SCIPY = {
    "normal": (stats.norm, lambda: ()),
    "student_t": (stats.t, lambda tail: (1 / tail,)),
    "johnson_su": (stats.johnsonsu, lambda *shapes: shapes),
    "generalised_error": (stats.gennorm, lambda power: (power,)),
    "logistic": (stats.logistic, lambda: ()),
    "laplace": (stats.laplace, lambda: ()),
    "cauchy": (stats.cauchy, lambda: ()),
    "beta": (stats.beta, lambda *logs: np.exp(logs)),
    "exponential": (stats.expon, lambda: ()),
}


@pytest.mark.parametrize("name", SCIPY)
def test_families_match_scipy(name):
    fit, (family, shapes) = fit_distribution(name, SKEWED), SCIPY[name]
    theirs = family(*shapes(*fit.shapes), fit.location, fit.scale)
    assert fit.loglik == pytest.approx(theirs.logpdf(SKEWED).sum())
    np.testing.assert_allclose(fit.cdf(SKEWED), theirs.cdf(SKEWED), atol=1e-10)
    fixed = {"floc": fit.location, "fscale": fit.scale} if name in ("beta", "exponential") else {}
    best = family(*family.fit(SKEWED, **fixed)) if name != "exponential" else theirs
    assert fit.loglik >= best.logpdf(SKEWED).sum() - 0.01


def test_the_skewed_t_is_hansens():
    fit, hansen = fit_distribution("skew_t", SKEWED), SkewStudent()

    def misfit(point):
        return -hansen.loglikelihood(point[2:], SKEWED - point[0], np.full(SKEWED.size, point[1] ** 2))

    best = optimize.minimize(misfit, [0.3, 1, 6, 0.1], bounds=[(-1, 1), (0.1, 3), (2.1, 50), (-0.9, 0.9)])
    assert fit.loglik == pytest.approx(-best.fun, abs=0.01)
    np.testing.assert_allclose(fit.cdf(SKEWED), hansen.cdf((SKEWED - best.x[0]) / best.x[1], best.x[2:]), atol=1e-3)


@pytest.mark.parametrize("name", FAMILIES)
def test_quantiles_invert_the_cdf(name):
    fit, levels = fit_distribution(name, SKEWED), np.array([1e-6, 0.01, 0.3, 0.5, 0.9, 1 - 1e-6])
    np.testing.assert_allclose(fit.cdf(fit.quantile(levels)), levels, rtol=1e-6)
    assert np.log(fit.pdf(SKEWED)).sum() == pytest.approx(fit.loglik)


@pytest.mark.parametrize("name", ["normal", "laplace", "cauchy", "exponential"])
def test_bic_picks_the_true_family(name):
    fits = fit_distributions(SCIPY[name][0].rvs(size=4000, random_state=2))
    assert (len(fits), fits[0].family) == (10, name)


@pytest.fixture(scope="module")
def returns():
    log = np.log(make_market(700, 3)[0]).diff()
    log.iloc[[400, 699], 0] = np.nan
    return Returns.from_log_returns(log)


def test_volatility_choices(returns):
    blend = fit_margins(returns, MarginSettings(forecast="static"))
    garch, sample, equal = (
        blend.with_settings(MarginSettings(volatility=kind, forecast="static")) for kind in ("garch", "sample", "equal")
    )
    trailing = returns.log.apply(lambda column: column.dropna().tail(250).var())
    np.testing.assert_allclose(blend.volatility**2, (garch.volatility**2 + trailing) / 2)
    np.testing.assert_allclose(sample.volatility, returns.log.std())
    assert equal.volatility.nunique() == 1
    pd.testing.assert_frame_equal(equal.residuals, garch.residuals)
    assert not np.allclose(blend.residuals.dropna(), garch.residuals.dropna())


def test_transforms(returns):
    ranks, by_t = fit_margins(returns), fit_margins(returns, MarginSettings(transform="t"))
    residuals, nu = ranks.residuals["AAA"].dropna(), ranks.fits["AAA"].nu
    np.testing.assert_allclose(ranks.uniforms["AAA"].dropna(), stats.rankdata(residuals) / (len(residuals) + 1))
    np.testing.assert_allclose(by_t.uniforms["AAA"].dropna(), stats.t.cdf(residuals, nu, scale=np.sqrt(1 - 2 / nu)))


def test_advancing_keeps_the_fit_and_the_past(returns):
    early = fit_margins(returns.select(returns.tickers, last=returns.dates[649]))
    later = early.advance(returns)
    assert later.fits == early.fits
    np.testing.assert_allclose(later.variance_path[:651], early.variance_path)
    assert len(later.variance_path) == 701
