"""Small tables with a row for each stock: universes, actions and the like."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cvarport.errors import DataError
from cvarport.market.files.cells.numbers import is_number
from cvarport.market.files.cells.roles import text_in, ticker_in
from cvarport.market.files.lists.tables import Table, read_tables
from cvarport.market.tickers import name_some

# A row's text by role, with ``place`` for messages.
Record = dict[str, str]
_TOTAL = r"(sub-? ?|grand )?totals?"
_BARE_TOTAL = re.compile(rf"\s*{_TOTAL}:?\s*", re.I)
_WITH_TOTAL = re.compile(rf"\b{_TOTAL}\b", re.I)
_WORD = re.compile(r"\w")
_SUBHEADING = re.compile("CHESS|[A-Z][a-z]{3,}")


@dataclass(frozen=True)
class Records:
    """A file's rows and its decimal mark.

    Each row maps a role to its text, and ``place`` to where the row is, for messages.
    """

    rows: list[Record]
    decimal: str


def read_records(path: Path, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> Records:
    """A file's rows, by role. Columns are found by their headings, or else taken in the order given here."""
    tables = read_tables(path)
    rows = []
    for table in (table for table in tables if table.where == tables[0].where):
        columns = columns_for(table, (*required, *optional))
        missing = [role for role in required if role not in columns]
        if missing:
            raise table.refusal(
                f"{table.where} has no column headed {missing[0]}. It needs {', '.join(required)}.", missing[0]
            )
        for record in records_in(table, columns, (*required, *optional)):
            if not is_remark(record, required[1:]):
                require_filled(record, required)
                rows.append(record)
    return Records(rows, tables[0].decimal)


def columns_for(table: Table, in_order: tuple[str, ...]) -> dict[str, int]:
    """The column of each role: by the headings or, if the table has none, `in_order`."""
    return table.columns if table.headings else {role: column for column, role in enumerate(in_order)}


def records_in(table: Table, columns: dict[str, int], roles: tuple[str, ...], totals: bool = False) -> list[Record]:
    """The rows that say something. ``label`` is the ticker as it was written.

    Totals are left out unless asked for, and then ``total`` has their words. ``words`` is the first cell.
    """
    records = []
    blank = dict.fromkeys(roles, "")
    places = [(role, columns[role]) for role in roles if role in columns]
    for line, cells in table.rows:
        record = blank | {role: text_in(cells[column]) for role, column in places if column < len(cells)}
        if _is_footer(cells, record["ticker"]):
            record = blank | {"ticker": text_in(cells[0])}
        elif table.headings and any(map(str.strip, cells[len(table.headings) :])):
            raise DataError(f"{table.where}, row {line} has more cells than there are headings.")
        total = " ".join(cells) if _is_total(cells, record["ticker"]) else ""
        if (total and not totals) or not any(map(_WORD.search, record.values())):
            continue
        label = record["ticker"] if _WORD.search(record["ticker"]) and record["ticker"].lower() != "n/a" else ""
        record |= {"ticker": ticker_in(label), "label": label, "total": total, "words": text_in(cells[0])}
        records.append(record | {"place": f"{table.where}, row {line}", "row": str(line)})
    return records


def _is_footer(cells: list[str], ticker: str) -> bool:
    """Whether the first cell is a sentence. Its commas may have made further cells."""
    if len(cells[0].split()) <= 2 or cells[0].isupper() or any(is_number(cell.strip("()%")) for cell in cells):
        return False
    return not ticker or " " in ticker_in(ticker) or (ticker.islower() and len(ticker) > 4)


def _is_total(cells: list[str], ticker: str) -> bool:
    """Total Brain is a company, so beside a ticker only the bare word counts."""
    return any(map(_BARE_TOTAL.fullmatch, cells)) or bool(_WITH_TOTAL.search(ticker or " ".join(cells)))


def is_remark(record: Record, figures: tuple[str, ...]) -> bool:
    """A footer, or a broker's subheading: words with no figures."""
    worded = " " in record["ticker"] or _SUBHEADING.fullmatch(record["label"]) is not None
    return worded and not any(re.search(r"\d", record[role]) and len(record[role].split()) < 4 for role in figures)


def require_filled(record: Record, roles: tuple[str, ...]) -> None:
    """Refuse a row in which any of these roles is blank."""
    missing = [role for role in roles if not record[role]]
    if missing:
        raise DataError(f"{record['place']} has no {missing[0]}.")


def account_wanted(accounts: Iterable[str], account: str | None, source: object) -> str | None:
    """The file's spelling of the `account` among its `accounts`, or None if every row is wanted."""
    names = {name.casefold(): name for name in accounts}
    if account is None and len(names) > 1:
        raise DataError(
            f"{source} has several accounts: {name_some(names.values())}. Choose one with --account, or add them up "
            "with --account all."
        )
    if account is None or account.casefold() == "all":
        return None
    key = text_in(account).casefold()
    if key not in names:
        hint = f"Its accounts are {name_some(names.values())}." if names else "It names none: leave out --account."
        raise DataError(f"{source} has no account {account}. {hint}")
    return names[key] if len(names) > 1 else None
