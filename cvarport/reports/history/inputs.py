"""What a history's recipe reads back."""

from pathlib import Path

import pandas as pd

from cvarport.reports.csv_table import write_csv
from cvarport.studies.history.study import RECORDS, History


def write_sources(study: History, folder: Path) -> dict[str, object]:
    if not study.statements:
        return {"folders": [RECORDS]}
    holdings = pd.concat([statement.as_table() for statement in study.statements], ignore_index=True)
    write_csv(holdings, folder / "holdings.csv", study.prices.simulated)
    return {"holdings": "holdings.csv"}
