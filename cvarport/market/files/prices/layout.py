"""Where a price table keeps its dates, tickers and prices."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

from cvarport.errors import DataError
from cvarport.market.exchange_rates import pair_of
from cvarport.market.files.cells.dates import LEAST_DATE_NUMBER, are_dates, is_date
from cvarport.market.files.cells.headings import as_meant, layout_error, meaning_of
from cvarport.market.files.cells.numbers import is_error, is_number, is_text
from cvarport.market.files.cells.roles import (
    BAR_ROLES,
    PRICE_FIELDS,
    SERIES_FIELDS,
    are_fields,
    columns_by_role,
    is_datastream_volume,
    looks_like_code,
    ranked_role,
    role_of,
    split_heading,
    ticker_in,
    ticker_of_sheet,
)
from cvarport.market.files.cells.units import unit_named, without_unit
from cvarport.market.files.prices.column_order import assumed_headings, check_headings, require_stocks
from cvarport.market.files.prices.head import Head
from cvarport.market.files.prices.stock_columns import Grid, StockColumns
from cvarport.market.files.text.sheets import Sheet
from cvarport.market.tickers import name_some

# Dates lead or end a table, so only this many columns at each side are searched: all of a wide one would be slow.
_EDGE_COLUMNS = 12
# How many rows of titles and export details may stand above the headings. A judgement.
_TITLE_ROWS = 10
_KIND_OF_CLOSE = re.compile(r"\([^()]*(adj|\braw\b|\btraded\b)", re.I)


class NoDatesError(DataError):
    """The sheet is not a price table at all."""


@dataclass(frozen=True)
class Layout:
    """Where a sheet keeps each stock's prices.

    The data start on `line`. `header` holds the rows above it, and `body` the rest of the sheet's head.
    """

    line: int
    header: Grid
    body: Head
    width: int
    series: list[StockColumns]
    notes: list[str]


def find_layout(sheet: Sheet, plain_field: str) -> Layout:
    """Judge a sheet's layout from its first rows.

    `plain_field` is what a column holds when its heading is only a ticker.
    """
    head = Head.of(sheet.head)
    date, start = _find_dates(head, sheet.where)
    header = [as_meant(head.row(row)) for row in range(start)]
    body = head.below(start)
    if header and sum("." in cell and is_number(cell) for cell in header[-1]) > 1:
        raise DataError(f"{sheet.where}, row {sheet.head.lines[start - 1]}: {header[-1][date]!r} is not a date.")
    if _has_headings(header, body, date):
        header[-1] = _with_long_rates_headed(header[-1], body, date)
    else:
        header = [*header, assumed_headings(body.dated(date), date, sheet.where)]
    notes: list[str] = []
    try:
        series = _by_field(header, body, date, sheet) or _by_ticker(header, body, date, plain_field, sheet.where, notes)
        notes += check_headings(body, series, sheet.where)
    except DataError as error:
        raise layout_error(str(error), max(reversed(header), key=_filled), plain_field) from None
    headed = max(column for row in header for column, cell in enumerate(row) if cell) + 1
    return Layout(int(sheet.head.lines[start]), header, body, max(headed, date + 1), series, notes)


def _filled(row: Iterable[str]) -> int:
    return sum(map(bool, row))


def _with_long_rates_headed(headings: list[str], body: Head, date: int) -> list[str]:
    """Beside a column of currency pairs, a lone column of numbers is their rates, whatever the two are called."""
    if body.width != 3:
        return headings
    pairs = [column for column in range(3) if any(map(pair_of, map(ticker_in, body.words(column))))]
    if len(pairs) != 1 or date in pairs:
        return headings
    headed = ["close"] * 3
    headed[date] = headings[date]
    headed[pairs[0]] = "ticker"
    return headed


def _find_dates(head: Head, where: str) -> tuple[int, int]:
    """The date column and its first data row. Bare numbers count as dates only when nothing better does."""
    best = None
    # Whether it is headed as dates, whether they are more than short numbers, and whether they are no numbers at all.
    best_score = (False, False, False)
    for column in range(head.width):
        if _EDGE_COLUMNS <= column < head.width - _EDGE_COLUMNS:
            continue
        words = head.words(column)
        names = [word for word in words if _names_dates(meaning_of(word, only_roles=True) or word)]
        has_dates = any(map(is_date, words))
        could_win = best is None or (bool(names), True, has_dates) > best_score
        if not could_win or not (has_dates or head.has_figures(column, LEAST_DATE_NUMBER)):
            continue
        cells = head.column(column)
        top = min(map(cells.index, names), default=-1) + 1
        below = list(compress(range(top, len(cells)), map(is_date, cells[top:])))
        if below and len(below) >= (len(cells) - below[0]) / 2 and are_dates(cells[below[0] :]):
            last_date = cells[below[-1]]
            spelt = not is_number(last_date)
            is_long_number = len(last_date) >= len("YYYYMMDD") and last_date.isdigit()
            score = (bool(names), spelt or is_long_number, spelt)
            if best is None or score > best_score:
                start = below[0] if names else _first_data_row(head, column, below)
                best = (column, start)
                best_score = score
    if best is None:
        message = f"{where} has no rows of dates and prices. It needs a column of dates such as 2024-01-31."
        top_rows = [head.row(row) for row in range(min(len(head), _TITLE_ROWS))]
        raise NoDatesError(str(layout_error(message, max(top_rows, key=_filled), "date")))
    return best


@lru_cache(maxsize=100_000)
def _names_dates(cell: str) -> bool:
    return role_of(cell) == "date"


def _first_data_row(head: Head, date: int, dated: list[int]) -> int:
    """Where the data start, among the `dated` rows.

    A date among export details is followed by the header, not by more data.
    """
    undated = (row for row in range(dated[0], min(dated[0] + _TITLE_ROWS, dated[-1])) if row not in dated)
    heading = next((row for row in undated if _is_heading(head.row(row), date)), -1)
    return next(row for row in dated if row > heading)


def _is_filled_beside(row: list[str], date: int) -> bool:
    """Whether the row has anything outside the column of dates."""
    return any(row[:date] + row[date + 1 :])


def _is_heading(row: list[str], date: int) -> bool:
    return _is_filled_beside(row, date) and not any(map(is_number, row))


def _has_headings(header: Grid, body: Head, date: int) -> bool:
    """Whether the rows above the data are headings, and not only a title."""
    if date == 1 and is_text(body.column(0)[0]):
        return any(role_of(row[date]) == "date" for row in header)
    return any(_is_filled_beside(row, date) for row in header)


def _by_field(header: Grid, body: Head, date: int, sheet: Sheet) -> list[StockColumns]:
    """Tables whose headings say Close, Volume and so on: long, one stock, or a block of columns for each stock."""
    named = [column for column in range(body.width) if any(role_of(row[column]) == "date" for row in header)]
    dates = {date, *(column for column in named if column != date and _holds_dates(body.column(column)))}
    for level in reversed(range(len(header))):
        headings = _without_cells(header[level], dates)
        roles = columns_by_role(headings)
        others = [*header[level + 1 :], *reversed(header[:level])]
        # VOL alone may be a ticker, and a title may say "Prices".
        if not ({"close", "adjusted"} & roles.keys() or "volume" in map(str.lower, headings)):
            continue
        ticker_column = _ticker_column(headings, body, date)
        if _are_joined(headings) or not (ticker_column is not None or are_fields(_over_numbers(headings, body))):
            continue
        field_columns = {name: roles[name] for name in SERIES_FIELDS if name in roles}
        if ticker_column is not None:
            return [StockColumns(ticker_column, date, field_columns)]
        fields = _spread(headings, dates)
        for row in others:
            series = _blocks(fields, row, dates)
            if series:
                return series
        if any(role_of(row[date]) == "date" and _is_filled_beside(row, date) for row in header[level + 1 :]):
            continue
        _require_one_stock(headings, sheet.where)
        titles = [cell for row in others for cell in row]
        ticker = _stock_over(list(field_columns.values()), others, date)
        if not ticker:
            ticker = ticker_of_sheet(meaning_of(sheet.name) or sheet.name, titles)
        return [StockColumns(ticker, date, field_columns)]
    return []


def _without_cells(row: list[str], columns: Iterable[int]) -> list[str]:
    """The row with these columns blank."""
    blanked = list(row)
    for column in columns:
        blanked[column] = ""
    return blanked


def _over_numbers(headings: list[str], body: Head) -> list[str]:
    return [heading for heading, cell in zip(headings, body.row(0), strict=True) if not is_text(cell)]


def _holds_dates(cells: list[str]) -> bool:
    return are_dates(cells) and sum(map(is_date, cells)) >= sum(map(is_number, cells)) / 2


def _ticker_column(headings: list[str], body: Head, date: int) -> int | None:
    """The column that names each row's stock. Under RIC or ASX there may instead be that stock's own numbers."""

    def holds_names(column: int) -> bool:
        cells = set(body.dated(date).column(column)) - {""}
        if any(map(is_text, cells)) or not any(map(is_number, cells)):
            return True
        return all(cell.isdigit() for cell in cells) and (len(cells) == 1 or not looks_like_code(headings[column]))

    named = [""] * len(headings)
    for column, cell in enumerate(headings):
        if role_of(cell) in ("ticker", "name") and holds_names(column):
            named[column] = cell
    roles = columns_by_role(named)
    several_a_day = "name" in roles and len(set(body.dated(date).column(roles["name"]))) > 1
    if "ticker" not in roles and several_a_day and _has_repeats(body.column(date)):
        return roles["name"]
    return roles.get("ticker")


def _are_joined(headings: list[str]) -> bool:
    """``Close EUR`` is a close in euros, but beside ``Close BHP`` it is the close of the stock EUR."""
    closes = [heading for heading in headings if role_of(heading) in ("close", "adjusted")]
    splits = [split_heading(heading) for heading in headings if not role_of(heading)]
    beside_a_stock = any(parts and looks_like_code(parts[0]) and parts[1] in ("close", "adjusted") for parts in splits)
    return beside_a_stock and all(map(split_heading, closes))


def _require_one_stock(headings: list[str], where: str) -> None:
    """Refuse price columns whose headings repeat, and closes that differ only in brackets.

    Brackets may hold two stocks, or two prices of one, such as NAV and MKT. A unit, or a word about adjustment, is
    known to be of one stock.
    """
    closes = [heading for heading in headings if role_of(heading) in ("close", "adjusted")]
    bracketed = [close for close in closes if "(" in without_unit(close) and not _KIND_OF_CLOSE.search(close)]
    if _has_repeats([ranked_role(close) for close in bracketed]):
        raise DataError(
            f"{where} has several price columns that differ only in brackets: {name_some(bracketed)}. Head each "
            "stock's like BHP Close or, if they are of one stock, keep one."
        )
    if _has_repeats([heading.lower() for heading in headings if role_of(heading) in PRICE_FIELDS]):
        raise DataError(f"{where} has several price columns, and no row that says whose each one is.")


def _stock_over(columns: list[int], rows: Grid, date: int) -> str | None:
    """The stock of a one-stock table whose heading rows repeat its code over every field."""
    for row in rows:
        code, *others = {row[column] for column in columns}
        labelled = role_of(row[date]) == "ticker"
        if code and not others and (labelled or (len(columns) > 1 and looks_like_code(code) and not unit_named(code))):
            return ticker_in(code)
    return None


def _spread(row: list[str], dates: set[int]) -> list[str]:
    """Fill blank headings from the left, as a merged heading is stored in its first cell only."""
    spread = list(row)
    for column in range(1, len(row)):
        if not row[column] and column not in dates:
            spread[column] = spread[column - 1]
    return spread


def _has_repeats(items: Sequence[object]) -> bool:
    return len(set(items)) < len(items)


def _blocks(fields: list[str], row: list[str], dates: set[int]) -> list[StockColumns]:
    """The series if `row` names the stock of each field, for two stocks or more."""
    is_label = [role_of(cell) in ("date", "ticker", "close") and not looks_like_code(cell) for cell in row]
    if any(role_of(cell) == "currency" and not looks_like_code(cell) for cell in row):
        return []
    label_columns = compress(range(len(row)), is_label)
    names = _spread(_without_cells(row, label_columns), dates)
    cells = []
    for column, heading in enumerate(fields):
        role = role_of(heading)
        # Spreading runs on past the end of the table.
        is_new = heading != fields[column - 1] or names[column] != names[column - 1]
        if column not in dates and role in SERIES_FIELDS and (row[column] or (names[column] and is_new)):
            cells.append((ticker_in(names[column]), role, column))
    per_field = Counter(role for _, role, _ in cells)
    if max(per_field.values(), default=0) < 2 or _has_repeats([(ticker, role) for ticker, role, _ in cells]):
        return []
    return _group([(ticker, role, column) for ticker, role, column in cells if not is_error(ticker)], dates)


def _group(cells: list[tuple[str, str, int]], dates: set[int]) -> list[StockColumns]:
    """Gather cells of (ticker, role, column) by stock. Each stock takes the nearest column of dates to its left."""
    in_order = sorted(dates)
    series: dict[str, StockColumns] = {}
    for ticker, role, column in cells:
        date = in_order[max(bisect_left(in_order, column) - 1, 0)]
        series.setdefault(ticker, StockColumns(ticker, date)).fields[role] = column
    return [stock for stock in series.values() if stock.fields.keys() & set(PRICE_FIELDS)]


def _by_ticker(
    header: Grid, body: Head, date: int, plain_field: str, where: str, notes: list[str]
) -> list[StockColumns]:
    """Wide tables, whose headings are tickers, alone or joined to a field."""
    headings = _ticker_headings(header, date)
    dates = {date, *(column for column, cell in enumerate(headings) if cell.lower() in ("date", "dates"))}
    rows = body.dated(date)
    stocks: dict[int, str] = {}
    worded: dict[int, str] = {}
    for column, heading in enumerate(headings):
        if column in dates or (not heading and column < date):
            continue
        if not heading or is_error(heading):
            if _has_numbers(rows, column) and any(headings[column:]):
                raise DataError(f"{where}: column {column + 1} has numbers but no ticker above them.")
            if any(is_error(row[column]) for row in header):
                notes.append(f"{where}: ignored column {column + 1}, which has an error in place of a stock.")
        elif _holds_only_text(rows, column):
            worded[column] = heading
        else:
            stocks[column] = heading
    cells = _stock_columns(stocks, plain_field, where, notes)
    _require_one_column_each(cells, where)
    if plain_field != "volume":
        bare_tickers = {column: heading for column, heading in stocks.items() if not split_heading(heading)}
        require_stocks(bare_tickers, rows, where)
    has_ticker_column = "ticker" in map(role_of, worded.values())
    if has_ticker_column or not any(role in PRICE_FIELDS for _, role, _ in cells):
        raise DataError(f"{where} has no column of closing prices. Head it Close, Adj Close or Price.")
    series = _group(cells, dates)
    _use_text_columns(worded, series, where, notes)
    return series


def _ticker_headings(header: Grid, date: int) -> list[str]:
    """The row of a wide table's header that names its stocks."""

    def likeness(level: int) -> tuple[int, bool, int]:
        row = header[level]
        distinct = {cell for column, cell in enumerate(row) if column != date and re.search(r"\w", cell)}
        distinct = {cell for cell in distinct if not is_error(cell)}
        label = role_of(row[date])
        stock_count = 0 if label == "currency" else len(distinct)
        return stock_count, label in ("date", "ticker"), level

    dated = [row for row in header if role_of(row[date]) == "date" and _is_filled_beside(row, date)]
    if dated:
        headings = list(dated[-1])
    else:
        likeliest = max(range(len(header)), key=likeness)
        headings = list(header[likeliest])
    # A table of rates may have codes of its own, and say in another row which pair each is.
    pairs = [next(filter(pair_of, map(ticker_in, cells)), "") for cells in zip(*header, strict=True)]
    for column, pair in enumerate(pairs):
        if pair and not pair_of(ticker_in(headings[column])):
            headings[column] = pair
    return headings


def _require_one_column_each(cells: list[tuple[str, str, int]], where: str) -> None:
    """Refuse two columns for one field of a stock."""
    counts = Counter((ticker, role) for ticker, role, _ in cells)
    repeated = [ticker for (ticker, _), count in counts.items() if count > 1]
    if repeated:
        raise DataError(f"{where} has more than one column for {name_some(repeated)}. Keep one.")


def _use_text_columns(headings: dict[int, str], series: list[StockColumns], where: str, notes: list[str]) -> None:
    """A column of currencies serves every stock. Any other column of text is ignored, with a note."""
    roles = {role_of(heading): column for column, heading in headings.items()}
    if "currency" in roles:
        for stock in series:
            stock.fields["currency"] = roles["currency"]
    ignored = [heading for column, heading in headings.items() if column != roles.get("currency")]
    if ignored:
        notes.append(f"{where}: ignored {name_some(ignored)}, which holds text and no prices.")


def _has_numbers(body: Head, column: int) -> bool:
    return body.has_figures(column) or any(map(is_number, body.words(column)))


def _holds_only_text(body: Head, column: int) -> bool:
    if body.has_figures(column):
        return False
    words = body.words(column)
    return any(map(is_text, words)) and not any(re.search(r"\d", word) for word in words)


def _stock_columns(
    headings: dict[int, str], plain_field: str, where: str, notes: list[str]
) -> list[tuple[str, str, int]]:
    """The ticker and field of each column. Beside ``BHP.Close``, ``BHP.Yield`` is a field, not another stock."""
    splits = {column: split_heading(heading) for column, heading in headings.items()}
    joined = {column: parts for column, parts in splits.items() if parts}
    with_fields = {ticker_in(ticker) for ticker, role in joined.values() if role in ("close", "adjusted")}
    cells = []
    unknown = []
    for column, heading in headings.items():
        plain = without_unit(heading)
        ticker, role = joined.get(column, (plain, plain_field))
        words = re.split(r"[_ ]|\.(?=\w{4})", plain)
        is_field = len(words) > 1 and ticker_in(plain) not in with_fields and with_fields & set(map(ticker_in, words))
        if column not in joined and (is_field or (role_of(plain) in BAR_ROLES and not looks_like_code(plain))):
            unknown.append(heading)
        elif role != "other":
            cells.append((ticker_in(ticker), role, column))
    volumes = list(filter(is_datastream_volume, headings.values()))
    if volumes:
        notes.append(
            f"{where}: ignored {name_some(volumes)}, as Datastream counts volume in thousands. To use it, multiply by "
            "1,000 and head the columns like BHP Volume."
        )
    if unknown:
        notes.append(f"{where}: ignored {name_some(unknown)}, which is a field and not a stock.")
    return cells
