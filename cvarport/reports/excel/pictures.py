"""Page one's pictures, as native charts of hidden sheets."""

from typing import Any

import pandas as pd

from cvarport.reports.columns import PERCENT
from cvarport.reports.excel.charts import GRIDLINES, PLAIN, round_scale
from cvarport.reports.excel.workbook import Page, Placed
from cvarport.reports.picture import LONGEST_USE, BarSeries, Picture

# In pixels.
PANEL_HEIGHT = 140
AXIS_HEIGHT = 40
LEGEND_HEIGHT = 24
SLANT_HEIGHT = 40
# Beyond this, names along an axis would touch.
MOST_LEVEL_CHARACTERS = 100
_NAMES = "Name"
_LOSS_LABELS = {"value": True, "position": "outside_end", "num_format": '0.0%;0.0% "gain"', "font": {"size": 9}}
_LIMIT_LINE = {"visible": True, "line": {"color": "#000000", "width": 1.25, "dash_type": "round_dot"}}


def draw_pictures(page: Page, pictures: dict[str, Picture]) -> None:
    """Add each picture below what is on the page, with a hidden sheet of its data."""
    for name, picture in pictures.items():
        columns: dict[str, list[float]] = {}
        for measure, books in picture.panels.items():
            columns |= {_column(measure, bars): bars.values for bars in books}
        names = _with_levels(picture) if picture.shows_use else picture.names
        table = pd.DataFrame({_NAMES: names} | columns)
        sheet = name.replace("_", " ").capitalize()
        data = page.workbook.diagnostic(sheet, picture.title, table, "The summary's chart draws this.", grid=PERCENT)
        page.subtitle(picture.title)
        for measure in picture.panels:
            _draw_panel(page, picture, measure, data.tables[0])
        page.note(picture.reading)


def _column(measure: str, bars: BarSeries) -> str:
    return f"{measure}: {bars.name.lower()}"


def _with_levels(picture: Picture) -> list[str]:
    """The labels go beside the names. On the bars, LibreOffice would wrap them to a third of the chart's height."""
    books = picture.books
    if len(books) == 1:
        return [f"{name}: {label}" for name, label in zip(picture.names, books[0].labels, strict=True)]
    names = []
    for row, name in enumerate(picture.names):
        levels = "; ".join(f"{bars.name.lower()} {bars.labels[row]}" for bars in books if bars.labels[row])
        names.append(f"{name}\n{levels}")
    return names


def _draw_panel(page: Page, picture: Picture, measure: str, placed: Placed) -> None:
    chart = page.workbook.writer.add_chart({"type": "bar" if picture.lies_down else "column"})
    for bars in picture.panels[measure]:
        look: dict[str, Any] = {"name": bars.name, "fill": {"color": bars.colour}, "gap": 50}
        look["points"] = [{"fill": {"color": bars.warning}} if is_breached else None for is_breached in bars.breached]
        if picture.lies_down and not picture.shows_use:
            look["data_labels"] = _LOSS_LABELS
        chart.add_series(placed.series(_NAMES, _column(measure, bars)) | look)
    names = {"label_position": "low", "interval_unit": 1, "major_tick_mark": "none", **PLAIN}
    shares = {"num_format": "0%", "major_gridlines": GRIDLINES, "line": {"none": True}, **PLAIN}
    if picture.lies_down:
        # XlsxWriter's x is the axis that runs across, whatever it holds. Crossing at the end keeps it at the foot.
        chart.set_y_axis(names | {"reverse": True, "crossing": "max"})
        chart.set_x_axis(shares | _across(picture))
        height = picture.rows_height + AXIS_HEIGHT
    else:
        is_crowded = len(picture.names) * max(map(len, picture.names)) > MOST_LEVEL_CHARACTERS
        height = PANEL_HEIGHT
        if is_crowded:
            names |= {"num_font": {"size": 9, "rotation": -45}}
            height += SLANT_HEIGHT
        chart.set_x_axis(names)
        # One scale for all, so that a weight can be compared with its risk share.
        chart.set_y_axis(shares | {"name": measure} | round_scale(*picture.extremes))
    if len(picture.books) > 1 and measure == list(picture.panels)[-1]:
        chart.set_legend({"position": "bottom", "font": {"size": 9}})
        height += LEGEND_HEIGHT
    else:
        chart.set_legend({"none": True})
    chart.set_title({"none": True})
    chart.set_chartarea({"border": {"none": True}})
    page.place(chart, f"{picture.title}: {measure.lower()}", None, height, is_alone=False)


def _across(picture: Picture) -> dict[str, Any]:
    if picture.shows_use:  # the only gridline after zero is then the limit
        return {"min": 0, "max": LONGEST_USE, "major_unit": 1, "major_gridlines": _LIMIT_LINE}
    return round_scale(*picture.labelled_range)
