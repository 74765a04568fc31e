"""The market that each stock of a table is listed on, from all that its row says."""

import re

from cvarport.market.currencies import HOME
from cvarport.market.exchanges import ASX, UNKNOWN, market_of_country, market_of_currency, market_of_exchange
from cvarport.market.files.cells.units import unit_named
from cvarport.market.files.lists.records import Record
from cvarport.market.tickers import suffix_of

_ISIN = re.compile(r"([A-Z]{2})[A-Z0-9]{9}\d")
_MARKED_ASX = re.compile(r"^X?ASX ?:|[.:-](AX|AU|X?ASX)$| A[UT]\b", re.I)
_NO_PLACE = re.compile(r"[\W\d]*|n/?a|smart|(listed )?(equit|share|stock|securit)\w*|chess|issuer.*", re.I)


def currency_of(record: Record) -> str:
    """The code of the currency in a row's own column. Empty if it names none."""
    unit = unit_named(record["currency"])
    if unit is not None:
        return unit.currency
    return record["currency"] if re.fullmatch("[A-Z]{3}", record["currency"]) else ""


def markets_of(stocks: list[Record]) -> list[str]:
    """Each stock's market, as its suffix, or nothing if its row does not say.

    An ISIN or a country is the company's, and it may be listed elsewhere, so the exchange and the currency come first.
    One currency on every row may be only that of the accounts, so it comes last.
    """
    currencies_differ = len(set(map(currency_of, stocks)) - {""}) > 1
    exchanges = [market_of_exchange(record["exchange"], currency_of(record)) for record in stocks]
    countries = [market_of_country(record["country"]) for record in stocks]
    names_asx = ASX in exchanges
    names_australia = ASX in countries
    markets = []
    for record, exchange, country in zip(stocks, exchanges, countries, strict=True):
        currency = currency_of(record)
        by_currency = market_of_currency(currency) if currency else ""
        by_varying_currency = by_currency if currencies_differ else ""
        by_isin = _market_of_isin(record["isin"], currency)
        strange_exchange = "" if _NO_PLACE.fullmatch(record["exchange"]) else UNKNOWN
        by_ticker = ASX if _MARKED_ASX.search(record["label"]) else suffix_of(record["ticker"])
        # Where other rows name the ASX or Australia, a place that is not recognised is somewhere else.
        by_exchange, by_country = exchange, country
        if not exchange and names_asx:
            by_exchange = strange_exchange
        if not country and names_australia and not _NO_PLACE.fullmatch(record["country"]):
            by_country = UNKNOWN
        # The first that says anything decides.
        evidence = [
            by_ticker,
            by_exchange,
            by_varying_currency,
            by_isin,
            by_country,
            by_currency or strange_exchange,
        ]
        markets.append(next(filter(None, evidence), ""))
    return markets


def _market_of_isin(text: str, currency: str) -> str:
    isin = _ISIN.fullmatch(text)
    if not isin:
        return ""
    # Companies of New Zealand and Papua New Guinea keep their own ISINs on the ASX.
    if isin[1] in ("NZ", "PG") and currency == HOME:
        return ASX
    return market_of_country(isin[1]) or UNKNOWN
