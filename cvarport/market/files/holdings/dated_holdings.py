"""A custodian's holdings on several dates: one file with a column of dates, or a folder of dated files."""

import datetime as dt
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.cells.dates import is_date, read_dates
from cvarport.market.files.holdings.statement_files import holdings_columns, holdings_tables, statement_in
from cvarport.market.files.lists.records import records_in
from cvarport.market.files.lists.tables import Table, read_tables
from cvarport.market.files.text.limits import require_within
from cvarport.market.files.text.rows import Row
from cvarport.market.settings import DateOrder
from cvarport.market.statement import Statement
from cvarport.market.tickers import name_some

# Twenty years of trading days.
MAX_DATES = 5_000


def files_of(path: Path) -> list[Path]:
    """The file itself, or those in a folder, without hidden files and Excel's lock files."""
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith((".", "~$")))
    require_within(len(files), MAX_DATES, "files", path)
    if not files:
        raise DataError(f"{path} has no files of holdings. Output folders are named without --holdings.")
    return files


def read_statements(path: Path, date_order: DateOrder | None = None, account: str | None = None) -> list[Statement]:
    """A statement for each date, in order. Each date is read as `read_statement` reads a whole file."""
    by_date: dict[pd.Timestamp, tuple[Path, Statement]] = {}
    for file in files_of(path):
        for statement in _statements_in(file, date_order, account):
            if statement.date is None:
                raise DataError(
                    f"{file} does not say which day it describes. Give it a column headed Date, and --date-order if "
                    "the dates could be read both ways."
                )
            if statement.date in by_date:
                raise DataError(f"Both {by_date[statement.date][0]} and {file} are of {statement.date:%Y-%m-%d}.")
            by_date[statement.date] = file, statement
        require_within(len(by_date), MAX_DATES, "dates", path)
    return [by_date[date][1] for date in sorted(by_date)]


def _statements_in(path: Path, order: DateOrder | None, account: str | None) -> list[Statement]:
    notes: list[str] = []
    every_table = read_tables(path)
    tables = holdings_tables(every_table, notes)
    columns = [holdings_columns(table) for table in tables]
    if not all("date" in roles for roles in columns):
        return [statement_in(every_table, path, order, account)]
    rows: list[tuple[int, int, list[str]]] = []
    date_texts = []
    for place, table in enumerate(tables):
        for (number, cells), text in _dated_rows(table, columns[place], notes=notes):
            rows.append((place, number, cells))
            date_texts.append(text)
    row_numbers = [number for _, number, _ in rows]
    days = read_dates(date_texts, order, lambda row: f"{tables[0].where}, row {row_numbers[row]}")
    date_count = len(set(days.tolist()))
    require_within(date_count, MAX_DATES, "dates", path)
    if date_count < 2:
        return [statement_in(every_table, path, order, account)]
    # What stands above the table, such as a total, is of one date at most.
    if any(sum(map(bool, cells)) > 1 for _, cells in tables[0].titles):
        notes.append(f"{tables[0].where}: only the rows under the headings are read.")
    by_date = _tables_by_date(tables, columns, rows, days.tolist())
    statements = []
    for date, tables_of_date in by_date.items():
        try:
            statement = statement_in([table for table in tables_of_date if table.rows], path, order, account)
        except DataError as error:
            raise DataError(f"The holdings of {date}: {error}") from None
        statements.append(replace(statement, date=pd.Timestamp(date), notes=(*notes, *statement.notes)))
    return statements


def _tables_by_date(
    tables: list[Table], columns: list[dict[str, int]], rows: list[tuple[int, int, list[str]]], days: list[dt.date]
) -> dict[dt.date, list[Table]]:
    """For each date in order, the tables with only its rows. A row is its table's place, its number and its cells."""
    by_date = {date: [replace(table, titles=[], rows=[], asides=[]) for table in tables] for date in sorted(set(days))}
    for (place, number, cells), date in zip(rows, days, strict=True):
        column = columns[place]["date"]
        dated_cells = cells + [""] * (column + 1 - len(cells))
        dated_cells[column] = str(date)
        by_date[date][place].rows.append((number, dated_cells))
    return by_date


def _dated_rows(table: Table, columns: dict[str, int], notes: list[str]) -> list[tuple[Row, str]]:
    """Each row with its date, which may be written only once, at the head of its rows. An undated total has no day."""
    cells = dict(table.rows)
    dated = []
    undated = []
    date = ""
    for record in records_in(table, columns, tuple(columns), totals=True):
        number = int(record["row"])
        is_figure = any(record[role] for role in columns if role not in ("ticker", "date"))
        if record["total"] and not is_date(record["date"]):
            continue
        if is_figure or is_date(record["date"]):
            date = record["date"] or date
        if is_figure or (record["ticker"] and record["date"]):
            if not date:
                raise DataError(f"{record['place']} has no date.")
            dated.append(((number, cells[number]), record["date"] or date))
            if not record["date"]:
                undated.append(number)
    if undated:
        notes.append(f"{table.where}: a row with no date takes the one above it (row {name_some(undated, 3)}).")
    return dated
