"""A study's answer in words and a few tables. The console, the first sheet and the page all show this."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from cvarport.market.currencies import HOME
from cvarport.market.findings import ALL_STOCKS
from cvarport.market.instruments import NO_GROUP
from cvarport.market.prices import Prices
from cvarport.market.tickers import name_some
from cvarport.reports.columns import Style

SIMULATED = "SIMULATED DATA: these companies and prices are fictional. Do not invest on them."
# What cleaning did, by its action: the words for one case, and for several.
_OUTCOMES = {
    "return_dropped": ("left out one return", "left out {:,} returns"),
    "price_blanked": ("blanked one bad price or stale run", "blanked {:,} bad prices or stale runs"),
    "adjusted": ("corrected one return", "corrected {:,} returns"),
    "kept": ("kept one large move or gap", "kept {:,} large moves or gaps"),
}
# In reading order. The decision is the first two pages; diagnostics are folded away, and are not printed.
Part = Literal["decision", "models", "details", "diagnostics"]
# A row of headings over a table's own, each with how many columns it spans.
Band = list[tuple[str, int]]
# How many cautions about the data, and how many groups, the first pages show. The details have the rest.
MOST_DOUBTS = 4
MOST_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Section:
    """One titled part of a brief: `lines` of prose and `cautions`, then a table with its `reading`.

    Attributes
    ----------
    advice : which options to use next. It is for the analyst, so only the console shows it.
    most_rows : how many rows, and how many cautions, the first pages have room for.
    sheet : the workbook's sheet that has all the rows, if one does.
    grid : one style for all the numbers, under headings that stand as they are.
    bands : from the top down. A table with any is too wide for the console.
    """

    title: str
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    reading: str = ""
    ends_in_prose: bool = False
    lines: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    part: Part = "decision"
    most_rows: int | None = None
    sheet: str = ""
    grid: Style | None = None
    bands: list[Band] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)

    @property
    def rows_over(self) -> int:
        """How many rows, or cautions, do not fit on the first pages."""
        if self.most_rows is None:
            return 0
        return max(0, len(self.table) - self.most_rows, len(self.cautions) - self.most_rows)

    def cut_short(self, where: str) -> "Section":
        """The section as the first pages show it, saying `where` the other rows are."""
        if not self.rows_over:
            return self
        verb = "is" if self.rows_over == 1 else "are"
        reading = f"{self.reading} {self.rows_over:,} more {verb} {where}.".strip()
        return replace(
            self, table=self.table.iloc[: self.most_rows], cautions=self.cautions[: self.most_rows], reading=reading
        )

    def in_full(self) -> "Section":
        """The whole of a section that was cut short, for the details."""
        return replace(self, title=f"{self.title}, in full", lines=[], part="details", most_rows=None)


@dataclass(frozen=True, eq=False)
class Glance:
    """The decision on one screen of `most_lines`, which opens with `facts` and ends with the `verdict`.

    Attributes
    ----------
    main : the one table, and `rest` says where to find any rows that do not fit.
    context : what to add if there is room, the most useful first.
    short_alarm : in place of an alarm that would crowd out the rest.
    """

    most_lines: int
    facts: list[str]
    main: Section
    rest: str
    verdict: list[str]
    context: list[str] = field(default_factory=list)
    short_alarm: str = ""


@dataclass(frozen=True, eq=False)
class Brief:
    """All that a study says, in the order that it is read.

    `alarm`, `notices` and `answer` come first; `cautions` must not be missed; `basis` is what it all rests on.

    `terms` explain the words used, for readers of the workbook and the page. `figures` stand above the answer, each
    under its label. `advice` names options, so only the console shows it. Without ``--full`` the console shows the
    `glance`; or if there is none, the answer, and the first pages if it `prints_sections`.
    """

    title: str
    answer: list[str]
    cautions: list[str] = field(default_factory=list)
    sections: dict[str, Section] = field(default_factory=dict)
    basis: list[str] = field(default_factory=list)
    terms: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    alarm: str = ""
    figures: dict[str, str] = field(default_factory=dict)
    prints_sections: bool = True
    advice: list[str] = field(default_factory=list)
    glance: Glance | None = None

    def part(self, part: Part, in_workbook: bool = False) -> dict[str, Section]:
        """The sections of one part of the report, by key.

        A section that outgrows the first pages is cut short there, and given whole among the details.
        """
        sections = {}
        for key, section in self.sections.items():
            has_sheet = in_workbook and section.sheet
            if section.part == part:
                sheet = section.sheet or "Details"
                where = f"on the {sheet} sheet" if in_workbook else "among the details"
                sections[key] = section.cut_short(where)
            elif part == "details" and section.rows_over and not has_sheet:
                sections[f"all_{key}"] = section.in_full()
        return sections


def data_basis(prices: Prices, dates: pd.DatetimeIndex) -> list[str]:
    """Sentences on the prices that a study rests on: their source, dates and currencies."""
    source = f"Prices from {prices.source}, {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d} ({len(dates):,} trading days), "
    if prices.volume is None:
        source += "without volumes, so a repeated price counts as no trade."
    else:
        source += "with volumes."
    if not prices.adjusted and not prices.simulated and prices.traded is None:
        source += " Unless they are adjusted, returns omit dividends."
    lines = [source]
    if prices.currency not in (None, HOME):
        subject = "Amounts" if prices.currencies else "Prices and amounts"
        lines.append(f"{subject} are in {prices.currency}.")
    foreign = sorted({prices.currencies[ticker] for ticker in prices.tickers if ticker in prices.currencies})
    if foreign:
        rates = ", ".join(f"{currency} {prices.rate_on(currency, dates[-1]):.4f}" for currency in foreign)
        lines.append(f"Foreign prices are converted at each day's rate. The last, in {prices.currency}: {rates}.")
    return [*lines, *prices.notes]


def _excluded(findings: pd.DataFrame) -> pd.DataFrame:
    return findings[(findings["action"] == "excluded") & (findings["ticker"] != ALL_STOCKS)]


def excluded_in_brief(findings: pd.DataFrame) -> list[str]:
    """One sentence that names the stocks that are not eligible, if there are any."""
    tickers = _excluded(findings)["ticker"]
    if tickers.empty:
        return []
    return [f"Not eligible (see the data quality table): {name_some(tickers, 5)}."]


def excluded_section(findings: pd.DataFrame) -> dict[str, Section]:
    """The table of excluded stocks with their reasons, if there are any."""
    table = _excluded(findings)[["ticker", "finding"]].rename(columns={"finding": "reason"})
    if table.empty:
        return {}
    return {"excluded": Section(f"Excluded stocks ({len(table)})", table, ends_in_prose=True, part="details")}


def doubts_section(cautions: list[str], findings: pd.DataFrame) -> dict[str, Section]:
    """The section on the data's quality: what cleaning repaired and excluded, and these `cautions`."""
    excluded = _excluded(findings)["ticker"]
    lines = [_repairs(findings)]
    if len(excluded):
        lines.append(f"Not eligible, with the reasons in the data quality table: {name_some(excluded, 15)}.")
    return {"doubts": Section("What is doubtful in the data", lines=lines, cautions=cautions, most_rows=MOST_DOUBTS)}


def _repairs(findings: pd.DataFrame) -> str:
    counts = findings["action"].value_counts()
    done = []
    for action, (one, several) in _OUTCOMES.items():
        if action in counts:
            done.append(several.format(counts[action]) if counts[action] > 1 else one)
    if not done:
        return "Cleaning repaired nothing."
    return f"Cleaning {', '.join(done)}. The data quality table lists each."


def groups_of(tickers: Iterable[str], prices: Prices) -> "pd.Series[str]":
    """Each stock's group, by ticker."""
    return pd.Series({ticker: prices.groups.get(ticker, NO_GROUP) for ticker in tickers})


def with_names(table: pd.DataFrame, prices: Prices) -> pd.DataFrame:
    """Put the company and its group, where the universe gives them, after the ticker."""
    table = table.copy()
    for column, labels in (("group", prices.groups), ("name", prices.names)):
        if labels:
            place = list(table.columns).index("ticker") + 1
            table.insert(place, column, [labels.get(ticker, "") for ticker in table["ticker"]])
    return table
