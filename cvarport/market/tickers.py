"""One name for each stock, however it was spelt."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache

from cvarport.errors import DataError
from cvarport.market.currencies import CURRENCIES, HOME
from cvarport.market.exchanges import (
    ASX,
    BY_BLOOMBERG_CODE,
    BY_INDEX,
    MARKETS,
    OPEN_ON_SUNDAYS,
    currency_of_market,
    market_of_currency,
)

_ASX = re.compile(r"(?:X?ASX\s*:\s*)?(.+?)(?:\.AX|\.AU|\.ASX|[:-]ASX|\s+A[UT](?:\s+EQUITY)?)?", re.DOTALL)
_US = re.compile(r"(?:NYSE|NASDAQ|US)\s*:\s*(.+)")
_BLOOMBERG = re.compile(r"([A-Z0-9/.-]+)\s+([A-Z]{2})(?:\s+EQUITY)?")
_DEFERRED = re.compile(r"[A-Z0-9]{3}D[A-D]")
_YAHOO_SYMBOL = re.compile(r"[A-Z0-9][A-Z0-9-]{0,11}(\.[A-Z]{1,3})?")
# By size, by sector, and then those of total returns and volatility. Some companies' codes start with an X too.
_ASX_INDICES = (
    "XAO XTL XFL XTO XJO XKO XMD XSO XEC XAF XAT "
    "XJR XMM XGD XSR XMJ XEJ XNJ XDJ XSJ XHJ XFJ XXJ XIJ XTJ XUJ XPJ XRE XTX XBK "
    "XJT XNT XVI"
)
ASX_INDICES = tuple(_ASX_INDICES.split())
# The S&P/ASX 200, as the ASX, Yahoo, Refinitiv and Bloomberg write it.
SPI_UNDERLYINGS = ("XJO", "^AXJO", "AXJO", ".AXJO", "AS51")
ASX_200_WITH_DIVIDENDS = ("XJT", "XNT")
# Refinitiv's .AXJO and AORD, Bloomberg's AS52 and ASA51, and those with dividends, such as XJOAI.
_ASX_INDEX = re.compile(rf"([.^]?A)?({'|'.join(ASX_INDICES)})|\.?AORD|AS\d\d")
_ACCUMULATION_INDEX = re.compile(rf"({'|'.join(ASX_INDICES)})(AI?|TR)|ASA\d\d")
_INDEX_WORD = re.compile(
    r"(?<![A-Z])(INDEX|S&P|ASX ?\d{2,3}|ALL ORD\w*|MSCI|FTSE|BENCHMARK|SP ?500|NIKKEI|TOPIX|HANG SENG|DOW JONES|STOXX|"
    r"(NASDAQ|RUSSELL) ?\d{3,4})(?![A-Z])|\.INDX$"
)
_OTHER_SERIES = re.compile(
    r".*(?<![A-Z])(FUT|FUTURES|SPOT|YIELD|RATE|COMDTY|CURNCY)\b.*|FXR[A-Z]{2,4}|A\$ ?1 ?=.*|AUD ?/ ?[A-Z]{3}"
)
_FUND_WORD = re.compile(r"(?<![A-Z])(ETF|FUND|TRUST|LTD)(?![A-Z])")
_PRICED_IN = re.compile(r".{3,}[_ ]([A-Z]{3})")
_SERIES = re.compile(r"\^[A-Z0-9][A-Z0-9-]{0,11}|[A-Z0-9]{1,12}=[FX]")


def normalise_ticker(text: object) -> str:
    """A ticker in our spelling.

    ``bhp``, ``BHP.AX``, ``ASX:BHP`` and ``BHP AU Equity`` are ``BHP``. Other exchanges keep their suffix.
    """
    ticker = str(text).strip().upper()
    american = _US.fullmatch(ticker)
    if american:
        return f"{american[1]}.US"
    coded = _BLOOMBERG.fullmatch(ticker)
    if coded and coded[2] in BY_BLOOMBERG_CODE:
        ticker = with_suffix(coded[1], BY_BLOOMBERG_CODE[coded[2]])
    australian = _ASX.fullmatch(ticker)
    return australian[1] if australian else ticker


def yahoo_symbol(ticker: str) -> str:
    """Yahoo's symbol for a ticker.

    The symbol goes into a web address and a file name, so only a symbol's characters pass.
    """
    if is_series(ticker):
        return ticker
    if ticker in ASX_INDICES:
        return f"^A{ticker}"
    if not is_yahoo_symbol(ticker):
        raise DataError(
            f"{ticker} is not a ticker that Yahoo could know. Write it like BHP, RIO.L, NEM.US, ^AXJO or GC=F."
        )
    return ticker.removesuffix(".US") if "." in ticker else f"{ticker}.AX"


def name_some(items: Iterable[object], most: int = 12) -> str:
    """A list short enough for a message."""
    names = [str(item) for item in items]
    listed = ", ".join(names[:most])
    if len(names) > most:
        return f"{listed} and {len(names) - most} more"
    return listed


def ordinary_code(ticker: str) -> str:
    """The stock's own code for a deferred-settlement code, and any other ticker as it is.

    Around a consolidation a stock trades for some days under a deferred-settlement code, such as PDNDA for PDN.
    """
    return ticker[:3] if _DEFERRED.fullmatch(ticker) else ticker


def is_foreign(ticker: str) -> bool:
    """Whether it has the form of a code with a suffix, such as ``RIO.L``."""
    return bool(re.fullmatch(r"[A-Z0-9-]+\.[A-Z]{1,3}", ticker))


def suffix_of(ticker: str) -> str:
    """The suffix of a foreign stock's market. Empty for an ASX stock. The B of BRK.B is a class of share."""
    suffix = ticker.rpartition(".")[2] if is_foreign(ticker) else ""
    return suffix if len(suffix) > 1 or suffix in MARKETS else ""


def trades_on_sundays(ticker: str) -> bool:
    """Whether Sunday is a trading day on the ticker's market, so that a price of that day is no mistake."""
    return suffix_of(ticker) in OPEN_ON_SUNDAYS


def with_suffix(code: str, suffix: str) -> str:
    """The ticker of a code on a foreign market: ``BRK/B`` in the US is ``BRK-B.US``."""
    if suffix_of(code):
        return code
    hyphenated = re.sub("[/. ]", "-", code).strip("-")
    return f"{hyphenated}.{suffix}"


def priced_as(ticker: str, priced: Container[str], currency: str | None) -> str:
    """The name under which the prices have a stock.

    Prices in a foreign market's own currency need not have its suffix. No others stand for its stocks.
    """
    suffix = suffix_of(ticker)
    of_market = currency_of_market(suffix) or currency
    if ticker in priced or not suffix or currency in (None, HOME) or currency != of_market:
        return ticker
    return next((code for code in bare_codes(ticker) if code in priced), ticker)


def bare_codes(ticker: str) -> list[str]:
    """How a foreign stock may be written on its own market."""
    code = ticker.rpartition(".")[0]
    return [code.replace("-", mark) for mark in "-./"] if suffix_of(ticker) else []


def is_series(ticker: str) -> bool:
    """An index, a futures contract or an exchange rate, as Yahoo writes them."""
    return bool(_SERIES.fullmatch(ticker))


def is_index(ticker: str) -> bool:
    """Whether it names an index. An index cannot be bought, so a position in one is in its future."""
    is_worded = bool(_INDEX_WORD.search(ticker)) and not _FUND_WORD.search(ticker)
    return is_worded or ticker.startswith(("^", ".")) or _is_asx_index(ticker)


def _is_asx_index(ticker: str) -> bool:
    return bool(_ASX_INDEX.fullmatch(ticker)) or is_accumulation_index(ticker)


def is_accumulation_index(ticker: str) -> bool:
    """One of the ASX's that counts its stocks' dividends."""
    return ticker in ASX_200_WITH_DIVIDENDS or bool(_ACCUMULATION_INDEX.fullmatch(ticker))


@lru_cache(maxsize=100_000)
def names_no_stock(ticker: str) -> bool:
    """Whether it is the name of an index, a future or a commodity, such as ``XJO``, ``GC=F`` or ``BRENT_USD``."""
    if suffix_of(ticker):
        return False
    return is_series(ticker) or is_index(ticker) or bool(_OTHER_SERIES.fullmatch(ticker) or currency_in_name(ticker))


def currency_in_name(ticker: str) -> str:
    """The currency that ends a name such as ``BRENT_USD``. Empty if there is none."""
    named = _PRICED_IN.fullmatch(ticker)
    return named[1] if named and named[1] in CURRENCIES else ""


@lru_cache(maxsize=100_000)
def market_of(ticker: str) -> str:
    """The suffix of the market that a stock or a series is on. Empty if its name does not say.

    A currency in the name gives only a first guess, which its moves overrule.
    """
    if _is_asx_index(ticker):
        return ASX
    if ticker.endswith("=F"):
        return "US"
    if currency_in_name(ticker):
        return market_of_currency(currency_in_name(ticker))
    return suffix_of(ticker) or BY_INDEX.get(ticker, "")


def unit_of(ticker: str) -> str:
    """What its name says that its prices are in, which may be a hundredth such as GBp. Empty if it does not say."""
    market = MARKETS.get(market_of(ticker))
    if market is None or currency_in_name(ticker):
        return currency_in_name(ticker)
    return market.quoted_in if suffix_of(ticker) else market.currency


def is_yahoo_symbol(ticker: str) -> bool:
    """Whether it has the form of a symbol that Yahoo could know."""
    return is_series(ticker) or bool(_YAHOO_SYMBOL.fullmatch(ticker))
