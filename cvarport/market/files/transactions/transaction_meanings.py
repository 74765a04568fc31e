"""What each row of a list of transactions did to the fund's shares and cash, whichever way its maker signs them."""

import math
import re
from collections import Counter
from typing import NamedTuple, cast

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.currencies import HOME, main_unit
from cvarport.market.exchange_rates import pair_of
from cvarport.market.files.cells.headings import layout_error
from cvarport.market.files.cells.numbers import HALF_CENT, is_text, read_signed
from cvarport.market.files.cells.units import Unit, combined, split_unit, unit_in_heading
from cvarport.market.files.holdings.listings import currency_of
from cvarport.market.files.lists.records import Record
from cvarport.market.files.transactions.transaction_markets import code_of, is_stock, names_market, tickers_of
from cvarport.market.files.transactions.transaction_rows import MONEY_ROLES, Listing
from cvarport.market.files.transactions.transaction_words import (
    IN,
    OUT,
    UNTOLD,
    marked_direction,
    may_go_out,
    meaning_in,
    meaning_of_type,
    transfer_direction,
    usual_direction,
    was_done,
    with_active_as_done,
    worded_direction,
)
from cvarport.market.options import is_asx_option_code, terms_in
from cvarport.market.tickers import is_foreign
from cvarport.market.transactions import FLOWS, TRADES, Kind, Transaction

LEFT_OUT = ("cancelled", "balance", "corporate action", "accrual", "conversion")
# As a broker's cash account has it: B 100 BHP @ 45.20.
_TRADE_IN_WORDS = re.compile(r"(b|s|buy|sell|bought|sold) ([\d,.]+) (\S+) (?:@|at) ?(\S+)", re.I)
# In dollars. Exports round each figure to the cent.
CENT_TOLERANCE = 0.011
# A share of a trade's size, for an average price that was rounded. A judgement.
_PRICE_TOLERANCE = 1e-4
# What a price may be multiplied by to give its cost: a share's, a price in pence, and the usual sizes of contracts.
_MULTIPLIERS = (1, 0.01, 10, 25, 100, 1000)
# Brokerage that has no column may be this share of a trade's size, and this many dollars more. Judgements.
_MOST_COSTS_SHARE, _MOST_FLAT_COSTS = 0.02, 30.0
# An amount within this share of its shares at their price was not converted from US dollars. A judgement.
_MOST_GAP_AT_HOME = 0.1
# Brokers agree that these are before brokerage. They do not agree about a plain Value or Proceeds.
_GROSS_HEADING = re.compile(r"gross|consideration|trade ?value", re.I)


class _Entry(NamedTuple):
    """A row's figures with the signs that it gave them. `is_cash_signed` if they can only be those of the cash.

    `gross_heading` is that of the amount, if its column is one that may be before brokerage. `is_column_gross` is
    what the table's trades show of that, if they agree. `rate` is the row's exchange rate, either way up.
    """

    record: Record
    meaning: str
    quantity: float
    price: float
    amount: float
    brokerage: float
    currency: str
    is_cash_signed: bool
    gross_heading: str
    rate: float
    ticker: str = ""
    is_column_gross: bool | None = None


class _Signs(NamedTuple):
    """How a file writes money out: with a minus on any of it, with one on its flows, or with none on some of it.

    `income_has_minus` if what is taken from dividends and interest has one.
    """

    has_minus: bool
    flows_have_minus: bool
    lacks_minus: bool
    income_has_minus: bool = False


def transactions_of(listing: Listing, dates: list[pd.Timestamp], left_out: Counter[str]) -> list[list[Transaction]]:
    """The transactions of each record, which may be none or several.

    `left_out` counts the rows of each meaning that has none.
    """
    records = with_active_as_done(listing.records, listing.headings.get("status", ""))
    entries = _with_column_judged(_with_tickers([_entry(record, listing) for record in records], listing))
    left_out.update(row.meaning for row in entries if row.meaning in LEFT_OUT)
    buys_are_positive = _buys_are_positive(entries)
    signs = _signs(entries, listing)
    dated = list(zip(entries, dates, strict=True))
    dividends = {(date, code_of(entry.record)) for entry, date in dated if entry.meaning == "dividend"}
    by_record: list[list[Transaction]] = []
    for entry, date in dated:
        if entry.meaning in LEFT_OUT:
            by_record.append([])
        elif entry.meaning == "reinvestment":
            by_record.append(_reinvestment(entry, date, is_dividend_listed=(date, code_of(entry.record)) in dividends))
        elif entry.meaning in TRADES:
            by_record.append(_trade(entry, date, buys_are_positive))
        else:
            by_record.append([_payment(entry, date, signs)])
    return by_record


def _signs(entries: list[_Entry], listing: Listing) -> _Signs:
    below_zero = {entry.meaning for entry in entries if entry.amount < 0}
    has_minus = not below_zero.isdisjoint({"buy", "withdrawal", "transfer", "fee"})
    lacks_minus = any(entry.amount > 0 and _is_money_out(entry, has_minus) for entry in entries)
    taken = (entry for entry in entries if entry.meaning in ("dividend", "interest") and entry.amount < 0)
    # A statement of several sections signs them all, though one may have only a refund.
    income_has_minus = bool(listing.section) or any(usual_direction(row.record, row.meaning) == OUT for row in taken)
    return _Signs(has_minus, not below_zero.isdisjoint({"withdrawal", "transfer"}), lacks_minus, income_has_minus)


def _is_money_out(entry: _Entry, has_minus: bool) -> bool:
    """Whether a row above zero takes money out all the same. In a file that `has_minus`, a fee would be a refund."""
    if entry.meaning in LEFT_OUT:
        return False
    if entry.meaning in ("buy", "withdrawal") or marked_direction(entry.record) == OUT:
        return True
    if has_minus or entry.is_cash_signed:
        return False
    if entry.meaning in ("dividend", "interest", "fee"):
        return usual_direction(entry.record, entry.meaning) == OUT
    return entry.meaning == "transfer" and transfer_direction(entry.record) == OUT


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
    if meaning in FLOWS and (is_cash_signed or marked_direction(record)):
        # Its column or its mark gives the direction, as for "Debit, Term deposit".
        meaning = "transfer"
    elif meaning == "trade":
        meaning = "sell" if figures["quantity"] < 0 else "buy"
    row_currency = main_unit(record["currency"])[0] if record["currency"] else ""
    named = (_unit(record, role, listing).currency for role in MONEY_ROLES if record[role])
    currency = next(filter(None, named), row_currency)
    is_from_gross = math.isnan(figures["amount"]) and not is_cash_signed
    gross_heading = listing.headings.get("gross", "") if is_from_gross else ""
    quantity, price = figures["quantity"], figures["price"]
    rate = read_signed(record["rate"], listing.decimal)
    return _Entry(record, meaning, quantity, price, amount, brokerage, currency, is_cash_signed, gross_heading, rate)


def _with_tickers(entries: list[_Entry], listing: Listing) -> list[_Entry]:
    currencies = [_price_currency(entry, listing) for entry in entries]
    # An ISIN or a country is the company's, and many foreign companies are on the ASX.
    records = [row.record | {"isin": "", "country": ""} if _is_all_at_home(row) else row.record for row in entries]
    tickers = tickers_of(records, currencies)
    return [entry._replace(ticker=ticker) for entry, ticker in zip(entries, tickers, strict=True)]


def _is_all_at_home(entry: _Entry) -> bool:
    """Whether the row's cash is in the home currency, and so is the price of any shares that it moves."""
    if entry.currency != HOME:
        return False
    if not abs(entry.quantity) > 0:
        return True
    size = abs(entry.quantity) * entry.price
    return _is_unconverted(entry) and math.isclose(abs(entry.amount), size, rel_tol=_MOST_GAP_AT_HOME)


def _price_currency(entry: _Entry, listing: Listing) -> str:
    """The currency that the row's stock trades in. Empty if the row gives only that of its cash."""
    record = entry.record
    if record["price_currency"]:
        return main_unit(record["price_currency"])[0]
    if entry.meaning not in (*TRADES, "reinvestment") or not abs(entry.quantity) > 0:
        return ""
    marked = _unit(record, "price", listing).currency
    if marked:
        return marked
    is_of_cash = "settle" in listing.headings.get("currency", "").lower()
    in_column = "" if is_of_cash else currency_of(record)
    # Beside no amount, or one that names another currency, the column can only be the price's.
    if in_column and (math.isnan(entry.amount) or in_column != entry.currency):
        return in_column
    if math.isnan(entry.price) and in_column not in ("", HOME) and is_stock(record) and not names_market(record):
        code = code_of(record)
        raise DataError(
            f"{record['place']} is a trade in {in_column} with no price, so {code} may be listed abroad or only paid "
            f"for in {in_column}. Add its price or a column headed exchange, or write it like {code}.AX or {code}.US."
        )
    return entry.currency if entry.currency == HOME or _is_unconverted(entry) else ""


def _is_unconverted(entry: _Entry) -> bool:
    """Whether a trade's amount is its shares at their price, give or take costs, so both are in one currency."""
    paid, size = abs(entry.amount), abs(entry.quantity) * entry.price
    most_costs = _MOST_COSTS_SHARE * paid + max(entry.brokerage, _MOST_FLAT_COSTS)
    # Costs raise what a purchase pays, and lower what a sale brings in. London's prices are in pence.
    side = -1 if entry.meaning == "sell" else 1
    rounding = _MOST_COSTS_SHARE * paid + HALF_CENT * abs(entry.quantity)
    return any(-rounding <= side * (paid - cost) <= most_costs for cost in (size, size / 100))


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


def _meaning(record: Record, listing: Listing, quantity: float, amount: float) -> str:
    """What a row is: a meaning of its words, or one of `LEFT_OUT`. A row that has none is refused."""
    if not was_done(record):
        return "cancelled"
    if "accrual" in listing.section.lower():
        return "accrual"
    # All the cash is counted in the fund's own currency.
    if pair_of(record["ticker"].upper()):
        return "conversion"
    meaning = meaning_of_type(record) or meaning_in(listing.section) or meaning_in(record["details"])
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
    if marked_direction(record):
        words = record["details"] or words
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


def _trade(entry: _Entry, date: pd.Timestamp, buys_are_positive: bool) -> list[Transaction]:
    """A buy or a sell, with its cash net of brokerage. If the cash is not known, the brokerage is a separate fee."""
    record, brokerage, ticker = entry.record, entry.brokerage, entry.ticker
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
    fee = Transaction(date, "fee", amount=-brokerage, currency=record["brokerage_currency"] or entry.currency)
    if math.isnan(amount):
        is_abroad = is_foreign(ticker) or {entry.currency, record["price_currency"]} - {"", HOME}
        if is_abroad or is_asx_option_code(ticker) or terms_in(ticker) or not brokerage:
            # The price is in the stock's own currency, or is not yet times an option's multiplier.
            return [trade, fee] if brokerage else [trade]
        amount = -side * size
    # A future's sale brings in nothing, and costs its brokerage.
    is_far_below_size = math.isnan(size) or amount <= size / 2
    is_cost_of_sale = side < 0 and entry.amount < 0 and not buys_are_positive and is_far_below_size
    if is_cost_of_sale and not entry.gross_heading:
        amount = entry.amount
    elif brokerage and (math.isnan(entry.amount) or _is_before_brokerage(entry)):
        if record["brokerage_currency"] not in ("", entry.currency or HOME):
            return [trade._replace(amount=amount, currency=entry.currency), fee]
        amount -= brokerage
    return [trade._replace(amount=amount, currency=entry.currency)]


def _with_column_judged(entries: list[_Entry]) -> list[_Entry]:
    """The trades whose figures show whether the amounts are before brokerage speak for those whose figures do not."""
    shown = {_shown_gross(entry) for entry in entries if entry.meaning in TRADES and entry.brokerage} - {None}
    if len(shown) != 1:
        return entries
    return [entry._replace(is_column_gross=True in shown) for entry in entries]


def _shown_gross(entry: _Entry) -> bool | None:
    """Whether a trade's figures show its amount to be before brokerage, or after it. None if they show neither."""
    costs = entry.brokerage if entry.meaning == "buy" else -entry.brokerage
    is_brokerage_abroad = entry.record["brokerage_currency"] not in ("", entry.currency or HOME)
    for rate in (1.0, entry.rate, 1 / entry.rate) if entry.rate > 0 else (1.0,):
        value = abs(entry.amount) * rate
        if _is_shares_at_price(entry, value):
            return True
        if _is_shares_at_price(entry, value - (costs if is_brokerage_abroad else costs * rate)):
            return False
    return None


def _is_before_brokerage(entry: _Entry) -> bool:
    """Whether a trade's brokerage is still to come off. Its figures decide, or else the heading or the other trades."""
    if "gross" in entry.gross_heading.lower() or _is_shares_at_price(entry, abs(entry.amount)):
        return True
    if not entry.gross_heading:
        return False
    shown = _shown_gross(entry)
    if shown is not None:
        return shown
    if _GROSS_HEADING.search(entry.gross_heading):
        return True
    if entry.is_column_gross is not None:
        return entry.is_column_gross
    raise DataError(
        f"{entry.record['place']}: its quantity and price do not show whether its {entry.gross_heading} is before or "
        "after brokerage. Head that column Gross Amount or Net Amount."
    )


def _is_shares_at_price(entry: _Entry, value: float) -> bool:
    size = abs(entry.quantity) * entry.price
    tolerance = min(entry.brokerage / 2, max(CENT_TOLERANCE, _PRICE_TOLERANCE * value))
    return any(abs(value - size * multiplier) < tolerance for multiplier in _MULTIPLIERS)


def _reinvestment(entry: _Entry, date: pd.Timestamp, is_dividend_listed: bool) -> list[Transaction]:
    """A dividend that bought shares at once."""
    if not entry.quantity > 0:
        as_signed = _Signs(has_minus=True, flows_have_minus=False, lacks_minus=False)
        return [_payment(entry._replace(meaning="dividend"), date, as_signed)]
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


def _payment(entry: _Entry, date: pd.Timestamp, signs: _Signs) -> Transaction:
    """A movement of cash alone."""
    place, meaning, amount = entry.record["place"], entry.meaning, entry.amount
    if math.isnan(amount):
        amount = entry.quantity * entry.price
    if meaning == "fee" and entry.brokerage and not abs(amount) > 0:
        amount = -entry.brokerage
    if math.isnan(amount):
        raise DataError(f"{place} is a {meaning} with no amount.")
    if amount > 0 and not entry.is_cash_signed:
        amount *= _direction(entry, signs)
    if meaning == "transfer":
        meaning = "withdrawal" if amount < 0 else "deposit"
    if (meaning == "deposit" and amount < 0) or (meaning == "withdrawal" and amount > 0):
        raise DataError(
            f"{place} is a {meaning} of {amount:+,.2f}, so its type and its sign disagree. Money in is a deposit "
            "above zero, and money out a withdrawal below it."
        )
    ticker = entry.ticker if meaning == "dividend" else ""
    return Transaction(date, cast(Kind, meaning), ticker, amount=amount, currency=entry.currency)


def _direction(entry: _Entry, signs: _Signs) -> int:
    """Which way a payment with no minus went. One that nothing tells is refused."""
    record, meaning = entry.record, entry.meaning
    marked = marked_direction(record)
    if marked == OUT and signs.flows_have_minus:
        raise DataError(f"{record['place']} is a debit above zero, while other money out is below it. Mend its sign.")
    if marked:
        return marked
    if meaning in FLOWS:
        return OUT if meaning == "withdrawal" and not signs.flows_have_minus else IN
    if meaning == "transfer":
        direction = _direction_of_transfer(record, signs)
    elif signs.has_minus or (signs.income_has_minus and meaning != "fee"):
        direction = IN
    else:
        direction = worded_direction(record) or usual_direction(record, meaning)
    if direction == UNTOLD:
        words = f"{record['type']} {record['details']}".strip()
        raise DataError(
            f"{record['place']}: nothing tells whether {words[:60]!r} is money in or out, as it has no sign. Put a "
            "minus on all the money out, or add a column headed Debit/Credit that says which each row is."
        )
    return direction


def _direction_of_transfer(record: Record, signs: _Signs) -> int:
    if signs.flows_have_minus or (signs.has_minus and not signs.lacks_minus):
        return IN
    worded = transfer_direction(record)
    if worded:
        return worded
    return UNTOLD if signs.lacks_minus or may_go_out(record) else IN
