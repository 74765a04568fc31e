"""Stocks in other currencies, and on markets that close at other hours."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import make_market, read_table, table_bytes

import cvarport
from cvarport import DataError
from cvarport.market.files.runs.record_files import write_run

QUICK = {"models": "sample"}
CLOSE, VOLUME = make_market(420, 5)
CLOSE = CLOSE.set_axis(["AAA", "BBB", "CCC.US", "DDD.L", "EEE.TO"], axis=1) * [1, 1, 1, 100, 1]
_MOVES = np.random.default_rng(5).normal(0, 0.005, (420, 3))
# US dollars for one of each.
USD = pd.DataFrame(np.exp(np.cumsum(_MOVES, axis=0)) * [0.7, 1.3, 0.75], CLOSE.index, ["AUD", "GBP", "CAD"])
YAHOO = pd.DataFrame({"AUDUSD=X": USD["AUD"], "GBPUSD=X": USD["GBP"], "CAD=X": 1 / USD["CAD"]})
UNIT = pd.DataFrame({"AAA": 1.0, "BBB": 1.0, "CCC.US": 1 / USD["AUD"], "DDD.L": USD["GBP"] / USD["AUD"] / 100})
UNIT["EEE.TO"] = USD["CAD"] / USD["AUD"]
IN_DOLLARS = CLOSE * UNIT
PRICES = CLOSE.join(YAHOO)
HELD = dict.fromkeys(CLOSE, 1000)


def positions(study):
    return study.tables["positions"].query("book == 'now'").set_index("ticker")


@pytest.mark.parametrize(
    "rates",
    [
        YAHOO,
        pd.DataFrame({"USDAUD=X": 1 / USD["AUD"], "USD/GBP": 1 / USD["GBP"], "CADUSD": USD["CAD"]}),
        pd.DataFrame({"FXRUSD": USD["AUD"], "GBPAUD": USD["GBP"] / USD["AUD"], "CAD per AUD": USD["AUD"] / USD["CAD"]}),
    ],
    ids=["yahoo", "upside down", "direct"],
)
def test_rates_convert_whichever_way_they_are_written(rates):
    CLOSE.to_csv("stocks.csv")
    rates.to_csv("rates.csv")
    study = cvarport.assess(cvarport.load_prices(prices=["stocks.csv", "rates.csv"]), holdings=HELD, **QUICK)
    table = positions(study)
    np.testing.assert_allclose(table["value"], 1000 * IN_DOLLARS.iloc[-1])
    np.testing.assert_allclose(table["price"], CLOSE.iloc[-1] / [1, 1, 1, 100, 1])
    assert list(table["currency"]) == ["AUD", "AUD", "USD", "GBP", "CAD"]
    np.testing.assert_allclose(study.margins.by_date.log.iloc[1:], np.log(IN_DOLLARS).diff().iloc[1:], atol=1e-12)


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        (PRICES.drop(columns="GBPUSD=X"), "DDD.L is priced in GBP.* no rate.*GBPUSD=X"),
        (PRICES.assign(**{"CAD=X": YAHOO["CAD=X"].iloc[:-30]}), "rate from CAD to AUD stops on"),
        (PRICES.rename(columns={"EEE.TO": "EEE.ZZ"}), "EEE.ZZ is on an exchange whose currency is not known"),
    ],
)
def test_a_missing_rate_is_named(prices, message):
    with pytest.raises(DataError, match=message):
        cvarport.compare(prices, **QUICK)


def test_a_file_or_an_option_overrides_the_exchange():
    in_usd = PRICES.assign(**{"DDD.L": CLOSE["DDD.L"] / 100 * USD["GBP"]})
    in_usd.to_csv("plain.csv")
    in_usd.rename(columns={"DDD.L": "DDD.L (USD)"}).to_csv("headed.csv")
    IN_DOLLARS.to_csv("converted.csv")
    for source in (
        {"prices": "plain.csv", "currencies": ["DDD.L=USD"]},
        {"prices": "headed.csv"},
        {"prices": "converted.csv", "currency": "AUD"},
    ):
        table = positions(cvarport.assess(cvarport.load_prices(**source), holdings=HELD, **QUICK))
        np.testing.assert_allclose(table["value"], 1000 * IN_DOLLARS.iloc[-1])


def test_a_bad_tick_in_a_rate_is_no_return():
    spiked = PRICES.copy()
    spiked.iloc[200, spiked.columns.get_loc("GBPUSD=X")] *= 10
    assert cvarport.compare(spiked, **QUICK).margins.by_date.log["DDD.L"].abs().max() < 0.2


def test_foreign_cash_has_the_risk_of_its_rate(cli):
    PRICES.to_csv("prices.csv")
    Path("book.csv").write_text("Code,Name,Units\nAAA,Alpha,10\nUSD,US dollar cash,70000\n")
    flags = ["--drivers", "AUDUSD=X", "--shock", "AUDUSD=X=-5%", "--models", "sample", "--out", "out"]
    assert cli("risk", "--prices", "prices.csv", "--holdings", "book.csv", *flags).status == 0
    risk = read_table("out", "risk").iloc[0]
    assert (risk["value"], risk["cash"]) == pytest.approx((70000 / USD["AUD"].iloc[-1] + 10 * CLOSE["AAA"].iloc[-1], 0))
    assert risk["cvar"] == pytest.approx(2.06 * 0.005, rel=0.3)
    assert read_table("out", "stress_shock")["expected_loss"].item() == pytest.approx(-0.05, abs=0.004)
    by_currency = read_table("out", "currencies").set_index("currency")
    assert by_currency.loc["USD", "exposure"] == pytest.approx(70000 / USD["AUD"].iloc[-1])
    assert by_currency[["weight", "risk_share"]].sum().tolist() == pytest.approx([1, 1])


def test_orders_are_in_own_currencies_and_the_next_morning_agrees(cli):
    PRICES.to_csv("prices.csv")
    common = ["--prices", "prices.csv", "--models", "sample", "--max-weight", "30%"]
    assert cli("run", *common, "--cash", 1e6, "--out", "run").status == 0
    orders = read_table("run", "trades").set_index("ticker").loc[CLOSE.columns]
    np.testing.assert_allclose(orders["price"], CLOSE.iloc[-1] / [1, 1, 1, 100, 1])
    np.testing.assert_allclose(orders["value_traded"], orders["shares_traded"] * IN_DOLLARS.iloc[-1])
    np.testing.assert_allclose(orders["local_value"], orders["shares_traded"] * orders["price"])
    assert cli("risk", *common, "--holdings", "run/holdings_after.csv", "--out", "risk", tables_only=True).status == 0
    after = read_table("run", "trade_summary").set_index("stage").loc["after", ["value", "cvar"]]
    assert read_table("risk", "risk").loc[0, ["value", "cvar"]].tolist() == pytest.approx(after.tolist())
    assert cli("run", "run/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("run")


def two_zones(days=1500, overnight=0.7, seed=0):
    """Four stocks with a correlation of 0.64, of which two close after part of Sydney's next day's news."""
    rng = np.random.default_rng(seed)
    early, late = rng.normal(0, 0.016, (2, days + 1)) * np.sqrt([[1 - overnight], [overnight]])
    sydney, new_york = early[1:] + late[:-1], early[1:] + late[1:]
    log = np.column_stack([sydney, sydney, new_york, new_york]) + rng.normal(0, 0.012, (days, 4))
    dates = pd.bdate_range(end="2024-06-28", periods=days, name="Date")
    close = pd.DataFrame(20 * np.exp(np.cumsum(log, axis=0)), dates, ["AAA", "BBB", "CCC.US", "DDD.US"])
    return close.assign(**{"AUDUSD=X": 0.7})


@pytest.mark.parametrize("overnight", [0.4, 0.9])
def test_every_model_sees_the_link_between_time_zones(overnight):
    close = two_zones(overnight=overnight)
    assert np.log(close).diff().corr().loc["AAA", "CCC.US"] < 0.45
    models = ["t_copula", "c_vine", "glasso", "filtered_historical"]
    study = cvarport.compare(close, models=models, risk="scenario", scenarios=2000, forecast="static")
    found = [study.yardstick.correlation, *(np.corrcoef(run.risk.returns.T) for run in study.runs.values())]
    for correlation in found:
        assert correlation[:2, 2:].mean() == pytest.approx(0.64, abs=0.07)


def test_foreign_stocks_in_the_file_leave_an_asx_books_figures_alone():
    close, held = two_zones(600), {"AAA": 100, "BBB": 100}
    close.loc[close.index[[100, 595]], ["AAA", "BBB"]] = np.nan
    cvars = [
        cvarport.assess(some, holdings=held, **QUICK).tables["risk"]["cvar"][0] for some in (close, close[list(held)])
    ]
    assert cvars[0] == pytest.approx(cvars[1], rel=0.01)


def test_a_fall_abroad_on_a_holiday_at_home_is_set_beside_sydneys_answer():
    close = two_zones(600)
    holiday, next_day = close.index[[400, 401]]
    close.loc[holiday:, ["CCC.US", "DDD.US"]] *= 0.85
    close.loc[next_day:, ["AAA", "BBB"]] *= 0.85
    close.loc[holiday, ["AAA", "BBB"]] = np.nan
    log = cvarport.compare(close, **QUICK).margins.returns.log
    assert holiday not in log.index
    assert set(log.idxmin()) == {next_day}


def test_a_backtest_decides_before_the_later_markets_close():
    close = two_zones(420)

    def weights(prices):
        table = cvarport.backtest(prices, window=340, rebalance=30, **QUICK).tables["backtest_weights"]
        return table.set_index(["date", "model", "portfolio", "ticker"])["weight"]

    before = weights(close)
    date = before.index.get_level_values("date").unique()[1]
    abroad, at_home = close.copy(), close.copy()
    abroad.loc[date:, ["CCC.US", "AUDUSD=X"]] *= [0.9, 1.05]
    at_home.loc[date:, "AAA"] *= 0.9
    pd.testing.assert_series_equal(weights(abroad)[:date], before[:date], rtol=1e-9)
    assert (weights(at_home)[date] - before[date]).abs().max() > 0.005


def test_on_a_foreign_holiday_the_rates_move_is_that_days_profit():
    shut = PRICES.copy()
    shut.loc[shut.index[-2], "CCC.US"] = np.nan
    worth = (shut[CLOSE.columns].ffill() * UNIT).sum(axis=1) * 1000
    for day in (-3, -2, -1):
        since = {"since": str(day - 1)} if day > -3 else {}
        study = cvarport.assess(shut, holdings=HELD, end=shut.index[day], **since, **QUICK)
        Path(str(day)).mkdir()
        write_run(study.run, Path(str(day)))
        if since:
            profit, flow = study.tables["profit"].loc[0, ["profit", "flow"]]
            assert (profit, flow) == pytest.approx((worth.diff().iloc[day], 0), abs=1e-6)


@pytest.mark.parametrize("shut", [[], [-4], [-5, -4]], ids=["no holiday", "one day", "two days"])
def test_a_foreign_dividend_after_a_holiday_leaves_each_move_of_the_rate_on_its_own_day(shut):
    days = CLOSE.index[-7:]
    traded = PRICES[["AAA", "CCC.US", "AUDUSD=X"]].copy()
    traded.loc[days[-4] :, "AUDUSD=X"] *= 0.98
    traded.loc[days[-3] :, "CCC.US"] *= 0.96
    traded.loc[days[shut], "CCC.US"] = np.nan
    adjusted = traded["CCC.US"] * np.where(traded.index < days[-3], 0.96, 1.0)
    Path("files").mkdir()
    for ticker in traded:
        columns = {"Close": traded[ticker], "Adj Close": adjusted if ticker == "CCC.US" else traded[ticker]}
        pd.DataFrame(columns).dropna().to_csv(f"files/{ticker}.csv")
    prices = cvarport.load_prices(prices="files")
    study = cvarport.history(prices=prices, holdings={days[0]: {"CCC.US": 1000}}, end=days[-1].date())
    worth = 1000 * traded["CCC.US"].ffill()[days] / traded["AUDUSD=X"][days]
    dividend = 0.04 * worth.shift().where(days == days[-3], 0.0)
    np.testing.assert_allclose(study.tables["history"]["profit"][1:], (worth.diff() + dividend)[1:], atol=1e-6)
    parts = study.tables["reconciliation"].set_index("part")["amount"]
    assert parts["dividends"] == pytest.approx(dividend.sum())


def test_a_currency_that_is_no_longer_held_as_cash_earned_its_rate_until_the_next_run():
    days = CLOSE.index[[-6, -1]]
    worth = 7000 / USD["AUD"][days]
    for day, line in zip(days, ("USD,US dollar cash,7000", f"AUD,Cash,{worth.iloc[1]}"), strict=True):
        Path("book.csv").write_text(f"Code,Name,Units\nAAA,Alpha,1000\n{line}\n")
        study = cvarport.assess(PRICES, holdings=cvarport.read_holdings("book.csv"), end=day, **QUICK)
        write_run(study.run, Path(f"runs/{day.date()}"))
    profit = cvarport.history("runs").tables["history"]["profit"].sum()
    assert profit == pytest.approx((worth + 1000 * CLOSE["AAA"][days]).diff().iloc[1])


def test_in_another_base_currency_its_cash_is_cash_and_an_asx_future_is_refused(cli):
    PRICES.assign(XJO=7000 * CLOSE["AAA"] ** 0.2 * CLOSE["BBB"] ** 0.2).to_csv("prices.csv")
    flags = [
        "risk",
        "--prices",
        "prices.csv",
        "--holdings",
        "book.csv",
        "--base-currency",
        "USD",
        "--models",
        "sample",
        "--out",
        "out",
    ]
    Path("book.csv").write_text("Code,Units\nCCC.US,1000\nUSD CASH,5000\n")
    assert cli(*flags, tables_only=True).status == 0
    risk = read_table("out", "risk").iloc[0]
    assert (risk["value"], risk["cash"]) == pytest.approx((1000 * CLOSE["CCC.US"].iloc[-1] + 5000, 5000))
    Path("book.csv").write_text("Code,Units\nCCC.US,1000\nAPU4,-1\n")
    assert "APU4 is a future on XJO, which is in AUD" in cli(*flags).err


@pytest.mark.parametrize(("step", "shares"), [(2, 2000), (0.1, 100), (1.5, 1500), (1.62, 1000)])
def test_a_split_that_shows_only_between_traded_and_adjusted_closes_changes_the_shares(step, shares):
    """A step that is not round is a demerger's."""
    close = CLOSE[["AAA", "BBB"]]
    traded = close.copy()
    traded.loc[: close.index[-6], "AAA"] *= step
    prices = cvarport.Prices(close, adjusted=frozenset(close), traded=traded)
    study = cvarport.assess(prices, holdings={"AAA": 1000, "BBB": 1000}, holdings_date=close.index[-9], **QUICK)
    assert positions(study).loc["AAA", "shares"] == shares
