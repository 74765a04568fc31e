"""The first rows of a price table, which its layout is judged by."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, compress, islice
from typing import Self

import numpy as np

from cvarport.market.files.cells.dates import is_date
from cvarport.market.files.cells.numbers import decimal_mark, read_number
from cvarport.market.files.text.limits import LONG_CELL
from cvarport.market.files.text.rows import CELL_END, Rows
from cvarport.numerics.arrays import Floats

_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")


@dataclass(slots=True)
class Head:
    """The cells of a sheet's first rows.

    A folder may have thousands of files, so a column is tidied and searched only when it is asked for.
    """

    cells: list[list[str]]  # by column
    _columns: dict[int, list[str]] = field(default_factory=dict)
    _words: dict[int, set[str]] = field(default_factory=dict)
    _numbers: dict[tuple[int, str], Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """The head of these rows, without the blank columns at the right, which say nothing about the layout."""
        rows = rows.trimmed()
        width = rows.widths.max()
        cells = CELL_END.join(rows.padded(width)).split(CELL_END)
        return cls([cells[column::width] for column in range(width)])

    def __len__(self) -> int:
        return len(self.cells[0])

    @property
    def width(self) -> int:
        return len(self.cells)

    def below(self, row: int) -> "Head":
        """The rows from this one down."""
        return Head([column[row:] for column in self.cells]) if row else self

    def dated(self, column: int) -> "Head":
        """The rows that have a date in the column."""
        if all(map(is_date, set(self.column(column)))):
            return self
        dated = list(map(is_date, self.column(column)))
        return Head([list(compress(cells, dated)) for cells in self.cells])

    def row(self, row: int) -> list[str]:
        return _tidied([column[row] for column in self.cells])

    def column(self, column: int) -> list[str]:
        if column not in self._columns:
            self._columns[column] = _tidied(self.cells[column])
        return self._columns[column]

    def words(self, column: int) -> set[str]:
        """A column's distinct texts that are not plain numbers."""
        if column not in self._words:
            self._words[column] = set(_tidied(_not_plain(self.cells[column])))
        return self._words[column]

    def has_figures(self, column: int, least: float = 0) -> bool:
        """Whether the column has a plain number of at least this size."""
        plain = (cell for cell in filter(None, self.cells[column]) if cell.replace(".", "", 1).isdecimal())
        return any(float(cell) >= least for cell in plain)

    def filled_width(self) -> int:
        """The number of columns up to the last that has anything in it."""
        return next(width for width in range(self.width, 0, -1) if any(map(str.strip, self.cells[width - 1])))

    def decimal_mark(self, columns: list[int], separator: str | None, most: int | None = None) -> str | None:
        """The decimal mark of these columns, by their first `most` cells, row by row. None if it is in doubt."""
        if not any("," in "".join(self.cells[column]) for column in columns):
            return "."
        rows = zip(*(self.cells[column] for column in columns), strict=True)
        return decimal_mark(islice(chain.from_iterable(rows), most), separator)

    def positive_numbers(self, columns: list[int]) -> Floats:
        """These columns' numbers, of shape (rows, columns). Text is NaN, as is a zero, which means no trade."""
        decimal = self.decimal_mark(columns, None, most=100) or "."
        for column in columns:
            if (column, decimal) not in self._numbers:
                self._numbers[column, decimal] = self._read(column, decimal)
        values = np.array([self._numbers[column, decimal] for column in columns]).T
        return np.where(values > 0, values, np.nan)

    def _read(self, column: int, decimal: str) -> Floats:
        if decimal == "." and not self.words(column):
            with suppress(ValueError):  # an empty cell
                return np.fromiter(map(float, self.cells[column]), float, len(self))
        return np.array([read_number(cell, decimal) for cell in self.column(column)], float)


def _tidied(cells: Sequence[str]) -> list[str]:
    """The cells stripped and cut short: the rest of a long remark is slow to search."""
    texts = list(map(str.strip, cells))
    return [text[:LONG_CELL] for text in texts] if max(map(len, texts), default=0) > LONG_CELL else texts


def _not_plain(cells: Sequence[str]) -> list[str]:
    """Those that have more than digits and one decimal point."""
    # Taking those out of all the cells at once is faster than trying each.
    rest = (CELL_END + CELL_END.join(cells)).translate(_WITHOUT_DIGITS).replace(CELL_END + ".", CELL_END)
    if len(rest) == len(cells):
        return []
    return list(compress(cells, rest.split(CELL_END)[1:]))
