"""The sheets of ``backtest.xlsx``."""

import pandas as pd

from cvarport.reports.backtest.words import daily_by_strategy, excess_breaches
from cvarport.reports.brief import Brief
from cvarport.reports.columns import DECIMAL, ONE_PLACE, SHARE
from cvarport.reports.excel.common import closing_sheets, summary_sheet
from cvarport.reports.excel.workbook import Page, Placed, Workbook
from cvarport.studies.backtest.study import Backtest

_TABLES = {
    "backtest": (
        "Results",
        "Every model and portfolio",
        "A p-value below 0.05 rejects the yardstick's forecast of that portfolio.",
    ),
    "cvar_differences": (
        "Differences",
        "Differences in realised CVaR",
        "The first strategy's less the second's, with a 95% interval. Distinguishable allows for the number of pairs.",
    ),
    "model_confidence_set": (
        "Forecasts",
        "Each model's own forecast of the equal-weight portfolio",
        "A lower Fissler-Ziegel loss is better. The set holds the best forecaster with 95% confidence.",
    ),
    "forecast_scores": (
        "Forecasters",
        "Our forecast beside arch's and historical simulation",
        "A lower Fissler-Ziegel loss is better. The interval is for the loss less arch's, at 95%.",
    ),
    "backtest_years": (
        "By year",
        "Results by calendar year",
        "The first and last years may be partial. One too short for a CVaR has none.",
    ),
    "backtest_events": ("Events", "Failed refits, suspensions and delistings", ""),
}


_THINNED = "About every fifth day, with each strategy's highest and lowest. The backtest_daily table has every day."


def _thinned(table: pd.DataFrame) -> pd.DataFrame:
    """A chart cannot show more, and writing every day would take longer than scoring them."""
    return table.loc[sorted({*table.index[::-5], *table.idxmin(), *table.idxmax()})].reset_index()


def write_sheets(workbook: Workbook, study: Backtest, brief: Brief) -> None:
    paths = {
        "Wealth": (daily_by_strategy(study, "wealth"), "Value of $1, after costs", DECIMAL, "0.0"),
        "Drawdown": (-daily_by_strategy(study, "drawdown"), "Fall from the previous peak", SHARE, "0%"),
        "Breaches": (excess_breaches(study), "VaR breaches beyond those expected", ONE_PLACE, "0"),
    }
    # The summary comes first in the workbook, but its charts draw on the sheets that follow it.
    summary = Page(workbook, "Summary", brief.title)
    for name, (sheet, title, reading) in _TABLES.items():
        workbook.table_sheet(sheet, title, study.tables[name], reading, labels=2)
    shares = study.tables["backtest_risk_shares"]
    shares = shares.assign(strategy=shares["model"] + " " + shares["portfolio"])
    wide = shares.pivot(index="ticker", columns="strategy", values="risk_share")[shares["strategy"].unique()]
    reading = "Each stock's part of the losses on the portfolio's worst days."
    workbook.table_sheet("Risk shares", "Realised risk shares", wide.reset_index(names="Ticker"), reading, grid=SHARE)
    data = {
        name: workbook.table_sheet(name, words, _thinned(table), _THINNED, grid=look).tables[0]
        for name, (table, words, look, _) in paths.items()
    }

    def charts(page: Page, _: Placed) -> None:
        for name, (table, words, _look, axis) in paths.items():
            page.chart("line", data[name], "date", list(table.columns), (name, "", words), axis)

    summary_sheet(summary, brief, {"results": charts})
    closing_sheets(workbook, study)
