"""Numbers as spreadsheets and vendors write them."""

import math
import re
from collections.abc import Iterable

_BLANK = re.compile(r"|-+|–|—|\.|n/?a|n\.a\.|nan|null|none|#n/a.*|<na>", re.I)
_DECORATION = re.compile(r"^(au?\$|us\$|aud|\$)|aud$|[\s'’]", re.I)
_MULTIPLES = {"k": 1e3, "m": 1e6, "b": 1e9}
_SHAPES = {
    ".": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?"),
    ",": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?"),
}


def read_number(cell: str, decimal: str = ".") -> float | None:
    """The cell's value; NaN if it is blank or says that it is missing; None if it is anything else."""
    if decimal == "." and "_" not in cell:
        try:
            value = float(cell)
            return None if math.isinf(value) else value
        except ValueError:
            pass
    if _BLANK.fullmatch(cell.strip()):
        return math.nan
    text = _DECORATION.sub("", cell.strip()).lower()
    multiple = _MULTIPLES.get(text[-1:], 1.0)
    text = text[:-1] if multiple > 1 else text
    if not _SHAPES[decimal].fullmatch(text):
        return None
    value = float(text.replace("," if decimal == "." else ".", "").replace(",", ".")) * multiple
    return None if math.isinf(value) else value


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
