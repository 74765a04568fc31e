"""Page one's pictures, as native charts of hidden sheets."""

import math
from typing import Any

import pandas as pd

from cvarport.reports.columns import PERCENT
from cvarport.reports.excel.charts import GRIDLINES, PLAIN
from cvarport.reports.excel.workbook import Page, Placed
from cvarport.reports.picture import Bars, Picture

PANEL_HEIGHT = 140
# In pixels, around the bars.
FRAME_HEIGHT = 30
LEGEND_HEIGHT = 24
_NAMES = "Name"
# A label must not wrap, and XlsxWriter takes "A!B1" for a reference unless an invisible character breaks it up.
_AS_LABEL = str.maketrans({" ": "\N{NO-BREAK SPACE}", "!": "!\N{WORD JOINER}"})


def draw_pictures(page: Page, pictures: dict[str, Picture]) -> None:
    """Below what is on the page."""
    for name, picture in pictures.items():
        columns = {_column(measure, bars): bars.values for measure, books in picture.panels.items() for bars in books}
        table = pd.DataFrame({_NAMES: picture.names} | columns)
        sheet = name.replace("_", " ").capitalize()
        data = page.workbook.diagnostic(sheet, picture.title, table, "The summary's chart draws this.", grid=PERCENT)
        page.subtitle(picture.title)
        for measure in picture.panels:
            _draw_panel(page, picture, measure, data.tables[0])
        page.note(picture.reading)
    page.keep_on_first_page()


def _column(measure: str, bars: Bars) -> str:
    return f"{measure}: {bars.name.lower()}"


def _draw_panel(page: Page, picture: Picture, measure: str, placed: Placed) -> None:
    chart = page.workbook.writer.add_chart({"type": "bar" if picture.lies_down else "column"})
    for bars in picture.panels[measure]:
        chart.add_series(placed.series(_NAMES, _column(measure, bars)) | _look(bars))
    names = {"label_position": "low", "interval_unit": 1, "major_tick_mark": "none", **PLAIN}
    shares = {"major_gridlines": GRIDLINES, "line": {"none": True}, **PLAIN}
    if picture.lies_down:
        low, high = picture.value_range
        shares |= {"min": low, "max": high, "visible": False, "major_gridlines": {"visible": False}}
        if picture.shows_use:  # the only gridline within the axis is then the limit
            line = {"color": "#555555", "width": 1.25, "dash_type": "round_dot"}
            shares |= {"major_unit": 1, "major_gridlines": {"visible": True, "line": line}}
        # XlsxWriter calls the axis that runs across a bar chart x, whatever it holds.
        chart.set_y_axis(names | {"reverse": True})
        chart.set_x_axis(shares)
        height = picture.rows_height + FRAME_HEIGHT
    else:
        chart.set_x_axis(names)
        # One scale for all, so that a weight can be compared with its risk share.
        chart.set_y_axis(shares | {"name": measure} | _scale(*picture.extremes))
        height = PANEL_HEIGHT
    has_legend = len(picture.books) > 1 and measure == list(picture.panels)[-1]
    chart.set_legend({"position": "bottom", "font": {"size": 9}} if has_legend else {"none": True})
    chart.set_title({"none": True})
    chart.set_chartarea({"border": {"none": True}})
    page.place(chart, f"{picture.title}: {measure.lower()}", None, height + LEGEND_HEIGHT * has_legend, is_alone=False)


def _scale(low: float, high: float) -> dict[str, Any]:
    """From and to round figures, about four steps apart."""
    least = (high - low) / 5
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= least)
    ends = {"min": step * math.floor(low / step), "max": step * math.ceil(high / step)}
    return ends | {"major_unit": step, "num_format": "0%" if step >= 0.01 else "0.0%" if step >= 0.001 else "0.00%"}


def _look(bars: Bars) -> dict[str, Any]:
    look: dict[str, Any] = {"name": bars.name, "fill": {"color": bars.colour}, "gap": 50}
    if bars.breached:
        look["points"] = [{"fill": {"color": bars.warning}} if one else None for one in bars.breached]
    if bars.labels:
        custom = [{"value": one.translate(_AS_LABEL)} if one else {"delete": True} for one in bars.labels]
        # Each label has its own font, as LibreOffice wraps the labels of a series that has one.
        custom_with_fonts = [one | {"font": {"size": 9}} for one in custom]
        look["data_labels"] = {"value": True, "position": "outside_end", "custom": custom_with_fonts}
    return look
