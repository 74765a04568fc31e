"""The rows of a table of holdings as numbers, each checked against the others on its row."""

import math
import re
from typing import NamedTuple

from cvarport.errors import DataError
from cvarport.market.currencies import HOME
from cvarport.market.files.figure_columns import SIZES, currency_in, multiple_in
from cvarport.market.files.numbers import is_text, read_number
from cvarport.market.files.records import Record, is_remark, records_in, require_filled
from cvarport.market.files.row_kinds import DESCRIBING_ROLES, Kind, currency_of, kinds_of
from cvarport.market.files.tables import Table
from cvarport.market.files.units import CURRENCY_CODES, Unit, split_unit, unit_in_heading, unit_named

VALUE_TOLERANCE = 0.01
WEIGHT_TOLERANCE = 0.02
_ROLES = (*DESCRIBING_ROLES, *SIZES, "date", "account", "acquired", "level")
_BRACKETED = re.compile(r"^\((.+)\)$")
_LEVELS = {"summary", "position", "lot", "lots", "tax lot", "parcel"}


class Line(NamedTuple):
    """A figure that the row does not give is NaN. `currency` is that of its value, if the file names one."""

    record: Record
    kind: Kind
    shares: float
    price: float
    value: float
    weight: float
    currency: str


def read_lines(table: Table, columns: dict[str, int]) -> list[Line]:
    sizes = tuple(role for role in SIZES if role in columns)
    headings = {role: table.headings[column] if table.headings else "" for role, column in columns.items()}
    records = records_in(table, columns | _level_column(table), _ROLES)
    total = _total(records, sizes[0])
    records = [record for record in records if not is_remark(record, sizes) and not _is_bare_sum(record, total, sizes)]
    decimal = table.decimal
    weights = _weights(records, headings.get("weight", ""), decimal)
    mostly_codes = 2 * sum(" " not in record["ticker"] for record in records) > len(records)
    share_multiple = multiple_in(headings.get("shares", ""))
    value_multiple = multiple_in(headings.get("value", ""))
    lines = []
    for record, kind, weight in zip(records, kinds_of(records), weights, strict=True):
        if kind is Kind.STOCK and " " in record["ticker"] and not record["class"] and mostly_codes:
            kind = Kind.OTHER
        shares = _number(record["shares"], decimal) * share_multiple
        price = _money(record, "close", headings, decimal)
        value = _money(record, "value", headings, decimal) * value_multiple
        line = Line(record, kind, shares, price, value, weight, _currency(record, kind, headings))
        if kind is Kind.STOCK:
            _require_sound(line, sizes, decimal, table.separator)
            _require_product(line, value_multiple)
        lines.append(line)
    return lines


def _level_column(table: Table) -> dict[str, int]:
    """The column, whatever its heading, that tells a summary from its lots."""
    for column in range(len(table.headings)):
        words = set(map(str.lower, table.cells_in(column)))
        if words & _LEVELS and words - {"total", "subtotal"} <= _LEVELS:
            return {"level": column}
    return {}


def _total(records: list[Record], role: str) -> float:
    figures = [_number(record[role].removesuffix("%"), ".") for record in records if record["ticker"]]
    return sum(figure for figure in figures if not math.isnan(figure))


def _is_bare_sum(record: Record, total: float, sizes: tuple[str, ...]) -> bool:
    """A last row of figures with no words is a total, and a row with neither is a footer."""
    if record["ticker"] or record["name"] or record["class"]:
        return False
    if not any(record[role] for role in sizes) or ("shares" in sizes and not record["shares"]):
        return True
    return math.isclose(_number(record[sizes[0]].removesuffix("%"), "."), total, rel_tol=1e-3)


def _number(text: str, decimal: str) -> float:
    """NaN if it is none. Accountants put a negative number in brackets."""
    number = read_number(_BRACKETED.sub(r"-\1", text) if text.startswith("(") else text, decimal)
    return math.nan if number is None else number


def _money(record: Record, role: str, headings: dict[str, str], decimal: str) -> float:
    if not record[role]:
        return math.nan
    marked = split_unit(record[role])[1]
    # A row's GBp is the unit of its price, not of its value.
    quoted = unit_named(record["currency"]) if role == "close" else None
    unit = marked or unit_in_heading(headings.get(role, "")) or quoted or Unit()
    return _number(record[role], decimal) / unit.per_main


def _currency(record: Record, kind: Kind, headings: dict[str, str]) -> str:
    marked = split_unit(record["value"])[1] or Unit()
    stated = marked.currency or currency_in(headings.get("value", ""))
    if record["value"] and (stated or "base" in headings["value"].lower()):
        return stated
    if kind is Kind.CASH and not record["value"]:
        words = re.split("[^A-Z]+", f"{record['ticker']} {record['name']}")
        return next((word for word in words if word in CURRENCY_CODES.split()), currency_of(record))
    return currency_of(record)


def _weights(records: list[Record], heading: str, decimal: str) -> list[float]:
    """As fractions. Their sum tells 0.6 from 60, even under ``Weight (%)``: a spreadsheet stores 60% as 0.6."""
    texts = [record["weight"] for record in records]
    numbers = [_number(text.removesuffix("%"), decimal) for text in texts]
    total = sum(number for number in numbers if not math.isnan(number))
    if "fraction" in heading.lower():
        return numbers
    in_per_cent = bool(re.search("%|per ?cent", heading, re.I)) or any(text.endswith("%") for text in texts)
    are_fractions = abs(total - 1) <= WEIGHT_TOLERANCE if in_per_cent else total <= 1 + WEIGHT_TOLERANCE
    if are_fractions:
        bare = 1.0
    elif in_per_cent or total >= 90:
        bare = 100
    else:
        bare = math.nan
    if math.isnan(bare) and not any(record["shares"] or record["value"] for record in records):
        raise DataError(
            f"{records[0]['place']}: the weights add up to {total:g}, so they are neither fractions nor per cents of "
            "a whole portfolio. Write them like 0.25 or 25%."
        )
    return [number / (100 if text.endswith("%") else bare) for text, number in zip(texts, numbers, strict=True)]


def _require_sound(line: Line, sizes: tuple[str, ...], decimal: str, separator: str | None) -> None:
    record = line.record
    require_filled(record, ("ticker",))
    for role in sizes:
        if separator == ";" and decimal == "." and role == "shares" and re.fullmatch(r"\d{1,3}\.\d{3}", record[role]):
            raise DataError(f"{record['place']}: the point in {record[role]} could mark thousands. Write plain digits.")
        figure = getattr(line, role)
        is_word = math.isnan(figure) and read_number(record[role].removesuffix("%"), decimal) is None
        if is_word or figure < 0 or (role == "shares" and figure % 1 > 0):
            wanted = "a whole number of shares held" if role == "shares" else f"a {role} of zero or more"
            raise DataError(f"{record['place']}: {record[role]!r} for {record['ticker']} is not {wanted}.")
    if math.isnan(line.price) and re.search(r"\d", record["close"]) and is_text(record["close"]):
        raise DataError(f"{record['place']}: {record['close']!r} for {record['ticker']} is not a price.")
    if all(math.isnan(getattr(line, role)) for role in SIZES):
        raise DataError(f"{record['place']} has no {sizes[0]}.")


def _require_product(line: Line, value_step: float) -> None:
    """The price may be rounded to a cent and the value to its last digit. In two currencies they do not multiply."""
    if currency_of(line.record) not in ("", line.currency or HOME):
        return
    product = line.shares * line.price
    rounding = value_step
    if round(line.price, 2) == line.price:
        rounding += line.shares * 0.005
    if abs(product - line.value) > VALUE_TOLERANCE * line.value + rounding:
        raise DataError(
            f"{line.record['place']}: {line.shares:,.0f} {line.record['ticker']} at {line.price:g} is {product:,.2f}, "
            f"but its value is given as {line.value:,.2f}. Correct the row, or head the price by what it is, such as "
            "Cost price or Price (cents)."
        )
