"""A study's answer in words and a few tables. The console, the first sheet and the page all show this."""

from dataclasses import dataclass, field

import pandas as pd

from cvarport.market.currencies import HOME
from cvarport.market.findings import ALL_STOCKS
from cvarport.market.prices import Prices

SIMULATED = "SIMULATED DATA: these companies and prices are fictional. Do not invest on them."
_OUTCOMES = {
    "return_dropped": "returns left out",
    "price_blanked": "bad or stale prices blanked",
    "adjusted": "returns corrected",
    "kept": "large moves or gaps kept",
}


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    table: pd.DataFrame
    reading: str = ""
    ends_in_prose: bool = False


@dataclass(frozen=True, eq=False)
class Brief:
    """`alarm`, `notices` and `answer` come first; `cautions` must not be missed; `basis` is what it all rests on.

    `terms` explain the words used, for readers of the workbook and the page.
    """

    title: str
    answer: list[str]
    cautions: list[str] = field(default_factory=list)
    sections: dict[str, Section] = field(default_factory=dict)
    basis: list[str] = field(default_factory=list)
    terms: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    alarm: str = ""


def data_basis(prices: Prices, dates: pd.DatetimeIndex, findings: pd.DataFrame) -> list[str]:
    counts = findings["action"].value_counts()
    repairs = "; ".join(f"{words}: {counts[action]}" for action, words in _OUTCOMES.items() if action in counts)
    return [
        f"Prices from {prices.source}, {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d} ({len(dates):,} trading days), "
        + ("with volumes." if prices.volume is not None else "without volumes, so a repeated price counts as no trade.")
        + ("" if prices.adjusted or prices.simulated else " Unless they are adjusted, returns omit dividends."),
        f"Cleaning found {repairs}. The data quality table lists each." if repairs else "Cleaning repaired nothing.",
        *[f"Prices and amounts are in {prices.currency}."] * (prices.currency not in (None, HOME)),
        *prices.notes,
    ]


def excluded_section(findings: pd.DataFrame) -> dict[str, Section]:
    excluded = findings[(findings["action"] == "excluded") & (findings["ticker"] != ALL_STOCKS)]
    table = excluded[["ticker", "finding"]].rename(columns={"finding": "reason"})
    return {"excluded": Section(f"Excluded stocks ({len(table)})", table, ends_in_prose=True)} if len(table) else {}


def with_names(table: pd.DataFrame, prices: Prices) -> pd.DataFrame:
    """Put the company and its group, where the universe gives them, after the ticker."""
    table = table.copy()
    for column, labels in (("group", prices.groups), ("name", prices.names)):
        if labels:
            table.insert(
                list(table.columns).index("ticker") + 1, column, [labels.get(key, "") for key in table["ticker"]]
            )
    return table
