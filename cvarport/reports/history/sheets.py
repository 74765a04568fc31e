"""The sheets of ``history.xlsx``."""

from collections.abc import Callable

import pandas as pd

from cvarport.reports.brief import Brief
from cvarport.reports.columns import PERCENT
from cvarport.reports.excel.charts import Across, draw_lines
from cvarport.reports.excel.common import closing_sheets, summary_sheet
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.reports.history import series
from cvarport.reports.history.reconciliation import draw_reconciliation
from cvarport.studies.history.study import History

_DAILY = {
    "date": "date",
    "value": "closing_value",
    **{name: name for name in ("return", "benchmark_return", "profit", "flow", "drawdown", "next_var", "next_cvar")},
    "breach": "loss_passed_var",
}
# In calendar days: a longer history has its charts' dates marked in years, or in months.
_YEARS_FROM = 730
_MONTHS_FROM = 100


def _across(calendar_days: int) -> Across:
    if calendar_days > _YEARS_FROM:
        return "years"
    if calendar_days > _MONTHS_FROM:
        return "months"
    return "days"


def write_sheets(workbook: Workbook, study: History, brief: Brief) -> None:
    # The summary comes first in the workbook, but its charts draw on the sheets that follow.
    summary = Page(workbook, "Summary", brief.title)
    tables = study.tables
    days = tables["history"][list(_DAILY)].rename(columns=_DAILY).dropna(axis=1, how="all")
    workbook.table_sheet("History", "Day by day", days, "The return is since the row before.").print_upright()
    stocks, breaches = brief.sections["stocks"], brief.sections["breaches"]
    workbook.table_sheet("Attribution", stocks.title, stocks.table, "The parts add up to the return.").print_upright()
    if study.breaches:
        workbook.table_sheet("Breaches", breaches.title, breaches.table, breaches.reading).print_upright()
    closing_sheets(workbook, study, brief)
    workbook.diagnostic("Folders", "Every folder, and what was made of it", tables["folders"])
    workbook.diagnostic("Tests", "The tests of the forecast", tables["forecast_tests"])
    first, last = tables["history"]["date"].iloc[[0, -1]]
    length = (last - first).days
    across = _across(length)

    def chart(name: str, title: str, table: pd.DataFrame, bars: str = "") -> Callable[[Page], None]:
        """Write the chart's data on a sheet now, and return what draws it later."""
        # A group may have any name, and the dates' column must differ from all.
        dates = "Date" + " " * max((len(str(column)) for column in table if str(column).strip() == "Date"), default=0)
        placed = workbook.diagnostic(name, title, table.reset_index(names=dates), grid=PERCENT).tables[0]
        lines = [dates, *(str(column) for column in table if column != bars)]

        def draw(page: Page) -> None:
            if len(lines) > 1:
                draw_lines(page, placed, lines, across, (title, "", ""), "0.0%", height=250, bars=bars, start=first)

        return draw

    growth = chart("Growth", "Return so far", series.growth(study))
    shares = series.risk_shares(study)
    risks = [
        chart("Losses", "Each day's loss against its forecast", series.losses(study), series.LOSS),
        chart("Drawdown", "Falls from the peak", series.drawdown(study)),
    ]
    if shares.shape[1] > 1:
        risks.append(chart("Groups", "Each group's share of the risk", shares))
    risks.append(chart("Tracking", "Tracking error a year", series.tracking(study)))

    def draw_risks(page: Page) -> None:
        for draw in risks:
            draw(page)

    def draw_answer(page: Page) -> None:
        draw_reconciliation(page, study)
        growth(page)

    summary_sheet(summary, brief, {"answer": draw_answer, "risk": draw_risks})
