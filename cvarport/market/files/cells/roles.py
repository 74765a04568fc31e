"""What a column holds, judged by its heading."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from cvarport.market.exchange_rates import pair_of
from cvarport.market.files.cells.units import UNIT_WORD, without_unit
from cvarport.market.tickers import normalise_ticker

# Each is in a real vendor's, broker's or fund's file, or is what people type. For any other, there is --headings.
_HEADINGS = {
    "date": "asofdate asatdate asof asat valuationdate reportdate positiondate holdingsdate date dates day datetime "
    "timestamp index tradedate tradingdate pricedate exdate effectivedate dtyyyymmdd datadate dlycaldt exchangedate "
    "time",
    "ticker": "ticker tickers symbol symbols asxcode code codes stockcode securitycode tickersymbol instrumentcode "
    "bloombergticker holdingticker securitysymbol symbolcusip tic ric stock stocks security instrument asx permno",
    "adjusted": "adjclose adjustedclose adjusted adjustedprice adjprice closeadj adjustedclosingprice "
    "adjustedcloseprice",
    "close": "close closeprice closingprice closing pxlast closelast priceclose last lastprice marketprice mktprice "
    "currentprice markprice shareprice unitprice price prices prc dlyprc prccd settle",
    "volume": "volume volumes vol pxvolume sharestraded tradedvolume totalvolume cvol dlyvol cshtrd",
    "split": "stocksplits",
    "dividend": "dividends dividend dividendamount divcash",
    "open": "open pxopen openprice",
    "high": "high pxhigh highprice",
    "low": "low pxlow lowprice",
    "other": "adjopen adjhigh adjlow adjvolume bid ask mid vwap change chg %change change% turnover marketcap trades "
    "shrout ret openinterest",
    "currency": "marketcurrency localcurrency tradingcurrency pricecurrency localccy currency ccy crncy currencycode "
    "curcdd currencyprimary",
    "multiplier": "multiplier mult contractmultiplier contractsize",
    "underlying": "underlying underlyingsymbol underlyingcode underlyingticker",
    "right": "putcall callput right optiontype",
    "strike": "strike strikeprice exerciseprice",
    "expiry": "expiry expirydate expiration expirationdate",
    "rate": "fxratetobase fxrate exchangerate",
    "name": "name company companyname securityname stockname holdingname investmentname issuername description "
    "securitydescription",
    "group": "group commodity sector gicssector gicssectorname sectorname industry gicsindustrygroup industrygroup "
    "gicsindustrygroupname gicsindustry gicsindustryname industryname subindustry gicssubindustry gicssubindustryname",
    "class": "assetclass assetcategory assettype securitytype instrumenttype investmenttype sectype type",
    "exchange": "exchange listingexchange listingexch primaryexchange primaryexch exch exchangecode exchcode "
    "exchangename stockexchange miccode venue market marketcode",
    "isin": "isin isincode isinnumber securityisin securityid identifier",
    "country": "countryoflisting country countrycode countryname location domicile",
    "exposure": "notionalvalue notional exposure",
    "account": "account accountnumber accountno accountname accountid acct clientaccountid portfolio portfolioname "
    "portfoliocode portfolioid fundticker fundcode hin",
    "acquired": "purchasedate acquisitiondate dateacquired opendate opendatetime buydate",
    "ratio": "ratio action splitratio split factor",
    "note": "note",
    "shares": "shares sharesheld units unitsheld quantity qty totalunits quantityheld sharesunits ofunits ofshares "
    "numberofshares noofshares numberofunits sharesowned portfoliounits sharespar sharesparvalue tradedatequantity "
    "tradedquantity settledquantity unitbalance nominal holding holdings position balance closingbalance availunits "
    "availableunits",
    "value": "marketvalue mktvalue mktval currentvalue value holdingvalue positionvalue totalvalue valuation "
    "basemarketvalue endingvalue closingvalue localmarketvalue marketvaluelocal localvalue dollars",
    "amount": "amount invested",
    "weight": "weight weights weight% %weight weighting weighting% portfolioweight portfolioweight% currentweight "
    "indexweight %ofportfolio portfolio% %portfolio %offund %ofnetassets %offundnetassets %ofnav %oftotal %ofholdings "
    "holding% allocation allocation% percent percentage % wgt wgt% targetweight",
    "expected_return": "expectedreturn expectedreturns expectedreturn% expectedannualreturn annualreturn return "
    "forecast mu",
}
# A heading's place in its list settles which of two columns with the same role is used.
_ROLES = {word: (role, rank) for role, words in _HEADINGS.items() for rank, word in enumerate(words.split())}
PRICE_FIELDS = ("adjusted", "close", "volume", "split", "dividend")
SERIES_FIELDS = (*PRICE_FIELDS, "open", "high", "low", "currency")
BAR_ROLES = (*PRICE_FIELDS, "open", "high", "low", "other")
_FILLER = re.compile(
    r"prices?|historical|history|data|daily|dly|asx|ax|au|1?d|eod|export|stock|share|\d{4,}|\d\d?", re.I
)
_MARKED_TICKER = re.compile(r"[A-Z0-9]+\.(AX|US)\b|ASX:\w+|\w+ A[UT] EQUITY", re.I)
_CODE = re.compile(r"(?i:(X?ASX:)?[A-Z0-9]{2,3}(\.[A-Z]{1,3})?)|[A-Z0-9]{4}")
_NOT_THE_WORD = re.compile(rf"\(.*?\)|\[.*?\]|(?<=.)(\bin )?{UNIT_WORD}\W*$|^(aud|usd) (?=value|market)|[^a-z0-9%]")
_ADJUSTED_LAST = re.compile(r"^\s*(close|price)\s*[(\[]adj(?:usted|\.)?[)\]]", re.I)
_QUALIFIED_FIELD = re.compile(r"(close|price|volume)\s*\(((un)?adj\w*\.?|['’]?000s?|thousands|millions|mn?)\)$", re.I)
_AUSTRALIAN = re.compile(r"A:(\w{3})X?|(\w+)(?:[-:]AU|[.:]XASX)")
_CLASSIFICATION = re.compile(r"(?!.*(code|id$|weight|%))(gics|icb|trbc|bics|sector|industry)\w*")
# Brokers mark a stock that is ex or cum a dividend, rights or a bonus.
_STATUS = re.compile(r"(?<=\w{3}) (X[BCDEIR]|C[BDER])$")
_DATA_TYPE = re.compile(r"(\S+)\(([A-Z]{1,4})(?:#\w)?\)(?:~\S+)?")
_DATA_TYPES = {"P": "close", "UP": "close", "RI": "adjusted", "VO": "other"}
_LONGEST_JOINED_HEADING = 200


def heading_word(heading: str) -> str:
    """A heading as the lists of roles spell it: ``Unit Price ($)`` is ``unitprice``."""
    return _NOT_THE_WORD.sub("", heading.lower()[:100])


@lru_cache(maxsize=100_000)
def ranked_role(heading: str) -> tuple[str | None, int]:
    """The role, and the heading's rank among those of that role: the lower, the more certain."""
    word = heading_word(_ADJUSTED_LAST.sub(r"adj \1", heading[:100]))
    is_group = len(word) > 3 and len(heading.split()) < 5 and _CLASSIFICATION.fullmatch(word) and word not in _ROLES
    if is_group:
        return "group", len(_ROLES)
    return _ROLES.get(word, (None, 0))


def looks_like_code(cell: str) -> bool:
    """Whether a word could be a stock, as RIC, DAY, VOL and LOW could."""
    return bool(_CODE.fullmatch(cell.strip()))


def are_fields(headings: Sequence[str]) -> bool:
    """Whether headings over numbers name fields. Words that could be stocks do so only if their neighbours agree."""
    fields = [heading for heading in headings if role_of(heading) in BAR_ROLES]
    codes = [heading for heading in headings if looks_like_code(heading) and role_of(heading) not in BAR_ROLES]
    if not all(map(looks_like_code, fields)):
        return True
    return bool(fields) and (not codes or len(set(fields)) > max(3, len(codes)))


@lru_cache(maxsize=100_000)
def role_of(heading: str) -> str | None:
    """What a column with this heading holds, such as ``close`` or ``ticker``. None if the heading is unknown."""
    return ranked_role(heading)[0]


def columns_by_role(headings: list[str]) -> dict[str, int]:
    """The best column for each role."""
    columns: dict[str, int] = {}
    for column in sorted(range(len(headings)), key=lambda column: ranked_role(headings[column])[1]):
        role = role_of(headings[column])
        if role:
            columns.setdefault(role, column)
    return columns


def split_heading(heading: str) -> tuple[str, str] | None:
    """The ticker and role in a heading such as ``AAPL.Adjusted`` or ``Adj Close_BHP``."""
    if len(heading) > _LONGEST_JOINED_HEADING:
        return None
    typed = _DATA_TYPE.fullmatch(heading.strip())
    if typed and (":" in typed[1] or typed[2] in _DATA_TYPES):
        return typed[1], _DATA_TYPES.get(typed[2], "other")
    heading = without_unit(heading).strip()
    # Brackets may hold a ticker, a field or both, but "(adjusted)" and "(000s)" belong to the field before them.
    if not _QUALIFIED_FIELD.search(heading):
        heading = heading.strip("()")
    cuts = [(heading[: cut.start()], heading[cut.end() :]) for cut in re.finditer(r"[._ ,-]+", heading)]
    # The longest field is tried first, so that "Adj Close" is not read as a stock called Adj.
    splits = []
    ticker_last = [(right, left) for left, right in reversed(cuts)]
    for ticker, field in cuts + ticker_last:
        role = role_of(field)
        if ticker and role in BAR_ROLES:
            splits.append((ticker.strip("'()"), role))
    return min(splits, key=lambda split: _doubts_about(split[0]), default=None)


def _doubts_about(ticker: str) -> int:
    """From 0 to 2, how unlike a stock a word is.

    In Close_VOL both words are fields, and the one in capitals is the stock.
    """
    if role_of(ticker) not in BAR_ROLES:
        return 0
    return [looks_like_code(ticker), ticker.isupper()].count(False)


def is_datastream_volume(heading: str) -> bool:
    """Whether the heading is like ``A:BHPX(VO)``, whose volumes are in thousands."""
    typed = _DATA_TYPE.fullmatch(heading.strip())
    return typed is not None and typed[2] == "VO"


@lru_cache(maxsize=10_000)
def ticker_in(cell: str) -> str:
    """A cell's ticker, without the apostrophe that our own files put before text that looks like a formula."""
    ticker = normalise_ticker(_STATUS.sub("", unicodedata.normalize("NFKC", text_in(cell))))
    australian = _AUSTRALIAN.fullmatch(ticker)
    if australian:
        return australian[1] or australian[2]
    return ticker


def text_in(cell: str) -> str:
    """A cell's text, singly spaced, without the apostrophe that guards one that looks like a formula."""
    text = " ".join(unicodedata.normalize("NFC", cell).split())
    return text[1:] if text.startswith(("'=", "'+", "'@", "''", "'-")) else text


def ticker_of_sheet(name: str, titles: list[str]) -> str:
    """The stock of a one-stock table, from a title above it or else from the name of its file or worksheet."""
    for text in [*titles, name]:
        marked = _MARKED_TICKER.search(text.replace("_", " "))
        if marked:
            return normalise_ticker(marked[0])
    parts = [part for part in re.split(r"[_ (),-]+", name) if part]
    words = [part for part in parts if not _FILLER.fullmatch(part)]
    if not words and "ASX" in parts:
        words = ["ASX"]
    if pair_of("".join(words).upper()):
        return "".join(words).upper()
    capitals = [word for word in words if word.isupper()]
    for candidates in (words, capitals):
        if len(candidates) == 1:
            return normalise_ticker(candidates[0])
    return normalise_ticker(name)
