"""The sheets of ``backtest.xlsx``."""

from functools import partial

import pandas as pd

from cvarport.reports.backtest.charts import breaches_picture, drawdown_picture, wealth_picture
from cvarport.reports.brief import Brief
from cvarport.reports.columns import SHARE
from cvarport.reports.excel.common import Charts, closing_sheets, models_sheet, summary_sheet
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.reports.titles import titled
from cvarport.studies.backtest.study import Backtest

# Each hidden sheet's name, title and reading, by its table.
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


def write_sheets(workbook: Workbook, study: Backtest, brief: Brief) -> None:
    """Fill the workbook of ``backtest``."""
    # These come first in the workbook, but are filled last, as their charts add hidden sheets.
    summary = Page(workbook, "Summary", brief.title)
    models = Page(workbook, "Models", "The models")
    closing_sheets(workbook, study, brief)
    for name, (sheet, title, reading) in _TABLES.items():
        workbook.diagnostic(sheet, title, study.tables[name], reading, labels=2)
    shares = _by_strategy(titled(study.tables["backtest_risk_shares"], workbook.titles))
    reading = "Each stock's part of the losses on the portfolio's worst days."
    workbook.diagnostic("Risk shares", "Realised risk shares", shares, reading, grid=SHARE)
    charts: Charts = {
        "outcome": partial(wealth_picture(study).draw, study=study),
        "stresses": partial(drawdown_picture(study).draw, study=study),
        "forecasters": partial(breaches_picture(study).draw, study=study),
    }
    summary_sheet(summary, brief, charts, most_pages=2)
    models_sheet(models, brief, charts)


def _by_strategy(shares: pd.DataFrame) -> pd.DataFrame:
    """The risk shares with stocks down and strategies across."""
    shares = shares.assign(strategy=shares["model"] + ": " + shares["portfolio"])
    wide = shares.pivot(index="ticker", columns="strategy", values="risk_share")
    return wide.reindex(columns=shares["strategy"].unique()).reset_index(names="Ticker")
