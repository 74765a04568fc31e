"""Each column of a study's tables holds the figure that its name says, worked out again from the stages."""

import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from scipy import stats
from statsmodels.stats.diagnostic import acorr_ljungbox, het_arch
from support import make_market

import cvarport

EQUAL = "model == 'baseline' and portfolio == 'equal_weight'"


def tail_mean(losses, confidence=0.95):
    """By Rockafellar and Uryasev's minimum, which needs no rule for ties."""
    losses = np.asarray(losses)
    return min(level + np.maximum(losses - level, 0).mean() / (1 - confidence) for level in losses)


@pytest.fixture(scope="module")
def market():
    return make_market(801, 4)


@pytest.fixture(scope="module")
def study(market):
    models = ["c_vine", "glasso"]
    return cvarport.compare(
        *market, models=models, penalty=0.2, lasso="plain", holdings={"DDD": 5000, "AAA": 100}, cash=2e4
    )


@pytest.fixture(scope="module")
def tested(market):
    return cvarport.backtest(
        *market, models=["c_vine", "glasso"], penalty=1, lasso="plain", window=300, rebalance=50, jobs=1
    )


def test_the_comparison_measures_each_portfolio_on_the_yardstick_and_on_its_own_model(study):
    yardstick = cvarport.yardstick(study.margins)
    for row in study.tables["comparison"].itertuples():
        own = cvarport.build_risk(study.margins, study.runs[row.model].dependence)
        listed = study.tables["weights"].query("model == @row.model and portfolio == @row.portfolio")
        weights = listed["weight"].to_numpy()
        expected = {
            "cvar": yardstick.cvar(weights),
            "var": yardstick.value_at_risk(weights),
            "model_cvar": own.cvar(weights),
            "max_risk_share": own.risk_shares(weights).max(),
            "yardstick_max_risk_share": yardstick.risk_shares(weights).max(),
            "max_weight": weights.max(),
            "distance": np.abs(weights - study.portfolio.weights).sum() / 2,
        }
        assert {name: getattr(row, name) for name in expected} == pytest.approx(expected)
        np.testing.assert_allclose(listed["yardstick_risk_share"], yardstick.risk_shares(weights))
    assert study.tables["comparison"].eval("model_cvar / cvar").iloc[-1] < 0.9


def test_each_portfolio_is_best_at_its_own_objective(study):
    least, spread = (study.runs["c_vine"].portfolios[name] for name in ("min_cvar", "min_concentration"))
    assert least.cvar < 0.99 * spread.cvar
    assert spread.cvar * spread.risk_shares.max() < 0.9 * least.cvar * least.risk_shares.max()


def test_the_margins_table_tests_each_stocks_own_residuals(study):
    for row in study.tables["margins"].itertuples():
        residuals = study.margins.residuals[row.ticker].dropna()
        assert row.ljung_box_p == pytest.approx(acorr_ljungbox(residuals, [10], model_df=2)["lb_pvalue"].iloc[0])
        assert row.arch_lm_p == pytest.approx(het_arch(residuals, 10, result_object=True).lmpval)
        assert row.kurtosis == pytest.approx(stats.kurtosis(residuals))
    fits = study.tables["margin_fits"]
    best = fits.loc[fits.groupby("ticker")["bic"].idxmin()]
    assert best["chosen"].all()
    assert best["family"].tolist() == study.tables["margins"]["best_family"].tolist()


def test_the_trade_summary_measures_the_book_before_and_after(study, market):
    values = market[0].iloc[-1] * [100, 0, 0, 5000]
    weights = (values / (values.sum() + 2e4)).to_numpy()
    summary = study.tables["trade_summary"].set_index("stage")
    assert summary.loc["now", "value"] == pytest.approx(values.sum() + 2e4)
    assert summary.loc["now", "cvar"] == pytest.approx(study.yardstick.cvar(weights))
    assert summary.loc["after", "cvar"] == pytest.approx(study.tables["comparison"]["cvar"][1], rel=1e-3)
    current = study.tables["stress_shock"].query("portfolio == 'current'").iloc[0]
    assert current["direct_loss"] == pytest.approx(0.1 * weights[study.margins.tickers.index(current["ticker"])])


def test_the_tail_loss_of_a_shock_is_the_other_stocks_cvar_on_top_of_the_direct_loss(market):
    study = cvarport.compare(
        market[0][["AAA", "BBB"]], models="glasso", penalty=1, lasso="plain", shock="AAA=-10%", confidence=0.9
    )
    row = study.tables["stress_shock"].query("portfolio == 'equal_weight'").iloc[0]
    alone = cvarport.build_risk(
        study.margins, study.runs["glasso"].dependence, cvarport.RiskSettings(risk="scenario", confidence=0.9)
    )
    assert row["direct_loss"] == pytest.approx(0.05)
    assert row["tail_loss"] - 0.05 == pytest.approx(alone.cvar(np.array([0.0, 0.5])), rel=0.06)


def test_the_baselines_are_what_their_names_say(tested, market):
    date = tested.decisions[2]
    window = market[0].loc[:date].tail(301)
    weights = tested.tables["backtest_weights"].query("date == @date and model == 'baseline'")
    weights = weights.pivot(index="ticker", columns="portfolio", values="weight")
    inverse = 1 / np.log(window).diff().std()
    np.testing.assert_allclose(weights["equal_weight"], 0.25)
    np.testing.assert_allclose(weights["inverse_volatility"], inverse / inverse.sum())
    losses = -window.pct_change().dropna().to_numpy()
    least = tail_mean(losses @ weights["historical_min_cvar"].to_numpy())
    nearby = 0.9 * weights["historical_min_cvar"].to_numpy() + 0.1 * np.eye(4)
    assert all(least < tail_mean(losses @ other) for other in nearby)


def test_the_confidence_set_keeps_the_sound_model_and_drops_the_one_that_sees_no_links(tested):
    table = tested.tables["model_confidence_set"].set_index("model")
    assert table["in_set"].to_dict() == {"c_vine": True, "glasso": False}
    assert table.loc["c_vine", "fz_loss"] < table.loc["glasso", "fz_loss"]
    assert table.loc["c_vine", "breach_rate"] < 0.075 < table.loc["glasso", "breach_rate"]


def test_the_backtest_table_scores_each_strategys_own_days(tested):
    table, daily = tested.tables["backtest"], tested.tables["backtest_daily"]
    reference = tail_mean(-daily.query(EQUAL)["gross_return"])
    for (model, portfolio), days in daily.groupby(["model", "portfolio"]):
        row = table.set_index(["model", "portfolio"]).loc[model, portfolio]
        losses = -days["gross_return"]
        breached = losses > days["var"]
        assert (days["cvar"] > days["var"]).all()
        assert row["realised_cvar"] == pytest.approx(tail_mean(losses))
        assert row["against_equal_weight"] == pytest.approx(tail_mean(losses) / reference - 1)
        assert row["breach_rate"] == pytest.approx(breached.mean())
        assert row["tail_loss_ratio"] == pytest.approx((losses / days["cvar"])[breached].mean())
        pd.testing.assert_series_equal(days["breach"], breached, check_names=False)
    cvar = table.set_index(["model", "portfolio"])["realised_cvar"]
    for pair in tested.tables["cvar_differences"].itertuples():
        difference = cvar[pair.model_a, pair.portfolio_a] - cvar[pair.model_b, pair.portfolio_b]
        assert pair.difference == pytest.approx(difference, abs=1e-12)


def test_fresh_scenarios_measure_the_same_weights_on_the_same_model(market):
    study = cvarport.compare(market[0], models=["c_vine", "glasso"], penalty=1, lasso="plain", risk="scenario")
    table = study.tables["comparison"]
    np.testing.assert_allclose(table["fresh_cvar"], table["model_cvar"], rtol=0.03)
    assert (table["fresh_cvar"] != table["model_cvar"]).all()
    np.testing.assert_allclose(
        study.tables["weights"]["fresh_risk_share"], study.tables["weights"]["risk_share"], atol=0.04
    )


def test_the_frontier_has_the_yardstick_beside_the_models_own_figure(market):
    study = cvarport.compare(market[0], models="glasso", penalty=1, lasso="plain", frontier=True, max_risk_share=1)
    last, least = study.tables["frontier"].iloc[-1], study.tables["comparison"].iloc[1]
    assert (last["cvar"], last["model_cvar"]) == pytest.approx((least["cvar"], least["model_cvar"]))
    assert last["cvar"] > 1.1 * last["model_cvar"]


def test_liquidity_limits_count_the_cash_in_the_portfolios_value(market):
    close, volume = market[0], market[1] / [100, 1, 1, 1]
    study = cvarport.compare(close, volume, holdings={"BBB": 10_000}, cash=1e6, max_adv=0.2, max_risk_share=1, impact=0)
    value = 1e6 + 10_000 * close["BBB"].iloc[-1]
    assert study.portfolio.weights["AAA"] == pytest.approx(0.18 * (close * volume)["AAA"].tail(60).mean() / value)


@pytest.mark.parametrize(("last_days", "weather"), [(0.0, "Today is calm"), (-0.04, "Today is stormy")])
def test_the_words_and_the_history_say_how_today_compares(market, last_days, weather):
    log = np.log(market[0]).diff().fillna(0.0)
    log.iloc[-15:] = 0.25 * log.iloc[-15:] + last_days
    study = cvarport.compare(np.exp(log.cumsum()), models="c_vine", horizon=5)
    history, weights = study.tables["risk_history"], study.portfolio.weights
    assert weather in cvarport.summary(study)
    assert history["next_cvar"].iloc[-1] == pytest.approx(cvarport.yardstick(study.margins).cvar(weights))
    np.testing.assert_allclose(history["loss"][1:], -np.expm1(log[1:]) @ weights, atol=1e-12)
    assert (history["loss"] > history["next_var"].shift()).mean() == pytest.approx(0.05, abs=0.02)
    assert cvarport.charts(study)["history"].data[1].y[-1] == pytest.approx(history["next_cvar"].iloc[-1], rel=1e-4)


def test_the_verdict_has_the_cost_of_the_lower_risk(tested):
    daily = tested.tables["backtest_daily"]
    own = daily.query("model == 'c_vine' and portfolio == 'min_cvar'")["net_return"]
    row, equal = tested.tables["backtest"].iloc[1], tested.tables["backtest"].iloc[0]
    assert row["annual_volatility"] == pytest.approx(own.std() * np.sqrt(252))
    assert row["sharpe"] == pytest.approx(own.mean() * 252 / row["annual_volatility"])
    assert row["return_gap"] == pytest.approx(row["annual_return"] - equal["annual_return"])
    error = (own.to_numpy() - daily.query(EQUAL)["net_return"].to_numpy()).std() * 252 / np.sqrt(500)
    assert row["return_gap_upper"] - row["return_gap_lower"] == pytest.approx(4 * error, rel=0.4)
    words = " ".join(cvarport.summary(tested).split())
    assert f"It returned {row['annual_return']:.1%} a year after costs, against {equal['annual_return']:.1%}" in words


def test_a_year_too_short_for_a_cvar_has_none():
    years = cvarport.backtest(make_market(600, 3, end="2024-02-15")[0], models="c_vine", window=300, rebalance=100)
    years = years.tables["backtest_years"].query(EQUAL)
    assert years["realised_cvar"].notna().tolist() == [False, True, False]
    assert years["net_return"].notna().all()


def test_the_peers_are_scored_on_the_same_portfolio_and_days():
    close = make_market(1101, 3)[0]
    tables = cvarport.backtest(close, models="c_vine", window=300, rebalance=100, jobs=1).tables
    daily = tables["backtest_daily"].query(EQUAL)
    percent, by_arch = 100 * daily["gross_return"].to_numpy(), []
    for day in (500, 625, 750):
        fit = arch_model(percent, mean="Zero", o=1, dist="t").fit(last_obs=day, disp="off")
        losses = np.sort(-fit.std_resid[:day])
        volatility = np.sqrt(fit.forecast(start=day - 1).variance.to_numpy()[:-1, 0][:125]) / 100
        by_arch.append(np.outer(volatility, [losses[-int(np.ceil(day / 20))], tail_mean(losses)]))
    past = -close.pct_change().mean(axis=1).to_numpy()
    windows = [np.sort(past[day - 299 : day + 1]) for day in (800, 900, 1000)]
    forecasts = {
        "cvarport": daily[["var", "cvar"]].to_numpy()[500:],
        "arch": np.vstack(by_arch),
        "historical_simulation": np.repeat([[window[-15], window[-15:].mean()] for window in windows], 100, axis=0),
    }
    scores, loss = tables["forecast_scores"].query(EQUAL).set_index("forecaster"), -percent[500:] / 100
    for name, (var, cvar) in ((name, both.T) for name, both in forecasts.items()):
        expected = np.mean((loss >= var) * (loss - var) / (0.05 * cvar) + var / cvar + np.log(cvar) - 1)
        assert scores.loc[name, "fz_loss"] == pytest.approx(expected, abs=1e-4), name
    np.testing.assert_allclose(scores["against_arch"], scores["fz_loss"] - scores.loc["arch", "fz_loss"], atol=1e-12)
