"""Futures contracts: the series that each follows, and its dollars a point."""

import calendar
import datetime as dt
import re
from collections.abc import Container
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from cvarport.market.tickers import SPI_UNDERLYINGS, normalise_ticker
from cvarport.settings import coded_values

# The ASX's index futures are all of this size, but for the Mini SPI 200.
DOLLARS_A_POINT = 25.0
MINI_DOLLARS_A_POINT = 5.0
# The ASX's code is AP, or AM for the Mini, Bloomberg's XP and Refinitiv's YAP; each takes a month letter and a year.
_SPI_CODE = re.compile(r"(?:Y?AP|XP|AM)[FGHJKMNQUVXZ]\d{1,4}(?: INDEX)?|YAPC\d|XP\d INDEX")
_SPI_NAME = re.compile(r"\bspi(\b|200)", re.I)
# One century, so that two digits name one year.
_CONTRACT_YEARS = range(1980, 2080)
_MONTH_LETTERS = "FGHJKMNQUVXZ"
_MONTH_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_CODED_MONTH = re.compile(rf"[A-Z]{{2,3}}([{_MONTH_LETTERS}])(\d\d?|20\d\d)(?: INDEX| COMDTY)?")
# A day may come before the year, as in Dec16'21, and a bond's term after it, as in Dec 21 10 Year.
_WORDED_MONTH = re.compile(
    rf"(?<![a-z])({_MONTH_NAMES})[a-z]*\W{{0,2}}(?:\d\d?(?:st|nd|rd|th)?\W{{1,2}})?(20\d\d|\d\d)"
    r"(?![,.]?\d|\W?(?:yr|year|day))",
    re.I,
)
_OPTION_WORD = re.compile(r"\b(opt|options?|puts?|calls?|[CP]\d*)\b|\d[CP]\b", re.I)


class Contract(NamedTuple):
    """A future: the series that it follows, and its dollars a point."""

    underlying: str
    multiplier: float = DOLLARS_A_POINT


def _read_contracts(value: Any) -> dict[str, Contract]:
    """``CODE=SERIES:DOLLARS`` words, or a table from codes to that or to pairs. A series may have an equals sign."""
    contracts = {}
    for code, terms in coded_values(value, normalise_ticker).items():
        if isinstance(terms, list | tuple):
            series, size = terms
        else:
            series, _, size = str(terms).rpartition(":")
        if not (code and series and re.fullmatch(r"\d*\.?\d+", str(size)) and float(size) > 0):
            raise ValueError("write CODE=SERIES:DOLLARS, with the dollars a point, such as APH2=XJO:25")
        contracts[normalise_ticker(code)] = Contract(normalise_ticker(series), float(size))
    return contracts


Contracts = Annotated[dict[str, tuple[str, float]], BeforeValidator(_read_contracts)]


def is_spi_code(ticker: str) -> bool:
    """Whether it is the code of an SPI 200 future, as the ASX, Bloomberg or Refinitiv write it."""
    return bool(_SPI_CODE.fullmatch(ticker))


def spi_contract(ticker: str, name: str, priced: Container[str]) -> Contract | None:
    """The SPI 200 future that a code or name is of, if any. Its index is under whichever name the prices have."""
    if not (is_spi_code(ticker) or _SPI_NAME.search(name)) or _OPTION_WORD.search(name):
        return None
    is_mini = "mini" in name.lower() or (is_spi_code(ticker) and ticker.startswith("AM"))
    underlying = next((index for index in SPI_UNDERLYINGS if index in priced), SPI_UNDERLYINGS[0])
    multiplier = MINI_DOLLARS_A_POINT if is_mini else DOLLARS_A_POINT
    return Contract(underlying, multiplier)


def expiry_of(code: str, name: str, near: dt.date) -> dt.date | None:
    """The last day of a contract whose code or name gives its month. A year of one digit is the one nearest `near`.

    An SPI future ends on the third Thursday, and any other is taken to last its month.
    """
    coded, worded = _CODED_MONTH.fullmatch(code), _WORDED_MONTH.search(name)
    if coded:
        month, digits = _MONTH_LETTERS.index(coded[1]) + 1, coded[2]
    elif worded:
        month, digits = _MONTH_NAMES.split("|").index(worded[1].lower()) + 1, worded[2]
    else:
        return None
    years = (year for year in _CONTRACT_YEARS if str(year).endswith(digits))
    # The tenth breaks a tie in favour of the later year.
    year = min(years, key=lambda year: abs(year - near.year - 0.1), default=near.year)
    is_spi = spi_contract(code, name, ()) is not None
    if not coded and year < near.year - 1:
        # Dec 16 is not of 2016 if a current contract ends on that day.
        current = (_last_day(near.year + ahead, month, is_spi) for ahead in (0, 1))
        year = next((day.year for day in current if str(day.day) == digits), year)
    return _last_day(year, month, is_spi)


def _last_day(year: int, month: int, is_spi: bool) -> dt.date:
    days = [day for day in calendar.Calendar().itermonthdates(year, month) if day.month == month]
    thursdays = [day for day in days if day.weekday() == calendar.THURSDAY]
    return thursdays[2] if is_spi else days[-1]
