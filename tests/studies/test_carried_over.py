"""What a recipe or an earlier study carries into a later one."""

from pathlib import Path

import pandas as pd
import pytest
from support import make_market

import cvarport
from cvarport.books.distance import share_moved
from cvarport.cli.recipes import with_recipe

CLOSE = make_market(500, 5, seed=5)[0]
THEN = CLOSE.index[-3].date()
QUICK = ("--models", "sample")


@pytest.fixture
def run(cli):
    CLOSE.to_csv("p.csv")
    return lambda line: cli(*line.split(), *QUICK, tables_only=True)


def with_new_prices(recipe):
    Path("fund.toml").write_text(recipe)
    values = with_recipe("risk", "fund.toml", {"prices": "new.csv"})
    return {name: value for name, value in values.items() if name != "prices"}


def test_a_mandate_without_prices_describes_those_of_the_flag():
    kept = with_new_prices('currency = "GBp"\ncurrencies = ["FCX=USD"]\nbase_currency = "USD"\nadjusted = true')
    assert kept == {"currency": "GBp", "currencies": ["FCX=USD"], "base_currency": "USD", "adjusted": True}


def test_what_described_the_old_prices_is_set_aside_with_a_warning(run):
    Path("fund.toml").write_text('prices = "old.csv"\ncurrency = "GBp"\nadjusted = true\nbase_currency = "AUD"')
    Path("h.csv").write_text("ticker,shares\nAAA,100\n")
    err = run("risk fund.toml --prices p.csv --holdings h.csv --out a").err
    assert "currency goes with its own prices" in err
    assert "adjusted goes with its own prices" in err
    assert with_new_prices('prices = "old.csv"\ncurrency = "GBp"\nbase_currency = "USD"') == {"base_currency": "USD"}


def test_a_saved_recipe_keeps_the_funds_currency_and_does_not_take_pence_for_pounds():
    saved = 'format = 3\nprices = "prices.csv"\ncurrency = "AUD"\ncurrencies = ["FCX=USD", "GLEN.L=GBP"]'
    assert with_new_prices(saved) == {"base_currency": "AUD", "currencies": ["FCX=USD"]}


def test_a_foreign_stock_is_still_foreign_in_new_prices(run):
    pd.DataFrame({"AUD/USD": 0.5 * (CLOSE["EEE"] / CLOSE["EEE"].iloc[-1]) ** 0.1}).to_csv("fx.csv")
    Path("h.csv").write_text("ticker,shares\nAAA,100\nBBB,100\n")
    Path("fund.toml").write_text('currencies = ["AAA=USD"]')
    for recipe, out in (("fund.toml", "a"), ("a/recipe.toml", "b")):
        run(f"risk {recipe} --prices p.csv fx.csv --holdings h.csv --out {out}")
        value = pd.read_csv(f"{out}/tables/risk.csv")["value"][0]
        assert value == pytest.approx(200 * CLOSE["AAA"].iloc[-1] + 100 * CLOSE["BBB"].iloc[-1])


def test_a_saved_recipe_keeps_the_groups_of_stocks_outside_the_universe(run):
    prices = cvarport.load_prices(prices="p.csv", tickers=["AAA", "BBB"], also=["CCC", "DDD"])
    groups = {"AAA": "Iron", "BBB": "Gold", "CCC": "Gold", "DDD": "Coal"}
    holdings = {ticker: round(1e5 / CLOSE[ticker].iloc[-1]) for ticker in ("AAA", "BBB", "CCC")}
    study = cvarport.assess(prices, holdings=holdings, groups=groups, group_weights="Gold=:50%", models="sample")
    cvarport.save(study, "a")
    assert study.breached
    assert run("risk a/recipe.toml --out b").status == 4
    again = cvarport.load_prices(prices="b/prices.csv", universe="b/universe.csv", also=["CCC", "DDD"])
    assert (again.candidates, again.groups) == (["AAA", "BBB"], groups)


def test_a_withdrawal_after_a_run_from_cash_is_a_flow(run):
    Path("h.csv").write_text("ticker,value\nCASH,1000000\n")
    run(f"run --prices p.csv --holdings h.csv --max-weight 25% --resamples 0 --end {THEN} --out a")
    out = run(
        "risk --prices p.csv --holdings a/holdings_after.csv --cash -200000 --max-weight 25% --since a --out b"
    ).out
    assert "new, by drift or flows" in out
    assert "trades +0.00" in out
    assert ", flows" not in run("risk --prices p.csv --holdings h.csv --since a --out never_bought").out


def test_the_notional_size_of_weights_makes_no_flow(run):
    Path("w.csv").write_text("ticker,weight\nAAA,50%\nBBB,50%\n")
    (1e7 / CLOSE.loc[str(THEN), ["AAA", "BBB"]]).round().rename_axis("ticker").rename("shares").to_csv("s.csv")
    run(f"risk --prices p.csv --holdings w.csv --max-weight 50.001% --end {THEN} --out a")
    out = run("risk --prices p.csv --holdings s.csv --max-weight 50.001% --since a --out b").out
    assert "new, by drift or flows" in out
    assert "trades +0.00" in out
    assert ", flows" not in out


@pytest.mark.parametrize(("change", "moved"), [([0.1, -0.1], 0.1), ([-0.1, -0.1], 0.2), ([0.3, -0.1], 0.3)])
def test_cash_is_the_other_side_of_a_net_change(change, moved):
    assert share_moved(change) == pytest.approx(moved)


def test_a_rerun_counts_the_money_that_went_to_cash(run):
    run("run --prices p.csv --resamples 0 --out a")
    out = run("run --prices p.csv --resamples 0 --cash-buffer 20% --since a --out b").out
    assert "20.0% of the money is placed differently" in out


def test_a_rerun_counts_futures():
    close = CLOSE.assign(INDEX=CLOSE.div(CLOSE.iloc[0]).prod(axis=1) ** 0.2 * 1000)
    quick = {"models": "sample", "resamples": 0}
    cvar = cvarport.compare(CLOSE, **quick).decided.cvar
    first = cvarport.compare(close, hedge="INDEX", max_cvar=0.9 * cvar, **quick)
    cvarport.save(first, "a")
    second = cvarport.compare(close, hedge="INDEX", max_cvar=0.6 * cvar, since="a", **quick)
    change = second.portfolio.weights - first.portfolio.weights
    assert change["INDEX"] < -0.1
    assert second.rerun.moved == pytest.approx(-change[change < 0].sum())
