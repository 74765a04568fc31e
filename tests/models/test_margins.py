import numpy as np
import pandas as pd
import pytest
from arch.univariate import SkewStudent
from scipy import optimize, stats
from support import make_market, simulate_garch

from cvarport import MarginSettings, Returns, fit_margins
from cvarport.margins.diagnostics import arch_lm, ljung_box
from cvarport.margins.distributions import fit_distributions, fit_family
from cvarport.margins.families import FAMILIES


def test_the_residual_tests_follow_their_formulas():
    values = simulate_garch([0.05, 0.05, 0, 0.1, 0.032, 0.87, 6], 500)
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
    fit, (family, shapes) = fit_family(name, SKEWED[None])[0], SCIPY[name]
    theirs = family(*shapes(*fit.shapes), fit.location, fit.scale)
    assert fit.loglik == pytest.approx(theirs.logpdf(SKEWED).sum())
    np.testing.assert_allclose(fit.cdf(SKEWED), theirs.cdf(SKEWED), atol=1e-10)
    fixed = {"floc": fit.location, "fscale": fit.scale} if name in ("beta", "exponential") else {}
    best = family(*family.fit(SKEWED, **fixed)) if name != "exponential" else theirs
    assert fit.loglik >= best.logpdf(SKEWED).sum() - 0.01


@pytest.mark.parametrize("name", ["student_t", "johnson_su", "generalised_error", "logistic", "cauchy"])
def test_each_stock_of_a_batch_gets_its_own_best_fit(name):
    rng = np.random.default_rng(3)
    samples = rng.standard_t([[3], [5], [8], [4]], (4, 400)) * [[1], [0.01], [30], [2]] + [[0], [1], [-50], [0]]
    samples[1, :250] = samples[3, ::3] = np.nan
    family, shapes = SCIPY[name]
    for fit, sample in zip(fit_family(name, samples), samples, strict=True):
        seen = sample[~np.isnan(sample)]
        assert fit.observations == seen.size
        assert fit.loglik == pytest.approx(family.logpdf(seen, *shapes(*fit.shapes), fit.location, fit.scale).sum())
        assert fit.loglik >= family.logpdf(seen, *family.fit(seen)).sum() - 0.05


@pytest.mark.parametrize("seed", range(5))
def test_no_observation_is_a_better_location_for_a_density_with_a_cusp(seed):
    sample = stats.gennorm(0.6).rvs(600, random_state=seed)
    (fit,) = fit_family("generalised_error", sample[None])
    at_each = stats.gennorm.logpdf(sample, *fit.shapes, sample[:, None], fit.scale).sum(axis=1)
    assert fit.location == pytest.approx(sample[at_each.argmax()], abs=1e-12)
    assert fit.loglik == pytest.approx(at_each.max())


def test_the_skewed_t_is_hansens():
    fit, hansen = fit_family("skew_t", SKEWED[None])[0], SkewStudent()

    def misfit(point):
        return -hansen.loglikelihood(point[2:], SKEWED - point[0], np.full(SKEWED.size, point[1] ** 2))

    best = optimize.minimize(misfit, [0.3, 1, 6, 0.1], bounds=[(-1, 1), (0.1, 3), (2.1, 50), (-0.9, 0.9)])
    assert fit.loglik == pytest.approx(-best.fun, abs=0.01)
    np.testing.assert_allclose(fit.cdf(SKEWED), hansen.cdf((SKEWED - best.x[0]) / best.x[1], best.x[2:]), atol=1e-3)


@pytest.mark.parametrize("name", FAMILIES)
def test_quantiles_invert_the_cdf(name):
    fit, levels = fit_family(name, SKEWED[None])[0], np.array([1e-6, 0.01, 0.3, 0.5, 0.9, 1 - 1e-6])
    np.testing.assert_allclose(fit.cdf(fit.quantile(levels)), levels, rtol=1e-6)
    assert np.log(fit.pdf(SKEWED)).sum() == pytest.approx(fit.loglik)


@pytest.mark.parametrize("name", ["normal", "laplace", "cauchy", "exponential"])
def test_bic_picks_the_true_family(name):
    (fits,) = fit_distributions(SCIPY[name][0].rvs(size=(4000, 1), random_state=2))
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
