"""The rows of a price table that hold data: no comments, repeated headings, or totals and remarks below."""

from collections.abc import Iterator

import numpy as np

from cvarport.errors import DataError
from cvarport.market.files.cells import Labels, Rows
from cvarport.market.files.dates import is_date
from cvarport.market.files.layout import Layout
from cvarport.market.files.limits import Tally, require_within
from cvarport.market.files.numbers import is_number
from cvarport.market.files.sheets import Sheet
from cvarport.numerics.arrays import Ints, Mask

CELLS_AT_ONCE = 500_000
MAX_UNDATED_ROWS = 100_000
MAX_UNDATED_CELLS = 10_000_000


class DateLabels(Labels):
    """The texts of date columns, whether they are dates or not."""

    def __init__(self) -> None:
        super().__init__(str.strip)
        self._are_dates = bytearray()

    def are_dates(self, numbers: Ints) -> Mask:
        self._are_dates.extend(map(is_date, self.texts[len(self._are_dates) :]))
        return np.frombuffer(self._are_dates, bool).take(numbers)


def data_rows(
    sheet: Sheet, layout: Layout, dates: DateLabels, notes: list[str], tally: Tally
) -> Iterator[tuple[Rows, Ints]]:
    """Blocks of rows, with the number of each row's text in the date column of the first stock."""
    sieve = _Sieve(sheet.where, layout, tally)
    short: list[int] = []
    count = 0
    # A block waits for the next, so that a file that was cut off is refused as that, and not for its last number.
    waiting: list[tuple[Rows, Ints]] = []
    for rows in _blocks(sheet, layout):
        days = dates.numbers_of(rows.columns([layout.series[0].date]))[:, 0]
        if not (kept := sieve.kept(rows, dates.are_dates(days))).all():
            rows = rows[kept]
            days = days[kept]
        short = short[:2] + rows.lines[rows.widths < layout.width][:2].tolist()
        count += len(rows)
        yield from waiting
        waiting = [(rows, days)] if rows else []
    # Some programs leave off trailing blanks throughout; a lone short row has lost a cell or been cut off.
    if len(short) == 1 and count > 5:
        raise DataError(f"{sheet.where}, row {short[0]} has fewer cells than the other rows. Is the file complete?")
    if sieve.first_remark:
        notes.append(f"{sheet.where}: ignored the undated lines from row {sieve.first_remark}, below the prices.")
    yield from waiting


def _blocks(sheet: Sheet, layout: Layout) -> Iterator[Rows]:
    """Short rows under a wide heading take far more room as a table than as text."""
    step = CELLS_AT_ONCE // layout.width + 1
    for rows in sheet.blocks:
        for first in range(rows.lines.searchsorted(layout.line), len(rows), step):
            yield rows[first : first + step]


class _Sieve:
    """Judges, in order, the rows that are not plainly a date and its values."""

    def __init__(self, where: str, layout: Layout, tally: Tally) -> None:
        self.where = where
        self.width = layout.width
        self.dates = sorted({series.date for series in layout.series})
        self.headings = [row[: layout.width] for row in layout.header]
        self.tally = tally
        self.skipped = 0
        self.first_remark = 0

    def kept(self, rows: Rows, dated: Mask) -> Mask:
        """`dated` marks the rows that are known to have a date."""
        # Each row of a long file may end in a few commas.
        if (padded := rows.widths > 2 * self.width + 10).any():
            self.tally.add_blank_cells(int((rows.widths[padded] - self.width).sum()), self.where)
        doubtful = ~dated | (rows.filled_widths > self.width)
        # A remark is at fault only if data follow it.
        doubtful[1:] |= ~dated[:-1]
        doubtful[0] |= self.first_remark > 0
        if doubtful.any():
            dated[doubtful] = [self._is_data(line, cells) for line, cells in rows[doubtful].listed()]
        return dated

    def _is_data(self, line: int, cells: list[str]) -> bool:
        row = cells[: self.width] + [""] * (self.width - len(cells))
        if not any(is_date(row[date]) for date in self.dates):
            self._skip(line, row)
            return False
        if self.first_remark:
            raise DataError(f"{self.where}, row {self.first_remark} is among the prices but has no date.")
        if any(map(is_number, set(cells[self.width :]))):
            raise DataError(f"{self.where}, row {line} has more values than there are headings.")
        return True

    def _skip(self, line: int, row: list[str]) -> None:
        self.skipped += 1
        require_within(self.skipped, MAX_UNDATED_ROWS, "rows with no date", self.where)
        require_within(self.skipped * self.width, MAX_UNDATED_CELLS, "cells in rows with no date", self.where)
        label = row[self.dates[0]].strip()
        texts = set(row)
        if label[:1].isdigit() or (not any(text[:1].isalpha() for text in texts) and any(map(is_number, texts))):
            raise DataError(f"{self.where}, row {line}: {label!r} is not a date.")
        if [cell.strip() for cell in row] not in self.headings and not row[0].startswith("#"):
            self.first_remark = self.first_remark or line
