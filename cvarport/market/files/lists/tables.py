"""The tables in a small file: which rows are headings, and which rows belong under them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from cvarport.errors import DataError
from cvarport.market.files.cells.headings import as_meant, layout_error
from cvarport.market.files.cells.numbers import decimal_mark, is_number, is_text
from cvarport.market.files.cells.roles import columns_by_role, looks_like_code, role_of, ticker_in
from cvarport.market.files.text.limits import Tally, require_within
from cvarport.market.files.text.rows import Row, Rows
from cvarport.market.files.text.sheets import Sheet, open_sheets

# These limits are judgements, like those in `text/limits.py`.
MAX_RECORDS = 200_000
MAX_TABLE_CELLS = 5_000_000
MAX_TABLE_BYTES = 100 * 2**20
MAX_TABLES = 5_000
# How far down doubtful headings are looked for, and how far below them for evidence. A judgement.
_NEAR_ROWS = 30
_LISTED_CODE = re.compile(r"(ASX:)?[A-Z0-9]{2,3}(\.[A-Z]{1,2})?", re.I)
_TICKER = re.compile(r"(?=.*[A-Z])[A-Z0-9]{1,6}([.-][A-Z0-9]{1,4})*")
_CODE_HEADING = re.compile("ticker|symbol|code|security|stock|holding|constituent|identifier", re.I)
_FIGURE_ROLES = {"shares", "value", "amount", "weight", "close", "expected_return"}


@dataclass(frozen=True)
class Table:
    """Rows under one set of headings.

    `headings` is empty if there are none. `titles` are the rows of the sheet that are above every table.

    In a statement of several sections, `section` is the name that starts each row of this one. `asides` are the rows
    below it that belong to other sections.
    """

    where: str
    separator: str | None
    headings: list[str]
    ticker_column: int
    titles: list[Row]
    section: str | None = None
    rows: list[Row] = field(default_factory=list)
    asides: list[Row] = field(default_factory=list)
    _filled: dict[int, list[str]] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def columns(self) -> dict[str, int]:
        """The best column for each role."""
        roles = {
            role: column for role, column in columns_by_role(self.headings).items() if column != self.ticker_column
        }
        return roles | {"ticker": self.ticker_column}

    @property
    def decimal(self) -> str:
        """The decimal mark that its numbers use."""
        return decimal_mark((cell for _, cells in self.rows for cell in cells), self.separator) or "."

    def refusal(self, message: str, meaning: str) -> DataError:
        """An error about its layout, which lists its headings or, if it has none, its fullest row of words."""
        headings = self.headings or likely_headings([*self.titles, *self.rows[:10]])
        return layout_error(message, headings, meaning) if headings else DataError(message)

    def cells_in(self, column: int) -> list[str]:
        """The filled cells of a column. They are gathered once, so all the rows must be in."""
        if column not in self._filled:
            texts = (cells[column].strip() for _, cells in self.rows if column < len(cells))
            self._filled[column] = list(filter(None, texts))
        return self._filled[column]


def read_tables(path: Path, is_list: bool = False) -> list[Table]:
    """Every table that has headings or, if none has, the first sheet as one."""
    contents = sheet_rows(path)
    tables = [table for sheet, rows in contents for table in _headed_tables(sheet, rows)]
    if tables:
        require_within(len(tables), MAX_TABLES, "tables", path)
        return tables
    sheet, rows = contents[0]
    titles, rows = _without_headings(rows, is_list, path)
    return [Table(sheet.where, sheet.separator, [], 0, titles, rows=rows)]


def sheet_rows(path: Path) -> list[tuple[Sheet, list[Row]]]:
    """Each sheet's rows, without comments."""
    with open_sheets(path, Tally(MAX_TABLE_BYTES)) as sheets:
        return list(_contents(sheets, path))


def _contents(sheets: list[Sheet], path: Path) -> Iterator[tuple[Sheet, list[Row]]]:
    count = cells_before = 0
    for sheet in sheets:
        rows = []
        width = cell_count = 0
        for height, (line, cells) in enumerate(chain.from_iterable(map(Rows.listed, sheet.blocks)), 1):
            count += 1
            width = max(width, len(cells))
            cell_count = height * width
            require_within(count, MAX_RECORDS, "rows", path)
            require_within(cells_before + cell_count, MAX_TABLE_CELLS, "cells, filled or not", path)
            if not any(map(is_number, cells)):
                cells = as_meant(cells, only_roles=True)
            # A column of row numbers is often headed "#".
            if not cells[0].startswith("#") or _is_numbered_heading(cells):
                rows.append((line, cells))
        cells_before += cell_count
        yield sheet, rows


def _is_numbered_heading(cells: list[str]) -> bool:
    return cells[0].strip() == "#" and "ticker" in columns_by_role(cells)


def _headed_tables(sheet: Sheet, rows: list[Row]) -> list[Table]:
    """A sheet's tables: each row of headings starts one."""
    columns = (_ticker_heading(rows, number) for number in range(len(rows)))
    starts = {number: column for number, column in enumerate(columns) if column is not None}
    if not starts:
        starts = _headings_over_codes(rows)
    # "Code, ZZZ" among the titles is not a table, and NAME or CODE further down a list is a stock.
    fullness = {number: len(columns_by_role(rows[number][1])) for number in starts}
    first = min(starts, key=lambda number: (fullness[number] < 2, number), default=len(rows))
    tables: list[Table] = []
    titles = rows[:first]
    for number, (line, cells) in enumerate(rows[first:], first):
        if number == first or fullness.get(number, 0) > 1:
            tables.append(Table(sheet.where, sheet.separator, cells, starts[number], titles, _section_of(rows, number)))
        elif tables[-1].section in (None, cells[0]) and cells != tables[-1].headings:
            tables[-1].rows.append((line, cells))
        elif cells != tables[-1].headings:
            tables[-1].asides.append((line, cells))
    return list(map(_with_varying_ticker, tables))


def _with_varying_ticker(table: Table) -> Table:
    """A code that is the same on every row is the fund's, if another column has a code for each row."""
    tickers = [cell for cell in table.cells_in(table.ticker_column) if len(cell.split()) < 3]
    if len(tickers) < 2 or len(set(tickers)) > 1:
        return table
    for column, heading in enumerate(table.headings):
        names_codes = _CODE_HEADING.search(heading) and role_of(heading) in (None, "ticker", "isin", "shares")
        codes = {cell for cell in table.cells_in(column) if len(cell) > 2 and looks_like_code(ticker_in(cell))}
        codes = {code for code in codes if not is_number(code)}
        if names_codes and 2 * len(codes) > len(tickers):
            return replace(table, ticker_column=column)
    return table


def _section_of(rows: list[Row], heading: int) -> str | None:
    """The name of a statement's section, if it starts both this row of headings and the next row."""
    label = rows[heading][1][0]
    starts_next_row = heading + 1 < len(rows) and rows[heading + 1][1][0] == label
    return label if label and not role_of(label) and starts_next_row else None


def _ticker_heading(rows: list[Row], number: int) -> int | None:
    """The column of a row's ticker heading. RIC, ASX or CODE is a stock unless the rest of the file says otherwise."""
    cells = rows[number][1]
    if "ticker" not in map(role_of, cells) or any(map(is_number, cells)):
        return None
    roles = columns_by_role(cells)
    column = roles["ticker"]
    word = cells[column].strip()
    # A stock's own row may say "Stock" or "ASX", but then it has a code too.
    has_code = any(_LISTED_CODE.fullmatch(cell.strip()) and not role_of(cell) for cell in cells)
    if has_code and word.lower() in ("stock", "stocks", "asx") and not _FIGURE_ROLES & roles.keys():
        return None
    if not looks_like_code(word) or (len(word) > 3 and len(roles) > 1):
        return column if len(roles) > 1 or number < _NEAR_ROWS else None
    if number >= _NEAR_ROWS:
        return None
    if any(looks_like_code(other[column]) for _, other in rows[:number] if column < len(other)):
        return None
    below = _rows_below(rows, number)
    # A stock's own group may be called Commodity.
    role_columns = [other for role, other in roles.items() if role != "group" or len(roles) == len(cells)]
    spelt_out = any(not looks_like_code(cells[other]) for other in role_columns)
    over_numbers = any(is_number(row[roles[role]]) for role in _FIGURE_ROLES & roles.keys() for row in below)
    unlike_the_rest = len(word) > 3 or (word.upper() == "RIC" and below and all("." in row[column] for row in below))
    return column if spelt_out or over_numbers or unlike_the_rest else None


def _rows_below(rows: list[Row], number: int) -> list[list[str]]:
    """The cells of the next rows that are at least as wide as this one."""
    _, headings = rows[number]
    return [cells for _, cells in rows[number + 1 : number + _NEAR_ROWS] if len(cells) >= len(headings)]


def _headings_over_codes(rows: list[Row]) -> dict[int, int]:
    """A row such as ``Name`` or ``Investment, Units``, with the column under it that holds the codes."""
    for number, (_, cells) in enumerate(rows[:_NEAR_ROWS]):
        starts_with_code = looks_like_code(cells[0]) and len(cells[0].strip()) < 4
        if any(map(is_number, cells)) or (starts_with_code and not _FIGURE_ROLES & set(map(role_of, cells[1:]))):
            break
        if not any(role_of(cell) for cell in cells if len(cell.strip()) > 3):
            continue
        below = _rows_below(rows, number)
        for column, heading in enumerate(cells):
            tickers = [ticker_in(row[column]) for row in below]
            codes = sum(looks_like_code(ticker) and not ticker.isdigit() for ticker in tickers)
            if 2 * codes > len(below) and role_of(heading) in (None, "name", "shares"):
                return {number: column}
            if _CODE_HEADING.search(heading) and role_of(heading) in (None, "isin") and _are_tickers(tickers):
                return {number: column}
    return {}


def _are_tickers(cells: list[str]) -> bool:
    """Whether most of those that are filled could be tickers, which an ISIN, a CUSIP or a SEDOL could not."""
    filled = [cell for cell in cells if is_text(cell) or is_number(cell)]
    return 2 * sum(bool(_TICKER.fullmatch(cell)) for cell in filled) > len(filled)


def _without_headings(rows: list[Row], is_list: bool, path: Path) -> tuple[list[Row], list[Row]]:
    """The titles and the rest. In a list, a line of several codes becomes a row for each."""
    # Split one row at a time: the words of a whole file take far more memory than its text.
    codes = [all(map(_LISTED_CODE.fullmatch, _words(cells))) for _, cells in rows]
    untitled = (number for number, (_, cells) in enumerate(rows) if codes[number] or " " not in ticker_in(cells[0]))
    start = next(untitled, 0)
    if is_list and all(codes[start:]):
        require_within(sum(len(_words(cells)) for _, cells in rows[start:]), MAX_RECORDS, "tickers", path)
        return rows[:start], [(line, [code]) for line, cells in rows[start:] for code in _words(cells)]
    if is_list and len(rows) - start == 1:
        line, cells = rows[start]
        return rows[:start], [(line, [cell]) for cell in cells if cell.strip()]
    return rows[:start], rows[start:]


def _words(cells: list[str]) -> list[str]:
    return re.split(r"[\s,;]+", " ".join(cells).strip())


def likely_headings(rows: Iterable[Row]) -> list[str]:
    """The fullest row that has no numbers. Empty if there is none."""
    worded = (cells for _, cells in rows if not any(map(is_number, cells)))
    return max(worded, key=lambda cells: sum(map(bool, cells)), default=[])
