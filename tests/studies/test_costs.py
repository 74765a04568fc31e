"""Market impact in the orders, the optimiser and the backtest; and how soon a book can be sold."""

import numpy as np
import pandas as pd
import pytest
from support import make_market

import cvarport
from cvarport import DataError
from cvarport.market.statement import share_positions

CLOSE, VOLUME = make_market(451, 6)
VOLUME = VOLUME * np.geomspace(0.05, 5, 6)
LAST = CLOSE.iloc[-1]
VALUE = 5e7
HELD = (pd.Series([0.05, 0.1, 0.15, 0.2, 0.2, 0.3], CLOSE.columns) * VALUE / LAST).round()
FREE = {"models": "sample", "max_risk_share": 1}
BACKTEST = {**FREE, "window": 300, "rebalance": 50, "jobs": 1, "portfolio_value": VALUE}


def turnover(day=None):
    return (CLOSE * VOLUME).loc[:day].tail(60).mean()


def impact_of(orders, study, day=None, coefficient=0.7):
    volatility = study.yardstick.volatility / np.sqrt(study.settings.horizon)
    return orders.abs() * coefficient * volatility * np.sqrt(orders.abs() / turnover(day))


def words(study):
    return " ".join(cvarport.summary(study).split())


@pytest.mark.parametrize("coefficient", [0.7, 0.2, 0])
def test_the_cash_pays_brokerage_and_impact(coefficient):
    given = {} if coefficient == 0.7 else {"impact": coefficient}
    study = cvarport.compare(CLOSE, VOLUME, holdings=HELD, min_brokerage=3000, **FREE, **given)
    trades = study.tables["trades"].set_index("ticker").reindex(CLOSE.columns)
    orders = trades["value_traded"]
    impact, brokerage = (
        impact_of(orders, study, None, coefficient),
        np.maximum(orders.abs() / 1000, 3000) * (orders != 0),
    )
    np.testing.assert_allclose(trades["impact"], impact)
    np.testing.assert_allclose(trades["cost"], brokerage)
    np.testing.assert_allclose(trades["days_to_trade"], orders.abs() / (0.2 * turnover()))
    assert study.holdings_after.cash == pytest.approx(-orders.sum() - impact.sum() - brokerage.sum(), abs=1e-4)
    assert 0 <= study.holdings_after.cash < 1e-4 * VALUE
    assert (f"costing about ${impact.sum() + brokerage.sum():,.0f}" in words(study)) == bool(coefficient)
    assert f"AAA ({np.ceil(trades['days_to_trade']['AAA']):,.0f} days)" in words(study)


def test_an_orders_impact_is_that_of_one_day_whatever_the_horizon():
    day, month = (cvarport.compare(CLOSE, VOLUME, holdings=HELD, horizon=days, **FREE) for days in (1, 21))
    trades = month.tables["trades"].set_index("ticker").reindex(CLOSE.columns)
    np.testing.assert_allclose(trades["impact"], impact_of(trades["value_traded"], day))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cost_weight": 1.5},
        {"cost_bps": 0},
        {"max_turnover": 0.1},
        {"max_weight": 0.25, "cash": 0.1 * VALUE},
        {"max_holdings": 4},
    ],
)
def test_the_optimum_with_impact_is_that_of_a_convex_solver(options):
    cvxpy = pytest.importorskip("cvxpy")
    study = cvarport.compare(CLOSE, VOLUME, holdings=HELD, risk="gaussian", **FREE, **options)
    value = HELD @ LAST + options.get("cash", 0)
    now = (HELD * LAST / value).to_numpy()
    root = np.linalg.cholesky(study.runs["sample"].risk.covariance).T
    steepness = (0.7 * study.yardstick.volatility * np.sqrt(value / turnover())).to_numpy()
    weights, left_out = cvxpy.Variable(6, nonneg=True), cvxpy.Parameter(6, nonneg=True)
    moves = cvxpy.abs(weights - now)
    cost = options.get("cost_bps", 10) / 1e4 * cvxpy.sum(moves) + steepness @ cvxpy.power(moves, 1.5)
    goal = 2.062712807507 * cvxpy.norm(root @ weights) + options.get("cost_weight", 0.25) * cost
    limits = [
        cvxpy.sum(weights) == 1,
        left_out @ weights <= 0,
        weights <= 0.9 * options.get("max_weight", 2),
        cvxpy.sum(moves) / 2 <= options.get("max_turnover", 1),
    ]
    problem, found = cvxpy.Problem(cvxpy.Minimize(100 * goal), limits), []
    pairs = [np.eye(6)[one] + np.eye(6)[other] for one in range(6) for other in range(one)]
    for left_out.value in pairs if "max_holdings" in options else [np.zeros(6)]:
        found.append((problem.solve(cvxpy.CLARABEL), weights.value))
    np.testing.assert_allclose(study.portfolio.weights, min(found, key=lambda one: one[0])[1], atol=2e-4)
    assert np.abs(study.portfolio.weights - now).sum() > 0.02


def test_the_optimum_with_impact_on_scenarios_is_that_of_a_convex_solver():
    cvxpy = pytest.importorskip("cvxpy")
    study = cvarport.compare(CLOSE, VOLUME, holdings=HELD, risk="scenario", scenarios=1000, **FREE)
    now = (HELD * LAST / (HELD @ LAST)).to_numpy()
    steepness = (0.7 * study.yardstick.volatility * np.sqrt(HELD @ LAST / turnover())).to_numpy()
    weights = cvxpy.Variable(6, nonneg=True)
    moves = cvxpy.abs(weights - now)
    cvar = cvxpy.sum_largest(-study.runs["sample"].risk.returns @ weights, 50) / 50
    goal = cvar + 0.25 * (0.001 * cvxpy.sum(moves) + steepness @ cvxpy.power(moves, 1.5))
    least = cvxpy.Problem(cvxpy.Minimize(100 * goal), [cvxpy.sum(weights) == 1]).solve(cvxpy.CLARABEL) / 100
    weights.value = study.portfolio.weights.to_numpy()
    assert goal.value == pytest.approx(least, rel=1e-5)


def test_scenarios_weigh_impact_as_the_closed_form_does():
    options = {"holdings": HELD, "scenarios": 5000, **FREE}
    smooth, drawn, free = (
        cvarport.compare(CLOSE, VOLUME, **options, **more).portfolio.weights
        for more in ({}, {"risk": "scenario"}, {"risk": "scenario", "cost_weight": 0})
    )
    assert (drawn - smooth).abs().sum() < 0.3 * (free - smooth).abs().sum()


def test_without_a_book_the_portfolios_know_nothing_of_costs():
    plain, dear = (cvarport.compare(CLOSE, VOLUME, portfolio_value=1e9, impact=size, **FREE) for size in (0, 5))
    pd.testing.assert_frame_equal(plain.tables["weights"], dear.tables["weights"], check_exact=True)


def test_without_volumes_impact_is_unknown():
    study = cvarport.compare(CLOSE, holdings=HELD, **FREE)
    assert study.tables["trades"]["impact"].isna().all()
    assert study.tables["liquidity"].empty
    assert "impact that is unknown" in words(study)
    assert "market impact is unknown" in words(cvarport.backtest(CLOSE, **BACKTEST))


@pytest.mark.parametrize("study_of", [cvarport.assess, cvarport.compare])
def test_liquidity(study_of):
    study = study_of(CLOSE, VOLUME, holdings=HELD, cash=1e6, cost_bps=20, **FREE)
    rows = study.tables["liquidity"].query("book == 'now'").set_index("days")
    for days in (1, 5, 20):
        sold = np.minimum(HELD * LAST, 0.2 * days * turnover())
        assert rows.loc[days, "share_sold"] == pytest.approx(sold.sum() / (HELD @ LAST + 1e6))
        assert rows.loc[days, "cost"] == pytest.approx(sold.sum() / 500 + impact_of(sold, study).sum())
    assert rows["share_sold"].is_unique
    assert "could be sold in a day" in words(study)


class TestBacktest:
    DAYS = CLOSE.index[[300, 350, 400]]

    @staticmethod
    def holdings(tables, portfolio):
        rows = tables["backtest_holdings"].query("portfolio == @portfolio")
        return rows.pivot(index="date", columns="ticker", values="weight").reindex(columns=CLOSE.columns).fillna(0.0)

    def drifted(self, held, number):
        before = held.iloc[number - 1]
        grown = before * CLOSE.loc[self.DAYS[number]] / CLOSE.loc[self.DAYS[number - 1]]
        return grown / (grown.sum() + 1 - before.sum())

    def on_the_day(self, number, **options):
        return cvarport.compare(CLOSE, VOLUME, start=CLOSE.index[50 * number], end=self.DAYS[number], **FREE | options)

    @pytest.mark.parametrize("portfolio", ["min_cvar", "equal_weight", "historical_min_cvar"])
    def test_costs_by_plain_arithmetic(self, portfolio):
        tables = cvarport.backtest(CLOSE, VOLUME, **BACKTEST, cost_weight=0.05).tables
        held = self.holdings(tables, portfolio)
        daily = tables["backtest_daily"].query("portfolio == @portfolio")
        charged = (1 - (1 + daily["net_return"]) / (1 + daily["gross_return"])).to_numpy()
        for number in (1, 2):
            # Orders in whole shares leave room for their own cost. A baseline goes to its weights, and pays after.
            left = 1 - charged[50 * number] if portfolio == "min_cvar" else 1
            orders = (held.iloc[number] * left - self.drifted(held, number)) * VALUE
            cost = orders.abs().sum() / 1000 + impact_of(orders, self.on_the_day(number), self.DAYS[number]).sum()
            assert charged[50 * number] == pytest.approx(cost / VALUE, rel=1e-6)
        assert np.count_nonzero(charged.round(12)) == 2
        row = tables["backtest"].query("portfolio == @portfolio").iloc[0]
        assert row["annual_cost"] == pytest.approx(charged.sum() * 252 / 150)

    @pytest.mark.parametrize(
        "options",
        [
            {"cost_weight": 0.05},
            {"cost_weight": 0, "min_order": 1e5, "min_brokerage": 5000},
            {"max_weight": 0.3, "max_turnover": 0.02},
            {"max_weight": 0.22, "max_risk_share": 0.25},
            {"max_holdings": 4, "min_position": 0.1, "cost_weight": 0.05},
            {"max_cvar": 0.015, "review": 50},
            {"max_order_adv": 0.1, "cash_buffer": 0.05, "cost_weight": 0},
        ],
    )
    def test_its_orders_are_those_of_run(self, options):
        held = self.holdings(cvarport.backtest(CLOSE, VOLUME, **BACKTEST | options).tables, "min_cvar")
        has_traded = []
        for number in (1, 2):
            before = self.drifted(held, number) * VALUE
            book = cvarport.Statement(share_positions(before / CLOSE.loc[self.DAYS[number]]), VALUE - before.sum())
            of_run = {name: value for name, value in options.items() if name != "review"}
            study = self.on_the_day(number, holdings=book, **of_run)
            after = study.tables["trade_weights"].set_index("ticker")["weight_after"]
            np.testing.assert_allclose(held.iloc[number], after, atol=1e-6)
            has_traded.append(study.tables["trades"]["shares_traded"].any())
        assert any(has_traded)

    def test_weighing_costs_cuts_them(self):
        weighed, free = (
            cvarport.backtest(CLOSE, VOLUME, **BACKTEST, **more).tables["backtest"].query("portfolio == 'min_cvar'")
            for more in ({}, {"cost_weight": 0})
        )
        assert weighed["annual_cost"].item() < 0.5 * free["annual_cost"].item()

    @pytest.mark.parametrize(("period", "months"), [("monthly", [12, 1, 2, 3, 4, 5]), ("Quarterly", [12, 3])])
    def test_calendar_rebalancing(self, period, months):
        study = cvarport.backtest(CLOSE, VOLUME, **BACKTEST | {"rebalance": period})
        ends = CLOSE.index.to_series().groupby(CLOSE.index.to_period("M")).max()
        assert [day.month for day in study.decisions] == months
        assert set(study.decisions) <= set(ends)
        assert study.tables["backtest_daily"]["date"].nunique() == (CLOSE.index > study.decisions[0]).sum()
        with pytest.raises(DataError, match="monthly or quarterly"):
            cvarport.backtest(CLOSE, rebalance="weekly")

    def test_a_benchmark_is_the_reference_for_the_tests(self):
        study = cvarport.backtest(CLOSE, VOLUME, benchmark={"EEE": 1, "FFF": 1}, **BACKTEST)
        rows = study.tables["backtest"].set_index("portfolio")
        ours, theirs = rows.loc["min_cvar"], rows.loc["benchmark"]
        assert ours["benchmark_gap"] == pytest.approx(ours["annual_return"] - theirs["annual_return"])
        assert ours["benchmark_gap_lower"] < ours["benchmark_gap"] < ours["benchmark_gap_upper"]
        change = ours["realised_cvar"] / theirs["realised_cvar"] - 1
        assert f"Against the benchmark, the strategy changed realised CVaR by {change:+.1%}" in words(study)
