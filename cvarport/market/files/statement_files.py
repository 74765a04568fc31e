"""Files of holdings, as brokers, custodians and funds write them."""

import math
import re
from os import PathLike
from pathlib import Path

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.currencies import HOME
from cvarport.market.files.figure_columns import SIZES, figure_columns, sign_of_trades
from cvarport.market.files.holding_lines import WEIGHT_TOLERANCE, Line, read_lines
from cvarport.market.files.parcels import position_of
from cvarport.market.files.row_kinds import Kind, left_out
from cvarport.market.files.statement_dates import statement_date
from cvarport.market.files.tables import Table, read_tables
from cvarport.market.settings import DateOrder
from cvarport.market.statement import FIGURES, Statement
from cvarport.market.tickers import name_some


def read_statement(path: str | PathLike[str], *, date_order: DateOrder | None = None) -> Statement:
    """Read holdings in shares, dollars or weights, with their cash. Several parcels of one stock are added up.

    A list of trades is refused, as are holdings on two dates and rows whose shares, price and value do not multiply.

    Parameters
    ----------
    path : path
    date_order : {"dmy", "mdy"}, optional
        For a date that fits both.

    Returns
    -------
    Statement
    """
    notes: list[str] = []
    tables = _holdings_tables(read_tables(Path(path)), notes)
    lines = [line for table in tables for line in read_lines(table, _columns(table))]
    stocks = [line for line in lines if line.kind is Kind.STOCK]
    if not any(line.kind in (Kind.STOCK, Kind.CASH) for line in lines):
        raise DataError(f"{path} lists no holdings. To invest from nothing, pass --cash alone.")
    date = statement_date(tables, stocks or lines, date_order, notes)
    positions = _positions(stocks, notes)
    others = [left_out(line.record, line.kind) for line in lines if line.kind not in (Kind.STOCK, Kind.CASH)]
    if others:
        notes.append(f"Left out of the holdings: {name_some(dict.fromkeys(others), most=len(others))}.")
    only_weights = bool(stocks) and bool(positions[["shares", "value"]].isna().to_numpy().all())
    cash_lines = [line for line in lines if line.kind is Kind.CASH]
    currency = _currency(stocks)
    cash, cash_weight = _cash(cash_lines, currency or HOME, only_weights, notes)
    if only_weights:
        _check_weights(positions["weight"].sum() + cash_weight, path, notes)
    return Statement(positions, cash, cash_weight, date, tuple(notes), currency)


def _holdings_tables(tables: list[Table], notes: list[str]) -> list[Table]:
    """The fullest table of holdings, and its continuations. A statement may also have trades and other sections."""
    holdings = [table for table in tables if not sign_of_trades(table)]
    sized = [table for table in holdings if figure_columns(table).keys() & set(SIZES)]
    if not sized:
        raise _why_no_holdings(tables)
    best = max(sized, key=lambda table: (bool(table.rows), *_figures_of(table)))
    kept = [table for table in sized if table is best or (table.rows and _continues(table, best))]
    elsewhere = [table.where for table in kept if table.where != best.where]
    if elsewhere:
        raise DataError(f"Both {best.where} and {elsewhere[0]} have holdings. Keep one sheet.")
    ignored = [table for table in tables if table.rows and not any(table is other for other in kept)]
    if best.section:
        notes.append(f"Only the section {best.section} of {best.where} is read, so cash in another is not counted.")
    elif ignored:
        places = name_some(f"{table.where}, row {table.rows[0][0]}" for table in ignored)
        notes.append(f"Not read as holdings: the tables from {places}.")
    return kept


def _figures_of(table: Table) -> list[bool]:
    columns = figure_columns(table)
    return [role in columns for role in ("shares", "value", "close", "weight")]


def _continues(table: Table, best: Table) -> bool:
    return table.section == best.section and _figures_of(table)[0] == _figures_of(best)[0]


def _why_no_holdings(tables: list[Table]) -> DataError:
    for table in tables:
        sign = sign_of_trades(table)
        if sign:
            return DataError(f"{table.where} lists trades, not holdings: {sign}. Export what is held now instead.")
    columns = figure_columns(tables[0])
    if "amount" in columns:
        heading = tables[0].headings[columns["amount"]]
        return DataError(f"{tables[0].where}: {heading} could be shares or dollars. Head it Shares or Value.")
    return DataError(f"{tables[0].where} has no column headed shares, value or weight. It needs one, and ticker.")


def _columns(table: Table) -> dict[str, int]:
    """The day that a parcel was traded, or a stock last priced, is not the date of the statement."""
    columns = figure_columns(table)
    heading = table.headings[columns["date"]] if "date" in columns else ""
    if re.search("trad|price|ex", heading, re.I):
        column = columns.pop("date")
        return ({"acquired": column} if re.search("trad", heading, re.I) else {}) | columns
    return columns


def _positions(stocks: list[Line], notes: list[str]) -> pd.DataFrame:
    by_ticker: dict[str, list[Line]] = {}
    for line in stocks:
        by_ticker.setdefault(line.record["ticker"], []).append(line)
    rows = [position_of(lines) for lines in by_ticker.values()]
    several = [ticker for ticker, lines in by_ticker.items() if len(lines) > 1]
    if several:
        notes.append(f"The holdings have several rows for {name_some(several)}: parcels are added, each once.")
    return pd.DataFrame(rows, pd.Index(list(by_ticker), dtype=str, name="ticker"), list(FIGURES), dtype=float)


def _currency(stocks: list[Line]) -> str | None:
    currencies = sorted({line.currency for line in stocks} - {""})
    if len(currencies) > 1:
        raise DataError(f"{stocks[0].record['place']}: the holdings are in {name_some(currencies)}. Use one currency.")
    return next(iter(currencies), None)


def _cash(lines: list[Line], currency: str, only_weights: bool, notes: list[str]) -> tuple[float, float]:
    """Dollars, and the fraction for the rows that give no dollars."""
    amounts = []
    weights = []
    for line in lines:
        amount = line.shares if math.isnan(line.value) else line.value
        if not math.isnan(line.weight) and (only_weights or math.isnan(amount)):
            weights.append(line.weight)
        elif math.isnan(amount):
            raise DataError(f"{line.record['place']} is cash, but has no amount.")
        elif line.currency in ("", currency):
            amounts.append(amount)
        else:
            notes.append(f"Left out of the holdings: {amount:,.2f} of cash in {line.currency}.")
    return math.fsum(amounts), math.fsum(weights)


def _check_weights(total: float, path: str | PathLike[str], notes: list[str]) -> None:
    if total > 1 + WEIGHT_TOLERANCE:
        raise DataError(f"The weights in {path} add up to {total:.1%}, which is more than the whole portfolio.")
    if total < 1 - WEIGHT_TOLERANCE:
        notes.append(f"The weights of the holdings add up to only {total:.1%}.")
