"""The money that a heading, a title or a cell says it is in."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

CURRENCY_CODES = "AUD USD NZD CAD GBP EUR JPY HKD SGD CHF CNY ZAR SEK NOK DKK INR KRW IDR MYR BRL"


class Unit(NamedTuple):
    """`per_main` of this unit make one dollar, pound or euro. ``cents`` and ``$`` leave the currency open."""

    currency: str = ""
    per_main: int = 1


_PENCE = Unit("GBP", 100)
# Only its case tells GBp from GBP.
_CASED = {"GBp": _PENCE, "ZAc": Unit("ZAR", 100), "AUd": Unit("AUD", 100), "USd": Unit("USD", 100)}
_WORDS = {
    **{code.lower(): Unit(code) for code in CURRENCY_CODES.split()},
    **dict.fromkeys(["$", "dollars"], Unit()),
    **dict.fromkeys(["c", "¢", "cent", "cents", "cps"], Unit(per_main=100)),
    **dict.fromkeys(["p", "pence", "gbx"], _PENCE),
    **dict.fromkeys(["a$", "au$", "$a", "$aud", "australian dollars", "australian dollar"], Unit("AUD")),
    **dict.fromkeys(["us$", "u$", "$us", "$usd", "us dollars", "us dollar"], Unit("USD")),
    **dict.fromkeys(["nz$", "$nz", "nz dollars", "new zealand dollars"], Unit("NZD")),
    **dict.fromkeys(["c$", "ca$", "canadian dollars"], Unit("CAD")),
    **dict.fromkeys(["£", "pounds", "sterling"], Unit("GBP")),
    **dict.fromkeys(["€", "euro", "euros"], Unit("EUR")),
    "hk$": Unit("HKD"),
    "auc": Unit("AUD", 100),
    "usc": Unit("USD", 100),
    "usx": Unit("USD", 100),
    "us cents": Unit("USD", 100),
    "zac": Unit("ZAR", 100),
}
UNIT_WORD = rf"(?<![a-z0-9&])(?:{'|'.join(map(re.escape, sorted(_WORDS, key=len, reverse=True)))})(?![a-z0-9&])"
_IN_TITLE = re.compile(
    rf"(?:\b(?:in|currency|ccy|units?|prices?|close)\b[\s:=-]*({UNIT_WORD})|[(\[]({UNIT_WORD})[)\]])", re.I
)
_IN_BRACKETS = re.compile(rf"\s*[(\[](in )?{UNIT_WORD}( {UNIT_WORD})?[)\]]", re.I)
_MULTIPLES = {r"\b000s?\b|thousands|\$k\b": 1e3, r"millions|\$ ?m\b|\bmn?\)": 1e6}
_ON_NUMBER = re.compile(r"[-+(]?([^\d\s.,(+-]*)[\d\s.,+-]+([a-z¢€$£]*)\)?", re.I)


@lru_cache(maxsize=1000)
def unit_named(text: str) -> Unit | None:
    """The unit, if the text is nothing else."""
    return _CASED.get(text.strip()) or _WORDS.get(text.strip().lower())


def combined(units: Iterable[Unit | None]) -> Unit | None:
    """One unit from several hints. ``AUD`` and ``cents`` together are Australian cents. The first currency wins."""
    stated = [unit for unit in units if unit is not None]
    if not stated:
        return None
    currency = next((unit.currency for unit in stated if unit.currency), "")
    return Unit(currency, max(unit.per_main for unit in stated))


@lru_cache(maxsize=1000)
def unit_in_heading(heading: str) -> Unit | None:
    """The unit that a heading such as ``Price (AUD cents)`` names, if any."""
    return combined(map(unit_named, re.findall(UNIT_WORD, heading, re.I)))


def multiple_in(heading: str) -> float:
    """What a column's figures must be multiplied by: 1,000 for ``Value ($'000)``."""
    return next((size for words, size in _MULTIPLES.items() if re.search(words, heading, re.I)), 1.0)


def without_unit(heading: str) -> str:
    """A heading without its unit in brackets: ``BHP (cents)`` is ``BHP``."""
    return _IN_BRACKETS.sub("", heading)


def unit_in_title(title: str) -> Unit | None:
    """The unit of prices that a title names, if any.

    Only a phrase such as ``Prices in pence`` counts, as EUR is also a stock and (c) a copyright mark.
    """
    words: list[str] = []
    for clause in re.split(r"[;,]|\. ", title):
        if re.search(r"price|clos", clause, re.I) or not re.search(r"dividend|cap|turnover|earnings", clause, re.I):
            words += [after or inside for after, inside in _IN_TITLE.findall(clause)]
    words = [word for word in words if word not in ("C", "P")]
    if re.search(r"price|clos", title, re.I):
        return combined(map(unit_named, words))
    return combined(unit_named(word) for word in words if len(word) > 1)


def split_unit(cell: str) -> tuple[str, Unit | None]:
    """A cell such as ``US$1.20`` or ``45.5c`` without its unit, and the unit."""
    parts = _ON_NUMBER.fullmatch(cell.strip()) if cell.strip("0123456789.,") else None
    if not parts:
        return cell, None
    before, after = parts.groups()
    # C29 and EUR1 are codes, but 29c is a price.
    is_code = before.isalpha() and before.upper() != "AUD" and "." not in cell
    words = [after] if is_code else [before, after]
    units = {word: unit_named(word) for word in words if unit_named(word)}
    for word in units:
        cell = cell.replace(word, "", 1)
    return cell, combined(units.values())
