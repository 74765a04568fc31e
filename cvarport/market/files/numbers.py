"""Numbers as spreadsheets and vendors write them."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cvarport.market.files.cells import Cells
from cvarport.market.files.units import split_unit
from cvarport.numerics.arrays import Floats, Ints, Mask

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
# Any number of this many digits fits in 64 bits.
_MOST_DIGITS = 19
_TENS = 10 ** np.arange(_MOST_DIGITS + 1, dtype=np.uint64)
_FIVES = 5 ** np.arange(_MOST_DIGITS + 1, dtype=np.uint64)
_LARGEST_EXACT = 2**53


def plain_numbers(cells: Cells, decimal: str = ".") -> tuple[Floats, Mask]:
    """The numbers that are only digits and a decimal mark, and the cells that are left for `read_number`."""
    values = np.full(cells.sizes.size, np.nan)
    worded = np.zeros(cells.sizes.size, bool)
    if (filled := (cells.sizes.ravel() > 0).nonzero()[0]).size:
        values[filled] = numbers = _plain_or_nan(
            cells.text, cells.starts.take(filled), cells.sizes.take(filled), decimal
        )
        worded[filled] = np.isnan(numbers)
    return values.reshape(cells.sizes.shape), worded.reshape(cells.sizes.shape)


def _plain_or_nan(text: NDArray[np.uint8], starts: Ints, sizes: Ints, decimal: str) -> Floats:
    width = min(int(sizes.max()), _MOST_DIGITS + 1)
    # A row for each place, counted from the right.
    places = np.arange(width, dtype=np.uint8)[:, None]
    characters = np.empty((width, len(sizes)), np.uint8)
    positions = starts + sizes
    for row in characters:
        positions -= 1
        text.take(positions, out=row, mode="clip")
    characters *= places < np.minimum(sizes, width).astype(np.uint8)
    digits = characters - np.uint8(ord("0"))
    is_digit = digits < 10
    is_mark = characters == ord(decimal)
    digit_count = is_digit.sum(axis=0, dtype=np.uint8)
    mark_count = is_mark.sum(axis=0, dtype=np.uint8)
    plain = (digit_count > 0) & (digit_count <= _MOST_DIGITS) & (mark_count <= 1) & (digit_count + mark_count == sizes)
    digits *= is_digit
    decimals = (is_mark * places).sum(axis=0, dtype=np.uint8)
    # The digits before the mark move down into its place.
    moved = digits * ((places > decimals) & (mark_count > 0))
    digits -= moved
    digits[:-1] += moved[1:]
    whole = np.einsum("p,pc->c", _TENS[:width], digits)
    return np.where(plain, _shifted(whole, decimals * plain), np.nan)


def _shifted(whole: NDArray[np.uint64], decimals: NDArray[np.uint8]) -> Floats:
    """``whole / 10**decimals``, rounded just as `float` rounds it. NaN for the rare one whose rounding is in doubt."""
    values: Floats = whole / _TENS.astype(float).take(decimals)
    if (long := (whole > _LARGEST_EXACT).nonzero()[0]).size:
        # Dividing by the twos is exact. The fives leave a fraction whose own rounding matters only if it makes a tie.
        fives = _FIVES.take(decimals[long])
        quotient, remainder = np.divmod(whole[long], fives)
        fraction = remainder / fives
        total = quotient + fraction
        is_tie = 2 * np.abs(total - quotient - fraction) == np.spacing(quotient.astype(float))
        values[long] = np.where(
            is_tie | (quotient >= _LARGEST_EXACT), np.nan, total / (1 << decimals[long].astype(int))
        )
    return values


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


@lru_cache(maxsize=10_000)
def is_number(cell: str) -> bool:
    return any((value := read_number(cell, mark)) is not None and not math.isnan(value) for mark in ".,")


@lru_cache(maxsize=10_000)
def is_text(cell: str) -> bool:
    return read_number(cell, ".") is None and read_number(cell, ",") is None


def decimal_mark(cells: Iterable[str], separator: str | None) -> str | None:
    """The mark that more cells need. None if ``1,234`` could be either, as it can between semicolons."""
    votes = 0
    doubtful = False
    for cell, count in Counter(cells).items():
        if "," in cell or "." in cell:
            point = read_number(cell, ".")
            comma = read_number(cell, ",")
            votes += count * ((comma is None) - (point is None))
            doubtful |= "," in cell and point is not None and comma is not None
    if votes == 0 and doubtful and separator not in (",", None):
        return None
    return "," if votes < 0 else "."
