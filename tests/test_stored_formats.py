"""What users stored with a release must still open. The files in ``formats`` are never rewritten."""

import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, read_table, table_bytes

import cvarport
from cvarport.market.cache import cache_folder
from cvarport.market.files.runs.earlier import read_earlier

FORMATS = ROOT / "tests/formats"
# As each release wrote them from simulated prices, less the files that nothing here reads. DDD moves against the other
# stocks, and the book of 0.3.0 has a short, a future, a loan and a US stock. Each 2-risk was run --since its 1-risk.
NEGATIVES = FORMATS / "negatives"
RELEASES = ["0.2.0", "0.3.0"]
DAYS = ["1-risk", "2-risk", "3-run"]
FOLDERS = [f"{release}/{day}" for release in RELEASES for day in DAYS]
BREACHED = 4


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
    # The changelog's step for a backtest that is to trade both portfolios, as that release's did.
    upgrade = ["--portfolio", "min_concentration"] if command == "backtest" else []
    assert "keeps that release's method" in cli(command, saved / "recipe.toml", *upgrade, "--out", "out").err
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


def book_now(folder):
    """0.1.0 had no table of risk."""
    name = "risk" if (Path(folder) / "tables/risk.csv").exists() else "trade_summary"
    return read_table(folder, name).iloc[0]


def stored_covariance(folder):
    return pd.read_csv(folder / "tables/covariance_yardstick.csv", index_col=0)


@pytest.mark.parametrize("name", ["0.1.0/run", *FOLDERS])
def test_each_releases_recipe_repeats_its_book_in_its_own_folder(cli, name):
    """0.2.0 scaled volatility by the whole market's recent moves. The book's own now do, which moves its CVaR."""
    saved, command = NEGATIVES / name, "run" if name.endswith("run") else "risk"
    shutil.copytree(saved, "d")
    result = cli(command, "d/recipe.toml", "--out", "d", tables_only=True)
    assert result.status == (0 if command == "run" else BREACHED), result.err
    then, now = book_now(saved), book_now("d")
    assert now[["value", "cash"]].tolist() == pytest.approx(then[["value", "cash"]].tolist())
    assert now["cvar"] == pytest.approx(then["cvar"], rel=0.15 if name.startswith("0.2.0") else 0.01)
    if (saved / "expected_returns.csv").exists():
        assert pd.read_csv("d/expected_returns.csv").iloc[:, 1].tolist() == [0.08, 0.15, -2e-5, -0.03]


@pytest.mark.parametrize("name", FOLDERS)
def test_an_earlier_run_keeps_its_negative_figures(name):
    saved = NEGATIVES / name
    earlier, covariance = read_earlier(saved), stored_covariance(saved)
    assert -1e-5 < covariance.loc["CCC", "DDD"] < 0
    pd.testing.assert_frame_equal(earlier.covariance, covariance, check_exact=True)
    positions = read_table(saved, "positions").query("book == 'now'").set_index("ticker")
    assert positions.loc["DDD", "risk_share"] < 0
    for column in ("weight", "shares"):
        assert earlier.positions[column].to_dict() == pytest.approx(positions[column].to_dict())
    shares = {ticker: one.risk_share for ticker, one in earlier.figures.positions.items()}
    assert shares == pytest.approx(positions["risk_share"].to_dict())


@pytest.mark.parametrize("release", RELEASES)
def test_the_copy_of_an_earlier_run_keeps_its_negative_covariances(release):
    """In this copy alone, 0.2.0 put an apostrophe before each."""
    copy = NEGATIVES / release / "2-risk/since"
    if release == "0.2.0":
        text = (copy / "tables/covariance_yardstick.csv").read_text(encoding="utf-8")
        assert "'-0.0000" in text
        assert "'-1.433833586496784e-6" in text
    original = stored_covariance(NEGATIVES / release / "1-risk")
    pd.testing.assert_frame_equal(read_earlier(copy).covariance, original, check_exact=True)


@pytest.mark.parametrize("release", RELEASES)
def test_a_recipe_with_since_repeats_the_causes_of_the_change(cli, release):
    """These two rest on the earlier covariance, and hardly on today's scale on volatility."""
    saved = NEGATIVES / release / "2-risk"
    assert cli("risk", saved / "recipe.toml", "--out", "out", tables_only=True).status == BREACHED
    then, now = (read_table(folder, "changes").set_index("cause")["cvar_change"] for folder in (saved, "out"))
    assert now["price drift"] == pytest.approx(then["price drift"])
    assert now["correlation"] == pytest.approx(then["correlation"], abs=1e-5)


@pytest.mark.parametrize("name", FOLDERS)
def test_since_explains_the_change_from_each_releases_folder(cli, name):
    saved = NEGATIVES / name
    recipe = saved.parent / "1-risk/recipe.toml"
    holdings = saved / ("holdings_after.csv" if name.endswith("run") else "holdings.csv")
    options = ["--holdings", holdings, "--end", "2024-06-28", "--since", saved]
    result = cli("risk", recipe, *options, "--out", "out", tables_only=True)
    assert result.status in (0, BREACHED), result.err
    changes = read_table("out", "changes").set_index("cause")["cvar_change"]
    assert changes.sum() == pytest.approx(book_now("out")["cvar"] - book_now(saved)["cvar"])
    # A few days move the correlations little. A lost sign would show as a large change in them.
    assert abs(changes["correlation"]) < 1e-4
    assert read_earlier(Path("out/since")).covariance.equals(stored_covariance(saved))


@pytest.mark.parametrize("release", RELEASES)
def test_the_holdings_after_each_releases_orders_are_the_book_that_it_reported(cli, release):
    saved = NEGATIVES / release / "3-run"
    options = ["--holdings", saved / "holdings_after.csv", "--end", "2024-06-26"]
    result = cli("risk", saved.parent / "1-risk/recipe.toml", *options, "--out", "out", tables_only=True)
    assert result.status == 0, result.err
    after, now = read_table(saved, "trade_summary").set_index("stage").loc["after"], book_now("out")
    assert now[["value", "cash"]].tolist() == pytest.approx(after[["value", "cash"]].tolist())
    assert now["cvar"] == pytest.approx(after["cvar"], rel=0.01)


@pytest.mark.parametrize("releases", [["0.2.0"] * 3, ["0.3.0"] * 3, ["0.2.0", "0.3.0", "0.3.0"]], ids="+".join)
def test_a_history_joins_the_releases_folders(releases):
    folders = [NEGATIVES / release / day for release, day in zip(releases, DAYS, strict=True)]
    tables = cvarport.history(folders).tables
    days, books = tables["history"], pd.DataFrame([book_now(folder) for folder in folders])
    assert tables["folders"]["status"].tolist() == ["used"] * 3
    assert days["date"].dt.strftime("%F").tolist() == books["date"].tolist()
    assert days["value"].tolist() == pytest.approx(books["value"].tolist())
    assert days["cvar"][:2].tolist() == pytest.approx(books["cvar"][:2].tolist())
    held = [read_table(folder, "positions").query("book == 'now'").set_index("ticker") for folder in folders]
    # In the fund's dollars, for a share or a contract.
    units = [one["weight"] * value / one["shares"] for one, value in zip(held, books["value"], strict=True)]
    profits = [(held[day]["shares"] * (units[day + 1] - units[day])).sum() for day in (0, 1)]
    assert days["profit"][1:].tolist() == pytest.approx(profits)
