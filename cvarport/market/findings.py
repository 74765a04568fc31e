"""The record of everything that cleaning excluded, repaired or noticed."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import pandas as pd

Outcome = Literal["excluded", "return_dropped", "price_blanked", "adjusted", "kept"]
ALL_STOCKS = "(all)"


class Finding(NamedTuple):
    ticker: str
    date: pd.Timestamp
    finding: str
    action: Outcome


def findings_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """The ``data_quality`` table: exclusions first, then by stock and date."""
    rows = sorted(findings, key=lambda row: (row.action != "excluded", row.ticker, row.date))
    return pd.DataFrame(rows, columns=Finding._fields).astype({"date": "datetime64[s]"})
