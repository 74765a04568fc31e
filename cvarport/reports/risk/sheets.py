"""The sheets of ``risk.xlsx``."""

from cvarport.reports.brief import Brief, with_names
from cvarport.reports.excel.common import closing_sheets, summary_sheet
from cvarport.reports.excel.workbook import Page, Placed, Workbook
from cvarport.reports.exposure_charts import HistorySheet, exposure_sheets
from cvarport.studies.assessment import Assessment


def write_sheets(workbook: Workbook, study: Assessment, brief: Brief) -> None:
    summary = Page(workbook, "Summary", brief.title)
    workbook.table_sheet("Risk", "The book in all", study.tables["risk"], "VaR and CVaR are on the common yardstick.")
    reading = "Every stock of the universe, held or not. Marginal CVaR is what each further dollar adds."
    workbook.table_sheet(
        "Positions", "By stock", with_names(study.tables["positions"], study.prices), reading, labels=2
    )
    exposure_sheets(workbook, study, labels=1)
    if len(study.tables["models"]):
        workbook.table_sheet("Models", "The book under each model", study.tables["models"], labels=2)
    closing_sheets(workbook, study)

    def holdings(page: Page, placed: Placed) -> None:
        titles = ("Weight and risk share", "", "Share of the book")
        page.chart("column", placed, "ticker", ["weight", "risk_share"], titles, "0%")

    summary_sheet(summary, brief, {"holdings": holdings}, HistorySheet(workbook, study.tables["risk_history"]).draw)
