"""Each stage gets the right input from the one before: every figure here is worked out again without the product.

They use the static method; ``test_moving_forecast.py`` covers what the default adds to it.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import changed, make_market, margins_of

import cvarport
from cvarport import DependenceSettings, MarginSettings, RiskSettings, build_risk, fit_dependence
from cvarport.dependence.gaps import draw_missing
from cvarport.dependence.t_fit import fit_t_copula
from cvarport.margins.simulation import Simulator
from cvarport.risk.shocks import returns_given

WEIGHTS = np.array([0.4, 0.3, 0.2, 0.1])
GAUSSIAN_KAPPA = stats.norm.pdf(stats.norm.ppf(0.95)) / 0.05


@pytest.fixture(scope="module")
def log_returns():
    """With a drift and autocorrelation of either sign, so that a mean cannot pass with the wrong one."""
    log = np.log(make_market(1001, 4)[0]).diff().dropna()
    return log + log.shift(fill_value=0.0) * [0.4, -0.4, 0.3, 0.0] + [0.002, -0.002, 0.001, -0.003]


@pytest.fixture(scope="module")
def margins(log_returns):
    return margins_of(log_returns, forecast="static")


def plain_filter(fit, returns):
    """The next return's mean and variance."""
    mean, variance = fit.mu, returns.var(ddof=0)
    for value in returns:
        error = value - mean
        mean = fit.mu + fit.ar * (value - fit.mu) + fit.ma * error
        variance = fit.omega + fit.alpha * error**2 + fit.beta * variance
    return mean, variance


def expected_means(margins, log_returns, kind):
    if kind == "sample":
        return log_returns.mean().to_numpy()
    return np.array([plain_filter(fit, log_returns[ticker])[0] for ticker, fit in margins.fits.items()])


@pytest.mark.parametrize("kind", ["sample", "arma"])
def test_the_mean_comes_off_the_cvar_and_the_var(margins, log_returns, kind):
    means = expected_means(margins, log_returns, kind)
    with_mean = changed(margins, mean=kind)
    np.testing.assert_allclose(with_mean.mean, means)
    dependence = fit_dependence("c_vine", margins)
    plain, shifted = (build_risk(one, dependence) for one in (margins, with_mean))
    assert abs(WEIGHTS @ means) > 5e-5
    assert shifted.cvar(WEIGHTS) == pytest.approx(plain.cvar(WEIGHTS) - WEIGHTS @ means)
    assert shifted.value_at_risk(WEIGHTS) == pytest.approx(plain.value_at_risk(WEIGHTS) - WEIGHTS @ means)
    drawn = build_risk(with_mean, dependence, RiskSettings(risk="scenario"))
    np.testing.assert_allclose(np.log1p(drawn.returns).mean(axis=0), means, atol=5e-5)


@pytest.mark.parametrize("kind", ["garch", "blend", "sample", "equal"])
def test_the_covariance_has_the_volatility_that_was_asked_for(margins, log_returns, kind):
    garch = np.array([plain_filter(fit, log_returns[ticker])[1] for ticker, fit in margins.fits.items()])
    volatility = {
        "garch": np.sqrt(garch),
        "blend": np.sqrt((garch + log_returns.tail(250).var().to_numpy()) / 2),
        "sample": log_returns.std().to_numpy(),
        "equal": np.full(4, log_returns.std().mean()),
    }[kind]
    chosen = changed(margins, volatility=kind)
    dependence = fit_dependence("glasso", chosen, DependenceSettings(penalty=0.2))
    exposure = WEIGHTS * volatility
    deviation = np.sqrt(exposure @ dependence.correlation.to_numpy() @ exposure)
    risk = build_risk(chosen, dependence, RiskSettings(risk="gaussian"))
    assert risk.cvar(WEIGHTS) == pytest.approx(GAUSSIAN_KAPPA * deviation)
    assert risk.value_at_risk(WEIGHTS) == pytest.approx(stats.norm.ppf(0.95) * deviation)


def test_the_two_t_copulas_see_ranks_and_fitted_families(margins):
    residuals = margins.residuals
    ranks = residuals.rank() / (len(residuals) + 1)
    families = residuals.apply(lambda column: margins.distributions[column.name][0].cdf(column.to_numpy()))
    plain, separate = (fit_dependence(model, margins) for model in ("t_copula", "t_copula_margins"))
    for fitted, uniforms in ((plain, ranks), (separate, families)):
        expected = fit_t_copula(uniforms.to_numpy())
        np.testing.assert_allclose(fitted.correlation, expected.correlation, atol=1e-7)
        assert fitted.nu == pytest.approx(expected.nu)
    assert np.abs(plain.correlation - separate.correlation).max(axis=None) > 1e-4


def test_separate_margins_are_also_the_ones_simulated():
    rng = np.random.default_rng(0)
    crashes = 1 - rng.gamma(4, 1 / 4, (2000, 2))
    log = pd.DataFrame(0.02 * crashes, pd.bdate_range("2015-01-01", periods=2000), ["A", "B"])
    margins = cvarport.fit_margins(cvarport.Returns.from_log_returns(log))
    skews = {}
    for model in ("t_copula", "t_copula_margins"):
        risk = build_risk(margins, fit_dependence(model, margins), RiskSettings(risk="scenario"))
        skews[model] = stats.skew(np.log1p(risk.returns[:, 0]))
    assert abs(skews["t_copula"]) < 0.2
    assert skews["t_copula_margins"] < -0.7


def test_the_t_transform_is_the_fitted_ts_cdf(margins):
    transformed = changed(margins, transform="t")
    for ticker, fit in margins.fits.items():
        law = stats.t(fit.nu, scale=np.sqrt(1 - 2 / fit.nu))
        np.testing.assert_allclose(transformed.uniforms[ticker], law.cdf(margins.residuals[ticker]), atol=1e-7)


@pytest.mark.parametrize(("model", "power"), [("glasso", 0.0), ("adaptive_glasso", 0.5)])
def test_each_lasso_shrinks_a_link_by_its_own_penalty(margins, model, power):
    """At the optimum, a linked pair's correlation is short of the sample's by exactly its penalty."""
    sample = np.corrcoef(stats.norm.ppf(margins.residuals.rank() / 1001).T)
    fitted = fit_dependence(model, margins, DependenceSettings(penalty=0.03, lasso="plain"))
    penalties = 0.03 / np.abs(np.linalg.inv(sample)) ** power
    pairs = np.triu_indices(4, 1)
    assert len(fitted.edges) == 6
    np.testing.assert_allclose((sample - fitted.correlation.to_numpy())[pairs], penalties[pairs], atol=1e-5)


def test_the_desparsified_model_keeps_significant_links_unshrunk_and_drops_the_rest():
    chain = 0.6 ** np.abs(np.subtract.outer(range(5), range(5)))
    log = pd.DataFrame(0.01 * np.random.default_rng(0).multivariate_normal(np.zeros(5), chain, 1500))
    log = log.set_axis(list("ABCDE"), axis=1).set_axis(pd.bdate_range("2015-01-01", periods=1500))
    margins = margins_of(log)
    fitted = fit_dependence("desparsified", margins, DependenceSettings(lasso="plain"))
    assert (fitted.edges["ticker_a"] + fitted.edges["ticker_b"]).tolist() == ["AB", "BC", "CD", "DE"]
    sample = fit_dependence("c_vine", margins).correlation
    np.testing.assert_allclose(np.diag(fitted.correlation, 1), np.diag(sample, 1), atol=1e-5)


def test_a_longer_horizon_adds_up_the_days(margins, log_returns):
    steady = margins.with_settings(MarginSettings(volatility="sample", mean="sample"))
    dependence = fit_dependence("c_vine", steady)
    one, nine = (build_risk(steady, dependence, RiskSettings(risk="gaussian", horizon=days)) for days in (1, 9))
    np.testing.assert_allclose(nine.covariance, 9 * one.covariance)
    np.testing.assert_allclose(nine.mean, np.expm1(9 * (log_returns.mean() + log_returns.var() / 2)))


def test_the_student_tail_is_a_t_fitted_to_the_portfolios_residuals(margins):
    dependence = fit_dependence("c_vine", margins)
    gaussian, student = (build_risk(margins, dependence, RiskSettings(risk=kind)) for kind in ("gaussian", "student-t"))
    residuals = (margins.residuals @ (WEIGHTS * margins.volatility)).to_numpy()
    residuals = residuals / residuals.std()
    nus = np.linspace(2.5, 30, 2000)
    nu = nus[stats.t.logpdf(residuals[:, None], nus, scale=np.sqrt(1 - 2 / nus)).sum(axis=0).argmax()]
    law = stats.t(nu, scale=np.sqrt(1 - 2 / nu))
    kappa = law.expect(lb=law.ppf(0.95), conditional=True)
    assert student.cvar(WEIGHTS) / gaussian.cvar(WEIGHTS) == pytest.approx(kappa / GAUSSIAN_KAPPA, rel=2e-4)


def test_the_var_of_scenarios_is_a_quantile_of_their_losses():
    returns = pd.DataFrame({"A": -np.arange(1, 101) / 1000})
    assert cvarport.RiskModel.from_scenarios(returns).value_at_risk([1.0]) == pytest.approx(0.096)


def test_a_shock_past_any_fitted_tail_is_still_the_stocks_own_return(margins):
    returns = returns_given(Simulator.of_law(margins, "empirical"), fit_dependence("c_vine", margins), 0, -0.9, 0)
    np.testing.assert_array_equal(returns[:, 0], -0.9)


def test_filtered_history_draws_no_residual_that_was_never_seen(margins):
    risk = build_risk(margins, fit_dependence("filtered_historical", margins), RiskSettings(risk="scenario"))
    drawn = np.ptp(np.log1p(risk.returns), axis=0) / margins.volatility
    np.testing.assert_allclose(drawn, np.ptp(margins.residuals, axis=0), rtol=0.03)


def test_a_gap_is_drawn_from_its_law_given_the_other_stocks():
    scores = np.column_stack([np.full(4000, 2.0), np.full(4000, np.nan)])
    drawn = draw_missing(scores, np.array([[1, 0.8], [0.8, 1]]))[:, 1]
    assert (drawn.mean(), drawn.std()) == pytest.approx((1.6, 0.6), abs=0.03)
