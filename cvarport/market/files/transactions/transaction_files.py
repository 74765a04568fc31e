"""The ``--transactions`` files, as one list in which no transaction is counted twice."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.files.cells.dates import Spellings, read_dates
from cvarport.market.files.lists.records import account_wanted
from cvarport.market.files.lists.tables import sheet_rows
from cvarport.market.files.transactions.transaction_markets import names_market, on_traded_market
from cvarport.market.files.transactions.transaction_meanings import CENT_TOLERANCE, transactions_of
from cvarport.market.files.transactions.transaction_rows import Listing, listings_in, no_listing_error
from cvarport.market.settings import DateOrder
from cvarport.market.tickers import name_some
from cvarport.market.transactions import TRADES, AsRead, Transaction

# A day's transactions of one type and account, and a trade's stock. Not every export names a dividend's.
Subject = tuple[pd.Timestamp, str, str, str]
_WHY_LEFT_OUT = {
    "cancelled": "cancelled or unfilled orders, or payments that were not made",
    "balance": "opening or closing balances. Give the cash at the start as --holdings, or as a deposit",
    "corporate action": "corporate actions. Those that the prices or statements do not show need --actions",
    "accrual": "accruals, which move no cash",
    "conversion": "conversions between currencies",
}


class _Row(NamedTuple):
    """What one row of a file did, and to which account. It `names_market` if it says where its stock is listed."""

    account: str
    transactions: list[Transaction]
    names_market: bool


def read_transactions(paths: Sequence[Path], date_order: DateOrder | None = None, account: str | None = None) -> AsRead:
    """Read files of transactions as one list, in order of date.

    Plain files, and brokers' and trackers' exports. `account` chooses among several, and ``all`` adds them up.
    """
    files = [_listings_of(path) for path in paths]
    return _read(files, name_some(paths), date_order, account)


def transactions_in(frame: pd.DataFrame) -> AsRead:
    """The transactions of a DataFrame in the plain form: date, type, ticker, quantity, price, amount."""
    where = "The table of transactions"
    frame = frame.reset_index() if frame.index.name else frame
    cells = frame.astype(object).where(frame.notna(), "").map(str).to_numpy().tolist()
    rows = list(enumerate([[str(heading) for heading in frame.columns], *cells]))
    listings = listings_in(where, rows, None)
    if not listings:
        raise no_listing_error(where, rows[:1])
    return _read([listings], where, None, None)


def _listings_of(path: Path) -> list[Listing]:
    sheets = sheet_rows(path)
    listings = [listing for sheet, rows in sheets for listing in listings_in(sheet.where, rows, sheet.separator)]
    if not listings:
        _, first_sheet_rows = sheets[0]
        raise no_listing_error(str(path), first_sheet_rows[:30])
    return listings


def _read(files: list[list[Listing]], source: str, date_order: DateOrder | None, account: str | None) -> AsRead:
    """Join the files' transactions, counting once any that two files share, and note what was left out."""
    records = (record for listings in files for listing in listings for record in listing.records)
    names = sorted({record["account"] for record in records} - {""})
    wanted = account_wanted(names, account, source) if names else None
    left_out: Counter[str] = Counter()
    is_pooled = len(names) > 1 and not wanted
    by_file = []
    for listings in files:
        rows = _of_one_file(listings, _order_of(listings) or date_order, wanted, left_out)
        by_file.append([row if is_pooled else row._replace(account="") for row in rows])
    by_file = _with_dividends_placed(by_file)
    listed = sum(len(row.transactions) for rows in by_file for row in rows)
    # Whether a brokerage is already counted shows only once the trades are joined.
    joined = _joined(by_file)
    joined = _joined([[_without_counted_brokerage(row, joined) for row in rows] for rows in by_file])
    transactions = [entry for subject in sorted(joined) for entry in joined[subject]]
    if not transactions:
        raise DataError(f"{source} lists no transactions.")
    notes = _notes_on(transactions, left_out, repeats=listed - len(transactions))
    if wanted:
        notes.append(f"Only the transactions of the account {wanted} are read.")
    return AsRead(transactions, notes)


def _with_dividends_placed(by_file: list[list[_Row]]) -> list[list[_Row]]:
    """Give a dividend that names no market that of its stock's trades, which may be in another table or file."""
    every_row = [row for rows in by_file for row in rows]
    traded = {entry.ticker for row in every_row for entry in row.transactions if entry.type in TRADES}

    def placed(row: _Row) -> _Row:
        if row.names_market:
            return row
        return row._replace(transactions=[on_traded_market(entry, traded) for entry in row.transactions])

    return [[placed(row) for row in rows] for rows in by_file]


def _subject(transaction: Transaction, account: str) -> Subject:
    ticker = transaction.ticker if transaction.type in TRADES else ""
    return transaction.date, transaction.type, ticker, account


def _joined(by_file: list[list[_Row]]) -> dict[Subject, list[Transaction]]:
    """The files' transactions by subject, with any that two files share counted once."""
    in_all_files: dict[Subject, list[Transaction]] = {}
    for rows in by_file:
        in_file: dict[Subject, list[Transaction]] = defaultdict(list)
        for row in rows:
            for transaction in row.transactions:
                in_file[_subject(transaction, row.account)].append(transaction)
        in_all_files |= {subject: _merged(in_all_files.get(subject, []), new) for subject, new in in_file.items()}
    return in_all_files


def _without_counted_brokerage(row: _Row, joined: dict[Subject, list[Transaction]]) -> _Row:
    """A trade with no net amount has its brokerage as a fee. Drop that if another file gives the trade's net amount."""
    if len(row.transactions) != 2 or row.transactions[1].type != "fee":
        return row
    trade = row.transactions[0]
    same_day = joined[_subject(trade, row.account)]
    twins = [other for other in same_day if other.quantity == trade.quantity] or same_day
    if all(_is_net(twin) and twin.amount != trade.amount for twin in twins):
        return row._replace(transactions=[trade])
    return row


def _is_net(trade: Transaction) -> bool:
    """Whether it has an amount, and one that is not just the shares at their price."""
    is_gross = abs(abs(trade.amount) - abs(trade.quantity) * trade.price) < CENT_TOLERANCE
    return not math.isnan(trade.amount) and not is_gross


def _notes_on(transactions: list[Transaction], left_out: Counter[str], repeats: int) -> list[str]:
    """What was left out, what was counted only once, and which fees are refunds."""
    notes = [
        f"Left out of the transactions: {count:,} {_WHY_LEFT_OUT[meaning]}." for meaning, count in left_out.items()
    ]
    if repeats > 0:
        notes.append(f"The files overlap: {repeats:,} of their transactions were counted only once.")
    refunds = [entry.date.date() for entry in transactions if entry.type == "fee" and entry.amount > 0]
    if refunds:
        notes.append(f"A fee above zero is a refund, and adds to the cash: {name_some(refunds, 4)}.")
    return notes


def _order_of(listings: list[Listing]) -> DateOrder | None:
    """The order of dates that a file proves, if any. One table's dates may settle those of the file's others."""
    evident = Spellings([record["date"] for listing in listings for record in listing.records]).evident_order()
    return evident.pop() if len(evident) == 1 else None


def _of_one_file(
    listings: list[Listing], order: DateOrder | None, account: str | None, left_out: Counter[str]
) -> Iterable[_Row]:
    """A file's rows. Two like rows are two fills, unless they share a reference."""
    seen = set()
    for listing in listings:
        records = listing.records
        if account:
            records = [record for record in records if record["account"].casefold() in ("", account.casefold())]
        if not records:
            continue
        places = [record["place"] for record in records]
        days = read_dates([record["date"] for record in records], order, places.__getitem__)
        dates = list(pd.DatetimeIndex(days))
        by_record = transactions_of(listing._replace(records=records), dates, left_out)
        for record, transactions in zip(records, by_record, strict=True):
            identity: str | tuple[str, str, str] = record["place"]
            if record["reference"]:
                identity = (record["reference"], record["account"], repr(transactions))
            if identity not in seen:
                seen.add(identity)
                yield _Row(record["account"].casefold(), transactions, names_market(record))


def _merged(known: list[Transaction], new: list[Transaction]) -> list[Transaction]:
    """Two files' transactions of one `Subject`, each once.

    One export may list the fills of an order that another sums, so equal totals are the same too.
    """
    if not known:
        return new
    has_same_total = abs(math.fsum(map(_size, known)) - math.fsum(map(_size, new))) < CENT_TOLERANCE / 2
    if has_same_total and _agree([*known, *new]):
        new_says_more = any(map(_says_less, known)) and not all(map(_says_less, new))
        return new if new_says_more else known
    unmatched: dict[float, list[int]] = defaultdict(list)
    for place, transaction in enumerate(known):
        unmatched[round(_size(transaction), 2)].append(place)
    merged = list(known)
    for transaction in new:
        places = unmatched[round(_size(transaction), 2)]
        twin = next((place for place in places if _agree([known[place], transaction])), None)
        if twin is None:
            merged.append(transaction)
        else:
            places.remove(twin)
            merged[twin] = transaction if _says_less(known[twin]) else known[twin]
    return merged


def _agree(transactions: list[Transaction]) -> bool:
    """Whether they name no two stocks, and no two currencies of a payment."""
    tickers = {transaction.ticker for transaction in transactions}
    currencies = {transaction.currency for transaction in transactions if transaction.type not in TRADES}
    return len(tickers - {""}) < 2 and len(currencies - {""}) < 2


def _says_less(transaction: Transaction) -> bool:
    """Whether it lacks an amount, or a dividend's stock, that another file may give."""
    return math.isnan(transaction.amount) or (transaction.type == "dividend" and not transaction.ticker)


def _size(transaction: Transaction) -> float:
    """The figure that two files' transactions are matched by.

    Exports differ on a trade's amount, as some leave out the brokerage, but not on its shares.
    """
    return transaction.quantity if transaction.type in TRADES else transaction.amount
