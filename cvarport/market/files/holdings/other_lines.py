"""The lines of a statement that are not its positions: their currency, their value and their kind."""

import math
import re
from collections import Counter
from dataclasses import replace
from typing import cast, get_args

from cvarport.errors import DataError
from cvarport.market.currencies import HOME
from cvarport.market.exchanges import currency_of_market
from cvarport.market.files.cells.numbers import read_number
from cvarport.market.files.cells.roles import text_in
from cvarport.market.files.holdings.holding_lines import VALUE_TOLERANCE, Line
from cvarport.market.files.holdings.listings import currency_of
from cvarport.market.files.holdings.row_kinds import (
    OPTION_ROLES,
    Kind,
    currency_in_name,
    is_future,
    is_option_under_stock,
    name_of,
    terms_of,
)
from cvarport.market.files.lists.records import Record
from cvarport.market.files.lists.tables import Table
from cvarport.market.options import OptionTerms
from cvarport.market.statement import SAVED_HEADINGS, OtherKind, OtherLine
from cvarport.market.tickers import name_some, suffix_of

# A foreign amount is taken as converted if it comes within this share of the value that its weight implies.
# A judgement, which allows for rounded weights.
_CONVERSION_TOLERANCE = 0.02


def in_one_currency(lines: list[Line], summary: list[Line]) -> tuple[str | None, list[Line], list[Line]]:
    """The statement's currency, if it names one, and its lines and its summary's with their values in that."""
    stocks = [line for line in lines if line.kind is Kind.STOCK]
    at_home = [line for line in stocks if not suffix_of(line.record["ticker"])]
    named = Counter(line.currency for line in at_home or stocks if line.currency)
    if at_home and len(named) > 1:
        raise DataError(f"{stocks[0].record['place']}: the holdings are in {name_some(named)}. Use one currency.")
    currency = max(named, key=named.__getitem__, default=None)
    weighed = [line for line in stocks if line.currency in ("", currency) and line.worth > 0 and line.weight > 0]
    size = math.nan
    if weighed:
        size = sum(line.worth for line in weighed) / sum(line.weight for line in weighed)
    base = currency or HOME
    lines = [_converted(line, base, size) for line in lines]
    summary = [_converted(line, base, size) for line in summary]
    return currency, lines, summary


def _converted(line: Line, base: str, size: float) -> Line:
    """The line with its value in the `base` currency.

    That is by the row's rate if its heading says which way up it is, or else by its weight in a book of this `size`.
    """
    product = line.shares if line.kind is Kind.CASH else line.shares * line.price
    if line.currency in ("", base):
        is_priced_in_base = line.kind is Kind.FOREIGN and math.isnan(line.value) and line.currency
        return line._replace(value=product) if is_priced_in_base else line
    if line.kind is Kind.TOTAL:
        return line._replace(value=math.nan)
    kind = {Kind.STOCK: Kind.FOREIGN, Kind.CASH: Kind.FOREIGN_CASH}.get(line.kind, line.kind)
    # A value that is not the quantity at its price has been converted already.
    if kind is not Kind.DERIVATIVE and abs(product - line.value) > VALUE_TOLERANCE * abs(line.value) + line.rounding:
        return line._replace(kind=kind)
    local = line.value
    if math.isnan(local) and kind is not Kind.DERIVATIVE:
        local = product
    value = line.weight * size
    if line.rate_is_to_base:
        value = local * line.rate
    elif not math.isnan(value):
        conversions = (local, local * line.rate, local / line.rate)
        exact = [amount for amount in conversions if abs(amount - value) <= _CONVERSION_TOLERANCE * abs(value)]
        value = min(exact, key=lambda amount: abs(amount - value), default=value)
    return line._replace(kind=kind, value=value, local=local, exposure=math.nan)


def balances_of(lines: list[Line], currency: str | None, only_weights: bool) -> tuple[float, float, list[OtherLine]]:
    """Cash in dollars, cash as a fraction where its rows give no dollars, and the other lines."""
    base = currency or HOME
    if only_weights:
        lines = _with_futures_weighed(lines)
    amounts = []
    weights = []
    others = []
    for line in lines:
        kind = line.kind
        if kind is Kind.CASH and _local_currency(line) not in ("", base):
            kind = Kind.FOREIGN_CASH
        if kind is Kind.STOCK:
            continue
        if kind is not Kind.CASH:
            others.append(_other_line(line, kind, base))
        elif not math.isnan(line.weight) and (only_weights or math.isnan(line.value)):
            weights.append(line.weight)
        elif math.isnan(line.value):
            raise DataError(f"{line.record['place']} is cash, but has no amount.")
        else:
            amounts.append(line.value)
    return math.fsum(amounts), math.fsum(weights), others


def _with_futures_weighed(lines: list[Line]) -> list[Line]:
    """A future's weight is its exposure, and is part of the whole only if the weights need it to add up to one."""
    futures = {id(line): line.weight for line in lines if line.kind is Kind.DERIVATIVE and is_future(line.record)}
    total = sum(line.weight for line in lines if not math.isnan(line.weight))
    is_counted = abs(total - 1) < abs(total - sum(futures.values()) - 1)
    weighed = []
    for line in lines:
        if id(line) in futures:
            weight = line.weight if is_counted else 0.0
            weighed.append(line._replace(exposure=line.weight, weight=weight))
        else:
            weighed.append(line)
    return weighed


def _local_currency(line: Line) -> str:
    """The currency that a balance is held in, or that a security trades in."""
    if line.kind in (Kind.CASH, Kind.FOREIGN_CASH):
        return currency_in_name(line.record) or currency_of(line.record) or line.currency
    return currency_of_market(suffix_of(line.record["ticker"])) or currency_of(line.record)


def _other_line(line: Line, kind: Kind, base: str) -> OtherLine:
    """A line as the statement keeps it. Its currency is left empty if it is the `base`."""
    currency = _local_currency(line)
    quantity = line.shares
    if math.isnan(quantity) and kind is Kind.FOREIGN_CASH:
        quantity = line.local
    ticker = ""
    price = multiplier = math.nan
    terms = None
    if kind is Kind.FOREIGN:
        ticker = line.record["ticker"]
        price = line.local / line.shares if line.shares else math.nan
        if not math.isnan(price):
            currency = line.currency
    elif kind is Kind.DERIVATIVE:
        terms = terms_of(line.record)
        ticker = _derivative_ticker(line.record, terms)
        price = _derivative_price(line, terms)
        multiplier = line.multiplier
    if currency == base:
        currency = ""
    return OtherLine(
        name_of(line.record),
        cast(OtherKind, kind.name.lower()),
        line.value,
        currency,
        quantity,
        line.weight,
        line.exposure,
        ticker,
        multiplier=multiplier,
        price=price,
        terms=str(terms or ""),
    )


def _derivative_ticker(record: Record, terms: OptionTerms | None) -> str:
    """A row may have its underlying's code, which the stock itself and its other options have too."""
    ticker = record["ticker"]
    if terms and ticker in ("", terms.underlying, terms.underlying.removesuffix(".US")):
        return terms.description
    if not terms and is_option_under_stock(record):
        return _code_for(record)
    return ticker


def _derivative_price(line: Line, terms: OptionTerms | None) -> float:
    """The price of a derivative other than a future. NaN if the row does not show it."""
    price = math.nan if is_future(line.record) else line.price
    # Its value is in a currency that the file has no rate for.
    if terms and math.isnan(price) and math.isnan(line.value) and line.shares:
        multiplier = line.multiplier if line.multiplier > 0 else terms.usual_multiplier
        return abs(line.local / line.shares) / multiplier
    return price


def _code_for(record: Record) -> str:
    """One word for an option that has no code of its own, so that ``--options`` can name it."""
    words = " ".join([name_of(record), *(record.get(role, "") for role in OPTION_ROLES)])
    return "-".join(re.findall(r"[A-Z\d]+", words.upper()))


def saved_others(table: Table) -> tuple[list[OtherLine], Table]:
    """The other lines of a table that `Statement.as_table` made, whose kinds need no judging, and the rest of it."""
    if not {"type", "own currency", "exposure"} <= set(table.headings):
        return [], table
    others = []
    rest = []
    for number, cells in table.rows:
        by_heading = dict(zip(table.headings, map(text_in, cells), strict=False))
        texts = {field: by_heading.get(heading, "") for field, heading in SAVED_HEADINGS.items()}
        if texts["kind"] not in get_args(OtherKind):
            rest.append((number, cells))
            continue
        figures = {
            field: read_number(texts[field], table.decimal)
            for field in ("value", "quantity", "weight", "exposure", "multiplier", "price")
        }
        if None in figures.values():
            raise DataError(f"{table.where}, row {number}: a figure of {texts['name']} is not a number.")
        others.append(OtherLine._make({**texts, **figures}[field] for field in OtherLine._fields))
    return others, replace(table, rows=rest)
