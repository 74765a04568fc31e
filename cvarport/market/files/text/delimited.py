"""Delimited text as blocks of rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, filterfalse, islice, repeat
from pathlib import Path
from typing import TextIO

from cvarport.errors import DataError
from cvarport.market.files.text.limits import Tally
from cvarport.market.files.text.rows import CELL_END, ROW_END, Rows, joined

# In characters. A judgement, like the limits in `limits.py`.
MAX_LINE = 4 * 2**20
# Larger blocks take fewer calls and more memory.
BLOCK_CHARACTERS = 4_000_000
# The most that is read to find the separator.
SAMPLE_LINES = 200
SAMPLE_CHARACTERS = 16 * 2**20
_NOT_ROWS = ("```", "sep=")
_COMMENTS = ("#", *_NOT_ROWS)
_QUOTED = re.compile(r'"[^"]*"')


def read_delimited(text: TextIO, path: Path, tally: Tally) -> tuple[str, Iterator[Rows]]:
    """Find the separator from the first lines. Returns it, and the rows in blocks that are read on demand."""
    top = text.tell()
    sample = []
    size = 0
    for line in islice(_lines(text), SAMPLE_LINES):
        sample.append(line)
        size += len(line)
        if size >= SAMPLE_CHARACTERS:
            break
    text.seek(top)
    separator = _separator(sample)
    return separator, _blocks(text, separator, path, tally)


def _lines(text: TextIO) -> Iterator[str]:
    return iter(partial(text.readline, MAX_LINE), "")


def _blanked(lines: Iterable[str]) -> Iterator[str]:
    """Markdown's fences and Excel's hint are not rows, but they keep their line numbers."""
    for line in lines:
        yield "\n" if line.startswith(_NOT_ROWS) else line


def _separator(lines: list[str]) -> str:
    """The mark that splits most lines alike, or else a space if most lines end in a number after one."""
    sample = [line for line in filterfalse(str.isspace, lines) if not line.startswith(_COMMENTS)]
    whole = "".join(sample)
    if '"' in whole:
        sample = [_QUOTED.sub("", line) for line in sample]

    def regularity(mark: str) -> int:
        """The most lines that the mark splits alike."""
        if mark not in whole:
            return 0
        marks_per_line = map(str.count, sample, repeat(mark))
        lines_with_count = Counter(filter(None, marks_per_line))
        return max(lines_with_count.values(), default=0)

    # The comma loses a tie, because it is also a decimal mark.
    regularities = {mark: regularity(mark) for mark in "\t;|,"}
    separator = max(regularities, key=regularities.__getitem__)
    if regularities[separator] > len(sample) / 2:
        return separator
    spaced = [line for line in sample if re.search(r" [\d.]+$", line.strip(" \r\n"))]
    return " " if len(spaced) > len(sample) / 2 else separator


def _blocks(text: TextIO, separator: str, path: Path, tally: Tally) -> Iterator[Rows]:
    """The rows, a block at a time. Their size is counted here, as compressed text has none until it is read."""
    line = 1
    size = 0
    while block := text.read(BLOCK_CHARACTERS) + text.readline(MAX_LINE):
        tally.require_room(size + len(block), path)
        if _is_bare(block, separator):
            texts = _split(block, separator, path)
            size += len(block)
        else:
            texts, length = _unquoted(block, text, separator, path)
            size += length
        yield Rows.starting_at(line, texts)
        line += len(texts)
    tally.add_bytes(size, path)


def _is_bare(block: str, separator: str) -> bool:
    """Whether each line is a row, and all that lies between two separators is a cell."""
    if separator == " " or block.startswith(" "):
        return False
    if '"' in block or CELL_END in block or ROW_END in block:
        return False
    marks = (f"{separator} ", "\n ", "\r ", *_NOT_ROWS)
    # One character is found far sooner than a word, so the search ends at the last place that a mark could.
    return not any(mark in block[: block.rfind(mark[-1]) + 1] for mark in marks)


def _split(block: str, separator: str, path: Path) -> list[str]:
    """The rows of a block that `_is_bare`, cut without the slower CSV parser."""
    if "\r" in block:
        block = block.replace("\r\n", "\n").replace("\r", "\n")
    rows = block.replace(separator, CELL_END).split("\n")
    if not rows[-1]:
        rows.pop()
    if len(block) >= MAX_LINE:
        _require_short(max(map(len, rows)) + 1, path)
    return rows


def _require_short(row_length: int, path: Path) -> None:
    if row_length >= MAX_LINE:
        raise DataError(f"{path} has a row past the limit of {MAX_LINE:,} characters.")


def _unquoted(block: str, text: TextIO, separator: str, path: Path) -> tuple[list[str], int]:
    """The rows that start in the block, and their length. Quotes can make one row of any number of lines."""
    size = 0
    row_start = 0

    def counted(lines: Iterable[str]) -> Iterator[str]:
        nonlocal size
        for line in lines:
            size += len(line)
            _require_short(size - row_start, path)
            yield line

    rows = []
    lines = _blanked(counted(chain(io.StringIO(block, newline=""), _lines(text))))
    for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        rows.append(joined(cells))
        row_start = size
        if size >= len(block):
            break
    return rows, size
