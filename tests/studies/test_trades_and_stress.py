from pathlib import Path

import numpy as np
import openpyxl
import pytest
from support import ROOT, make_market, read_table, table_bytes

import cvarport

BROKER_EXPORT = """Account Number: 1234567
Share holdings as of 10:15 AM Sydney time

Code,Avail Units,Purchase $,Last $,Mkt Value $
CHESS
CCC,"1,200",9.10,9.50,"11,400.00"
aaa.ax,300,10.00,11.00,"3,300.00"
Subtotal,,,,"14,700.00"
Issuer Sponsored Holdings
AAA,50,10.00,11.00,550.00
EEE,70,1.00,1.00,70.00
ZZZ,10,1.00,1.00,10.00
Total,,,,"15,330.00"
"""


@pytest.fixture
def close():
    close = make_market(500, 5)[0]
    close.iloc[-30:, 4] = np.nan
    close.to_csv("prices.csv")
    return close


def test_a_brokers_export_becomes_orders(close, cli):
    Path("held.csv").write_text(BROKER_EXPORT)
    flags = ("--holdings", "held.csv", "--cash", 20_000, "--min-brokerage", 9.5, "--trade-model", "c_vine")
    result = cli("run", "--prices", "prices.csv", *flags, "--out", "out")
    assert "EEE (not trading" in result.out
    assert "ZZZ (no price" in result.out
    trades = read_table("out", "trades").set_index("ticker")
    assert trades["shares_now"].to_dict() == {"AAA": 350, "BBB": 0, "CCC": 1200, "DDD": 0, "EEE": 70, "ZZZ": 10}
    assert trades.loc[["EEE", "ZZZ"], "shares_traded"].tolist() == [0, 0]
    live = trades.loc[["AAA", "BBB", "CCC", "DDD"]]
    np.testing.assert_allclose(live["price"], close.iloc[-1, :4])
    left = 20_000 - live["shares_traded"] @ live["price"] - live["cost"].sum()
    assert 0 <= left == pytest.approx(read_table("out", "trade_summary")["cash"][2])
    goal = read_table("out", "weights").query("model == 'c_vine' and portfolio == 'min_cvar'")["weight"]
    values = live["shares_target"] * live["price"]
    np.testing.assert_allclose(values / (values.sum() + 70 + 10), goal[:4], atol=0.002)


def test_holding_the_target_needs_no_orders(close):
    first = cvarport.compare(close, cash=1e6, cost_bps=0, models="c_vine").tables["trades"]
    again = cvarport.compare(
        close, holdings=first.set_index("ticker")["shares_target"][::-1], models="c_vine", min_brokerage=20
    )
    assert not again.tables["trades"]["shares_traded"].any()
    assert again.tables["trade_summary"]["cvar"][0] == pytest.approx(again.tables["comparison"]["cvar"][1], rel=1e-4)


def test_excess_from_rounding_is_shown(close):
    study = cvarport.compare(close, cash=4000, max_risk_share=0.25001, models="c_vine")
    shares = study.tables["trade_weights"].set_index("ticker")["risk_share_after"]
    assert study.tables["trade_limits"].set_index("subject")["excess"].to_dict() == pytest.approx(
        (shares[shares > 0.25001] - 0.25001).to_dict()
    )
    assert study.exit_status == 3
    assert shares.sum() == pytest.approx(1), "holding nothing is no way to meet a cap"


@pytest.mark.parametrize(
    ("flag", "text", "message"),
    [
        ("--holdings", "AAA,-5\n", "Give the cash too"),
        ("--holdings", "ticker,colour\nAAA,red\n", "shares"),
        ("--holdings", "ticker,shares\nAAA,5\nBBB,\n", "row 3 has no shares"),
        ("--holdings", "ticker;shares\nAAA;1.000\n", "could mark thousands"),
        ("--holdings", "ZZZ,5\n", "nothing to invest"),
        ("--expected-returns", "AAA,8\n", "like 0.08 or 8%"),
    ],
)
def test_bad_files(close, cli, flag, text, message):
    Path("file.csv").write_text(text)
    result = cli("run", "--prices", "prices.csv", flag, "file.csv")
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize("flags", ["--max-turnover 10%", "--max-adv 10%", "--shock EEE=-10%", "--shock AAA=-10"])
def test_settings_that_cannot_apply_are_not_ignored(close, cli, flags):
    result = cli("run", "--prices", "prices.csv", *flags.split())
    assert result.status == 2
    assert flags.split()[0] in result.err


def test_position_size_follows_turnover():
    close, volume = make_market(400, 4)
    volume["AAA"] /= 100
    study = cvarport.compare(close, volume, max_adv="20%", portfolio_value=1e6, max_risk_share=1, models="sample")
    assert study.portfolio.weights["AAA"] == pytest.approx(0.2 * (close * volume)["AAA"].tail(60).mean() / 1e6)


def test_the_worst_periods_and_the_shock(close):
    close = close.iloc[:, :4]
    tables = cvarport.compare(close, shock="bbb=-10%", models=["c_vine", "glasso"], penalty=1, lasso="plain").tables
    history = tables["stress_history"].query("model == 'c_vine' and portfolio == 'equal_weight'")
    daily = close.pct_change().mean(axis=1).dropna()
    monthly = (1 + daily).rolling(21).apply(np.prod) - 1
    np.testing.assert_allclose(history["loss"][:6], [*-daily.nsmallest(5), -monthly.min()])
    months = history.query("period == 'month'").sort_values("date")
    np.testing.assert_allclose(months["loss"], -monthly[months["date"]])
    assert (months["start"].to_numpy()[1:] >= months["date"].to_numpy()[:-1]).all()
    assert history["date"].iloc[0] == daily.idxmin()
    linked, independent = tables["stress_shock"].query("portfolio == 'equal_weight'")["expected_loss"]
    assert independent == pytest.approx(0.025, abs=0.001)
    assert linked > 0.04


def test_the_frontier_runs_from_equal_risk_to_no_cap(demo):
    frontier = cvarport.compare(demo, frontier=True, risk="gaussian", models="c_vine").tables["frontier"]
    free = cvarport.compare(demo, max_risk_share=1, risk="gaussian", models="c_vine").portfolio
    assert frontier["max_risk_share"][0] == pytest.approx(1 / 19, abs=1e-6)
    assert frontier["model_cvar"].is_monotonic_decreasing
    assert frontier["model_cvar"].iloc[-1] == pytest.approx(free.cvar)


def test_the_example_mandate_reaches_the_workbook_and_repeats(cli):
    flags = ("--models", "c_vine", "--scenarios", 4000, "--frontier")
    assert cli("run", ROOT / "pipelines/mandate.toml", *flags, "--out", "first").status == 0
    sheets = openpyxl.load_workbook("first/comparison.xlsx").sheetnames
    assert {"Trades", "Before and after", "Frontier", "Shocks", "Worst periods"} <= set(sheets)
    assert cli("run", "first/recipe.toml", "--out", "second", tables_only=True).status == 0
    assert table_bytes("first") == table_bytes("second")
