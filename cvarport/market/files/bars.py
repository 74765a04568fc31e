"""A sheet's rows as bars: one for each stock and date that has a value."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.currencies import MONEY_FIELDS, cell_units, column_units, marked_units
from cvarport.market.files.dates import is_date
from cvarport.market.files.layout import Layout, find_layout
from cvarport.market.files.limits import Row, Tally, require_within
from cvarport.market.files.numbers import decimal_mark, is_number, read_number
from cvarport.market.files.roles import PRICE_FIELDS, ticker_in
from cvarport.market.files.series import Series
from cvarport.market.files.sheets import Sheet
from cvarport.market.files.units import Unit
from cvarport.market.prices import MAX_CELLS, check_size
from cvarport.numerics.arrays import Floats

CELLS_AT_ONCE = 500_000
MAX_REPEATS = 1_000_000
MAX_UNDATED_ROWS = 100_000
MAX_UNDATED_CELLS = 10_000_000


@dataclass
class Bars:
    """`chunks` hold arrays of equal length: ``line``, ``date`` and ``ticker`` (as numbered here) and each field.

    Money is in the main unit, and `currencies` has the stocks that the sheet gives in each.
    """

    where: str
    notes: list[str]
    simulated: bool
    tickers: dict[str, int] = field(default_factory=dict)
    dates: dict[str, int] = field(default_factory=dict)
    chunks: list[dict[str, np.ndarray]] = field(default_factory=list)
    currencies: dict[str, set[str]] = field(default_factory=dict)

    def place_of_date(self, number: int) -> str:
        line = next(chunk["line"][hits][0] for chunk in self.chunks if (hits := chunk["date"] == number).any())
        return f"{self.where}, row {line}"


def read_bars(sheet: Sheet, plain_field: str, tally: Tally) -> Bars:
    layout = find_layout(sheet, plain_field)
    bars = Bars(sheet.where, layout.notes, any("(simulated)" in cell for row in layout.header for cell in row))
    columns = [column for series in layout.series for name, column in series.fields.items() if name in PRICE_FIELDS]
    sample = (
        cells[column] for _, cells in sheet.head[layout.start :] for column in columns[:50] if column < len(cells)
    )
    decimal = decimal_mark(sample, sheet.separator)
    if decimal is None and plain_field != "volume":
        raise DataError(f"{sheet.where}: the comma in numbers like 1,234 could be a decimal mark. Use decimal points.")
    for series in layout.series:
        if isinstance(series.ticker, str):
            bars.tickers.setdefault(series.ticker, len(bars.tickers))
    check_size(len(sheet.head) - layout.start, len(bars.tickers), sheet.where)
    units = column_units(layout.header, layout.series)
    rows = _data_rows(sheet, layout, bars.notes, tally)
    days: set[str] = set()
    places = 0
    while batch := list(islice(rows, CELLS_AT_ONCE // layout.width + 1)):
        _add_chunk(bars, batch, layout.series, decimal or ".", units)
        days.update(cells[layout.series[0].date] for _, cells in batch)
        places += len(batch) * len(layout.series)
        tally.prices += len(bars.chunks[-1]["line"])
        _require_size(bars, max(len(days), len(bars.dates)), places, tally)
    return bars


def _require_size(bars: Bars, days: int, places: int, tally: Tally) -> None:
    """`places` are those read for a stock on a date, filled or not. Repeated ones add no days and no stocks."""
    check_size(days, len(bars.tickers), bars.where)
    # Two downloads of the same days may have been pasted together.
    repeats = places - 2 * days * len(bars.tickers)
    require_within(repeats, MAX_REPEATS, "repeats of a stock and date", bars.where, "Keep one row a day.")
    require_within(tally.prices, MAX_CELLS, "prices in all the files", bars.where, tally.advice)


def _data_rows(sheet: Sheet, layout: Layout, notes: list[str], tally: Tally) -> Iterator[Row]:
    """Rows of the table's width, without comments, repeated headings and the totals or remarks below the data."""
    width, dates = layout.width, sorted({series.date for series in layout.series})
    headings = [row[:width] for row in layout.header]
    undated: list[int] = []
    short: list[int] = []
    count = skipped = 0
    for line, cells in chain(sheet.head[layout.start :], sheet.rest):
        length = len(cells)
        row = cells if length == width else cells[:width] + [""] * (width - length)
        # Each row of a long file may end in a few commas.
        if length > 2 * width + 10:
            tally.add_blank_cells(length - width, sheet.where)
        if not is_date(row[dates[0]]) and not any(is_date(row[date]) for date in dates):
            skipped += 1
            require_within(skipped, MAX_UNDATED_ROWS, "rows with no date", sheet.where)
            require_within(skipped * width, MAX_UNDATED_CELLS, "cells in rows with no date", sheet.where)
            label, texts = row[dates[0]].strip(), set(row)
            if label[:1].isdigit() or (not any(text[:1].isalpha() for text in texts) and any(map(is_number, texts))):
                raise DataError(f"{sheet.where}, row {line}: {label!r} is not a date.")
            if [cell.strip() for cell in row] not in headings and not row[0].startswith("#"):
                undated.append(line)
            continue
        if undated:
            raise DataError(f"{sheet.where}, row {undated[0]} is among the prices but has no date.")
        if length > width and any(map(is_number, set(cells[width:]))):
            raise DataError(f"{sheet.where}, row {line} has more values than there are headings.")
        if length < width and len(short) < 2:
            short.append(line)
        count += 1
        yield line, row
    # Some programs leave off trailing blanks throughout; a lone short row has lost a cell or been cut off.
    if len(short) == 1 and count > 5:
        raise DataError(f"{sheet.where}, row {short[0]} has fewer cells than the other rows. Is the file complete?")
    if undated:
        notes.append(f"{sheet.where}: ignored the undated lines from row {undated[0]}, below the prices.")


def _number_labels(cells: np.ndarray, numbers: dict[str, int], tidy: Callable[[str], str] = str.strip) -> np.ndarray:
    codes, labels = pd.factorize(cells)
    return np.array([numbers.setdefault(tidy(label), len(numbers)) for label in labels], dtype=np.int32)[codes]


def _add_chunk(bars: Bars, batch: list[Row], series: list[Series], decimal: str, units: dict[int, Unit]) -> None:
    lines = np.array([line for line, _ in batch], dtype=np.int32)
    grid = np.array([cells for _, cells in batch], dtype=object)
    fields = {}
    currencies = {}
    for name in PRICE_FIELDS:
        if having := [number for number, one in enumerate(series) if name in one.fields]:
            fields[name] = np.full((len(grid), len(series)), np.nan)
            values, named = _read_field(grid, lines, [series[n] for n in having], name, decimal, units, bars.where)
            fields[name][:, having] = values
            # A stock can pay dividends in a currency that it does not trade in.
            if name != "dividend" and (named != "").any():
                currencies[name] = np.full(fields[name].shape, "", "U3")
                currencies[name][:, having] = np.where(np.isnan(values), "", named)
    row, which = np.nonzero(~np.all([np.isnan(values) for values in fields.values()], axis=0))
    if isinstance(column := series[0].ticker, int):
        ticker = _number_labels(grid[:, column], bars.tickers, ticker_in)[row]
        if "" in bars.tickers:
            line = next(line for line, cells in batch if not cells[column].strip())
            raise DataError(f"{bars.where}, row {line} has no ticker.")
    else:
        ticker = which.astype(np.int32)
    date = _number_labels(grid[row, np.array([one.date for one in series])[which]], bars.dates)
    filled = {name: values[row, which] for name, values in fields.items()}
    bars.chunks.append({"line": lines[row], "date": date, "ticker": ticker, **filled})
    for named in currencies.values():
        _record_currencies(bars, named[row, which], ticker)


def _record_currencies(bars: Bars, currency: np.ndarray, ticker: np.ndarray) -> None:
    tickers = list(bars.tickers)
    for name in filter(None, np.unique(currency).tolist()):
        bars.currencies.setdefault(name, set()).update(tickers[n] for n in np.unique(ticker[currency == name]))


def _read_field(
    grid: np.ndarray,
    lines: np.ndarray,
    series: list[Series],
    name: str,
    decimal: str,
    units: dict[int, Unit],
    where: str,
) -> tuple[Floats, np.ndarray]:
    """The field's values, with money in the main unit, and the currency of each where one is named."""
    cells = grid[:, [one.fields[name] for one in series]]
    codes, texts = pd.factorize(cells.ravel())
    numbers = [read_number(text, decimal) for text in texts]
    if None in numbers:
        row, column = divmod(int(np.argmax(codes == numbers.index(None))), len(series))
        ticker, text = series[column].ticker, cells[row, column]
        ticker = grid[row, ticker] if isinstance(ticker, int) else ticker
        raise DataError(
            f"{where}, row {lines[row]}: {text!r} for {ticker} is not "
            + ("a price; these look like returns." if "%" in text else "a number. Correct it or leave it blank.")
        )
    text_of_cell = codes.reshape(cells.shape)
    values = np.array(numbers)[text_of_cell]
    if name not in MONEY_FIELDS:
        return values, np.array("")
    unit = cell_units(grid, series, name, units, marked_units(texts, text_of_cell), where)
    if (in_subunits := unit["per_main"] > 1).any():
        # Rounding makes 2620.2 cents the very number that 26.202 dollars is.
        values = np.where(in_subunits, np.round(values / unit["per_main"], 10), values)
    return values, unit["currency"]
