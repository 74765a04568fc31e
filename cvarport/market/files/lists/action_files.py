"""The ``--actions`` file."""

import math
import re
from pathlib import Path

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.actions import RENAMED, Action
from cvarport.market.files.cells.dates import read_dates
from cvarport.market.files.cells.numbers import read_number
from cvarport.market.files.lists.records import read_records
from cvarport.market.settings import DateOrder
from cvarport.market.tickers import normalise_ticker

_RENAME = re.compile(r"renamed?(?:\s+to)?\s+(?!to$)(\S.*)")


def read_actions(path: Path, date_order: DateOrder | None = None) -> tuple[Action, ...]:
    """The user's corporate actions and rulings on price moves, from columns of ticker, date and ratio."""
    records = read_records(path, ("ticker", "date", "ratio"), ("note",))
    rows = records.rows
    days = read_dates([row["date"] for row in rows], date_order, lambda number: rows[number]["place"])
    actions: dict[tuple[str, pd.Timestamp, bool], Action] = {}
    for row, day in zip(rows, days, strict=True):
        action = Action(row["ticker"], pd.Timestamp(day), _ruling(row, records.decimal), row["note"])
        if actions.setdefault(action.subject, action).ratio != action.ratio:
            raise DataError(f"{row['place']}: {action.ticker} already has a different action on {day}.")
    return tuple(actions.values())


def _ruling(row: dict[str, str], decimal: str) -> float | str:
    """What a row's ratio says: new shares per old share, ``keep``, ``drop``, or a change of code."""
    text = row["ratio"].lower()
    if text in ("keep", "drop"):
        return text
    rename = _RENAME.fullmatch(text)
    if rename:
        code = normalise_ticker(rename[1])
        if code == row["ticker"] or len(code.split()) > 1:
            raise DataError(f"{row['place']}: {row['ratio']!r} does not give a new code. Write it like renamed NEW.")
        return RENAMED + code
    parts = [read_number(part, decimal) or math.nan for part in re.split(r"[:/]|-?for-?", text)]
    if len(parts) > 2 or not all(part > 0 for part in parts):
        raise DataError(
            f"{row['place']}: {row['ratio']!r} is not a ratio. Write new shares per old share (10, 0.1 or 1:10), "
            "keep, drop, or renamed and the new code."
        )
    return parts[0] / parts[1] if len(parts) == 2 else parts[0]
