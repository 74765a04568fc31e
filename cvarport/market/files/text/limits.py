"""How much the readers take. It is counted while reading, as a small file can unpack to a huge table.

But for Excel's, the limits are judgements: higher ones would take larger files, and let a bad one use more memory.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from cvarport.errors import DataError
from cvarport.market.files.text.rows import CELL_END, Rows
from cvarport.numerics.arrays import Ints

MAX_COLUMNS = 100_000
MAX_CELL = 32_767  # Excel's own
# In characters. Cells longer than `LONG_CELL` are remarks, and share the allowance of `MAX_LONG_TEXT`.
LONG_CELL = 1_000
MAX_LONG_TEXT = 20_000_000
# Excel may save all of a sheet's million rows, filled or not.
MAX_BLANK_ROWS = 2_000_000
MAX_BLANK_CELLS = 50_000_000


def require_within(count: int, limit: int, what: str, where: object, advice: str = "") -> None:
    """Refuse a `count` of `what` that is past its limit. `where` names the file or row, for the message."""
    if count > limit:
        raise DataError(f"{where} is past the limit of {limit:,} {what}. {advice}".rstrip())


@dataclass
class Tally:
    """What has been read so far, of all the files and sheets that share the limits."""

    max_bytes: int
    advice: str = ""
    size: int = 0
    long_text: int = 0
    blank_rows: int = 0
    blank_cells: int = 0
    prices: int = 0

    def require_room(self, size: int, where: object) -> None:
        """Refuse `size` more bytes if they would pass the limit. They are not counted yet."""
        if self.size + size > self.max_bytes:
            limit = f"{self.max_bytes >> 30} GB" if self.max_bytes >= 2**30 else f"{self.max_bytes >> 20} MB"
            others = ", with the files before it," if size <= self.max_bytes else ""
            raise DataError(f"{where}{others} is past the limit of {limit}, unpacked. {self.advice}".rstrip())

    def add_bytes(self, size: int, where: object) -> None:
        """Count `size` more bytes, and refuse them if they pass the limit."""
        self.require_room(size, where)
        self.size += size

    def filled_rows(self, blocks: Iterable[Rows], where: str) -> Iterator[Rows]:
        """The rows that have something in them. No block is empty."""
        after_filled = True
        for rows in blocks:
            if max(map(len, rows.texts)) >= min(LONG_CELL, MAX_COLUMNS):
                self._add_large_rows(rows, where)
            filled = rows.are_filled()
            if not filled.all():
                # Double spacing is ordinary, however long the file.
                follows_filled = np.append(after_filled, filled[:-1])
                spacing = follows_filled & (rows.widths <= 1)
                self._add_blank_rows(rows.widths[~filled & ~spacing], where)
                rows = rows[filled]
            after_filled = filled[-1]
            if rows:
                yield rows

    def _add_large_rows(self, rows: Rows, where: str) -> None:
        large = (rows.widths > MAX_COLUMNS) | np.array(list(map(_may_have_long_cell, rows.texts)))
        for line, cells in rows[large].listed():
            require_within(len(cells), MAX_COLUMNS, "columns", f"{where}, row {line}", "Blank ones count too.")
            self._add_long_cells(cells, f"{where}, row {line}")

    def _add_long_cells(self, cells: list[str], where: str) -> None:
        lengths = [len(cell) for cell in cells if len(cell) > LONG_CELL]
        self.long_text += sum(lengths)
        require_within(max(lengths, default=0), MAX_CELL, "characters in a cell", where)
        require_within(self.long_text, MAX_LONG_TEXT, f"characters in cells longer than {LONG_CELL:,}", where)

    def _add_blank_rows(self, widths: Ints, where: str) -> None:
        self.blank_rows += len(widths)
        require_within(self.blank_rows, MAX_BLANK_ROWS, "blank rows", where, "Delete them.")
        self.add_blank_cells(int(widths.sum()), where)

    def add_blank_cells(self, count: int, where: str) -> None:
        """Count the blank cells around a table, and refuse too many."""
        self.blank_cells += count
        require_within(self.blank_cells, MAX_BLANK_CELLS, "blank cells around the table", where, "Delete them.")


def _may_have_long_cell(row: str) -> bool:
    """A quick test that misses no long cell.

    Cut into pieces of half a long cell, such a row has a piece with no separator.
    """
    piece = LONG_CELL // 2
    return any(CELL_END not in row[end - piece : end] for end in range(piece, len(row) + 1, piece))
