"""The sheets of ``network.xlsx``."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cvarport.reports.brief import Brief, with_names
from cvarport.reports.excel.common import Charts, closing_sheets, summary_sheet
from cvarport.reports.excel.workbook import Page, Placed, Workbook
from cvarport.reports.link_lines import Lines, link_lines
from cvarport.reports.network.charts import NetworkPicture
from cvarport.reports.palette import Look
from cvarport.reports.titles import METHOD_TITLES
from cvarport.studies.network import Network

# A network of more stocks is drawn only on its own sheet.
MOST_ON_SUMMARY = 60
# The page's lines are measured in pixels, and Excel's in points.
POINTS_A_PIXEL = 0.75


def write_sheets(workbook: Workbook, study: Network, brief: Brief) -> None:
    """Fill the workbook of ``network``."""
    picture = NetworkPicture.of(study)
    summary = Page(workbook, "Summary", brief.title)
    picture_page = Page(workbook, "Picture", picture.title)
    title = f"Links by {METHOD_TITLES[study.settings.method]}"
    workbook.table_sheet("Links", title, picture.links.drop(columns=["method", "selected"]), labels=2)
    reading = "Each method's partial correlation for the links that it selects. The most widely found come first."
    workbook.table_sheet("Agreement", "Links by method", _links_by_method(study), reading, labels=2)
    nodes = with_names(study.tables["nodes"], study.prices).drop(columns=["x", "y"])
    workbook.table_sheet("Stocks", "Hubs and clusters", nodes, "Cluster 0 holds the stocks in none.")
    closing_sheets(workbook, study, brief)

    stocks = len(picture.places)
    draw = partial(_draw, series=_picture_series(workbook, picture), stocks=stocks)
    draw(picture_page)
    charts: Charts = {}
    if stocks <= MOST_ON_SUMMARY:
        charts["answer"] = draw
    summary_sheet(summary, brief, charts)
    picture_page.finish(least_width=max(125, 13 * stocks**0.5))
    picture_page.sheet.fit_to_pages(1, 1)


def _links_by_method(study: Network) -> pd.DataFrame:
    edges = study.tables["edges"]
    selected = edges[edges["selected"]]
    table = selected.pivot(index=["ticker_a", "ticker_b"], columns="method", values="partial_correlation")
    most_found_first = np.argsort(-table.count(axis=1).to_numpy(), kind="stable")
    table = table.reindex(columns=list(study.graphs)).iloc[most_found_first]
    return table.rename(columns=METHOD_TITLES).reset_index()


def _picture_series(workbook: Workbook, picture: NetworkPicture) -> list[dict[str, Any]]:
    """Add the hidden sheet of coordinates, and return a series for each class of link and each group of stocks."""
    points = picture.places.assign(colour=picture.groups).sort_values("colour", kind="stable").reset_index()
    data = Page(workbook, "Picture data", "Coordinates for the picture")
    placed = data.table(points)
    series = []
    for name, lines in link_lines(picture.places, picture.links).items():
        series.append(_link_series(name, lines, data.table(lines.points)))
    for group, members in points.groupby("colour", sort=False):
        rows = Placed(placed.sheet, placed.header + int(members.index[0]), len(members), placed.columns)
        series.append(_stock_series(members["ticker"], picture.looks[str(group)], rows))
    data.finish()
    data.sheet.hide()
    return series


def _link_series(name: str, lines: Lines, placed: Placed) -> dict[str, Any]:
    return {
        "name": name,
        "categories": placed.cells("x"),
        "values": placed.cells("y"),
        "line": {"color": lines.colour, "width": POINTS_A_PIXEL * lines.width},
        "marker": {"type": "none"},
    }


def _stock_series(tickers: pd.Series, look: Look, placed: Placed) -> dict[str, Any]:
    # The spaces stop a ticker that starts with "=" from being taken as a formula.
    labels = [{"value": f" {ticker} "} for ticker in tickers]
    fill = {"color": look.colour}
    return {
        "name": [placed.sheet, placed.header + 1, placed.columns.index("colour")],
        "categories": placed.cells("x"),
        "values": placed.cells("y"),
        "line": {"none": True},
        "marker": {"type": look.shape, "size": 10, "fill": fill, "border": fill},
        "data_labels": {"value": True, "custom": labels, "position": "above", "font": {"size": 8}},
    }


def _draw(page: Page, series: list[dict[str, Any]], stocks: int) -> None:
    chart = page.workbook.writer.add_chart({"type": "scatter", "subtype": "straight_with_markers"})
    for one in series:
        chart.add_series(one)
    for set_axis in (chart.set_x_axis, chart.set_y_axis):
        set_axis({"visible": False, "major_gridlines": {"visible": False}, "min": -0.06, "max": 1.06})
    chart.set_title({"none": True})
    chart.set_legend({"position": "bottom"})
    # The picture's area grows with the number of stocks.
    width = max(860, int(90 * stocks**0.5))
    page.place(chart, "The network", width, int(0.65 * width))
