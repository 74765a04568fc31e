"""Page one's pictures show the figures of the study's own tables, on the page and in the workbook."""

import math

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils import range_to_tuple
from support import make_market

import cvarport
from cvarport.mandates.limit import Level
from cvarport.mandates.stock_limits import MaxWeight
from cvarport.mandates.terms import Side
from cvarport.reports.book import pictures
from cvarport.reports.comparison.charts import make_charts
from cvarport.reports.palette import BREACH, BREACH_BEFORE, DECIDED
from cvarport.reports.risk import make_pictures

TICKERS = ["A!B1", "=1+1", "<B>", "360", "EEE", "FFF"]
CLOSE = make_market(400, 6)[0].set_axis(TICKERS, axis=1)
WEIGHTS = pd.Series([0.4, 0.35, 0.2, 0.15, -0.1, 0.0], TICKERS)
BOOK = {
    "holdings": (1e8 * WEIGHTS / CLOSE.iloc[-1]).round().astype(int)[:5],
    "groups": dict(zip(TICKERS, ["Iron", "Iron", "Gold", "Coal", "Coal", "Gold"], strict=True)),
    "benchmark": pd.Series(1 / 6, TICKERS),
    "models": "sample",
}
LIMITS = {"max_weight": 0.32, "group_weights": {"Gold": (0.25, 0.5)}, "max_holdings": 10, "max_short": 0.2}


@pytest.fixture(scope="module")
def risk():
    return cvarport.assess(CLOSE, **BOOK, **LIMITS, what_if={"FFF": "+10%"}, shock={"=1+1": 0.1, "360": -0.1})


@pytest.fixture(scope="module")
def run():
    return cvarport.compare(CLOSE, **BOOK, **LIMITS)


def bars_of(study, name):
    return [trace for trace in cvarport.charts(study)[name].data if trace.type == "bar"]


def by_row(study, name, field):
    """A column a book, of a picture whose bars lie down."""
    chart = cvarport.charts(study)[name]
    bars = [trace for trace in chart.data if trace.type == "bar"]
    return pd.DataFrame({trace.name: trace[field] for trace in bars}, chart.layout.yaxis.ticktext)


@pytest.mark.parametrize(
    ("side", "bound", "value", "used"),
    [
        (Side.MOST, 0.2, 0.25, 1.25),
        (Side.MOST, 0.2, -0.1, 0),
        (Side.LEAST, 0.2, 0.4, 0.5),
        (Side.LEAST, 0.2, 0.1, 2),
        (Side.LEAST, 0.2, 0, math.inf),
        (Side.LEAST, -0.2, -0.1, 0.5),
        (Side.LEAST, -0.2, 0.1, 0),
        (Side.MOST, -0.2, -0.4, 0.5),
        (Side.MOST, -0.2, 0.1, math.inf),
        (Side.MOST, 0, 0.01, math.inf),
        (Side.MOST, 0, 0, 1),
        (Side.LEAST, 0, 0.01, 0),
        (Side.MOST, 0.2, math.nan, math.inf),
    ],
)
def test_more_than_the_whole_of_a_limit_is_used_only_in_a_breach(side, bound, value, used):
    level = Level(MaxWeight(bound), "AAA", value, bound, side)
    assert pictures.share_used(level) == pytest.approx(used)
    assert level.is_breached == (used > 1)


def test_the_limits_are_drawn_with_the_breaches_first_and_in_red(risk):
    expected = {
        "Each stock at most 32%": (0.4 / 0.32, 0.4 / 0.32),
        "Gold at least 25%": (0.25 / 0.2, 0.25 / 0.3),
        "Gold at most 50%": (0.2 / 0.5, 0.3 / 0.5),
        "At most 10 stocks": (0.5, 0.6),
        "Each short at most 20%": (0.5, 0.5),
    }
    uses = by_row(risk, "limits_used", "x")
    assert list(uses.index[:2]) == list(expected)[:2]
    np.testing.assert_allclose(uses.loc[list(expected), ["Now", "What if"]], list(expected.values()), atol=1e-3)
    colours = by_row(risk, "limits_used", "marker.color")
    assert list(colours["Now"] == BREACH_BEFORE) == [True, True, False, False, False]
    assert list(colours["What if"]) == [BREACH, *[DECIDED] * 4]
    labels = by_row(risk, "limits_used", "text")
    assert labels["Now"].tolist()[:2] == ["A!B1 40.00% BREACHED, and 1 more", "20.00% BREACHED"]


def test_a_book_of_cash_alone_has_no_pictures():
    assert not make_pictures(cvarport.assess(CLOSE, holdings={"EEE": 0}, cash=1e6, models="sample"))


def test_limits_beyond_the_picture_are_counted(risk, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_LIMIT_BARS", 1)
    assert "Not drawn: 4 more, 1 of them breached." in make_pictures(risk)["limits_used"].reading


def test_the_default_cap_is_no_limit_on_the_book_held(run):
    uses = by_row(run, "limits_used", "x")
    cap = uses.filter(like="default", axis=0).iloc[0]
    after = run.tables["trade_weights"]["risk_share_after"].max()
    assert cap["Now"] == 0
    assert cap["After the orders"] == pytest.approx(after / run.mandate.cap, abs=1e-3)


def test_weights_and_risk_shares_are_those_before_and_after_the_orders(run):
    table = run.tables["trade_weights"].set_index("ticker").rename({"<B>": "&lt;B&gt;"})
    columns = ["weight_now", "weight_after", "risk_share_now", "risk_share_after"]
    for bars, column in zip(bars_of(run, "weights_and_risk"), columns, strict=True):
        assert set(bars.x) == set(table.index)
        np.testing.assert_allclose(bars.y, table.loc[list(bars.x), column], rtol=1e-4)


def test_without_a_book_the_target_is_drawn_and_the_rest_of_a_wide_one_is_summed(monkeypatch):
    monkeypatch.setattr(pictures, "MOST_HOLDING_BARS", 3)
    study = cvarport.compare(make_market(400, 6)[0], models="c_vine")
    weights, shares = bars_of(study, "weights_and_risk")
    drawn = list(weights.x)
    assert (weights.name, len(drawn)) == ("Target", 3)
    np.testing.assert_allclose(shares.y, study.portfolio.risk_shares[drawn], rtol=1e-4)
    rest = study.portfolio.weights.drop(drawn).sum(), study.portfolio.risk_shares.drop(drawn).sum()
    reading = make_charts(study)["weights_and_risk"].reading
    assert "The rest come to {:.1%} of the value and {:.1%} of the risk".format(*rest) in reading


def test_each_stress_is_beside_the_benchmarks(risk):
    losses = by_row(risk, "stress_losses", "x")
    shocks = risk.tables["stress_shock"].set_index(["ticker", "book"])["expected_loss"]
    np.testing.assert_allclose(losses.loc["360 falls 10% in a day"][:2], shocks["360"][["now", "what_if"]], rtol=1e-4)
    worst_day = -CLOSE.pct_change().mean(axis=1).min()
    assert losses.filter(like="Worst day", axis=0)["Benchmark"].item() == pytest.approx(worst_day, rel=1e-3)
    gain = by_row(risk, "stress_losses", "text").loc["=1+1 rises 10% in a day", "Now"]
    assert gain == f"{-shocks['=1+1', 'now']:.1%} gain"


def test_the_workbook_draws_what_the_page_does_and_keeps_text_as_text(risk):
    book = openpyxl.load_workbook(cvarport.save(risk, "out") / "risk.xlsx")

    def cells(reference):
        sheet, (column, first, _, last) = range_to_tuple(reference.f)
        return [book[sheet].cell(row, column) for row in range(first, last + 1)]

    drawn = [series for chart in book["Summary"]._charts[:4] for series in chart.series]
    on_page = [bars for name in ("limits_used", "weights_and_risk", "stress_losses") for bars in bars_of(risk, name)]
    for series, bars in zip(drawn, on_page, strict=True):
        assert series.tx.v == bars.name
        figures = bars.x if bars.orientation == "h" else bars.y
        np.testing.assert_allclose([cell.value for cell in cells(series.val.numRef)], figures, rtol=1e-4)
        assert {cell.data_type for cell in cells(series.cat.strRef)} == {"s"}
    assert [point.idx for point in drawn[0].dPt] == [0, 1]
    assert [(point.idx, f"#{point.spPr.solidFill.srgbClr}") for point in drawn[1].dPt] == [(0, BREACH)]
    assert cells(drawn[0].cat.strRef)[1].value == "Gold at least 25%\nnow 20.00% BREACHED; what if 30.00%"
