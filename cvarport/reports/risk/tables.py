"""The held book's tables."""

import numpy as np
import pandas as pd

from cvarport.reports.book.tables import book_tables, groups_table, limits_table
from cvarport.reports.tables import stacked
from cvarport.studies.assessment.study import Assessment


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
