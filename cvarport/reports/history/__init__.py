"""The history's tables, words, sheets and charts, and the inputs that its recipe reads back."""

from pathlib import Path

import pandas as pd

from cvarport.market.transactions import transactions_table
from cvarport.reports.csv_table import write_csv
from cvarport.reports.history.charts import make_charts
from cvarport.reports.history.sheets import write_sheets
from cvarport.reports.history.tables import make_tables
from cvarport.reports.history.words import make_brief
from cvarport.reports.registry import Report
from cvarport.studies.history.study import RECORDS, History, history


def write_sources(study: History, folder: Path) -> dict[str, object]:
    """Save the holdings and transactions in `folder`, and return the recipe's settings that name them."""
    saved: dict[str, object] = {}
    if not study.holdings_after:
        saved["folders"] = [RECORDS]
    if study.statements:
        saved["holdings"] = "holdings.csv"
        holdings = pd.concat([statement.as_table() for statement in study.statements], ignore_index=True)
        write_csv(holdings, folder / "holdings.csv", study.prices.simulated)
    if study.transactions:
        saved["transactions"] = ["transactions.csv"]
        write_csv(transactions_table(study.transactions), folder / "transactions.csv", study.prices.simulated)
    return saved


REPORT = Report(history, "history.xlsx", make_tables, make_brief, write_sheets, make_charts, write_sources)
