"""The terms of an option: as ``--options`` gives them, and as brokers describe them."""

import calendar
import datetime as dt
import math
import re
from collections.abc import Container
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator

from cvarport.market.tickers import SPI_UNDERLYINGS, is_index, is_series, normalise_ticker, with_suffix
from cvarport.settings import coded_values

Right = Literal["call", "put"]
# The shares in a contract, in Australia and the US; and the dollars a point of the ASX's index options.
SHARES_A_CONTRACT = 100.0
INDEX_DOLLARS_A_POINT = 10.0
# Expiries are counted in calendar days.
DAYS_A_CALENDAR_YEAR = 365
# Far past any real strike or multiplier.
LARGEST_FIGURE = 1e9
EXAMPLE = "XJOKZ9=XJO:put:6400:2024-12-19"
_HOW_TO_WRITE = f"write CODE=UNDERLYING:put:STRIKE:EXPIRY, or call, and then any multiplier, such as {EXAMPLE}"
# Only so many characters of a description are read, which bounds the time that the patterns take.
LONGEST_DESCRIPTION = 200

# The underlying's code, and two characters that stand for the series. A digit may follow.
_ASX_CODE = re.compile(r"[A-Z][A-Z0-9]{2}[A-Z][A-Z0-9][789]|XJO(?!AI|TR)[A-Z0-9]{2}")
# A company's own options, its hybrids and notes, and warrants. They have calls and dates, but are not in contracts.
_ISSUED_CODE = re.compile(r"[A-Z0-9]{3}(O[A-Z]?|[GHP][A-Z]|[A-Z]{3})")
# Its strike is in thousandths if it has eight digits, as the Options Clearing Corporation writes it.
_US_SYMBOL = re.compile(r"(?<![A-Z0-9])([A-Z][A-Z.]{0,5}) *(\d{6})([CP])(\d+(?:\.\d+)?)\b")
_MONTH = r"(JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*"
_YEAR = r"(20\d\d|\d\d)(?![\d.,]\d|\d)"
_DATES = {
    "%b %d %y": re.compile(rf"\b{_MONTH} ?(\d\d?)(?:ST|ND|RD|TH)?(?: ?'|[ ,]+(?=20[0-3]\d)){_YEAR}"),
    "%d %b %y": re.compile(rf"(?<![A-Z\d.,])(\d\d?)(?:ST|ND|RD|TH)?[ -]?{_MONTH}[ ,'-]*{_YEAR}"),
    "%y %m %d": re.compile(r"\b(20\d\d)-?(\d\d)-?(\d\d)\b(?:[ T]00:00:00)?"),
    "%d %m %y or %m %d %y": re.compile(rf"\b(\d\d?)[/.-](\d\d?)[/.-]{_YEAR}"),
}
_RIGHT = re.compile(r"(?<![A-Z])(?:(P)(?:UTS?)?|(C)(?:ALLS?)?)(?![A-Z&])")
_STRIKE = re.compile(r"(?<![A-Z\d])(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)(?![A-Z\d])")
# These have calls and dates too.
_DEBT = re.compile(r"%|\b(AT CALL|DEPOSIT|BONDS?|NOTES?|FRN|HYBRID)\b")
_ASX_200 = re.compile(r"(S&P ?/? ?)?ASX ?200")
_CODE = re.compile(r"\^?[A-Z0-9]{1,6}(\.[A-Z]{1,2}|=F)?|SIM-\w+")
_NOT_A_CODE = re.compile(
    r"OPT|OPTS|OPTION|EXP|EXPIRY|STRIKE|ETO|INDEX|EQUITY|AU|US|ON|AT|[\d.]+|LONG|SHORT|BUY|SELL|BOUGHT|SOLD"
)


class OptionTerms(NamedTuple):
    """What defines an option.

    The `strike` is in the underlying's own currency, or points. A `multiplier` that is not stated is NaN.
    """

    underlying: str
    right: Right
    strike: float
    expiry: dt.date
    multiplier: float = math.nan

    def __str__(self) -> str:
        """As ``--options`` takes them."""
        stated = "" if math.isnan(self.multiplier) else f":{self.multiplier:.15g}"
        return f"{self.underlying}:{self.right}:{self.strike:.15g}:{self.expiry}{stated}"

    @property
    def description(self) -> str:
        """As a broker writes it, such as ``XJO 19DEC24 6400 P``."""
        return f"{self.underlying} {self.expiry:%d%b%y} {self.strike:.15g} {self.right[0]}".upper()

    @property
    def usual_multiplier(self) -> float:
        return INDEX_DOLLARS_A_POINT if self.underlying in SPI_UNDERLYINGS else SHARES_A_CONTRACT

    @property
    def is_on_series(self) -> bool:
        """Whether the underlying is an index, a future or a rate, and not a stock."""
        return is_index(self.underlying) or is_series(self.underlying)

    def years_from(self, date: dt.date) -> float:
        """The years left to expiry; zero once it has passed."""
        return max((self.expiry - date).days, 0) / DAYS_A_CALENDAR_YEAR

    def as_priced(self, priced: Container[str]) -> "OptionTerms":
        """With the underlying under the name that the prices have for it."""
        names = SPI_UNDERLYINGS if self.underlying in SPI_UNDERLYINGS else ()
        underlying = next((name for name in (self.underlying, *names) if name in priced), self.underlying)
        return self._replace(underlying=underlying)


class PricedOption(NamedTuple):
    """An option with its price on one day.

    The `price` and the underlying's `spot` are in the strike's unit, and `years` are left to run.

    The `volatility` is a year's. It `is_implied` by the holdings' value, or else is our forecast.
    """

    terms: OptionTerms
    spot: float
    price: float
    volatility: float
    years: float
    is_implied: bool = True


def read_terms(text: str) -> OptionTerms:
    """Read ``UNDERLYING:put:STRIKE:EXPIRY``, and then any multiplier. Raises `ValueError` for anything else."""
    parts = re.fullmatch(r"(.+):(put|call|p|c):([\d.e+-]+):(\d{4}-\d\d-\d\d)(?::([\d.e+-]+))?", text.strip(), re.I)
    with suppress(ValueError):
        if parts:
            underlying, right, strike, day, size = parts.groups()
            if 0 < float(strike) < LARGEST_FIGURE and 0 < float(size or 1) < LARGEST_FIGURE:
                expiry = dt.date.fromisoformat(day)
                multiplier = float(size) if size else math.nan
                return OptionTerms(normalise_ticker(underlying), _right(right), float(strike), expiry, multiplier)
    raise ValueError(_HOW_TO_WRITE)


def _read_options(value: Any) -> dict[str, str]:
    """The value of ``--options``, as terms by code. An underlying may have an equals sign."""
    options = {}
    for code, terms in coded_values(value, normalise_ticker).items():
        text = ":".join(map(str, terms)) if isinstance(terms, list | tuple) else str(terms)
        if not code:
            raise ValueError(_HOW_TO_WRITE)
        options[normalise_ticker(code)] = str(read_terms(text))
    return options


OptionsByCode = Annotated[dict[str, str], BeforeValidator(_read_options)]


def is_asx_option_code(ticker: str) -> bool:
    """Whether a code has the shape of an ASX exchange-traded option's. That alone does not prove it is one."""
    return bool(_ASX_CODE.fullmatch(ticker))


def terms_in(description: str, is_american: bool = False) -> OptionTerms | None:
    """An option's terms, if a description spells them out in full, such as ``BHP 18 Dec 2025 43.00 PUT``."""
    text = _ASX_200.sub("XJO", description.upper()[:LONGEST_DESCRIPTION])
    if _DEBT.search(text):
        return None
    symbol = _US_SYMBOL.search(text)
    if symbol:
        return _terms_of_symbol(*symbol.groups())
    return _terms_in_words(text, is_american)


def _terms_of_symbol(code: str, day: str, right: str, digits: str) -> OptionTerms | None:
    """The terms in the parts of a US option's symbol, such as ``NEM 250117C00045000``."""
    expiry = _day(day, "%y%m%d")
    is_in_thousandths = len(digits) == 8
    strike = float(digits) / 1000 if is_in_thousandths else float(digits)
    if not (expiry and strike):
        return None
    return OptionTerms(with_suffix(code, "US"), _right(right), strike, expiry)


def _terms_in_words(text: str, is_american: bool) -> OptionTerms | None:
    """The terms in an upper-case text that has an underlying, an expiry, and exactly one right and strike."""
    # A ticker and a name may each say it all.
    expiry, text = _without_expiry(text)
    words = [word for word in text.replace("$", " ").split() if not is_asx_option_code(word)]
    codes = [word for word in words if _CODE.fullmatch(word) and not _NOT_A_CODE.fullmatch(word)]
    codes = [word for word in codes if not re.fullmatch(r"[\d.]*(P|PUTS?|C|CALLS?)[\d.]*", word)]
    of_option = [word[:3] for word in text.split() if is_asx_option_code(word)]
    rest = " ".join(word for word in words if word not in codes)
    rights = {put or call for put, call in _RIGHT.findall(rest)}
    strikes = {float(figure.replace(",", "")) for figure in _STRIKE.findall(_RIGHT.sub(" ", rest))}
    underlyings = [*of_option, *codes]
    if not (expiry and underlyings and len(rights) == len(strikes) == 1 and min(strikes) > 0):
        return None
    underlying = normalise_ticker(underlyings[0])
    if not is_american and _ISSUED_CODE.fullmatch(underlying) and not is_index(underlying):
        return None
    if is_american and not is_index(underlying):
        underlying = with_suffix(underlying, "US")
    return OptionTerms(underlying, _right(rights.pop()), strikes.pop(), expiry)


def _right(word: str) -> Right:
    return "put" if word[0].upper() == "P" else "call"


def _day(text: str, layout: str) -> dt.date | None:
    try:
        return dt.datetime.strptime(text, layout).date()
    except ValueError:
        return None


def _without_expiry(text: str) -> tuple[dt.date | None, str]:
    """The expiry that a text gives, and the text without it.

    Of two readings of a date, it is the one that is a Thursday or a Friday, as options expire on those.
    """
    for layouts, pattern in _DATES.items():
        match = pattern.search(text)
        if match:
            plain = " ".join(map(_without_century, match.groups()))
            days = {day for layout in layouts.split(" or ") if (day := _day(plain, layout))}
            if len(days) > 1:
                days = {day for day in days if day.weekday() in (calendar.THURSDAY, calendar.FRIDAY)}
            expiry = days.pop() if len(days) == 1 else None
            return expiry, pattern.sub(" ", text)
    return None, text


def _without_century(part: str) -> str:
    """A part of a date, with a year cut to two digits."""
    return part[-2:] if part.isdigit() else part
