"""The workbooks as a spreadsheet program recalculates and prints them."""

import re
import shutil
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import from_excel
from pypdf import PdfReader
from support import annual_covariance, make_market, run_program

import cvarport
from cvarport.dependence.registry import MODELS
from cvarport.graphs.settings import METHODS
from cvarport.margins.families import FAMILIES
from cvarport.reports.book import what_if_model
from cvarport.reports.titles import METHOD_TITLES

TICKERS = ["=1+1", "AAA", "BBB", "CCC", "DDD", "EEE", "FFF", "GGG"]
GROUPS = dict(zip(TICKERS, ["G*", "G*", "G*", "Gold", "Gold", "=SUM(1)", "=SUM(1)", "Gold"], strict=True))
RETURNS = pd.Series(np.linspace(0.02, 0.16, 8), TICKERS)
INDEX = pd.Series(1 / 8, TICKERS)
LIMITS = {
    "max_weight": 0.25,
    "min_position": 0.03,
    "max_holdings": 7,
    "max_risk_share": 0.3,
    "stock_risk_shares": {"AAA": (None, 0.5)},
    "group_weights": {"Gold": (0.1, 0.6)},
    "group_risk_shares": {"G*": (None, 0.55)},
    "max_turnover": 0.4,
    "min_return": 0.06,
    "max_tracking_error": 0.2,
    "max_cvar": 0.5,
}
EDITED = pd.Series([0.0, 0.4, 0.3, 0.02, 0.0, 0.05, 0.1, 0.03], TICKERS)


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    if not (program := shutil.which("soffice")):
        pytest.skip("needs LibreOffice on the PATH")
    home = tmp_path_factory.mktemp("office")

    def convert(kind, *files):
        options = [f"-env:UserInstallation={(home / 'profile').as_uri()}", "--headless", "--convert-to", kind]
        run_program(program, *options, "--outdir", home, *files, timeout=200).check_returncode()
        return [home / f"{Path(file).stem}.{kind}" for file in files]

    return convert


def study_of(command):
    close = make_market(500, 8)[0].set_axis(TICKERS, axis=1)
    shares = (1e6 / 8 / close.iloc[-1]).astype(int)
    inputs = {"groups": GROUPS, "holdings": shares, "benchmark": INDEX, "expected_returns": RETURNS}
    return command(close, **inputs, **LIMITS, models="sample", horizon=3)


def block(sheet, title):
    """The table under a subtitle."""
    rows = list(sheet.iter_rows(values_only=True))
    first = next(number for number, row in enumerate(rows) if row[0] == title) + 1
    last = next(number for number in range(first, len(rows) + 1) if number == len(rows) or rows[number][0] is None)
    return pd.DataFrame(rows[first + 1 : last], columns=rows[first]).dropna(axis=1, how="all")


def named_cells(book, name):
    ((sheet, place),) = book.defined_names[name].destinations
    return np.ravel(book[sheet][place])


def check_figures(file, study, weights, start):
    """Against plain arithmetic on the yardstick. Past a day, the CVaR is exact only at the `start`."""
    book = openpyxl.load_workbook(file, data_only=True)
    covariance = study.tables["covariance_yardstick"].loc[TICKERS, TICKERS]
    variance = weights @ covariance @ weights
    cvar = named_cells(book, "what_if_cvar")[0].value
    shares = weights * (covariance @ weights) / variance
    assert cvar == pytest.approx(study.yardstick.cvar(weights), rel=1e-9 if weights is start else 0.02)

    stocks = block(book["What if"], "Stocks").set_index("Ticker").loc[TICKERS]
    np.testing.assert_allclose(stocks["Risk share"], shares, atol=1e-9)
    np.testing.assert_allclose(stocks["CVaR, amount"], shares * cvar * study.tables["risk"]["value"][0], atol=1e-3)
    caps = np.where(weights.index == "AAA", 0.5, 0.3)
    broken = (weights > 0.25 + 1e-6) | (shares > caps + 1e-6) | weights.between(0, 0.03 - 1e-6, "neither")
    assert list(stocks["State"] == "BREACHED") == list(broken)
    groups = block(book["What if"], "Groups").set_index("Group")
    np.testing.assert_allclose(groups["Risk share"], shares.groupby(GROUPS).sum()[groups.index], atol=1e-9)
    np.testing.assert_allclose(groups["Weight"], weights.groupby(GROUPS).sum()[groups.index], atol=1e-9)

    now = study.tables["positions"].query("book == 'now'").set_index("ticker")["weight"][TICKERS]
    active = (weights - INDEX).to_numpy()
    gold = weights.groupby(GROUPS).sum()["Gold"]
    expected = {
        "No borrowing": (weights.sum(), 0, 1),
        "Gold at least 10%": (gold, 0.1, 9),
        "Gold at most 60%": (gold, 0, 0.6),
        "G* at most 55% of the risk": (shares.groupby(GROUPS).sum()["G*"], 0, 0.55),
        "Expected return at least 6% a year": (weights @ RETURNS, 0.06, 9),
        "At most 7 stocks": ((weights > 0).sum(), 0, 7),
        "Turnover at most 40%": ((weights - now).abs().sum() / 2, 0, 0.4),
        "Tracking error at most 20%": (
            np.sqrt(active @ annual_covariance(study.prices.close[TICKERS]) @ active),
            0,
            0.2,
        ),
        "CVaR at most 50%": (cvar, 0, 0.5),
    }
    limits = block(book["What if"], "Limits on more than one stock").set_index("Limit")
    assert set(limits.index) == set(expected)
    for name, (level, least, most) in expected.items():
        assert limits.loc[name, "Level"] == pytest.approx(level, abs=1e-7), name
        assert (limits.loc[name, "State"] == "within") == (least - 1e-6 <= level <= most + 1e-6), name
    count = block(book["What if"], "The whole book")["Stocks and limits in breach"][0]
    assert count == broken.sum() + (limits["State"] == "BREACHED").sum()
    return count


@pytest.mark.filterwarnings("ignore:Unable to read chart")  # openpyxl, of those that LibreOffice saves
def test_what_if_shows_its_figures_and_recalculates_them(office):
    cases = {}
    for name, command in (("comparison", cvarport.compare), ("risk", cvarport.assess)):
        study = study_of(command)
        positions = study.tables["positions"]
        start = positions[positions["book"] == positions["book"].iloc[-1]].set_index("ticker")["weight"][TICKERS]
        file = cvarport.save(study, name) / f"{name}.xlsx"
        check_figures(file, study, start, start)
        # openpyxl saves formulas without their values, so only a recalculation can give any.
        book = openpyxl.load_workbook(file)
        formulas = [cell.value for sheet in book for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]
        assert not any(text in formula for formula in formulas for text in ("1+1", "SUM(1)", "G*", "AAA"))
        for cell in named_cells(book, "what_if_weights"):
            cell.value = EDITED[book["What if"].cell(cell.row, 1).value]
        book.save(f"{name}.xlsx")
        cases[f"{name}.xlsx"] = (study, EDITED, start)
    for file, case in zip(office("xlsx", *cases), cases.values(), strict=True):
        assert check_figures(file, *case) >= 4


def retyped(study, name, weights):
    """A copy of its workbook, with these weights typed in and no stored results."""
    book = openpyxl.load_workbook(next(cvarport.save(study, name).glob("*.xlsx")))
    for cell in named_cells(book, "what_if_weights"):
        cell.value = weights.get(book["What if"].cell(cell.row, 1).value, 0.0)
    book.save(f"{name}.xlsx")
    return f"{name}.xlsx"


def stormy_close():
    """With gaps, a young stock, a last week in which three fall together, and a jump that must be capped."""
    returns = np.log(make_market(450, 8, seed=2)[0]).diff().fillna(0.0)
    returns.iloc[-6:, :3] -= 0.03
    returns.iloc[200, 4] += 0.3
    close = 10 * np.exp(returns.cumsum())
    close.iloc[:150, 1] = np.nan
    close.iloc[5:400:17, 4] = close.iloc[9:400:23, 0] = np.nan
    return close


@pytest.mark.filterwarnings("ignore:Unable to read chart")
def test_what_if_gives_the_commands_cvar_for_other_long_weights(office):
    close, rng = stormy_close(), np.random.default_rng(0)
    abroad = close.rename(columns={"HHH": "HHH.US"}).assign(**{"AUD/USD": make_market(450, 1, 9)[0]["AAA"] ** 0.3 / 3})
    young = close.assign(NEW=make_market(60, 1, 8)[0]["AAA"])
    studies = {
        "plain": cvarport.compare(close, models="glasso", confidence=0.975),
        "static": cvarport.compare(close, models="sample", forecast="static"),
        "abroad": cvarport.compare(abroad, models="sample"),
        "young": cvarport.assess(young, holdings={"AAA": 100, "NEW": 100}, models="sample"),
        "short": cvarport.compare(close, models="sample", max_short=0.3, stock_weights={"GGG": (-0.3, -0.2)}),
    }
    cases = {}
    for name, study in studies.items():
        tickers = study.mandate.tickers
        for number, size in enumerate((2, len(tickers))):
            weights = pd.Series(0.9 * rng.dirichlet(np.ones(size)), tickers[1:5:3] if size == 2 else tickers)
            cases[retyped(study, f"{name}{number}", weights)] = study.mandate.fund.yardstick.cvar(weights)
    assert studies["abroad"].margins.clock
    for file, cvar in zip(office("xlsx", *cases), cases.values(), strict=True):
        book = openpyxl.load_workbook(file, data_only=True)
        assert named_cells(book, "what_if_cvar")[0].value == pytest.approx(cvar, rel=5e-4), file.name


@pytest.mark.filterwarnings("ignore:Unable to read chart")
def test_without_a_book_what_if_checks_the_risk_shares_that_the_study_held(office):
    close = stormy_close()
    common = {"models": "glasso", "max_risk_share": 0.14, "resamples": 0}
    options = {"plain": {}, "mean": {"mean": "sample", "max_cvar": 0.02}, "drawn": {"risk": "scenario"}}
    studies = {name: cvarport.compare(close, **common, **more) for name, more in options.items()}
    cases = {retyped(one, name, one.portfolio.weights): (one, one.portfolio.weights) for name, one in studies.items()}
    equal = pd.Series(1 / 8, close.columns)
    cases[retyped(studies["plain"], "equal", equal)] = studies["plain"], equal
    for file, (study, weights) in zip(office("xlsx", *cases), cases.values(), strict=True):
        sheet = openpyxl.load_workbook(file, data_only=True)["What if"]
        shares = study.runs["glasso"].risk.risk_shares(weights)
        np.testing.assert_allclose(block(sheet, "Stocks").set_index("Ticker")["Risk share"][shares.index], shares, 1e-6)
        breaches = block(sheet, "The whole book")["Stocks and limits in breach"][0]
        assert breaches == ((shares > 0.14).sum() if weights is equal else 0)
        assert study.decided.risk_shares.max() > 0.1405


def test_what_if_keeps_to_the_holdings_of_a_wide_universe(monkeypatch):
    monkeypatch.setattr(what_if_model, "MOST_SHEET_STOCKS", 5)
    close = make_market(400, 8)[0]
    study = cvarport.assess(close, holdings=dict.fromkeys(close.columns[2:5], 100), models="sample")
    book = openpyxl.load_workbook(cvarport.save(study, "out") / "risk.xlsx", data_only=True)
    assert set(block(book["What if"], "Stocks")["Ticker"]) == set(close.columns[2:5])
    assert named_cells(book, "what_if_cvar")[0].value == pytest.approx(study.tables["risk"]["cvar"][0])


def printed(office, study):
    (file,) = office("pdf", cvarport.save(study, "out") / "comparison.xlsx")
    return [" ".join(page.extract_text().split()) for page in PdfReader(file).pages]


def summary_text():
    """From the top down, which a printed page's text need not be."""
    return " ".join(str(row[0]) for row in openpyxl.load_workbook("out/comparison.xlsx")["Summary"].values)


def grouped_prices():
    prices = cvarport.Prices.from_frames(make_market(600, 19)[0])
    return replace(prices, groups={ticker: f"Group {number % 10}" for number, ticker in enumerate(prices.tickers)})


def test_a_rebalance_prints_its_orders_first_the_decision_on_three_pages_and_the_pack_on_fifteen(office):
    prices = grouped_prices()
    study = cvarport.compare(prices, holdings=(1e6 / prices.close.iloc[-1, :12]).astype(int))
    pages = printed(office, study)
    assert len(pages) <= 15
    orders = study.tables["trades"].query("shares_traded != 0")
    assert len(orders) > 10
    assert all(f"{row.ticker} {row.shares_traded:,.0f}" in pages[0] for row in orders.itertuples())
    assert sum("Summary Page" in page for page in pages) <= 3
    titles = ["Place", "each limit is used", "Losses under stress", "past year", "commodity", "changed", "doubtful"]
    assert sorted(titles, key=summary_text().index) == titles
    table_one = next(number for number, page in enumerate(pages) if "Table 1" in page)
    assert table_one > 2
    assert "t_copula" not in " ".join(pages[: table_one + 2])
    assert not any("GARCH omega" in page for page in pages)


def test_a_study_prints_its_portfolio_and_the_models_first(office):
    pages = printed(office, cvarport.compare(grouped_prices()))
    titles = ["than chance", "How sure each weight is", "The target portfolio", "The models side by side", "Limits"]
    assert sorted(titles, key=summary_text().index) == titles
    assert all(title in " ".join(pages[:2]) for title in titles[:-1])
    rows = list(openpyxl.load_workbook("out/comparison.xlsx")["Table 1"].values)
    codes = next(number for number, row in enumerate(rows) if row[1] == "rc")
    words = dict(zip(rows[codes][1:4], rows[codes - 1][1:4], strict=True))
    assert words == {"rc": "Risk share if equal", "mrpw": "Least-CVaR weight", "maxrcd": "Even-risk weight"}


def test_no_table_shows_a_code_name(demo, demo_study):
    codes = {*METHODS, *MODELS, *FAMILIES, "return_dropped", "min_cvar", "most"}
    for study, name in ((demo_study, "comparison"), (cvarport.network(demo), "network")):
        book = openpyxl.load_workbook(cvarport.save(study, name) / f"{name}.xlsx")
        # Settings are shown as they are typed.
        shown = {value for sheet in book if sheet.title != "Settings" for row in sheet.values for value in row}
        assert not shown & codes
        assert "return dropped" in shown
    assert {"Nodewise lasso (either way)", "Links by Desparsified lasso"} <= shown
    assert METHOD_TITLES.keys() == set(METHODS)


def test_a_date_axis_starts_on_the_first_of_a_month_or_year():
    close = make_market(900, 4)[0]
    tested = cvarport.backtest(close, models="sample", window=300, rebalance=300, jobs=1)
    compared = cvarport.compare(close, models="sample")
    for study, name, sheet in ((tested, "backtest", "Wealth"), (compared, "comparison", "Past year")):
        path = cvarport.save(study, name) / f"{name}.xlsx"
        first = next(row[0] for row in openpyxl.load_workbook(path)[sheet].values if isinstance(row[0], datetime))
        with ZipFile(path) as parts:
            chart = "".join(parts.read(part).decode() for part in parts.namelist() if "charts/chart" in part)
        start = from_excel(float(re.search(r'<c:dateAx>.*?<c:min val="([\d.]+)"', chart)[1]))
        assert start == datetime(first.year, 1 if study is tested else first.month, 1) != first


@pytest.mark.filterwarnings("ignore:Unable to read chart")
def test_the_models_cvar_in_the_budget_follows_the_tail_of_the_typed_weights(office):
    returns = np.log(make_market(640, 8, seed=5)[0]).diff().fillna(0.0)
    returns.iloc[-6:, :3] -= 0.03
    study = cvarport.compare(10 * np.exp(returns.cumsum()), models="sample", max_cvar=0.5, resamples=0)
    typed = pd.Series([1, 1, 1, 0, 0, 0, 0, 0], returns.columns) / 3
    (file,) = office("xlsx", retyped(study, "typed", typed))
    limits = block(openpyxl.load_workbook(file, data_only=True)["What if"], "Limits on more than one stock")
    own = study.runs["sample"].risk.cvar(typed)
    assert own > 1.02 * study.yardstick.cvar(typed)
    assert limits.set_index("Limit")["Level"]["CVaR at most 50%"] == pytest.approx(own, rel=0.003)


@pytest.mark.parametrize("options", [{"cure": True, "max_weight": 0.6}, {"no_trade": "HHH"}])
def test_what_if_holds_no_cure_and_no_frozen_holding_to_the_default_cap(options):
    study = cvarport.compare(make_market(400, 8)[0], holdings={"AAA": 9000, "HHH": 5000}, models="sample", **options)
    sheet = openpyxl.load_workbook(cvarport.save(study, "out") / "comparison.xlsx", data_only=True)["What if"]
    assert study.decided.risk_shares.max() > 1.5 / 8 + 0.01
    assert "The target meets every limit" in cvarport.summary(study)
    assert block(sheet, "The whole book")["Stocks and limits in breach"][0] == 0
