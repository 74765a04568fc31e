"""The held book's tables, sheets and charts. Its words are in ``words.py``."""

from functools import partial

import numpy as np
import pandas as pd

from cvarport.reports.book.charts import history_charts
from cvarport.reports.book.pictures import book_pictures
from cvarport.reports.book.sheets import book_sheets, book_summary
from cvarport.reports.book.tables import book_tables, groups_table, limits_table
from cvarport.reports.book.what_if import what_if_sheets
from cvarport.reports.brief import Brief, with_names
from cvarport.reports.excel.common import closing_sheets, models_sheet
from cvarport.reports.excel.pictures import draw_pictures
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.reports.html.figures import MOST_LABELS, Chart, axis, bars, names_axis
from cvarport.reports.html.pictures import picture_charts
from cvarport.reports.picture import Picture
from cvarport.reports.registry import Report
from cvarport.reports.risk.words import SUBJECT, holdings_table, make_brief
from cvarport.reports.tables import stacked
from cvarport.studies.assessment.book_study import NOW
from cvarport.studies.assessment.study import Assessment, assess


def make_tables(study: Assessment) -> dict[str, pd.DataFrame]:
    """The tables of ``risk``, by the names of their CSV files."""
    books = [({"book": stage}, book) for stage, book in study.books.items()]
    return {
        **book_tables(study, list(study.books), books, books),
        "groups": stacked(
            (labels, groups_table(study, book, book.risk_shares, with_amounts=True)) for labels, book in books
        ),
        "limits": stacked((labels, limits_table(book)) for labels, book in books),
        "models": _models_table(study),
    }


def _models_table(study: Assessment) -> pd.DataFrame:
    rows = []
    for model, run in study.runs.items():
        for stage in study.books:
            figures = study.by_model[model][stage] if run.risk else (np.nan, np.nan, np.nan)
            rows.append((stage, model, *figures, str(run.error or "")))
    return pd.DataFrame(rows, columns=["book", "model", "model_var", "model_cvar", "max_risk_share", "note"])


def make_pictures(study: Assessment) -> dict[str, Picture]:
    """The pictures of the limits, holdings and stresses, for the book held and any what-if."""
    return book_pictures(study, {stage: book.risk_shares for stage, book in study.books.items()})


def make_charts(study: Assessment) -> dict[str, Chart]:
    """The charts of ``risk``, by name."""
    charts = picture_charts(make_pictures(study)) | history_charts(study, SUBJECT)
    held = holdings_table(study).head(MOST_LABELS).set_index("ticker")[["weight", "risk_share"]]
    if len(held) > 1:
        charts["holdings"] = Chart(
            "Weights against risk shares",
            "A holding whose risk share is above its weight is riskier than the book as a whole.",
            bars(held.set_axis(["Weight", "Risk share"], axis=1)),
            {"xaxis": names_axis(len(held)), "yaxis": axis("Share of the book", ".0%")},
        )
    return charts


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


REPORT = Report(assess, "risk.xlsx", make_tables, make_brief, write_sheets, make_charts)
