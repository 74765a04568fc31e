"""The sheets of ``history.xlsx``."""

from functools import partial

from cvarport.reports.brief import Brief
from cvarport.reports.excel.common import Charts, closing_sheets, summary_sheet
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.reports.history.charts import draw_return_charts, draw_risk_charts
from cvarport.studies.history.study import History

# The History sheet's columns, and the names whose headings they take.
_DAILY = {
    "date": "date",
    "value": "closing_value",
    **{name: name for name in ("return", "benchmark_return", "profit", "flow", "drawdown", "next_var", "next_cvar")},
    "breach": "loss_passed_var",
}


def write_sheets(workbook: Workbook, study: History, brief: Brief) -> None:
    """Fill the workbook of ``history``."""
    # The summary comes first in the workbook, but is filled last, as its charts add hidden sheets.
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
    charts: Charts = {
        "answer": partial(draw_return_charts, study=study),
        "risk": partial(draw_risk_charts, study=study),
    }
    summary_sheet(summary, brief, charts)
