"""A workbook's size, before it is loaded. A loaded sheet takes memory for every cell up to its last, filled or not."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from cvarport.errors import DataError
from cvarport.market.files.text.formats import open_archive
from cvarport.market.files.text.limits import Tally, require_within

# These limits are judgements, like those in `limits.py`.
MAX_WORKBOOK_CELLS = 60_000_000
# A workbook that spans more cells than this must have one in `MOST_CELLS_PER_FILLED` of them filled.
MAX_SPARSE_CELLS = 10_000_000
MOST_CELLS_PER_FILLED = 20
MAX_WORKBOOK_TEXT = 200_000_000
_BLOCK_BYTES = 2**20
# Room for a cell's tag, as `_FILLED_CELL` matches it.
_OVERLAP_BYTES = 500
# A cell whose tag closes at once has a format and no value.
_FILLED_CELL = re.compile(rb"""[<:]c (?:[^<>]{0,200}? )??r=["']([A-Z]{1,7})(\d{1,10})[^<>]{0,200}+(?<!/)>\s*+<[^/]""")


def require_loadable(path: Path, tally: Tally) -> None:
    """Refuse a zipped workbook that would take too much memory to load."""
    with open_archive(path) as archive:
        parts = archive.infolist()
        tally.add_bytes(sum(part.file_size for part in parts), path)
        text = sum(part.file_size for part in parts if re.match(r"xl/(shared|styles|workbook)", part.filename))
        require_within(text, MAX_WORKBOOK_TEXT, "bytes of text and styles", path, "Save the table as CSV.")
        spanned = filled = 0
        for part in parts:
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part.filename):
                with archive.open(part) as xml:
                    rows, columns, cells = _extent(xml)
                spanned += rows * columns
                filled += cells
                require_span(spanned, path)
                if spanned > max(MAX_SPARSE_CELLS, MOST_CELLS_PER_FILLED * filled):
                    raise DataError(
                        f"{path} is past the limit of {MAX_SPARSE_CELLS:,} cells for a nearly empty workbook: a sheet "
                        f"reaches row {rows:,} and column {columns:,}. Delete any stray cell far from the table."
                    )


def require_span(cells: int, path: Path) -> None:
    """Refuse a workbook whose sheets span too many `cells`, filled or not."""
    advice = "Delete any stray cell far from the table, or save the table as CSV."
    require_within(cells, MAX_WORKBOOK_CELLS, "cells in a workbook, filled or not", path, advice)


def _extent(xml: IO[bytes]) -> tuple[int, int, int]:
    """The last row and column, and the number of filled cells. The size that a sheet states is often wrong."""
    rows = columns = filled = 0
    for block in _blocks(xml):
        cells = _FILLED_CELL.findall(block)
        if cells:
            rows = max(rows, *map(int, {row for _, row in cells}))
            # Aligned to the right, Z sorts before AA.
            last_column = max({name for name, _ in cells}, key=lambda name: name.rjust(7))
            columns = max(columns, _column_number(last_column))
            filled += len(cells)
    return rows, columns, filled


def _blocks(xml: IO[bytes]) -> Iterator[bytes]:
    """The XML in blocks. They overlap, so that no cell is missed. The few that are counted twice do not matter."""
    block = b""
    while more := xml.read(_BLOCK_BYTES):
        block = block[-_OVERLAP_BYTES:] + more
        yield block


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
