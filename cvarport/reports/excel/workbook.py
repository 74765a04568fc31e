"""A workbook in the house style: titled sheets, formatted tables and native charts."""

import datetime as dt
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import xlsxwriter

from cvarport.reports.brief import SIMULATED
from cvarport.reports.columns import Style, as_text, heading, is_numeric, style
from cvarport.reports.palette import COLOURS, INK

MAX_ROWS = 100_000
MAX_WIDTH = 70
LINE_HEIGHT = 15
ROW_PIXELS = 20
_HEADER = {"bold": True, "font_color": "white", "bg_color": INK, "text_wrap": True, "valign": "vcenter"}


@dataclass(frozen=True)
class Placed:
    """Where a table is, for charts to refer to."""

    sheet: str
    header: int
    rows: int
    columns: list[str]

    def cells(self, column: str) -> list[str | int]:
        place = self.columns.index(column)
        return [self.sheet, self.header + 1, place, self.header + self.rows, place]


class Workbook:
    def __init__(self, file: BinaryIO, simulated: bool) -> None:
        self.writer = xlsxwriter.Workbook(file, {"in_memory": True})
        self.simulated = simulated
        self._formats: dict[tuple[tuple[str, Any], ...], Any] = {}

    def format(self, **properties: Any) -> Any:
        key = tuple(properties.items())
        if key not in self._formats:
            self._formats[key] = self.writer.add_format(properties)
        return self._formats[key]

    def table_sheet(self, name: str, title: str, table: pd.DataFrame, reading: str = "", **options: Any) -> "Page":
        """A sheet of one table, with its headings and first `labels` columns frozen."""
        labels = options.pop("labels", 1)
        page = Page(self, name, title)
        if len(table) > MAX_ROWS:
            reading += f" The first {MAX_ROWS:,} of {len(table):,} rows are here; the CSV table has them all."
        page.note(reading)
        placed = page.table(table.head(MAX_ROWS), **options)
        page.sheet.freeze_panes(placed.header + 1, labels)
        page.sheet.repeat_rows(placed.header)
        page.sheet.repeat_columns(0, labels - 1)
        page.finish()
        return page


class Page:
    """A worksheet that is filled from the top down. Text is always written as text, never as a formula or link."""

    def __init__(self, workbook: Workbook, name: str, title: str) -> None:
        self.workbook, self.sheet = workbook, workbook.writer.add_worksheet(name)
        self.row = 0
        self.tables: list[Placed] = []
        self.widths: dict[int, float] = {}
        self._paragraphs: list[tuple[int, str, dict[str, Any]]] = []
        self._blocks: list[tuple[int, int]] = []
        self.sheet.hide_gridlines(2)
        self.sheet.set_landscape()
        self.sheet.set_paper(9)
        self.sheet.set_margins(0.5, 0.5, 0.5, 0.7)
        self.sheet.set_footer("&L&A&RPage &P of &N")
        self.paragraph(title, bold=True, font_size=15, font_color=INK)
        if workbook.simulated:
            self.paragraph(SIMULATED, bold=True, font_color="#9C0006", bg_color="#FFC7CE")

    def paragraph(self, text: str, **look: Any) -> None:
        """Written last, across the page, when the page's width is known."""
        if text:
            self._paragraphs.append((self.row, text, look))
            self.row += 1

    def note(self, text: str) -> None:
        self.paragraph(text, italic=True, font_color="#555555")

    def subtitle(self, text: str) -> None:
        self.row += 1
        self.paragraph(text, bold=True, font_size=12, font_color=INK)

    def table(self, table: pd.DataFrame, grid: Style | None = None, spill: bool = False) -> Placed:
        """`grid` is one style for all numbers, under headings that stand as they are. With `spill`, the last column's
        text may run on over the empty cells to its right."""
        names = [str(name) for name in table.columns]
        depth = 1
        for place, name in enumerate(names):
            column = table.iloc[:, place]
            numeric, look = is_numeric(column), grid or style(name)
            title = name if grid else heading(name)
            extremes = [column.min(), column.max()] if numeric else column.unique()
            longest = max((len(as_text(value, look)) for value in extremes), default=0)
            runs_on = spill and place == len(names) - 1
            needed = max(
                0 if runs_on else min(longest, MAX_WIDTH), *map(len, title.split() or [""]), min(len(title), 12), 7
            )
            self.widths[place] = max(self.widths.get(place, 0), 1.1 * needed + 2)
            depth = max(depth, len(textwrap.wrap(title, needed)))
            align = {"align": "right"} if numeric else {"align": "left", "indent": int(place > 0)}
            self.sheet.write_string(self.row, place, title, self.workbook.format(**_HEADER, **align))
            wraps = longest > MAX_WIDTH and not runs_on
            self._write_column(place, column, look, {**align, "valign": "top", "text_wrap": wraps})
        self.sheet.set_row(self.row, LINE_HEIGHT * depth + 4)
        self.tables.append(Placed(self.sheet.name, self.row, len(table), names))
        self.row += len(table) + 1
        return self.tables[-1]

    def _write_column(self, place: int, column: pd.Series, look: Style, properties: dict[str, Any]) -> None:
        text, number = self.workbook.format(**properties), self.workbook.format(**properties, num_format=look.excel)
        date = self.workbook.format(**properties, num_format="yyyy-mm-dd")
        number = number if is_numeric(column) else text
        for row, value in enumerate(column.tolist(), self.row + 1):
            if isinstance(value, str | bool):
                self.sheet.write_string(row, place, as_text(value, look), text)
            elif isinstance(value, dt.date) and pd.notna(value):
                self.sheet.write_datetime(row, place, value, date)
            elif isinstance(value, int | float) and math.isfinite(value):
                self.sheet.write_number(row, place, value, number)

    def shade(self, placed: Placed, first_column: int) -> None:
        corners = (placed.header + 1, first_column, placed.header + placed.rows, len(placed.columns) - 1)
        self.sheet.conditional_format(
            *corners, {"type": "2_color_scale", "min_color": "#FFFFFF", "max_color": "#8FC1E3"}
        )

    def chart(
        self,
        kind: str,
        placed: Placed,
        x: str,
        series: Sequence[str],
        titles: tuple[str, str, str],
        y_format: str = "0.0%",
        from_zero: bool = False,
    ) -> None:
        """A chart of table columns, below what is on the page. `titles` are its own and its two axes'."""
        chart = self.workbook.writer.add_chart(
            {"type": kind} | ({"subtype": "straight_with_markers"} if kind == "scatter" else {})
        )
        for number, name in enumerate(series):
            colour = COLOURS[number % len(COLOURS)]
            marker = {"type": "circle", "fill": {"color": colour}, "border": {"color": colour}}
            look: dict[str, Any] = {"line": {"color": colour, "width": 1.25}} | (
                {"marker": marker} if kind == "scatter" else {}
            )
            chart.add_series(
                {
                    "name": [placed.sheet, placed.header, placed.columns.index(name)],
                    "categories": placed.cells(x),
                    "values": placed.cells(name),
                }
                | ({"fill": {"color": colour}, "gap": 60} if kind == "column" else look)
            )
        plain, dated = {"name_font": {"bold": False, "size": 9}, "num_font": {"size": 9}}, x == "date"
        along: dict[str, Any] = (
            {"date_axis": True, "num_format": "mmm yyyy"}
            if dated
            else {"num_format": "0.0%"}
            if kind == "scatter"
            else {}
        )
        if dated and placed.rows > 200:
            along |= {"num_format": "yyyy", "major_unit": 1, "major_unit_type": "years"}
        chart.set_title({"name": titles[0], "name_font": {"size": 12, "color": INK}})
        chart.set_x_axis({"name": titles[1], "label_position": "low", **plain, **along})
        gridlines = {"visible": True, "line": {"color": "#E3E3E3"}}
        floor = {"min": 0} if from_zero else {}
        chart.set_y_axis({"name": titles[2], "num_format": y_format, "major_gridlines": gridlines, **plain, **floor})
        chart.set_legend({"position": "bottom", "none": len(series) == 1})
        self.place(chart, titles[0], 860, 310)

    def place(self, chart: Any, description: str, width: int, height: int) -> None:
        chart.set_size({"width": width, "height": height})
        self.sheet.insert_chart(self.row + 1, 0, chart, {"description": description, "object_position": 2})
        self._blocks.append((self.row, self.row + height // ROW_PIXELS + 2))
        self.row = self._blocks[-1][1]

    def finish(self, least_width: float = 100) -> None:
        widths = [self.widths[place] for place in sorted(self.widths)]
        if sum(widths) < least_width:
            widths.append(least_width - sum(widths))
        self._width = sum(widths)
        for place, width in enumerate(widths):
            self.sheet.set_column(place, place, width)
        # A matrix can be far wider than a screen, and its text should not be.
        last = max(1, min(len(widths) - 1, int(np.searchsorted(np.cumsum(widths), 150))))
        for row, text, look in self._paragraphs:
            size = look.get("font_size", 11) / 11
            lines = len(textwrap.wrap(text, int(sum(widths[: last + 1]) / size / (1.08 if look.get("bold") else 1))))
            cell = self.workbook.format(text_wrap=True, valign="top", **look)
            self.sheet.merge_range(row, 0, row, last, "", cell)
            self.sheet.write_string(row, 0, text, cell)
            self.sheet.set_row(row, LINE_HEIGHT * size * lines + 3)
        self.sheet.fit_to_pages(math.ceil(sum(widths) / 320), 0)

    def print_upright(self) -> None:
        """Portrait pages, broken so that no chart is cut in two. Call after `finish`."""
        self.sheet.set_portrait()
        rows_a_page, breaks = int(0.43 * self._width), [0]
        for first, stop in self._blocks:
            while first - breaks[-1] > rows_a_page:
                breaks.append(breaks[-1] + rows_a_page)
            if stop - breaks[-1] > rows_a_page:
                breaks.append(first)
        self.sheet.set_h_pagebreaks(breaks[1:])
