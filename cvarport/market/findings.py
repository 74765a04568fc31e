"""The record of everything that cleaning excluded, repaired or noticed."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import pandas as pd

Outcome = Literal["excluded", "return_dropped", "price_blanked", "adjusted", "kept"]
Exclusion = Literal["no_prices", "short_history", "few_changes", "not_trading", "thin", "doubtful_move", "less_traded"]
ALL_STOCKS = "(all)"


class Finding(NamedTuple):
    ticker: str
    date: pd.Timestamp
    finding: str
    action: Outcome
    exclusion: Exclusion | None = None


def findings_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """The ``data_quality`` table: exclusions first, then by stock and date."""
    rows = sorted(findings, key=lambda row: (row.action != "excluded", row.ticker, row.date))
    return pd.DataFrame(rows, columns=list(Finding._fields)).drop(columns="exclusion").astype({"date": "datetime64[s]"})
