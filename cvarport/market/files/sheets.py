"""Any supported file as rows of text."""

import csv
import datetime as dt
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from cvarport.errors import DataError
from cvarport.market.files.formats import Format, format_of, open_text, require_size
from cvarport.market.prices import MAX_CELLS

TEXT_SUFFIXES = (".csv", ".txt", ".tsv", ".gz")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
MAX_LINE = 4 * 2**20
HEAD_ROWS = 200

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    """A file or worksheet. Rows carry their line numbers, and empty rows are left out. `rest` can be read once."""

    where: str
    name: str
    head: list[Row]
    rest: Iterator[Row]
    separator: str | None = None


@contextmanager
def open_sheets(path: Path) -> Iterator[list[Sheet]]:
    """The file's sheets that have something in them. Failures while reading them become `DataError`."""
    stem = re.sub(r"(\.(csv|txt|tsv|xls.?|ods|parquet|pq))?(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    try:
        require_size(size := path.stat().st_size, str(path))
        if size == 0 and path.is_file():
            raise DataError(f"{path} is empty.")
        kind = format_of(path)
        if kind is Format.WORKBOOK:
            yield _filled(_worksheets(path, stem), path)
        elif kind is Format.PARQUET:
            yield _filled([_sheet(str(path), stem, _parquet_rows(path))], path)
        else:
            with open_text(path) as text:
                lines = _bounded(iter(lambda: text.readline(MAX_LINE), ""), path)
                yield _filled([_text_sheet(str(path), stem, lines)], path)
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


def _sheet(where: str, name: str, rows: Iterable[list[str]], separator: str | None = None) -> Sheet:
    filled = ((line, cells) for line, cells in enumerate(rows, 1) if any(map(str.strip, cells)))
    return Sheet(where, name, list(islice(filled, HEAD_ROWS)), filled, separator)


def _bounded(lines: Iterator[str], path: Path) -> Iterator[str]:
    """Compressed text has no size until it is read."""
    size = 0
    for line in lines:
        size += len(line)
        require_size(size, str(path))
        if len(line) == MAX_LINE:
            raise DataError(f"{path} has a line past the limit of {MAX_LINE:,} characters.")
        yield "\n" if line.startswith(("```", "sep=")) else line


def _text_sheet(where: str, name: str, lines: Iterator[str]) -> Sheet:
    head = list(islice(lines, HEAD_ROWS))
    sample = [re.sub(r'"[^"]*"', "", line).strip(" \r\n") for line in head if line.strip() and line[0] != "#"]

    def regularity(mark: str) -> int:
        """The most lines that the mark splits alike."""
        return max(Counter(line.count(mark) for line in sample if mark in line).values(), default=0)

    # The comma loses a tie, because it is also a decimal mark.
    separator = max("\t;|,", key=regularity)
    if 2 * regularity(separator) <= len(sample) < 2 * sum(bool(re.search(r" +[\d.]+$", line)) for line in sample):
        separator = " "
    return _sheet(where, name, csv.reader(chain(head, lines), delimiter=separator, skipinitialspace=True), separator)


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return "" if cell != cell else repr(float(cell)).removesuffix(".0")
    if cell is None or cell is pd.NaT or cell is pd.NA:
        return ""
    return cell.isoformat() if isinstance(cell, dt.date) else str(cell)


def _worksheets(path: Path, stem: str) -> list[Sheet]:
    # Given a path, calamine would go by its suffix.
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        grids = {name: grid for name in visible if (grid := book.get_sheet_by_name(name).to_python(False))}
    return [
        _sheet(f"{path}, sheet {name}", name if len(grids) > 1 else stem, (list(map(_as_text, row)) for row in grid))
        for name, grid in grids.items()
    ]


def _parquet_rows(path: Path) -> Iterator[list[str]]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise DataError(f'{path}: reading Parquet needs pyarrow. Run: pip install ".[parquet]"') from None
    try:
        metadata = parquet.read_metadata(path)
        if metadata.num_rows * metadata.num_columns > MAX_CELLS:
            raise DataError(f"{path} is past the limit of {MAX_CELLS:,} cells.")
        frame = pd.read_parquet(path)
    except ArrowException as error:
        raise DataError(f"{path} cannot be read as Parquet: {error}") from None
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index()
    for level in range(frame.columns.nlevels):
        yield [_as_text(label) for label in frame.columns.get_level_values(level)]
    for row in frame.itertuples(index=False, name=None):
        yield list(map(_as_text, row))
