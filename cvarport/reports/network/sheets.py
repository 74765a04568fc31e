"""The sheets of ``network.xlsx``."""

from functools import partial

import numpy as np
import pandas as pd

from cvarport.reports.brief import Brief, with_names
from cvarport.reports.excel.common import closing_sheets, summary_sheet
from cvarport.reports.excel.workbook import Page, Placed, Workbook
from cvarport.reports.link_lines import Lines, link_lines
from cvarport.reports.network.words import main_links, node_colours, node_looks, node_places
from cvarport.reports.palette import Look
from cvarport.reports.titles import METHOD_TITLES
from cvarport.studies.network import Network

# A network of more stocks is drawn only on its own sheet.
MOST_ON_SUMMARY = 60


def write_sheets(workbook: Workbook, study: Network, brief: Brief) -> None:
    """Fill the workbook of ``network``."""
    colours = node_colours(study)
    links = main_links(study)
    summary = Page(workbook, "Summary", brief.title)
    picture = Page(workbook, "Picture", f"The network, coloured by {colours.name}")
    title = f"Links by {METHOD_TITLES[study.settings.method]}"
    workbook.table_sheet("Links", title, links.drop(columns=["method", "selected"]), labels=2)
    edges = study.tables["edges"]
    by_method = edges[edges["selected"]].pivot(
        index=["ticker_a", "ticker_b"], columns="method", values="partial_correlation"
    )
    most_found_first = np.argsort(-by_method.count(axis=1).to_numpy(), kind="stable")
    by_method = by_method.reindex(columns=list(study.graphs)).iloc[most_found_first]
    reading = "Each method's partial correlation for the links that it selects. The most widely found come first."
    by_method = by_method.rename(columns=METHOD_TITLES).reset_index()
    workbook.table_sheet("Agreement", "Links by method", by_method, reading, labels=2)
    nodes = with_names(study.tables["nodes"], study.prices)
    workbook.table_sheet(
        "Stocks", "Hubs and clusters", nodes.drop(columns=["x", "y"]), "Cluster 0 holds the stocks in none."
    )
    closing_sheets(workbook, study, brief)

    places = node_places(study)
    points = places.assign(colour=colours).sort_values("colour", kind="stable").reset_index()
    lines = link_lines(places, links)
    data = Page(workbook, "Picture data", "Coordinates for the picture")
    placed = {"points": data.table(points)} | {name: data.table(drawn.points) for name, drawn in lines.items()}
    data.finish()
    data.sheet.hide()
    draw = partial(_draw, placed=placed, points=points, lines=lines, looks=node_looks(study))
    draw(picture)
    summary_sheet(summary, brief, {"answer": draw} if len(points) <= MOST_ON_SUMMARY else {})
    picture.finish(least_width=max(125, 13 * len(points) ** 0.5))
    picture.sheet.fit_to_pages(1, 1)


def _draw(
    page: Page, placed: dict[str, Placed], points: pd.DataFrame, lines: dict[str, Lines], looks: dict[str, Look]
) -> None:
    chart = page.workbook.writer.add_chart({"type": "scatter", "subtype": "straight_with_markers"})
    table = placed["points"]
    for name, (_, colour, width) in lines.items():
        ranges = {"categories": placed[name].cells("x"), "values": placed[name].cells("y")}
        chart.add_series(
            {"name": name, **ranges, "line": {"color": colour, "width": 0.75 * width}, "marker": {"type": "none"}}
        )
    for group, members in points.groupby("colour", sort=False):
        part = Placed(table.sheet, table.header + int(members.index[0]), len(members), table.columns)
        # The spaces stop a ticker that starts with "=" from being taken as a formula.
        labels = [{"value": f" {ticker} "} for ticker in members["ticker"]]
        colour, shape = looks[str(group)]
        fill = {"color": colour}
        chart.add_series(
            {
                "name": [table.sheet, part.header + 1, table.columns.index("colour")],
                "categories": part.cells("x"),
                "values": part.cells("y"),
                "line": {"none": True},
                "marker": {
                    "type": shape,
                    "size": 10,
                    "fill": fill,
                    "border": fill,
                },
                "data_labels": {"value": True, "custom": labels, "position": "above", "font": {"size": 8}},
            }
        )
    for set_axis in (chart.set_x_axis, chart.set_y_axis):
        set_axis({"visible": False, "major_gridlines": {"visible": False}, "min": -0.06, "max": 1.06})
    width = max(860, int(90 * len(points) ** 0.5))
    chart.set_title({"none": True})
    chart.set_legend({"position": "bottom"})
    page.place(chart, "The network", width, int(0.65 * width))
