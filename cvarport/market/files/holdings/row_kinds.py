"""Whether a row of holdings, or of a list of stocks, is a stock, cash or something else."""

import math
import re
from enum import Enum
from textwrap import shorten

from cvarport.market.currencies import CURRENCIES, HOME
from cvarport.market.exchanges import ASX
from cvarport.market.files.cells.dates import readings
from cvarport.market.files.cells.numbers import read_number
from cvarport.market.files.cells.roles import looks_like_code
from cvarport.market.files.holdings.listings import currency_of, markets_of
from cvarport.market.files.lists.records import Record
from cvarport.market.futures import is_spi_code
from cvarport.market.options import OptionTerms, is_asx_option_code, terms_in
from cvarport.market.tickers import suffix_of

DESCRIBING_ROLES = ("ticker", "name", "group", "class", "exchange", "isin", "country", "currency", "close")
OPTION_ROLES = ("underlying", "right", "strike", "expiry")
_STOCK_CLASS = re.compile(r"(common |ordinary )?(stocks?|equity|equities|shares?)", re.I)
_DERIVATIVE_CLASS = re.compile(
    r"\b(futures?|fut|options?|opt|swaps?|forwards?|fx|cfds?|warrants?|derivatives?)\b", re.I
)
_DERIVATIVE_TICKER = re.compile(r".+ (INDEX|COMDTY|CURNCY)")
_DERIVATIVE_NAME = re.compile(
    r"\b(fut|futures?|spi ?200)\b.*\b(mar|jun|sep|dec)[a-z]* ?\d\d|"
    r"\b(futures?|forwards?|swap)$|\bspi ?200\b|\bfx f(or)?w",
    re.I,
)
_FUTURE = re.compile(r"\b(fut|futures?|spi( ?200)?|index$|comdty)\b", re.I)
_OPTION = re.compile(
    r"\d{6} ?[CP]\d|\d [CP]$| [CP]\d+(\.\d+)?\b|(?<!at )\b(put|call)s?\b(?! (acc|dep))|"
    r"\bopt(ion)?s?\b.*(\d|\bexp)",
    re.I,
)
_DATED_OPTION = re.compile(
    r"(?=.*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ '-]*\d).*(\d (put|call|[pc])$|\b(put|call) \$?\d)",
    re.I,
)
_LOAN = re.compile(
    r"\b(loans?(?! (to|notes?)\b)|overdraft|borrowings?|margin (lending|balance|debt)|debt facility)\b", re.I
)
_ACCRUAL = re.compile(
    r"\b(accru(ed|als?)|receivables?|payables?|unsettled|pending|debtors|creditors|provisions?|liabilities|owing|owed|"
    r"(?<!limited )liability(?![ -](driven|matching))|(tax|fees?|refunds?) due|"
    r"outstanding (settlements?|trades?)|due (to|from)|(dividends?|distributions?|income) (due|declared)|"
    r"net (current|other) assets|collateral|(futures|initial|variation) margin)\b",
    re.I,
)
_LIABILITY = re.compile(r"\b(payables?|creditors|provisions?|liabilit(y|ies))\b", re.I)
_ASSET = re.compile(r"\b(receivables?|debtors|(?<!for )assets?(?! (manage|consult|custod|based)))\b", re.I)
_COMING_IN = re.compile(
    r"\b(rebates?|refunds?|prepaid|recoverable|reclaims?|credits?(?! card)|offsets?|(fee|lending) income|"
    r"(due|owing|owed) (from|by(?! (you|us|the fund))|to (you|us|(the )?fund)))\b",
    re.I,
)
_GOING_OUT = re.compile(
    r"\b((due|owing|owed) to|fees?|expenses?|charges|costs|brokerage|tax(es)?|gst|"
    r"loans?(?! notes?)|overdraft|margin interest)\b",
    re.I,
)
_OWING = re.compile(r"\b(owing|owed)\b", re.I)
_CASH_WORD = re.compile(r"(?<![a-z])(cash|money market|bank account|at call|deposits?)(?![a-z])", re.I)
_CURRENCY_NAME = re.compile(r"\b(cash|dollars?|euro|pounds?|sterling|yen|franc|currency)\b", re.I)
_CURRENCY_WORDS = {
    "USD": r"usd|(us|u\.s\.|united states) ?(dollars?|\$)",
    "NZD": r"nzd|(nz|new zealand) ?(dollars?|\$)",
    "CAD": r"cad|canadian dollars?",
    "HKD": r"hkd|(hk|hong kong) ?(dollars?|\$)",
    "SGD": r"sgd|singapore dollars?",
    "EUR": r"eur|euros?",
    "GBP": r"gbp|(british|uk) pounds?|pounds? sterling|sterling cash",
    "JPY": r"jpy|yen",
    "CHF": r"chf|swiss francs?",
}
_FUND_NAME = re.compile(r"\b(etf|fund|trust|ltd|limited)\b", re.I)
_COMPANY_NAME = re.compile(r"\b(inc|corp|corporation|plc|ltd|limited)\b", re.I)
# A quantity of foreign cash is worth up to about this many times as many dollars. A judgement.
DEAREST_CURRENCY = 2.5
# More words than these, in the column of tickers, are a sentence. Both are judgements.
_MOST_WORDS_IN_TICKER = 5
_MOST_WORDS_FOR_CASH = 6
_UNLISTED_CLASS = re.compile(r"bond|fixed|unlisted|other", re.I)


class Kind(Enum):
    """What a row is. Each value is how a note describes it."""

    STOCK = "a stock"
    CASH = "cash"
    DERIVATIVE = "a derivative"
    FOREIGN = "listed abroad"
    FOREIGN_CASH = "foreign cash"
    LOAN = "a loan"
    ACCRUAL = "an accrual"
    OTHER = "not a stock"
    TOTAL = "a total"


def kinds_of(records: list[Record]) -> list[tuple[Kind, str]]:
    """Each row's kind and, for a stock, its market. A foreign stock is set apart only from ones on the ASX.

    Words in place of a ticker count against a row only where other rows have codes.
    """
    coded = any(re.fullmatch(r"[\w.-]+", record["ticker"]) for record in records)
    kinds = [_kind(record, coded) for record in records]
    stocks = [place for place, kind in enumerate(kinds) if kind is Kind.STOCK]
    markets = dict(zip(stocks, markets_of([records[place] for place in stocks]), strict=True))
    if ASX in markets.values():
        for place, market in markets.items():
            # A list of tickers alone may mix markets, as the options may.
            is_described = any(records[place][role] for role in ("exchange", "currency", "isin", "country"))
            if market not in ("", ASX) and (is_described or not records[place]["label"].upper().endswith(f".{market}")):
                kinds[place] = Kind.FOREIGN
    return [(kind, markets.get(place, "")) for place, kind in enumerate(kinds)]


def is_owed(record: Record, kind: Kind) -> bool:
    """Whether the row is a liability. Statements often print what is owed without its minus sign."""
    if kind is Kind.TOTAL:
        return bool(re.fullmatch(r"(sub-?)?total ((non-)?current |other )?liabilities:?", name_of(record), re.I))
    if kind is not Kind.ACCRUAL:
        return kind is Kind.LOAN
    # What a line is net of does not change its side.
    name = re.sub(r"\b(net of|after|before)\b.*|\((incl|excl|less\b).*", "", name_of(record), flags=re.I)
    # A line that names both sides, such as "Other assets less liabilities", has its own sign.
    if _ASSET.search(name):
        return False
    if _LIABILITY.search(name):
        return True
    if _LIABILITY.search(record["class"]) and not _ASSET.search(record["class"]):
        return True
    if _COMING_IN.search(name) or _ASSET.fullmatch(record["class"]):
        return False
    if _GOING_OUT.search(name):
        return True
    return bool(_OWING.search(name)) and not re.search(r"\b(dividends?|income)\b", name, re.I)


def may_be_owed_either_way(record: Record) -> bool:
    """Whether it is like ``Interest owing``, which does not say who owes whom."""
    words = f"{name_of(record)} {record['class']}"
    if any(side.search(words) for side in (_ASSET, _LIABILITY, _COMING_IN, _GOING_OUT)):
        return False
    return bool(_OWING.search(words) and re.search(r"\b(interest|distributions?|settlements?)\b", words, re.I))


def is_option(record: Record) -> bool:
    """Whether a derivative's row is an option, with or without its terms."""
    words = f"{record['class']} {name_of(record)}"
    if terms_of(record) or is_option_under_stock(record) or re.search(r"\b(opt|options?|warrants?)\b", words, re.I):
        return True
    if is_future(record) or re.search(r"\b(swaps?|forwards?|cfds?)\b", words, re.I):
        return False
    return bool(_OPTION.search(words)) or is_asx_option_code(record["ticker"])


def currency_in_name(record: Record) -> str:
    """The currency that a row of cash names, as in ``Cash (USD)`` or ``US dollar account``. Empty if none."""
    # "AUD equivalent" describes the value, and not the balance.
    name = re.sub(r"[A-Z]{3} equiv", "", f"{record['ticker']} {name_of(record)}".replace("_", " "), flags=re.I)
    codes = [word for word in re.findall(r"[A-Za-z]+", name) if word in CURRENCIES]
    spelt = [code for code, words in _CURRENCY_WORDS.items() if re.search(rf"\b({words})(?![a-z])", name, re.I)]
    return next(iter(codes + spelt), "")


def is_future(record: Record) -> bool:
    """Whether a derivative's row is a future, and not an option on one."""
    words = f"{record['class']} {name_of(record)}"
    names_option = re.search(r"\b(opt|options?|put|call)\b", words, re.I) or terms_of(record)
    return bool(_FUTURE.search(words) or is_spi_code(record["ticker"])) and not names_option


def terms_of(record: Record) -> OptionTerms | None:
    """An option's terms, from their own columns or else from its description. None if neither gives them."""
    is_american = currency_of(record) == "USD"
    if not record.get("strike"):
        return terms_in(name_of(record), is_american) if re.search(r"\d", name_of(record)) else None
    expiry = readings(record["expiry"])
    day = str(expiry.dmy or expiry.mdy) if len(set(filter(None, expiry))) == 1 else record["expiry"]
    right = record["right"] or " ".join(re.findall(r"\b(?:put|call)\b", f"{record['class']} {record['name']}", re.I))
    underlying = record["underlying"] or record["ticker"].partition(" ")[0]
    in_columns = f"{underlying} {day} {record['strike']} {right}"
    return terms_in(in_columns, is_american) or terms_in(name_of(record), is_american)


def is_option_under_stock(record: Record) -> bool:
    """Whether the row has a stock's code, but a strike or an option's name. Its terms may be incomplete."""
    has_strike = (read_number(record.get("strike", "")) or 0) > 0
    return len(record["ticker"]) == 3 and bool(has_strike or _DATED_OPTION.search(record["name"]))


def name_of(record: Record) -> str:
    """What to call the row: its label and name, or else its class or its first cell."""
    words = record["name"] if record["name"].startswith(record["label"]) else f"{record['label']} {record['name']}"
    return words.strip() or record["class"] or record["words"]


def left_out(record: Record, kind: Kind) -> str:
    """The row's name and kind, for a note that it was left out."""
    return f"{shorten(name_of(record), 50, placeholder='…')} ({kind.value})"


def balance_kind(words: str) -> Kind | None:
    """A loan, an accrual or cash, if the words say so."""
    if _ACCRUAL.search(words):
        return Kind.ACCRUAL
    if _LOAN.search(words):
        return Kind.LOAN
    if _CASH_WORD.search(words):
        return Kind.CASH
    return None


def _kind(record: Record, beside_codes: bool) -> Kind:
    """What a row is, by the first test that it passes. `beside_codes` says that other rows have codes for tickers."""
    ticker = record["ticker"]
    if record["total"]:
        return Kind.TOTAL
    if _is_company(record):
        return Kind.STOCK
    if terms_of(record) or is_option_under_stock(record):
        return Kind.DERIVATIVE
    is_code = looks_like_code(ticker) or bool(suffix_of(ticker))
    is_company = is_code and _FUND_NAME.search(record["name"]) and not _ACCRUAL.search(record["name"])
    balance = balance_kind(f"{name_of(record)} {record['class']}".replace("_", " "))
    is_priced = is_code and (read_number(record["close"]) or 0) > 1
    if balance is Kind.ACCRUAL or (balance is Kind.LOAN and not (is_company or is_priced)):
        return balance
    names_option = _OPTION.search(name_of(record)) and not _is_listed_fund(record)
    if len(ticker) > 3 and not suffix_of(ticker) and names_option and balance is None:
        return Kind.DERIVATIVE
    if ticker and _STOCK_CLASS.fullmatch(record["class"]):
        return Kind.STOCK
    if _is_cash(record):
        return Kind.CASH
    if _is_derivative(record):
        return Kind.DERIVATIVE
    is_sentence = len(ticker.split()) > _MOST_WORDS_IN_TICKER or (
        " " in ticker and beside_codes and not record["label"].isupper()
    )
    is_unlisted = _UNLISTED_CLASS.search(record["class"]) and not looks_like_code(ticker)
    is_uncoded = not ticker and (record["name"] or record["class"])
    return Kind.OTHER if is_sentence or is_unlisted or is_uncoded or ticker == "CHESS" else Kind.STOCK


def _is_company(record: Record) -> bool:
    """CASH and LOAN are companies' codes too. A bank's name may stand beside a balance, but that has no price."""
    words = f"{record['name']} {record['class']} {record['group']}"
    if record["ticker"] not in ("CASH", "LOAN") or not _COMPANY_NAME.search(record["name"]) or balance_kind(words):
        return False
    shares, value, price = (read_number(record.get(role, "")) or math.nan for role in ("shares", "value", "close"))
    return price > 1 or abs(value / shares) > DEAREST_CURRENCY or "shares" not in record


def _is_listed_fund(record: Record) -> bool:
    """A fund may be named for the derivatives that it uses. An option on a fund has the two the other way round."""
    name = record["name"]
    has_fund_code = re.fullmatch(r"[A-Z]{1,5}(\.[A-Z]+)?", record["ticker"])
    is_on_fund = re.search(r"\b(etf|fund|trust)\b.*\b(put|call|opt|option)s?\b|\b(put|call|option)s? on\b", name, re.I)
    is_fund = re.search(r"\b(etf|etp|fund|trust|managed futures)\b", f"{name} {record['class']}", re.I)
    is_strategy = re.search(r"\b(cov(ered)? call|(put|call)[ -]?writ(e|ing))\b", name, re.I)
    return bool(has_fund_code and (is_strategy or (is_fund and not is_on_fund)))


def _is_derivative(record: Record) -> bool:
    """Whether its class, code, name or group says so. The last two do not overrule a code of up to three letters."""
    ticker = record["ticker"]
    if _DERIVATIVE_CLASS.search(record["class"]) or _is_derivative_code(ticker):
        return True
    if not ticker:
        return bool(_DERIVATIVE_NAME.search(name_of(record)) or _OPTION.search(record["name"]))
    if len(ticker) <= 3 or _is_listed_fund(record):
        return False
    if len(ticker) > 4 and _DERIVATIVE_CLASS.fullmatch(ticker):
        return True
    return bool(_DERIVATIVE_NAME.search(name_of(record)) or re.search("derivative", record["group"], re.I))


def _is_derivative_code(ticker: str) -> bool:
    return is_spi_code(ticker) or bool(_DERIVATIVE_TICKER.fullmatch(ticker))


def _is_cash(record: Record) -> bool:
    """EUR is a miner, USD and AAA are funds, and Cash Converters is a company: a code needs more than a word."""
    ticker = record["ticker"]
    classed = bool(_CASH_WORD.search(record["class"] or record["group"]))
    if _DERIVATIVE_CLASS.search(record["class"]) and not classed:
        return False
    if ticker in CURRENCIES:
        named = _CURRENCY_NAME.search(record["name"]) or ticker in record["name"].upper().split(" - ")
        return bool((classed or named or ticker == HOME) and not _FUND_NAME.search(record["name"]))
    if _CASH_WORD.search(ticker):
        return len(ticker.split()) <= _MOST_WORDS_FOR_CASH
    if _is_derivative_code(ticker) or _DERIVATIVE_NAME.search(record["name"]):
        return False
    if looks_like_code(ticker):
        is_account = bool(re.search(r"\bcash\b.*\b(account|at bank)\b|\bbank account", record["name"], re.I))
        return is_account or (classed and read_number(record["close"]) == 1)
    if classed or _CASH_WORD.search(name_of(record)):
        return True
    return bool(re.fullmatch("australian dollars?", record["name"], re.I))
