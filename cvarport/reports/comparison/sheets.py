"""The sheets of ``comparison.xlsx``."""

from functools import partial

import pandas as pd

from cvarport.reports.book.sheets import book_sheets, book_summary
from cvarport.reports.book.what_if import what_if_sheets
from cvarport.reports.brief import Brief
from cvarport.reports.columns import SCIENTIFIC
from cvarport.reports.comparison.frontiers import frontier_sheet
from cvarport.reports.comparison.pictures import make_pictures, pictures_follow
from cvarport.reports.comparison.range_charts import RangePicture
from cvarport.reports.comparison.trade_words import in_which_currency
from cvarport.reports.comparison.words import subject_of
from cvarport.reports.excel.common import PAGE_WIDTH, Charts, closing_sheets, models_sheet
from cvarport.reports.excel.pictures import draw_pictures
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.studies.comparison.study import Comparison

# Wider matrices are judged to be no use to a reader and slow to open; the CSV tables have them.
MAX_MATRIX = 100


def write_sheets(workbook: Workbook, study: Comparison, brief: Brief) -> None:
    """Fill the workbook of ``run``."""
    tables = study.tables
    # The summary comes first in the workbook, but its charts draw on sheets that follow it.
    summary = Page(workbook, "Summary", brief.title)
    if "trades" in tables:
        _trade_sheets(workbook, study)
    charts: Charts = {pictures_follow(study): partial(draw_pictures, pictures=make_pictures(study))}
    if study.ranges:
        ranges = RangePicture.of(study, study.ranges)
        charts[ranges.after] = ranges.draw
    models = Page(workbook, "Models", "The models")
    one = brief.sections["table_one"]
    workbook.table_sheet(one.sheet, one.title, one.table, one.reading, grid=one.grid, bands=one.bands)
    what_if = Page(workbook, "What if", "What if")
    if "views" in tables:
        title = "Expected returns a year, before and after your views"
        workbook.table_sheet("Views", title, tables["views"]).print_upright()
    if "frontier" in tables:
        frontier_sheet(workbook, study)
    closing_sheets(workbook, study, brief)
    _diagnostic_sheets(workbook, study, brief)
    what_if_sheets(what_if, study, study.decided, "the target", study.runs[study.decided_model].risk)
    models_sheet(models, brief, charts)
    book_summary(summary, study, brief, charts, subject_of(study))


def _diagnostic_sheets(workbook: Workbook, study: Comparison, brief: Brief) -> None:
    tables = study.tables
    reading = "All the portfolios of every model. CVaR and VaR are losses as a share of the portfolio's value."
    workbook.diagnostic(
        "Comparison", "Models and portfolios", _with_short_notes(tables["comparison"]), reading, labels=2
    )
    reading = "On each model's own measure: the best that evolution found, and what the local solver made of it."
    workbook.diagnostic("Search", "The search for each portfolio", tables["search"], reading, labels=2)
    book_sheets(workbook, study, labels=2)
    for section in brief.part("diagnostics").values():
        workbook.diagnostic(section.sheet, section.title, section.table, section.reading)
    reading = "ARMA(1,1)-GARCH(1,1)-t on daily log returns. A p-value below 0.05 means that the filter left a pattern."
    workbook.diagnostic("Margins", "Each stock's filter", tables["margins"], reading)
    reading = "Ten distributions fitted to each stock's residuals. The lowest BIC is chosen."
    workbook.diagnostic("Margin fits", "The ten fits", tables["margin_fits"], reading, labels=2)
    _dependence_sheets(workbook, study)


def _with_short_notes(table: pd.DataFrame) -> pd.DataFrame:
    """Equal weights are a reference, and are not meant to meet the limits."""
    table = table.assign(note=table["note"].where(table["portfolio"] != "equal_weight", ""))
    table = table.rename(columns={"cash": "cash_share"})
    if not table["note"].str.len().any():
        return table.drop(columns="note")
    return table


def _trade_sheets(workbook: Workbook, study: Comparison) -> None:
    tables = study.tables
    reading = f"Whole shares, {in_which_currency(study)}. Negative is a sale; sell first."
    orders = tables["trades"].dropna(axis=1, how="all").rename(columns={"cost": "brokerage"})
    if not study.prices.currencies:
        orders = orders.drop(columns=["currency", "local_value"], errors="ignore")
    workbook.table_sheet("Trades", "Orders", orders, reading, widest=40)
    page = Page(workbook, "Before and after", "Your portfolio")
    page.note("Now, at the model's target, and after the orders. Risk shares are the common yardstick's.")
    weights = tables["trade_weights"]
    page.table(weights[weights.filter(like="weight").any(axis=1)])
    for name, title in (
        ("trade_limits", "Limits exceeded in whole shares"),
        ("turnover_curve", "What the trading buys"),
        ("partial_trades", "The best orders for part of the turnover"),
    ):
        if len(tables.get(name, ())):
            page.subtitle(title)
            table = _as_orders(tables[name]) if name == "partial_trades" else tables[name]
            page.table(table)
    page.finish(PAGE_WIDTH)
    page.print_upright()


def _as_orders(parts: pd.DataFrame) -> pd.DataFrame:
    """The currency is the price's, and the amounts after it are in the study's."""
    columns = ["part", "ticker", "shares_traded", "price", "currency", "value_traded", "cost", "impact"]
    return parts[columns].rename(columns={"cost": "brokerage"})


def _dependence_sheets(workbook: Workbook, study: Comparison) -> None:
    narrow = len(study.margins.tickers) <= MAX_MATRIX
    reading = ""
    if not narrow:
        reading = f"With over {MAX_MATRIX} stocks, the covariances and deeper vine trees are in the CSV tables only."
    workbook.diagnostic("Dependence", "What each model fitted", study.tables["dependence"], reading)
    edges = study.tables.get("vine_edges")
    if edges is not None:
        reading = "Each tree links stocks given the roots of the trees before it."
        if not narrow:
            edges = edges[edges["tree"] == 1]
        workbook.diagnostic("Vine", "The vine's trees", edges, reading)
    for model in study.runs:
        matrix = study.tables.get(f"covariance_{model}")
        if narrow and matrix is not None:
            table, reading = matrix.reset_index(names="Ticker"), "Of log returns on an average day of the horizon."
            page = workbook.diagnostic(
                f"Cov {model}", f"Covariance: {study.settings.titles[model]}", table, reading, grid=SCIENTIFIC
            )
            page.shade(page.tables[0], 1)
