"""The rows of a table of holdings as numbers, each checked against the others on its row."""

import math
import re
from typing import NamedTuple

from cvarport.errors import DataError
from cvarport.market.currencies import CURRENCIES, HOME, main_unit
from cvarport.market.exchanges import ASX, currency_of_market
from cvarport.market.files.cells.numbers import HALF_CENT, is_text, read_number, read_signed
from cvarport.market.files.cells.roles import looks_like_code
from cvarport.market.files.cells.units import Unit, multiple_in, split_unit, unit_in_heading, unit_named
from cvarport.market.files.holdings.figure_columns import SIZES, currency_in, is_base
from cvarport.market.files.holdings.holding_rows import (
    HOLDING_ROLES,
    LONG_WORDS,
    NOT_HELD,
    SHORT_WORDS,
    holding_records,
    letters_of,
    name_accounts,
    names_whole,
    tidy_strikes,
)
from cvarport.market.files.holdings.listings import currency_of
from cvarport.market.files.holdings.row_kinds import (
    Kind,
    balance_kind,
    currency_in_name,
    is_future,
    is_option,
    is_owed,
    kinds_of,
    may_be_owed_either_way,
    name_of,
)
from cvarport.market.files.lists.records import Record, require_filled
from cvarport.market.files.lists.tables import Table
from cvarport.market.futures import DOLLARS_A_POINT, MINI_DOLLARS_A_POINT, spi_contract
from cvarport.market.options import INDEX_DOLLARS_A_POINT, SHARES_A_CONTRACT, is_asx_option_code
from cvarport.market.tickers import suffix_of, unit_of, with_suffix

# How far shares × price may be from a row's value, as a share of it, and the weights' sum from 1. Both are judgements.
VALUE_TOLERANCE = 0.01
WEIGHT_TOLERANCE = 0.02
# Dollars: a future that is valued at less for each contract is not valued at its notional.
LEAST_CONTRACT = 5000
# Nor is one valued at less than these shares of contracts × price, or of a known notional. All three are judgements.
_LEAST_SHARE_OF_POINTS = 0.99
_LEAST_SHARE_OF_EXPOSURE = 0.5
# A row's price may be older than its value, which is then this far from a mini contract's notional. A judgement.
_MOST_GAP_TO_MINI = 0.15
# Digits beyond these are not trusted to be exact. A judgement.
_MOST_DECIMAL_PLACES = 6
# The next four are judgements of what real statements hold.
# A book's longs and shorts together are never this many times its value.
_MOST_GROSS_OF_FRACTIONS = 6
# Weights with no per cent sign are taken for per cents if their sizes add up to this much.
_LEAST_GROSS_PER_CENT = 90
# A bond's value may include the interest that has accrued.
BOND_TOLERANCE = 0.08
# For a hundred of face value, even with decades of indexing.
DEAREST_BOND = 400
_BOND = re.compile(r"\b(bonds?|notes?|treasury|govt|government|frn|fixed)\b|\d%|^\w*\d\w{8}", re.I)


class Line(NamedTuple):
    """One row of a statement, as numbers.

    A figure that the row does not give is NaN.

    `currency` is that of its value, if the file names one, and `rounding` how far rounding may have moved that value.
    `local` is an amount in another currency than the statement's, and `rate` the row's exchange rate, either way up.
    """

    record: Record
    kind: Kind
    shares: float = math.nan
    price: float = math.nan
    value: float = math.nan
    weight: float = math.nan
    currency: str = ""
    rounding: float = 0.0
    exposure: float = math.nan
    local: float = math.nan
    rate: float = math.nan
    rate_is_to_base: bool = False
    multiplier: float = math.nan

    @property
    def has_no_size(self) -> bool:
        return all(math.isnan(getattr(self, role)) for role in SIZES)

    @property
    def worth(self) -> float:
        """Its value or, for a stock that has none, shares × price. A derivative's price is not that of a contract."""
        return self.shares * self.price if math.isnan(self.value) and self.kind is Kind.STOCK else self.value

    @property
    def is_worded(self) -> bool:
        """Whether words, and not a code, stand in place of its ticker."""
        return not (looks_like_code(self.record["ticker"]) or self.record["label"].isupper())


def read_lines(tables: list[tuple[Table, dict[str, int]]], needs_sizes: bool = True) -> list[Line]:
    """Every row with a figure in the tables, each of which comes with its columns. Totals are among them."""
    rows = [(table, columns, holding_records(table, columns)) for table, columns in tables]
    records = [record for _, _, table_records in rows for record in table_records]
    for table, _, table_records in rows:
        tidy_strikes(table_records, table)
    mostly_codes = 2 * sum(" " not in record["ticker"] for record in records) > len(records)
    kinds = iter(kinds_of(records))
    name_accounts([table for table, _ in tables], records)
    lines = []
    for table, columns, table_records in rows:
        headings = _headings_by_role(table, columns)
        sizes = tuple(role for role in SIZES if role in columns)
        decimal = table.decimal
        weights = _weights(table_records, headings.get("weight", ""), decimal)
        for record, weight in zip(table_records, weights, strict=True):
            kind, market = next(kinds)
            if kind in (Kind.STOCK, Kind.FOREIGN):
                _add_suffix(record, market, table)
            if kind is Kind.STOCK and " " in record["ticker"] and not record["class"] and mostly_codes:
                kind = Kind.OTHER
            line = _signed(_line(record, kind, weight, headings, decimal))
            if kind in (Kind.STOCK, Kind.FOREIGN):
                line = _in_currency_of_price(_with_price_in_main_unit(line), headings.get("close", ""))
            if kind is Kind.STOCK:
                line = _with_kind_by_figures(line)
            else:
                _require_value(line)
            if line.kind is Kind.STOCK:
                _require_sound(line, sizes, decimal, table)
                if needs_sizes and line.has_no_size:
                    raise DataError(f"{record['place']} has no {sizes[0]}.")
                line = _with_true_price(line, decimal)
            elif line.kind is Kind.DERIVATIVE:
                line = _with_multiplier(_as_future(line))
            lines.append(line)
    return lines


def summary_line(label: str, figure: str, currency: str, decimal: str) -> Line | None:
    """A total of the whole statement, or a balance, from outside its table. None if the label names neither."""
    kind = Kind.TOTAL if names_whole(label) else balance_kind(label)
    if kind is None or NOT_HELD.search(label) or not abs(read_signed(figure, decimal)) > 0:
        return None
    record = dict.fromkeys((*HOLDING_ROLES, "label"), "") | {"name": label, "value": figure, "currency": currency}
    return _line(record, kind, math.nan, {"value": label}, decimal)


def _headings_by_role(table: Table, columns: dict[str, int]) -> dict[str, str]:
    if not table.headings:
        return dict.fromkeys(columns, "")
    return {role: table.headings[column] for role, column in columns.items()}


def _add_suffix(record: Record, market: str, table: Table) -> None:
    """Give a foreign stock's ticker the suffix of its market."""
    if record["ticker"] and market not in ("", ASX) and not _is_saved(table, record):
        record["ticker"] = with_suffix(record["ticker"], market)


def _is_saved(table: Table, record: Record) -> bool:
    """Whether the row is a stock in a file that we wrote.

    In our own files the currency is that of the amounts, and the ticker has any suffix that it needs.
    """
    return table.headings[:2] == ["ticker", "type"] and record["class"] == "stock"


def _line(record: Record, kind: Kind, weight: float, headings: dict[str, str], decimal: str) -> Line:
    """A row's figures, in the currency's main unit and not in cents or thousands."""
    multiple = multiple_in(headings.get("value", ""))
    shares = read_signed(record["shares"], decimal) * multiple_in(headings.get("shares", ""))
    price = _money(record, "close", headings, decimal)
    value = _money(record, "value", headings, decimal) * multiple
    rounding = _rounding(record["value"], decimal) * multiple
    if math.isnan(value) and kind in (Kind.CASH, Kind.LOAN, Kind.ACCRUAL):
        value = shares * price if kind is Kind.ACCRUAL and price > 0 else shares
    if math.isnan(value) and abs(shares) * price > 0:
        rounding = abs(shares) * _rounding(record["close"], decimal)
    if kind is Kind.ACCRUAL and (value > 0 or weight > 0) and may_be_owed_either_way(record):
        raise DataError(
            f"{record.get('place', 'The summary')}: {name_of(record)} could be an asset or a liability. Call it "
            "receivable or payable."
        )
    if is_owed(record, kind):
        value, weight = -abs(value), -abs(weight)
    rate = read_signed(record["rate"], decimal)
    if not rate > 0:
        rate = math.nan
    exposure = _money(record, "exposure", headings, decimal) if kind is Kind.DERIVATIVE else math.nan
    line = Line(record, kind, shares, price, value, weight, _currency(record, kind, headings), rounding, exposure)
    line = line._replace(multiplier=read_signed(record["multiplier"], decimal))
    return line._replace(rate=rate, rate_is_to_base=is_base(headings.get("rate", "")))


def _signed(line: Line) -> Line:
    """The line with a short's figures all negative.

    A short may be marked by a word, or by a minus on only one of its figures.
    """
    if line.kind in (Kind.STOCK, Kind.FOREIGN) or (line.kind is Kind.DERIVATIVE and is_option(line.record)):
        if _is_short(line, line.shares, line.value, line.weight):
            return line._replace(shares=-abs(line.shares), value=-abs(line.value), weight=-abs(line.weight))
    elif line.kind is Kind.DERIVATIVE and line.record["side"].lower() in SHORT_WORDS:
        # The value of a future, a forward or a swap may be a profit.
        return line._replace(shares=-abs(line.shares), exposure=-abs(line.exposure), weight=-abs(line.weight))
    return line


def _is_short(line: Line, *sizes: float) -> bool:
    """Whether the row's side, or a minus on any of these `sizes`, makes it a short. Refuses a long with a minus."""
    record = line.record
    has_minus = any(size < 0 for size in sizes)
    if has_minus and record["side"].lower() in LONG_WORDS:
        raise DataError(
            f"{record['place']}: {name_of(record)} is marked long, but has the minus sign of a short. Correct one."
        )
    return has_minus or record["side"].lower() in SHORT_WORDS


def _is_garbled(text: str) -> bool:
    return bool(re.search(r"\d", text)) and is_text(text)


def _rounding(text: str, decimal: str) -> float:
    """The most that rounding can have moved a figure: half of its last digit."""
    _, _, fraction = text.partition(decimal)
    decimal_places = sum(map(str.isdigit, fraction))
    return 0.5 * 0.1 ** min(decimal_places, _MOST_DECIMAL_PLACES)


def _as_future(line: Line) -> Line:
    """A future with its notional as its exposure. A minus on that makes it a short, but one on its profit does not."""
    record = line.record
    if not is_future(record):
        return line._replace(exposure=math.nan)
    is_short = _is_short(line, line.shares, line.exposure)
    if _is_valued_at_notional(line):
        is_short = is_short or _is_short(line, line.value)
        line = line._replace(value=0.0, exposure=line.value)
    if is_short:
        return line._replace(shares=-abs(line.shares), exposure=-abs(line.exposure))
    has_only_weight = math.isnan(line.value) and math.isnan(line.exposure) and record["side"].lower() not in LONG_WORDS
    if has_only_weight and line.shares > 0 > line.weight:
        raise DataError(
            f"{record['place']}: the negative weight of {name_of(record)} could be a short or a loss. Put a minus on "
            "its contracts if it is a short, or else remove the weight."
        )
    return line


def _is_valued_at_notional(line: Line) -> bool:
    """A future's value may be its notional, which is a multiple of contracts × price, or only its profit so far."""
    value = abs(line.value)
    price = line.price if line.price > 0 else LEAST_CONTRACT
    if not value > 0 or value < _LEAST_SHARE_OF_POINTS * abs(line.shares) * price:
        return False
    multiplier = line.multiplier
    contract = spi_contract(line.record["ticker"], name_of(line.record), ())
    if math.isnan(multiplier) and contract:
        # A row may not say that it is of the mini contract, so a value near that one's notional is taken for it.
        mini_notional = abs(line.shares) * line.price * MINI_DOLLARS_A_POINT
        is_near_mini = abs(value - mini_notional) <= _MOST_GAP_TO_MINI * mini_notional
        multiplier = MINI_DOLLARS_A_POINT if is_near_mini else contract.multiplier
    notionals = (line.exposure, line.shares * line.price * multiplier)
    return not any(value < _LEAST_SHARE_OF_EXPOSURE * abs(notional) for notional in notionals)


def _with_multiplier(line: Line) -> Line:
    """Where no column gives it, a notional may show which of the ASX's two sizes a future is."""
    if line.multiplier > 0 or not abs(line.shares * line.price) > 0:
        return line
    implied = abs(line.exposure / (line.shares * line.price))
    sizes = (size for size in (DOLLARS_A_POINT, MINI_DOLLARS_A_POINT) if abs(implied / size - 1) < VALUE_TOLERANCE)
    return line._replace(multiplier=next(sizes, math.nan))


def _money(record: Record, role: str, headings: dict[str, str], decimal: str) -> float:
    if not record[role]:
        return math.nan
    marked = split_unit(record[role])[1]
    # A row's GBp is the unit of its price, not of its value.
    quoted = unit_named(record["currency"]) if role == "close" else None
    unit = marked or unit_in_heading(headings.get(role, "")) or quoted or Unit()
    return read_signed(record[role], decimal) / unit.per_main


def _currency(record: Record, kind: Kind, headings: dict[str, str]) -> str:
    marked = split_unit(record["value"])[1] or Unit()
    stated = marked.currency or currency_in(headings.get("value", ""))
    if record["value"] and (stated or is_base(headings["value"])):
        return stated
    of_amounts = letters_of(record["value_currency"]) if record["value"] else ""
    if of_amounts and of_amounts in CURRENCIES and "local" not in headings["value"].lower():
        return of_amounts
    if kind is Kind.CASH and not record["value"]:
        return currency_in_name(record) or currency_of(record)
    return currency_of(record)


def _weights(records: list[Record], heading: str, decimal: str) -> list[float]:
    """The rows' weights, as fractions.

    Their sum tells 0.6 from 60, even under ``Weight (%)``: a spreadsheet stores 60% as 0.6.
    """
    texts = [record["weight"] for record in records]
    numbers = [read_signed(text.replace("%", ""), decimal) for text in texts]
    total, gross = _net_and_gross(numbers, records)
    if "fraction" in heading.lower():
        return numbers
    in_per_cent = bool(re.search("%|per ?cent", heading, re.I)) or any("%" in text for text in texts)
    are_fractions = abs(total - 1) <= WEIGHT_TOLERANCE if in_per_cent else total <= 1 + WEIGHT_TOLERANCE
    if are_fractions and gross < _MOST_GROSS_OF_FRACTIONS:
        bare_divisor = 1.0
    elif in_per_cent or gross >= _LEAST_GROSS_PER_CENT:
        bare_divisor = 100
    else:
        bare_divisor = math.nan
    if math.isnan(bare_divisor) and not any(record["shares"] or record["value"] for record in records):
        raise DataError(
            f"{records[0]['place']}: the weights add up to {total:g}, so they are neither fractions nor per cents of "
            "a whole portfolio. Write them like 0.25 or 25%."
        )
    weights = []
    for text, number in zip(texts, numbers, strict=True):
        divisor = 100 if "%" in text else bare_divisor
        weights.append(number / divisor)
    return weights


def _net_and_gross(weights: list[float], records: list[Record]) -> tuple[float, float]:
    """The sums of the weights and of their sizes, without blanks and totals."""
    signed = []
    for weight, record in zip(weights, records, strict=True):
        if math.isnan(weight) or record["total"]:
            continue
        if record["side"].lower() in SHORT_WORDS:
            weight = -abs(weight)
        signed.append(weight)
    return sum(signed), sum(map(abs, signed))


def _require_sound(line: Line, sizes: tuple[str, ...], decimal: str, table: Table) -> None:
    """Refuse a stock's row that lacks its ticker, or whose size or price is no number."""
    record, separator = line.record, table.separator
    require_filled(record, ("ticker",))
    for role in sizes:
        if separator == ";" and decimal == "." and role == "shares" and re.fullmatch(r"\d{1,3}\.\d{3}", record[role]):
            raise DataError(f"{record['place']}: the point in {record[role]} could mark thousands. Write plain digits.")
        if math.isnan(getattr(line, role)) and read_number(record[role].removesuffix("%"), decimal) is None:
            wanted = "a number of shares held" if role == "shares" else f"a {role}"
            raise table.refusal(f"{record['place']}: {record[role]!r} for {record['ticker']} is not {wanted}.", role)
    if line.price < 0 or (math.isnan(line.price) and _is_garbled(record["close"])):
        raise DataError(f"{record['place']}: {record['close']!r} for {record['ticker']} is not a price.")


def _require_value(line: Line) -> None:
    """Refuse a row, other than a total, whose value has digits but is no number."""
    record = line.record
    if line.kind is not Kind.TOTAL and math.isnan(line.value) and _is_garbled(record["value"]):
        raise DataError(f"{record['place']}: {record['value']!r} for {name_of(record)} is not a value.")


def _is_worth(line: Line, price: float) -> bool:
    """Whether the line's value is its shares at this price, but for rounding."""
    return abs(line.shares * price - line.value) <= VALUE_TOLERANCE * abs(line.value) + line.rounding


def _with_price_in_main_unit(line: Line) -> Line:
    """Where a market quotes in hundredths, such as pence, brokers do so too, beside a value in pounds."""
    unit = main_unit(unit_of(line.record["ticker"]))[1]
    if line.value and _is_worth(line, line.price * unit):
        return line._replace(price=line.price * unit)
    return line


def _in_currency_of_price(line: Line, heading: str) -> Line:
    """A price that names its currency overrules the row's, for any value that is only the shares at that price."""
    marked = split_unit(line.record["close"])[1] if suffix_of(line.record["ticker"]) else None
    named = (marked or Unit()).currency or currency_in(heading)
    is_unvalued = math.isnan(line.value) and line.price > 0
    if named and (is_unvalued or (line.currency and _is_worth(line, line.price))):
        return line._replace(currency=named)
    return line


def _with_kind_by_figures(line: Line) -> Line:
    """A row that reads as a stock may have the figures of an option or of a bond."""
    if _is_option_by_size(line):
        return line._replace(kind=Kind.DERIVATIVE)
    if _is_bond(line):
        return line._replace(kind=Kind.OTHER)
    return line


def _is_option_by_size(line: Line) -> bool:
    """It has an option's code, and is worth a contract's multiplier times its quantity and price."""
    sizes = (INDEX_DOLLARS_A_POINT, SHARES_A_CONTRACT)
    return is_asx_option_code(line.record["ticker"]) and any(_is_worth(line, size * line.price) for size in sizes)


def _is_bond(line: Line) -> bool:
    """Its price is for a hundred dollars of face value. A stock's price in cents looks the same, but for its name."""
    is_per_hundred = abs(line.shares * line.price / 100 - line.value) <= BOND_TOLERANCE * abs(line.value)
    if not (is_per_hundred and line.price < DEAREST_BOND):
        return False
    return bool(_BOND.search(f"{name_of(line.record)} {line.record['class']}"))


def _with_true_price(line: Line, decimal: str) -> Line:
    """Shares × price must be the value, but for rounding. In two currencies they do not multiply."""
    product = line.shares * line.price
    excess = abs(product - line.value) - VALUE_TOLERANCE * abs(line.value) - 2 * line.rounding
    if not excess > 0:
        return line
    # A price in whole cents may have been rounded to them, however many zeros follow.
    half_cent = HALF_CENT if round(line.price, 2) == line.price else 0
    price_rounding = max(_rounding(line.record["close"], decimal), half_cent)
    quoted_in = currency_of(line.record) or currency_of_market(suffix_of(line.record["ticker"]))
    in_two_currencies = quoted_in not in ("", line.currency or HOME) or abs(line.rate - 1) > 0
    if line.shares and (in_two_currencies or excess <= abs(line.shares) * price_rounding):
        return line._replace(price=line.value / line.shares)
    raise DataError(
        f"{line.record['place']}: {line.shares:,.0f} {line.record['ticker']} at {line.price:g} is {product:,.2f}, "
        f"but its value is given as {line.value:,.2f}. Correct the row, or head the price by what it is, such as "
        "Price (cents). If it is what was paid, pass --headings Price=cost."
    )
