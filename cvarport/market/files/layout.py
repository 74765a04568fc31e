"""Where a price table keeps its dates, tickers and prices."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from cvarport.errors import DataError
from cvarport.market.files.dates import is_date
from cvarport.market.files.numbers import is_number, is_text
from cvarport.market.files.roles import (
    PRICE_FIELDS,
    columns_by_role,
    role_of,
    split_heading,
    ticker_in,
    ticker_of_sheet,
)
from cvarport.market.files.sheets import Sheet
from cvarport.market.tickers import name_some

Grid = list[list[str]]
_END_OF_DAY = ["ticker", "date", "open", "high", "low", "close", "volume"]


class NoDatesError(DataError):
    """The sheet is not a price table at all."""


@dataclass
class Series:
    """One stock's columns, by field. In a long table `ticker` is the column that names each row's stock."""

    ticker: str | int
    date: int
    fields: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    """`start` is the place of the first data row in the sheet's head; `header` holds the rows above it."""

    start: int
    header: Grid
    width: int
    series: list[Series]
    notes: list[str]


def find_layout(sheet: Sheet, plain_field: str) -> Layout:
    """`plain_field` is what a column holds when its heading is only a ticker."""
    width = max(len(cells) for _, cells in sheet.head)
    grid = [[cell.strip() for cell in cells] + [""] * (width - len(cells)) for _, cells in sheet.head]
    date, start = _find_dates(grid, sheet.where)
    header, body = grid[:start], grid[start:]
    if header and sum(is_number(cell) and "." in cell for cell in header[-1]) > 1:
        raise DataError(f"{sheet.where}, row {sheet.head[start - 1][0]}: {header[-1][date]!r} is not a date.")
    if not _has_headings(header, body, date):
        header = [*header, _assumed_header(body, date, sheet.where)]
    notes: list[str] = []
    series = _by_field(header, body, date, sheet) or _by_ticker(header, body, date, plain_field, sheet.where, notes)
    headed = max(column for row in header for column, cell in enumerate(row) if cell) + 1
    return Layout(start, header, max(headed, date + 1), series, notes)


def _find_dates(grid: Grid, where: str) -> tuple[int, int]:
    """The date column and its first data row. Bare numbers count as dates only when nothing better does."""
    best, best_score = None, (False, False, False)
    for column, cells in enumerate(zip(*grid, strict=True)):
        # Dates lead or end a table; looking at every column of a wide one would be slow.
        if 12 <= column < len(grid[0]) - 12:
            continue
        dated = [row for row, cell in enumerate(cells) if is_date(cell)]
        named = [row for row, cell in enumerate(cells) if role_of(cell) == "date"]
        below = [row for row in dated if not named or row > named[0]]
        if below and len(below) >= (len(cells) - below[0]) / 2:
            spelt = not is_number(cells[below[-1]])
            score = (bool(named), spelt or len(cells[below[-1]]) == 8, spelt)
            if best is None or score > best_score:
                # A date among export details is followed by the header, not by more data.
                words = [row for row in range(below[0], below[-1]) if _is_heading(grid[row], column)]
                after = words[0] if words and not named and words[0] - below[0] < 10 else -1
                best, best_score = (column, next(row for row in below if row > after)), score
    if best is None:
        raise NoDatesError(f"{where} has no rows of dates and prices. It needs a column of dates such as 2024-01-31.")
    return best


def _is_heading(row: list[str], date: int) -> bool:
    return not is_date(row[date]) and any(row[:date] + row[date + 1 :]) and not any(map(is_number, row))


def _has_headings(header: Grid, body: Grid, date: int) -> bool:
    """Lines above the data may be only a title."""
    if date == 1 and is_text(body[0][0]):
        return any(role_of(row[date]) == "date" for row in header)
    return any(any(row[:date] + row[date + 1 :]) for row in header)


def _assumed_header(body: Grid, date: int, where: str) -> list[str]:
    """Without headings, only the end-of-day layouts are certain."""
    filled = max(column for row in body for column, cell in enumerate(row) if cell) + 1
    headings = {3: ["ticker", "date", "close"], 4: ["ticker", "date", "close", "volume"], 7: _END_OF_DAY}.get(filled)
    if headings is None or date > 1 or not any(is_text(row[1 - date]) for row in body):
        raise DataError(f"{where} has no headings. Add a first row that names the date column and the stocks.")
    return [*(headings[:2] if date else headings[1::-1]), *headings[2:], *[""] * (len(body[0]) - filled)]


def _by_field(header: Grid, body: Grid, date: int, sheet: Sheet) -> list[Series]:
    """Tables whose headings say Close, Volume and so on: long, one stock, or a block of columns for each stock."""
    dates = [column for column in range(len(body[0])) if any(role_of(row[column]) == "date" for row in header)]
    dates = sorted({date, *(column for column in dates if any(is_date(row[column]) for row in body))})
    for level in reversed(range(len(header))):
        headings = ["" if column in dates else cell for column, cell in enumerate(header[level])]
        roles = columns_by_role(headings)
        others = [*header[level + 1 :], *reversed(header[:level])]
        # VOL alone may be a ticker, and a title may say "Prices".
        if not ({"close", "adjusted"} & roles.keys() or "volume" in map(str.lower, headings)):
            continue
        if "ticker" in roles:
            return [Series(roles["ticker"], date, {name: roles[name] for name in PRICE_FIELDS if name in roles})]
        fields = _spread(headings, dates)
        for row in others:
            if series := _blocks(fields, row, dates):
                return series
        if any(role_of(row[date]) == "date" for row in header[level + 1 :]):
            continue
        if _has_repeats([cell.lower() for cell in headings if role_of(cell) in PRICE_FIELDS]):
            raise DataError(f"{sheet.where} has several price columns, and no row that says whose each one is.")
        ticker = ticker_of_sheet(sheet.name, [cell for row in others for cell in row])
        return [Series(ticker, date, {name: roles[name] for name in PRICE_FIELDS if name in roles})]
    return []


def _spread(row: list[str], dates: list[int]) -> list[str]:
    """A merged heading is stored in its first cell only."""
    spread = list(row)
    for column in range(1, len(row)):
        spread[column] = row[column] or ("" if column in dates else spread[column - 1])
    return spread


def _has_repeats(items: Sequence[object]) -> bool:
    return len(set(items)) < len(items)


def _blocks(fields: list[str], row: list[str], dates: list[int]) -> list[Series]:
    """The series if `row` names the stock of each field, for two stocks or more."""
    names = _spread(["" if role_of(cell) in ("date", "ticker", "close") else cell for cell in row], dates)
    cells = [
        (ticker_in(names[column]), role, column)
        for column, heading in enumerate(fields)
        if column not in dates and (role := role_of(heading)) in PRICE_FIELDS and (row[column] or names[column])
        # Spreading runs on past the end of the table.
        if row[column] or heading != fields[column - 1] or names[column] != names[column - 1]
    ]
    per_field = Counter(role for _, role, _ in cells)
    if max(per_field.values(), default=0) < 2 or _has_repeats([cell[:2] for cell in cells]):
        return []
    return _group(cells, dates)


def _group(cells: list[tuple[str, str, int]], dates: list[int]) -> list[Series]:
    series: dict[str, Series] = {}
    for ticker, role, column in cells:
        date = max((date for date in dates if date < column), default=dates[0])
        series.setdefault(ticker, Series(ticker, date)).fields[role] = column
    return list(series.values())


def _by_ticker(header: Grid, body: Grid, date: int, plain_field: str, where: str, notes: list[str]) -> list[Series]:
    """Wide tables, whose headings are tickers, alone or joined to a field."""

    def likeness(level: int) -> tuple[int, bool, int]:
        row = header[level]
        distinct = {cell for column, cell in enumerate(row) if column != date and re.search(r"\w", cell)}
        return len(distinct), role_of(row[date]) in ("date", "ticker"), level

    dated = [row for row in header if role_of(row[date]) == "date" and any(row[:date] + row[date + 1 :])]
    headings = dated[-1] if dated else header[max(range(len(header)), key=likeness)]
    dates = sorted({date, *(column for column, cell in enumerate(headings) if cell.lower() in ("date", "dates"))})
    cells, ignored = [], []
    for column, heading in enumerate(headings):
        values = [row[column] for row in body if is_date(row[date])]
        if column in dates or (not heading and column < date):
            continue
        if not heading:
            if any(map(is_number, values)) and any(headings[column:]):
                raise DataError(f"{where}: column {column + 1} has numbers but no ticker above them.")
        elif any(map(is_text, values)) and not any(re.search(r"\d", value) for value in values):
            ignored.append(heading)
        else:
            ticker, role = split_heading(heading) or (heading, plain_field)
            cells += [(ticker_in(ticker), role, column)] if role != "other" else []
    if repeated := [key[0] for key, count in Counter(cell[:2] for cell in cells).items() if count > 1]:
        raise DataError(f"{where} has more than one column for {name_some(repeated)}. Keep one.")
    unpriced = sum(role_of(heading) == "other" for heading in headings) > 1
    if not cells or unpriced or any(role_of(heading) == "ticker" for heading in ignored):
        raise DataError(f"{where} has no column of closing prices. Head it Close, Adj Close or Price.")
    if ignored:
        notes.append(f"{where}: ignored {name_some(ignored)}, which holds text and no prices.")
    return _group(cells, dates)
