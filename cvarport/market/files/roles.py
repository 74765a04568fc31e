"""What a column holds, judged by its heading."""

import re

from cvarport.market.tickers import normalise_ticker

_HEADINGS = {
    "date": "date dates day datetime timestamp index tradedate tradingdate pricedate asofdate exdate effectivedate "
    "dtyyyymmdd time",
    "ticker": "ticker tickers symbol symbols code codes asxcode stockcode securitycode tickersymbol ric stock stocks "
    "security instrument asx",
    "adjusted": "adjclose adjustedclose adjusted adjustedprice adjprice closeadj adjustedclosingprice closeadjusted "
    "adjustedcloseprice",
    "close": "close closeprice closingprice closing pxlast closelast last lastprice price prices",
    "volume": "volume volumes vol pxvolume sharestraded tradedvolume",
    "split": "stocksplits",
    "other": "open high low pxopen pxhigh pxlow dividends adjopen adjhigh adjlow adjvolume",
    "name": "name company companyname securityname description",
    "group": "group commodity sector industry gicsindustrygroup",
    "ratio": "ratio action splitratio split factor",
    "note": "note",
    "shares": "shares sharesheld units unitsheld quantity qty totalunits holding holdings position balance "
    "numberofshares availunits availableunits availablequantity",
    "expected_return": "expectedreturn expectedreturns expectedreturn% expectedannualreturn annualreturn return "
    "forecast mu",
}
# A heading's place in its list settles which of two columns with the same role is used.
_ROLES = {word: (role, rank) for role, words in _HEADINGS.items() for rank, word in enumerate(words.split())}
PRICE_FIELDS = ("adjusted", "close", "volume", "split")
_FILLER = re.compile(r"prices?|historical|history|data|daily|asx|ax|au|d|eod|export|stock|share|\d{4,}|\d\d?", re.I)
_MARKED_TICKER = re.compile(r"[A-Z0-9]+\.(AX|US)\b|ASX:\w+|\w+ A[UT] EQUITY", re.I)


def _lookup(heading: str) -> tuple[str | None, int]:
    word = re.sub(r"\(.*?\)|\[.*?\]|\b(aud|usd)\b|[^a-z0-9%]", "", heading.lower())
    return _ROLES.get(word, (None, 0))


def role_of(heading: str) -> str | None:
    return _lookup(heading)[0]


def columns_by_role(headings: list[str]) -> dict[str, int]:
    """The best column for each role."""
    found: dict[str, int] = {}
    for column in sorted(range(len(headings)), key=lambda column: _lookup(headings[column])[1]):
        if role := role_of(headings[column]):
            found.setdefault(role, column)
    return found


def split_heading(heading: str) -> tuple[str, str] | None:
    """The ticker and role in a heading such as ``AAPL.Adjusted`` or ``Adj Close_BHP``."""
    heading = heading.strip().strip("()")
    cuts = [(heading[: cut.start()], heading[cut.end() :]) for cut in re.finditer(r"[._ ,-]+", heading)]
    # The longest field is tried first, so that "Adj Close" is not read as a stock called Adj.
    for ticker, field in [*cuts, *((right, left) for left, right in reversed(cuts))]:
        if ticker and (role := role_of(field)) in (*PRICE_FIELDS, "other"):
            return ticker.strip("'"), role
    return None


def ticker_in(cell: str) -> str:
    """A cell's ticker, without the apostrophe that our own files put before text that looks like a formula."""
    return normalise_ticker(text_in(cell))


def text_in(cell: str) -> str:
    return re.sub(r"^'(?=[=+@'-])", "", " ".join(cell.split()))


def ticker_of_sheet(name: str, titles: list[str]) -> str:
    """The stock of a one-stock table, from a title above it or else from the name of its file or worksheet."""
    for text in [*titles, name]:
        if marked := _MARKED_TICKER.search(text.replace("_", " ")):
            return normalise_ticker(marked[0])
    parts = [part for part in re.split(r"[_ ()-]+", name) if part]
    words = [part for part in parts if not _FILLER.fullmatch(part)]
    capitals = [word for word in words if word.isupper()]
    return normalise_ticker(next((found[0] for found in (words, capitals) if len(found) == 1), name))
