"""The world's stock markets, by each name that a file may give them. A market is known by Yahoo's suffix for it."""

import re
from functools import lru_cache
from typing import NamedTuple

from cvarport.market.currencies import main_unit

ASX = "AX"
# The suffix of a stock that is listed abroad, where nothing says which market it is.
UNKNOWN = "XX"
# The hours at which they close, in UTC. A market that closes before the last of these is in Sydney's part of the day.
SYDNEY_CLOSE = 6.0
NEW_YORK_CLOSE = 21.0
ASIA_CLOSED = 10.0
# Markets that close within this many hours of each other are taken to close together.
SAME_HOURS = 3.5
# These markets trade on Sundays, or did until lately.
OPEN_ON_SUNDAYS = ("TA", "SR", "QA", "KW", "CA")


class Market(NamedTuple):
    """One exchange, or a country's.

    Attributes
    ----------
    quoted_in : its prices' unit, which may be a hundredth.
    closing_hour : when it closes, in UTC, outside its summer time.
    countries, exchanges : patterns. `countries` begin with the code that starts an ISIN.
    indices : Yahoo's symbols for its main indices.
    """

    quoted_in: str
    closing_hour: float
    bloomberg: str
    countries: str
    exchanges: str
    indices: str = ""

    @property
    def currency(self) -> str:
        return main_unit(self.quoted_in)[0]


# A name such as "Nasdaq Stockholm" or "Cboe Australia" belongs to the first that fits, so the US comes last.
MARKETS = {
    ASX: Market("AUD", 6, "AU AT AH", "AU|AUS|australian?", r"x?asx\w*|chi-?x(au)?$|chia|cxa|cboe$|sydney|domestic|ax"),
    "NZ": Market("NZD", 4.75, "NZ", "NZ|NZL|new zealand", "nzx|nzse|xnze", "^NZ50"),
    "L": Market("GBp", 16.5, "LN", "GB|GBR|UK|united kingdom", r"lse\w*|x?lon|london|aim", "^FTSE ^FTMC ^FTAS"),
    "V": Market("CAD", 21, "CV", "", "tsx-?v|xtsx|cve|venture"),
    "TO": Market("CAD", 21, "CN CT", "CA|CAN|canada", "tsx|xtse|toronto", "^GSPTSE"),
    "HK": Market("HKD", 8, "HK", "HK|HKG|hong kong", "hkex|sehk|hkse|xhkg", "^HSI ^HSCE"),
    "T": Market("JPY", 6.5, "JP JT", "JP|JPN|japan", "tokyo|tsej|xtks|jpx", "^N225"),
    "SI": Market("SGD", 9, "SP", "SG|SGP|singapore", "sgx|xses", "^STI"),
    "JO": Market("ZAc", 15, "SJ", "ZA|ZAF|south africa", "x?jse|johannesburg"),
    "DE": Market("EUR", 16.5, "GR GY", "DE|DEU|germany", "xetra?|ibis|fwb|frankfurt", "^GDAXI ^STOXX50E"),
    "F": Market("EUR", 21, "GF", "", "xfra"),
    "PA": Market("EUR", 16.5, "FP", "FR|FRA|france", "paris|xpar|sbf|epa", "^FCHI"),
    "AS": Market("EUR", 16.5, "NA", "NL|NLD|netherlands", "amsterdam|xams|aeb"),
    "MI": Market("EUR", 16.5, "IM", "IT|ITA|italy", "milan|italiana|xmil"),
    "MC": Market("EUR", 16.5, "SM SQ", "ES|ESP|spain", "madrid|xmad"),
    "HE": Market("EUR", 16.5, "FH", "FI|FIN|finland", "helsinki|xhel"),
    "SW": Market("CHF", 16.5, "SW SE", "CH|CHE|switzerland", "six|swiss|xswx"),
    "OL": Market("NOK", 15.5, "NO", "NO|NOR|norway", "oslo|xosl"),
    "CO": Market("DKK", 16, "DC", "DK|DNK|denmark", "copenhagen|xcse"),
    "ST": Market("SEK", 16.5, "SS", "SE|SWE|sweden", "stockholm|nordic|xsto"),
    "BR": Market("EUR", 16.5, "BB", "BE|BEL|belgium", "brussels|xbru"),
    "LS": Market("EUR", 16.5, "PL", "PT|PRT|portugal", "lisbon|xlis"),
    "IR": Market("EUR", 16.5, "", "", "dublin|xdub"),
    "VI": Market("EUR", 16.5, "AV", "AUT|austria", "vienna|wiener|xwbo"),
    "WA": Market("PLN", 16, "PW", "PL|POL|poland", "warsaw|xwar"),
    "IS": Market("TRY", 15, "TI", "TR|TUR|turkey", "istanbul|xist"),
    "TA": Market("ILA", 15.5, "", "IL|ISR|israel", "tel aviv|tase|xtae"),
    "NS": Market("INR", 10, "IN IS", "IN|IND|india", "xnse", "^NSEI"),
    "BO": Market("INR", 10, "IB", "", "bombay|xbom", "^BSESN"),
    "SS": Market("CNY", 7, "CG", "CHN|china", "shanghai|xshg"),
    "SZ": Market("CNY", 7, "CS", "", "shenzhen|xshe"),
    "JK": Market("IDR", 9, "IJ", "ID|IDN|indonesia", "jakarta|xidx"),
    "KL": Market("MYR", 9, "MK", "MY|MYS|malaysia", "kuala lumpur|xkls"),
    "BK": Market("THB", 9.5, "TB", "TH|THA|thailand", "bangkok|xbkk"),
    "KS": Market("KRW", 6.5, "KS", "KR|KOR|korea", "krx|xkrx", "^KS11"),
    "TW": Market("TWD", 5.5, "TT", "TW|TWN|taiwan", "twse|xtai"),
    "SA": Market("BRL", 21, "BZ", "BR|BRA|brazil", "bovespa|bvmf", "^BVSP"),
    "MX": Market("MXN", 21, "MM", "MX|MEX|mexico", "mexicana|xmex"),
    "SN": Market("CLP", 20, "CI", "CL|CHL|chile", "santiago|xsgo"),
    "US": Market(
        "USD",
        21,
        "US UN UW UQ UR UA UP UF",
        "US|USA|united states",
        r"nyse\w*|nasdaq\w*|new york|xnys|xnas|arca|arcx|amex|bats|bzx",
        "^GSPC ^SPX ^DJI ^IXIC ^NDX ^RUT ^NYA ^VIX ^HUI ^XAU ^SP500TR",
    ),
}
BY_BLOOMBERG_CODE = {code: suffix for suffix, market in MARKETS.items() for code in market.bloomberg.split()}
BY_INDEX = {symbol: suffix for suffix, market in MARKETS.items() for symbol in market.indices.split()}
_NORDIC = {"DKK": "CO", "EUR": "HE", "NOK": "OL"}


@lru_cache(maxsize=1000)
def market_of_country(text: str) -> str:
    """The suffix of a country's market, from its name or code. Empty if the country is not known."""
    name = text.split("(")[0].strip()
    for suffix, market in MARKETS.items():
        if name and re.fullmatch(market.countries, name, re.I):
            return suffix
    return ""


@lru_cache(maxsize=1000)
def market_of_exchange(text: str, currency: str = "") -> str:
    """A market's suffix, from an exchange's name or code, or its country's. Empty if it is not known.

    A name such as "Nasdaq Omx Nordic" is that of several markets, among which the row's `currency` may choose.
    """
    named = []
    for suffix, market in MARKETS.items():
        spelt_out = market.countries.split("|")[-1] or market.exchanges
        if re.search(rf"\b({market.exchanges}|{spelt_out})\b", text, re.I):
            named.append(suffix)
    if not named:
        return BY_BLOOMBERG_CODE.get(text.upper()) or market_of_country(text)
    if named[0] == "ST" and currency in _NORDIC:
        return _NORDIC[currency]
    return named[0]


def market_of_currency(currency: str) -> str:
    """The suffix of the one main market in a currency, or `UNKNOWN`. The euro has several, so it names none."""
    main = [suffix for suffix, market in MARKETS.items() if market.currency == currency and market.countries]
    return main[0] if len(main) == 1 else UNKNOWN


def currency_of_market(suffix: str) -> str:
    """The currency that a ticker's suffix implies. Empty if the suffix is not of a known market."""
    return MARKETS[suffix].currency if suffix in MARKETS else ""


def market_for(suffix: str, currency: str) -> Market | None:
    """The market of that suffix, or failing that one that trades in the currency."""
    in_currency = (market for market in MARKETS.values() if market.currency == currency)
    return MARKETS.get(suffix) or next(in_currency, None)


@lru_cache(maxsize=1000)
def closing_hour(suffix: str, currency: str) -> float:
    """When a market closes, in UTC.

    A market that closes just before Sydney counts as closing with it, as does one that is not known.
    """
    market = market_for(suffix, currency)
    return max(market.closing_hour, SYDNEY_CLOSE) if market else SYDNEY_CLOSE
