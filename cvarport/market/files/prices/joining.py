"""The bars of many sheets as one table for each field."""

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.cells.dates import Spellings
from cvarport.market.files.prices.bars import SheetBars
from cvarport.market.files.prices.numbering import Names
from cvarport.market.prices import check_size
from cvarport.market.settings import DateOrder
from cvarport.numerics.arrays import Floats, Ints

# Two values agree if they differ by less than this share. A judgement: it allows for floating-point error alone.
_SAME_VALUE_TOLERANCE = 1e-9


def join_bars(sheets: list[SheetBars], names: Names, order: DateOrder | None) -> dict[str, pd.DataFrame]:
    """A table for each field that has values. The same stock and day may be given twice only if the values agree."""
    days = _days_of(sheets, names, order)
    dates = np.sort(pd.unique(np.concatenate(days)))
    stocks = pd.unique(np.concatenate([sheet.tickers for sheet in sheets]))
    tickers = [names.tickers.texts[number] for number in stocks.tolist()]
    column_of = np.empty(len(names.tickers.texts), np.intp)
    column_of[stocks] = np.arange(len(stocks))
    check_size(len(dates), len(tickers), "The price files")
    _require_one_spelling(dict(zip(tickers, stocks, strict=True)), sheets)
    tables = _FlatTables(pd.DatetimeIndex(dates.view("datetime64[D]"), name="Date"), tickers)
    row_starts = np.empty(len(names.dates.texts), np.intp)
    for sheet, sheet_days in zip(sheets, days, strict=True):
        # One text may be different days in different sheets.
        row_starts[sheet.dates] = dates.searchsorted(sheet_days) * len(tickers)
        for chunk in sheet.chunks:
            places = row_starts.take(chunk["date"]) + column_of.take(chunk["ticker"])
            tables.add(chunk, places, sheet.where)
    return tables.as_frames()


def _days_of(sheets: list[SheetBars], names: Names, order: DateOrder | None) -> list[np.ndarray]:
    """Each sheet's dates, as days since 1970."""
    spellings = Spellings(names.dates.texts)
    # A file of a single day cannot settle its own date order, so it follows the other files when they all agree.
    evident = spellings.evident_order(np.concatenate([sheet.dates for sheet in sheets]))
    if not order and len(evident) == 1:
        order = evident.pop()
    return [spellings.read(sheet.dates, order, sheet.place_of_date).view(np.int64) for sheet in sheets]


class _FlatTables:
    """A table for each field, filled flat: a bar's place is the start of its date's row plus its stock's column."""

    def __init__(self, dates: pd.DatetimeIndex, tickers: list[str]) -> None:
        self.dates = dates
        self.tickers = tickers
        self.fields: dict[str, Floats] = {}

    def add(self, chunk: dict[str, np.ndarray], places: Ints, where: str) -> None:
        """Put a chunk's bars in their places, and refuse one that another contradicts."""
        for name in sorted(chunk.keys() - {"line", "date", "ticker"}):
            filled = ~np.isnan(chunk[name])
            if not filled.any():
                continue
            # A slice makes no copies.
            selected = slice(None) if filled.all() else filled
            if name not in self.fields:
                self.fields[name] = np.full(len(self.dates) * len(self.tickers), np.nan)
            conflict = _enter(self.fields[name], places[selected], chunk[name][selected])
            if conflict:
                position, other_value = conflict
                bar = np.flatnonzero(filled)[position]
                row, column = divmod(int(places[bar]), len(self.tickers))
                raise DataError(
                    f"{where}, row {chunk['line'][bar]}: {self.tickers[column]} has a duplicate date, "
                    f"{self.dates[row]:%Y-%m-%d}, with conflicting values ({chunk[name][bar]:.10g} and "
                    f"{other_value:.10g}). Keep one row a day."
                )

    def as_frames(self) -> dict[str, pd.DataFrame]:
        """The tables, by date and ticker."""
        columns = pd.Index(self.tickers)
        return {
            name: pd.DataFrame(table.reshape(len(self.dates), -1), self.dates, columns, copy=False)
            for name, table in self.fields.items()
        }


def _enter(table: Floats, places: Ints, values: Floats) -> tuple[int, float] | None:
    """Put the values in their places. Returns the first that another value for its place contradicts, and that one."""
    earlier = table.take(places)
    table[places] = values
    entered = table.take(places)
    if np.isnan(earlier).all() and (entered == values).all():
        return None
    other = np.where(np.isnan(earlier), entered, earlier)
    conflicts = np.flatnonzero(~np.isclose(other, values, rtol=_SAME_VALUE_TOLERANCE, atol=0))
    if not conflicts.size:
        return None
    first = int(conflicts[0])
    return first, float(other[first])


def _require_one_spelling(numbers: dict[str, int], sheets: list[SheetBars]) -> None:
    """A stray full stop would split a stock's history in two. It is not dropped, as BP. is a code in London."""
    for ticker, number in numbers.items():
        bare = ticker.strip(" .,;:")
        if bare != ticker and bare in numbers:
            where = next(sheet.where for sheet in sheets if number in sheet.tickers)
            raise DataError(f"{where}: {ticker!r} looks like {bare}, which has prices too. Spell each stock one way.")
