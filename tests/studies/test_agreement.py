"""`run` and `risk` give one verdict on one book."""

from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from support import make_market, read_table

import cvarport
from cvarport.market.statement import share_positions

CLOSE, VOLUME = make_market(420, 10)
VOLUME = VOLUME * np.geomspace(1, 0.003, 10)
CLOSE.iloc[:-45, 9] = np.nan  # too new to be traded
LAST = CLOSE.iloc[-1]
TURNOVER = (CLOSE * VOLUME).tail(60).fillna(0).mean()
GROUPS = {ticker: ("Gold", "Coal", "Tin")[number % 3] for number, ticker in enumerate(CLOSE)}
BENCHMARK = pd.Series(np.arange(9.0, 0, -1), CLOSE.columns[:9])
RETURNS = pd.Series(np.linspace(0.03, 0.12, 9), CLOSE.columns[:9])
INPUTS = {"groups": GROUPS, "benchmark": BENCHMARK, "expected_returns": RETURNS}


def random_case(seed):
    """A book, the limits that `risk` checks too, and the rules for orders."""
    rng = np.random.default_rng(seed)
    value = 10 ** rng.uniform(4.3, 8)
    weights = rng.dirichlet(np.full(10, 3)) * (rng.random(10) < 0.8) * np.r_[np.ones(9), 0.4 * (rng.random() < 0.4)]
    book = {"holdings": (weights * value / LAST).round(), "cash": round(value * rng.choice([0, 0.02, 0.3]))}

    def some(options, chance):
        return {name: setting for name, setting in options.items() if rng.random() < chance}

    limits = some(
        {
            "max_risk_share": rng.uniform(0.15, 0.3),
            "max_weight": rng.uniform(0.15, 0.3),
            "min_weight": rng.uniform(0.01, 0.05),
            "min_risk_share": rng.uniform(0.01, 0.04),
            "min_position": rng.uniform(0.01, 0.05),
            "max_holdings": int(rng.integers(7, 11)),
            "stock_weights": {"HHH": (0.06, 0.09)},
            "stock_risk_shares": {"AAA": (None, 0.1)},
            "group_weights": {"Tin": (0.3, None), "Gold": (None, 0.4)},
            "group_risk_shares": {"*": (0.2, 0.45)},
            "max_cvar": rng.uniform(0.012, 0.03),
            "max_tracking_error": rng.uniform(0.08, 0.2),
            "max_active_weight": rng.uniform(0.1, 0.2),
            "min_return": rng.uniform(0.04, 0.07),
            "max_adv": rng.uniform(0.1, 0.3) * value / TURNOVER["GGG"],
            "horizon": 5,
        },
        0.22,
    )
    if "horizon" in limits and "max_cvar" in limits:
        limits["max_cvar"] *= 2.2
    orders = some(
        {
            "min_order": value * rng.uniform(0.005, 0.04),
            "min_brokerage": 20,
            "max_order_adv": rng.uniform(0.02, 0.1) * value / TURNOVER["GGG"],
            "max_turnover": rng.uniform(0.2, 0.6),
            "cash_buffer": 0.02,
            "cost_weight": 1,
            "portfolio": rng.choice(["min_concentration", "min_active_cvar"]),
            "risk": "scenario",
        },
        0.3,
    )
    orders |= some({"cure": True, "no_trade": ["BBB"], "headroom": rng.choice([0, 0.25])}, 0.2)
    if rng.random() < 0.2:
        book["cash"] = -round(0.15 * book["holdings"] @ LAST)
    elif book["cash"] > 0.1 * value and rng.random() < 0.3:
        orders["buy_only"] = True
    return book, limits, orders


def agreed_status(seed):
    """`run`'s exit status, once `risk` and plain arithmetic have been found to agree with it."""
    book, limits, rules = random_case(seed)
    common = {"models": "sample", "scenarios": 1000, **INPUTS, **limits}
    study = cvarport.compare(CLOSE, VOLUME, **book, **common, **rules)
    checked = cvarport.assess(CLOSE, VOLUME, holdings=study.holdings_after, **common)
    after = study.tables["trade_summary"].iloc[-1]
    figures = ["value", "cash", "cvar"]
    assert list(checked.tables["risk"].iloc[0][figures]) == pytest.approx(list(after[figures]), rel=1e-9)
    assert checked.breached == study.breached == cvarport.summary(study).startswith("LIMIT BREACHED")
    assert study.exit_status == 3 or not (study.exit_status or checked.breached)

    shares = study.holdings_after.positions["shares"].reindex(LAST.index, fill_value=0)
    orders = (shares - book["holdings"]) * LAST
    value = book["holdings"] @ LAST + book["cash"]
    costs = np.maximum(0.001 * orders[orders != 0].abs(), rules.get("min_brokerage", 0))
    impact = study.tables["trades"]["impact"].sum()
    assert (shares % 1 == 0).all()
    assert after["cash"] == pytest.approx(book["cash"] - orders.sum() - costs.sum() - impact, abs=1e-4)
    if not study.exit_status and orders.any() and not rules.keys() & {"max_order_adv", "max_turnover"}:
        assert after["cash"] >= rules.get("cash_buffer", 0) * value - 1e-4
    assert study.exit_status or after["cash"] >= 0
    assert not (rules.get("buy_only") and (orders < 0).any())
    assert not orders[rules.get("no_trade", [])].any()
    assert orders["JJJ"] == 0
    assert (orders[(orders != 0) & (shares > 0)].abs() >= rules.get("min_order", 0)).all()
    assert (orders[(orders != 0) & (book["holdings"] == 0)] >= 500).all()
    assert (orders.abs() <= rules.get("max_order_adv", np.inf) * TURNOVER + 1e-6).all()
    of_flow = abs(np.clip(orders.sum(), *sorted([0, book["cash"]])))
    assert (orders.abs().sum() - of_flow) / 2 / value <= rules.get("max_turnover", 1) + 1e-6
    return study.exit_status


@pytest.mark.parametrize("batch", range(4))
def test_the_book_that_run_orders_passes_risk(batch):
    statuses = [agreed_status(seed) for seed in range(20 * batch, 20 * batch + 20)]
    assert statuses.count(0) >= 12, "agreeing on breaches alone is no use"


HELD = (12_500 / LAST[:9]).round()
AT_THE_LIMITS = {"models": "sample", "headroom": 0, "cost_weight": 0}
FREE = {**AT_THE_LIMITS, "max_risk_share": 1}


@pytest.mark.parametrize("risk", ["fitted", "scenario"])
def test_with_a_book_the_model_gives_the_risk_and_the_yardstick_the_limits(risk):
    options = {**AT_THE_LIMITS, "max_risk_share": 0.13, "risk": risk, "scenarios": 2000}
    alone, traded = cvarport.compare(CLOSE, **options), cvarport.compare(CLOSE, holdings=HELD, **options)
    assert alone.portfolio.risk_shares.max() <= 0.13 + 1e-6 < alone.yardstick.risk_shares(alone.portfolio.weights).max()
    yardstick, own = traded.yardstick, traded.runs["sample"].risk
    for name in ("min_cvar", "min_concentration"):
        assert yardstick.risk_shares(traded.runs["sample"].portfolios[name].weights).max() <= 0.13 + 1e-6
    steady = own.with_tail_of(np.full(9, 1 / 9))
    within = [{"type": "eq", "fun": lambda w: w.sum() - 1}]
    within.append({"type": "ineq", "fun": lambda w: 0.13 - yardstick.risk_shares(w)})
    best = optimize.minimize(lambda w: 100 * steady.cvar(w), np.full(9, 1 / 9), bounds=[(0, 1)] * 9, constraints=within)
    assert 100 * steady.cvar(traded.portfolio.weights) == pytest.approx(
        best.fun, rel=1e-3 if risk == "scenario" else 1e-5
    )


def test_each_of_a_backtests_decisions_is_that_of_run_with_its_book():
    options = {"models": "sample", "max_risk_share": 0.13}
    close = CLOSE.iloc[:, :9]
    tables = cvarport.backtest(close, window=350, rebalance=20, jobs=1, **options).tables
    targets, held = (
        tables[name].query("portfolio == 'min_cvar'").pivot(index="date", columns="ticker", values="weight").fillna(0.0)
        for name in ("backtest_weights", "backtest_holdings")
    )
    first = cvarport.compare(close.iloc[:351], cash=1e6, cost_weight=0, **options)
    np.testing.assert_allclose(targets.iloc[0], first.portfolio.weights, atol=1e-7)
    assert len(targets) == 4
    for number, (then, today) in enumerate(pairwise(targets.index), 1):
        grown = held.loc[then] * close.loc[today] / close.loc[then]
        values = 1e6 * grown / (grown.sum() + 1 - held.loc[then].sum())
        book = cvarport.Statement(share_positions(values / close.loc[today]), 1e6 - values.sum())
        study = cvarport.compare(close, holdings=book, start=close.index[20 * number], end=today, **options)
        assert study.tables["trades"]["shares_traded"].any()
        np.testing.assert_allclose(targets.loc[today], study.portfolio.weights, atol=1e-6)
        after = study.tables["trade_weights"].set_index("ticker")["weight_after"]
        np.testing.assert_allclose(held.loc[today], after, atol=1e-6)


def test_a_second_run_finds_next_to_nothing_to_do_and_risk_no_breach():
    options = {"models": "glasso", "max_risk_share": 0.125, "min_order": 200}
    first = cvarport.compare(CLOSE, holdings=HELD, **options)
    second = cvarport.compare(CLOSE, holdings=first.holdings_after, **options)
    assert first.tables["trades"]["shares_traded"].any()
    assert "No order is needed" in cvarport.summary(second)
    assert not second.tables["limits"].query("portfolio == 'current'")["breached"].any()


def test_an_order_under_the_least_size_is_made_larger_where_a_limit_needs_it():
    held = HELD.copy()
    held["AAA"] *= 2
    study = cvarport.compare(
        CLOSE, holdings=held, stock_weights="AAA=:19.5%", min_order=20_000, max_turnover=0.21, **FREE
    )
    assert study.exit_status == 0
    assert study.tables["trades"].set_index("ticker").loc["AAA", "value_traded"] <= -20_000


@pytest.mark.parametrize(
    "options",
    [
        {"cash": 3000, "min_weight": 0.1},  # nine first parcels cost more than there is
        {"holdings": HELD, "max_risk_share": 0.1, "nearest_feasible": True},
        {"holdings": HELD.reindex(LAST.index, fill_value=round(40_000 / LAST["JJJ"])), "max_weight": 0.2},
    ],
)
def test_orders_that_leave_a_breach_are_written_and_exit_3(options):
    study = cvarport.compare(CLOSE, **FREE | options)
    assert (study.exit_status, study.breached) == (3, True)
    assert cvarport.summary(study).startswith("LIMIT BREACHED AFTER THE ORDERS")
    assert len(study.tables["trade_limits"])
    assert (cvarport.save(study, "out") / "holdings_after.csv").exists()


def test_a_frozen_holdings_share_of_the_risk_holds_back_no_order_and_its_new_breach_is_named():
    held = HELD.reindex(LAST.index, fill_value=round(9000 / LAST["JJJ"]))
    free = cvarport.compare(CLOSE, holdings=held, **FREE)
    shares = free.tables["trade_weights"].set_index("ticker").loc["JJJ"]
    cap = (shares["risk_share_now"] + shares["risk_share_after"]) / 2
    assert shares["risk_share_now"] < cap < shares["risk_share_after"]
    study = cvarport.compare(CLOSE, holdings=held, stock_risk_shares={"JJJ": (None, cap)}, **FREE)
    assert list(study.tables["trades"]["shares_traded"]) == list(free.tables["trades"]["shares_traded"])
    assert study.exit_status == 3
    said = " ".join(cvarport.summary(study).split())
    assert "JJJ cannot be traded, so no order is made for that breach" in said
    assert "The orders leave these worse than they are now: JJJ" in said


@pytest.fixture
def files():
    CLOSE.to_csv("close.csv")
    return ["--prices", "close.csv", "--models", "sample"]


@pytest.mark.parametrize(
    ("lines", "value"), [("weight\nAAA,40%\nBBB,40%", 1e6), ("value\nAAA,1234.5\nBBB,4000", 5234.5)]
)
def test_a_file_has_one_value(cli, files, lines, value):
    Path("book.csv").write_text(f"ticker,{lines}\n")
    for command in ("risk", "run"):
        flags = ("--holdings", "book.csv", "--portfolio-value", 1e6, "--out", command)
        assert cli(command, *files, *flags, tables_only=True).status == 0
    now, before = (read_table(command, "risk").iloc[0] for command in ("risk", "run"))
    assert now["value"] == pytest.approx(value, abs=1e-6)
    pd.testing.assert_series_equal(now, before)


@pytest.mark.parametrize("study", [cvarport.assess, cvarport.compare])
def test_a_holding_with_no_price_and_no_value_is_unmeasured_in_both(study):
    found = study(CLOSE, holdings={"AAA": 10_000, "GONE": 100}, models="sample")
    assert found.exit_status == 4
    assert cvarport.summary(found).startswith("RISK NOT MEASURED for GONE (no price")
    assert found.tables["risk"]["value"][0] == pytest.approx(10_000 * LAST["AAA"])


def test_cash_is_spent_once(cli, files):
    cli = partial(cli, tables_only=True)
    assert cli("run", *files, "--cash", 100_000, "--out", "first").status == 0
    after = read_table("first", "trade_summary")["value"].iloc[-1]
    for command in ("run", "risk"):
        result = cli(command, "first/recipe.toml", "--holdings", "first/holdings_after.csv", "--out", command)
        assert "cash goes with its own holdings" in result.err
        assert read_table(command, "risk")["value"].iloc[0] == pytest.approx(after)
    cli("run", "first/recipe.toml", "--holdings", "first/holdings_after.csv", "--cash", 5000, "--out", "more")
    assert read_table("more", "risk")["value"].iloc[0] == pytest.approx(after + 5000)


@pytest.mark.parametrize("more", [{}, {"max_holdings": 6}, {"max_risk_share": 0.14}, {"risk": "scenario"}])
def test_under_a_budget_ceilings_that_leave_cash_are_no_conflict(more):
    options = FREE | {"max_weight": 0.08, "max_cvar": 0.05, "scenarios": 1000} | more
    study = cvarport.compare(CLOSE, holdings=HELD[:4], cash=950_000, **options)
    invested = study.portfolio.weights.sum()
    assert study.exit_status == 0
    if "max_risk_share" in more:
        # The most that can be invested, by another solver.
        within = {"type": "ineq", "fun": lambda w: 0.14 - study.yardstick.risk_shares(w)}
        best = optimize.minimize(lambda w: -w.sum(), np.full(9, 0.03), bounds=[(0, 0.08)] * 9, constraints=within)
        assert invested == pytest.approx(-best.fun, rel=1e-3)
        assert invested < 0.7
    else:
        assert invested == pytest.approx(0.08 * more.get("max_holdings", 9))


def test_buying_from_cash_gets_the_whole_of_the_turnover():
    Path("cash.csv").write_text("ticker,value\nCASH,1000000\n")
    held = cvarport.read_statement("cash.csv")
    study = cvarport.compare(CLOSE, holdings=held, max_turnover=0.2, max_cvar=0.05, models="sample")
    assert study.portfolio.weights.sum() == pytest.approx(0.4)
    assert study.tables["trades"]["value_traded"].sum() == pytest.approx(4e5, rel=2e-3)


def test_with_a_book_the_budget_is_the_yardsticks_alone():
    options = FREE | {"max_cvar": 0.01, "volatility": "equal"}
    alone, traded = cvarport.compare(CLOSE, **options), cvarport.compare(CLOSE, cash=1e6, **options)
    assert max(alone.portfolio.cvar, alone.yardstick.cvar(alone.portfolio.weights)) == pytest.approx(0.01, rel=1e-4)
    assert traded.yardstick.cvar(traded.portfolio.weights) == pytest.approx(0.01, rel=1e-4)
    high = cvarport.compare(CLOSE, cash=1e6, **FREE, max_cvar=0.01, risk="gaussian", confidence=0.8)
    assert high.yardstick.cvar(high.portfolio.weights) == pytest.approx(0.01, rel=1e-4)
    assert high.portfolio.cvar > 0.01005


def test_real_books_under_a_cap_pass_risk(panel):
    prices = panel("resources")
    for year in (2008, 2013, 2017, 2021):
        options = {"top": 20, "end": f"{year}-06-30", "max_risk_share": 0.08, "models": "t_copula_margins"}
        study = cvarport.compare(prices, cash=2e6, headroom=0, **options)
        assert study.exit_status == 0
        checked = cvarport.assess(prices, holdings=study.holdings_after, **options)
        assert 0.0795 < checked.tables["positions"]["risk_share"].max() <= 0.08 + 1e-6
