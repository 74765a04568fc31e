"""Cells that calculate. A formula is made of references, numbers and our own words, never of a user's text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from xlsxwriter.utility import quote_sheetname, xl_range_abs, xl_rowcol_to_cell

from cvarport.reports.columns import Style, style
from cvarport.reports.excel.workbook import Page, Placed

_TYPED_OVER = {"bg_color": "#FFF9DB", "font_color": "#0000FF", "border": 1, "border_color": "#D9D9D9"}


class Block(NamedTuple):
    """A table of starting values, over which formulas are then laid. They keep those values for previews."""

    page: Page
    placed: Placed
    values: pd.DataFrame

    @classmethod
    def on(cls, page: Page, values: pd.DataFrame, grid: Style | None = None) -> "Block":
        """Write the table on the page, below what is there."""
        return cls(page, page.table(values, grid), values)

    def _place(self, column: str, row: int) -> tuple[int, int]:
        return self.placed.header + 1 + row, self.placed.columns.index(column)

    def cell(self, column: str, row: int = 0) -> str:
        """The absolute reference of one cell, such as ``$B$4``."""
        return str(xl_rowcol_to_cell(*self._place(column, row), row_abs=True, col_abs=True))

    def cells(self, column: str) -> list[str]:
        """The reference of each cell in a column."""
        return [self.cell(column, row) for row in range(self.placed.rows)]

    def column(self, column: str) -> str:
        """The reference of a column's cells, as one range."""
        return str(xl_range_abs(*self._place(column, 0), *self._place(column, self.placed.rows - 1)))

    @property
    def cells_in_all(self) -> str:
        """The reference of the whole table without its headings, as one range."""
        first, last = self.placed.columns[0], self.placed.columns[-1]
        return str(xl_range_abs(*self._place(first, 0), *self._place(last, self.placed.rows - 1)))

    def from_elsewhere(self, reference: str) -> str:
        """A reference with this sheet's name, for a formula on another sheet."""
        return f"{quote_sheetname(self.placed.sheet)}!{reference}"

    def calculate(self, column: str, formulas: Sequence[str], looks: Sequence[Style] = ()) -> None:
        """Lay a formula over each cell of a column. `looks` gives each row a number format of its own."""
        for row, (formula, value) in enumerate(zip(formulas, self.values[column].tolist(), strict=True)):
            look = self._format(value, looks[row] if looks else style(column))
            self.page.sheet.write_formula(*self._place(column, row), f"={formula}", look, value)

    def restyle(self, column: str, looks: Sequence[Style], **properties: Any) -> None:
        """Write a column's numbers again, each in its own format."""
        for row, (value, look) in enumerate(zip(self.values[column].tolist(), looks, strict=True)):
            if np.isfinite(value):
                self.page.sheet.write_number(*self._place(column, row), value, self._format(value, look, **properties))

    def to_type_over(self, column: str, least: float = 0) -> None:
        """Shade a column as the user's to change, and accept only numbers of at least `least`."""
        self.restyle(column, [style(column)] * self.placed.rows, **_TYPED_OVER)
        rule = {
            "validate": "decimal",
            "criteria": ">=",
            "value": least,
            "error_message": f"Type a number, {least} or more.",
        }
        self.page.sheet.data_validation(self.column(column).replace("$", ""), rule)

    def mark(self, column: str, word: str) -> None:
        """Turn a cell red whenever it holds this word."""
        red = self.page.workbook.format(bg_color="#FFC7CE", font_color="#9C0006")
        rule = {"type": "cell", "criteria": "==", "value": f'"{word}"', "format": red}
        self.page.sheet.conditional_format(self.column(column).replace("$", ""), rule)

    def _format(self, value: object, look: Style, **properties: Any) -> Any:
        if isinstance(value, str):
            return self.page.workbook.format(align="left", indent=1, valign="top")
        return self.page.workbook.format(num_format=look.excel, valign="top", **properties)
