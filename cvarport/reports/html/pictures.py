"""Page one's pictures, as the page's charts."""

from cvarport.reports.html.figures import HALO, Chart, Spec, axis, axis_suffix, names_axis, text, values
from cvarport.reports.picture import BarSeries, Picture

# In pixels.
PANEL_HEIGHT = 100
# Beyond the longest bar, a breach's label needs room.
USE_AXIS_END = 2.5
_MARGIN = {"l": 60, "r": 20, "t": 6, "b": 24}
# At the side, the legend leaves page one's height to the bars.
_LEGEND = {"x": 1, "xref": "container", "xanchor": "right", "y": 0, "yanchor": "bottom", "bgcolor": "rgba(0,0,0,0)"}


def picture_charts(pictures: dict[str, Picture], after: str = "answer") -> dict[str, Chart]:
    """A chart of each picture, to follow the section whose key is `after`."""
    charts = {}
    for name, picture in pictures.items():
        traces, layout = _lying(picture) if picture.lies_down else _standing(picture)
        layout |= {"showlegend": len(picture.books) > 1, "legend": _LEGEND, "margin": _MARGIN, "bargap": 0.2}
        layout["height"] += _MARGIN["t"] + _MARGIN["b"]
        charts[name] = Chart(picture.title, picture.reading, [*traces, *map(_key, picture.books)], layout, after)
    return charts


def _trace(bars: BarSeries) -> Spec:
    group = {"legendgroup": bars.name, "offsetgroup": bars.name, "showlegend": False}
    return {"type": "bar", "name": bars.name, "marker": {"color": bars.colours}, **group}


def _key(bars: BarSeries) -> Spec:
    """A book's entry in the legend.

    Left to itself, the legend would take the colour of the first bar, which may be a breach's.
    """
    marker = {"color": bars.colour, "symbol": "square", "size": 12}
    look = {"mode": "markers", "marker": marker, "legendgroup": bars.name}
    return {"type": "scatter", "name": bars.name, "x": [None], "y": [None], **look}


def _named_places(names: list[str], **more: object) -> Spec:
    """Bars are placed by number, as two of them may have one name."""
    return {"tickvals": list(range(len(names))), "ticktext": values(names), "showgrid": False, "zeroline": False} | more


def _lying(picture: Picture) -> tuple[list[Spec], Spec]:
    """The traces and layout of horizontal bars."""
    count = len(picture.names)
    font = {"size": 11, "shadow": HALO}
    look: Spec = {"orientation": "h", "textposition": "outside", "constraintext": "none", "textfont": font}
    look |= {"y": list(range(count)), "hoverinfo": "name+text", "cliponaxis": False}
    traces = [
        _trace(bars) | look | {"x": values(bars.values), "text": list(map(text, bars.labels))} for bars in picture.books
    ]
    across = axis("", ".0%", range=list(picture.labelled_range))
    layout: Spec = {"yaxis": _named_places(picture.names, range=[count - 0.5, -0.5], ticklabelstandoff=6)}
    if picture.shows_use:
        across |= {"range": [0, USE_AXIS_END], "tickvals": [0, 0.5, 1], "ticktext": ["0%", "50%", "The limit"]}
        line = {"type": "line", "x0": 1, "x1": 1, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
        layout["shapes"] = [line | {"line": {"width": 1.5, "dash": "dot", "color": "#555555"}}]
    return traces, layout | {"xaxis": across, "height": picture.rows_height}


def _standing(picture: Picture) -> tuple[list[Spec], Spec]:
    """The traces and layout of upright bars, with one panel under another."""
    count = len(picture.panels)
    traces = []
    layout: Spec = {"xaxis": names_axis(len(picture.names), anchor=f"y{count}")}
    for number, (measure, books) in enumerate(picture.panels.items()):
        suffix = axis_suffix(number)
        top = 1 - number / count
        down = axis(measure, "~%", domain=[top - 0.86 / count, top], nticks=5, hoverformat=".2%")
        if number:  # one scale for all, so that a weight can be compared with its share of the risk
            down["matches"] = "y"
        layout[f"yaxis{suffix}"] = down
        place = {"x": values(picture.names), "yaxis": f"y{suffix}"}
        traces += [_trace(bars) | place | {"y": values(bars.values)} for bars in books]
    return traces, layout | {"height": PANEL_HEIGHT * count}
