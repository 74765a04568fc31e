"""Files of holdings, as brokers, custodians and funds write them."""

import re
from collections.abc import Collection
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.cells.headings import reading_as
from cvarport.market.files.cells.numbers import is_number, is_text
from cvarport.market.files.holdings.figure_columns import SIZES, figure_columns, sign_of_trades
from cvarport.market.files.holdings.holding_lines import WEIGHT_TOLERANCE, Line, read_lines
from cvarport.market.files.holdings.other_lines import balances_of, in_one_currency, saved_others
from cvarport.market.files.holdings.parcels import position_of, without_lots
from cvarport.market.files.holdings.row_kinds import Kind, left_out, name_of
from cvarport.market.files.holdings.statement_dates import statement_date
from cvarport.market.files.holdings.totals import summary_lines, with_totals_met
from cvarport.market.files.lists.records import account_wanted
from cvarport.market.files.lists.tables import Table, read_tables
from cvarport.market.labels import tidy_groups
from cvarport.market.settings import DateOrder, HeadingsGiven
from cvarport.market.statement import FIGURES, Statement
from cvarport.market.tickers import name_some

_CAPITALISATION = re.compile(r"(market|mkt|index|float|\bm)[ _.-]*cap|capitali[sz]ation", re.I)


def read_statement(
    path: str | PathLike[str],
    *,
    date_order: DateOrder | None = None,
    account: str | None = None,
    headings: HeadingsGiven = (),
) -> Statement:
    """Read holdings in shares, dollars or weights, with their cash. Several parcels of one stock are added up.

    A list of trades is refused, as are holdings on two dates and rows whose shares, price and value do not multiply.

    Parameters
    ----------
    path : path
    date_order : {"dmy", "mdy"}, optional
        For a date that fits both.
    account : str, optional
        Which account of a file that has several, or ``"all"`` for their sum.
    headings : mapping or list, optional
        Headings to read as others, such as ``{"Security ID": "ticker"}``.

    Returns
    -------
    Statement

    Examples
    --------
    >>> book = cvarport.read_statement("data/book.csv")
    >>> print(len(book.positions), book.cash)
    6 50000.0
    """
    with reading_as(headings):
        return statement_in(read_tables(Path(path)), path, date_order, account)


def statement_in(
    every_table: list[Table], path: str | PathLike[str], date_order: DateOrder | None, account: str | None
) -> Statement:
    """The statement in tables that have been read already. `path` names them in messages."""
    notes: list[str] = []
    tables = holdings_tables(every_table, notes)
    saved, tables[0] = saved_others(tables[0])
    lines = read_lines([(table, holdings_columns(table)) for table in tables])
    accounts = dict.fromkeys(line.record["account"] for line in lines if line.kind is not Kind.TOTAL)
    accounts.pop("", None)
    wanted = account_wanted(accounts, account, path)
    dated = [line for line in lines if line.kind is Kind.STOCK and wanted in (None, line.record["account"])]
    date = statement_date(tables, dated or lines, date_order, notes)
    currency, lines, summary = in_one_currency(without_lots(lines), _summary(every_table, tables, lines))
    if wanted is None:
        lines = with_totals_met(lines, summary, notes)
    else:
        balances = [line for line in summary if line.kind is not Kind.TOTAL]
        lines = _lines_of(wanted, with_totals_met(lines, balances, notes), notes)
    if not (saved or any(line.kind in (Kind.STOCK, Kind.FOREIGN, Kind.CASH) for line in lines)):
        raise _why_no_stocks(lines, path)
    stocks = [line for line in lines if line.kind is Kind.STOCK]
    positions = _positions(stocks, notes)
    only_weights = bool(stocks) and bool(positions[["shares", "value"]].isna().to_numpy().all())
    cash, cash_weight, others = balances_of(lines, currency, only_weights)
    statement = Statement(positions, cash, cash_weight, date, (), currency, (*others, *saved))
    if only_weights:
        _check_weights(statement.total_weight, path, notes)
    return replace(statement, notes=tuple(notes), account=wanted or _name_for_all(accounts))


def _name_for_all(accounts: Collection[str]) -> str:
    """What to call a file's accounts together: ``all``, unless there is only one."""
    if len({name.casefold() for name in accounts}) > 1:
        return "all"
    return min(accounts, default="")


def _why_no_stocks(lines: list[Line], path: str | PathLike[str]) -> DataError:
    rows = [f"row {line.record['row']}, {left_out(line.record, line.kind)}" for line in lines if line.record.get("row")]
    if not rows:
        return DataError(f"{path} lists no holdings. To invest from nothing, pass --cash alone.")
    return DataError(
        f"{path} lists no stocks and no cash, only {name_some(rows)}. Give each stock its ticker, such as BHP."
    )


def read_members(path: str | PathLike[str]) -> "tuple[pd.Series[float], dict[str, str]]":
    """A benchmark's stocks: their weights, market values or capitalisations, and their groups.

    A few may have no size, such as a suspended one. Theirs is NaN.
    """
    tables = holdings_tables(list(map(_with_capitalisation_as_value, read_tables(Path(path)))), notes=[])
    lines = without_lots(read_lines([(table, holdings_columns(table)) for table in tables], needs_sizes=False))
    _, lines, _ = in_one_currency(lines, [])
    members = [line for line in lines if line.kind in (Kind.STOCK, Kind.FOREIGN)]
    if not members:
        raise DataError(f"The benchmark {path} lists no stocks.")
    statement_date(tables, members, None, notes=[])
    tickers = [line.record["ticker"] for line in members]
    is_blank = np.array([line.has_no_size for line in members])
    for sizes in ([line.weight for line in members], [line.worth for line in members]):
        weights = pd.Series(sizes, pd.Index(tickers, dtype=str, name="ticker"), dtype=float)
        if (weights.notna() | is_blank).all() and 2 * sum(is_blank) < len(members):
            groups = tidy_groups({line.record["ticker"]: line.record["group"] for line in members})
            return weights.groupby(level=0, sort=False).sum(min_count=1), groups
    raise DataError(
        f"The benchmark {path} needs a weight, or a value or capitalisation in one currency, for each stock."
    )


def _with_capitalisation_as_value(table: Table) -> Table:
    """Read an index's capitalisations as values, if it gives no weights or values.

    The price is not needed, and may be in other units.
    """
    sized = [column for column, heading in enumerate(table.headings) if _CAPITALISATION.search(heading)]
    columns = figure_columns(table)
    if not sized or columns.keys() & {"weight", "value"}:
        return table
    free = [column for column in sized if re.search("float|index|adj", table.headings[column], re.I)]
    names = {(free or sized)[0]: "Value"} | {columns[role]: "" for role in ("shares", "close") if role in columns}
    return replace(table, headings=[names.get(column, heading) for column, heading in enumerate(table.headings)])


def _lines_of(account: str, lines: list[Line], notes: list[str]) -> list[Line]:
    unowned = [f"{name_of(line.record)} ({line.value:,.2f})" for line in lines if not line.record["account"]]
    notes.append(f"Only the account {account} is read.")
    if unowned:
        notes.append(f"Not counted, as the file does not say whose it is: {name_some(unowned)}.")
    return [line for line in lines if line.record["account"].casefold() == account.casefold()]


def _summary(every_table: list[Table], kept: list[Table], lines: list[Line]) -> list[Line]:
    """The totals and balances outside the holdings: on the rest of their sheet, or out of the table's columns."""
    read = {int(line.record["row"]) for line in lines}
    rows = list(kept[0].titles)
    for table in every_table:
        if table.where != kept[0].where:
            continue
        rows += table.asides
        if any(table.headings is other.headings for other in kept):
            rows += [(number, cells) for number, cells in table.rows if number not in read and not any(cells[2:])]
        elif not sign_of_trades(table):
            rows += [(0, table.headings), *table.rows]
    return summary_lines(rows, kept[0].decimal)


def holdings_tables(tables: list[Table], notes: list[str]) -> list[Table]:
    """The fullest table of holdings, and its continuations. A statement may also have trades and other sections."""
    holdings = [table for table in tables if not sign_of_trades(table)]
    if holdings and not holdings[0].headings:
        _require_no_headings(holdings[0])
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
        notes.append(f"Only the section {best.section} of {best.where} is read as holdings.")
    elif ignored:
        places = name_some(f"{table.where}, row {table.rows[0][0]}" for table in ignored)
        notes.append(f"Not read as holdings: the tables from {places}.")
    return kept


def _require_no_headings(table: Table) -> None:
    """Refuse a table with headings that were not recognised, as it would be read as tickers and shares."""
    rows = [cells for _, cells in [*table.titles, *table.rows[:2]]]
    worded = [cells for cells in rows if sum(map(is_text, cells)) > 1 and not any(map(is_number, cells))]
    widest = max((len(cells) for _, cells in table.rows), default=0)
    if any(len(cells) == widest and not re.search(r"\d", cells[1]) for cells in worded):
        raise table.refusal(f"{table.where} has no column that is known to hold tickers.", "ticker")


def _figures_of(table: Table) -> list[bool]:
    """Whether it has shares, values, prices and weights. Tables are ranked by these, in this order."""
    columns = figure_columns(table)
    return [role in columns for role in ("shares", "value", "close", "weight")]


def _continues(table: Table, best: Table) -> bool:
    if table.section != best.section:
        return False
    return ("shares" in figure_columns(table)) == ("shares" in figure_columns(best))


def _why_no_holdings(tables: list[Table]) -> DataError:
    for table in tables:
        sign = sign_of_trades(table)
        if sign:
            return DataError(f"{table.where} lists trades, not holdings: {sign}. Export what is held now instead.")
    columns = figure_columns(tables[0])
    if "amount" in columns:
        heading = tables[0].headings[columns["amount"]]
        return tables[0].refusal(
            f"{tables[0].where}: {heading} could be shares or dollars. Head it Shares or Value.", "value"
        )
    return tables[0].refusal(
        f"{tables[0].where} has no column headed shares, value or weight. It needs one, and ticker.", "shares"
    )


def holdings_columns(table: Table) -> dict[str, int]:
    """The column of each role.

    The day that a parcel was traded, or a stock last priced, is not the date of the statement.
    """
    columns = figure_columns(table)
    heading = table.headings[columns["date"]] if "date" in columns else ""
    if re.search("trad|price|ex", heading, re.I):
        column = columns.pop("date")
        if re.search("trad", heading, re.I):
            return {"acquired": column} | columns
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


def _check_weights(total: float, path: str | PathLike[str], notes: list[str]) -> None:
    if total > 1 + WEIGHT_TOLERANCE:
        raise DataError(f"The weights in {path} add up to {total:.1%}, which is more than the whole portfolio.")
    if total < 1 - WEIGHT_TOLERANCE:
        notes.append(f"The weights of the holdings add up to only {total:.1%}.")
