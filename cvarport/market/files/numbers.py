"""Numbers as spreadsheets and vendors write them."""

import math
import re
from collections.abc import Iterable

from cvarport.market.files.units import split_unit

_ERROR = re.compile(
    r"#(n/a|div/0|value|ref|name|num|null|spill|calc|error|field|busy|getting_data)\b.*|\$\$er.*|err:\d+", re.I
)
_BLANK = re.compile(rf"|\$?\s*-+|–|—|\.|@?n/?a|n\.a\.|nan|null|none|<na>|{_ERROR.pattern}", re.I)
_SPACING = re.compile(r"[\s'’]")
_MULTIPLES = {"k": 1e3, "m": 1e6, "b": 1e9}
_SHAPES = {
    ".": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?"),
    ",": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?"),
}


def read_number(cell: str, decimal: str = ".") -> float | None:
    """The cell's number, whatever its unit; NaN if it is blank or says that it is missing; None if it is neither."""
    if decimal == "." and "_" not in cell:
        try:
            value = float(cell)
            return None if _is_absurd(value) else value
        except ValueError:
            pass
    if _BLANK.fullmatch(cell.strip()):
        return math.nan
    text = split_unit(_SPACING.sub("", cell))[0].lower()
    multiple = _MULTIPLES.get(text[-1:], 1.0)
    text = text[:-1] if multiple > 1 else text
    if not _SHAPES[decimal].fullmatch(text):
        return None
    value = float(text.replace("," if decimal == "." else ".", "").replace(",", ".")) * multiple
    return None if _is_absurd(value) else value


def _is_absurd(value: float) -> bool:
    """No price or holding is of this size, and sums and ratios of such numbers overflow."""
    return abs(value) > 1e50 or 0 < abs(value) < 1e-50


def is_error(cell: str) -> bool:
    """Whether a spreadsheet or a vendor's add-in has put an error where the value should be."""
    return bool(_ERROR.fullmatch(cell.strip()))


def is_number(cell: str) -> bool:
    return any((value := read_number(cell, mark)) is not None and not math.isnan(value) for mark in ".,")


def is_text(cell: str) -> bool:
    return read_number(cell, ".") is None and read_number(cell, ",") is None


def decimal_mark(cells: Iterable[str], separator: str | None) -> str | None:
    """The mark that more cells need. None if ``1,234`` could be either, as it can between semicolons."""
    votes, doubtful = 0, False
    for cell in cells:
        if "," in cell or "." in cell:
            point, comma = read_number(cell, "."), read_number(cell, ",")
            votes += (comma is None) - (point is None)
            doubtful |= "," in cell and point is not None and comma is not None
    if votes == 0 and doubtful and separator not in (",", None):
        return None
    return "," if votes < 0 else "."
