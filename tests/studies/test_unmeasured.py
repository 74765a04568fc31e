"""Loans, accruals and lines whose risk cannot be measured, from the file to the orders and back."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import make_market, read_table, table_bytes

import cvarport

CLOSE, VOLUME = make_market(420, 5)
LAST = CLOSE.iloc[-1]
STOCKS = f"AAA,Alpha,9000,{9000 * LAST['AAA']}\nBBB,Beta,7000,{7000 * LAST['BBB']}\n"
IN_STOCKS = 9000 * LAST["AAA"] + 7000 * LAST["BBB"]
OPTION = "AAA SEP24 9.00 P,PUT ALPHA LTD $9 EXP SEP24,2,8000"


@pytest.fixture
def command(cli):
    CLOSE.to_csv("close.csv")

    def run(name, lines, *flags, out="out"):
        Path("book.csv").write_text(f"Code,Name,Units,Market Value\n{STOCKS}{lines}\n")
        return cli(name, "--prices", "close.csv", "--models", "sample", "--holdings", "book.csv", *flags, "--out", out)

    return run


@pytest.mark.parametrize("horizon", [1, 10])
def test_a_loan_gears_the_risk(command, horizon):
    loan = round(0.6 * IN_STOCKS)
    assert command("risk", "", "--horizon", horizon, out="plain").status == 0
    result = command("risk", f",Margin loan,,-{loan}", "--horizon", horizon)
    plain, geared = (read_table(folder, "risk").iloc[0] for folder in ("plain", "out"))
    assert result.status == 0
    assert f"after loans of ${loan:,}" in result.out
    assert geared["value"] == pytest.approx(IN_STOCKS - loan)
    assert geared["cvar_dollars"] == pytest.approx(plain["cvar_dollars"])


@pytest.mark.parametrize(
    ("line", "value", "set_aside"),
    [
        (",Margin loan,,-60000", -60_000, 0),
        (",Dividends receivable,,9000", 9000, 0),
        (",Fees payable,,-9000", -9000, 9000),
    ],
)
def test_orders_spend_neither_a_loan_nor_an_accrual_and_keep_both(command, cli, line, value, set_aside):
    limits = ("--max-weight", "50%", "--max-risk-share", "30%")
    assert command("run", line, *limits).status == 0
    after = read_table("out", "trade_summary").iloc[-1]
    costs = read_table("out", "trades")["cost"].sum()
    assert after["value"] == pytest.approx(IN_STOCKS + value - costs)
    assert set_aside <= after["cash"] < set_aside + LAST.max()
    files = ("--prices", "close.csv", "--holdings", "out/holdings_after.csv")
    assert cli("risk", *files, *limits, "--out", "next").status == 0
    assert read_table("next", "risk")["cvar"][0] == pytest.approx(after["cvar"])
    assert list(read_table("next", "other_lines")["value"]) == [value]


@pytest.mark.parametrize("name", ["risk", "run"])
def test_an_option_leaves_the_limits_on_risk_unchecked(command, cli, name):
    limits = ("--max-weight", "70%", "--max-cvar", "9%")
    result = command(name, OPTION, *limits)
    assert result.status == 4
    assert re.match(r"RISK NOT MEASURED for AAA SEP24 .{,50}\(\$8,000\)", result.out)
    assert "Every limit holds" not in result.out
    assert read_table("out", "risk")["value"][0] == pytest.approx(IN_STOCKS + 8000)
    states = read_table("out", "limits").query("~limit.str.contains('default')").groupby("measure")["state"].agg(set)
    assert states.to_dict() == {"risk": {"unchecked"}, "weight": {"ok"}}

    accepted = command(name, OPTION, *limits, "--allow-unmeasured", out="accepted")
    assert accepted.status == 0
    assert "is not measured" in accepted.out
    assert "unchecked" not in set(read_table("accepted", "limits")["state"])
    assert cli(name, "accepted/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("accepted")


def test_a_foreign_stock_stays_in_the_value_and_has_a_weight_of_its_own(command):
    result = command("risk", f"NEM.US,Newmont,100,{2 * IN_STOCKS}", "--max-weight", "40%")
    levels = read_table("out", "limits").set_index("subject")
    assert levels.loc["AAA", "level"] == pytest.approx(9000 * LAST["AAA"] / IN_STOCKS / 3)
    assert list(levels.index[levels["breached"]]) == ["NEM.US"]
    assert result.out.startswith("LIMIT BREACHED: NEM.US is at 66.67%")


@pytest.mark.parametrize(
    ("dollars", "euros", "is_cash"),
    [(0.03, -0.015, True), (0.03, -0.03, False), (0.4, -0.39, False), (0.03, 0.03, False), (-0.01, -0.3, False)],
)
def test_balances_with_no_rate_are_cash_only_if_their_sizes_together_are_small(command, dollars, euros, is_cash):
    usd, eur = round(dollars * IN_STOCKS), round(euros * IN_STOCKS)
    result = command("risk", f"USD,US dollar cash,,{usd}\nEUR,Euro cash,,{eur}", "--max-cvar", "20%")
    risk = read_table("out", "risk").iloc[0]
    assert (risk["value"], risk["cash"]) == pytest.approx((IN_STOCKS + usd + eur, (usd + eur) * is_cash))
    assert (result.status, "RISK NOT MEASURED" in result.out) == ((0, False) if is_cash else (4, True))


def test_a_line_of_unknown_value_leaves_every_limit_unchecked_and_stays_in_the_holdings(command):
    assert command("run", "GONE,Gone,500,", "--max-weight", "30%").status == 4
    assert set(read_table("out", "limits").query("measure == 'weight'")["state"]) == {"unchecked"}
    assert cvarport.read_holdings("out/holdings_after.csv")["GONE"] == 500
    assert read_table("out", "trades").set_index("ticker").loc["GONE", "note"] == "kept: no prices"


@pytest.mark.parametrize("limits", [{}, {"max_weight": 0.2005, "headroom": 0}, {"stock_weights": "AAA=0:0"}])
def test_a_fraction_of_a_unit_is_kept_unless_the_position_is_closed(limits):
    held = {"AAA": 9000.4821, "BBB": 700.25}
    study = cvarport.compare(CLOSE, holdings=held, models="sample", **limits)
    trades = study.tables["trades"].set_index("ticker")
    is_closed = trades["shares_target"] == 0
    assert study.exit_status == 0
    assert is_closed["AAA"] == ("stock_weights" in limits)
    assert not (trades.loc[~is_closed, "shares_traded"] % 1).any()
    assert study.holdings_after.positions.loc["BBB", "shares"] % 1 == pytest.approx(0.25)
    assert study.holdings_after.cash >= 0


def test_a_backtest_gives_its_figures_both_ways_for_a_fall_in_doubt():
    close, volume = CLOSE.copy(), VOLUME.copy()
    day = close.index[380]
    close.loc[day:, "AAA"] *= 0.5
    options = {"models": "sample", "window": 350, "rebalance": 100, "jobs": 1}
    study = cvarport.backtest(close, volume, **options)
    as_loss = cvarport.backtest(close, volume, trust_moves=True, **options)
    gross, if_loss = (
        one.tables["backtest_daily"].query("portfolio == 'min_cvar'").set_index("date")["gross_return"]
        for one in (study, as_loss)
    )
    assert gross[day] - if_loss[day] > 0.05
    otherwise = study.doubts.if_losses
    assert otherwise.gross[otherwise.days == day][0] == pytest.approx(if_loss[day], abs=2e-3)
    assert np.array_equal(otherwise.gross[otherwise.days != day], gross.drop(day))
    words = " ".join(cvarport.summary(study).split())
    assert f"AAA on {day:%Y-%m-%d}" in words
    assert f"If they were losses, the realised CVaR is {otherwise.realised_cvar:.2%}" in words
