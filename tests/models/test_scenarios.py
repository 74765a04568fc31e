import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, stats
from support import make_market, margins_of, region_of, simulate_garch

import cvarport
from cvarport import Dependence, Limits, MarginSettings, RiskSettings, build_risk, fit_dependence
from cvarport.allocation.portfolios import min_cvar
from cvarport.margins.simulation import Simulator, horizon_moments
from cvarport.risk.build import simulate
from cvarport.risk.scenario import ScenarioRisk
from cvarport.risk.shocks import returns_given

SCENARIO = RiskSettings(risk="scenario")


def scenario_risk(returns):
    return ScenarioRisk([f"S{n}" for n in range(returns.shape[1])], 0.95, returns)


def solve(risk, **limits):
    return min_cvar(risk, region_of(risk.tickers, Limits(**limits)))


def primal_lp(returns, bounds):
    count, size = returns.shape
    return optimize.linprog(
        np.r_[np.zeros(size), 1, np.full(count, 1 / (0.05 * count))],
        A_ub=sparse.hstack([-returns, -np.ones((count, 1)), -sparse.eye(count)]),
        b_ub=np.zeros(count),
        A_eq=[np.r_[np.ones(size), np.zeros(count + 1)]],
        b_eq=[1],
        bounds=[bounds] * size + [(None, None)] + [(0, None)] * count,
    ).fun


@pytest.fixture(scope="module")
def margins():
    return margins_of(np.log(make_market(1500, 6)[0]).diff().dropna(), forecast="static")


@given(seed=st.integers(0, 10_000), count=st.integers(150, 1200), bounds=st.sampled_from([(0, 1), (0.03, 0.2)]))
def test_uncapped_cvar_is_the_exact_linear_programs(seed, count, bounds):
    returns = make_market(count, 8, seed)[0].pct_change().dropna().to_numpy()
    found = solve(scenario_risk(returns), max_risk_share=1, min_weight=bounds[0], max_weight=bounds[1])
    assert found.cvar == pytest.approx(primal_lp(returns, bounds), rel=1e-7)


def test_the_historical_reference(returns19, reference):
    found = solve(scenario_risk(np.expm1(returns19.to_numpy())), max_risk_share=1)
    assert found.cvar == pytest.approx(reference["optima"]["historical_min_cvar"], rel=1e-6)


def test_gaussian_scenarios_converge_to_the_closed_form(margins):
    closed = build_risk(margins, fit_dependence("c_vine", margins), RiskSettings(risk="gaussian"))
    normal = stats.qmc.MultivariateNormalQMC(closed.mean, closed.covariance, rng=0).random(2**16)
    for limits in ({"max_risk_share": 1}, {}, {"max_holdings": 3, "max_risk_share": 0.4}):
        found, exact = solve(scenario_risk(normal), **limits), solve(closed, **limits)
        assert found.cvar == pytest.approx(exact.cvar, rel=0.003)
        np.testing.assert_allclose(found.weights, exact.weights, atol=0.02)


def test_tied_scenarios_share_the_rest_of_the_tail_equally():
    returns = np.zeros((40, 2))
    returns[:3] = [[-0.4, -0.2], [-0.2, 0.0], [0.0, -0.2]]
    for rows in (returns, returns[::-1]):
        np.testing.assert_allclose(scenario_risk(rows).contributions(np.full(2, 0.5)), [0.125, 0.075])


def test_the_smoothed_derivatives_are_exact():
    weights = np.array([0.2, 0.5, 0.3])
    smooth = scenario_risk(np.random.default_rng(0).standard_t(5, (2000, 3))).among(np.arange(3), weights)
    for part, exact in enumerate([smooth.cvar_and_gradient(weights)[1], smooth.hessian(weights)]):
        np.testing.assert_allclose(
            exact, optimize.approx_fprime(weights, lambda w, n=part: smooth.cvar_and_gradient(w)[n]), atol=1e-4
        )


def test_a_t_copula_has_more_tail_risk_than_a_gaussian_one(margins):
    correlation, settings = (
        fit_dependence("c_vine", margins).correlation,
        RiskSettings(risk="scenario", confidence=0.99),
    )
    gaussian, t = (build_risk(margins, Dependence(correlation, nu=nu), settings) for nu in (None, 4))
    assert t.cvar(np.full(6, 1 / 6)) > 1.05 * gaussian.cvar(np.full(6, 1 / 6))
    assert t.cvar(np.eye(6)[0]) == pytest.approx(gaussian.cvar(np.eye(6)[0]), rel=0.04)


def test_a_vine_finds_crashes_that_a_correlation_misses():
    rng = np.random.default_rng(0)
    clayton = (1 + rng.exponential(size=(1500, 3)) / rng.gamma(1 / 1.5, size=(1500, 1))) ** (-1 / 1.5)
    log = pd.DataFrame(0.02 * stats.norm.ppf(clayton), pd.bdate_range("2015-01-01", periods=1500), list("ABC"))
    margins = margins_of(log, forecast="static")
    vine, gaussian = (fit_dependence(model, margins) for model in ("r_vine", "c_vine"))
    assert vine.edges.query("tree == 1")["kendall_tau"].tolist() == pytest.approx([1.5 / 3.5] * 2, abs=0.04)
    risks = [build_risk(margins, model, SCENARIO).cvar(np.full(3, 1 / 3)) for model in (vine, gaussian)]
    assert risks[0] > 1.05 * risks[1]
    followed = [
        returns_given(Simulator.of_law(margins, "t"), vine, 1, move, 0)[:, [0, 2]].mean() for move in (-0.05, 0.05)
    ]
    assert -followed[0] > 1.5 * followed[1] > 0


def test_filtered_history_replays_past_residuals_at_todays_volatility(margins):
    simulated = build_risk(margins, fit_dependence("filtered_historical", margins), SCENARIO)
    residuals = margins.residuals - margins.residuals.mean()
    replayed = scenario_risk(np.expm1(residuals * margins.volatility - margins.volatility**2 / 2).to_numpy())
    assert simulated.cvar(np.full(6, 1 / 6)) == pytest.approx(replayed.cvar(np.full(6, 1 / 6)), rel=0.01)


@pytest.mark.parametrize(
    ("volatility", "forecast"), [("garch", "static"), ("blend", "static"), ("blend", "moving"), ("sample", "moving")]
)
def test_the_simulated_horizon_has_the_forecast_moments(demo_study, volatility, forecast):
    margins = demo_study.margins.with_settings(MarginSettings(volatility=volatility, forecast=forecast))
    risk = build_risk(margins, demo_study.runs["c_vine"].dependence, RiskSettings(risk="scenario", horizon=10))
    np.testing.assert_allclose(np.log1p(risk.returns).var(axis=0), np.diag(horizon_moments(margins, 10)[1]), rtol=0.08)
    np.testing.assert_allclose(risk.returns.mean(axis=0), 0, atol=0.001)


def test_the_closed_form_horizon_follows_the_garch_forecast(demo_study):
    margins = demo_study.margins.with_settings(MarginSettings(volatility="garch", forecast="static"))
    fit, today = margins.fits["SIM-FE1"], margins.volatility["SIM-FE1"] ** 2
    long_run = fit.omega / (1 - fit.alpha - fit.beta)
    expected = np.sum(long_run + (fit.alpha + fit.beta) ** np.arange(21) * (today - long_run))
    risk = build_risk(margins, demo_study.runs["c_vine"].dependence, RiskSettings(horizon=21))
    assert risk.covariance[0, 0] == pytest.approx(expected)


def test_an_arma_mean_fades_over_the_horizon_after_a_large_last_return():
    parameters = {"A": (1e-3, 0.6, 0.0, 1e-5, 0.08, 0.82, 8), "B": (-1e-3, -0.5, 0.0, 1e-5, 0.08, 0.82, 8)}
    log = pd.DataFrame(
        {ticker: simulate_garch(own, 800, seed) for seed, (ticker, own) in enumerate(parameters.items())},
        pd.bdate_range("2020-01-01", periods=800),
    )
    log.iloc[-1] = -0.04
    margins = margins_of(log, mean="arma", forecast="static")
    mu, ar = (margins.parameters[name] for name in ("mu", "ar"))
    means = [margins.mean.to_numpy()]
    for _ in range(4):
        means.append(mu + ar * (means[-1] - mu))
    expected = np.sum(means, axis=0)
    assert np.abs(5 * means[0] - expected).min() > 0.03

    dependence = fit_dependence("sample", margins)
    simulated = build_risk(margins, dependence, RiskSettings(risk="scenario", horizon=5))
    np.testing.assert_allclose(np.log1p(simulated.returns).mean(axis=0), expected, atol=5e-4)
    np.testing.assert_allclose(horizon_moments(margins, 5)[0], expected)
    assert Simulator.of_law(margins, "t").score_of(0, np.expm1(means[0][0])) == pytest.approx(0, abs=1e-6)


def test_the_monte_carlo_error_is_the_spread_across_seeds(margins):
    dependence, weights = fit_dependence("t_copula", margins), np.full(6, 1 / 6)
    risks = [simulate(margins, dependence, RiskSettings(scenarios=4000), seed) for seed in range(40)]
    spread = np.std([risk.cvar(weights) for risk in risks], ddof=1)
    assert np.mean([risk.standard_error(weights) for risk in risks]) == pytest.approx(spread, rel=0.3)


@pytest.mark.parametrize("nu", [None, 4])
def test_a_conditional_shock_matches_the_draws_that_fall_near_it(margins, nu):
    dependence, rng = Dependence(fit_dependence("c_vine", margins).correlation, nu=nu), np.random.default_rng(0)
    free = dependence.sample(rng.random((400_000, 7)))
    near, given = free[np.abs(free[:, 2] + 2) < 0.08], dependence.sample_given(2, -2.0, rng.random((20_000, 7)))
    np.testing.assert_allclose(given.mean(axis=0), near.mean(axis=0), atol=0.06)
    np.testing.assert_allclose(given.std(axis=0), near.std(axis=0), atol=0.06)


def test_a_scenario_study_keeps_the_yardstick_and_reports_fresh_draws(demo, demo_study):
    study, again, other = (cvarport.compare(demo, risk="scenario", models="t_copula", seed=seed) for seed in (0, 0, 1))
    table = study.tables["comparison"]
    assert table["cvar"][0] == demo_study.tables["comparison"]["cvar"][0]
    assert table["status"].tolist()[1:] == ["ok", "ok"]
    assert 0 < abs(table["fresh_cvar"][1] - table["model_cvar"][1]) < 5 * table["cvar_error"][1]
    assert table["fresh_max_risk_share"][1] < 1.1 * study.mandate.cap
    assert table.equals(again.tables["comparison"])
    assert not table.equals(other.tables["comparison"])
