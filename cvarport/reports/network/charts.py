"""The network's charts."""

from typing import NamedTuple, Self

import pandas as pd

from cvarport.reports.brief import groups_of
from cvarport.reports.html.figures import BLANK_AXIS, MOST_LABELS, Chart, axis, graph, line, names_axis, values
from cvarport.reports.network.words import main_links, node_places
from cvarport.reports.palette import Look, group_looks
from cvarport.studies.network import Network

# How many of the strongest links are drawn with their intervals. More would crowd their names.
MOST_INTERVALS = 40
# Beyond this many stocks, even small names would hide the links, and show on hover only.
MOST_SMALL_LABELS = 500


class NetworkPicture(NamedTuple):
    """The stocks and their links, which the page and the workbook both draw.

    `places` (x and y) and `groups` are by ticker, and `looks` are by group.
    """

    title: str
    places: pd.DataFrame
    links: pd.DataFrame
    groups: pd.Series
    looks: dict[str, Look]

    @classmethod
    def of(cls, study: Network) -> Self:
        """The main method's links, with the stocks coloured by commodity, or by cluster if there are no groups."""
        nodes = study.tables["nodes"].dropna().set_index("ticker").sort_values("cluster", kind="stable")
        if study.prices.groups:
            title = "The network, coloured by commodity"
            groups = groups_of(nodes.index, study.prices)
        else:
            title = "The network, coloured by cluster"
            groups = nodes["cluster"].map(_cluster_name)
        looks = group_looks([*study.prices.groups.values(), *groups])
        return cls(title, node_places(study), main_links(study), groups, looks)

    def chart(self) -> Chart:
        """The page's chart."""
        if len(self.places) <= MOST_LABELS:
            label_size, height = 11, 600
        elif len(self.places) <= MOST_SMALL_LABELS:
            label_size, height = 8, 1000
        else:
            label_size, height = 0, 1000
        reading = (
            "A line joins two stocks that move together for a reason that the other stocks do not explain. "
            "Stocks with no link stand at the foot."
        )
        traces = graph(self.places, self.links, self.groups, self.looks, label_size)
        margin = {"l": 0, "r": 0, "t": 40, "b": 40}
        layout = {"xaxis": BLANK_AXIS, "yaxis": BLANK_AXIS, "height": height, "margin": margin}
        return Chart(self.title, reading, traces, layout, after="answer")


def make_charts(study: Network) -> dict[str, Chart]:
    """The network's picture, and its strongest links with their intervals."""
    charts = {"network": NetworkPicture.of(study).chart()}
    strongest = main_links(study).dropna(subset="lower").head(MOST_INTERVALS)
    if len(strongest):
        charts["intervals"] = _intervals(strongest)
    return charts


def _cluster_name(number: int) -> str:
    return f"Cluster {number}" if number else "No cluster"


def _intervals(links: pd.DataFrame) -> Chart:
    names = links["ticker_a"] + "-" + links["ticker_b"]
    strength = links["partial_correlation"]
    error_bars = {
        "array": values(links["upper"] - strength),
        "arrayminus": values(strength - links["lower"]),
        "thickness": 1,
    }
    return Chart(
        "The strongest links, with their intervals",
        "The further an interval is from zero, the surer the link.",
        [line(names, strength, "Link", mode="markers", error_y=error_bars)],
        {"xaxis": names_axis(len(links)), "yaxis": axis("Partial correlation", rangemode="tozero"), "height": 400},
        after="links",
    )
