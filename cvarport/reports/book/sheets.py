"""The sheets that ``risk`` and ``run`` share."""

import pandas as pd

from cvarport.reports.book.charts import past_year
from cvarport.reports.book.options import option_drawings
from cvarport.reports.brief import Brief
from cvarport.reports.excel.common import Charts, summary_sheet
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.studies.assessment.book_study import BookStudy

# The answer with its pictures, and two of tables. A study with no book has one more, for its models,
# as has a book with options.
SUMMARY_PAGES = 3
# By a table's name: its sheet's name, its title and how to read it.
_SHEETS = {
    "limits": ("Limits", "Every limit", "Headroom is how far the level is inside its bound; below zero is a breach."),
    "liquidity": ("Liquidity", "What could be sold", "At a fifth of each stock's daily turnover, with its impact."),
    "groups": ("Groups", "By group", ""),
    "currencies": ("Currencies", "By currency", "By the currency that each holding is priced in."),
    "exposures": (
        "Exposures",
        "Betas to the drivers",
        "With 95% intervals. Each book's shares of the risk sum to one.",
    ),
    "stress_shock": (
        "Shocks",
        "Shocks, carried to the portfolio",
        "The day's loss if this move happens and the other stocks follow.",
    ),
    "stress_stocks": ("Shocks by stock", "Each holding under each shock", "The loss is a share of the whole value."),
    "stress_periods": (
        "Replays",
        "Past periods replayed",
        "The loss is at the worst point, with today's weights restored each month.",
    ),
    "replay_repairs": ("Replay repairs", "Earlier returns that cleaning changed", "Only the replays use these."),
    "stress_history": (
        "Worst periods",
        "The worst days and months",
        "Today's weights, restored daily. A month is any run of 21 trading days.",
    ),
    "profit": ("Profit", "The profit or loss since the earlier study", "Money in or out is no part of it."),
    "profit_by_stock": ("Profit by stock", "The profit or loss, by stock", "The cash pays for the earlier orders."),
    "changes_by_stock": ("Changes", "The change in CVaR, by stock and cause", "As shares of the book's value."),
    "losses_since": ("Losses since", "The earlier forecast against the losses since", "The earlier book, untraded."),
}


def book_sheets(workbook: Workbook, study: BookStudy, labels: int) -> None:
    """Add a hidden sheet for each of a book's tables that has rows, with `labels` columns frozen."""
    for name, (sheet, title, reading) in _SHEETS.items():
        table = study.tables.get(name, pd.DataFrame())
        has_one_currency = name == "currencies" and len(table) > 0 and table["currency"].nunique() == 1
        if len(table) and not has_one_currency:
            workbook.diagnostic(sheet, title, table.drop(columns="measure", errors="ignore"), reading, labels=labels)


def book_summary(page: Page, study: BookStudy, brief: Brief, charts: Charts, subject: str) -> None:
    """Fill the summary sheet. `subject` names the book whose past year is drawn, beside the other `charts`."""
    book_charts: Charts = {"standing": past_year(study, subject).draw, **option_drawings(study)}
    pages = SUMMARY_PAGES
    if study.valuation is None:
        pages += 1
    if "options" in book_charts:
        pages += 1
    summary_sheet(page, brief, charts | book_charts, pages)
