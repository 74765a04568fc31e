import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import ROOT, make_market, read_table, table_bytes

import cvarport
from cvarport.cli.recipes import with_recipe
from cvarport.dependence import c_vine, t_copula_margins
from cvarport.numerics import kernels
from cvarport.reports import output

QUICK = ("--prices", "prices.csv", "--models", "c_vine")
# The C-vine's rc row in Table 1 of Arreola Hernandez et al. (2013).
PAPER_RC = [12.9, 9.1, 5.7, 7.0, 5.9, 4.9, 4.6, 5.0, 5.7, 5.3, 3.2, 3.2, 3.2, 3.1, 5.5, 2.9, 3.4, 1.0, 3.4, 3.8]


@pytest.fixture
def close():
    close = make_market(400, 5)[0]
    close.to_csv("prices.csv")
    return close


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_demo_as_a_process_says_everywhere_that_it_is_simulated():
    done = subprocess.run(
        [sys.executable, "-m", "cvarport.pipeline", "--universe", "demo"], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0
    assert done.stdout.startswith("SIMULATED")
    assert "Model 1 of 5" in done.stderr
    (folder,) = Path("results").iterdir()
    for path in [*folder.rglob("*.csv"), folder / "recipe.toml", folder / "report.html"]:
        assert "simulated" in path.read_text(encoding="utf-8").lower(), path
    assert all(
        sheet["A2"].value.startswith("SIMULATED") for sheet in openpyxl.load_workbook(folder / "comparison.xlsx")
    )
    assert read_table(folder, "data_quality")["action"].tolist() == ["excluded", "return_dropped"]


def test_the_tables_agree_with_each_other(demo):
    study = cvarport.compare(demo, risk="gaussian", mean="sample", max_weight="9%")
    tables = study.tables
    mean = tables["margins"]["mean"].to_numpy()
    for row in tables["comparison"].itertuples():
        held = tables["weights"].query("model == @row.model and portfolio == @row.portfolio")
        weights, covariance = held["weight"].to_numpy(), tables[f"covariance_{row.model}"].to_numpy()
        parts = weights * (2.0627128075 * covariance @ weights / np.sqrt(weights @ covariance @ weights) - mean)
        np.testing.assert_allclose(np.sqrt(np.diag(covariance)), tables["margins"]["volatility"])
        np.testing.assert_allclose(held["risk_share"], parts / parts.sum(), atol=1e-9)
        assert row.model_cvar == pytest.approx(parts.sum())
        assert (row.status == "ok") == (held["risk_share"].max() <= 1.5 / 19 + 1e-6 and weights.max() <= 0.09 + 1e-6)
        assert row.status == "ok" or row.portfolio == "equal_weight"
    assert tables["comparison"].query("portfolio == 'equal_weight'")["cvar"].nunique() == 1


def test_over_a_horizon_the_covariance_table_is_the_optimised_matrix_per_day(demo):
    tables = cvarport.compare(demo, risk="gaussian", horizon=21, models="sample").tables
    held = tables["weights"].query("portfolio == 'min_cvar'")
    weights, covariance = held["weight"].to_numpy(), 21 * tables["covariance_sample"].to_numpy()
    parts = 2.0627128075 * weights * (covariance @ weights) / np.sqrt(weights @ covariance @ weights)
    np.testing.assert_allclose(held["risk_share"], parts / parts.sum(), atol=1e-9)
    loss = 1 - np.exp(-parts.sum() - weights @ covariance @ weights / 2)
    assert tables["comparison"].set_index("portfolio").loc["min_cvar", "model_cvar"] == pytest.approx(loss)


@pytest.mark.parametrize("risk", ["fitted", "student-t"])
@pytest.mark.parametrize("mean", ["sample", "arma"])
def test_caps_hold_when_the_tail_and_the_mean_both_matter(demo, risk, mean):
    table = cvarport.compare(demo, risk=risk, mean=mean, models="c_vine").tables["comparison"]
    assert table["status"].tolist()[1:] == ["ok", "ok"]
    assert table["max_risk_share"][1] == pytest.approx(1.5 / 19, abs=1e-6)


def test_past_return_compounds_the_daily_rebalanced_portfolio(close):
    table = cvarport.compare(close, models="sample").tables["comparison"]
    growth = (1 + close.pct_change().mean(axis=1)).prod()
    assert table["past_return"][0] == pytest.approx(growth ** (252 / 399) - 1)


def test_the_order_of_the_columns_and_the_jobs_change_nothing(close, monkeypatch):
    one = cvarport.compare(close, jobs=1)
    np.testing.assert_allclose(
        cvarport.compare(close.iloc[:, ::-1]).portfolio.weights[::-1], one.portfolio.weights, atol=1e-3
    )
    monkeypatch.setattr("cvarport.studies.workers.PARALLEL_STOCKS", 2)
    for name, table in cvarport.compare(close, jobs=2).tables.items():
        pd.testing.assert_frame_equal(table, one.tables[name], check_exact=True)


def test_the_papers_study(cli, shared):
    files = ("--prices", shared / "data/paper20_close.csv.gz", "--volumes", shared / "data/paper20_volume.csv.gz")
    result = cli("run", ROOT / "pipelines/paper.toml", *files, "--out", "paper")
    assert result.status == 0
    assert "3% cap cannot be met" in result.out
    weights = read_table("paper", "weights")
    assert weights.groupby(["model", "portfolio"]).size().tolist() == [20] * 15
    assert set(read_table("paper", "comparison").query("portfolio == 'min_cvar'")["status"]) == {"nearest_feasible"}
    shares = weights.query("model == 'c_vine' and portfolio == 'equal_weight'")["risk_share"]
    assert np.corrcoef(shares, PAPER_RC)[0, 1] >= 0.8


def test_the_workbook_holds_real_numbers_and_charts(demo_study):
    book = openpyxl.load_workbook(cvarport.save(demo_study, "out") / "comparison.xlsx")
    assert book.sheetnames[0] == "Summary"
    assert len(book["Summary"]._charts) == 6
    assert all(sheet.freeze_panes for sheet in book)
    columns = list(book["Table 1"].iter_cols(min_row=4))
    first = [column[0].value for column in columns].index("Student-t copula with separate margins")
    _, _, heading, *cells = columns[first + 1]
    assert heading.value == "mrpw"
    np.testing.assert_allclose([cell.value for cell in cells], demo_study.portfolio.weights)
    assert cells[0].number_format == "0.0%"


def test_a_recipe_repeats_the_study_from_anywhere(close, cli, monkeypatch):
    close.iloc[200:, 0] *= 0.1
    close.to_csv("prices.csv")
    Path("a.csv").write_text(f"AAA,{close.index[200]:%Y-%m-%d},10\n")
    Path("u.csv").write_text("ticker,group\nDDD,Coal\nAAA,Gold\nBBB,Gold\nCCC,Coal\n")
    flags = ("--universe", "u.csv", "--actions", "a.csv", "--max-weight", "40%", "--group-weights", "gold=:55%")
    assert cli("run", *QUICK, *flags, "--end", "2024-06-01", "--out", "first").status == 0
    for name in ("prices.csv", "a.csv", "u.csv"):
        Path(name).unlink()
    moved = Path("first").rename("moved").resolve()
    monkeypatch.chdir(moved / "tables")
    assert cli("run", moved / "recipe.toml", "--out", moved.parent / "second").status == 0
    assert table_bytes(moved) == table_bytes(moved.parent / "second")
    assert cli("run", moved / "recipe.toml", "--tickers", "AAA", "BBB", "--group-weights", "x=1").status == 2


def test_new_holdings_do_not_take_the_date_or_the_cash_of_a_recipes_own(close, cli):
    """AAA was split in two between the days of the old holdings and of the new."""
    then, split, today = (day.date() for day in close.index[[-60, -30, -1]])
    close.iloc[:-30, 0] *= 2
    close.to_csv("prices.csv")
    Path("splits.csv").write_text(f"AAA,{split},2\n")
    Path("old.csv").write_text("ticker,shares\nAAA,1000\n")
    Path("new.csv").write_text(f"date,ticker,shares\n{today},AAA,3000\n")
    recipe = f'prices = "prices.csv"\nactions = "splits.csv"\nholdings = "old.csv"\nholdings_date = {then}\ncash = 700'
    Path("fund.toml").write_text(recipe)
    for flags, shares, cash in (
        ((), 2000, 700),
        (("--holdings", "new.csv"), 3000, 0),
        (("--holdings", "new.csv", "--holdings-date", then, "--cash", 50), 6000, 50),
    ):
        assert cli("risk", "fund.toml", "--models", "sample", *flags, "--out", "out", tables_only=True).status == 0
        assert read_table("out", "risk")["value"][0] == pytest.approx(shares * close["AAA"].iloc[-1] + cash)


@pytest.mark.parametrize(
    ("flag", "recipe"),
    [
        ("tickers", 'universe = "demo"'),
        ("universe", 'tickers = ["AAA"]'),
        ("prices", 'prices = "old.csv"\nvolumes = "v.csv"\ntraded_prices = "t.csv"\nadjusted = true'),
        ("prices", 'prices = "old.csv"\ncurrency = "USD"\nadjusted_tickers = ["AAA"]'),
        ("holdings", 'folders = ["runs"]\ntransactions = "trades.csv"'),
        ("folders", 'holdings = "old.csv"\naccount = "Super"\ntransactions = "trades.csv"'),
        ("offline", "refresh = true"),
        ("refresh", "offline = true"),
    ],
)
def test_a_flag_sets_aside_only_what_went_with_the_setting_that_it_replaces(flag, recipe):
    Path("fund.toml").write_text(f"{recipe}\nmin_returns = 100\n")
    assert with_recipe("history", "fund.toml", {flag: "new"}) == {flag: "new", "min_returns": 100}


def test_users_text_stays_text(close, cli):
    odd = ["=1+1", "<b>", "../x", "@SUM(A1)", "-2"]
    close.set_axis(odd, axis=1).to_csv("prices.csv")
    pd.DataFrame({"ticker": odd, "name": "=HYPERLINK(1)", "group": "{=1}"}).to_csv("u.csv", index=False)
    assert cli("run", *QUICK, "--universe", "u.csv", "--out", "out").status == 0
    cells = [
        cell for sheet in openpyxl.load_workbook("out/comparison.xlsx") for row in sheet.iter_rows() for cell in row
    ]
    assert {cell.data_type for cell in cells if cell.value in ("=1+1", "=HYPERLINK(1)", "{=1}")} == {"s"}
    for path in Path("out").rglob("*.csv"):
        assert not pd.read_csv(path, header=None, dtype=str).stack().str.match("[=@]").any(), path
    assert {path.name for path in Path().iterdir()} == {"prices.csv", "u.csv", "out"}
    assert cli("run", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("out") == table_bytes("again")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "Say which stocks"),
        ("--prices absent.csv", 2, "absent.csv does not exist"),
        ("--prices prices.csv --tickers AAA", 2, "at least two eligible stocks"),
        ("--prices prices.csv --tickers AAA BBBB", 2, "No prices for BBBB in prices.csv. Did you mean BBB?"),
        ("--prices prices.csv --start 2024-01-01", 2, "history too short"),
        ("--prices prices.csv --start 2030-01-01", 2, "no prices between --start and --end"),
        ("--prices prices.csv --start 1/2/2020", 2, "YYYY-MM-DD"),
        ("--prices prices.csv --max-risk-share 0.1", 3, "at least 20%"),
        ("--prices prices.csv --max-weight 0.1 --nearest-feasible", 3, "--max-weight 10% cannot be met"),
        ("--prices prices.csv --max-risk-share 7.5", 2, "write 7.5%"),
        ("--prices prices.csv --max-risk-share nan", 2, "--max-risk-share nan"),
        ("--prices prices.csv --models glaso", 2, "Did you mean glasso?"),
        ("--prices prices.csv --max-wieght 1", 2, "Did you mean --max-weight?"),
        ("--prices prices.csv --out prices.csv/out", 2, "is a file"),
        ("--prices prices.csv --out .", 2, "prices.csv was not written by cvarport"),
        ("--universe asx_mining_2013", 2, "needs --prices"),
        ("--universe demo --prices prices.csv", 2, "its own simulated prices"),
        ("typo.toml", 2, "Did you mean max_risk_share?"),
        ("prices.csv", 2, "not a TOML recipe"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(close, cli, arguments, status, message):
    Path("typo.toml").write_text("max_risk_shares = 0.1")
    before = snapshot(".")
    result = cli("run", *arguments.split())
    assert (result.status, result.out) == (status, "")
    assert message in result.err
    assert snapshot(".") == before


def test_one_failed_model_does_not_stop_the_others(close, cli, monkeypatch):
    def singular(*_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(t_copula_margins, "fit", singular)
    result = cli("run", "--prices", "prices.csv", "--out", "out")
    assert result.status == 0
    assert "Student-t copula with separate margins failed: its correlation matrix is singular." in result.out
    assert "Student-t copula leads in place of Student-t copula with separate margins" in result.out
    assert read_table("out", "comparison").query("portfolio == 'min_cvar'")["status"].tolist() == [
        "ok",
        "failed",
        "ok",
        "ok",
        "ok",
    ]
    monkeypatch.setattr(c_vine, "fit", singular)
    assert cli("run", *QUICK).status == 1


def test_a_rerun_replaces_only_our_own_files(close, cli):
    cli("run", *QUICK, "--out", "out")
    Path("out/tables/mine.csv").write_text("mine")
    assert cli("run", "--prices", "prices.csv", "--models", "sample", "--out", "out").status == 0
    assert {"mine.csv", "covariance_sample.csv"} <= table_bytes("out").keys()
    assert "covariance_c_vine.csv" not in table_bytes("out")
    assert "holds the results of cvarport run" in cli("screen", "--prices", "prices.csv", "--out", "out").err


def test_runs_without_out_never_share_a_folder(close, cli):
    assert [cli("run", *QUICK).status for _ in range(3)] == [0, 0, 0]
    assert len(list(Path("results").iterdir())) == 3


@pytest.mark.parametrize(("trouble", "status"), [("lock file", 2), ("locked", 2), ("disk full", 2), ("interrupt", 1)])
def test_a_failed_save_leaves_earlier_results_whole(close, cli, monkeypatch, trouble, status):
    cli("run", *QUICK, "--out", "out")
    real_replace = Path.replace

    def replace(source, target):
        if trouble == "locked" and source == Path("out/comparison.xlsx"):
            raise PermissionError(13, "in use", str(source))
        if trouble == "interrupt" and "new" in source.parts and source.name == "weights.csv":
            raise KeyboardInterrupt
        return real_replace(source, target)

    def no_space(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "replace", replace)
    if trouble == "lock file":
        Path("out/~$comparison.xlsx").touch()
    if trouble == "disk full":
        monkeypatch.setattr(output, "write_inputs", no_space)
    before = snapshot("out")
    result = cli("run", *QUICK, "--confidence", "0.99", "--out", "out")
    assert result.status == status
    assert ("open in Excel" in result.err) == trouble.startswith("lock")
    assert snapshot("out") == before


def test_choices_take_any_case():
    assert cvarport.RiskSettings(risk="Gaussian").risk == "gaussian"


def test_a_thin_tail_and_an_optimistic_model_are_pointed_out(close):
    def says(**settings):
        return " ".join(cvarport.summary(cvarport.compare(close, models="glasso", **settings)).split())

    assert "Note:" not in says()
    assert "the tail holds only 4.0 days" in says(confidence=0.99)
    assert "far below the yardstick's for Graphical lasso" in says(penalty=1, lasso="plain")


def test_a_read_only_install_without_a_cache_still_runs(monkeypatch):
    real = kernels.numba.njit

    def njit(cache=False, **options):
        if cache:
            raise RuntimeError("cannot cache function: no locator available")
        return real(**options)

    monkeypatch.setattr(kernels.numba, "njit", njit)
    assert kernels.kernel(lambda x: x + 1)(2) == 3
