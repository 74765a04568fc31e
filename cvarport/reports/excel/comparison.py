"""The sheets of ``comparison.xlsx``."""

import pandas as pd

from cvarport.dependence.registry import MODELS
from cvarport.reports.brief import Brief
from cvarport.reports.columns import SCIENTIFIC, SHARE
from cvarport.reports.excel.book import Book, Page
from cvarport.reports.excel.common import closing_sheets, summary_sheet
from cvarport.studies.compare import Comparison

# Wider matrices are no use to a reader and slow to open; the CSV tables have them.
MAX_MATRIX = 150


def write_comparison(book: Book, study: Comparison, brief: Brief) -> None:
    tables = study.tables
    summary_sheet(
        Page(book, "Summary", brief.title),
        brief,
        {
            "models": lambda page, placed: page.chart(
                "column",
                placed,
                "model",
                ["cvar", "model_cvar"],
                ("CVaR of each model's portfolio", "", "Share of value"),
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
    )
    reading = "All three portfolios of every model. CVaR and VaR are losses as a share of the portfolio's value."
    book.table_sheet("Comparison", "Models and portfolios", tables["comparison"], reading, labels=2)
    reading = (
        "As in Table 1 of Arreola Hernandez et al. (2013). rc: risk shares at equal weights. mrpw: weights of the "
        "least-CVaR portfolio. maxrcd: weights with the least largest CVaR contribution."
    )
    book.table_sheet("Table 1", "Risk shares and weights", _table_one(study), reading, labels=2, grid=SHARE)
    reading = "ARMA(1,1)-GARCH(1,1)-t on daily log returns. A p-value below 0.05 means that the filter left a pattern."
    book.table_sheet("Margins", "Each stock's filter", tables["margins"], reading)
    reading = "Ten distributions fitted to each stock's residuals. The lowest BIC is chosen."
    book.table_sheet("Margin fits", "The ten fits", tables["margin_fits"], reading, labels=2)
    _dependence_sheets(book, study)
    closing_sheets(book, study)


def _table_one(study: Comparison) -> pd.DataFrame:
    rows = {}
    for model, run in study.runs.items():
        if not run.error:
            rows[model, "rc"] = run.portfolios["equal_weight"].risk_shares
            rows[model, "mrpw"] = run.portfolios["min_cvar"].weights
            rows[model, "maxrcd"] = run.portfolios["min_concentration"].weights
    return pd.DataFrame(rows).T.reset_index(names=["Model", "Row"])


def _dependence_sheets(book: Book, study: Comparison) -> None:
    narrow = len(study.margins.tickers) <= MAX_MATRIX
    reading = (
        ""
        if narrow
        else f"With over {MAX_MATRIX} stocks, the covariances and deeper vine trees are in the CSV tables only."
    )
    book.table_sheet("Dependence", "What each model fitted", study.tables["dependence"], reading)
    if (edges := study.tables.get("vine_edges")) is not None:
        reading = "Each tree links stocks given the roots of the trees before it."
        book.table_sheet("Vine", "The vine's trees", edges if narrow else edges[edges["tree"] == 1], reading)
    for model in study.runs:
        if narrow and (matrix := study.tables.get(f"covariance_{model}")) is not None:
            table, reading = matrix.reset_index(names="Ticker"), "Of one-day log returns, as fractions."
            page = book.table_sheet(f"Cov {model}", f"Covariance: {MODELS[model]}", table, reading, grid=SCIENTIFIC)
            page.shade(page.tables[0], 1)
