"""``cvarport risk``, against arithmetic and simulations that share no code with it."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import annual_covariance, make_market, read_table, table_bytes

import cvarport
from cvarport import DataError

CLOSE, VOLUME = make_market(1400, 6)
SIMPLE = CLOSE.pct_change()
LAST = CLOSE.iloc[-1]
HELD = pd.Series({"AAA": 30_000, "BBB": 20_000, "CCC": 10_000, "DDD": 5_000})
VALUES = HELD * LAST[HELD.index]
WEIGHTS = (VALUES / VALUES.sum()).reindex(CLOSE.columns, fill_value=0.0)
GROUPS = dict(zip(CLOSE, ["Gold", "Gold", "Coal", "Coal", "Gold", "Coal"], strict=True))
RISK = ("risk", "--prices", "close.csv", "--holdings", "held.csv", "--models", "c_vine")


def assess(close=CLOSE, volume=None, **options):
    return cvarport.assess(close, volume, **{"holdings": HELD, "models": "c_vine"} | options)


def rows(study, name, index, book="now"):
    return study.tables[name].query("book == @book").set_index(index)


def figures(study, book="now"):
    return study.tables["risk"].set_index("book").loc[book]


def as_today(study):
    """The past returns, at the study's volatilities."""
    return SIMPLE / SIMPLE.std() * study.margins.volatility


def own_scale(study, weights):
    """The scale on volatility from these weights' own residuals, over the market's."""
    margins = study.margins
    z = margins.residuals.mul(margins.market_scale[:-1], axis=0).dropna().clip(-10, 10) @ (weights * margins.volatility)
    square = 1.0
    for one in z / z.std():
        square = 0.075 + (0.01 + 0.13 * (one < 0)) * min(one**2, 25) + 0.85 * square
    return square**0.5 / margins.market_scale[-1]


def words(study):
    return " ".join(cvarport.summary(study).split())


@pytest.fixture
def files():
    CLOSE.to_csv("close.csv")
    HELD.rename_axis("ticker").rename("shares").to_csv("held.csv")


def test_values_cash_and_the_parts_of_the_cvar():
    study = assess(volume=VOLUME, cash=250_000, groups=GROUPS)
    book, positions, total = figures(study), rows(study, "positions", "ticker"), VALUES.sum() + 250_000
    invested = cvarport.yardstick(cvarport.fit_margins(cvarport.clean_prices(study.prices)))
    assert (book["value"], book["cash"]) == pytest.approx((total, 250_000))
    assert book["cvar_dollars"] == pytest.approx(invested.cvar(WEIGHTS) * VALUES.sum())
    assert book["var"] == pytest.approx(invested.value_at_risk(WEIGHTS) * VALUES.sum() / total)
    np.testing.assert_allclose(positions["weight"], WEIGHTS * VALUES.sum() / total)
    assert positions["cvar_dollars"].sum() == pytest.approx(book["cvar_dollars"])
    assert positions.loc["AAA", "days_to_trade"] == pytest.approx(
        VALUES["AAA"] / (0.2 * (CLOSE * VOLUME)["AAA"].tail(60).mean())
    )
    by_group = positions[["weight", "risk_share"]].groupby(GROUPS).sum()
    np.testing.assert_allclose(rows(study, "groups", "group").loc[by_group.index, by_group.columns], by_group)


def test_marginal_cvar_is_the_mean_loss_on_the_books_worst_days_held_or_not():
    study = assess()
    draws = np.random.default_rng(1).multivariate_normal(np.zeros(6), study.yardstick.covariance, 400_000)
    losses = -draws @ WEIGHTS.to_numpy()
    worst = losses > np.quantile(losses, 0.95)
    expected = -draws[worst].mean(axis=0) / losses[worst].mean() * figures(study)["cvar"]
    np.testing.assert_allclose(rows(study, "positions", "ticker")["marginal_cvar"], expected, rtol=0.02)


@pytest.mark.parametrize(
    "text", ["ticker,value\nAAA,600000\nBBB,300000\nCASH,100000\n", "ticker,weight\nAAA,60%\nBBB,30%\n"]
)
def test_dollars_and_weights_are_exact_so_a_stock_at_its_limit_is_no_breach(text):
    Path("held.csv").write_text(text)
    study = assess(holdings=cvarport.read_statement("held.csv"), max_weight=0.6)
    assert list(rows(study, "positions", "ticker")["weight"][:2]) == pytest.approx([0.6, 0.3], abs=1e-12)
    assert (figures(study)["cash"], study.breached) == (pytest.approx(1e5), False)


def test_one_stock_has_the_cvar_of_its_own_returns():
    study = assess(CLOSE[["AAA"]], holdings={"AAA": 100})
    assert figures(study)["cvar"] == pytest.approx(-as_today(study)["AAA"].nsmallest(70).mean(), rel=0.1)
    assert study.tables["stress_shock"]["expected_loss"].item() == pytest.approx(0.1)
    assert (cvarport.save(study, "out") / "risk.xlsx").exists()


def test_a_breach_comes_first_and_exits_4_with_the_results_written(files, cli):
    ticker, top = WEIGHTS.idxmax(), WEIGHTS.max()
    result = cli(*RISK, "--max-weight", top - 0.002, "--max-turnover", 0, "--max-holdings", 5, "--out", "out")
    assert result.status == 4
    assert result.out.startswith(f"LIMIT BREACHED: {ticker} is at {100 * top:.4g}%")
    limits = read_table("out", "limits")
    assert limits.query("breached")[["subject", "headroom"]].to_numpy().tolist() == [[ticker, pytest.approx(-0.002)]]
    assert limits.set_index("subject").loc[["holdings", "turnover"], "level"].tolist() == [4, 0]
    assert any("BREACHED" in str(cell.value) for cell in openpyxl.load_workbook("out/risk.xlsx")["Summary"]["A"][:4])
    assert cli(*RISK, "--max-weight", top + 0.002).status == 0
    assert "No limits are set" in cli(*RISK).out  # the default cap of run, which this book is far past


@pytest.mark.parametrize("fault", ["new", "suspended", "outside"])
def test_a_holding_that_is_not_eligible_still_counts_and_cautiously_unless_it_is_sound(fault, cli):
    close = CLOSE.copy()
    close.iloc[{"new": slice(0, -30), "suspended": slice(-20, None), "outside": slice(0)}[fault], 1] = np.nan
    close.to_csv("close.csv")
    HELD.rename_axis("ticker").rename("shares").to_csv("held.csv")
    tickers = CLOSE.columns.drop(["BBB"] * (fault == "outside"))
    result = cli(*RISK, "--tickers", *tickers, "--out", "out")
    values = HELD * close.ffill().iloc[-1][HELD.index]
    book = read_table("out", "risk").iloc[0]
    stand_in = 0 if fault == "outside" else values["BBB"] / values.sum()
    assert (book["value"], book["stand_in_share"]) == pytest.approx((values.sum(), stand_in))
    assert (f"{stand_in:.1%} of the value has a cautious stand-in" in result.out) == (fault != "outside")
    true = assess(holdings=(values / LAST[HELD.index]).round())
    assert 0.99 < book["cvar"] / figures(true)["cvar"] < {"new": 1.5, "suspended": 5, "outside": 1.001}[fault]
    assert cli("risk", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("out")


def test_a_holding_with_no_price_needs_its_value(files, cli):
    Path("held.csv").write_text("ticker,shares\nAAA,1000\nZZZ,500\n")
    result = cli(*RISK)
    assert (result.status, "RISK NOT MEASURED for ZZZ" in result.out) == (4, True)
    Path("held.csv").write_text("ticker,shares,value\nAAA,1000,\nZZZ,500,7000\n")
    assert cli(*RISK, "--out", "out").status == 0
    unlisted = read_table("out", "positions").set_index("ticker").loc["ZZZ"]
    assert unlisted["weight"] == pytest.approx(7000 / (7000 + 1000 * LAST["AAA"]))
    assert unlisted["risk_share"] > unlisted["weight"]


def test_beta_and_tracking_error_against_an_index_and_against_its_weights():
    members = pd.Series([0.05, 0.1, 0.15, 0.2, 0.25, 0.25], CLOSE.columns)
    index = 100 * np.exp((np.log(CLOSE).diff().fillna(0.0) @ members).cumsum())
    by_weights, by_index = assess(benchmark=members * 7), assess(CLOSE.assign(IDX=index), benchmark="idx")
    assert "IDX" not in by_index.margins.tickers
    covariance, active = annual_covariance(CLOSE), (WEIGHTS - members).to_numpy()
    beta = WEIGHTS @ covariance @ members / (members @ covariance @ members)
    for study in (by_weights, by_index):
        book = figures(study)
        assert (book["beta"], book["tracking_error"]) == pytest.approx(
            (beta, np.sqrt(active @ covariance @ active)), rel=1e-3
        )
        assert book["tracking_error"] == pytest.approx((SIMPLE @ active).std() * 252**0.5, rel=0.1)
        scale = np.sqrt(own_scale(study, active) * own_scale(study, np.abs(active)))
        tail = -(as_today(study) @ active).nsmallest(70).mean()
        assert book["active_cvar"] == pytest.approx(scale * tail, rel=0.15)
        assert study.tables["positions"]["active_contribution"].sum() == pytest.approx(book["active_cvar"])
    np.testing.assert_allclose(by_weights.tables["positions"]["active_weight"], active)


def test_a_joint_shock_is_the_mean_of_simulated_days_near_it():
    study = assess(joint_shock={"AAA": "-2%", "EEE": "+1%"}, shock={"gold": -0.15}, groups=GROUPS, models="sample")
    draws = np.random.default_rng(2).multivariate_normal(np.zeros(6), study.yardstick.covariance, 3_000_000)
    near = draws[(np.abs(draws[:, 0] + 0.02) < 0.002) & (np.abs(draws[:, 4] - 0.01) < 0.003)]
    shocks = rows(study, "stress_shock", "ticker")
    joint = "AAA -2% and EEE +1%"
    assert shocks.loc[joint, "expected_loss"] == pytest.approx(-near.mean(axis=0) @ WEIGHTS, rel=0.06)
    by_stock = rows(study, "stress_stocks", ["scenario", "ticker"])
    np.testing.assert_allclose(by_stock.loc["Gold", "expected_move"][["AAA", "BBB"]], -0.15)
    assert by_stock.loc[joint, "loss"].sum() == pytest.approx(shocks.loc[joint, "expected_loss"])
    assert f"Gold falls 15% in a day {shocks.loc['Gold', 'expected_loss']:.1%}" in words(study)


@pytest.mark.parametrize("name", ["GC=F", "ORE"])
def test_stocks_answer_an_overnight_driver_the_next_day_whatever_its_name(name):
    noise = np.random.default_rng(3).normal(0, 0.01, len(CLOSE))
    overnight = np.log(CLOSE["AAA"]).diff().shift(-1).fillna(0.0) + noise
    study = assess(CLOSE.assign(**{name: 100 * np.exp(overnight.cumsum())}), drivers=name, shock={name: -0.05})
    slope = np.polyfit(overnight[:-1], (SIMPLE @ WEIGHTS)[1:], 1)[0]
    assert study.tables["stress_shock"]["expected_loss"].item() == pytest.approx(0.05 * slope, rel=0.25)
    assert name not in study.margins.tickers


def test_replays_reach_beyond_the_window():
    study = assess(start="2023-01-01", replay="2021-03-01:2021-09-01")
    periods = rows(study, "stress_periods", "period")
    assert list(periods.index) == ["February to March 2020", "June 2022", "2021-03-01 to 2021-09-01"]
    for row in periods.itertuples():
        assert row.loss_if_held == pytest.approx(1 - CLOSE.loc[row.end] / CLOSE.loc[row.start] @ WEIGHTS)
    assert list(periods.iloc[0][["start", "end"]]) == list(pd.to_datetime(["2020-02-21", "2020-03-23"]))
    assert "do not reach them: 2008 crisis; 2011 to 2015 mining bust" in words(study)
    with pytest.raises(DataError, match="not within the prices"):
        assess(replay="2001-01-01:2001-06-01")


def test_a_stock_not_yet_listed_moves_by_its_beta_in_a_replay():
    close = CLOSE.copy()
    close.loc["2020-03-02":] *= 0.8
    close.loc[:"2021-01-01", "DDD"] = np.nan
    study = assess(close, holdings={"AAA": 1000, "DDD": round(4000 * LAST["AAA"] / LAST["DDD"])})
    crash = rows(study, "stress_periods", "period").loc["February to March 2020"]
    moves = np.log(close.loc["2020-03-23"] / close.loc["2020-02-21"])
    others = SIMPLE.drop(columns="DDD").mean(axis=1)
    modelled = np.expm1(SIMPLE["DDD"].cov(others) / others.var() * moves.mean())
    assert crash["stand_in_share"] == pytest.approx(0.8, abs=1e-3)
    assert crash["loss_if_held"] == pytest.approx(-0.2 * np.expm1(moves["AAA"]) - 0.8 * modelled, rel=0.2)


def test_what_if_makes_the_named_trades_and_no_others():
    study = assess(cash=1e5, what_if={"eee": "+2%", "AAA": -1000}, stock_weights="EEE=:1%")
    before, after = (rows(study, "positions", "ticker", book) for book in ("now", "what_if"))
    total = VALUES.sum() + 1e5
    np.testing.assert_allclose(
        after["value"] - before["value"], [-1000 * LAST["AAA"], 0, 0, 0, 0.02 * total, 0], atol=1e-6
    )
    assert figures(study, "what_if")["cash"] == pytest.approx(1e5 + 1000 * LAST["AAA"] - 0.02 * total)
    assert figures(study, "what_if")["cvar"] == pytest.approx(study.yardstick.cvar(after["weight"]))
    assert list(study.tables["limits"]["breached"]) == [False, True]
    assert not study.breached


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"what_if": {"AAA": 0.02}}, "whole shares or contracts, or as a share of the value"),
        ({"shock": {"Silver": -0.1}}, "names Silver"),
        ({"benchmark": "XMJ"}, "No prices for XMJ"),
        ({"max_tracking_error": 0.1}, "needs --benchmark"),
        ({"since": "nowhere"}, "--since needs the output folder"),
        ({"replay": "2021-03-01"}, "FROM:TO"),
        ({"holdings": None}, "Say what is held"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(DataError, match=message):
        assess(**options)


@pytest.mark.parametrize("cause", ["trades", "volatility"])
def test_since_puts_the_change_down_to_its_cause(cause):
    earlier = assess(end=CLOSE.index[-11])
    cvarport.save(earlier, "then")
    close, held = CLOSE.copy(), HELD.copy()
    if cause == "trades":
        held["FFF"] = round(VALUES.sum() / LAST["FFF"])
    else:
        close.iloc[-10::2] *= 0.94
    study = assess(close, holdings=held, since="then")
    changes = study.tables["changes"].set_index("cause")["cvar_change"]
    assert changes.sum() == pytest.approx(figures(study)["cvar"] - figures(earlier)["cvar"])
    assert changes[cause] > 0.7 * changes.abs().sum()
    assert changes["trades"] == pytest.approx(0, abs=1e-12) or study.tables["changes_by_stock"]["ticker"][0] == "FFF"
    losses = -(close[HELD.index] @ HELD).pct_change().tail(10)
    np.testing.assert_allclose(study.tables["losses_since"]["loss"], losses)
    assert list(study.tables["losses_since"]["breach"]) == list(losses > figures(earlier)["var"])


def test_run_shows_the_same_book_alike_and_both_take_one_recipe(files, cli):
    Path("index.csv").write_text("ticker,weight\nAAA,40%\nEEE,60%\n")
    Path("fund.toml").write_text(
        'prices = "close.csv"\nholdings = "held.csv"\nmodels = ["c_vine"]\nmax_weight = 0.25\nbenchmark = "index.csv"\n'
        'min_brokerage = 10\njoint_shock = ["AAA=-5%", "benchmark=-3%"]\n'
    )
    assert cli("risk", "fund.toml", "--end", CLOSE.index[-6].date(), "--out", "then").status == 4
    assert cli("risk", "fund.toml", "--since", "then", "--out", "risk").status == 4
    assert "The book held now is outside its limits" in cli("run", "fund.toml", "--since", "then", "--out", "run").out
    for name in ("limits", "stress_periods", "stress_history", "stress_shock"):
        current = read_table("run", name).query("portfolio == 'current'").iloc[:, 2:].reset_index(drop=True)
        pd.testing.assert_frame_equal(current, read_table("risk", name).iloc[:, 1:])
    pd.testing.assert_frame_equal(read_table("run", "changes"), read_table("risk", "changes"))
    binding = read_table("run", "limits").query("portfolio == 'min_cvar' and binding")
    assert len(binding) and np.allclose(binding["level"], binding["aim"], atol=1e-5)
    Path("index.csv").unlink()
    Path("then").rename("gone")
    for command in ("risk", "run"):
        before = table_bytes(command)
        assert cli(command, f"{command}/recipe.toml", "--out", command).status in (0, 4)
        assert table_bytes(command) == before


@pytest.mark.parametrize("options", [{"risk": "scenario", "scenarios": 4000}, {"horizon": 10}])
def test_the_demo_has_a_book_a_benchmark_and_a_driver(options):
    prices = cvarport.load_prices(universe="demo", series=["SIM-INDEX", "SIM-ORE"])
    study = cvarport.assess(prices, benchmark="SIM-INDEX", drivers="SIM-ORE", models=["c_vine", "glasso"], **options)
    book = figures(study)
    assert book["value"] == pytest.approx(1e8, rel=1e-4)
    assert book["beta"] == pytest.approx(book["net"], abs=0.1)
    np.testing.assert_allclose(study.tables["models"]["model_cvar"], book["cvar"], rtol=0.15)
