"""The sheets of ``screen.xlsx``."""

from cvarport.reports.brief import Brief, with_names
from cvarport.reports.excel.common import closing_sheets, summary_sheet
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.studies.screen import Screen


def write_sheets(workbook: Workbook, study: Screen, brief: Brief) -> None:
    """Fill the workbook of ``screen``."""
    summary_sheet(Page(workbook, "Summary", brief.title), brief, {})
    reading = "Kurtosis is of daily returns. Trading figures cover the last 250 trading days."
    workbook.table_sheet("Screen", "Every stock", with_names(study.tables["screen"], study.prices), reading)
    closing_sheets(workbook, study, brief)
