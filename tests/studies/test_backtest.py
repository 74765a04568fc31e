from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from distributed import LocalCluster
from support import make_market, read_table, table_bytes

import cvarport
from cvarport.dependence import sample
from cvarport.market.cache import cache_folder
from cvarport.studies import preparation
from cvarport.studies.backtest import schedule

BOTH = ["c_vine", "sample"]
QUICK = {"window": 300, "rebalance": 25, "jobs": 1}
FLAGS = ("--prices", "prices.csv", "--models", "c_vine", "--window", 300, "--rebalance", 25, "--jobs", 1)
EQUAL = "model == 'baseline' and portfolio == 'equal_weight'"


@pytest.fixture
def market():
    return make_market(451, 4)


def run(close, volume=None, models=BOTH, **settings):
    return cvarport.backtest(close, volume, models=models, **QUICK | settings).tables


def equal_weight(tables, column="gross_return"):
    return tables["backtest_daily"].query(EQUAL).set_index("date")[column]


@pytest.mark.parametrize(
    "settings",
    [{}, {"window": "expanding", "warm_up": 300, "volatility": "sample"}, {"max_turnover": 0.05, "max_risk_share": 1}],
    ids=["rolling", "expanding", "turnover limit"],
)
@pytest.mark.parametrize("day", [350, 362])
def test_the_future_moves_no_weight_or_forecast(market, settings, day):
    close, volume = market
    # Only the future can tell whether these are a bad tick, stale prices and a delisting.
    close.iloc[day - 1 : day + 1, 0] *= 5
    close.iloc[day - 3 : day + 30, 1] = close.iloc[day - 4, 1]
    close.iloc[day - 8 : day + 9, 2] = np.nan
    other, other_volume = close.copy(), volume.copy()
    other.iloc[day + 1 :] = make_market(451, 4, seed=9)[0].iloc[day + 1 :] * close.ffill().iloc[day] / 10
    other.iloc[day + 1 :, 2] = np.nan
    other_volume.iloc[day + 1 :] *= 7
    first, second = run(close, volume, BOTH, **settings), run(other, other_volume, BOTH, **settings)

    def known(tables):
        weights, daily = tables["backtest_weights"], tables["backtest_daily"]
        forecasts = daily.loc[daily["date"] <= close.index[day + 1], ["date", "model", "portfolio", "var", "cvar"]]
        return weights[weights["date"] <= close.index[day]], forecasts

    for ours, theirs in zip(known(first), known(second), strict=True):
        assert len(ours) > 50
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    assert not first["backtest_weights"].equals(second["backtest_weights"])


def test_a_decision_is_what_run_gives_on_that_day(market):
    tables, dates = run(*market, cost_weight=0), market[0].index
    study = cvarport.compare(*market, models="c_vine", start=dates[50], end=dates[350])
    chosen = "model == 'c_vine' and portfolio == 'min_cvar'"
    weights, daily = tables["backtest_weights"].query(chosen), tables["backtest_daily"].query(chosen).set_index("date")
    np.testing.assert_array_equal(weights.loc[weights["date"] == dates[350], "weight"], study.portfolio.weights)
    assert daily.loc[dates[351], "cvar"] == pytest.approx(study.tables["comparison"]["cvar"][1])
    assert daily["cvar"].nunique() == len(daily)


def test_the_accounts_match_a_holder_of_shares(market):
    close, cost = market[0], 0.005
    shares, values, traded = 0.25 / close.iloc[300], [1.0], 0.0
    for day in range(301, 451):
        values.append(shares @ close.iloc[day])
        if (day - 300) % 25 == 0 and day < 450:
            change = (shares * close.iloc[day] / values[-1] - 0.25).abs().sum()
            shares, traded = 0.25 * values[-1] * (1 - cost * change) / close.iloc[day], traded + change / 2
    tables, values = run(close, cost_bps=50), pd.Series(values)
    row = tables["backtest"].query(EQUAL).iloc[0]
    np.testing.assert_allclose(equal_weight(tables, "wealth"), values[1:])
    assert row["annual_return"] == pytest.approx(values.iloc[-1] ** (252 / 150) - 1)
    assert row["turnover"] == pytest.approx(traded * 252 / 150)
    assert row["max_drawdown"] == pytest.approx((1 - values / values.cummax()).max())
    worst = (-equal_weight(tables)).nlargest(8).to_numpy()
    assert row["realised_cvar"] == pytest.approx((worst[:7].sum() + 0.5 * worst[7]) / 7.5)
    assert tables["backtest_risk_shares"].query(EQUAL)["risk_share"].sum() == pytest.approx(1)
    assert (1 + tables["backtest_years"].query(EQUAL)["net_return"]).prod() == pytest.approx(values.iloc[-1])


def test_a_suspended_holding_is_stuck_and_bears_its_reopening(market):
    close, volume = market
    before = equal_weight(run(close, volume))
    close.iloc[340:410, 0] = np.nan
    close.iloc[410:, 0] *= 0.2 * close.iloc[339, 0] / close.iloc[410, 0]
    tables = run(close, volume)
    held = tables["backtest_holdings"].query(EQUAL + " and ticker == 'AAA'").set_index("date")["weight"]
    assert 0.15 < held[close.index[400]] < 0.35
    assert equal_weight(tables)[close.index[410]] < before[close.index[410]] - 0.12
    assert tables["backtest_events"][["event", "ticker"]].to_numpy().tolist() == [["suspended", "AAA"]] * 3


def test_a_delisted_holding_exits_at_its_last_price(market):
    close, volume = market
    close.iloc[340:, 0] = np.nan
    study = cvarport.backtest(close, volume, models=BOTH, **QUICK)
    held = study.tables["backtest_holdings"].query(EQUAL)
    np.testing.assert_allclose(held.loc[held["date"] == close.index[350], "weight"], [1 / 3] * 3)
    assert study.tables["backtest_events"][["date", "event"]].to_numpy().tolist() == [[close.index[339], "delisted"]]
    assert "exit at the last price: AAA" in " ".join(cvarport.summary(study).split())


def test_a_code_that_is_silent_for_over_a_year_is_sold_and_its_next_owner_is_not_borne():
    close, volume = make_market(700, 4)
    close.iloc[340:620, 0] = np.nan
    ended = run(close.assign(AAA=close["AAA"][:340]), volume, rebalance=50)
    close.iloc[620:, 0] *= 0.4
    reused = run(close, volume, rebalance=50)
    pd.testing.assert_series_equal(equal_weight(reused), equal_weight(ended))
    assert reused["backtest_events"][["date", "event"]].to_numpy().tolist() == [[close.index[339], "delisted"]]


def test_a_consolidation_is_not_a_gain(market):
    close, volume = market
    before = equal_weight(run(close, volume), "wealth")
    close.iloc[360:, 0] *= 10
    volume.iloc[360:, 0] /= 10
    np.testing.assert_allclose(equal_weight(run(close, volume), "wealth"), before, rtol=0.01)


def test_a_failed_refit_keeps_the_previous_weights(market, monkeypatch):
    dates, real_fit = market[0].index, sample.fit

    def fit(margins, settings):
        if margins.returns.dates[-1] == dates[350]:
            raise cvarport.NumericalError("no luck")
        return real_fit(margins, settings)

    monkeypatch.setattr(sample, "fit", fit)
    tables = run(*market, models=BOTH)
    weights = (
        tables["backtest_weights"].query("model == 'sample' and portfolio == 'min_cvar'").set_index("date")["weight"]
    )
    held = (
        tables["backtest_holdings"].query("model == 'sample' and portfolio == 'min_cvar'").set_index("date")["weight"]
    )
    grown = held[dates[325]].to_numpy() * (market[0].iloc[350] / market[0].iloc[325]).to_numpy()
    np.testing.assert_allclose(weights[dates[350]], grown / (grown.sum() + 1 - held[dates[325]].sum()))
    daily = tables["backtest_daily"].query("model == 'sample' and portfolio == 'min_cvar'").set_index("date")
    assert daily.loc[dates[351], "net_return"] == pytest.approx(daily.loc[dates[351], "gross_return"], abs=1e-12)
    assert tables["backtest_events"]["detail"].tolist() == ["previous weights kept: no luck"]
    assert tables["backtest"].query("portfolio == 'min_cvar'")["status"].tolist() == ["ok", "some_refits_failed"]


def test_a_model_that_never_fits_has_no_figures(market, monkeypatch):
    def fit(margins, settings):
        raise cvarport.NumericalError("no luck")

    monkeypatch.setattr(sample, "fit", fit)
    study = cvarport.backtest(*market, models=BOTH, **QUICK)
    row = study.tables["backtest"].query("model == 'sample' and portfolio == 'min_cvar'").iloc[0]
    assert (row["status"], np.isnan(row["realised_cvar"])) == ("failed", True)
    assert "No refit succeeded for Sample correlation" in cvarport.summary(study)


def test_a_turnover_limit_holds_at_every_rebalance(market):
    free, limited = (run(*market, max_risk_share=1, **extra)["backtest"] for extra in ({}, {"max_turnover": "1%"}))
    most = 5 * 0.01 * 252 / 150
    assert limited.query("portfolio == 'min_cvar'")["turnover"].max() <= most + 1e-6 < free["turnover"][1]


def sales_by_date(tables, close):
    """Each stock's sales at each rebalance of the least-CVaR portfolio, from the holdings and the prices alone."""
    held = tables["backtest_holdings"].query("model == 'c_vine' and portfolio == 'min_cvar'")
    held = held.pivot(index="date", columns="ticker", values="weight").fillna(0.0)
    marks = close.ffill().loc[held.index, held.columns]
    before = (held.shift() * marks / marks.shift()).iloc[1:]
    value = before.sum(axis=1) + 1 - held.sum(axis=1).shift().iloc[1:]
    daily = tables["backtest_daily"].query("model == 'c_vine' and portfolio == 'min_cvar'").set_index("date")
    left_after_costs = ((1 + daily["net_return"]) / (1 + daily["gross_return"])).shift(-1)[held.index[1:]]
    return held, (before.div(value, axis=0) - held.iloc[1:].mul(left_after_costs, axis=0)).clip(lower=0)


@pytest.mark.parametrize("limits", [{"max_risk_share": 1}, {"max_risk_share": 1, "max_weight": 0.35}, {}])
def test_a_forced_sale_neither_counts_against_the_turnover_limit_nor_stops_the_refits(market, limits):
    close, volume = market
    close.iloc[340:, 0] = np.nan
    tables = run(close, volume, max_turnover=0.05, **limits)
    held, sales = sales_by_date(tables, close)
    row = tables["backtest"].query("model == 'c_vine' and portfolio == 'min_cvar'").iloc[0]
    assert (row["status"], row["failed_refits"]) == ("ok", 0)
    assert sales["AAA"].max() > 0.25
    assert row["forced_turnover"] == pytest.approx(sales["AAA"][close.index[350]] * 252 / 150)
    assert sales.drop(index=close.index[350]).sum(axis=1).max() <= 0.0501
    assert sales.drop(columns="AAA").sum(axis=1).max() <= 0.0501  # sales also pay the costs, so they pass the buys
    np.testing.assert_allclose(held.sum(axis=1), 1, atol=1e-4)  # whole shares leave a little cash
    assert held.max(axis=None) <= limits.get("max_weight", 1) + 1e-6


def test_the_turnover_limit_holds_around_a_holding_that_cannot_be_sold(market):
    close, volume = market
    close.iloc[340:380, 0] = np.nan
    held, sales = sales_by_date(run(close, volume, max_turnover=0.01, max_risk_share=1), close)
    assert held["AAA"].min() > 0.25
    assert 0.0099 < sales.sum(axis=1).max() <= 0.01002
    np.testing.assert_allclose(held.sum(axis=1), 1, atol=1e-4)


def test_processes_and_a_cluster_give_identical_tables(market):
    alone = run(*market, models=BOTH)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        clustered = run(*market, models=BOTH, scheduler=cluster.scheduler_address)
    for tables in (run(*market, models=BOTH, jobs=2), clustered):
        for name, table in alone.items():
            pd.testing.assert_frame_equal(tables[name], table, check_exact=True)


def test_an_interrupted_run_resumes_but_only_with_the_same_data_and_settings(market, cli, monkeypatch):
    cli = partial(cli, tables_only=True)
    market[0].to_csv("prices.csv")
    assert cli("backtest", *FLAGS, "--out", "whole").status == 0
    assert not list(cache_folder().glob("checkpoints/*"))
    calls, real_refit = [], schedule.refit

    def interrupted(task):
        calls.append(task)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return real_refit(task)

    monkeypatch.setattr(schedule, "refit", interrupted)
    assert cli("backtest", *FLAGS, "--out", "resumed").status == 1
    assert not Path("resumed").exists()
    assert "Resuming" not in cli("backtest", *FLAGS, "--confidence", "0.9").err
    (market[0] + 0.01).to_csv("other.csv")
    assert "Resuming" not in cli("backtest", *FLAGS[2:], "--prices", "other.csv").err
    calls[:] = []
    assert "Resuming: 3 of 6" in cli("backtest", *FLAGS, "--out", "resumed").err
    assert len(calls) == 3
    assert table_bytes("resumed") == table_bytes("whole")


def test_the_outputs(market, cli):
    market[0].to_csv("prices.csv")
    result = cli("backtest", *FLAGS, "--models", "sample", "--out", "out")
    assert "The 2 models cannot be told apart" in result.out
    assert "Survivorship" in result.out
    first = openpyxl.load_workbook("out/backtest.xlsx").worksheets[0]
    assert first["A2"].value == "Realised CVaR"
    assert "cannot be told apart" in first["A6"].value
    assert len(first._charts) == 2
    assert len(read_table("out", "cvar_differences")) == 10
    assert cli("backtest", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("out") == table_bytes("again")


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--window 1000", 2, "history is too short"),
        ("--window 100", 2, "shorter than the 250 returns"),
        ("--window soon", 2, "or expanding"),
        ("--max-risk-share 0.1", 3, "cannot be met"),
        ("--scheduler nonsense://127.0.0.1:1", 2, "could not be reached"),
    ],
)
def test_bad_input(market, cli, flags, status, message):
    market[0].to_csv("prices.csv")
    result = cli("backtest", *FLAGS, *flags.split())
    assert result.status == status
    assert message in result.err


def test_the_models_beat_the_historical_portfolio_on_liquid_miners(panel):
    table = cvarport.backtest(panel("liquid19"), models="adaptive_glasso", max_risk_share=1, jobs=1).tables["backtest"]
    cvar = table.set_index("portfolio")["realised_cvar"]
    assert cvar["min_cvar"] <= 0.95 * cvar["historical_min_cvar"]


def test_the_top_stocks_are_chosen_afresh_and_only_they_are_fitted(market, monkeypatch):
    close, volume = market
    volume = volume * [30, 10, 1, 1] / close
    volume.iloc[360:, 3] *= 1000
    fitted, real_fit = [], preparation.fit_in_threads
    monkeypatch.setattr(
        preparation,
        "fit_in_threads",
        lambda returns, *rest: real_fit(fitted.append(returns.tickers) or returns, *rest),
    )
    tables = run(close, volume, top=2, max_risk_share=1)
    assert fitted == [["AAA", "BBB"]] * 3 + [["AAA", "DDD"]] * 3
    assert tables["backtest_holdings"].query(EQUAL)["ticker"].tolist() == ["AAA", "BBB"] * 3 + ["AAA", "DDD"] * 3
    assert tables["data_quality"]["ticker"].tolist() == ["CCC"]
    study = cvarport.compare(close, volume, top=2, models="c_vine")
    assert list(study.portfolio.weights.index) == ["AAA", "DDD"]
    assert "BBB not among the 2 most traded" in " ".join(cvarport.summary(study).split())
    for command in (cvarport.compare, cvarport.backtest):
        with pytest.raises(cvarport.DataError, match="needs volumes"):
            command(close, top=2)


def test_a_screens_recipe_does_not_lend_its_own_top(market, cli):
    market[0].to_csv("prices.csv")
    assert cli("screen", "--prices", "prices.csv", "--top", 2, "--out", "screen").status == 0
    assert cli("run", "screen/recipe.toml", "--models", "c_vine", "--out", "run").status == 0
    assert read_table("run", "weights")["ticker"].nunique() == 4
