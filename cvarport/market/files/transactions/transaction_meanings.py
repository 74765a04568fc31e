"""What each row of a list of transactions did to the fund's shares and cash, whichever way its maker signs them."""

import math
import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple, cast

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.currencies import HOME, main_unit
from cvarport.market.exchange_rates import pair_of
from cvarport.market.exchanges import ASX, market_of_exchange
from cvarport.market.files.cells.headings import layout_error
from cvarport.market.files.cells.numbers import is_text, read_signed
from cvarport.market.files.cells.roles import ticker_in
from cvarport.market.files.cells.units import Unit, combined, split_unit, unit_in_heading
from cvarport.market.files.lists.records import Record
from cvarport.market.files.transactions.transaction_rows import MONEY_ROLES, Listing
from cvarport.market.options import is_asx_option_code, terms_in
from cvarport.market.tickers import is_foreign, with_suffix
from cvarport.market.transactions import FLOWS, TRADES, Kind, Transaction

# The first that matches is the meaning. A trade or a transfer takes its direction from its sign.
_MEANINGS = (
    ("cancelled", r"cancel(?!lation fee)|reject"),
    ("balance", r"(opening|closing) balance|(brought|carried) forward"),
    ("corporate action", r"split|consolidation|bonus(?! interest)|merger|spin-?off|(name|code|ticker) change"),
    ("reinvestment", r"\bdrp\b|reinvest"),
    ("buy-back", r"\bbuy[- ]?back"),
    ("buy", r"^(b|bot)$|\b(buy|bought|purchased?)\b"),
    ("sell", r"^(s|sld)$|\b(sell|sold|sale)\b"),
    ("dividend", r"dividend|\bdivs?\b|distribution|withholding|return of capital|capital return"),
    ("interest", r"interest"),
    ("fee", r"\b(fees?|charges?|tax|gst|expenses?|brokerage|commission)\b"),
    ("transfer", r"deposits? ?(&|and|/) ?withdrawals?"),
    ("deposit", r"deposit|contribution|subscription|application|\b(transfer|cash) in\b"),
    ("withdrawal", r"withdraw|redemption|\b(transfer|cash) out\b"),
    ("transfer", r"transfer|direct (credit|debit)|\b(eft|bpay|osko)\b"),
    ("trade", r"^(trades?|contract)$"),
)
LEFT_OUT = ("cancelled", "balance", "corporate action", "accrual", "conversion")
_NOT_DONE = re.compile(r"cancel|reject|pending|expired|closedlot", re.I)
# Where a file has no signs, these words reverse the usual direction of income, and of a fee.
_CHARGED = re.compile(r"withholding|charged|debit interest", re.I)
_REFUNDED = re.compile(r"rebate|refund", re.I)
# As a broker's cash account has it: B 100 BHP @ 45.20.
_TRADE_IN_WORDS = re.compile(r"(b|s|buy|sell|bought|sold) ([\d,.]+) (\S+) (?:@|at) ?(\S+)", re.I)
# In dollars. Exports round each figure to the cent.
CENT_TOLERANCE = 0.011
# A share of a trade's size, for an average price that was rounded. A judgement.
_PRICE_TOLERANCE = 1e-4


class _Entry(NamedTuple):
    """A row's figures with the signs that it gave them. `is_cash_signed` if they can only be those of the cash."""

    record: Record
    meaning: str
    quantity: float
    price: float
    amount: float
    brokerage: float
    currency: str
    is_cash_signed: bool


def transactions_of(listing: Listing, dates: list[pd.Timestamp], left_out: Counter[str]) -> list[list[Transaction]]:
    """The transactions of each record, which may be none or several.

    `left_out` counts the rows of each meaning that has none.
    """
    entries = [_entry(record, listing) for record in listing.records]
    left_out.update(row.meaning for row in entries if row.meaning in LEFT_OUT)
    buys_are_positive = _buys_are_positive(entries)
    is_signed = any(row.meaning in ("buy", "withdrawal", "fee") and row.amount < 0 for row in entries)
    negative_withdrawals = any(row.meaning == "withdrawal" and row.amount < 0 for row in entries)
    dated = list(zip(entries, dates, strict=True))
    dividends = {(date, _ticker(entry.record)) for entry, date in dated if entry.meaning == "dividend"}
    by_record: list[list[Transaction]] = []
    for entry, date in dated:
        if entry.meaning in LEFT_OUT:
            by_record.append([])
        elif entry.meaning == "reinvestment":
            by_record.append(_reinvestment(entry, date, is_dividend_listed=(date, _ticker(entry.record)) in dividends))
        elif entry.meaning in TRADES:
            by_record.append(_trade(entry, date, buys_are_positive))
        else:
            has_sign = negative_withdrawals if entry.meaning in FLOWS else is_signed
            by_record.append([_payment(entry, date, has_sign)])
    return by_record


def _buys_are_positive(entries: list[_Entry]) -> bool:
    """Whether the file writes what a purchase costs without a minus. One that does both is refused."""
    buys = [entry for entry in entries if entry.meaning == "buy"]
    positive = [entry for entry in buys if entry.amount > 0]
    if positive and any(entry.amount < 0 for entry in buys):
        raise DataError(
            f"{positive[0].record['place']} is a buy of {positive[0].amount:+,.2f}, while other buys are below zero, "
            "so its type and its sign disagree. Mend one, or take out a trade that was reversed."
        )
    return bool(positive)


def _entry(record: Record, listing: Listing) -> _Entry:
    """Read a row's figures, and settle its meaning and currency."""
    worded = _TRADE_IN_WORDS.match(record["details"])
    if worded and not record["quantity"]:
        record = record | dict(zip(("type", "quantity", "ticker", "price"), worded.groups(), strict=True))
    figures = {role: _figure(record, role, listing) for role in (*MONEY_ROLES, "quantity", "price", "brokerage", "tax")}
    debit, credit = figures["debit"], figures["credit"]
    is_cash_signed = not (math.isnan(debit) and math.isnan(credit))
    amount = figures["gross"] if math.isnan(figures["amount"]) else figures["amount"]
    if is_cash_signed:
        amount = _or_zero(credit) - abs(_or_zero(debit))
    brokerage = abs(_or_zero(figures["brokerage"]))
    if not re.search("gst|incl?\\b", listing.headings.get("brokerage", ""), re.I):
        brokerage += abs(_or_zero(figures["tax"]))
    meaning = _meaning(record, listing, figures["quantity"], amount)
    is_cash_signed |= meaning == "transfer"
    if meaning == "transfer" or (meaning in FLOWS and is_cash_signed):
        meaning = "withdrawal" if amount < 0 else "deposit"
    elif meaning == "trade":
        meaning = "sell" if figures["quantity"] < 0 else "buy"
    row_currency = main_unit(record["currency"])[0] if record["currency"] else ""
    named = (_unit(record, role, listing).currency for role in MONEY_ROLES if record[role])
    currency = next(filter(None, named), row_currency)
    return _Entry(record, meaning, figures["quantity"], figures["price"], amount, brokerage, currency, is_cash_signed)


def _or_zero(figure: float) -> float:
    return 0.0 if math.isnan(figure) else figure


def _unit(record: Record, role: str, listing: Listing) -> Unit:
    return combined([split_unit(record[role])[1], unit_in_heading(listing.headings.get(role, ""))]) or Unit()


def _figure(record: Record, role: str, listing: Listing) -> float:
    """The number in a row's column, in the currency's main unit. NaN if it is blank."""
    text = record[role]
    if not text:
        return math.nan
    number = read_signed(text, listing.decimal)
    if math.isnan(number) and (is_text(text) or re.search(r"\d|#", text)):
        raise DataError(f"{record['place']}: its {listing.headings.get(role, role)}, {text!r}, is not a number.")
    return number / _unit(record, role, listing).per_main


@lru_cache(maxsize=10_000)
def _meaning_in(words: str) -> str:
    spaced = words.lower().replace("_", " ")
    return next((meaning for meaning, pattern in _MEANINGS if re.search(pattern, spaced)), "")


def _meaning(record: Record, listing: Listing, quantity: float, amount: float) -> str:
    """What a row is: a meaning from `_MEANINGS` or `LEFT_OUT`. A row that has none is refused."""
    if _NOT_DONE.search(record["status"]):
        return "cancelled"
    if "accrual" in listing.section.lower():
        return "accrual"
    # All the cash is counted in the fund's own currency.
    if pair_of(record["ticker"].upper()):
        return "conversion"
    meaning = _meaning_in(record["type"]) or _meaning_in(listing.section) or _meaning_in(record["details"])
    moves_shares = bool(record["ticker"]) and abs(quantity) > 0
    if meaning in ("balance", "transfer", *FLOWS) and moves_shares:
        raise DataError(
            f"{record['place']} moves {record['ticker']} without a trade. Give what was held at the start as "
            "--holdings. Write a later transfer as a deposit and a buy, or a sell and a withdrawal, at its price."
        )
    if meaning == "buy-back":
        raise DataError(
            f"{record['place']} is a buy-back, which may be a sale to the company or the purchase that closes a short. "
            "Write sell or buy as its type."
        )
    if meaning:
        return meaning
    words = record["type"] or record["details"]
    if not listing.headings.keys() & {"type", "details", "ticker", "quantity"}:
        return "transfer"
    # Holdings on several dates have the same columns as trades, but for these.
    is_of_trades = "brokerage" in listing.headings or "trade" in listing.headings["date"].lower()
    if moves_shares and is_of_trades and "type" not in listing.headings:
        return "trade"
    known = "The types are buy, sell, deposit, withdrawal, dividend, fee and interest."
    if words:
        raise DataError(f"{record['place']}: {words[:60]!r} is not a type of transaction. {known}")
    raise layout_error(f"{record['place']} has no type. {known}", listing.headings.values(), "type")


def _ticker(record: Record) -> str:
    ticker = ticker_in(record["ticker"]) if record["ticker"] else ""
    market = market_of_exchange(record["exchange"]) if record["exchange"] else ""
    if ticker and market not in ("", ASX):
        return with_suffix(ticker, market)
    return ticker


def _trade(entry: _Entry, date: pd.Timestamp, buys_are_positive: bool) -> list[Transaction]:
    """A buy or a sell, with its cash net of brokerage. If the cash is not known, the brokerage is a separate fee."""
    record, brokerage, ticker = entry.record, entry.brokerage, _ticker(entry.record)
    if not ticker or not abs(entry.quantity) > 0:
        missing = "quantity" if ticker else "ticker"
        raise DataError(f"{record['place']} is a trade with no {missing}.")
    if math.isnan(entry.amount) and math.isnan(entry.price):
        raise DataError(f"{record['place']} is a trade with neither a price nor an amount.")
    if entry.price < 0 or (entry.meaning == "buy" and entry.quantity < 0):
        raise DataError(f"{record['place']} is a {entry.meaning} whose price or quantity is below zero.")
    side = 1 if entry.meaning == "buy" else -1
    size = abs(entry.quantity) * entry.price
    amount = -side * abs(entry.amount)
    trade = Transaction(date, cast(Kind, entry.meaning), ticker, side * abs(entry.quantity), entry.price)
    if math.isnan(amount):
        is_abroad = is_foreign(ticker) or {entry.currency, record["price_currency"]} - {"", HOME}
        if is_abroad or is_asx_option_code(ticker) or terms_in(ticker) or not brokerage:
            # The price is in the stock's own currency, or is not yet times an option's multiplier.
            fee = Transaction(date, "fee", amount=-brokerage, currency=record["brokerage_currency"] or entry.currency)
            return [trade, fee] if brokerage else [trade]
        amount = -side * size
    # A future's sale brings in nothing, and costs its brokerage.
    is_far_below_size = math.isnan(size) or amount <= size / 2
    if side < 0 and entry.amount < 0 and not buys_are_positive and is_far_below_size:
        amount = entry.amount
    elif abs(abs(amount) - size) < min(brokerage / 2, max(CENT_TOLERANCE, _PRICE_TOLERANCE * size)):
        # The amount is only the shares at their price, so the brokerage is still to come off.
        amount -= brokerage
    return [trade._replace(amount=amount, currency=entry.currency)]


def _reinvestment(entry: _Entry, date: pd.Timestamp, is_dividend_listed: bool) -> list[Transaction]:
    """A dividend that bought shares at once."""
    if not entry.quantity > 0:
        return [_payment(entry._replace(meaning="dividend"), date, is_signed=True)]
    bought = _trade(entry._replace(meaning="buy"), date, buys_are_positive=True)[0]
    # A broker that shows the purchase leaving the cash shows the dividend arriving too.
    if entry.amount < 0 or is_dividend_listed:
        return [bought]
    if entry.amount > 0:
        cost = entry.amount
        currency = entry.currency
    else:
        cost = entry.quantity * _or_zero(entry.price)
        currency = entry.currency or entry.record["price_currency"]
    dividend = Transaction(date, "dividend", bought.ticker, amount=cost, currency=currency)
    return [dividend, bought._replace(amount=-cost, currency=currency)]


def _payment(entry: _Entry, date: pd.Timestamp, is_signed: bool) -> Transaction:
    """A movement of cash alone. Unless the file `is_signed`, money out is written without its minus."""
    place, amount = entry.record["place"], entry.amount
    if math.isnan(amount):
        amount = entry.quantity * entry.price
    if entry.meaning == "fee" and entry.brokerage and not abs(amount) > 0:
        amount, is_signed = -entry.brokerage, True
    if math.isnan(amount):
        raise DataError(f"{place} is a {entry.meaning} with no amount.")
    if not (is_signed or entry.is_cash_signed):
        amount = _with_sign(entry, amount)
    if (entry.meaning == "deposit" and amount < 0) or (entry.meaning == "withdrawal" and amount > 0):
        raise DataError(
            f"{place} is a {entry.meaning} of {amount:+,.2f}, so its type and its sign disagree. Money in is a deposit "
            "above zero, and money out a withdrawal below it."
        )
    ticker = _ticker(entry.record) if entry.meaning == "dividend" else ""
    return Transaction(date, cast(Kind, entry.meaning), ticker, amount=amount, currency=entry.currency)


def _with_sign(entry: _Entry, amount: float) -> float:
    """The amount as it moves the cash, for a file that writes no signs."""
    words = entry.record["type"] or entry.record["details"]
    if entry.meaning in ("dividend", "interest") and _CHARGED.search(words):
        return amount if _REFUNDED.search(words) else -abs(amount)
    is_out = entry.meaning == "withdrawal" or (entry.meaning == "fee" and not _REFUNDED.search(words))
    return -amount if is_out else amount
