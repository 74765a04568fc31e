import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support import make_market

import cvarport
from cvarport.reports.csv_table import write_csv

ODD = ["<b>", "</script><i>", "=1+1", "360", "A&amp;B"]
NAME = "<img src=x onerror=alert(1)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def odd_prices():
    prices = cvarport.Prices.from_frames(make_market(400, 5)[0].set_axis(ODD, axis=1))
    return replace(
        prices, names=dict.fromkeys(prices.tickers, NAME), groups=dict.fromkeys(prices.tickers, "<b>Gold</b>")
    )


STUDIES = {
    "run": lambda: cvarport.compare(odd_prices(), frontier=True, cash=1e5),
    "backtest": lambda: cvarport.backtest(odd_prices(), models="c_vine", window=300, jobs=1),
    "network": lambda: cvarport.network(odd_prices()),
    "screen": lambda: cvarport.screen(odd_prices()),
    "two stocks": lambda: cvarport.compare(make_market(400, 2)[0]),
    "two hundred": lambda: cvarport.compare(make_market(400, 200)[0], models=["c_vine", "glasso"], jobs=1),
}


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    options = [*QUIET, "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=options) as opened:
        yield opened


@pytest.mark.parametrize("kind", STUDIES)
def test_the_page_draws_every_chart_offline_and_shows_text_as_text(browser, kind):
    study = STUDIES[kind]()
    address = (cvarport.save(study, "out") / "report.html").resolve().as_uri()
    page, problems, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    for name in cvarport.charts(study):
        page.wait_for_selector(f"#chart-{name} :is(.trace, .hm)", state="attached", timeout=20_000)
    assert problems == []
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [address]
    assert page.locator("img, i, b").count() == 0
    if kind in ("run", "network", "screen"):
        assert NAME in page.inner_text("body")
        drawn = page.text_content(
            {"run": "#chart-weights", "network": "#chart-network", "screen": "#chart-ranking"}[kind]
        )
        assert all(ticker.upper() in drawn for ticker in getattr(study, "selected", ODD))


def test_charts_and_summaries_for_notebooks(demo_study):
    charts = cvarport.charts(demo_study, ticker="sim-au2")
    assert charts["stock"].layout.title.text == "SIM-AU2: price and returns (simulated data)"
    assert len(charts["fits"].data) == 11
    assert charts["weights"].layout.shapes[0].y0 == demo_study.mandate.cap
    assert charts["weights"].data[0].y[0] == pytest.approx(demo_study.portfolio.weights.max(), rel=1e-4)
    assert "SIMULATED" in demo_study._repr_html_()


def test_a_csv_table_reads_back_with_every_digit(tmp_path):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(6, 3)) * 10.0 ** rng.integers(-300, 300, (6, 3))
    numbers[1] = np.nan
    table = pd.DataFrame(numbers, columns=["a", "b,c", "null"])
    table.insert(1, "text", ['say "null"', None, "a,b", "two\nlines", "],[", "end,\r\n"])
    table["date"] = pd.to_datetime(["2020-01-02", None, *["2021-03-04"] * 4])
    table["bound"] = [np.inf, -np.inf, np.nan, 0.1, 1.0, 2.0]
    table["count"] = range(6)
    table["flag"] = table["count"] > 2
    write_csv(table, tmp_path / "t.csv")
    back = pd.read_csv(tmp_path / "t.csv", parse_dates=["date"])
    pd.testing.assert_frame_equal(back, table, check_exact=True)
