"""The picture of the weights' ranges, with each model's weight on them, for the page and the workbook."""

from typing import Any, NamedTuple, Self

import pandas as pd

from cvarport.reports.columns import PERCENT
from cvarport.reports.comparison.range_words import FROM, HELD, TO, ranges_by_model
from cvarport.reports.excel.charts import GRIDLINES, PLAIN, round_scale
from cvarport.reports.excel.workbook import Page
from cvarport.reports.html.figures import Chart, axis, line, names_axis, values
from cvarport.reports.palette import BEFORE, COLOURS
from cvarport.studies.comparison.ranges import Ranges
from cvarport.studies.comparison.study import Comparison

# The most stocks whose names are judged to fit along the axis.
MOST_DRAWN = 45
# Plotly's name for each model's mark, and Excel's. The marks differ in shape, for those who print in grey.
SHAPES = (
    ("circle", "circle"),
    ("diamond-open", "diamond"),
    ("triangle-up-open", "triangle"),
    ("square-open", "square"),
    ("line-ew", "long_dash"),
)


class Mark(NamedTuple):
    """How one model's weights are drawn."""

    model: str
    colour: str
    plotly_shape: str
    excel_shape: str


class RangePicture(NamedTuple):
    """Each weight's range, with a mark for each model, to follow the section whose key is `after`.

    `table` has a row for each stock: the two ends of its range, and then each model's weight, the headline's first.
    """

    table: pd.DataFrame
    reading: str
    after: str
    title: str = "How sure each weight is"
    y_title: str = "Weight"
    height: int = 280  # in pixels

    @classmethod
    def of(cls, study: Comparison, ranges: Ranges) -> Self:
        """The picture of the study's largest holdings."""
        table = ranges_by_model(study, ranges).drop(columns=HELD)
        reading = "Each grey bar is the 90% range of the headline model's weight, and each mark is one model's weight."
        if len(table) > MOST_DRAWN:
            reading += f" These are the {MOST_DRAWN} largest of {len(table):,}."
            table = table[table.iloc[:, 2].abs().rank(ascending=False, method="first") <= MOST_DRAWN]
        after = "ranges" if study.rebalance else "answer"
        return cls(table, reading, after)

    @property
    def marks(self) -> list[Mark]:
        """Each model's mark, in the order of the table's columns."""
        return [
            Mark(model, COLOURS[number % len(COLOURS)], *SHAPES[number % len(SHAPES)])
            for number, model in enumerate(self.table.columns[2:])
        ]

    def chart(self) -> Chart:
        """The page's chart, in which each range is a floating bar."""
        table = self.table
        bars = {"type": "bar", "name": "90% range", "x": values(table.index), "marker": {"color": BEFORE}, "width": 0.5}
        traces = [bars | {"base": values(table[FROM]), "y": values(table[TO] - table[FROM])}]
        for number, mark in enumerate(self.marks):
            marker = {"symbol": mark.plotly_shape, "size": 7, "line": {"width": 1.3, "color": mark.colour}}
            weights = table.iloc[:, number + 2]
            traces.append(line(table.index, weights, mark.model, number, mode="markers", marker=marker))
        layout = {
            "xaxis": names_axis(len(table)),
            "yaxis": axis(self.y_title, "~%", hoverformat=".2%", rangemode="tozero"),
            "height": self.height + 40,
            "margin": {"l": 60, "r": 20, "t": 6, "b": 45},
        }
        return Chart(self.title, self.reading, traces, layout, self.after)

    def draw(self, page: Page) -> None:
        """Add the chart to a sheet of the workbook, with a hidden sheet of its data."""
        chart = page.workbook.writer.add_chart({"type": "line"})
        for series in self._excel_series(page):
            chart.add_series(series)
        slanted = {"size": 8, "rotation": -45}
        chart.set_x_axis({"label_position": "low", "interval_unit": 1, **PLAIN, "num_font": slanted})
        drawn = self.table.to_numpy()
        scale = round_scale(drawn.min(initial=0.0), drawn.max())  # left to itself, it would cut the error bars off
        chart.set_y_axis({"name": self.y_title, "major_gridlines": GRIDLINES, **PLAIN, **scale})
        chart.set_legend({"position": "bottom", "font": {"size": 9}})
        chart.set_title({"none": True})
        chart.set_chartarea({"border": {"none": True}})
        page.subtitle(self.title)
        page.place(chart, self.title, None, self.height, is_alone=False)
        page.note(self.reading)

    def _excel_series(self, page: Page) -> list[dict[str, Any]]:
        """Add the hidden sheet, and return a series of marks for each model.

        Excel has no floating bars, so each range is an error bar on the headline's mark.
        """
        table, headline = self.table, self.table.iloc[:, 2]
        table = table.assign(Below=headline - table[FROM], Above=table[TO] - headline).reset_index(names="Ticker")
        reading = "The chart of the ranges draws this."
        placed = page.workbook.diagnostic("Ranges", self.title, table, reading, grid=PERCENT).tables[0]
        series: list[dict[str, Any]] = []
        for mark in self.marks:
            colour = {"color": mark.colour}
            marker = {"type": mark.excel_shape, "size": 5, "border": colour, "fill": colour}
            series.append(placed.series("Ticker", mark.model) | {"line": {"none": True}, "marker": marker})
        bars = {"type": "custom", "end_style": 0, "line": {"color": BEFORE, "width": 5}}
        for side, column in (("minus", "Below"), ("plus", "Above")):
            bars |= {f"{side}_values": placed.formula(column), f"{side}_data": table[column].tolist()}
        series[0]["y_error_bars"] = bars
        series[0]["marker"]["size"] = 7
        return series
