"""What a history's recipe reads back."""

from pathlib import Path

import pandas as pd

from cvarport.reports.csv_table import write_csv
from cvarport.reports.saved_inputs import write_study_inputs
from cvarport.studies.history.study import RECORDS, History


def write_sources(study: History, folder: Path) -> dict[str, object]:
    if not study.statements:
        return {"folders": [RECORDS]}
    holdings = pd.concat([statement.as_table() for statement in study.statements], ignore_index=True)
    write_csv(holdings, folder / "holdings.csv", study.prices.simulated)
    return write_study_inputs(study, folder) | {"holdings": "holdings.csv"}
