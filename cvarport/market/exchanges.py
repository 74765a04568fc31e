"""The world's stock markets, by each name that a file may give them. A market is known by Yahoo's suffix for it."""

import re
from functools import lru_cache
from typing import NamedTuple

from cvarport.market.currencies import main_unit

ASX = "AX"
# The suffix of a stock that is listed abroad, where nothing says which market it is.
UNKNOWN = "XX"


class Market(NamedTuple):
    """One exchange, or a country's.

    Attributes
    ----------
    quoted_in : its prices' unit, which may be a hundredth.
    closing_hour : about when it closes, in UTC. One that closes just before Sydney counts as closing with it.
    countries, exchanges : patterns. `countries` begin with the code that starts an ISIN.
    """

    quoted_in: str
    closing_hour: float
    bloomberg: str
    countries: str
    exchanges: str

    @property
    def currency(self) -> str:
        return main_unit(self.quoted_in)[0]


# A name such as "Nasdaq Stockholm" or "Cboe Australia" belongs to the first that fits, so the US comes last.
MARKETS = {
    ASX: Market("AUD", 6, "AU AT AH", "AU|AUS|australian?", r"x?asx\w*|chi-?x(au)?$|chia|cxa|cboe$|sydney|domestic|ax"),
    "NZ": Market("NZD", 6, "NZ", "NZ|NZL|new zealand", "nzx|nzse|xnze"),
    "L": Market("GBp", 16.5, "LN", "GB|GBR|UK|united kingdom", r"lse\w*|x?lon|london|aim"),
    "V": Market("CAD", 21, "CV", "", "tsx-?v|xtsx|cve|venture"),
    "TO": Market("CAD", 21, "CN CT", "CA|CAN|canada", "tsx|xtse|toronto"),
    "HK": Market("HKD", 8, "HK", "HK|HKG|hong kong", "hkex|sehk|hkse|xhkg"),
    "T": Market("JPY", 6.5, "JP JT", "JP|JPN|japan", "tokyo|tsej|xtks|jpx"),
    "SI": Market("SGD", 9, "SP", "SG|SGP|singapore", "sgx|xses"),
    "JO": Market("ZAc", 15, "SJ", "ZA|ZAF|south africa", "x?jse|johannesburg"),
    "DE": Market("EUR", 16.5, "GR GY", "DE|DEU|germany", "xetra?|ibis|fwb|frankfurt"),
    "PA": Market("EUR", 16.5, "FP", "FR|FRA|france", "paris|xpar|sbf|epa"),
    "AS": Market("EUR", 16.5, "NA", "NL|NLD|netherlands", "amsterdam|xams|aeb"),
    "MI": Market("EUR", 16.5, "IM", "IT|ITA|italy", "milan|italiana|xmil"),
    "MC": Market("EUR", 16.5, "SM SQ", "ES|ESP|spain", "madrid|xmad"),
    "HE": Market("EUR", 16.5, "FH", "FI|FIN|finland", "helsinki|xhel"),
    "SW": Market("CHF", 16.5, "SW SE", "CH|CHE|switzerland", "six|swiss|xswx"),
    "ST": Market("SEK", 16.5, "SS", "SE|SWE|sweden", "stockholm|nordic|xsto"),
    "OL": Market("NOK", 15.5, "NO", "NO|NOR|norway", "oslo|xosl"),
    "CO": Market("DKK", 16, "DC", "DK|DNK|denmark", "copenhagen|xcse"),
    "KS": Market("KRW", 6.5, "KS", "KR|KOR|korea", "krx|xkrx"),
    "TW": Market("TWD", 6, "TT", "TW|TWN|taiwan", "twse|xtai"),
    "SA": Market("BRL", 21, "BZ", "BR|BRA|brazil", "bovespa|bvmf"),
    "US": Market(
        "USD",
        21,
        "US UN UW UQ UR UA UP UF",
        "US|USA|united states",
        r"nyse\w*|nasdaq\w*|new york|xnys|xnas|arca|arcx|amex|bats|bzx",
    ),
}
BY_BLOOMBERG_CODE = {code: suffix for suffix, market in MARKETS.items() for code in market.bloomberg.split()}


@lru_cache(maxsize=1000)
def market_of_country(text: str) -> str:
    """Empty if the country is not known."""
    name = text.split("(")[0].strip()
    return next((suffix for suffix, one in MARKETS.items() if name and re.fullmatch(one.countries, name, re.I)), "")


@lru_cache(maxsize=1000)
def market_of_exchange(text: str) -> str:
    """From an exchange's name or code, or its country's. Empty if it is not known."""
    for suffix, market in MARKETS.items():
        spelt_out = market.countries.split("|")[-1] or market.exchanges
        if re.search(rf"\b({market.exchanges}|{spelt_out})\b", text, re.I):
            return suffix
    return BY_BLOOMBERG_CODE.get(text.upper()) or market_of_country(text)


def market_of_currency(currency: str) -> str:
    """The euro has several markets, so it names none."""
    main = [suffix for suffix, market in MARKETS.items() if market.currency == currency and market.countries]
    return main[0] if len(main) == 1 else UNKNOWN


def currency_of_market(suffix: str) -> str:
    return MARKETS[suffix].currency if suffix in MARKETS else ""


def closing_hour(suffix: str, currency: str) -> float:
    """Of the stock's market, or failing that of one that trades in its currency."""
    in_currency = (market for market in MARKETS.values() if market.currency == currency)
    return (MARKETS.get(suffix) or next(in_currency, MARKETS[ASX])).closing_hour
