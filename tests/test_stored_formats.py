"""What users stored with a release must still open. The files in ``formats`` are never rewritten."""

import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, read_table, table_bytes

import cvarport
from cvarport.market.cache import cache_folder

FORMATS = ROOT / "tests/formats"


def test_a_format_1_recipe(cli):
    assert cli("run", FORMATS / "recipe-1.toml", "--out", "out").status == 0
    assert set(read_table("out", "stress_shock")["shock"]) == {-0.05}
    assert read_table("out", "data_quality")["action"].tolist() == ["adjusted"]
    assert "SIM-GONE" in set(read_table("out", "trades")["ticker"])


@pytest.mark.parametrize(("study", "command"), [("horizon", "run"), ("scenario", "run"), ("backtest", "backtest")])
def test_a_recipe_saved_by_the_first_release_repeats_its_tables_and_saves_as_the_new_format(cli, study, command):
    """Plain extrapolation is gone, so the tables of ``run`` are what 0.2.0 made of these recipes without it.

    A horizon's tail now comes from the portfolio's own stocks alone, which moves it by under 1%.
    """
    saved = FORMATS / "release-0.1.0" / study
    assert "keeps that release's method" in cli(command, saved / "recipe.toml", "--out", "out").err
    for path in saved.glob("*.csv"):
        expected = pd.read_csv(path).select_dtypes("number")
        found = read_table("out", path.stem)[expected.columns]
        if study == "backtest":
            # Its limits held on each model's own risk shares, and not on the yardstick's.
            pd.testing.assert_frame_equal(found[["realised_cvar"]], expected[["realised_cvar"]], rtol=5e-3)
            is_baseline = pd.read_csv(path)["model"] == "baseline"
            found, expected = (table.loc[is_baseline, ["realised_cvar", "turnover"]] for table in (found, expected))
        if study == "scenario":
            # The least concentration is no longer that of a smoothed CVaR, and is lower.
            is_evened = pd.read_csv(path)["portfolio"] == "min_concentration"
            if path.stem == "comparison":
                ours, old = (table.eval("model_cvar * max_risk_share")[is_evened] for table in (found, expected))
                assert (ours / old).between(0.98, 1).all()
            found, expected = found[~is_evened], expected[~is_evened]
        pd.testing.assert_frame_equal(found, expected, atol=2e-4, rtol=0.01 if study == "horizon" else 0)
    assert tomllib.loads(Path("out/recipe.toml").read_text(encoding="utf-8"))["format"] == 3
    assert cli(command, "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("out")


def test_a_recipe_written_by_hand_gets_the_new_defaults(cli):
    Path("mine.toml").write_text('universe = "demo"\nmodels = "c_vine"')
    assert cli("run", "mine.toml", "--out", "out").status == 0
    saved = tomllib.loads(Path("out/recipe.toml").read_text(encoding="utf-8"))
    assert (saved["forecast"], saved["lasso"]) == ("moving", "factor")


def test_a_format_2_recipe_keeps_its_settings_but_for_the_one_that_is_gone(cli):
    result = cli("run", FORMATS / "recipe-2.toml", "--out", "out")
    assert (result.status, "plain extrapolation" in result.err) == (0, True)
    before, after = (
        tomllib.loads(Path(path).read_text("utf-8")) for path in (FORMATS / "recipe-2.toml", "out/recipe.toml")
    )
    files = {"prices", "volumes", "holdings", "universe"}
    assert {name for name in before if before[name] != after.get(name)} - files == {"format", "extrapolation"}


def test_since_reads_a_folder_of_the_second_release(cli):
    earlier = FORMATS / "release-0.2.0/risk"
    assert cli("risk", "--universe", "demo", "--models", "c_vine", "--since", earlier, "--out", "out").status == 0
    change = read_table("out", "risk")["cvar"].item() - read_table(earlier, "risk")["cvar"].item()
    assert read_table("out", "changes")["cvar_change"].sum() == pytest.approx(change)


@pytest.mark.parametrize("folder", ["record-1", "release-0.2.0/history"])
def test_a_history_reads_format_1_records_and_the_second_releases_folders(folder):
    """Each has a check in breach, orders two days later, and a check of the book that they left."""
    tables = cvarport.history(FORMATS / folder).tables
    days, close = tables["history"], pd.read_csv(FORMATS / "release-0.2.0/history/3-risk/prices.csv", index_col=0)
    assert list(days["date"].dt.strftime("%F")) == ["2024-06-24", "2024-06-26", "2024-06-28"]
    values = close.loc[["2024-06-24", "2024-06-26"], ["AAA", "BBB"]] @ [3000, 1000] + 2000
    assert list(days["value"][:2]) == pytest.approx(list(values))
    assert list(days["return"][1:]) == pytest.approx(list(days["value"].pct_change()[1:]))
    assert days["trading_costs"][2] > 0
    assert list(days["benchmark_return"][1:]) == pytest.approx(list(close["IDX"].iloc[-5::2].pct_change()[1:]))
    assert set(tables["attribution"]["group"]) == {"Gold", "Iron", "Cash"}
    assert tables["breaches"][["subject", "days", "outcome"]].to_numpy().tolist() == [["AAA", 4, "cured"]]


def test_since_reads_a_format_1_record():
    close = pd.read_csv(FORMATS / "release-0.2.0/history/3-risk/prices.csv", index_col=0).drop(columns="IDX")
    options = {"holdings": {"AAA": 3000, "BBB": 1000}, "cash": 2000, "max_weight": 0.5, "models": "sample"}
    tables = cvarport.assess(close, since=FORMATS / "record-1/1-risk", min_returns=100, **options).tables
    moves = close.iloc[-1] - close.loc["2024-06-24"]
    assert tables["profit"]["profit"].item() == pytest.approx(3000 * moves["AAA"] + 1000 * moves["BBB"])
    assert tables["limits"].query("state == 'continuing'")["breached_since"].item() == pd.Timestamp("2024-06-24")


def test_a_format_1_yahoo_store():
    (cache_folder() / "yahoo").mkdir(parents=True)
    shutil.copy(FORMATS / "yahoo-1.json", cache_folder() / "yahoo/symbol-SIM.AX.json")
    prices = cvarport.load_prices(tickers="SIM", offline=True)
    assert prices.close["SIM"].dropna().tolist() == [9.5]
    assert prices.volume["SIM"].tolist() == [1000, 0]
