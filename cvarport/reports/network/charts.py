"""The network's charts."""

from cvarport.reports.html.figures import BLANK_AXIS, MOST_LABELS, Chart, axis, graph, line, names_axis, values
from cvarport.reports.network.words import main_links, node_colours, node_looks, node_places
from cvarport.studies.network import Network

MOST_INTERVALS = 40


def make_charts(study: Network) -> dict[str, Chart]:
    places, links, colours = (
        node_places(study),
        main_links(study),
        node_colours(study),
    )
    few = len(places) <= MOST_LABELS
    charts = {
        "network": Chart(
            f"The network, coloured by {colours.name}",
            "A line joins two stocks that move together for a reason that the other stocks do not explain. "
            "Stocks with no link stand at the foot.",
            graph(places, links, colours, node_looks(study), 11 if few else 8 if len(places) <= 500 else 0),
            {
                "xaxis": BLANK_AXIS,
                "yaxis": BLANK_AXIS,
                "height": 600 if few else 1000,
                "margin": {"l": 0, "r": 0, "t": 40, "b": 40},
            },
            after="answer",
        )
    }
    if len(top := links.dropna(subset="lower").head(MOST_INTERVALS)):
        strength = top["partial_correlation"]
        reach = {
            "array": values(top["upper"] - strength),
            "arrayminus": values(strength - top["lower"]),
            "thickness": 1,
        }
        charts["intervals"] = Chart(
            "The strongest links, with their intervals",
            "The further an interval is from zero, the surer the link.",
            [line(top["ticker_a"] + "-" + top["ticker_b"], strength, "Link", mode="markers", error_y=reach)],
            {"xaxis": names_axis(len(top)), "yaxis": axis("Partial correlation", rangemode="tozero"), "height": 400},
            after="links",
        )
    return charts
