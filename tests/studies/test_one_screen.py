"""The answer on one screen, and the committee's words on the first pages."""

import html
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import make_market, read_table

from cvarport.reports.brief import SIMULATED, Brief, Glance, Section
from cvarport.reports.columns import as_text, style
from cvarport.reports.one_screen import one_screen

STOCKS = 34
DATA = ["--prices", "prices.csv", "--volumes", "volumes.csv", "--universe", "universe.csv", "--models", "sample"]
DATA += ["--currencies", "FCX.US=USD", "--benchmark", "XJO", "--drivers", "ORE", "--max-short", "1%"]
LIMITS = ["--max-weight", "6%", "--group-weights", "Gold=:30%", "--driver-betas", "ORE=:-0.5", "--max-cvar", "1%"]


@pytest.fixture
def heavy():
    """A large book with a short, a foreign stock, a future, an option and cash; and a stock too new to be eligible."""
    close, volume = make_market(days=340, stocks=STOCKS + 3)
    close.columns = volume.columns = [*close.columns[: STOCKS - 1], "FCX.US", "NEW", "XJO", "ORE"]
    close["XJO"] = 600 * close.iloc[:, :STOCKS].mean(axis=1)
    close["AUDUSD=X"] = 0.7 * np.exp(np.random.default_rng(1).normal(0, 0.004, len(close)).cumsum())
    close.iloc[:-30, STOCKS] = np.nan
    close.to_csv("prices.csv")
    volume.to_csv("volumes.csv")
    stocks = close.columns[: STOCKS + 1]
    pd.DataFrame({"ticker": stocks, "group": np.resize(["Gold", "Iron"], len(stocks))}).to_csv(
        "universe.csv", index=False
    )
    dollars = np.r_[[9e6] * 5, -2e6, [1e6] * (STOCKS - 6)]
    shares = (dollars / close.iloc[-1, :STOCKS]).round()
    lines = [f"{ticker},{ticker} Ltd,{count:.0f}" for ticker, count in shares.items()]
    others = ["APU4,SPI 200 Sep 24,-20", "AAAKOA,AAA call option,100", "CASH,Cash,3000000.25"]
    Path("book.csv").write_text("\n".join(["Code,Name,Units", *lines, *others]) + "\n")


def height(lines):
    return sum(max(1, math.ceil(len(line) / 100)) for line in lines)


def first_pages(folder):
    """The page's text and the summary sheet's, after checking that both are in the committee's words."""
    page = Path(folder, "report.html").read_text(encoding="utf-8")
    page = page[page.index('<div id="decision">') : page.index('<div id="behind">')]
    assert 3 <= len(re.findall("<strong>", re.search('<div class="figures">.*?</div>', page)[0])) <= 5
    (workbook,) = Path(folder).glob("*.xlsx")
    cells = pd.read_excel(workbook, "Summary", header=None, engine="calamine").to_numpy().ravel()
    texts = html.unescape(re.sub("<[^>]*>", " ", page)), " | ".join(cell for cell in cells if isinstance(cell, str))
    for text in texts:
        assert re.findall(r"--[a-z-]+|\d,\d{3},\d{3}\.\d\d|loss of [-−]|holdings include", text) == []
    return texts


def test_a_heavy_morning_fits_25_lines_and_ends_with_the_limits(heavy, cli):
    flags = ["risk", *DATA, "--holdings", "book.csv", "--allow-unmeasured"]
    cli(*flags, "--max-weight", "6%", "--end", "2024-06-25", "--out", "before", tables_only=True)
    trial = ["--what-if", "AAA=-2%", "BBB=+1%", "--shock", "Gold=10%"]
    done = cli(*flags, *LIMITS, *trial, "--since", "before", "--out", "now", full=False)
    assert (done.status, height(done.lines) <= 25) == (4, True)
    assert done.lines[0].startswith("LIMIT BREACHED: ")
    risk = read_table("now", "risk").iloc[0]
    largest = read_table("now", "positions").set_index("ticker")["risk_share"].idxmax()
    for words in (f"${risk['value']:,.0f}", f"{risk['cvar']:.2%}", "Since 2024-06-25 the fund has", "AAAKOA", "NEW"):
        assert words in done.out
    assert any(line.startswith(f"  {largest} ") for line in done.lines)
    assert re.search(r"The book held now breaks 5 limits: .* cvarport run --cure. Results are in now$", done.out)
    assert "full" not in Path("now/recipe.toml").read_text(encoding="utf-8")
    assert all("Gold at most 30%" in text for text in first_pages("now"))
    assert read_table("now", "limits")["limit"].str.endswith("--group-weights Gold=:30%").any()


def test_a_heavy_rebalance_fits_50_lines_and_ends_with_the_orders(heavy, cli):
    flags = ["--holdings", "book.csv", "--max-weight", "6%", "--group-weights", "Gold=:30%", "--view", "ORE=-20%"]
    done = cli("run", *DATA, *flags, "--max-turnover", "15%", "--cash", "-2000000", "--out", "out", full=False)
    assert height(done.lines) <= 50
    assert "RISK NOT MEASURED for AAAKOA" in done.lines[0]
    orders = read_table("out", "trades").query("shares_traded != 0")
    shown = [row for row in orders.itertuples() if f" {row.ticker} {row.shares_traded:,.0f} " in done.out]
    rest = re.search(r"and (\d+) more, in tables/trades.csv", done.out)
    assert len(shown) >= 10
    assert len(shown) + (int(rest[1]) if rest else 0) == len(orders)
    assert re.search(rf"Place {len(orders)} orders, [^:]* in cash. Results are in out$", done.out)
    first_pages("out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.index('id="orders"') < page.index('id="table_one"')


def test_a_backtest_fits_50_lines_and_an_interval_without_zero_is_never_inconclusive(heavy, cli):
    flags = ["--window", "260", "--rebalance", "40", "--top", "6", "--max-weight", "25%"]
    done = cli("backtest", *DATA, *flags, "--jobs", "1", "--out", "out", full=False)
    assert height(done.lines) <= 50
    assert all(words in done.out for words in ("Against the alternatives", "Survivorship", "Not eligible"))
    page, _ = first_pages("out")
    intervals = re.findall(r"interval ([-+])[\d.]+% to ([-+])[\d.]+%\): ([^.]*)", page)
    assert any(lower == upper for lower, upper, _ in intervals)
    assert all((lower != upper) == ("cannot be told apart" in finding) for lower, upper, finding in intervals)


def test_what_does_not_fit_is_cut_short_or_counted():
    cautions = [f"Caution {number} " + "goes on " * 40 for number in range(30)]
    table = pd.DataFrame({"ticker": [f"S{number}" for number in range(40)], "weight": 0.025})
    glance = Glance(25, ["The facts."], Section("Table", table), "in a file", ["The verdict."], ["Trivia."], "ALARM.")
    sections = {"doubts": Section("Doubts", cautions=cautions[1:])}
    brief = Brief("Title", [], cautions[:1], sections, alarm="ALARM " * 400)
    lines = one_screen(brief, glance, True, "folder/" * 30).splitlines()
    assert height(lines) == 25
    assert lines[:3] == ["ALARM.", SIMULATED, "The facts."]
    assert lines[-3:-1] == ["  and 37 more, in a file", "The verdict."]
    shown = sum(line.startswith("Note: Caution") for line in lines)
    assert f"Note: {30 - shown} more cautions did not fit. Pass --full to print everything." in lines


def test_a_loss_below_zero_is_shown_as_a_gain():
    assert [as_text(loss, style("loss_now")) for loss in (0.0166, -0.025)] == ["1.7%", "gain 2.5%"]
