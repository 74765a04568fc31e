"""Whether a row of holdings, or of a list of stocks, is a stock, cash or something else."""

import re
from enum import Enum
from textwrap import shorten

from cvarport.market.currencies import HOME
from cvarport.market.files.numbers import read_number
from cvarport.market.files.records import Record
from cvarport.market.files.roles import looks_like_code
from cvarport.market.files.units import CURRENCY_CODES, unit_named

DESCRIBING_ROLES = ("ticker", "name", "group", "class", "exchange", "currency", "close")
_STOCK_CLASS = re.compile(r"(common |ordinary )?(stocks?|equity|equities|shares?)", re.I)
_DERIVATIVE_CLASS = re.compile(
    r"\b(futures?|fut|options?|opt|swaps?|forwards?|fx|cfds?|warrants?|derivatives?)\b", re.I
)
_DERIVATIVE_TICKER = re.compile(r"[AX]P[HMUZ]\d\d?|.+ (INDEX|COMDTY|CURNCY)")
_DERIVATIVE_NAME = re.compile(
    r"\b(fut|futures?|spi ?200)\b.*\b(mar|jun|sep|dec)[a-z]* ?\d\d|\b(futures|fx forward)$", re.I
)
_CASH_WORD = re.compile(r"(?<![a-z])(cash|money market|bank account|at call|deposits?)(?![a-z])", re.I)
_CURRENCY_NAME = re.compile(r"\b(cash|dollars?|euro|pounds?|sterling|yen|franc|currency)\b", re.I)
_FUND_NAME = re.compile(r"\b(etf|fund|trust|ltd|limited)\b", re.I)
_UNLISTED_CLASS = re.compile(r"bond|fixed|accru|receivable|payable|other", re.I)
_CURRENCY_CODE = re.compile("[A-Z]{3}")
_HOME_EXCHANGE = re.compile(r".*(asx|australia|chi-?x|cxa|cboe).*|a[utx]|aus", re.I)


class Kind(Enum):
    STOCK = "a stock"
    CASH = "cash"
    DERIVATIVE = "a derivative"
    FOREIGN = "listed abroad"
    OTHER = "not a stock"


def kinds_of(records: list[Record]) -> list[Kind]:
    """Words in place of a ticker, or another market, count against a row only where other rows are unlike it."""
    coded = any(re.fullmatch(r"[\w.-]+", record["ticker"]) for record in records)
    kinds = [_kind(record, coded) for record in records]
    stocks = [record for record, kind in zip(records, kinds, strict=True) if kind is Kind.STOCK]
    if all(map(_is_foreign, stocks)) or not any(map(_is_at_home, stocks)):
        return kinds
    return [
        Kind.FOREIGN if kind is Kind.STOCK and _is_foreign(record) else kind
        for record, kind in zip(records, kinds, strict=True)
    ]


def left_out(record: Record, kind: Kind) -> str:
    """The row, for a note."""
    words = record["name"] if record["name"].startswith(record["label"]) else f"{record['label']} {record['name']}"
    return f"{shorten(words or record['class'], 50, placeholder='…')} ({kind.value})"


def currency_of(record: Record) -> str:
    unit = unit_named(record["currency"])
    if unit is not None:
        return unit.currency
    return record["currency"] if _CURRENCY_CODE.fullmatch(record["currency"]) else ""


def _kind(record: Record, beside_codes: bool) -> Kind:
    ticker = record["ticker"]
    if ticker and _STOCK_CLASS.fullmatch(record["class"]):
        return Kind.STOCK
    if _is_cash(record):
        return Kind.CASH
    if (
        _DERIVATIVE_CLASS.search(record["class"])
        or _DERIVATIVE_TICKER.fullmatch(ticker)
        or (not looks_like_code(ticker) and _DERIVATIVE_NAME.search(record["name"]))
        or (len(ticker) > 3 and re.search("derivative", record["group"], re.I))
    ):
        return Kind.DERIVATIVE
    is_sentence = len(ticker.split()) > 5 or (" " in ticker and beside_codes and not record["label"].isupper())
    is_unlisted = _UNLISTED_CLASS.search(record["class"]) and not looks_like_code(ticker)
    return (
        Kind.OTHER if is_sentence or is_unlisted or ticker == "CHESS" or (not ticker and record["name"]) else Kind.STOCK
    )


def _is_cash(record: Record) -> bool:
    """EUR is a miner, USD and AAA are funds, and Cash Converters is a company: a code needs more than a word."""
    ticker = record["ticker"]
    classed = bool(_CASH_WORD.search(record["class"] or record["group"]))
    if _DERIVATIVE_CLASS.search(record["class"]) and not classed:
        return False
    if ticker in CURRENCY_CODES.split():
        named = _CURRENCY_NAME.search(record["name"]) or record["name"].upper() == ticker
        return bool((classed or named or ticker == HOME) and not _FUND_NAME.search(record["name"]))
    if _CASH_WORD.search(ticker):
        return len(ticker.split()) <= 6
    if _DERIVATIVE_TICKER.fullmatch(ticker) or _DERIVATIVE_NAME.search(record["name"]):
        return False
    if looks_like_code(ticker):
        return classed and read_number(record["close"]) == 1
    return classed or bool(
        _CASH_WORD.search(record["name"]) or re.fullmatch("australian dollars?", record["name"], re.I)
    )


def _is_at_home(record: Record) -> bool:
    return bool(_HOME_EXCHANGE.fullmatch(record["exchange"])) or currency_of(record) == HOME


def _is_foreign(record: Record) -> bool:
    if re.search(r"[A-Za-z]{2}", record["exchange"]):
        return not _HOME_EXCHANGE.fullmatch(record["exchange"])
    return currency_of(record) not in ("", HOME)
