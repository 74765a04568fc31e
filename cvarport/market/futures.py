"""Futures contracts: the series that each follows, and its dollars a point."""

import re
from collections.abc import Container
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from cvarport.market.tickers import ASX_INDICES, normalise_ticker
from cvarport.settings import named_values, read_words

# The ASX's index futures are all of this size, but for the Mini SPI 200.
DOLLARS_A_POINT = 25.0
MINI_DOLLARS_A_POINT = 5.0
SPI_UNDERLYINGS = ("XJO", "^AXJO", "AXJO", ".AXJO", "AS51")
# The ASX's code is AP, Bloomberg's XP and Refinitiv's YAP; each takes a month letter and a year.
_SPI_CODE = re.compile(r"(?:Y?AP|XP)[FGHJKMNQUVXZ]\d{1,4}(?: INDEX)?|YAPC\d|XP\d INDEX")
_SPI_NAME = re.compile(r"\bspi(\b|200)", re.I)
_OPTION_WORD = re.compile(r"\b(opt|options?|puts?|calls?|[CP]\d*)\b|\d[CP]\b", re.I)


class Contract(NamedTuple):
    underlying: str
    multiplier: float = DOLLARS_A_POINT


def _read_contracts(value: Any) -> dict[str, Contract]:
    """``CODE=SERIES:DOLLARS`` words, or a table from codes to that or to pairs. A series may have an equals sign."""
    if not hasattr(value, "items"):
        value = dict(word.partition("=")[::2] for word in read_words(value))
    contracts = {}
    for code, terms in named_values(value, normalise_ticker).items():
        series, size = terms if isinstance(terms, list | tuple) else str(terms).rpartition(":")[::2]
        if not (code and series and re.fullmatch(r"\d*\.?\d+", str(size)) and float(size) > 0):
            raise ValueError("write CODE=SERIES:DOLLARS, with the dollars a point, such as APH2=XJO:25")
        contracts[normalise_ticker(code)] = Contract(normalise_ticker(series), float(size))
    return contracts


Contracts = Annotated[dict[str, tuple[str, float]], BeforeValidator(_read_contracts)]


def is_spi_code(ticker: str) -> bool:
    return bool(_SPI_CODE.fullmatch(ticker))


def is_index(ticker: str) -> bool:
    """An index cannot be bought, so a position in one is in its future."""
    return ticker in (*ASX_INDICES, *SPI_UNDERLYINGS, "SIM-INDEX") or ticker.startswith("^")


def spi_contract(ticker: str, name: str, priced: Container[str]) -> Contract | None:
    """If the code or the name is that of an SPI 200 future. The index is under whichever name the prices have."""
    if not (is_spi_code(ticker) or _SPI_NAME.search(name)) or _OPTION_WORD.search(name):
        return None
    underlying = next((one for one in SPI_UNDERLYINGS if one in priced), SPI_UNDERLYINGS[0])
    return Contract(underlying, MINI_DOLLARS_A_POINT if "mini" in name.lower() else DOLLARS_A_POINT)
