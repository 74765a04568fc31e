"""Budgets, benchmarks, return for risk and orders, against scipy's own solvers and plain arithmetic."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse
from support import annual_covariance, make_market, read_table, table_bytes

import cvarport
from cvarport import DataError, InfeasibleError

CLOSE, VOLUME = make_market(700, 8)
LAST = CLOSE.iloc[-1]
BENCHMARK = pd.Series(np.arange(1.0, 9) / 36, CLOSE.columns)
RETURNS = pd.Series([0.04, 0.05, 0.03, 0.09, 0.08, 0.12, 0.02, 0.15], CLOSE.columns)
GROUPS = dict(zip(CLOSE, ["Gold", "Coal"] * 4, strict=True))
ANNUAL = annual_covariance(CLOSE)
KAPPA = 2.062712807507
# The tail is the same for all weights, so that each problem is convex.
CONVEX = {"models": "sample", "risk": "gaussian", "max_risk_share": 1, "headroom": 0, "cost_weight": 0, "impact": 0}
HELD = (12_500 / LAST).round()


def study_of(**options):
    return cvarport.compare(CLOSE, VOLUME, **CONVEX | options)


def weights_of(study, name):
    return study.runs["sample"].portfolios[name].weights.to_numpy()


def tracking_error(weights):
    active = weights - BENCHMARK.to_numpy()
    return np.sqrt(active @ ANNUAL @ active)


def own_deviation(study, weights):
    return np.sqrt(weights @ study.runs["sample"].risk.covariance @ weights)


def solve(objective, *at_most_zero, most=1.0, invested=(1, 1)):
    """The problem as it is stated, with numerical derivatives."""
    constraints = [optimize.NonlinearConstraint(limit, -np.inf, 0) for limit in at_most_zero]
    constraints.append(optimize.LinearConstraint(np.ones(8), *invested))
    start = np.full(8, invested[1] / 8)
    return optimize.minimize(objective, start, bounds=[(0, most)] * 8, constraints=constraints, tol=1e-13).x


class TestAgainstAnotherSolver:
    def test_tracking_error_and_active_weights(self):
        study = study_of(benchmark=BENCHMARK, max_tracking_error=0.06, max_active_weight=0.1)
        b, weights = BENCHMARK.to_numpy(), weights_of(study, "min_cvar")
        limits = (
            lambda w: tracking_error(w) ** 2 / 0.06**2 - 1,
            lambda w: w - b - 0.1,
            lambda w: b - w - 0.1,
        )
        np.testing.assert_allclose(weights, solve(lambda w: 100 * own_deviation(study, w), *limits), atol=2e-4)
        assert tracking_error(weights) == pytest.approx(0.06, rel=1e-4)
        assert np.abs(weights - b).max() == pytest.approx(0.1, abs=1e-6)
        assert study.tables["comparison"].set_index("portfolio").loc["min_cvar", "tracking_error"] == pytest.approx(
            0.06, rel=1e-4
        )

    def test_least_active_cvar(self):
        study = study_of(benchmark=BENCHMARK, max_weight=0.15, portfolio="min_active_cvar")
        expected = solve(lambda w: 1e3 * own_deviation(study, w - BENCHMARK.to_numpy()), most=0.15)
        np.testing.assert_allclose(study.portfolio.weights, expected, atol=1e-3)
        np.testing.assert_allclose(weights_of(study_of(benchmark=BENCHMARK), "min_active_cvar"), BENCHMARK, atol=1e-3)

    @pytest.mark.parametrize("budget", [0.015, 0.032])
    def test_most_return(self, budget):
        study = study_of(
            expected_returns=RETURNS, max_cvar=budget, max_weight=0.3, cash_rate=0.02, portfolio="max_return"
        )
        weights = study.portfolio.weights.to_numpy()
        assert max(study.portfolio.cvar, study.yardstick.cvar(weights)) == pytest.approx(budget, rel=1e-4)
        room = own_deviation(study, weights)
        expected = solve(
            lambda w: -10 * w @ (RETURNS - 0.02),
            lambda w: own_deviation(study, w) / room - 1,
            most=0.3,
            invested=(0, 1),
        )
        assert weights @ (RETURNS - 0.02) == pytest.approx(expected @ (RETURNS - 0.02), rel=1e-4)
        row = study.tables["comparison"].set_index("portfolio").loc["max_return"]
        assert row["expected_return"] == pytest.approx(weights @ RETURNS + 0.02 * row["cash"])

    def test_the_budget_holds_the_least_cash_that_the_weight_limits_allow(self):
        study = study_of(max_cvar=0.012, max_weight=0.2)
        weights = study.portfolio.weights.to_numpy()
        room = own_deviation(study, weights)
        assert max(KAPPA * room, study.yardstick.cvar(weights)) == pytest.approx(0.012, rel=1e-4)
        expected = solve(lambda w: -w.sum(), lambda w: own_deviation(study, w) / room - 1, most=0.2, invested=(0, 1))
        assert weights.sum() == pytest.approx(expected.sum(), rel=1e-4)
        assert study.tables["comparison"]["optimality_gap"].max() < 1e-4
        assert f"It keeps {1 - weights.sum():.1%} in cash" in " ".join(cvarport.summary(study).split())


@pytest.mark.parametrize("name", ["min_active_cvar", "max_return"])
def test_on_scenarios_against_the_linear_program(name):
    inputs = {"benchmark": BENCHMARK} if name == "min_active_cvar" else {"expected_returns": RETURNS, "max_cvar": 0.02}
    study = study_of(risk="scenario", scenarios=2000, max_weight=0.15, portfolio=name, **inputs)
    risk, weights = study.runs["sample"].risk, study.portfolio.weights.to_numpy()
    losses, count = -risk.returns, 2000
    cvar = np.r_[np.zeros(8), 1, np.full(count, 1 / (0.05 * count))]
    rows = sparse.hstack([losses, -np.ones((count, 1)), -sparse.eye_array(count)])
    total = np.r_[np.ones(8), np.zeros(count + 1)]
    bounds = [(0, 0.15)] * 8 + [(None, None)] + [(0, None)] * count
    if name == "max_return":
        rows, limits = sparse.vstack([rows, cvar[None], total[None]]), np.r_[np.zeros(count), study.portfolio.cvar, 1]
        best = optimize.linprog(np.r_[-RETURNS, np.zeros(count + 1)], rows, limits, bounds=bounds)
        assert weights @ RETURNS == pytest.approx(-best.fun, rel=2e-3)
        assert max(study.portfolio.cvar, study.yardstick.cvar(weights)) == pytest.approx(0.02, rel=1e-3)
    else:
        best = optimize.linprog(cvar, rows, losses @ BENCHMARK, total[None], [1], bounds=bounds)
        assert risk.cvar(weights - BENCHMARK.to_numpy()) == pytest.approx(best.fun, rel=2e-3)


@pytest.mark.parametrize("seed", range(10))
def test_random_mandates_hold_by_plain_arithmetic(seed):
    rng = np.random.default_rng(seed)
    every = {
        "max_cvar": rng.uniform(0.018, 0.03),
        "max_tracking_error": rng.uniform(0.15, 0.25),
        "max_active_weight": rng.uniform(0.15, 0.3),
    }
    every |= {
        "max_holdings": 7,
        "min_position": 0.03,
        "max_turnover": rng.uniform(0.3, 0.5),
        "cash_buffer": 0.02,
        "risk": "scenario",
    }
    limits = {name: value for name, value in every.items() if rng.random() < 0.5}
    study = study_of(
        **{"risk": "fitted", "scenarios": 2000} | limits,
        max_risk_share=0.25,
        holdings=HELD,
        benchmark=BENCHMARK,
        expected_returns=RETURNS,
    )
    b = BENCHMARK.to_numpy()
    for name in study.runs["sample"].portfolios.keys() - {"equal_weight"}:
        w = weights_of(study, name)
        levels = {
            "max_cvar": study.yardstick.cvar(w),
            "max_tracking_error": tracking_error(w),
            "max_active_weight": np.abs(w - b).max(),
            "max_holdings": np.count_nonzero(w),
            "max_turnover": np.abs(w - HELD * LAST / (HELD @ LAST)).sum() / 2,
        }
        assert {key: level for key, level in levels.items() if level > limits.get(key, np.inf) + 1e-6} == {}, name
        assert w[w > 0].min() >= limits.get("min_position", 0) - 1e-6
        assert w.sum() <= 1 - limits.get("cash_buffer", 0) + 1e-6
        assert "max_cvar" in limits or w.sum() == pytest.approx(1 - limits.get("cash_buffer", 0))
        assert study.yardstick.risk_shares(w).max() <= 0.25 + 1e-6


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"portfolio": "max_return"}, DataError, "needs --expected-returns and --max-cvar"),
        ({"portfolio": "min_activ_cvar"}, DataError, "Did you mean min_active_cvar"),
        ({"max_active_weight": 0.1}, DataError, "needs a --benchmark"),
        ({"cash_buffer": 5000}, DataError, "needs a larger book"),
        (
            {"max_cvar": 0.005, "min_weight": 0.1},
            InfeasibleError,
            r"--min-weight 10%; --max-cvar 0.5%. What would do",
        ),
        (
            {"benchmark": BENCHMARK, "max_weight": 0.13, "max_tracking_error": 0.01},
            InfeasibleError,
            "--max-weight 13%; --max-tracking-error 1%",
        ),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        study_of(**options)


def test_a_book_that_meets_its_mandate_is_never_refused():
    held = cvarport.Statement(HELD.to_frame("shares").reindex(columns=["shares", "price", "value", "weight"]), 30_000)
    study = study_of(holdings=held, max_turnover=0, max_risk_share=0.3)
    assert study.exit_status == 0
    assert not study.tables["trades"]["shares_traded"].any()


@pytest.mark.parametrize(
    "more", [{}, {"min_position": 0.05, "max_risk_share": None}, {"risk": "scenario", "scenarios": 2000}]
)
def test_a_holding_that_cannot_be_traded_counts_in_the_value_the_risk_and_the_limits(more):
    close = CLOSE.copy()
    close.iloc[:-40, 1] = np.nan
    held = HELD.copy()
    held["BBB"] = round(3000 / LAST["BBB"])
    study = cvarport.compare(
        close, holdings=held, groups=GROUPS, group_weights="Coal=:20%" if more else "Coal=:8%", **CONVEX | more
    )
    after = study.tables["trades"].set_index("ticker")["shares_target"] * LAST
    summary = study.tables["trade_summary"].set_index("stage")
    assert summary.loc["now", "value"] == pytest.approx(held @ LAST)
    assert after["BBB"] == pytest.approx(held["BBB"] * LAST["BBB"])
    assert after.groupby(GROUPS).sum()["Coal"] / (held @ LAST) <= (0.2 if more else 0.08) + 1e-3
    assert study.portfolio.risk_shares["BBB"] > study.portfolio.weights["BBB"] > 0.03
    assert (cvarport.save(study, "out") / "comparison.xlsx").exists()


def test_no_new_holding_is_under_500_dollars_and_the_money_is_placed_again():
    study = study_of(cash=6000, max_weight=0.3)
    orders = study.tables["trades"]
    assert 0 < (study.portfolio.weights * 6000).loc[lambda values: values > 0].min() < 500
    assert orders["value_traded"].min() >= 500
    assert orders["value_traded"].max() <= 0.3 * 6000 + LAST.max()
    assert study.tables["trade_summary"]["cash"].iloc[-1] < LAST.max()


@pytest.mark.parametrize("cash", [30_000, 2e6])
def test_the_book_after_whole_shares_is_still_within_its_limits(cash):
    limits = {
        "max_weight": 0.22,
        "max_risk_share": 0.18,
        "group_weights": "Gold=:50%",
        "groups": GROUPS,
        "max_cvar": 0.025,
    }
    study = cvarport.compare(CLOSE, cash=cash, models="c_vine", **limits)
    assert study.tables["limits"].query("portfolio == 'min_cvar'")["binding"].sum() >= 3
    assert study.tables["trade_limits"].empty
    assert np.diff(study.tables["trade_summary"]["cash"])[-1] < 0.015 * cash


def test_cash_too_little_for_one_parcel_stays_cash_and_that_is_said():
    study = study_of(cash=300)
    assert study.tables["trades"].empty
    assert "100.0% more than planned stays in cash" in " ".join(cvarport.summary(study).split())
    assert cvarport.read_statement(cvarport.save(study, "out") / "holdings_after.csv").cash == 300


@pytest.mark.parametrize("buffer", [2000, "2%"])
def test_the_least_order_the_largest_and_the_cash_buffer(buffer):
    volume = VOLUME.assign(HHH=VOLUME["HHH"] / 1000)
    study = cvarport.compare(
        CLOSE,
        volume,
        holdings=HELD,
        min_order=3000,
        cash_buffer=buffer,
        max_order_adv=0.5,
        **CONVEX | {"max_risk_share": 0.2},
    )
    orders = study.tables["trades"].query("shares_traded != 0").set_index("ticker")
    assert orders["value_traded"].abs().min() >= 3000
    np.testing.assert_allclose(
        orders["share_of_turnover"], orders["value_traded"].abs() / (CLOSE * volume).tail(60).mean()[orders.index]
    )
    assert orders["share_of_turnover"].max() <= 0.5
    wanted = 2000 if buffer == 2000 else 0.02 * (HELD @ LAST)
    assert wanted - 1e-6 <= study.tables["trade_summary"]["cash"].iloc[-1] < wanted + LAST.max()


def test_part_of_the_turnover_buys_more_than_its_share_and_orders_have_reasons():
    study = study_of(holdings=HELD, stock_weights="CCC=:10%")
    reasons = study.tables["trades"].set_index("ticker")["reason"]
    assert reasons["CCC"] == "CCC breaks its limit (CCC at most 10%)"
    assert reasons["HHH"]
    curve = study.tables["turnover_curve"]
    np.testing.assert_allclose(curve["traded"], curve["part"] * curve["traded"].iloc[-1], atol=2e-3)
    quarter = study_of(holdings=HELD, stock_weights="CCC=:10%", max_turnover=curve["traded"][1]).portfolio
    assert curve["cvar"][1] == pytest.approx(study.yardstick.cvar(quarter.weights), rel=3e-3)
    traded = study.tables["partial_trades"].query("part == 0.25")["value_traded"].abs().sum()
    assert traded / 2 / (HELD @ LAST) == pytest.approx(curve["traded"][1])


def test_the_return_frontier_rises_and_the_cap_costs_return():
    study = study_of(holdings=HELD, expected_returns=RETURNS, frontier=True, max_risk_share=0.2)
    curves = dict(list(study.tables["return_frontier"].groupby("curve")))
    capped, free, now = (curves[name] for name in ("capped", "uncapped", "current"))
    assert capped["expected_return"].is_monotonic_increasing
    assert free["expected_return"].max() == pytest.approx(RETURNS.max())
    assert np.interp(capped["cvar"].max(), free["cvar"], free["expected_return"]) > capped["expected_return"].max()
    assert now["expected_return"].item() == pytest.approx(HELD * LAST @ RETURNS / (HELD @ LAST))
    assert len(cvarport.charts(study)["return_frontier"].data) == 3


def test_one_recipe_serves_three_commands_next_month_and_a_new_ticker(cli):
    CLOSE.to_csv("close.csv")
    HELD.rename_axis("ticker").rename("shares").to_csv("held.csv")
    pd.Series(GROUPS, name="group").drop("HHH").rename_axis("ticker").to_csv("list.csv")
    BENCHMARK.rename_axis("ticker").rename("weight").to_csv("index.csv")
    Path("fund.toml").write_text(
        'prices = "close.csv"\nuniverse = "list.csv"\nholdings = "held.csv"\nmodels = ["sample"]\n'
        'benchmark = "index.csv"\n'
        'group_weights = ["Coal=:40%"]\nmax_cvar = 0.02\nmin_order = 100\n'
        'window = 600\nrebalance = 50\nadd_tickers = ["HHH=coal"]\n'
    )
    assert cli("run", "fund.toml", "--out", "run").status == 0
    assert cli("risk", "fund.toml", "--holdings", "run/holdings_after.csv", "--out", "risk").status == 0
    after, book = read_table("run", "trade_summary").iloc[-1], read_table("risk", "risk").iloc[0]
    assert list(book[["value", "cash", "cvar"]]) == pytest.approx(list(after[["value", "cash", "cvar"]]))
    assert read_table("run", "weights").query("portfolio == 'min_cvar' and ticker == 'HHH'")["weight"].item() < 0.125
    assert cli("backtest", "fund.toml", "--jobs", 1, "--out", "test").status == 0
    assert cli("backtest", "test/recipe.toml", "--jobs", 1, "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("test")


def test_a_backtest_reviews_the_cash_pays_for_it_and_earns_on_it():
    close = CLOSE.copy()
    close.iloc[-38:] *= np.exp(np.random.default_rng(0).normal(0, 0.06, (38, 1)).cumsum(axis=0))
    study = cvarport.backtest(close, window=599, rebalance=50, max_cvar=0.015, cash_rate=0.05, jobs=1, **CONVEX)
    daily = study.tables["backtest_daily"].query("portfolio == 'min_cvar'").reset_index()
    np.testing.assert_allclose(
        daily["cvar"][::5] / daily["cvar"][::50].repeat(10).to_numpy(), 1, rtol=2e-4
    )  # a refit's orders are in whole shares
    assert daily["cvar"][::5].max() <= 0.015 + 1e-12
    assert daily["cash"].iloc[-1] > daily["cash"][50] + 0.15
    first = study.tables["backtest_weights"].query("portfolio == 'min_cvar'").head(8)["weight"].to_numpy()
    assert daily["gross_return"][0] == pytest.approx(
        close.pct_change().iloc[600] @ first + (1 - first.sum()) * (1.05 ** (1 / 252) - 1)
    )
    assert list(np.flatnonzero(daily["gross_return"] - daily["net_return"] > 1e-12)) == list(range(5, 100, 5))
    reviewed, fixed = study.tables["cash_budget"].to_dict("records")
    assert reviewed["realised_cvar"] < 0.8 * fixed["realised_cvar"]
    assert reviewed["invested"] == pytest.approx(1 - daily["cash"].mean())
    assert "with that cash held fixed" in " ".join(cvarport.summary(study).split())


def test_a_backtest_measures_against_an_index_that_it_never_holds():
    index = 100 * (1 + CLOSE.pct_change().fillna(0.0) @ BENCHMARK).cumprod()
    study = cvarport.backtest(
        CLOSE.assign(IDX=index), benchmark="IDX", window=300, rebalance=50, max_tracking_error=0.05, jobs=1, **CONVEX
    )
    assert "IDX" not in set(study.tables["backtest_weights"]["ticker"])
    daily = study.tables["backtest_daily"].pivot(index="date", columns="portfolio", values="net_return")
    np.testing.assert_allclose(daily["benchmark"], index.pct_change()[daily.index])
    active, row = (
        daily["min_cvar"] - daily["benchmark"],
        study.tables["backtest"].set_index("portfolio").loc["min_cvar"],
    )
    assert row["tracking_error"] == pytest.approx(active.std() * 252**0.5)
    assert row["information_ratio"] == pytest.approx(active.mean() / active.std() * 252**0.5)
    assert row["tracking_error"] == pytest.approx(0.05, rel=0.15)
    assert (cvarport.save(study, "out") / "backtest.xlsx").exists()
