"""Any supported file as rows of text."""

import csv
import datetime as dt
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from cvarport.errors import DataError
from cvarport.market.files.text.delimited import BLOCK_CHARACTERS, read_delimited
from cvarport.market.files.text.formats import Format, format_of, open_text
from cvarport.market.files.text.limits import Tally
from cvarport.market.files.text.parquet import parquet_rows
from cvarport.market.files.text.rows import Rows, joined
from cvarport.market.files.text.workbook_size import require_loadable, require_span

TEXT_SUFFIXES = (".csv", ".txt", ".tsv", ".gz")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
# The most of a sheet that its layout is judged by. More would see past longer titles, and slow every file.
HEAD_ROWS = 200
HEAD_CELLS = 2_000_000


@dataclass(frozen=True)
class Sheet:
    """A file or worksheet, without its empty rows. `blocks` has all the rows from the top, and can be read once."""

    where: str
    name: str
    head: Rows
    blocks: Iterator[Rows]
    separator: str | None = None


@contextmanager
def open_sheets(path: Path, tally: Tally) -> Iterator[list[Sheet]]:
    """The file's sheets that have something in them. Failures while reading them become `DataError`."""
    stem = re.sub(r"(\.(csv|txt|tsv|xls.?|ods|parquet|pq))?(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    try:
        size = path.stat().st_size
        tally.require_room(size, path)
        if size == 0 and path.is_file():
            raise DataError(f"{path} is empty.")
        kind = format_of(path)
        if kind is Format.TEXT:
            with open_text(path, tally) as text:
                separator, blocks = read_delimited(text, path, tally)
                yield _filled([_sheet(str(path), stem, blocks, tally, separator)], path)
        elif kind is Format.PARQUET:
            rows = (list(map(_as_text, row)) for row in parquet_rows(path, tally))
            yield _filled([_sheet(str(path), stem, _in_blocks(rows), tally)], path)
        else:
            if kind is Format.ZIPPED_WORKBOOK:
                require_loadable(path, tally)
            yield _filled(_worksheets(path, stem, tally), path)
    except FileNotFoundError:
        raise DataError(f"{path} does not exist.") from None
    except UnicodeDecodeError:
        raise DataError(f"{path} mixes text encodings. Save it as 'CSV UTF-8' or as an Excel workbook.") from None
    except (OSError, EOFError, zlib.error, csv.Error, CalamineError, BadZipFile) as error:
        raise DataError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _filled(sheets: list[Sheet], path: Path) -> list[Sheet]:
    filled = [sheet for sheet in sheets if sheet.head]
    if filled:
        return filled
    raise DataError(f"{path} is empty.")


def _sheet(where: str, name: str, blocks: Iterable[Rows], tally: Tally, separator: str | None = None) -> Sheet:
    head, all_blocks = _head(tally.filled_rows(blocks, where))
    return Sheet(where, name, head, all_blocks, separator)


def _head(blocks: Iterator[Rows]) -> tuple[Rows, Iterator[Rows]]:
    """The rows that a table is judged by, fewer if they are very wide, and then all the rows again."""
    rows = Rows.starting_at(1, [])
    for block in blocks:
        rows = Rows(np.append(rows.lines, block.lines), rows.texts + block.texts, np.append(rows.widths, block.widths))
        if len(rows) >= HEAD_ROWS or rows.widths.sum() >= HEAD_CELLS:
            break
    count = int(rows.widths[:HEAD_ROWS].cumsum().searchsorted(HEAD_CELLS)) + 1
    return rows[: min(count, HEAD_ROWS)], chain([rows], blocks)


def _in_blocks(rows: Iterable[list[str]]) -> Iterator[Rows]:
    """Rows of cells, gathered into blocks of the size that delimited text is read in."""
    line = 1
    block: list[str] = []
    size = 0
    for text in map(joined, rows):
        block.append(text)
        size += len(text) + 1
        if size >= BLOCK_CHARACTERS:
            yield Rows.starting_at(line, block)
            line += len(block)
            block = []
            size = 0
    if block:
        yield Rows.starting_at(line, block)


def _as_text(cell: object) -> str:
    """A workbook's or Parquet file's value, as a CSV file would have it."""
    if isinstance(cell, float):
        return "" if cell != cell else repr(float(cell)).removesuffix(".0")
    if cell is None or cell is pd.NaT or cell is pd.NA:
        return ""
    return cell.isoformat() if isinstance(cell, dt.date) else str(cell)


def _worksheets(path: Path, stem: str, tally: Tally) -> list[Sheet]:
    """The visible sheets that have cells. A lone one takes the name of its file."""
    loaded = []
    spanned = 0
    # Given a path, calamine would go by its suffix.
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for name in (sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible):
            sheet = book.get_sheet_by_name(name)
            if sheet.end:
                last_row, last_column = sheet.end
                spanned += (last_row + 1) * (last_column + 1)
                require_span(spanned, path)
                loaded.append(sheet)
    names = [sheet.name for sheet in loaded] if len(loaded) > 1 else [stem] * len(loaded)
    return [
        _sheet(f"{path}, sheet {sheet.name}", name, _in_blocks(_worksheet_rows(sheet)), tally)
        for sheet, name in zip(loaded, names, strict=True)
    ]


def _worksheet_rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """A sheet's rows from column A, though calamine starts at the first column that is filled."""
    width = sheet.total_width + 1
    for row in sheet.iter_rows():
        yield [""] * (width - len(row)) + list(map(_as_text, row))
