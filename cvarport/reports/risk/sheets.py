"""The sheets of ``risk.xlsx``."""

from functools import partial

from cvarport.reports.book.sheets import book_sheets, book_summary
from cvarport.reports.book.what_if import what_if_sheets
from cvarport.reports.brief import Brief, with_names
from cvarport.reports.excel.common import closing_sheets, models_sheet
from cvarport.reports.excel.pictures import draw_pictures
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.reports.risk.pictures import make_pictures
from cvarport.reports.risk.words import SUBJECT
from cvarport.studies.assessment.book_study import NOW
from cvarport.studies.assessment.study import Assessment


def write_sheets(workbook: Workbook, study: Assessment, brief: Brief) -> None:
    """Fill the workbook of ``risk``."""
    # The summary comes first in the workbook, but its charts draw on sheets that follow it.
    summary = Page(workbook, "Summary", brief.title)
    if study.runs:
        models_sheet(Page(workbook, "Models", "The models"), brief, {})
    what_if = Page(workbook, "What if", "What if")
    reading = "Every stock of the universe, held or not. Marginal CVaR is what each further dollar adds."
    positions = with_names(study.tables["positions"], study.prices).dropna(axis=1, how="all")
    workbook.table_sheet("Positions", "By stock", positions, reading, labels=2)
    closing_sheets(workbook, study, brief)

    workbook.diagnostic("Risk", "The book in all", study.tables["risk"], "VaR and CVaR are on the common yardstick.")
    book_sheets(workbook, study, labels=1)
    what_if_sheets(what_if, study, study.books[NOW], "the book held now")
    book_summary(summary, study, brief, {"answer": partial(draw_pictures, pictures=make_pictures(study))}, SUBJECT)
