"""The record of everything that cleaning excluded, repaired or noticed."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import pandas as pd

Outcome = Literal["excluded", "return_dropped", "price_blanked", "adjusted", "kept"]
Code = Literal[
    "no_prices",
    "short_history",
    "few_changes",
    "not_trading",
    "thin",
    "pinned",
    "misdated",
    "doubtful_move",
    "less_traded",
    "outside",
    "earlier_end",
    "lone_fall",
    "doubtful_fall",
    "share_change",
    "possible_share_change",
]
ALL_STOCKS = "(all)"


class Finding(NamedTuple):
    """One thing that cleaning excluded, repaired or noticed.

    `finding` is for people, and `code` for the program.

    `move` is the price over the one before, where the finding is about a move. `otherwise` has the log returns, by
    date, that the opposite decision would have given; NaN is none.

    A ``doubtful_fall`` is found only in what a holder earned. It is counted as a loss there, and its `otherwise` is a
    return of zero, as a corporate action would have cost the holder nothing.
    """

    ticker: str
    date: pd.Timestamp
    finding: str
    action: Outcome
    code: Code | None = None
    move: float | None = None
    otherwise: tuple[tuple[pd.Timestamp, float], ...] = ()


def findings_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """The ``data_quality`` table: exclusions first, then by stock and date."""
    ordered = sorted(findings, key=lambda row: (row.action != "excluded", row.ticker, row.date))
    rows = [(row.ticker, row.date, row.finding, row.action) for row in ordered]
    return pd.DataFrame(rows, columns=["ticker", "date", "finding", "action"]).astype({"date": "datetime64[s]"})
