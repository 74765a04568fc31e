"""A workbook in the house style: titled sheets of prose and formatted tables."""

import datetime as dt
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.utility import quote_sheetname, xl_range_abs

from cvarport.numerics.arrays import Floats
from cvarport.reports.brief import SIMULATED, Band
from cvarport.reports.columns import Style, as_text, heading, is_numeric, style
from cvarport.reports.palette import INK
from cvarport.reports.titles import titled

# A longer table is cut short on its sheet; its CSV file has every row.
MAX_ROWS = 100_000
# In characters. Longer text wraps in its column.
MAX_WIDTH = 70
# In characters: the narrowest column, and the longest heading that is kept on one line.
LEAST_WIDTH = 7
SHORT_HEADING = 12
# In characters: the width that a paragraph spans of a wide sheet, and the most of a sheet on one printed page.
PROSE_WIDTH = 150
PRINTED_WIDTH = 320
# In points.
FONT_SIZE = 11
LINE_HEIGHT = 15
GAP_HEIGHT = 8
# About how much wider bold text is than plain.
BOLD_WIDTH = 1.08
# Excel's code for the size of paper.
A4_PAPER = 9
# Charts are sized in pixels: these are a row's height and a character's width.
ROW_PIXELS = 20
CHARACTER_PIXELS = 7
# The height of an upright A4 page, in points for each character of its width, with a little to spare.
PAGE_SHAPE = 7.1
# In characters. A wider page prints too small to read.
WIDEST_LEGIBLE = 165
_HEADER = {"bold": True, "font_color": "white", "bg_color": INK, "text_wrap": True, "valign": "vcenter"}


@dataclass(frozen=True)
class Placed:
    """Where a table is, for charts to refer to."""

    sheet: str
    header: int
    rows: int
    columns: list[str]

    def cells(self, column: str) -> list[str | int]:
        """A column's range as XlsxWriter takes it: the sheet, and the first and last cells' row and column."""
        place = self.columns.index(column)
        return [self.sheet, self.header + 1, place, self.header + self.rows, place]

    def formula(self, column: str) -> str:
        """A column's range as a formula."""
        place = self.columns.index(column)
        return f"={quote_sheetname(self.sheet)}!{xl_range_abs(self.header + 1, place, self.header + self.rows, place)}"

    def series(self, x: str, y: str) -> dict[str, Any]:
        """A chart's series of column `y` against column `x`."""
        heading = [self.sheet, self.header, self.columns.index(y)]
        return {"name": heading, "categories": self.cells(x), "values": self.cells(y)}


class Workbook:
    """An Excel file being written. `titles` replace the code names in its tables."""

    def __init__(self, file: BinaryIO, simulated: bool, titles: dict[str, str]) -> None:
        self.writer = xlsxwriter.Workbook(file, {"in_memory": True})
        self.simulated = simulated
        self.titles = titles
        self.hidden: dict[str, str] = {}
        self._formats: dict[tuple[tuple[str, Any], ...], Any] = {}

    def format(self, **properties: Any) -> Any:
        """The cell format with these XlsxWriter properties, made once and then shared."""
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
        first_heading = placed.header - len(options.get("bands", ()))
        page.sheet.repeat_rows(first_heading, placed.header)
        page.sheet.repeat_columns(0, labels - 1)
        page.finish()
        return page

    def diagnostic(self, name: str, title: str, table: pd.DataFrame, reading: str = "", **options: Any) -> "Page":
        """Add a hidden sheet of one table. It is out of the way and is not printed, but programs can read it."""
        page = self.table_sheet(name, title, table, reading, **options)
        self.hide(page, title)
        return page

    def hide(self, page: "Page", title: str) -> None:
        """Hide a sheet, and list it under this title on the Diagnostics sheet."""
        page.sheet.hide()
        self.hidden[page.sheet.name] = title

    def close(self) -> None:
        """Add the list of hidden sheets, and write the file."""
        if self.hidden:
            table = pd.DataFrame(self.hidden.items(), columns=["sheet", "contents"])
            reading = "These sheets are hidden, and are not printed. To see one, right-click any tab and choose Unhide."
            self.table_sheet("Diagnostics", "Diagnostics", table, reading).print_upright()
        self.writer.close()


class Page:
    """A worksheet that is filled from the top down. Text is always written as text, never as a formula or link."""

    def __init__(self, workbook: Workbook, name: str, title: str) -> None:
        self.workbook = workbook
        self.sheet = workbook.writer.add_worksheet(name)
        self.row = 0
        self.tables: list[Placed] = []
        self.widths: dict[int, float] = {}
        self._paragraphs: list[tuple[int, str, dict[str, Any]]] = []
        self._charts: list[tuple[int, Any, str, int | None, int]] = []
        self._heights: dict[int, float] = {}
        # The rows before which a printed page may end.
        self._break_points: list[int] = []
        self._first_page_rows = 0
        self.sheet.hide_gridlines(2)
        self.sheet.freeze_panes(1, 0)
        self.sheet.set_landscape()
        self.sheet.set_paper(A4_PAPER)
        self.sheet.set_margins(0.5, 0.5, 0.5, 0.7)
        self.sheet.set_footer("&L&A&RPage &P of &N")
        self.paragraph(title, bold=True, font_size=15, font_color=INK)
        if workbook.simulated:
            self.paragraph(SIMULATED, bold=True, font_color="#9C0006", bg_color="#FFC7CE")

    def paragraph(self, text: str, **look: Any) -> None:
        """Keep the next row for this text. `finish` writes it, when the page's width is known."""
        if text:
            self._paragraphs.append((self.row, text, look))
            self.row += 1

    def note(self, text: str) -> None:
        """A paragraph in grey italics, such as how to read a table."""
        self.paragraph(text, italic=True, font_color="#555555")

    def subtitle(self, text: str) -> None:
        """Start a section, before which a printed page may end."""
        self._set_height(self.row, GAP_HEIGHT)
        self.row += 1
        self._break_points.append(self.row)
        self.paragraph(text, bold=True, font_size=12, font_color=INK)

    def tiles(self, figures: Mapping[str, str]) -> None:
        """A row of headline figures, each under its label."""
        shade = {"bg_color": "#F3F6F9", "align": "left", "indent": 1, "right": 5, "right_color": "white"}
        label_look = self.workbook.format(**shade, font_color="#555555", text_wrap=True)
        figure_look = self.workbook.format(**shade, bold=True, font_size=18, font_color=INK)
        for place, (label, figure) in enumerate(figures.items()):
            self.sheet.write_string(self.row, place, label, label_look)
            self.sheet.write_string(self.row + 1, place, figure, figure_look)
            self.widths[place] = max(self.widths.get(place, 0), 1.7 * len(figure) + 3, 14)
            self._set_height(self.row, LINE_HEIGHT * len(textwrap.wrap(label, int(self.widths[place]) - 2)) + 3)
        self._set_height(self.row + 1, 2 * LINE_HEIGHT)
        self._set_height(self.row + 2, GAP_HEIGHT)
        self.row += 3

    def _set_height(self, row: int, points: float) -> None:
        if points > self._heights.get(row, 0):
            self._heights[row] = points
            self.sheet.set_row(row, points)

    def _band(self, band: Band) -> None:
        look = self.workbook.format(**_HEADER, align="center", left=1, left_color="white")
        first = 0
        for title, span in band:
            if span > 1:
                self.sheet.merge_range(self.row, first, self.row, first + span - 1, "", look)
            self.sheet.write_string(self.row, first, title, look)
            first += span
        has_merged_cells = len(band) < first
        lines = 2 if has_merged_cells else 3
        self._set_height(self.row, lines * LINE_HEIGHT + 4)
        self.row += 1

    def table(
        self,
        table: pd.DataFrame,
        grid: Style | None = None,
        spill: bool = False,
        bands: Sequence[Band] = (),
        widest: int = MAX_WIDTH,
    ) -> Placed:
        """Write a table below what is on the page, and widen the columns to fit it.

        `grid` and `bands` are as in a `Section`. With `spill`, the last column's text may run on to the right.
        """
        for band in bands:
            self._band(band)
        table = titled(table, self.workbook.titles)
        names = [str(name) for name in table.columns]
        heading_lines = 1
        for place, name in enumerate(names):
            column = table.iloc[:, place]
            look = grid or style(name)
            title = name if grid else heading(name)
            longest = _longest_cell(column, look)
            if spill and place == len(names) - 1:
                longest = 0  # its text runs on, so it neither widens the column nor wraps
            width = max(min(longest, widest), _heading_width(title))
            self.widths[place] = max(self.widths.get(place, 0), 1.1 * width + 2)
            heading_lines = max(heading_lines, len(textwrap.wrap(title, width)))
            align = _alignment(column, place)
            self.sheet.write_string(self.row, place, title, self.workbook.format(**_HEADER, **align))
            wraps = longest > widest
            self._write_column(place, column, look, {**align, "valign": "top", "text_wrap": wraps})
            if wraps:  # left to itself, a spreadsheet may print such a row over the next
                for row, value in enumerate(column, self.row + 1):
                    self._set_height(row, LINE_HEIGHT * len(textwrap.wrap(as_text(value, look), widest)))
        self._set_height(self.row, LINE_HEIGHT * heading_lines + 4)
        self.tables.append(Placed(self.sheet.name, self.row, len(table), names))
        self.row += len(table) + 1
        return self.tables[-1]

    def _write_column(self, place: int, column: pd.Series, look: Style, properties: dict[str, Any]) -> None:
        text = self.workbook.format(**properties)
        number = text
        if is_numeric(column):
            number = self.workbook.format(**properties, num_format=look.excel)
        date = self.workbook.format(**properties, num_format="yyyy-mm-dd")
        for row, value in enumerate(column.tolist(), self.row + 1):
            if isinstance(value, str | bool):
                self.sheet.write_string(row, place, as_text(value, look), text)
            elif isinstance(value, dt.date) and pd.notna(value):
                self.sheet.write_datetime(row, place, value, date)
            elif isinstance(value, int | float) and math.isfinite(value):
                self.sheet.write_number(row, place, value, number)

    def numbers(self, dates: pd.DatetimeIndex, matrix: Floats, first_column: int) -> None:
        """A row for each date, unformatted, for formulas to read. NaN is left blank."""
        look = self.workbook.format(num_format="yyyy-mm-dd")
        for date, figures in zip(dates.to_pydatetime(), matrix.tolist(), strict=True):
            self.sheet.write_datetime(self.row, 0, date, look)
            for column, figure in enumerate(figures, first_column):
                if not math.isnan(figure):
                    self.sheet.write_number(self.row, column, figure)
            self.row += 1

    def shade(self, placed: Placed, first_column: int) -> None:
        """Colour a table's numbers by their size, from `first_column` on."""
        corners = (placed.header + 1, first_column, placed.header + placed.rows, len(placed.columns) - 1)
        self.sheet.conditional_format(
            *corners, {"type": "2_color_scale", "min_color": "#FFFFFF", "max_color": "#8FC1E3"}
        )

    def place(self, chart: Any, description: str, width: int | None, height: int, is_alone: bool = True) -> None:
        """Keep room for a chart, whose size is in pixels.

        With no `width` it is as wide as the text. One that `is_alone` may be parted from the rows around it.
        """
        if is_alone:
            self._break_points.append(self.row)
            self.row += 1
        self._charts.append((self.row, chart, description, width, height))
        self.row += math.ceil(height / ROW_PIXELS)
        if is_alone:
            self._break_points.append(self.row)

    def keep_on_first_page(self) -> None:
        """Print all that is on the sheet so far on one page, shrunk if need be."""
        self._first_page_rows = self.row
        self._break_points.append(self.row)

    def finish(self, least_width: float = 100) -> None:
        """Set the columns' widths, and then write the paragraphs and charts, which depend on them."""
        widths = [self.widths[place] for place in sorted(self.widths)]
        if sum(widths) < least_width:
            widths.append(least_width - sum(widths))
        self._width = sum(widths)
        self._columns = len(widths)
        for place, width in enumerate(widths):
            self.sheet.set_column(place, place, width)
        # A matrix can be far wider than a screen, and its text should not be.
        at_prose_width = int(np.searchsorted(np.cumsum(widths), PROSE_WIDTH))
        last = max(1, min(len(widths) - 1, at_prose_width))
        text_width = sum(widths[: last + 1])
        self._write_paragraphs(last, text_width)
        for row, chart, description, pixels, height in self._charts:
            chart.set_size({"width": pixels or CHARACTER_PIXELS * text_width, "height": height})
            self.sheet.insert_chart(row, 0, chart, {"description": description, "object_position": 2})
        self.sheet.fit_to_pages(math.ceil(sum(widths) / PRINTED_WIDTH), 0)

    def _write_paragraphs(self, last_column: int, width: float) -> None:
        """Write each across the columns up to `last_column`, which are `width` characters in all."""
        for row, text, look in self._paragraphs:
            size = look.get("font_size", FONT_SIZE) / FONT_SIZE
            boldness = BOLD_WIDTH if look.get("bold") else 1
            lines = len(textwrap.wrap(text, int(width / size / boldness)))
            cell = self.workbook.format(text_wrap=True, valign="top", **look)
            self.sheet.merge_range(row, 0, row, last_column, "", cell)
            self.sheet.write_string(row, 0, text, cell)
            self._set_height(row, LINE_HEIGHT * size * lines + 3)

    def print_upright(self, most_pages: int | None = None) -> None:
        """After `finish`: portrait pages, broken between sections and charts, and shrunk to fit the `most_pages`."""
        self.sheet.set_portrait()
        width = self._width
        wanted = self._tops()[self._first_page_rows] / PAGE_SHAPE
        if wanted <= WIDEST_LEGIBLE:
            width = max(width, math.ceil(wanted))
        while most_pages and len(self._page_breaks(width)) >= most_pages:
            width *= 1.02
        if width > self._width:
            # A page is fitted to its width, so a blank column at the side shrinks it.
            self.sheet.set_column(self._columns, self._columns, max(width - self._width, 1))
            self.sheet.print_area(0, 0, self.row, self._columns)
        self.sheet.set_h_pagebreaks(self._page_breaks(width))

    def _tops(self) -> Floats:
        """How far down the sheet each row starts, in points."""
        return np.cumsum([0.0, *(self._heights.get(row, LINE_HEIGHT) for row in range(self.row))])

    def _page_breaks(self, width: float) -> list[int]:
        """The rows that start a new printed page, if a page is `width` characters wide."""
        tops = self._tops()
        breaks = [0]
        while True:
            end = int(np.searchsorted(tops, tops[breaks[-1]] + PAGE_SHAPE * width, "right")) - 1
            if end >= self.row:
                return breaks[1:]
            # A page ends at the last break point in its lower half, or else where it is full.
            middle = (breaks[-1] + end) / 2
            breaks.append(max((row for row in self._break_points if middle < row <= end), default=end))


def _longest_cell(column: pd.Series, look: Style) -> int:
    """In characters. Of numbers, only the least and the greatest need to be measured."""
    measured = [column.min(), column.max()] if is_numeric(column) else column.unique()
    return max((len(as_text(value, look)) for value in measured), default=0)


def _heading_width(title: str) -> int:
    """In characters. A heading may wrap, but not inside a word, and a short one not at all."""
    longest_word = max(map(len, title.split()), default=0)
    return max(longest_word, min(len(title), SHORT_HEADING), LEAST_WIDTH)


def _alignment(column: pd.Series, place: int) -> dict[str, Any]:
    if is_numeric(column):
        return {"align": "right"}
    # The indent parts text from any numbers on its left.
    return {"align": "left", "indent": 1 if place > 0 else 0}
