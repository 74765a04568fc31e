"""Shorts and futures: in a book that is held, in the optimiser, in orders and in a backtest."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import make_market, read_table

import cvarport
from cvarport import DataError
from cvarport.market.files.runs.record_files import write_run

QUICK = {"models": "sample"}
STOCKS, VOLUME = make_market(420, 6, seed=3)
_INDEX = np.log(STOCKS).diff().fillna(0.0).mean(axis=1) + np.random.default_rng(0).normal(0, 0.002, 420)
CLOSE = STOCKS.assign(XJO=7000 * np.exp(_INDEX.cumsum()))
LAST = CLOSE.iloc[-1]
LONG = dict.fromkeys(STOCKS, 200_000)


def now(study, name="positions"):
    return study.tables[name].query("book == 'now'")


def saved(text):
    Path("book.csv").write_text(text)
    return cvarport.read_statement("book.csv")


@pytest.mark.parametrize(
    "text",
    [
        "Code,Units\nAAA,900\nBBB,-400\n",
        "Code,Units,Price,Value\nAAA,900,10,9000\nBBB,(400),5,(2000)\n",
        "Code,Units,Price,Value\nAAA,900,10,9000\nBBB,-400,5,2000\n",
        "Code,Units,Price,Value\nAAA,900,10,9000\nBBB,400,5,-2000\nTotal,,,7000\n",
        "Code,Long/Short,Units\nAAA,Long,900\nBBB,Short,400\n",
        "Code,L/S,Units\nAAA,L,900\nBBB,S,400\n",
        "Code,L/S,Units\nAAA,Long,900\nBBB,S,400\n",
    ],
)
def test_a_short_is_read_however_it_is_marked(text):
    assert saved(text).positions["shares"].to_dict() == {"AAA": 900, "BBB": -400}


def test_market_neutral_weights_in_per_cent_are_not_fractions():
    assert saved("Code,Weight\nAAA,60\nBBB,-60\n").positions["weight"].tolist() == [0.6, -0.6]


@pytest.mark.parametrize(
    ("row", "options", "dollars"),
    [
        ("APH5,,-20", {}, 25),
        ("XPU24 Index,,-20", {}, 25),
        (",SPI 200 Futures Sep 24,-20", {}, 25),
        (",Mini SPI 200 Futures Sep 24,-20", {}, 5),
        ("ZZU4,,-20", {"futures": "ZZU4=XJO:10"}, 10),
    ],
)
def test_a_future_has_exposure_and_no_value(row, options, dollars):
    held = saved(f"Code,Name,Units\nAAA,,500000\nBBB,,-20000\nCASH,,1000000\n{row}\n")
    study = cvarport.assess(CLOSE, holdings=held, **QUICK, **options)
    sizes = np.array([500_000 * LAST["AAA"], -20_000 * LAST["BBB"], -20 * dollars * LAST["XJO"]])
    value = sizes[:2].sum() + 1e6
    table, risk = now(study).query("weight != 0"), now(study, "risk").iloc[0]
    np.testing.assert_allclose(table[["exposure", "value"]].T, [sizes, sizes * [1, 1, 0]])
    assert risk[["value", "gross", "net"]].tolist() == pytest.approx(
        [value, np.abs(sizes).sum() / value, sizes.sum() / value]
    )
    assert table["risk_share"].sum() == pytest.approx(1)
    assert study.exit_status == 0


def test_a_hedge_takes_risk_off_in_every_figure():
    contracts = round(0.6 * 200_000 * LAST[list(LONG)].sum() / 25 / LAST["XJO"])
    options = {**QUICK, "shock": {"XJO": -0.05}, "replay": ["2024-01-02:2024-01-24"]}
    tried = cvarport.assess(CLOSE, holdings=LONG, what_if={"APU4": -contracts}, **options)
    held = cvarport.assess(CLOSE, holdings=LONG | {"APU4": -contracts}, **options)
    plain, hedged = tried.tables["risk"]["cvar"]
    assert hedged == pytest.approx(now(held, "risk")["cvar"].item()) and hedged < 0.6 * plain
    table = now(held).set_index("ticker")
    assert table.loc["APU4", "risk_share"] < 0
    weights = table["weight"].rename({"APU4": "XJO"})
    losses = tried.tables["stress_shock"]["expected_loss"]
    assert losses[1] - losses[0] == pytest.approx(0.05 * weights["XJO"])
    replay = now(held, "stress_periods").iloc[-1]
    assert replay["loss_if_held"] == pytest.approx(-weights @ (CLOSE.loc["2024-01-24"] / CLOSE.loc["2024-01-02"] - 1))


@pytest.mark.parametrize("model", ["t_copula", "glasso"])
def test_holding_a_future_leaves_the_stocks_response_to_its_index_alone(model):
    options = {"models": model, "benchmark": "XJO", "shock": {"XJO": -0.1}}
    moves = [
        cvarport.assess(CLOSE, holdings=held, **options).tables["stress_stocks"]["expected_move"][:6].mean()
        for held in (LONG, LONG | {"APU4": -20})
    ]
    # The index is the average of these stocks.
    assert moves == pytest.approx([-0.1, -0.1], abs=0.012)


def test_a_hedge_alone_meets_a_budget_when_no_stock_may_be_traded():
    held = dict.fromkeys(STOCKS.columns[:3], 200_000)
    budget = 0.8 * now(cvarport.assess(STOCKS, holdings=held, **QUICK), "risk")["cvar"].item()
    study = cvarport.compare(CLOSE, holdings=held, hedge=["XJO"], max_cvar=budget, no_trade=list(held), **QUICK)
    assert study.tables["trades"].query("shares_traded != 0")["ticker"].tolist() == ["XJO"]
    # The fewest contracts that reach the aim, which is a tenth inside the budget.
    assert 0.85 * budget < study.books["after"].cvar <= budget
    assert np.isfinite(study.tables["search"]["evolved_cvar"]).all()


def test_history_follows_a_future_through_a_roll():
    for folder, day, code in (("runs/1", -8, "APU4"), ("runs/2", -4, "APZ4")):
        study = cvarport.assess(CLOSE.iloc[:day], holdings=LONG | {code: -20}, **QUICK)
        Path(folder).mkdir(parents=True)
        write_run(study.run, Path(folder))
    profit = cvarport.history("runs").tables["attribution"].set_index("ticker")["profit"]
    assert profit["APU4"] == pytest.approx(-20 * 25 * (CLOSE["XJO"].iloc[-5] - CLOSE["XJO"].iloc[-9]))


def test_since_tells_a_hedges_drift_from_trades():
    held = LONG | {"BBB": -50_000, "APU4": -20}
    cvarport.save(cvarport.assess(CLOSE.iloc[:-5], holdings=held, **QUICK), "then")
    margin = -20 * 25 * (LAST["XJO"] - CLOSE["XJO"].iloc[-6])
    same, doubled = (
        cvarport.assess(CLOSE, holdings=held | {"APU4": n}, cash=margin, since="then", **QUICK) for n in (-20, -40)
    )
    causes = same.tables["changes"].set_index("cause")["cvar_change"]
    assert causes[["trades", "flows"]].tolist() == pytest.approx([0, 0], abs=1e-12)
    assert doubled.tables["changes"].set_index("cause")["cvar_change"]["trades"] < -1e-3


def test_a_future_without_its_index_and_an_option_are_named_as_unmeasured():
    held = saved("Code,Name,Units,Value\nAAA,,1000,\nAPU4,,-1,0\nAAAQ47,AAA Sep 24 12.00 Call,5,800\n")
    unpriced, priced = (cvarport.assess(close, holdings=held, **QUICK) for close in (STOCKS, CLOSE))
    assert [[line.ticker for line in study.unmeasured] for study in (unpriced, priced)] == [
        ["APU4", "AAAQ47"],
        ["AAAQ47"],
    ]
    assert "add the S&P/ASX 200 index" in " ".join(cvarport.summary(unpriced).split())
    assert now(priced, "risk")["value"].item() == pytest.approx(1000 * LAST["AAA"] + 800)
    with pytest.raises(DataError, match="No prices for XMJ"):
        cvarport.assess(CLOSE, holdings=held, futures="APU4=XMJ:25", **QUICK)


def test_shorts_are_a_breach_only_of_a_limit_that_was_set():
    held = LONG | {"BBB": -100_000}
    assert not cvarport.assess(STOCKS, holdings=held, **QUICK).breached
    study = cvarport.assess(STOCKS, holdings=held, max_short=0.01, max_gross=1.05, **QUICK)
    weights = now(study).set_index("ticker")["weight"]
    levels = study.tables["limits"].query("breached").set_index("subject")["level"]
    assert levels.to_dict() == pytest.approx({"BBB": -weights["BBB"], "gross exposure": weights.abs().sum()})


def test_with_shorts_a_ceiling_of_all_the_value_is_a_limit():
    options = {"max_short": 0.5, "max_risk_share": 1, "group_weights": "Calm=:100%", **QUICK}
    calm = list(STOCKS.pct_change().std().nsmallest(4).index)
    groups = {ticker: "Calm" if ticker in calm else "Wild" for ticker in STOCKS}
    held = {ticker: (300_000 if ticker in calm else -100_000) / LAST[ticker] // 1 for ticker in STOCKS}
    breached = cvarport.assess(STOCKS, holdings=held, groups=groups, **options).tables["limits"].query("breached")
    assert breached.set_index("subject")["level"].to_dict() == pytest.approx({"Calm": 1.2}, rel=1e-3)
    free = cvarport.compare(STOCKS, groups=groups, **options | {"group_weights": {}})
    limited = cvarport.compare(STOCKS, groups=groups, **options)
    in_calm = [study.runs["sample"].portfolios["min_cvar"].weights[calm].sum() for study in (free, limited)]
    assert in_calm[0] > 1.01
    assert in_calm[1] == pytest.approx(1.0, abs=1e-5)


def test_a_rebalance_is_long_only_unless_shorts_are_allowed():
    held = LONG | {"FFF": -20_000}
    covered = cvarport.compare(STOCKS, holdings=held, max_risk_share=1, **QUICK)
    assert covered.holdings_after.positions["shares"].min() > 0
    assert "buys back the shorts" in " ".join(cvarport.summary(covered).split())
    cured = cvarport.compare(STOCKS, holdings=held, cure=True, max_weight=0.9, **QUICK)
    assert not cured.tables["trades"]["shares_traded"].any()
    allowed = cvarport.compare(STOCKS, holdings=held, max_risk_share=1, max_short=0.2, **QUICK)
    assert allowed.holdings_after.positions["shares"]["FFF"] < 0


def test_a_hedge_meets_the_budget_in_whole_contracts_and_keeps_the_stocks(cli):
    CLOSE.to_csv("prices.csv")
    common = ["--prices", "prices.csv", "--tickers", *STOCKS, "--models", "sample", "--max-cvar", "1.5%"]
    assert cli("run", *common, "--cash", 2e7, "--out", "cash", tables_only=True).status == 0
    result = cli("run", *common, "--cash", 2e7, "--hedge", "XJO", "--out", "hedged")
    after = {name: read_table(name, "trade_summary").set_index("stage").loc["after"] for name in ("cash", "hedged")}
    assert after["cash"]["cash"] > 2e6 and 0 <= after["hedged"]["cash"] < 1e3
    order = read_table("hedged", "trades").set_index("ticker").loc["XJO"]
    assert order["shares_traded"] < 0 and order["shares_traded"] % 1 == 0
    assert order["value_traded"] == pytest.approx(order["shares_traded"] * 25 * LAST["XJO"])
    assert f"sell {-order['shares_traded']:.0f} XJO futures" in result.out

    def morning(*flags):
        cli("risk", *common, "--holdings", "hedged/holdings_after.csv", *flags, "--out", "risk", tables_only=True)
        return read_table("risk", "risk")["cvar"].iloc[-1]

    assert morning() == pytest.approx(after["hedged"]["cvar"])
    # It is the least hedge that reaches the aim, a tenth inside the budget.
    assert morning() <= 0.0135 + 1e-6 < morning("--what-if", "XJO=2")


def test_a_cure_adds_to_the_hedge_that_is_held_in_place_of_selling():
    held = LONG | {"APU4": -3}
    budget = 0.85 * now(cvarport.assess(CLOSE, holdings=held, **QUICK), "risk")["cvar"].item()
    study = cvarport.compare(CLOSE, holdings=held, cash=1e4, cure=True, hedge="XJO", max_cvar=budget, **QUICK)
    assert list(study.tables["trades"].query("shares_traded < 0")["ticker"]) == ["APU4"]
    assert not study.breached


def random_case(seed):
    rng = np.random.default_rng(seed)
    held = {ticker: int(rng.integers(-40, 150) * 1000) for ticker in STOCKS} | {"APU4": int(rng.integers(-8, 2))}
    choices = {
        "max_short": rng.uniform(0.03, 0.2),
        "max_gross": rng.uniform(1.2, 1.8),
        "max_weight": rng.uniform(0.3, 0.6),
        "max_cvar": rng.uniform(0.012, 0.025),
        "max_holdings": int(rng.integers(4, 6)),
        "min_position": 0.04,
        "group_weights": {"Gold": (None, rng.uniform(0.3, 0.6))},
        "max_risk_share": 1,
    }
    limits = {name: value for name, value in choices.items() if rng.random() < 0.5}
    orders = {"hedge": "XJO"} if rng.random() < 0.5 else {}
    orders |= {"cure": True} if rng.random() < 0.3 else {}
    orders |= {"max_turnover": 0.9} if rng.random() < 0.3 else {}
    return held, limits, orders


@pytest.mark.parametrize("seed", range(12))
def test_orders_with_shorts_and_futures_leave_a_book_that_risk_passes(seed):
    held, limits, orders = random_case(seed)
    common = {"groups": dict(zip(STOCKS, ["Gold", "Iron"] * 3, strict=True)), **QUICK, **limits}
    run = cvarport.compare(CLOSE, VOLUME, holdings=held, cash=1e6, **common, **orders)
    morning = cvarport.assess(CLOSE, VOLUME, holdings=run.holdings_after, **common)
    assert (run.exit_status, morning.exit_status) == (0, 0)
    summary, trades = run.tables["trade_summary"].set_index("stage"), run.tables["trades"]
    assert now(morning, "risk")["cvar"].item() == pytest.approx(summary.loc["after", "cvar"])
    costs = trades[["cost", "impact"]].sum(axis=None)
    assert now(morning, "risk")["value"].item() == pytest.approx(summary.loc["now", "value"] - costs)
    assert summary.loc["after", "cash"] >= 0


def test_a_backtest_earns_what_its_shorts_and_futures_earn_and_pays_for_them():
    weights = pd.Series({"AAA": 0.7, "BBB": 0.6, "CCC": -0.3, "XJO": -0.5})
    held = {"book": weights.to_frame(CLOSE.index[0]).T}
    options = {"window": 340, "rebalance": 100, "hedge": "XJO", "borrow_bps": 252, "cash_rate": 0.05, **QUICK}
    study = cvarport.backtest(CLOSE, strategies=held, **options)
    daily = study.tables["backtest_daily"].query("model == 'book'")
    exposures, value, expected = weights.copy(), 1.0, []
    for _, returns in CLOSE.pct_change().loc[daily["date"], weights.index].iterrows():
        interest = (1 - exposures.sum() / value) * (1.05 ** (1 / 252) - 1)
        expected.append((exposures @ returns / value + interest, -exposures["CCC"] / value * 1e-4))
        value, exposures = value + exposures @ returns, exposures * (1 + returns)
    gross, fees = np.array(expected).T
    np.testing.assert_allclose(daily["gross_return"], gross, atol=1e-12)
    np.testing.assert_allclose(daily["net_return"], (1 + gross) * (1 - fees) - 1, atol=1e-12)


def test_with_its_cash_held_fixed_a_strategy_still_pays_to_borrow_its_shorts():
    options = {"window": 340, "rebalance": 100, "max_cvar": 0.01, "max_risk_share": 1, "max_short": 0.2, **QUICK}
    options |= {"stock_weights": "CCC=-20%:-10%", "cost_weight": 0, "headroom": 0}
    free, dear = (cvarport.backtest(STOCKS, borrow_bps=bps, **options).tables["cash_budget"] for bps in (0, 1000))
    # A tenth of the value is short, at 10% a year.
    np.testing.assert_allclose(np.log1p(free["annual_return"]) - np.log1p(dear["annual_return"]), 0.01, rtol=0.35)


def test_a_hedged_backtest_keeps_its_budget_at_each_review_with_its_stocks():
    options = {"window": 300, "rebalance": 40, "max_cvar": 0.015, "headroom": 0, **QUICK}
    hedged, plain = cvarport.backtest(CLOSE, hedge="XJO", **options), cvarport.backtest(STOCKS, **options)
    rows = [study.tables["backtest"].set_index("portfolio").loc["min_cvar"] for study in (hedged, plain)]
    assert rows[0]["cash"] < 0.01 < 0.1 < min(rows[0]["hedged"], rows[1]["cash"])
    daily = hedged.tables["backtest_daily"].query("portfolio == 'min_cvar'")
    np.testing.assert_allclose(daily["cvar"].iloc[::5], 0.015, rtol=0.02)
    assert rows[0]["realised_cvar"] == pytest.approx(0.015, rel=0.3)
    assert hedged.tables["backtest_weights"].query("model == 'baseline' and ticker == 'XJO'")["weight"].eq(0).all()


def test_the_demos_book_has_a_foreign_stock_and_a_future(demo):
    table = now(cvarport.assess(demo, **QUICK)).query("weight != 0")
    assert set(table["currency"]) == {"AUD", "USD"}
    assert (table.query("value == 0")["exposure"] < 0).tolist() == [True]
