"""The picture of the weights' ranges, with each model's weight on them, for the page and the workbook."""

from typing import Any

import pandas as pd

from cvarport.reports.columns import PERCENT
from cvarport.reports.comparison.range_words import FROM, HELD, TO, ranges_by_model
from cvarport.reports.excel.charts import GRIDLINES, PLAIN, round_scale
from cvarport.reports.excel.workbook import Page
from cvarport.reports.html.figures import Chart, axis, line, names_axis, values
from cvarport.reports.palette import BEFORE, COLOURS
from cvarport.studies.comparison.ranges import Ranges
from cvarport.studies.comparison.study import Comparison

TITLE = "How sure each weight is"
# The most stocks whose names fit along the axis.
MOST_DRAWN = 45
# In pixels.
HEIGHT = 280
# Plotly's name for each model's mark, and Excel's. The marks differ in shape, for those who print in grey.
MARKS = (
    ("circle", "circle"),
    ("diamond-open", "diamond"),
    ("triangle-up-open", "triangle"),
    ("square-open", "square"),
    ("line-ew", "long_dash"),
)


def follows(study: Comparison) -> str:
    """The key of the section that the ranges are drawn after."""
    return "ranges" if study.rebalance else "answer"


def _drawn(study: Comparison, ranges: Ranges) -> tuple[pd.DataFrame, str]:
    """The table, and how to read its picture."""
    table = ranges_by_model(study, ranges).drop(columns=HELD)
    reading = "Each grey bar is the 90% range of the headline model's weight, and each mark is one model's weight."
    if len(table) <= MOST_DRAWN:
        return table, reading
    is_largest = table.iloc[:, 2].abs().rank(ascending=False, method="first") <= MOST_DRAWN
    return table[is_largest], f"{reading} These are the {MOST_DRAWN} largest of {len(table):,}."


def range_chart(study: Comparison, ranges: Ranges) -> Chart:
    """The page's chart of each weight's range."""
    table, reading = _drawn(study, ranges)
    bars = {"type": "bar", "name": "90% range", "x": values(table.index), "marker": {"color": BEFORE}, "width": 0.5}
    traces = [bars | {"base": values(table[FROM]), "y": values(table[TO] - table[FROM])}]
    for number in range(table.shape[1] - 2):
        weights = table.iloc[:, number + 2]
        outline = {"width": 1.3, "color": COLOURS[number % len(COLOURS)]}
        marker = {"symbol": MARKS[number % len(MARKS)][0], "size": 7, "line": outline}
        traces.append(line(table.index, weights, weights.name, number, mode="markers", marker=marker))
    layout: dict[str, Any] = {
        "xaxis": names_axis(len(table)),
        "yaxis": axis("Weight", "~%", hoverformat=".2%", rangemode="tozero"),
    }
    layout |= {"height": HEIGHT + 40, "margin": {"l": 60, "r": 20, "t": 6, "b": 45}}
    return Chart(TITLE, reading, traces, layout, follows(study))


def draw_ranges(page: Page, study: Comparison, ranges: Ranges) -> None:
    """Draw the same in the workbook.

    Excel has no floating bars, so each range is an error bar on the headline's mark.
    """
    table, reading = _drawn(study, ranges)
    models, headline = list(table.columns[2:]), table.iloc[:, 2]
    table = table.assign(Below=headline - table[FROM], Above=table[TO] - headline).reset_index(names="Ticker")
    data = page.workbook.diagnostic("Ranges", TITLE, table, "The chart of the ranges draws this.", grid=PERCENT)
    placed = data.tables[0]
    chart = page.workbook.writer.add_chart({"type": "line"})
    for number, model in enumerate(models):
        colour = {"color": COLOURS[number % len(COLOURS)]}
        marker = {"type": MARKS[number % len(MARKS)][1], "size": 5 if number else 7, "border": colour, "fill": colour}
        series: dict[str, Any] = placed.series("Ticker", model) | {"line": {"none": True}, "marker": marker}
        if number == 0:
            bars = {"type": "custom", "end_style": 0, "line": {"color": BEFORE, "width": 5}}
            for side, column in (("minus", "Below"), ("plus", "Above")):
                bars |= {f"{side}_values": placed.formula(column), f"{side}_data": table[column].tolist()}
            series["y_error_bars"] = bars
        chart.add_series(series)
    chart.set_x_axis({"label_position": "low", "interval_unit": 1, **PLAIN, "num_font": {"size": 8, "rotation": -45}})
    drawn = table[[FROM, TO, *models]].to_numpy()
    scale = round_scale(drawn.min(initial=0.0), drawn.max())  # left to itself, it would cut the error bars off
    chart.set_y_axis({"name": "Weight", "major_gridlines": GRIDLINES, **PLAIN, **scale})
    chart.set_legend({"position": "bottom", "font": {"size": 9}})
    chart.set_title({"none": True})
    chart.set_chartarea({"border": {"none": True}})
    page.subtitle(TITLE)
    page.place(chart, TITLE, None, HEIGHT, is_alone=False)
    page.note(reading)
