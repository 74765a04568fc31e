"""What a history's recipe reads back."""

from pathlib import Path

import pandas as pd

from cvarport.market.transactions import transactions_table
from cvarport.reports.csv_table import write_csv
from cvarport.studies.history.study import RECORDS, History


def write_sources(study: History, folder: Path) -> dict[str, object]:
    saved: dict[str, object] = {} if study.holdings_after else {"folders": [RECORDS]}
    if study.statements:
        saved["holdings"] = "holdings.csv"
        holdings = pd.concat([statement.as_table() for statement in study.statements], ignore_index=True)
        write_csv(holdings, folder / "holdings.csv", study.prices.simulated)
    if study.transactions:
        saved["transactions"] = ["transactions.csv"]
        write_csv(transactions_table(study.transactions), folder / "transactions.csv", study.prices.simulated)
    return saved
