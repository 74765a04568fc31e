"""The rows of a table of holdings, still as text: which are holdings or totals, and whose account each is in."""

import math
import re
from bisect import bisect

from cvarport.market.files.cells.numbers import is_text, read_signed
from cvarport.market.files.cells.roles import role_of
from cvarport.market.files.holdings.figure_columns import SIZES
from cvarport.market.files.holdings.row_kinds import DESCRIBING_ROLES, OPTION_ROLES, balance_kind, name_of
from cvarport.market.files.lists.records import Record, is_remark, records_in
from cvarport.market.files.lists.tables import Table

# An unlabelled figure is the sum of its column if it is within this share of it. A judgement, to allow for rounding.
_BARE_SUM_TOLERANCE = 1e-3
# Every record has each of these, empty if the table has no such column.
HOLDING_ROLES = (
    *DESCRIBING_ROLES,
    *OPTION_ROLES,
    *SIZES,
    "date",
    "account",
    "acquired",
    "level",
    "rate",
    "exposure",
    "side",
    "multiplier",
    "value_currency",
)
# How a column of sides marks a long, and a short.
LONG_WORDS = ("long", "l")
SHORT_WORDS = ("short", "s")
_LEVELS = {"summary", "position", "lot", "lots", "tax lot", "parcel"}
_WHOLE = re.compile(
    r"(grand |account |portfolio )?total|net assets?( value)?|nav|net liquidation.*|"
    r"(total|net|ending|closing) ((net|mkt|market|account|portfolio|fund) )*(assets|value|valuation|equity)|"
    r"(net |total )?assets (less|minus|after|net of) (total )?liabilities|"
    r"(net )?(account|portfolio|fund) (value|valuation)",
    re.I,
)
# Labels of figures that are no part of what is held, such as a cost or a gain.
NOT_HELD = re.compile(
    r"\b(cost|gain|profit|p&l|change|return|available|limit|rate|ratio|per|number|starting|opening|beginning|prior|"
    r"flow|yield|paid|received|settled|withdrawals?)\b|%|^(cash )?deposits",
    re.I,
)


def holding_records(table: Table, columns: dict[str, int]) -> list[Record]:
    """A table's rows of holdings and totals, without its subheadings and remarks."""
    sizes = tuple(role for role in SIZES if role in columns)
    records = records_in(table, columns | _columns_known_by_cells(table), HOLDING_ROLES, totals=True)
    total = _total([record for record in records if not record["total"]], sizes[0])
    # An account's number may be above the table, and again over its holdings.
    titles = {cell.strip() for _, cells in table.titles for cell in cells if re.search(r"\d{3}", cell)}
    kept = []
    for record in records:
        has_figures = any(re.search(r"\d", record[role]) for role in (*sizes, "exposure"))
        is_heading = not has_figures and (record["total"] or not record["ticker"] or record["label"] in titles)
        if is_heading or is_remark(record, sizes) or NOT_HELD.search(record["total"].replace("%", "")):
            continue
        is_whole = names_whole(name_of(record)) and not (record["label"] == "NAV" and record["shares"])
        if is_whole or _is_bare_sum(record, total, sizes):
            record["total"] = "Total"
        kept.append(record)
    return kept


def names_whole(label: str) -> bool:
    """Whether a label, such as ``Net assets``, is that of the whole statement's total."""
    return bool(_WHOLE.fullmatch(re.sub(r"\(.*?\)|:", "", label).strip()))


def tidy_strikes(records: list[Record], table: Table) -> None:
    """Write each strike plainly. A row's kind depends on it, and is judged without the table's decimal mark."""
    for record in records:
        if record.get("strike"):
            strike = read_signed(record["strike"], table.decimal)
            record["strike"] = f"{strike:.15g}" if strike > 0 else ""


def name_accounts(tables: list[Table], records: list[Record]) -> None:
    """Fill in each record's account.

    A row that names no account is in the last one named, in its column or in a line such as ``Account: Super``.
    """
    rows = sorted([*tables[0].titles, *(row for table in tables for row in table.rows)])
    titled: list[tuple[int, str]] = []
    last_title_row = None
    for number, cells in rows:
        name = _account_in(cells)
        if name is None:
            continue
        # A title may give an account's name and then its number.
        if last_title_row is None or number > last_title_row + 1:
            titled.append((number, name))
        last_title_row = number
    in_column = any(record["account"] for record in records)
    account = next((record["account"] for record in records if record["account"]), "")
    for record in records:
        above = bisect(titled, (int(record["row"]), ""))
        if not in_column and above:
            _, account = titled[above - 1]
        elif record["account"] and not record["total"]:
            account = record["account"]
        record["account"] = account


def _account_in(cells: list[str]) -> str | None:
    """The name in a row such as ``Account: Super``, or None."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    label, _, name = ":".join(filled).partition(":")
    return name.strip(": ") if len(filled) <= 2 and name and role_of(label) == "account" else None


def _columns_known_by_cells(table: Table) -> dict[str, int]:
    return _level_column(table) | _side_column(table) | _value_currency_column(table)


def letters_of(code: str) -> str:
    """A currency's code in capitals, without any signs or spaces around it."""
    return re.sub("[^A-Z]", "", code.upper())


def _value_currency_column(table: Table) -> dict[str, int]:
    """Beside each line's market or local currency, a plain Currency that never changes is that of the amounts."""
    for column, heading in enumerate(table.headings):
        is_second = heading.strip().lower() in ("currency", "ccy") and column != table.columns["currency"]
        if is_second and len({letters_of(cell) for cell in table.cells_in(column) if is_text(cell)}) == 1:
            return {"value_currency": column}
    return {}


def _level_column(table: Table) -> dict[str, int]:
    """The column, whatever its heading, that tells a summary from its lots."""
    for column in range(len(table.headings)):
        words = set(map(str.lower, table.cells_in(column)))
        if words & _LEVELS and words - {"total", "subtotal"} <= _LEVELS:
            return {"level": column}
    return {}


def _side_column(table: Table) -> dict[str, int]:
    """The column, whatever its heading, that tells longs from shorts."""
    for column, heading in enumerate(table.headings):
        words = set(map(str.lower, table.cells_in(column))) - {"", "-", "total", "cash"}
        is_plain = "short" in words or re.search(r"long|short|side|\bl ?/ ?s\b", heading, re.I)
        if is_plain and words and words <= {*LONG_WORDS, *SHORT_WORDS}:
            return {"side": column}
    return {}


def _total(records: list[Record], role: str) -> float:
    figures = [read_signed(record[role].removesuffix("%"), ".") for record in records if record["ticker"]]
    return sum(figure for figure in figures if not math.isnan(figure))


def _is_bare_sum(record: Record, total: float, sizes: tuple[str, ...]) -> bool:
    """A last row of figures with no words is a total."""
    if record["ticker"] or record["name"] or record["class"]:
        return False
    if "shares" in sizes and not record["shares"]:
        return balance_kind(record["words"]) is None
    return math.isclose(read_signed(record[sizes[0]].removesuffix("%"), "."), total, rel_tol=_BARE_SUM_TOLERANCE)
