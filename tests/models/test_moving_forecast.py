"""The market scale, the weights on recent days, the lassos' factors, horizons and shocks."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.covariance import EmpiricalCovariance
from statsmodels.stats.weightstats import DescrStatsW
from support import changed, make_market, margins_of

import cvarport
from cvarport import DependenceSettings, RiskSettings, build_risk, fit_dependence, yardstick
from cvarport.dependence.registry import MODELS
from cvarport.dependence.t_fit import fit_t_copula
from cvarport.margins.simulation import Simulator, expected_variances
from cvarport.numerics.correlation import pairwise_correlation
from cvarport.risk.shocks import returns_given, with_shared_far_tails

EQUAL = np.full(8, 1 / 8)


def table_of(values):
    return pd.DataFrame(values, pd.bdate_range("2015-01-01", periods=len(values))).add_prefix("S")


@pytest.fixture(scope="module")
def log():
    return np.log(make_market(1001, 8)[0]).diff().dropna()


def after(log, move):
    """Three last days on which every stock makes the same move, in its own deviations."""
    log = log.copy()
    log.iloc[-3:] = move * log.std().to_numpy()
    return log


@pytest.fixture(scope="module")
def crashed(log):
    return margins_of(after(log, -2.5))


def test_the_market_scale_by_hand(crashed):
    static = changed(crashed, forecast="static")
    z = static.residuals.clip(-10, 10).sum(axis=1)
    square = 1.0
    for value in z / z.std(ddof=0):
        square = 0.075 + (0.01 + 0.13 * (value < 0)) * min(value**2, 25) + 0.85 * square
    assert square > 3
    np.testing.assert_allclose(crashed.volatility, static.volatility * np.sqrt(square))
    np.testing.assert_allclose(crashed.residuals, static.residuals.div(crashed.market_scale[:-1], axis=0))


def test_the_yardstick_by_hand(crashed):
    decay = 0.5 ** (np.arange(1000)[::-1] / 120)
    weights = 0.75 * decay / decay.sum() + 0.25 / 1000
    correlation = DescrStatsW(stats.norm.ppf(crashed.residuals.rank() / 1001), weights).corrcoef
    static = changed(crashed, forecast="static")
    exposure = EQUAL * static.volatility.to_numpy()
    deviation = np.sqrt(exposure @ correlation @ exposure)
    z = static.residuals.clip(-10, 10) @ exposure
    squares = [1.0]
    for value in z / z.std(ddof=0):
        squares.append(0.075 + (0.01 + 0.13 * (value < 0)) * min(value**2, 25) + 0.85 * squares[-1])
    scale = np.sqrt(squares)
    rescaled = np.expm1(crashed.returns.log * static.volatility_path[-1] / static.volatility_path[:-1]) @ EQUAL
    rescaled = (rescaled / scale[:-1]).clip(upper=6 * deviation)
    kappa = -((rescaled - rescaled.mean() / 4) / rescaled.std(ddof=0)).nsmallest(50).mean()
    assert yardstick(crashed).cvar(EQUAL) == pytest.approx(kappa * scale[-1] * deviation)


@pytest.mark.parametrize("risk", ["fitted", "gaussian", "student-t", "scenario"])
def test_every_measure_answers_a_sell_off_more_than_a_rally_or_the_static_method(log, crashed, risk):
    def cvar(margins):
        return build_risk(margins, fit_dependence("t_copula", margins), RiskSettings(risk=risk)).cvar(EQUAL)

    assert cvar(crashed) > 1.6 * cvar(changed(crashed, forecast="static"))
    assert cvar(crashed) > 1.4 * cvar(margins_of(after(log, 2.5)))


def test_the_scale_advances_without_a_refit_or_a_look_ahead(log):
    early = margins_of(log.iloc[:-3])
    later = early.advance(cvarport.Returns.from_log_returns(after(log, -2.5)))
    np.testing.assert_array_equal(later.market_scale[:-3], early.market_scale)
    assert later.market_scale[-1] > 1.5 * early.market_scale[-1]


def test_the_scale_moves_along_simulated_paths(log):
    """After a first day's fall, the second day's returns are wider than after a rise."""

    def second_day_spread(margins, first_day):
        simulator, rng = Simulator.of_law(margins, "t"), np.random.default_rng(0)
        first = np.repeat([[-1.0], [1.0]], 5000, axis=0) * np.ones(8)
        second = np.log1p(simulator.returns([first, rng.standard_normal(first.shape)]))
        return second[first[:, 0] == first_day].std(axis=0).mean()

    moving = margins_of(log)
    static = changed(moving, forecast="static")
    assert second_day_spread(moving, -1) > 1.04 * second_day_spread(moving, 1)
    assert second_day_spread(static, -1) == pytest.approx(second_day_spread(static, 1), rel=0.02)


def test_a_storm_is_expected_to_pass(crashed):
    static = changed(crashed, forecast="static")
    ratio = (expected_variances(crashed, 126, crashed.market_scale[-1]) / expected_variances(static, 126, 1)).mean(1)
    assert ratio[0] == pytest.approx(crashed.market_scale[-1] ** 2)
    assert ratio[0] > ratio[20] > ratio[-1] == pytest.approx(1, abs=0.1)


def test_a_weighted_correlation_with_gaps_is_that_of_repeated_rows():
    rng = np.random.default_rng(0)
    data, counts = np.where(rng.random((80, 4)) < 0.2, np.nan, rng.standard_normal((80, 4))), rng.integers(1, 4, 80)
    np.testing.assert_allclose(pairwise_correlation(data, counts * 1.0)[0], pd.DataFrame(data.repeat(counts, 0)).corr())


def test_the_weighted_t_copula_maximises_the_weighted_likelihood():
    rng = np.random.default_rng(0)
    draws = [
        stats.multivariate_t(shape=[[1, r], [r, 1]], df=df).rvs(600, random_state=rng)
        for r, df in ((0.1, 30), (0.6, 6))
    ]
    uniforms = np.vstack([stats.t.cdf(draws[0], 30), stats.t.cdf(draws[1], 6)])
    weights = np.repeat([0.2, 1.8], 600)

    def misfit(point):
        x = stats.t.ppf(uniforms, point[1])
        joint = stats.multivariate_t(shape=[[1, point[0]], [point[0], 1]], df=point[1]).logpdf(x)
        return -weights @ (joint - stats.t.logpdf(x, point[1]).sum(axis=1))

    best, fit = optimize.minimize(misfit, [0.5, 5], method="Nelder-Mead"), fit_t_copula(uniforms, weights)
    assert (fit.correlation[0, 1], fit.nu, fit.loglik) == pytest.approx((*best.x, -best.fun), rel=0.003)
    gapped = np.c_[uniforms, np.where(rng.random(1200) < 0.4, np.nan, uniforms[::-1, 0])]
    repeated = fit_t_copula(gapped.repeat(np.repeat([1, 9], 600), axis=0))
    np.testing.assert_allclose(fit_t_copula(gapped, weights).correlation, repeated.correlation, atol=0.003)


@pytest.mark.parametrize("model", [*MODELS, EmpiricalCovariance()], ids=str)
def test_every_model_follows_a_recent_rise_in_correlation(model):
    rng = np.random.default_rng(0)
    share = np.repeat([0.1, 0.7], [1000, 200])[:, None]
    margins = margins_of(
        table_of(0.02 * (np.sqrt(share) * rng.normal(size=(1200, 1)) + np.sqrt(1 - share) * rng.normal(size=(1200, 4))))
    )

    def found(**settings):
        dependence = fit_dependence(model, changed(margins, **settings))
        drawn = np.corrcoef(dependence.sample(rng.random((20_000, 5))).T)
        return np.array([matrix[np.triu_indices(4, 1)].mean() for matrix in (dependence.correlation.to_numpy(), drawn)])

    assert found(forecast="static") == pytest.approx(0.2, abs=0.06)
    assert found() == pytest.approx(0.43, abs=0.08)
    assert np.all(found(half_life=600) < found() - 0.08)


@pytest.mark.parametrize("model", ["glasso", "adaptive_glasso", "desparsified"])
def test_lassos_do_not_shrink_away_a_market_or_its_sectors(model):
    rng = np.random.default_rng(0)
    common = 0.35 * rng.normal(size=(500, 1)) + 0.35 * rng.normal(size=(500, 4)).repeat(25, axis=1)
    margins = margins_of(table_of(0.02 * (common + rng.normal(size=(500, 100)))))
    factor, plain = (
        build_risk(margins, fit_dependence(model, margins, DependenceSettings(lasso=kind)))
        for kind in ("factor", "plain")
    )
    for weights in (np.full(100, 0.01), np.repeat([0.04, 0], [25, 75])):
        assert factor.cvar(weights) == pytest.approx(yardstick(margins).cvar(weights), rel=0.05)
        assert plain.cvar(weights) < 0.8 * yardstick(margins).cvar(weights)


def test_a_lasso_still_finds_a_link_beyond_the_factors(log):
    margins = margins_of(log.assign(BBB=log["BBB"] + 0.5 * (log["AAA"] - log.mean(axis=1))))
    fitted = fit_dependence("glasso", margins)
    assert fitted.correlation.loc["AAA", "BBB"] == pytest.approx(margins.score_correlation[0, 1], abs=0.1)


@pytest.mark.parametrize("scale", [1, 2.5])
@pytest.mark.parametrize("move", [0, -2.5])
@pytest.mark.parametrize("mean", ["zero", "sample"])
def test_a_months_closed_form_is_within_a_tenth_of_the_scenarios(log, scale, move, mean):
    margins = margins_of(scale * after(log, move), mean=mean)
    dependence = fit_dependence("t_copula", margins)
    closed, drawn = (
        build_risk(margins, dependence, RiskSettings(risk=kind, horizon=21)) for kind in ("fitted", "scenario")
    )
    assert closed.cvar(EQUAL) == pytest.approx(drawn.cvar(EQUAL), rel=0.1)
    assert closed.value_at_risk(EQUAL) == pytest.approx(drawn.value_at_risk(EQUAL), rel=0.1)


@pytest.mark.parametrize("risk", ["fitted", "gaussian", "student-t"])
@pytest.mark.parametrize("mean", ["zero", "sample"])
def test_no_loss_is_above_the_money_invested(log, risk, mean):
    margins = margins_of(5 * after(log, -3) - 0.004, mean=mean)
    dependence, settings = fit_dependence("c_vine", margins), {"risk": risk, "horizon": 126, "confidence": 0.99}
    bounded = build_risk(margins, dependence, RiskSettings(**settings))
    for weights in (EQUAL, 0.5 * np.eye(8)[7]):
        assert 2.6 * np.sqrt(weights @ bounded.covariance @ weights) > weights.sum(), "a plain tail would pass it"
        assert 0 < bounded.value_at_risk(weights) <= bounded.cvar(weights) <= weights.sum() + 1e-12


def test_a_thin_fitted_tail_does_not_blow_a_shock_up():
    """Two stocks alike but for their far tails. The second cannot be expected to fall further than the first."""
    rng = np.random.default_rng(0)
    uniforms = stats.t.cdf(stats.multivariate_t(shape=[[1, 0.85], [0.85, 1]], df=6).rvs(2000, random_state=rng), 6)
    log = table_of(0.015 * np.c_[stats.norm.ppf(uniforms[:, 0]), stats.t.ppf(uniforms[:, 1], 4) / np.sqrt(2)])
    study = cvarport.compare(np.exp(log.cumsum()), models="t_copula_margins", shock="S0=-10%")
    dependence = study.runs["t_copula_margins"].dependence
    simulator = Simulator.of_law(study.margins, "family")
    plain, shared = (
        returns_given(one, dependence, 0, -0.1, 0)[:, 1].mean() for one in (simulator, with_shared_far_tails(simulator))
    )
    assert plain < -0.15 < -0.11 < shared < -0.06
    assert study.tables["stress_shock"]["expected_loss"][0] == pytest.approx((0.1 - shared) / 2)


def test_the_crash_of_march_2020_and_the_long_horizon_of_2008(panel):
    def headline(**settings):
        study = cvarport.compare(panel("liquid19"), models="t_copula_margins", **settings)
        return study.tables["comparison"]["cvar"][1], cvarport.summary(study)

    cvar, words = headline(end="2020-03-13")
    assert cvar >= 0.065
    assert "Today is stormy" in words
    assert headline(end="2008-12-31", horizon=126, confidence=0.99, min_returns=200)[0] < 1


def test_the_models_agree_on_a_shock_to_one_of_two_large_miners(panel):
    table = cvarport.compare(panel("liquid19").select(["BHP", "RIO"]), shock="RIO=-10%").tables["stress_shock"]
    assert table.query("portfolio == 'equal_weight'")["expected_loss"].between(0.08, 0.1).all()


@pytest.mark.parametrize("name", ["miners60", "wide371"])
def test_each_default_models_own_cvar_is_near_the_yardsticks(panel, name):
    """With one memory for both. Unless it is set, the models' grows with the stocks and the yardstick's does not."""
    returns = cvarport.clean_prices(panel(name))
    margins = cvarport.fit_margins(returns, cvarport.MarginSettings(half_life=max(120, 2 * len(returns.tickers))))
    equal = np.full(len(margins.tickers), 1 / len(margins.tickers))
    for model in DependenceSettings().models:
        own = build_risk(margins, fit_dependence(model, margins)).cvar(equal)
        assert own == pytest.approx(yardstick(margins).cvar(equal), rel=0.1), model
