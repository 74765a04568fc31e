"""The network's charts."""

from cvarport.reports.html.figures import BLANK_AXIS, MOST_LABELS, Chart, axis, graph, line, names_axis, values
from cvarport.reports.network.words import main_links, node_colours, node_looks, node_places
from cvarport.studies.network import Network

# How many of the strongest links are drawn with their intervals.
MOST_INTERVALS = 40
# Beyond this many stocks, even small names would hide the links, and show on hover only.
MOST_SMALL_LABELS = 500


def make_charts(study: Network) -> dict[str, Chart]:
    """The network's picture, and its strongest links with their intervals."""
    places = node_places(study)
    links = main_links(study)
    colours = node_colours(study)
    few = len(places) <= MOST_LABELS
    if few:
        label_size = 11
    elif len(places) <= MOST_SMALL_LABELS:
        label_size = 8
    else:
        label_size = 0
    charts = {
        "network": Chart(
            f"The network, coloured by {colours.name}",
            "A line joins two stocks that move together for a reason that the other stocks do not explain. "
            "Stocks with no link stand at the foot.",
            graph(places, links, colours, node_looks(study), label_size),
            {
                "xaxis": BLANK_AXIS,
                "yaxis": BLANK_AXIS,
                "height": 600 if few else 1000,
                "margin": {"l": 0, "r": 0, "t": 40, "b": 40},
            },
            after="answer",
        )
    }
    top = links.dropna(subset="lower").head(MOST_INTERVALS)
    if len(top):
        strength = top["partial_correlation"]
        error_bars = {
            "array": values(top["upper"] - strength),
            "arrayminus": values(strength - top["lower"]),
            "thickness": 1,
        }
        charts["intervals"] = Chart(
            "The strongest links, with their intervals",
            "The further an interval is from zero, the surer the link.",
            [line(top["ticker_a"] + "-" + top["ticker_b"], strength, "Link", mode="markers", error_y=error_bars)],
            {"xaxis": names_axis(len(top)), "yaxis": axis("Partial correlation", rangemode="tozero"), "height": 400},
            after="links",
        )
    return charts
