"""Small tables with a row for each stock: universes, actions and the like."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from cvarport.errors import DataError
from cvarport.market.files.numbers import decimal_mark
from cvarport.market.files.roles import columns_by_role, text_in, ticker_in
from cvarport.market.files.sheets import Row, open_sheets

MAX_RECORDS = 200_000
_CODE = re.compile(r"(ASX:)?[A-Z0-9]{2,3}(\.[A-Z]{1,2})?", re.I)


@dataclass(frozen=True)
class Records:
    """Each row maps a role to its text, and ``place`` to where the row is, for messages."""

    rows: list[dict[str, str]]
    decimal: str
    separator: str | None


def read_records(path: Path, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> Records:
    """Find the columns by their headings. Without headings, they are taken in the order given here."""
    with open_sheets(path) as sheets:
        sheet = next((sheet for sheet in sheets if _find_header(sheet.head) is not None), sheets[0])
        rows = [row for row in [*sheet.head, *islice(sheet.rest, MAX_RECORDS)] if not row[1][0].startswith("#")]
    if len(rows) > MAX_RECORDS:
        raise DataError(f"{path} is past the limit of {MAX_RECORDS:,} rows.")
    roles = (*required, *optional)
    if (header := _find_header(rows)) is not None:
        headings, rows = rows[header][1], rows[header + 1 :]
        columns = {role: column for role, column in columns_by_role(headings).items() if role in roles}
        if missing := [role for role in required if role not in columns]:
            raise DataError(f"{sheet.where} has no column headed {missing[0]}. It needs {', '.join(required)}.")
        for line, cells in rows:
            if any(map(str.strip, cells[len(headings) :])):
                raise DataError(f"{sheet.where}, row {line} has more cells than there are headings.")
        rows = [row for row in rows if row[1] != headings]
    else:
        rows = _without_headings(rows, is_list=len(required) == 1)
        columns = {role: column for column, role in enumerate(roles)}
    records = []
    for line, cells in rows:
        record = {
            role: text_in(cells[columns[role]]) if columns.get(role, len(cells)) < len(cells) else "" for role in roles
        }
        record |= {"ticker": ticker_in(record["ticker"]), "place": f"{sheet.where}, row {line}"}
        if _is_remark(cells, len(required)) or not any(re.search(r"\w", record[role]) for role in roles):
            continue
        if missing := [role for role in required if not record[role]]:
            raise DataError(f"{record['place']} has no {missing[0]}.")
        records.append(record)
    return Records(
        records, decimal_mark((cell for _, cells in rows for cell in cells), sheet.separator) or ".", sheet.separator
    )


def _find_header(rows: list[Row]) -> int | None:
    """The fullest early row that has a ticker heading. ASX is also a code, so alone it is not taken for one."""
    headed = {
        number: len(roles)
        for number, (_, cells) in enumerate(rows[:30])
        if "ticker" in (roles := columns_by_role(cells)) and (len(roles) > 1 or cells[roles["ticker"]].upper() != "ASX")
    }
    return max(headed, key=lambda number: headed[number], default=None)


def _is_remark(cells: list[str], needed: int) -> bool:
    """A total, or in a table of several columns a line such as a broker's subheading that cannot be a stock."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if needed > 1 and len(filled) == 1 and (" " in ticker_in(filled[0]) or filled[0].upper() == "CHESS"):
        return True
    return any(re.fullmatch(r"(sub|grand )?totals?:?", cell.strip(), re.I) for cell in cells)


def _without_headings(rows: list[Row], is_list: bool) -> list[Row]:
    """Skip a title. In a list, a line of several codes becomes a row for each."""
    words = [(line, re.split(r"[\s,;]+", " ".join(cells).strip())) for line, cells in rows]
    codes = [all(map(_CODE.fullmatch, found)) for _, found in words]
    start = next((n for n, (_, cells) in enumerate(rows) if codes[n] or " " not in ticker_in(cells[0])), 0)
    if is_list and all(codes[start:]):
        return [(line, [code]) for line, found in words[start:] for code in found]
    if is_list and len(rows) - start == 1:
        return [(rows[start][0], [cell]) for cell in rows[start][1] if cell.strip()]
    return rows[start:]
