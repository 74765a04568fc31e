"""The rows of a list of transactions, by what each column holds. Brokers' headings mean other things than a fund's."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cvarport.errors import DataError
from cvarport.market.files.cells.dates import is_date
from cvarport.market.files.cells.headings import layout_error, meaning_of
from cvarport.market.files.cells.numbers import decimal_mark, is_number
from cvarport.market.files.cells.roles import heading_word, text_in
from cvarport.market.files.lists.records import Record
from cvarport.market.files.lists.tables import likely_headings
from cvarport.market.files.text.rows import Row

# Of two columns with one role, the one whose heading is earlier here is used. The first is the plain form's.
_HEADINGS = {
    "date": "tradedate date transactiondate datetime executiondate effectivedate paymentdate paydate datepaid "
    "valuedate settledate settlementdate",
    "type": "type transactiontype buysell action side bs activity activitytype movementtype transaction direction",
    "ticker": "ticker symbol asxcode code stockcode securitycode instrumentcode tickersymbol security stock instrument",
    "quantity": "quantity qty units shares numberofshares noofshares volume",
    "price": "price unitprice tradeprice tprice averageprice avgprice purchaseprice transactionprice pricepershare",
    "amount": "amount netamount netcash netproceeds netvalue totalvalue totalamount total settlementamount",
    "gross": "grossamount grossvalue grossproceeds grossconsideration value tradevalue consideration proceeds",
    "debit": "debit debits debitamount withdrawal withdrawals moneyout",
    "credit": "credit credits creditamount deposit deposits moneyin",
    "debit_or_credit": "debitcredit creditdebit drcr crdr",
    "brokerage": "brokerage brokeragegst brokerageincgst commission ibcommission commfee feescomm fees fee",
    "tax": "gst",
    "currency": "currency ccy currencyprimary settlementcurrency transactioncurrency",
    "price_currency": "instrumentcurrency pricecurrency",
    "brokerage_currency": "brokeragecurrency commissioncurrency ibcommissioncurrency",
    "rate": "exchangerate exchrate fxrate",
    "exchange": "exchange marketcode market listingexchange",
    "isin": "isin",
    "country": "country",
    "details": "details description narrative transactiondetails",
    "reference": "reference contractnote confirmationnumber tradeid tradeidentifier transactionid",
    "status": "status confirmationstatus orderstatus datadiscriminator",
    "account": "account accountnumber accountno accountname accountid clientaccountid portfolio",
}
_ROLES = {word: (role, rank) for role, words in _HEADINGS.items() for rank, word in enumerate(words.split())}
MONEY_ROLES = ("amount", "gross", "debit", "credit")
_SUMMARY = re.compile(r"\b(sub-? ?)?totals?\b|\bbalance\b|\b(brought|carried) forward\b", re.I)


class Listing(NamedTuple):
    """One table. Each of its `records` has every role, and its ``place``. `headings` are those of the roles it has.

    In a statement of several sections, `section` is the name that starts each of this one's rows.
    """

    headings: dict[str, str]
    records: list[Record]
    decimal: str
    section: str


def listings_in(where: str, rows: list[Row], separator: str | None) -> list[Listing]:
    """Each table of a sheet that has dates and amounts."""
    starts = [number for number, (_, cells) in enumerate(rows) if _heads_transactions(cells)]
    listings = []
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=False):
        headings, body = rows[start][1], rows[start + 1 : end]
        columns = _columns(headings)
        first_cells = [cells[0] for _, cells in body[:1]]
        is_section = first_cells == [headings[0]] and 0 not in columns.values()
        if is_section:
            body = [(line, cells) for line, cells in body if cells[0] == headings[0]]
        records = list(_records(where, body, columns, len(headings)))
        figures = (record[role] for record in records for role in (*MONEY_ROLES, "price", "brokerage", "quantity"))
        named = {role: headings[column] for role, column in columns.items()}
        decimal = decimal_mark(figures, separator) or "."
        section = headings[0] if is_section else ""
        listings.append(Listing(named, records, decimal, section))
    return listings


def no_listing_error(where: str, rows: Iterable[Row]) -> DataError:
    """The refusal of a sheet with no table of transactions, which names the column that it lacks."""
    headings = likely_headings(rows)
    missing = "amount" if "date" in _columns(headings) else "date"
    message = f"{where} has no column headed {missing}. The plain form is date, type, ticker, quantity, price, amount."
    return layout_error(message, headings, missing)


def _heads_transactions(cells: list[str]) -> bool:
    if any(map(is_number, cells)):
        return False
    roles = _columns(cells).keys()
    return "date" in roles and (not roles.isdisjoint(MONEY_ROLES) or {"quantity", "price"} <= roles)


def _columns(headings: list[str]) -> dict[str, int]:
    """The best column for each role. One that the user named with ``--headings`` comes first."""
    ranked = []
    for column, heading in enumerate(headings):
        meaning = meaning_of(heading)
        role, rank = _ROLES.get(heading_word(meaning or heading), ("", 0))
        ranked.append((meaning is None, rank, column, role))
    columns: dict[str, int] = {}
    for _, _, column, role in sorted(ranked):
        if role:
            columns.setdefault(role, column)
    return columns


def _records(where: str, rows: list[Row], columns: dict[str, int], width: int) -> Iterator[Record]:
    """The rows by role, without the totals, balances and footnotes."""
    for line, cells in rows:
        record = dict.fromkeys(_HEADINGS, "")
        record |= {role: text_in(cells[column]) for role, column in columns.items() if column < len(cells)}
        has_figures = any(re.search(r"\d", record[role]) for role in (*MONEY_ROLES, "quantity"))
        if not is_date(record["date"]):
            is_remark = not any(is_number(record[role].strip("()")) for role in (*MONEY_ROLES, "quantity"))
            is_bare_total = not any(record[role] for role in ("date", "type", "ticker", "details"))
            if is_remark or is_bare_total or _is_summary(record, cells):
                continue
        elif not (has_figures or record["type"]):
            continue
        if any(map(str.strip, cells[width:])):
            raise DataError(f"{where}, row {line} has more cells than there are headings.")
        yield record | {"place": f"{where}, row {line}"}


def _is_summary(record: Record, cells: list[str]) -> bool:
    """Whether the row is a total or a balance. A trade in a company with Total in its name is none."""
    is_trade = all(record[role] for role in ("type", "ticker", "quantity", "price"))
    searched = [record["date"], record["type"], record["ticker"]] if is_trade else cells
    return bool(_SUMMARY.search(" ".join(searched)))
