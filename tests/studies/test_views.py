"""Betas to drivers, and the analyst's views."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import cvarport
from cvarport import DataError

QUICK = {"models": "sample"}
DAYS = 900
_RNG = np.random.default_rng(0)
_ORE, _OWN_GOLD, _MARKET = _RNG.normal(0, 0.01, (3, DAYS))
_GOLD = 0.4 * _ORE + _OWN_GOLD
# Gold closes overnight, so most of the answer to it comes a day late.
_HEARD = 0.3 * _GOLD + 0.7 * np.append(0, _GOLD[:-1])
BETAS = pd.DataFrame(
    {"ORE": [0, 0.1, 0.8, 1.0, 0.4], "GC=F": [1.8, 1.4, 0, 0, 0.3]}, ["AAA", "BBB", "CCC", "DDD", "E-E"]
)
_LOG = np.column_stack([_ORE, _HEARD]) @ BETAS.T.to_numpy() + _MARKET[:, None] + _RNG.normal(0, 0.012, (DAYS, 5))
LOG = pd.DataFrame(_LOG, pd.bdate_range(end="2024-06-28", periods=DAYS), BETAS.index)
LOG = LOG.assign(**{"ORE": _ORE, "GC=F": _GOLD, "IDX": LOG.mean(axis=1) + _RNG.normal(0, 0.002, DAYS)})
CLOSE = 20 * np.exp(LOG.cumsum())
STOCKS, DRIVERS = list(BETAS.index), list(BETAS)
PRICES = CLOSE.drop(columns="IDX")
GROUPS = dict(zip(STOCKS, ["Gold", "Gold", "Iron", "Iron", "Other"], strict=True))
WEIGHTS = pd.Series([0.3, 0.25, 0.2, 0.15, 0.1], STOCKS)
HELD = (1e6 * WEIGHTS / CLOSE[STOCKS].iloc[-1]).round()


def regressed(returns):
    terms = pd.concat(
        {(name, days): LOG[name].iloc[1:].shift(days) for name in DRIVERS for days in (1, 0, -1)}, axis=1
    ).dropna()
    fit = sm.OLS(returns[terms.index].to_numpy(), sm.add_constant(terms.to_numpy())).fit(
        cov_type="HAC", cov_kwds={"maxlags": 5}
    )
    test = fit.t_test(np.column_stack([np.zeros(2), np.kron(np.eye(2), np.ones(3))]))
    months = pd.concat([returns, LOG[DRIVERS] @ test.effect], axis=1).loc[terms.index].rolling(21).sum()
    return test.effect, test.conf_int(), 1 - (months.iloc[:, 0] - months.iloc[:, 1]).var() / months.iloc[:, 0].var()


def test_betas_and_intervals_are_those_of_a_regression():
    study = cvarport.assess(CLOSE, holdings=HELD, drivers=DRIVERS, benchmark="IDX", **QUICK)
    table = study.tables["exposures"].set_index("driver")
    weights = study.tables["positions"].set_index("ticker")["weight"][STOCKS]
    betas, intervals, explained = regressed(LOG[STOCKS] @ weights)
    np.testing.assert_allclose(table.loc[DRIVERS, "beta"], betas, rtol=1e-6)
    np.testing.assert_allclose(table.loc[DRIVERS, ["lower", "upper"]], intervals, rtol=1e-3)
    np.testing.assert_allclose(table.loc[DRIVERS, "beta"], weights @ BETAS, atol=0.12)
    np.testing.assert_allclose(table.loc[DRIVERS, "benchmark_beta"], regressed(LOG["IDX"])[0], rtol=1e-6)
    shares = table["risk_share"]
    assert (shares.sum(), shares[DRIVERS].sum()) == pytest.approx((1, explained), abs=1e-3)
    own_variance = 0.012**2 * (weights**2).sum()
    own_news = (1 - explained) * own_variance / (own_variance + 0.01**2)
    assert shares.iloc[-1] == pytest.approx(own_news, rel=0.2)
    assert table.loc[DRIVERS, "pinned_down"].all()


@pytest.mark.parametrize("noise", [0.0, 2e-4])
def test_two_drivers_that_are_nearly_one_are_not_pinned_down(noise):
    twin = CLOSE["ORE"] * np.exp(np.cumsum(np.random.default_rng(1).normal(0, noise, DAYS)))
    study = cvarport.assess(PRICES.assign(TWIN=twin), holdings=HELD, drivers=[*DRIVERS, "TWIN"], **QUICK)
    assert study.tables["exposures"]["pinned_down"][:3].tolist() == [False, True, False]
    assert "cannot pin down" in " ".join(cvarport.summary(study).split())


def test_a_limit_on_a_beta_holds_in_every_command():
    options = {"drivers": DRIVERS, "driver_betas": ["GC=F=:0.4"], "max_risk_share": 1, **QUICK}
    assert cvarport.assess(PRICES, holdings=HELD, **options).breached
    run = cvarport.compare(PRICES, holdings=HELD, **options)
    assert run.tables["exposures"].set_index(["book", "driver"])["beta"]["target", "GC=F"] == pytest.approx(0.36)
    morning = cvarport.assess(PRICES, holdings=run.holdings_after, **options)
    assert morning.tables["limits"][["level", "breached"]].iloc[0].tolist() == [pytest.approx(0.36, abs=1e-3), False]
    weights = cvarport.backtest(PRICES, window=800, rebalance=50, **options).tables["backtest_weights"]
    weights = weights.query("portfolio == 'min_cvar'").pivot(index="date", columns="ticker", values="weight")
    np.testing.assert_allclose(weights @ BETAS["GC=F"], 0.36, atol=0.08)


def viewed(view, **options):
    return cvarport.compare(PRICES, groups=GROUPS, drivers=DRIVERS, benchmark=WEIGHTS, view=view, **QUICK, **options)


def test_views_are_blended_as_black_and_litterman_do():
    study = viewed(["GC=F=-20%", "Iron=5%", "E-E-AAA=3%"], view_confidence=0.4, cash_rate=0.02)
    table = study.tables["views"].set_index("ticker")
    covariance = pd.DataFrame(252 * study.forecast.yardstick.covariance, table.index, table.index)
    weights = WEIGHTS.reindex(table.index, fill_value=0.0)
    prior = 0.02 + 0.3 * covariance @ weights / np.sqrt(weights @ covariance @ weights)
    rows = pd.DataFrame([{"GC=F": 1}, {"CCC": 4 / 7, "DDD": 3 / 7}, {"E-E": 1, "AAA": -1}], columns=table.index).fillna(
        0.0
    )
    sureness = np.diag(1 / (1.5 * np.diag(rows @ covariance @ rows.T)))
    precision, rows = np.linalg.inv(covariance), rows.to_numpy(float)
    # The form with precisions, which the product does not use.
    expected = np.linalg.solve(
        precision + rows.T @ sureness @ rows, precision @ prior + rows.T @ sureness @ [-0.2, 0.05, 0.03]
    )
    np.testing.assert_allclose(table[["prior", "expected_return"]].T, [prior, expected], atol=1e-9)
    assert "The views change no order" in " ".join(cvarport.summary(study).split())


def test_a_certain_view_on_a_driver_moves_each_stock_by_its_response():
    table = viewed({"GC=F": -0.2}, view_confidence=1).tables["views"].set_index("ticker")
    change = table["expected_return"] - table["prior"]
    assert table.loc["GC=F", "expected_return"] == pytest.approx(-0.2)
    alone = BETAS["GC=F"] + BETAS["ORE"] * 0.4 / 1.16
    np.testing.assert_allclose(change[STOCKS] / change["GC=F"], alone, atol=0.2)


@pytest.mark.parametrize("prior", [{"benchmark": WEIGHTS}, {"holdings": HELD, "headroom": 0, "cost_weight": 0}])
@pytest.mark.parametrize("horizon", [1, 10])
def test_with_no_view_the_most_return_at_the_priors_risk_is_the_prior(prior, horizon):
    options = {"max_risk_share": 1, "models": ["t_copula"], "horizon": horizon, "cash_rate": 0.03}
    budget = cvarport.compare(CLOSE[STOCKS], **options).yardstick.cvar(WEIGHTS)
    study = cvarport.compare(CLOSE[STOCKS], portfolio="max_return", max_cvar=budget, **options, **prior)
    np.testing.assert_allclose(study.portfolio.weights, WEIGHTS, atol=5e-3)


def test_the_orders_show_what_a_view_changed():
    options = {"holdings": HELD, "portfolio": "max_return", "max_cvar": 0.04, "max_risk_share": 1}
    study, plain = viewed({"GC=F": "-10%"}, **options), viewed({}, **options)
    table = study.tables["views"].set_index("ticker").loc[STOCKS]
    without = plain.tables["trades"].set_index("ticker")["shares_traded"]
    assert table["shares_without_views"].to_dict() == without.to_dict()
    assert table.loc["AAA", "shares_traded"] < without["AAA"]
    assert "The views move" in " ".join(cvarport.summary(study).split())


def test_your_own_returns_can_be_the_prior_and_a_least_return_uses_the_blend():
    own = pd.Series(0.08, STOCKS)
    study = viewed({"DDD": 0.28}, expected_returns=own, min_return=0.15, max_risk_share=1)
    table = study.tables["views"].set_index("ticker").loc[STOCKS]
    assert (table["prior"].tolist(), table.loc["DDD", "expected_return"]) == (own.tolist(), pytest.approx(0.18))
    assert study.portfolio.weights @ table["expected_return"] == pytest.approx(0.15)
    assert "Without the views, no portfolio" in " ".join(cvarport.summary(study).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "AAA=5%"}, "--view needs --expected-returns, or a --benchmark or --holdings"),
        ({"view": "ZZZ=5%", "holdings": HELD}, "--view names ZZZ"),
        ({"view": "AAA=20", "holdings": HELD}, "write NAME=RETURN"),
        ({"view": ["AAA=5%", "BBB=5%", "AAA-BBB=9%"], "view_confidence": 1, "holdings": HELD}, "contradict"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(DataError, match=message):
        cvarport.compare(CLOSE[STOCKS], **options, **QUICK)
