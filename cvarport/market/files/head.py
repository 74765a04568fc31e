"""The first rows of a price table, which its layout is judged by."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np

from cvarport.market.files.cells import Cells, Rows
from cvarport.market.files.dates import is_date
from cvarport.market.files.limits import LONG_CELL
from cvarport.market.files.numbers import decimal_mark, plain_numbers, read_number
from cvarport.numerics.arrays import Floats, Mask


@dataclass(slots=True)
class Head:
    """Arrays of shape (rows, columns). `figures` are the plain numbers, and `worded` marks any other text.

    A folder may have thousands of files, so only the cells that are asked for become strings.
    """

    cells: Cells
    figures: Floats
    worded: Mask
    _columns: dict[int, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Blank columns at the right say nothing about the layout."""
        cells = rows.columns(range(rows.filled_widths.max()))
        return cls(cells, *plain_numbers(cells))

    def __len__(self) -> int:
        return len(self.figures)

    @property
    def width(self) -> int:
        return int(self.figures.shape[1])

    def below(self, row: int) -> "Head":
        columns = {column: texts[row:] for column, texts in self._columns.items()}
        return Head(self.cells[row:], self.figures[row:], self.worded[row:], columns)

    def dated(self, column: int) -> "Head":
        """The rows that have a date in the column."""
        if all(map(is_date, set(self.column(column)))):
            return self
        rows = np.array(list(map(is_date, self.column(column))))
        return Head(self.cells[rows], self.figures[rows], self.worded[rows])

    def row(self, row: int) -> list[str]:
        return _texts(self.cells[row])

    def column(self, column: int) -> list[str]:
        if column not in self._columns:
            self._columns[column] = _texts(self.cells[:, column])
        return self._columns[column]

    def words(self) -> list[set[str]]:
        """For each column, its texts that are not plain numbers."""
        texts = _texts(self.cells[self.worded.T.nonzero()[::-1]])
        stops = self.worded.sum(axis=0).cumsum().tolist()
        by_column = [texts[start:stop] for start, stop in pairwise([0, *stops])]
        self._columns |= {column: words for column, words in enumerate(by_column) if len(words) == len(self.worded)}
        return list(map(set, by_column))

    def filled_width(self) -> int:
        return next(width for width in range(self.width, 0, -1) if self._is_filled(width - 1))

    def _is_filled(self, column: int) -> bool:
        return not np.isnan(self.figures[:, column]).all() or any(self.column(column))

    def decimal_mark(self, columns: list[int], separator: str | None, most: int | None = None) -> str | None:
        """By the first so many cells of these columns."""
        if not self.worded.take(columns, axis=1).any():
            return "."
        return decimal_mark(self.cells[:, columns].strings()[:most], separator)

    def positive_numbers(self, columns: list[int]) -> Floats:
        """The columns' values, with NaN for text, and for the zeros that stand for no trade."""
        values = self.figures.take(columns, axis=1)
        if (worded := self.worded.take(columns, axis=1)).any():
            decimal = self.decimal_mark(columns, None, most=100) or "."
            # Beside decimal commas, a point marks thousands.
            unread = worded | (decimal == ",")
            values[unread] = np.array(
                [read_number(text, decimal) for text in _texts(self.cells[:, columns][unread])], float
            )
        return np.where(values > 0, values, np.nan)


def _texts(cells: Cells) -> list[str]:
    """The rest of a long remark is slow to search."""
    texts = list(map(str.strip, cells.strings()))
    return [text[:LONG_CELL] for text in texts] if cells.sizes.max(initial=0) > LONG_CELL else texts
