"""The sheets of ``backtest.xlsx``."""

from collections.abc import Callable

import pandas as pd

from cvarport.market.returns import DAYS_A_YEAR
from cvarport.reports.backtest.series import compared, daily_by_strategy, excess_breaches, with_titles
from cvarport.reports.brief import Brief
from cvarport.reports.columns import DECIMAL, ONE_PLACE, SHARE, Style
from cvarport.reports.excel.charts import Across, draw_lines
from cvarport.reports.excel.common import closing_sheets, models_sheet, summary_sheet
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.reports.titles import titled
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
    every_fifth = table.index[::-5]  # counted back, so that the last day is kept
    return table.loc[sorted({*every_fifth, *table.idxmin(), *table.idxmax()})].reset_index()


def write_sheets(workbook: Workbook, study: Backtest, brief: Brief) -> None:
    # These come first in the workbook, but their charts draw on the sheets that follow.
    summary = Page(workbook, "Summary", brief.title)
    models = Page(workbook, "Models", "The models")
    closing_sheets(workbook, study, brief)
    for name, (sheet, title, reading) in _TABLES.items():
        workbook.diagnostic(sheet, title, study.tables[name], reading, labels=2)
    shares = titled(study.tables["backtest_risk_shares"], workbook.titles)
    shares = shares.assign(strategy=shares["model"] + ": " + shares["portfolio"])
    wide = shares.pivot(index="ticker", columns="strategy", values="risk_share")[shares["strategy"].unique()]
    reading = "Each stock's part of the losses on the portfolio's worst days."
    workbook.diagnostic("Risk shares", "Realised risk shares", wide.reset_index(names="Ticker"), reading, grid=SHARE)

    def chart(name: str, table: pd.DataFrame, words: str, look: Style, axis: str) -> Callable[[Page], None]:
        """Write the chart's data on a sheet now, and return what draws it later."""
        table = with_titles(table.filter(compared(study)), study)
        placed = workbook.diagnostic(name, words, _thinned(table), _THINNED, grid=look).tables[0]
        across: Across = "years" if len(table) > 2 * DAYS_A_YEAR else "months"
        columns = ["date", *map(str, table)]
        return lambda page: draw_lines(page, placed, columns, across, (name, "", words), axis, start=table.index[0])

    wealth = chart("Wealth", daily_by_strategy(study, "wealth"), "Value of $1, after costs", DECIMAL, "0.0")
    drawdown = chart("Drawdown", -daily_by_strategy(study, "drawdown"), "Fall from the previous peak", SHARE, "0%")
    breaches = chart("Breaches", excess_breaches(study), "VaR breaches beyond those expected", ONE_PLACE, "0")
    summary_sheet(summary, brief, {"outcome": wealth, "stresses": drawdown}, most_pages=2)
    models_sheet(models, brief, {"forecasters": breaches})
