"""The ``--actions`` file."""

import math
import re
from pathlib import Path
from typing import Literal

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.actions import Action
from cvarport.market.files.dates import read_dates
from cvarport.market.files.numbers import read_number
from cvarport.market.files.records import read_records
from cvarport.market.settings import DateOrder


def read_actions(path: Path, date_order: DateOrder | None = None) -> tuple[Action, ...]:
    records = read_records(path, ("ticker", "date", "ratio"), ("note",))
    rows = records.rows
    days = read_dates([row["date"] for row in rows], date_order, lambda number: rows[number]["place"])
    actions: dict[tuple[str, pd.Timestamp], Action] = {}
    for row, day in zip(rows, days, strict=True):
        action = Action(row["ticker"], pd.Timestamp(day), _ruling(row, records.decimal), row["note"])
        if actions.setdefault((action.ticker, action.date), action).ratio != action.ratio:
            raise DataError(f"{row['place']}: {action.ticker} already has a different action on {day}.")
    return tuple(actions.values())


def _ruling(row: dict[str, str], decimal: str) -> float | Literal["keep", "drop"]:
    text = row["ratio"].lower()
    if text in ("keep", "drop"):
        return "keep" if text == "keep" else "drop"
    parts = [read_number(part, decimal) or math.nan for part in re.split(r"[:/]|-?for-?", text)]
    if len(parts) > 2 or not all(part > 0 for part in parts):
        raise DataError(
            f"{row['place']}: {row['ratio']!r} is not a ratio. Write new shares per old share (10, 0.1 or 1:10), "
            "keep or drop."
        )
    return parts[0] / parts[1] if len(parts) == 2 else parts[0]
