"""The sheets of ``comparison.xlsx``."""

import pandas as pd

from cvarport.market.currencies import HOME
from cvarport.reports.brief import Brief
from cvarport.reports.columns import SCIENTIFIC, SHARE
from cvarport.reports.excel.common import closing_sheets, summary_sheet
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.reports.exposure_charts import HistorySheet, exposure_sheets
from cvarport.studies.comparison.study import Comparison

# Wider matrices are no use to a reader and slow to open; the CSV tables have them.
MAX_MATRIX = 150


def write_sheets(workbook: Workbook, study: Comparison, brief: Brief) -> None:
    tables = study.tables
    # The summary comes first in the workbook, but its opening chart draws on a sheet that follows it.
    summary = Page(workbook, "Summary", brief.title)
    reading = "All the portfolios of every model. CVaR and VaR are losses as a share of the portfolio's value."
    workbook.table_sheet(
        "Comparison", "Models and portfolios", _with_short_notes(tables["comparison"]), reading, labels=2
    )
    reading = (
        "As in Table 1 of Arreola Hernandez et al. (2013). rc: risk shares at equal weights. mrpw: weights of the "
        "least-CVaR portfolio. maxrcd: weights with the least largest CVaR contribution."
    )
    workbook.table_sheet("Table 1", "Risk shares and weights", _table_one(study), reading, labels=2, grid=SHARE)
    _decision_sheets(workbook, study)
    reading = "ARMA(1,1)-GARCH(1,1)-t on daily log returns. A p-value below 0.05 means that the filter left a pattern."
    workbook.table_sheet("Margins", "Each stock's filter", tables["margins"], reading)
    reading = "Ten distributions fitted to each stock's residuals. The lowest BIC is chosen."
    workbook.table_sheet("Margin fits", "The ten fits", tables["margin_fits"], reading, labels=2)
    _dependence_sheets(workbook, study)
    closing_sheets(workbook, study)
    summary_sheet(
        summary,
        brief,
        {
            "models": lambda page, placed: page.chart(
                "column",
                placed,
                "model",
                ["cvar", "model_cvar"],
                ("CVaR of each model's portfolio", "", "Share of value"),
                from_zero=True,
            ),
            "portfolio": lambda page, placed: page.chart(
                "column",
                placed,
                "ticker",
                ["weight", "risk_share"],
                ("Weight and risk share", "", "Share of portfolio"),
                "0%",
            ),
        },
        opening=HistorySheet(workbook, tables["risk_history"]).draw,
    )


def _with_short_notes(table: pd.DataFrame) -> pd.DataFrame:
    """Equal weights are a reference, and are not meant to meet the limits."""
    table = table.assign(note=table["note"].where(table["portfolio"] != "equal_weight", ""))
    return table if table["note"].str.len().any() else table.drop(columns="note")


def _decision_sheets(workbook: Workbook, study: Comparison) -> None:
    tables = study.tables
    if "trades" in tables:
        page = Page(workbook, "Trades", f"Orders for the {study.trade_model} portfolio")
        page.note(
            f"Whole shares at the last close, in {study.prices.currency or HOME}. Negative is a sale; sell first."
        )
        page.sheet.freeze_panes(page.table(tables["trades"]).header + 1, 1)
        if len(tables["trade_limits"]):
            page.subtitle("Limits exceeded after rounding to whole shares")
            page.table(tables["trade_limits"])
        page.finish()
        reading = "Now, at the model's target, and after the orders. Risk shares are the model's own."
        workbook.table_sheet("Before and after", "Your portfolio", tables["trade_weights"], reading)
    if "frontier" in tables:
        page = Page(workbook, "Frontier", f"What the cap costs ({study.headline})")
        page.note("The least CVaR at each cap, from equal risk to the point where the cap no longer binds.")
        if study.settings.risk in ("fitted", "student-t"):
            page.note("The tail is fitted to each portfolio afresh, so very small steps, up or down, are noise.")
        placed = page.table(tables["frontier"])
        page.chart(
            "scatter",
            placed,
            "cap",
            ["model_cvar", "cvar"],
            ("CVaR against the cap", "Risk-share cap", "CVaR"),
            "0.00%",
        )
        page.finish(least_width=125)
    exposure_sheets(workbook, study, labels=2)


def _table_one(study: Comparison) -> pd.DataFrame:
    rows = {}
    for model, run in study.runs.items():
        if not run.error:
            rows[model, "rc"] = run.portfolios["equal_weight"].risk_shares
            rows[model, "mrpw"] = run.portfolios["min_cvar"].weights
            rows[model, "maxrcd"] = run.portfolios["min_concentration"].weights
    return pd.DataFrame(rows).T.reset_index(names=["Model", "Row"])


def _dependence_sheets(workbook: Workbook, study: Comparison) -> None:
    narrow = len(study.margins.tickers) <= MAX_MATRIX
    reading = (
        ""
        if narrow
        else f"With over {MAX_MATRIX} stocks, the covariances and deeper vine trees are in the CSV tables only."
    )
    workbook.table_sheet("Dependence", "What each model fitted", study.tables["dependence"], reading)
    if (edges := study.tables.get("vine_edges")) is not None:
        reading = "Each tree links stocks given the roots of the trees before it."
        workbook.table_sheet("Vine", "The vine's trees", edges if narrow else edges[edges["tree"] == 1], reading)
    for model in study.runs:
        if narrow and (matrix := study.tables.get(f"covariance_{model}")) is not None:
            table, reading = matrix.reset_index(names="Ticker"), "Of one-day log returns, as fractions."
            page = workbook.table_sheet(
                f"Cov {model}", f"Covariance: {study.settings.titles[model]}", table, reading, grid=SCIENTIFIC
            )
            page.shade(page.tables[0], 1)
