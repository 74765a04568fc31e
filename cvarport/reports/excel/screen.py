"""The sheets of ``screen.xlsx``."""

from cvarport.reports.brief import Brief, with_names
from cvarport.reports.excel.book import Book, Page
from cvarport.reports.excel.common import closing_sheets, summary_sheet
from cvarport.studies.screen import Screen


def write_sheets(book: Book, study: Screen, brief: Brief) -> None:
    summary_sheet(Page(book, "Summary", brief.title), brief, {})
    reading = "Kurtosis is of daily returns. Trading figures cover the last 250 trading days."
    book.table_sheet("Screen", "Every stock", with_names(study.tables["screen"], study.prices), reading)
    closing_sheets(book, study)
