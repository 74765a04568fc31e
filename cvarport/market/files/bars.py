"""A sheet's rows as bars: one for each stock and date that has a value."""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from cvarport.errors import DataError
from cvarport.market.files.cells import Cells, Labels, Rows
from cvarport.market.files.currencies import MONEY_FIELDS, cell_units, column_units, marked_units
from cvarport.market.files.data_rows import DateLabels, data_rows
from cvarport.market.files.layout import find_layout
from cvarport.market.files.limits import Tally, require_within
from cvarport.market.files.numbers import plain_numbers, read_number
from cvarport.market.files.roles import PRICE_FIELDS, ticker_in
from cvarport.market.files.sheets import Sheet
from cvarport.market.files.stock_columns import StockColumns
from cvarport.market.files.units import Unit
from cvarport.market.prices import MAX_CELLS, check_size
from cvarport.numerics.arrays import Floats, Ints, Mask

MAX_REPEATS = 1_000_000
_NONE: Ints = np.empty(0, np.intp)


@dataclass(frozen=True)
class Names:
    """The numbers of the tickers and of the dates' texts, shared by the sheets that are read together."""

    tickers: Labels = field(default_factory=lambda: Labels(ticker_in))
    dates: DateLabels = field(default_factory=DateLabels)


@dataclass
class SheetBars:
    """`chunks` hold arrays of equal length: ``line``, ``date`` and ``ticker`` (as `Names` numbers them) and each field.

    `tickers` and `dates` have each number once. Money is in the main unit, and `currencies` has the stocks that the
    sheet gives in each.
    """

    where: str
    notes: list[str]
    simulated: bool
    tickers: Ints
    dates: Ints
    chunks: list[dict[str, np.ndarray]] = field(default_factory=list)
    currencies: dict[str, set[str]] = field(default_factory=dict)

    def place_of_date(self, number: int) -> str:
        line = next(chunk["line"][hits][0] for chunk in self.chunks if (hits := chunk["date"] == number).any())
        return f"{self.where}, row {line}"


def read_bars(sheet: Sheet, plain_field: str, names: Names, tally: Tally) -> SheetBars:
    layout = find_layout(sheet, plain_field)
    columns = [column for series in layout.series for name, column in series.fields.items() if name in PRICE_FIELDS]
    decimal = layout.body.decimal_mark(columns[:50], sheet.separator)
    if decimal is None and plain_field != "volume":
        raise DataError(f"{sheet.where}: the comma in numbers like 1,234 could be a decimal mark. Use decimal points.")
    tickers = [names.tickers.number_of(one.ticker) for one in layout.series if isinstance(one.ticker, str)]
    check_size(len(layout.body), len(tickers), sheet.where)
    simulated = any("(simulated)" in cell for row in layout.header for cell in row)
    bars = SheetBars(sheet.where, layout.notes, simulated, np.array(tickers, np.intp), _NONE)
    units = column_units(layout.header, layout.series)
    days = _NONE
    places = 0
    for rows, dates in data_rows(sheet, layout, names.dates, bars.notes, tally):
        fields, currencies = _read_fields(rows, layout.series, decimal or ".", units, bars.where)
        _add_chunk(bars, rows, dates, layout.series, fields, currencies, names)
        days = _joined(days, dates)
        places += len(rows) * len(layout.series)
        tally.prices += len(bars.chunks[-1]["line"])
        _require_size(bars, max(len(days), len(bars.dates)), places, tally)
    return bars


def _joined(known: Ints, numbers: Ints) -> Ints:
    """Each number once, in the order met."""
    both = np.concatenate([known, numbers])
    places = np.arange(len(both))
    firsts = np.full(both.max(initial=0) + 1, len(both))
    np.minimum.at(firsts, both, places)
    return both.compress(firsts[both] == places)


def _require_size(bars: SheetBars, days: int, places: int, tally: Tally) -> None:
    """`places` are those read for a stock on a date, filled or not. Repeated ones add no days and no stocks."""
    check_size(days, len(bars.tickers), bars.where)
    # Two downloads of the same days may have been pasted together.
    repeats = places - 2 * days * len(bars.tickers)
    require_within(repeats, MAX_REPEATS, "repeats of a stock and date", bars.where, "Keep one row a day.")
    require_within(tally.prices, MAX_CELLS, "prices in all the files", bars.where, tally.advice)


def _add_chunk(
    bars: SheetBars,
    rows: Rows,
    dates: Ints,
    series: list[StockColumns],
    fields: dict[str, Floats],
    currencies: list[np.ndarray],
    names: Names,
) -> None:
    filled = ~reduce(np.logical_and, map(np.isnan, fields.values()))
    counts = filled.sum(axis=1)
    if isinstance(column := series[0].ticker, int):
        tickers = _tickers_in(rows, column, names.tickers, bars.where)
        bars.tickers = _joined(bars.tickers, tickers)
        ticker = tickers.repeat(counts)
    else:
        ticker = np.broadcast_to(bars.tickers, filled.shape)[filled]
    if len({one.date for one in series}) == 1:
        bars.dates = _joined(bars.dates, dates[counts > 0])
        date = dates.repeat(counts)
    else:
        date = names.dates.numbers_of(rows.columns([one.date for one in series])[filled])
        bars.dates = _joined(bars.dates, date)
    labels = {"line": rows.lines.repeat(counts), "date": date, "ticker": ticker}
    chunk: dict[str, np.ndarray] = {name: numbers.astype(np.int32) for name, numbers in labels.items()}
    bars.chunks.append(chunk | {name: table[filled] for name, table in fields.items()})
    for named in currencies:
        _record_currencies(bars, named[filled], ticker, names.tickers.texts)


def _tickers_in(rows: Rows, column: int, tickers: Labels, where: str) -> Ints:
    numbers = tickers.numbers_of(rows.columns([column]))[:, 0]
    if "" in tickers.numbers and (blank := numbers == tickers.numbers[""]).any():
        raise DataError(f"{where}, row {rows.lines[blank][0]} has no ticker.")
    return numbers


def _record_currencies(bars: SheetBars, currency: np.ndarray, ticker: Ints, tickers: list[str]) -> None:
    for name in filter(None, sorted(set(currency.tolist()))):
        bars.currencies.setdefault(name, set()).update(tickers[n] for n in _joined(_NONE, ticker[currency == name]))


def _read_fields(
    rows: Rows, series: list[StockColumns], decimal: str, units: dict[int, Unit], where: str
) -> tuple[dict[str, Floats], list[np.ndarray]]:
    """Each field's values, and the currencies of those that name any. All are of shape (rows, series)."""
    having = {name: [number for number, one in enumerate(series) if name in one.fields] for name in PRICE_FIELDS}
    cells = rows.columns([series[number].fields[name] for name in PRICE_FIELDS for number in having[name]])
    numbers, worded = plain_numbers(cells, decimal)
    fields = {}
    currencies = []
    part = slice(0, 0)
    for name in filter(having.__getitem__, PRICE_FIELDS):
        part = slice(part.stop, part.stop + len(having[name]))
        own = [series[number] for number in having[name]]
        values = numbers[:, part]
        marks = _read_words(values, cells[:, part], worded[:, part], decimal, rows, own, where)
        if name in MONEY_FIELDS:
            unit = cell_units(rows, own, name, units, marks, where)
            if (in_subunits := unit["per_main"] > 1).any():
                # Rounding makes 2620.2 cents the very number that 26.202 dollars is.
                values = np.where(in_subunits, np.round(values / unit["per_main"], 10), values)
            # A stock can pay dividends in a currency that it does not trade in.
            if name != "dividend" and (unit["currency"] != "").any():
                named = np.where(np.isnan(values), "", unit["currency"])
                currencies.append(_widened(named, having[name], len(series), ""))
        fields[name] = _widened(values, having[name], len(series), np.nan)
    return fields, currencies


def _widened(table: np.ndarray, columns: list[int], width: int, blank: object) -> np.ndarray:
    if len(columns) == width:
        return table
    wide = np.full((len(table), width), blank, table.dtype)
    wide[:, columns] = table
    return wide


def _read_words(
    values: Floats, cells: Cells, worded: Mask, decimal: str, rows: Rows, series: list[StockColumns], where: str
) -> np.ndarray | None:
    """Fill in the `values` that are not plain numbers. Returns the units written on them, if there are any."""
    if not worded.any():
        return None
    codes, texts = cells[worded].distinct()
    numbers = [read_number(text, decimal) for text in texts]
    if None in numbers:
        code = numbers.index(None)
        row, column = np.argwhere(worded)[np.argmax(codes == code)]
        raise _not_a_number(texts[code], rows[row : row + 1], series[column], where)
    values[worded] = np.array(numbers).take(codes)
    return marked_units(texts, codes, worded)


def _not_a_number(text: str, row: Rows, series: StockColumns, where: str) -> DataError:
    ticker = row.columns([series.ticker]).strings()[0] if isinstance(series.ticker, int) else series.ticker
    return DataError(
        f"{where}, row {row.lines[0]}: {text!r} for {ticker} is not "
        + ("a price; these look like returns." if "%" in text else "a number. Correct it or leave it blank.")
    )
