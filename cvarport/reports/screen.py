"""The screen's table, words, sheets and chart."""

import pandas as pd

from cvarport.market.tickers import name_some
from cvarport.reports.brief import Brief, Section, data_basis, doubts_section, with_names
from cvarport.reports.columns import heading
from cvarport.reports.excel.common import closing_sheets, summary_sheet
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.reports.html.figures import Chart, axis, bars, names_axis
from cvarport.reports.registry import Report
from cvarport.studies.screen import Screen, screen


def make_tables(study: Screen) -> dict[str, pd.DataFrame]:
    """The one table of ``screen``."""
    return {"screen": study.ranking}


def make_brief(study: Screen) -> Brief:
    """All that ``screen`` says."""
    table = study.tables["screen"]
    chosen = table.loc[table["selected"], ["ticker", "rank", "kurtosis", "ljung_box_p", "traded_value", "returns"]]
    sections = {"selected": Section("Selected stocks", with_names(chosen.dropna(axis=1, how="all"), study.prices))}
    failed = table.loc[~table["passed"], ["ticker", "reason"]]
    if len(failed):
        sections["failed"] = Section(
            f"Stocks that failed ({len(failed)})", failed, "The screen table has every stock.", ends_in_prose=True
        )
    sections |= doubts_section([], study.tables["data_quality"])
    answer = (
        f"{table['passed'].sum()} of {len(table)} stocks passed. The top {len(chosen)} by {study.settings.rank_by} are "
        "in universe.csv in the results folder; pass that file to cvarport run as --universe."
    )
    basis = data_basis(study.prices, study.returns.dates)
    return Brief("Stock screen", [answer], _cautions(study, len(chosen)), sections, basis)


def _cautions(study: Screen, chosen: int) -> list[str]:
    settings = study.settings
    cautions = []
    if chosen < settings.top:
        cautions.append(f"Only {chosen} stocks passed, not the {settings.top} asked for.")
    if settings.rank_by == "kurtosis":
        cautions.append(
            "High kurtosis means large sudden moves. For stocks that are easy to trade, use --rank-by turnover."
        )
    quality = study.tables["data_quality"]
    moved = sorted(set(quality.loc[quality["action"] == "kept", "ticker"]) & set(study.selected))
    if moved:
        cautions.append(
            f"Check the large moves of {name_some(moved)} in the data quality table: an unadjusted split or demerger "
            "too small to detect looks like extreme kurtosis. Rule on it with --actions."
        )
    return cautions


def write_sheets(workbook: Workbook, study: Screen, brief: Brief) -> None:
    """Fill the workbook of ``screen``."""
    summary_sheet(Page(workbook, "Summary", brief.title), brief, {})
    reading = "Kurtosis is of daily returns. Trading figures cover the last 250 trading days."
    workbook.table_sheet("Screen", "Every stock", with_names(study.tables["screen"], study.prices), reading)
    closing_sheets(workbook, study, brief)


def make_charts(study: Screen) -> dict[str, Chart]:
    """A bar for each selected stock, of the figure that it was ranked by."""
    measure = study.settings.ranked_column
    table = study.tables["screen"].set_index("ticker").loc[study.selected, [measure]]
    layout = {"xaxis": names_axis(len(table)), "yaxis": axis(heading(measure))}
    chart = Chart("The selected stocks", "In order of rank, the highest first.", bars(table), layout, "selected")
    return {"ranking": chart}


REPORT = Report(screen, "screen.xlsx", make_tables, make_brief, write_sheets, make_charts)
