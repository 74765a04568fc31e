"""Native charts of a table's columns."""

import datetime as dt
import math
from collections.abc import Sequence
from typing import Any, Literal

from cvarport.reports.excel.workbook import Page, Placed
from cvarport.reports.palette import COLOURS, INK

Across = Literal["days", "months", "years", "shares"]
_X_AXES: dict[Across, dict[str, Any]] = {
    "days": {"date_axis": True, "num_format": "d mmm", "major_unit": 7, "major_unit_type": "days"},
    "months": {"date_axis": True, "num_format": "mmm yyyy", "major_unit": 1, "major_unit_type": "months"},
    "years": {"date_axis": True, "num_format": "yyyy", "major_unit": 1, "major_unit_type": "years"},
    "shares": {"num_format": "0.0%"},
}
PLAIN = {"name_font": {"bold": False, "size": 9}, "num_font": {"size": 9}}
GRIDLINES = {"visible": True, "line": {"color": "#E3E3E3"}}


def draw_lines(
    page: Page,
    placed: Placed,
    columns: Sequence[str],
    across: Across,
    titles: tuple[str, str, str],
    y_format: str,
    height: int = 280,
    bars: str = "",
    start: dt.date | None = None,
    colours: Sequence[str] = COLOURS,
) -> None:
    """Add a line chart of `columns` against the first of them. `titles` are its own and its two axes'.

    `bars` is a further column, drawn in grey behind the lines. `start` is the first date, if the axis has dates.
    """
    writer = page.workbook.writer
    x, *series = columns
    is_scatter = across == "shares"
    if is_scatter:
        chart = writer.add_chart({"type": "scatter", "subtype": "straight_with_markers"})
    else:
        chart = writer.add_chart({"type": "line"})
    for name, colour in zip(series, colours, strict=False):
        look: dict[str, Any] = {"line": {"color": colour, "width": 1.25}}
        if is_scatter:
            look["marker"] = {"type": "circle", "fill": {"color": colour}, "border": {"color": colour}}
        chart.add_series(placed.series(x, name) | look)
    if bars:
        behind = writer.add_chart({"type": "column"})
        behind.add_series(placed.series(x, bars) | {"fill": {"color": "#999999"}, "gap": 0})
        chart.combine(behind)
    title, x_title, y_title = titles
    chart.set_title({"name": title, "name_font": {"size": 12, "color": INK}})
    chart.set_x_axis(_x_axis(x_title, across, start))
    chart.set_y_axis({"name": y_title, "num_format": y_format, "major_gridlines": GRIDLINES, **PLAIN})
    chart.set_legend({"position": "bottom"})
    page.place(chart, title, None, height)


def _x_axis(title: str, across: Across, start: dt.date | None) -> dict[str, Any]:
    options = {"name": title, "label_position": "low", **PLAIN, **_X_AXES[across]}
    # Ticks are counted from the axis's first day, so "2019" would otherwise stand in December.
    if start and across == "years":
        options["min"] = dt.date(start.year, 1, 1)
    elif start and across == "months":
        options["min"] = dt.date(start.year, start.month, 1)
    return options


def round_scale(low: float, high: float) -> dict[str, Any]:
    """Options for an axis of percentages that runs between round figures, in about five steps."""
    least = (high - low) / 5
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= least)
    ends = {"min": step * math.floor(low / step), "max": step * math.ceil(high / step)}
    return ends | {"major_unit": step, "num_format": "0%" if step >= 0.01 else "0.00%"}
