"""Charts as plotly's own JSON. Building plotly's objects would take longer than the study."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from cvarport.reports.link_lines import link_lines
from cvarport.reports.palette import COLOURS, Look

# A piece of plotly's JSON: a trace, an axis or a layout.
Spec = dict[str, Any]
# In pixels.
WIDTH = 900
CHART_HEIGHT = 360
TITLE_HEIGHT = 40
DASHES = ("solid", "dash", "dot", "dashdot")
# Beyond this many stocks, names show on hover only.
MOST_LABELS = 60
# Keeps a label legible where it lies over a line.
HALO = "0 0 2px white, 0 0 2px white, 0 0 2px white"
# A network's places run from 0 to 1, and its labels need room beyond them.
BLANK_AXIS = {"visible": False, "range": [-0.09, 1.09]}


@dataclass(frozen=True, eq=False)
class Chart:
    """One chart of the page.

    `reading` is one line on what the chart shows. It follows the brief's section `after`, or is a diagnostic.
    """

    title: str
    reading: str
    traces: list[Spec]
    layout: Spec = field(default_factory=dict)
    after: str = ""

    def figure(self, titled: bool = False, simulated: bool = False) -> Spec:
        """The chart as plotly takes it. The page has its own headings, so only a chart shown alone is `titled`."""
        layout: Spec = {
            "width": WIDTH,
            "height": CHART_HEIGHT,
            "margin": {"l": 60, "r": 20, "t": 30, "b": 45},
            "font": {"family": "system-ui, sans-serif", "size": 12},
            "legend": {"orientation": "h", "y": 0, "yref": "container", "yanchor": "bottom"},
            "colorway": list(COLOURS),
            "template": {
                "layout": {
                    name: {"gridcolor": "#E8E8E8", "automargin": True, "zerolinecolor": "#BBBBBB"}
                    for name in ("xaxis", "yaxis")
                }
            },
        }
        layout |= self.layout
        if titled:
            title = f"{self.title} (simulated data)" if simulated else self.title
            layout["title"] = {"text": text(title)}
            layout["margin"] = layout["margin"] | {"t": layout["margin"]["t"] + TITLE_HEIGHT}
            layout["height"] += TITLE_HEIGHT
        return {"data": self.traces, "layout": layout}


def text(words: object) -> str:
    """Words that are safe to show in a chart: plotly draws some HTML tags, so these are escaped."""
    return escape(str(words), quote=False)


def values(items: Iterable[Any]) -> list[Any]:
    """Dates, names or numbers as JSON holds them, with no more digits than a chart can show."""
    if not isinstance(items, pd.Series | pd.Index | np.ndarray):
        items = list(items)
    series = pd.Series(items)
    if pd.api.types.is_datetime64_any_dtype(series):
        return list(np.datetime_as_string(series.to_numpy(), "D").tolist())
    if not pd.api.types.is_numeric_dtype(series):
        return [text(item) for item in series]
    return [None if math.isnan(item) else float(f"{item:.5g}") for item in series.astype(float).tolist()]


def axis(title: str = "", tick: str = "", **more: Any) -> Spec:
    """An axis with this title, and `tick` as the d3 format of its numbers."""
    return {"title": {"text": text(title)}, "tickformat": tick, **more}


def names_axis(count: int, **more: Any) -> Spec:
    """An axis of `count` names. Their order is kept, and a code such as 360 is not taken for a number."""
    shown: Spec = {"showticklabels": False}
    if count <= MOST_LABELS:
        shown = {"dtick": 1, "tickfont": {"size": 11 if count <= 30 else 8}}
    return {"type": "category", "showgrid": False, **shown, **more}


def bars(table: pd.DataFrame) -> list[Spec]:
    """A series of bars for each column, against the table's index."""
    return [{"type": "bar", "name": text(name), "x": values(table.index), "y": values(table[name])} for name in table]


def line(x: Iterable[Any], y: Iterable[Any], name: object, number: int = 0, **more: Any) -> Spec:
    """A line in the palette's colour of this `number`. `more` adds to plotly's options, or overrides them."""
    look = {"color": COLOURS[number % len(COLOURS)], "width": 1.4} | more.pop("line", {})
    return {
        "type": "scatter",
        "mode": "lines",
        "name": text(name),
        "x": values(x),
        "y": values(y),
        "line": look,
        **more,
    }


def level(height: float, label: str) -> Spec:
    """A dashed line across the chart, with a place in the legend."""
    look = {"color": "#000000", "dash": "dash", "width": 1.2}
    return {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "y0": height,
        "y1": height,
        "line": look,
        "name": label,
        "showlegend": True,
    }


def axis_suffix(number: int) -> str:
    """What follows "x" or "y" in the name of a panel's axis. Panel zero has plotly's default axes."""
    return str(number + 1) if number else ""


def on_panel(number: int, traces: list[Spec]) -> list[Spec]:
    """The traces, moved to the panel of this `number`, counted from zero."""
    if number == 0:  # plotly's default axes
        return list(traces)
    return [trace | {"xaxis": f"x{number + 1}", "yaxis": f"y{number + 1}"} for trace in traces]


def panel_layout(titles: list[str], columns: int, x: Spec, y: Spec) -> Spec:
    """The layout of a grid of titled panels, each with the axes `x` and `y`."""
    rows = math.ceil(len(titles) / columns)
    # With several rows, each leaves a gap for the next one's heading.
    height = 0.76 / rows if rows > 1 else 1.0
    layout: Spec = {"annotations": []}
    for number, title in enumerate(titles):
        row, column = divmod(number, columns)
        left = column / columns
        top = 1 - row / rows
        across = [left + 0.01, left + 0.94 / columns]
        suffix = axis_suffix(number)
        layout[f"xaxis{suffix}"] = x | {"domain": across, "anchor": f"y{suffix}"}
        layout[f"yaxis{suffix}"] = y | {"domain": [top - height, top], "anchor": f"x{suffix}"}
        layout["annotations"].append(_panel_heading(title, sum(across) / 2, top))
    return layout


def _panel_heading(title: str, middle: float, top: float) -> Spec:
    return {
        "text": f"<b>{text(title)}</b>",
        "x": middle,
        "y": top,
        "xanchor": "center",
        "yanchor": "bottom",
        "xref": "paper",
        "yref": "paper",
        "showarrow": False,
    }


def graph(
    places: pd.DataFrame, links: pd.DataFrame, colours: pd.Series, looks: dict[str, Look], label_size: int = 10
) -> list[Spec]:
    """The traces that draw a network of stocks.

    Nodes at `places` (x and y by ticker), grouped by `colours`. A `label_size` of zero leaves names to hovering.
    """
    traces = []
    for name, (points, colour, width) in link_lines(places, links).items():
        x, y = points["x"], points["y"]
        traces.append(line(x, y, name, line={"color": colour, "width": width}, hoverinfo="skip", legendgroup=name))
    for group, members in colours.groupby(colours, sort=False):
        colour, shape = looks[str(group)]
        marker = {
            "size": 13 if len(places) <= MOST_LABELS else 8,
            "color": colour,
            "symbol": shape.replace("triangle", "triangle-up"),
        }
        look = {
            "mode": "markers+text" if label_size else "markers",
            "textposition": "top center",
            "textfont": {"size": label_size or 1, "shadow": HALO},
        }
        nodes = line(places.loc[members.index, "x"], places.loc[members.index, "y"], group, text=values(members.index))
        traces.append(nodes | look | {"marker": marker, "hoverinfo": "text+name", "legendgroup": text(group)})
    return traces
