"""What the cap costs, and the most return at each CVaR, on the page and in the workbook."""

from typing import NamedTuple

import pandas as pd

from cvarport.reports.excel.charts import draw_lines
from cvarport.reports.excel.common import PAGE_WIDTH
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.reports.html.figures import Chart, axis, line
from cvarport.studies.comparison.study import Comparison

# The columns of the ``frontier`` table that both draw against the cap, with their names on the page.
_CURVES = {"cvar": "Common yardstick", "model_cvar": "Model's own figure"}


class _CapPicture(NamedTuple):
    """The least CVaR at each cap on the risk shares. `table` is the study's ``frontier``."""

    table: pd.DataFrame
    title: str = "What the cap costs"
    x_title: str = "Cap on a stock's risk share"
    y_title: str = "CVaR"

    def chart(self) -> Chart:
        """The page's chart."""
        table = self.table.dropna(subset="cvar")
        traces = [
            line(table["cap"], table[column], name, number, mode="lines+markers")
            for number, (column, name) in enumerate(_CURVES.items())
        ]
        dearest, loosest = table["cost_of_cap"].iloc[0], table["cap"].iloc[-1]
        reading = f"The tightest cap adds {dearest:.0%} to the CVaR; above {loosest:.0%} a cap costs nothing."
        layout = {"xaxis": axis(self.x_title, ".0%"), "yaxis": axis(self.y_title, ".2%")}
        return Chart(self.title, reading, traces, layout, "details")

    def draw(self, page: Page) -> None:
        """Add the table to a sheet of the workbook, with its chart below."""
        placed = page.table(self.table)
        draw_lines(page, placed, ["cap", *_CURVES], "shares", (self.title, self.x_title, self.y_title), "0.00%")


def frontier_charts(study: Comparison) -> dict[str, Chart]:
    """The page's chart of each frontier that the study has."""
    charts = {}
    if "return_frontier" in study.tables:
        charts["return_frontier"] = _return_frontier(study.tables["return_frontier"])
    if "frontier" in study.tables:
        charts["frontier"] = _CapPicture(study.tables["frontier"]).chart()
    return charts


def frontier_sheet(workbook: Workbook, study: Comparison) -> None:
    """Add the sheet of the CVaR at each cap, with its chart, and of any return at each CVaR."""
    tables = study.tables
    picture = _CapPicture(tables["frontier"])
    page = Page(workbook, "Frontier", f"{picture.title}: {study.settings.titles[study.headline]}")
    page.note("The least CVaR at each cap, from equal risk to the point where the cap no longer binds.")
    if study.settings.risk in ("fitted", "student-t"):
        page.note("The tail is fitted to each portfolio afresh, so very small steps, up or down, are noise.")
    picture.draw(page)
    if "return_frontier" in tables:
        page.subtitle("The most expected return at each CVaR budget")
        page.table(tables["return_frontier"].rename(columns={"cash": "cash_share"}))
    page.finish(PAGE_WIDTH)
    page.print_upright()


def _return_frontier(table: pd.DataFrame) -> Chart:
    names = {"capped": "With the cap on risk shares", "uncapped": "Without it", "current": "The book held now"}
    traces = [
        line(rows["cvar"], rows["expected_return"], names[str(curve)], number, mode="lines+markers")
        for number, (curve, rows) in enumerate(table.groupby("curve", sort=False))
    ]
    layout = {"xaxis": axis("CVaR", ".1%"), "yaxis": axis("Expected return a year", ".0%")}
    return Chart(
        "Return against CVaR",
        "The most return at each CVaR budget, on your own figures. Low budgets hold cash.",
        traces,
        layout,
        "details",
    )
