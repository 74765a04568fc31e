"""A sheet's rows as bars: one for each stock and date that has a value."""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.cells.numbers import read_number
from cvarport.market.files.cells.roles import PRICE_FIELDS
from cvarport.market.files.cells.units import Unit
from cvarport.market.files.prices.columns import Columns, texts_in
from cvarport.market.files.prices.currencies import (
    MONEY_FIELDS,
    cell_units,
    column_units,
    marked_units,
    volume_multiples,
)
from cvarport.market.files.prices.data_rows import data_rows
from cvarport.market.files.prices.layout import find_layout
from cvarport.market.files.prices.numbering import Labels, Names
from cvarport.market.files.prices.stock_columns import StockColumns
from cvarport.market.files.text.limits import Tally, require_within
from cvarport.market.files.text.rows import Rows
from cvarport.market.files.text.sheets import Sheet
from cvarport.market.prices import MAX_CELLS, check_size
from cvarport.numerics.arrays import Floats, Ints, Mask

# Like those in `text/limits.py`, a judgement that bounds the time and memory that a file can take.
MAX_REPEATS = 1_000_000
# The decimal mark is judged by only so many columns, to keep a wide table quick.
_COLUMNS_FOR_DECIMAL_MARK = 50
_NONE: Ints = np.empty(0, np.intp)


@dataclass
class SheetBars:
    """The bars of one sheet, before their dates are read and they are joined to other sheets'.

    `chunks` hold arrays of equal length: ``line``, ``date`` and ``ticker`` (as `Names` numbers them) and each field.

    `tickers` and `dates` have each number once. Money is in the main unit, and `currencies` has the stocks that the
    sheet gives in each. `series` are its tickers, if it is a table of statistics and not of stocks.
    """

    where: str
    notes: list[str]
    simulated: bool
    tickers: Ints
    dates: Ints
    chunks: list[dict[str, np.ndarray]] = field(default_factory=list)
    currencies: dict[str, set[str]] = field(default_factory=dict)
    series: list[str] = field(default_factory=list)

    def place_of_date(self, number: int) -> str:
        """The sheet and row where a numbered date is first met, for a message."""
        chunk = next(chunk for chunk in self.chunks if number in chunk["date"])
        line = chunk["line"][chunk["date"] == number][0]
        return f"{self.where}, row {line}"


def read_bars(sheet: Sheet, plain_field: str, names: Names, tally: Tally) -> SheetBars:
    """Find a sheet's layout and read its bars. `plain_field` is what a column holds if its heading is only a ticker."""
    layout = find_layout(sheet, plain_field)
    columns = [column for series in layout.series for name, column in series.fields.items() if name in PRICE_FIELDS]
    decimal = layout.body.decimal_mark(columns[:_COLUMNS_FOR_DECIMAL_MARK], sheet.separator)
    if decimal is None and plain_field != "volume":
        raise DataError(f"{sheet.where}: the comma in numbers like 1,234 could be a decimal mark. Use decimal points.")
    decimal = decimal or "."
    tickers = [names.tickers.number_of(stock.ticker) for stock in layout.series if isinstance(stock.ticker, str)]
    check_size(len(layout.body), len(tickers), sheet.where)
    simulated = any("(simulated)" in cell for row in layout.header for cell in row)
    bars = SheetBars(sheet.where, layout.notes, simulated, np.array(tickers, np.intp), _NONE)
    if any(row[0].casefold() == "series id" for row in layout.header):
        bars.series = [names.tickers.texts[number] for number in tickers]
    units = column_units(layout.header, layout.series)
    multiples = volume_multiples(layout.header, layout.series, sheet.where)
    has_volume = ["volume" in stock.fields for stock in layout.series]
    days = _NONE
    places = 0
    for block in data_rows(sheet, layout, decimal, names, bars.notes, tally):
        fields, currencies = _read_fields(block, layout.series, decimal, units, names, bars.where)
        if (multiples != 1).any():
            fields["volume"][:, has_volume] *= multiples
        _add_chunk(bars, block, layout.series, fields, currencies, names)
        days = _joined(days, block.labels[layout.series[0].date])
        places += len(block.rows) * len(layout.series)
        tally.prices += len(bars.chunks[-1]["line"])
        _require_size(bars, max(len(days), len(bars.dates)), places, tally)
    return bars


def _joined(known: Ints, numbers: np.ndarray) -> Ints:
    """Each number once, in the order met."""
    both = np.concatenate([known, numbers])
    places = np.arange(len(both))
    firsts = np.full(both.max(initial=0) + 1, len(both))
    np.minimum.at(firsts, both, places)
    return both.compress(firsts[both] == places)


def _require_size(bars: SheetBars, days: int, places: int, tally: Tally) -> None:
    """Refuse a sheet that has grown past the limits.

    `places` are those read for a stock on a date, filled or not. Repeated ones add no days and no stocks.
    """
    check_size(days, len(bars.tickers), bars.where)
    # Two downloads of the same days may have been pasted together.
    repeats = places - 2 * days * len(bars.tickers)
    require_within(repeats, MAX_REPEATS, "repeats of a stock and date", bars.where, "Keep one row a day.")
    require_within(tally.prices, MAX_CELLS, "prices in all the files", bars.where, tally.advice)


def _add_chunk(
    bars: SheetBars,
    block: Columns,
    series: list[StockColumns],
    fields: dict[str, Floats],
    currencies: list[np.ndarray],
    names: Names,
) -> None:
    """Add a block's bars to the sheet's: one for each row and series in which any field has a value."""
    filled = ~reduce(np.logical_and, map(np.isnan, fields.values()))
    counts = filled.sum(axis=1)
    if isinstance(series[0].ticker, int):
        tickers = _tickers_in(block, series[0].ticker, names.tickers, bars.where)
        bars.tickers = _joined(bars.tickers, tickers)
        ticker = tickers.astype(np.int32).repeat(counts)
    else:
        ticker = np.broadcast_to(bars.tickers.astype(np.int32), filled.shape)[filled]
    if len({stock.date for stock in series}) == 1:
        dates = block.labels[series[0].date]
        bars.dates = _joined(bars.dates, dates[counts > 0])
        date = dates.astype(np.int32).repeat(counts)
    else:
        date = np.column_stack([block.labels[stock.date] for stock in series]).astype(np.int32)[filled]
        bars.dates = _joined(bars.dates, date)
    chunk = {"line": block.rows.lines.astype(np.int32).repeat(counts), "date": date, "ticker": ticker}
    bars.chunks.append(chunk | {name: table[filled] for name, table in fields.items()})
    for named in currencies:
        _record_currencies(bars, named[filled], ticker, names.tickers.texts)


def _tickers_in(block: Columns, column: int, tickers: Labels, where: str) -> Ints:
    numbers = block.labels[column]
    blank = numbers == tickers.numbers.get("", -1)
    if blank.any():
        raise DataError(f"{where}, row {block.rows.lines[blank][0]} has no ticker.")
    return numbers


def _record_currencies(bars: SheetBars, currency: np.ndarray, ticker: np.ndarray, tickers: list[str]) -> None:
    for name in filter(None, sorted(set(currency.tolist()))):
        bars.currencies.setdefault(name, set()).update(tickers[n] for n in _joined(_NONE, ticker[currency == name]))


def _read_fields(
    block: Columns, series: list[StockColumns], decimal: str, units: dict[int, Unit], names: Names, where: str
) -> tuple[dict[str, Floats], list[np.ndarray]]:
    """Each field's values, and the currencies of those that name any. All are of shape (rows, series)."""
    having = {name: [number for number, stock in enumerate(series) if name in stock.fields] for name in PRICE_FIELDS}
    fields = {}
    currencies = []
    part = slice(0, 0)
    for name in PRICE_FIELDS:
        if not having[name]:
            continue
        # The block's numbers lie field by field, as `price_columns` lists them.
        part = slice(part.stop, part.stop + len(having[name]))
        stocks = [series[number] for number in having[name]]
        values = block.numbers[:, part]
        marks = _read_words(values, block.unread[:, part], block, stocks, name, decimal, where)
        if name in MONEY_FIELDS:
            unit = cell_units(block, stocks, name, units, marks, names.currencies.texts, where)
            in_subunits = unit["per_main"] > 1
            if in_subunits.any():
                # Rounding makes 2620.2 cents the very number that 26.202 dollars is.
                values = np.where(in_subunits, np.round(values / unit["per_main"], 10), values)
            # A stock can pay dividends in a currency that it does not trade in.
            if name != "dividend" and (unit["currency"] != "").any():
                named = np.where(np.isnan(values), "", unit["currency"])
                currencies.append(_widened(named, having[name], len(series), ""))
        fields[name] = _widened(values, having[name], len(series), np.nan)
    return fields, currencies


def _widened(table: np.ndarray, columns: list[int], width: int, blank: object) -> np.ndarray:
    """The table at its full `width`, with its own values in these `columns` and `blank` in the rest."""
    if len(columns) == width:
        return table
    wide = np.full((len(table), width), blank, table.dtype)
    wide[:, columns] = table
    return wide


def _read_words(
    values: Floats, unread: Mask, block: Columns, series: list[StockColumns], name: str, decimal: str, where: str
) -> np.ndarray | None:
    """Fill in the `values` of a field that are `unread`. Returns the units written on them, if there are any."""
    worded = np.flatnonzero(unread.any(axis=0))
    if not worded.size:
        return None
    cells = texts_in(block.rows, [series[place].fields[name] for place in worded])
    codes, distinct = pd.factorize(cells[unread[:, worded]])
    texts = distinct.tolist()
    numbers = [read_number(text, decimal) for text in texts]
    if name == "adjusted":
        # A vendor's adjustment can overflow. Such closes are rebuilt with its other faults.
        for code, text in enumerate(texts):
            if text.strip().lower() in ("-inf", "-infinity"):
                numbers[code] = -np.inf
    if None in numbers:
        code = numbers.index(None)
        row, place = np.argwhere(unread)[np.argmax(codes == code)]
        raise _not_a_number(texts[code], block.rows[row : row + 1], series[place], where)
    values[unread] = np.array(numbers).take(codes)
    return marked_units(texts, codes, unread)


def _not_a_number(text: str, row: Rows, series: StockColumns, where: str) -> DataError:
    ticker = texts_in(row, [series.ticker]).item() if isinstance(series.ticker, int) else series.ticker
    fault = "a price; these look like returns." if "%" in text else "a number. Correct it or leave it blank."
    return DataError(f"{where}, row {row.lines[0]}: {text!r} for {ticker} is not {fault}")
