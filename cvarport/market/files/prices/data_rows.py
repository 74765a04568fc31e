"""The rows of a price table that hold data: no comments, repeated headings, or totals and remarks below."""

from collections.abc import Iterator

from cvarport.errors import DataError
from cvarport.market.files.cells.dates import is_date
from cvarport.market.files.cells.numbers import is_number
from cvarport.market.files.prices.columns import Columns
from cvarport.market.files.prices.layout import Layout
from cvarport.market.files.prices.numbering import Names
from cvarport.market.files.prices.stock_columns import price_columns
from cvarport.market.files.text.limits import Tally, require_within
from cvarport.market.files.text.rows import Rows
from cvarport.market.files.text.sheets import Sheet
from cvarport.numerics.arrays import Mask

# The size of a block, which trades calls to pandas against memory.
CELLS_AT_ONCE = 2_000_000
# Like those in `text/limits.py`, judgements that bound the time that a file can take.
MAX_UNDATED_ROWS = 100_000
MAX_UNDATED_CELLS = 10_000_000
# Among more rows than this, a lone short one is a fault. A judgement: fewer rows show no habit.
_FEW_ROWS = 5
# Each row of a long file may end in a few commas, so it is padded only beyond twice its width and this many cells.
_SPARE_CELLS = 10


def data_rows(
    sheet: Sheet, layout: Layout, decimal: str, names: Names, notes: list[str], tally: Tally
) -> Iterator[Columns]:
    """A sheet's data, a block at a time, cut into the columns that its layout asks for."""
    sieve = _Sieve(sheet.where, layout, tally)
    short: list[int] = []
    count = 0
    # A block waits for the next, so that a file that was cut off is refused as that, and not for its last number.
    waiting: list[Columns] = []
    labels = names.by_column(layout.series)
    figures = price_columns(layout.series)
    for rows in _blocks(sheet, layout):
        block = Columns.of(rows, labels, figures, decimal)
        kept = sieve.kept(rows, names.dates.are_dates(block.labels[layout.series[0].date]))
        if not kept.all():
            block = block[kept]
        # Two lines are enough to show that a short row is not alone.
        is_short = block.rows.widths < layout.width
        short = short[:2] + block.rows.lines[is_short][:2].tolist()
        count += len(block.rows)
        yield from waiting
        waiting = [block] if block.rows else []
    # Some programs leave off trailing blanks throughout; a lone short row has lost a cell or been cut off.
    if len(short) == 1 and count > _FEW_ROWS:
        raise DataError(f"{sheet.where}, row {short[0]} has fewer cells than the other rows. Is the file complete?")
    if sieve.first_remark:
        notes.append(f"{sheet.where}: ignored the undated lines from row {sieve.first_remark}, below the prices.")
    yield from waiting


def _blocks(sheet: Sheet, layout: Layout) -> Iterator[Rows]:
    """The rows from the first of the data, in blocks of about `CELLS_AT_ONCE` cells.

    Short rows under a wide heading take far more room as a table than as text.
    """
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
        """Which rows are data. `dated` marks those that are known to have a date, and is changed in place."""
        padded = rows.widths > 2 * self.width + _SPARE_CELLS
        if padded.any():
            self.tally.add_blank_cells(int((rows.widths[padded] - self.width).sum()), self.where)
        doubtful = ~dated
        if rows.widths.max() > self.width:
            doubtful |= rows.trimmed().widths > self.width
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
