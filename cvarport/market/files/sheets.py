"""Any supported file as rows of text."""

import csv
import datetime as dt
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TextIO, TypeVar
from zipfile import BadZipFile

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from cvarport.errors import DataError
from cvarport.market.files.formats import Format, format_of, open_text
from cvarport.market.files.limits import Row, Tally
from cvarport.market.files.parquet import parquet_rows
from cvarport.market.files.workbook_size import require_loadable, require_span

TEXT_SUFFIXES = (".csv", ".txt", ".tsv", ".gz")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
MAX_LINE = 4 * 2**20
HEAD_ROWS = 200
HEAD_CELLS = 2_000_000
HEAD_CHARACTERS = 16 * 2**20

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Sheet:
    """A file or worksheet. Rows carry their line numbers, and empty rows are left out. `rest` can be read once."""

    where: str
    name: str
    head: list[Row]
    rest: Iterator[Row]
    separator: str | None = None


@contextmanager
def open_sheets(path: Path, tally: Tally) -> Iterator[list[Sheet]]:
    """The file's sheets that have something in them. Failures while reading them become `DataError`."""
    stem = re.sub(r"(\.(csv|txt|tsv|xls.?|ods|parquet|pq))?(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    try:
        tally.require_room(size := path.stat().st_size, path)
        if size == 0 and path.is_file():
            raise DataError(f"{path} is empty.")
        kind = format_of(path)
        if kind is Format.TEXT:
            with open_text(path, tally) as text:
                yield _filled([_text_sheet(path, stem, text, tally)], path)
        elif kind is Format.PARQUET:
            rows = (list(map(_as_text, row)) for row in parquet_rows(path, tally))
            yield _filled([_sheet(str(path), stem, rows, tally)], path)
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
    if filled := [sheet for sheet in sheets if sheet.head]:
        return filled
    raise DataError(f"{path} is empty.")


def _sheet(where: str, name: str, rows: Iterable[list[str]], tally: Tally, separator: str | None = None) -> Sheet:
    filled = tally.filled_rows(rows, where)
    return Sheet(where, name, _head(filled, lambda row: len(row[1]), HEAD_CELLS), filled, separator)


def _head(rows: Iterator[_Item], size_of: Callable[[_Item], int], enough: int) -> list[_Item]:
    """The rows that a table is judged by: fewer if they are very wide."""
    head = []
    for row in rows:
        head.append(row)
        enough -= size_of(row)
        if enough <= 0 or len(head) == HEAD_ROWS:
            break
    return head


def _text_sheet(path: Path, name: str, text: TextIO, tally: Tally) -> Sheet:
    lines = ("\n" if line.startswith(("```", "sep=")) else line for line in iter(lambda: text.readline(MAX_LINE), ""))
    head = _head(lines, len, HEAD_CHARACTERS)
    separator = _separator(head)
    return _sheet(str(path), name, _text_rows(chain(head, lines), separator, path, tally), tally, separator)


def _text_rows(lines: Iterator[str], separator: str, path: Path, tally: Tally) -> Iterator[list[str]]:
    """Compressed text has no size until it is read, and quotes can make one row of any number of lines."""
    size = row_start = 0
    room = tally.max_bytes - tally.size

    def counted() -> Iterator[str]:
        nonlocal size
        for line in lines:
            size += len(line)
            if size - row_start >= MAX_LINE:
                raise DataError(f"{path} has a row past the limit of {MAX_LINE:,} characters.")
            if size > room:
                tally.require_room(size, path)
            yield line

    for cells in csv.reader(counted(), delimiter=separator, skipinitialspace=True):
        row_start = size
        yield cells
    tally.add_bytes(size, path)


def _separator(head: list[str]) -> str:
    sample = [re.sub(r'"[^"]*"', "", line).strip(" \r\n") for line in head if line.strip() and line[0] != "#"]

    def regularity(mark: str) -> int:
        """The most lines that the mark splits alike."""
        return max(Counter(line.count(mark) for line in sample if mark in line).values(), default=0)

    # The comma loses a tie, because it is also a decimal mark.
    separator = max("\t;|,", key=regularity)
    if 2 * regularity(separator) <= len(sample) < 2 * sum(bool(re.search(r" [\d.]+$", line)) for line in sample):
        return " "
    return separator


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return "" if cell != cell else repr(float(cell)).removesuffix(".0")
    if cell is None or cell is pd.NaT or cell is pd.NA:
        return ""
    return cell.isoformat() if isinstance(cell, dt.date) else str(cell)


def _worksheets(path: Path, stem: str, tally: Tally) -> list[Sheet]:
    loaded = []
    spanned = 0
    # Given a path, calamine would go by its suffix.
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for name in (sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible):
            if end := (sheet := book.get_sheet_by_name(name)).end:
                spanned += (end[0] + 1) * (end[1] + 1)
                require_span(spanned, path)
                loaded.append(sheet)
    return [
        _sheet(f"{path}, sheet {sheet.name}", sheet.name if len(loaded) > 1 else stem, _worksheet_rows(sheet), tally)
        for sheet in loaded
    ]


def _worksheet_rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """From column A, though calamine starts at the first column that is filled."""
    width = sheet.total_width + 1
    for row in sheet.iter_rows():
        yield [""] * (width - len(row)) + list(map(_as_text, row))
