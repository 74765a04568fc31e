"""Numbers as spreadsheets and vendors write them."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from cvarport.market.files.cells.units import split_unit

# No price or holding is beyond these sizes, and sums and ratios of such numbers overflow.
LARGEST = 1e50
SMALLEST = 1e-50
# The most that rounding to whole cents moves a price.
HALF_CENT = 0.005
_ERROR = re.compile(
    r"#(n/a|div/0|value|ref|name|num|null|spill|calc|error|field|busy|getting_data)\b.*|\$\$er.*|err:\d+", re.I
)
_BLANK = re.compile(rf"|\$?\s*-+|–|—|\.|@?n/?a|n\.a\.|nan|null|none|<na>|{_ERROR.pattern}", re.I)
_NEGATIVE = re.compile(r"\((.+)\)|[−–](.+)|(.*\d) ?(?:-|DR)")
_SPACING = re.compile(r"[\s'’]")
_MULTIPLES = {"k": 1e3, "m": 1e6, "b": 1e9}
_SHAPES = {
    ".": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?"),
    ",": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?"),
}


def read_number(cell: str, decimal: str = ".") -> float | None:
    """The cell's number, whatever its unit; NaN if it is blank or says that it is missing; None if it is neither."""
    if not cell:
        return math.nan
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
    if multiple > 1:
        text = text[:-1]
    if not _SHAPES[decimal].fullmatch(text):
        return None
    thousands_mark = "," if decimal == "." else "."
    value = float(text.replace(thousands_mark, "").replace(",", ".")) * multiple
    return None if _is_absurd(value) else value


def read_signed(text: str, decimal: str) -> float:
    """The cell's number, or NaN. Accountants put a negative one in brackets, or a sign or DR after it."""
    negative = _NEGATIVE.fullmatch(text)
    plain = "-" + "".join(negative.groups("")) if negative else text.removesuffix("CR")
    number = read_number(plain, decimal)
    return math.nan if number is None else number


def _is_absurd(value: float) -> bool:
    return abs(value) > LARGEST or 0 < abs(value) < SMALLEST


def is_error(cell: str) -> bool:
    """Whether a spreadsheet or a vendor's add-in has put an error where the value should be."""
    return bool(_ERROR.fullmatch(cell.strip()))


@lru_cache(maxsize=10_000)
def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark. A blank is neither a number nor text."""
    values = (read_number(cell, mark) for mark in ".,")
    return any(value is not None and not math.isnan(value) for value in values)


@lru_cache(maxsize=10_000)
def is_text(cell: str) -> bool:
    """Whether the cell is neither a number nor blank, under either decimal mark."""
    return read_number(cell, ".") is None and read_number(cell, ",") is None


def decimal_mark(cells: Iterable[str], separator: str | None) -> str | None:
    """The mark that more cells need. None if ``1,234`` could be either, as it can between semicolons."""
    votes = 0
    doubtful = False
    for cell, count in Counter(cells).items():
        if "," in cell or "." in cell:
            point = read_number(cell, ".")
            comma = read_number(cell, ",")
            if point is not None and comma is None:
                votes += count
            elif point is None and comma is not None:
                votes -= count
            elif point is not None and "," in cell:
                doubtful = True
    if votes == 0 and doubtful and separator not in (",", None):
        return None
    return "," if votes < 0 else "."
