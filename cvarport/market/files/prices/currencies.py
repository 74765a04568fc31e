"""The unit of each price column, and the currency of each stock."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.currencies import CURRENCIES, HOME
from cvarport.market.exchange_rates import pair_of
from cvarport.market.files.cells.numbers import is_text
from cvarport.market.files.cells.roles import role_of, split_heading, ticker_in
from cvarport.market.files.cells.units import (
    Unit,
    combined,
    multiple_in,
    split_unit,
    unit_in_heading,
    unit_in_title,
    unit_named,
    without_unit,
)
from cvarport.market.files.prices.columns import Columns
from cvarport.market.files.prices.stock_columns import Grid, StockColumns
from cvarport.market.tickers import suffix_of
from cvarport.numerics.arrays import Floats, Ints, Mask

MONEY_FIELDS = ("adjusted", "close", "dividend")
_PAIR = re.compile(
    r"\b([A-Z]{3})(?: ?/ ?| per )?([A-Z]{3})\b|\$ ?1 ?=|(?i:exchange rate|\bper (A\$|\$A|AUD|australian dollar))"
)
_ACCOUNT_CURRENCY = re.compile(r"(base|reporting|account|portfolio|fund) currency", re.I)
# A `Unit`, as an element of an array.
UNIT_CELL = np.dtype([("currency", "U3"), ("per_main", int)])


def column_units(header: Grid, series: list[StockColumns]) -> dict[int, Unit]:
    """The unit of each column of money. One that states none has that of its stock's close, or of the titles."""
    titles = [row for row in header if _is_title(row, series)]
    headings = [row for row in header if row not in titles]
    titled = combined(unit_in_title(" ".join(row)) for row in titles)
    is_of_account = any(_ACCOUNT_CURRENCY.search(" ".join(row)) for row in titles)
    is_rates = any(
        re.search("exchange rates", row[0], re.I) and not re.search("price|clos", row[0], re.I) for row in header
    )
    units: dict[int, Unit] = {}
    for stock in series:
        stated = {
            name: combined(_unit_above(row[column], stock.ticker) for row in headings)
            for name, column in stock.fields.items()
            if name in MONEY_FIELDS
        }
        # An exchange rate's unit is that of the quote, and says nothing of the stocks beside it.
        if is_rates or any(_is_pair(row[column]) for row in headings for column in stock.fields.values()):
            units |= {stock.fields[name]: Unit() for name in stated}
            continue
        # The currency that an account is counted in does not overrule that of each row.
        of_title = None if is_of_account and "currency" in stock.fields else titled
        for name, heading_unit in stated.items():
            unit = combined([heading_unit or stated.get("close") or stated.get("adjusted"), of_title]) or Unit()
            # A heading that says "$" is not in the cents of a title.
            units[stock.fields[name]] = unit._replace(per_main=1) if heading_unit == Unit() else unit
    return units


def volume_multiples(header: Grid, series: list[StockColumns], where: str) -> Floats:
    """For each series that has volumes, how many shares one of them is: 1,000 under ``Volume ('000)``."""
    multiples = []
    for column in (stock.fields["volume"] for stock in series if "volume" in stock.fields):
        above = " ".join(row[column] for row in header if "vol" in row[column].lower())
        if "$" in above or without_unit(above) != above:
            raise DataError(
                f"{where}: {above} is money, but volumes are counted in shares. Divide it by the close and head it "
                "Volume, or take the column out."
            )
        multiples.append(multiple_in(above))
    return np.array(multiples)


def _is_pair(cell: str) -> bool:
    """Whether a heading is a rate's: ``A$1=USD``, ``AUD/USD``, ``USD per AUD`` or ``US dollar exchange rate``."""
    pair = _PAIR.search(cell) if len(cell) > 5 else None
    return bool(pair and (pair[1] is None or {pair[1], pair[2]} <= CURRENCIES))


def _is_title(row: list[str], series: list[StockColumns]) -> bool:
    """``Currency, USD`` is a title, but ``Currency, USD, AUD`` has a unit for each column."""
    filled = list(filter(None, row))
    if len(filled) == 2:
        return role_of(filled[0]) == "currency" or filled[0].endswith(":")
    return len(filled) == 1 and bool(row[0] or row[series[0].date])


def _unit_above(cell: str, ticker: str | int) -> Unit | None:
    """The unit in a cell over a column. EUR and USD are also stocks, so a column's own ticker is no unit."""
    # The P of A:BHPX(P) is for price, not pence.
    if ticker_in(cell) == ticker or re.search(r"\S\(P(#\w)?\)$", cell):
        return None
    # The pattern is slow to compile for each stock.
    if isinstance(ticker, str) and ticker.casefold() in cell.casefold():
        cell = re.sub(rf"(?<![a-z0-9]){re.escape(ticker)}(?![a-z0-9])", "", cell, count=1, flags=re.I)
    if role_of(cell) or split_heading(cell) or re.search(r"[(\[]", cell):
        return unit_in_heading(cell)
    return unit_named(cell)


def cell_units(
    block: Columns,
    series: list[StockColumns],
    name: str,
    units: dict[int, Unit],
    marks: np.ndarray | None,
    texts: list[str],
    where: str,
) -> np.ndarray:
    """The unit of a field on each row, for each series: the cell's own mark, or its heading's, or its row's.

    The result is of `UNIT_CELL`, and of shape (rows, series), or (1, series) if only the headings give units.
    `texts` are those that the block's labels number, in a column of currencies.
    """
    by_cell = np.array([units[stock.fields[name]] for stock in series], UNIT_CELL)[np.newaxis]
    if any("currency" in stock.fields for stock in series):
        places = [place for place, stock in enumerate(series) if "currency" in stock.fields]
        labels = np.column_stack([block.labels[series[place].fields["currency"]] for place in places])
        codes, used = pd.factorize(labels.ravel())
        named = np.array([_currency_in(texts[label], where) for label in used], UNIT_CELL)
        by_row = np.full((len(labels), len(series)), np.array([Unit()], UNIT_CELL))
        by_row[:, places] = named[codes].reshape(labels.shape)
        by_row["per_main"] = np.maximum(by_row["per_main"], by_cell["per_main"])
        by_cell = np.where(by_cell["currency"] == "", by_row, by_cell)
    if marks is not None:
        marks["currency"] = np.where(marks["currency"] == "", by_cell["currency"], marks["currency"])
        by_cell = np.where(marks["per_main"] > 0, marks, by_cell)
    return by_cell


def marked_units(texts: list[str], codes: Ints, worded: Mask) -> np.ndarray | None:
    """The units written on the numbers, as in ``US$1.20``, if any. `codes` picks each `worded` cell's text."""
    units = {number: split_unit(text)[1] for number, text in enumerate(texts)}
    # A spreadsheet puts its own "$" on any number.
    marked = {number: unit for number, unit in units.items() if unit is not None and unit != Unit()}
    if not marked:
        return None
    marks = np.zeros(len(texts), UNIT_CELL)
    marks[list(marked)] = np.array(list(marked.values()), UNIT_CELL)
    by_cell = np.zeros(worded.shape, UNIT_CELL)
    by_cell[worded] = marks.take(codes)
    return by_cell


def _currency_in(cell: str, where: str) -> Unit:
    unit = unit_named(cell)
    if unit:
        return unit
    if re.fullmatch(r"[A-Z]{3}", cell.strip()):
        return Unit(cell.strip())
    if is_text(cell):
        raise DataError(f"{where}: {cell!r} is not a currency. Write it like AUD, USD or GBp.")
    return Unit()


def stated_currencies(named: dict[str, set[str]], tickers: Iterable[str]) -> tuple[str | None, dict[str, str]]:
    """The currency of all the stocks, if the files give one; or else each stock's that they do give.

    `named` has the stocks that the files give in each currency.
    """
    by_ticker: dict[str, str] = {}
    for currency, priced_in_it in named.items():
        for ticker in sorted(priced_in_it):
            if by_ticker.setdefault(ticker, currency) != currency:
                raise DataError(f"{ticker} is priced in both {by_ticker[ticker]} and {currency}. Use one currency.")
    stocks = [ticker for ticker in tickers if not pair_of(ticker)]
    used: set[str | None] = set()
    for ticker in stocks:
        if by_ticker.get(ticker):
            used.add(by_ticker[ticker])
        elif suffix_of(ticker):
            used.add(None)
        else:
            used.add(HOME)
    if by_ticker and len(used) == 1 and None not in used:
        return used.pop(), {}
    return None, by_ticker
