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

import numpy as np

from cvarport.errors import DataError
from cvarport.market.files.cells import Cells, Rows
from cvarport.market.files.limits import Tally

MAX_LINE = 4 * 2**20
BLOCK_CHARACTERS = 2**18
SAMPLE_LINES = 200
SAMPLE_CHARACTERS = 16 * 2**20
_NOT_ROWS = ("```", "sep=")
_QUOTED = re.compile(r'"[^"]*"')


def read_delimited(text: TextIO, path: Path, tally: Tally) -> tuple[str, Iterator[Rows]]:
    """The separator, and the rows."""
    top = text.tell()
    sample = []
    room = SAMPLE_CHARACTERS
    for line in islice(_lines(text), SAMPLE_LINES):
        sample.append(line)
        if (room := room - len(line)) <= 0:
            break
    start = "".join(sample)
    separator = _separator(list(_blanked(sample)) if _has_fences(start) else sample)
    # A large block takes much memory to split.
    if len(start) > 4 * BLOCK_CHARACTERS:
        text.seek(top)
        start = ""
    return separator, _blocks(start, text, separator, path, tally)


def _lines(text: TextIO) -> Iterator[str]:
    return iter(partial(text.readline, MAX_LINE), "")


def _has_fences(block: str) -> bool:
    # One character is found far sooner than a word.
    return any(mark[-1] in block and mark in block for mark in _NOT_ROWS)


def _blanked(lines: Iterable[str]) -> Iterator[str]:
    """Markdown's fences and Excel's hint are not rows, but they keep their line numbers."""
    return ("\n" if line.startswith(_NOT_ROWS) else line for line in lines)


def _separator(lines: list[str]) -> str:
    sample = [line for line in filterfalse(str.isspace, lines) if line[0] != "#"]
    whole = "".join(sample)
    if '"' in whole:
        sample = [_QUOTED.sub("", line) for line in sample]

    def regularity(mark: str) -> int:
        """The most lines that the mark splits alike."""
        if mark not in whole:
            return 0
        return max(Counter(filter(None, map(str.count, sample, repeat(mark)))).values(), default=0)

    # The comma loses a tie, because it is also a decimal mark.
    regularities = {mark: regularity(mark) for mark in "\t;|,"}
    separator = max(regularities, key=regularities.__getitem__)
    spaced = (bool(re.search(r" [\d.]+$", line.strip(" \r\n"))) for line in sample)
    return " " if 2 * regularities[separator] <= len(sample) < 2 * sum(spaced) else separator


def _blocks(start: str, text: TextIO, separator: str, path: Path, tally: Tally) -> Iterator[Rows]:
    """Compressed text has no size until it is read."""
    line = 1
    size = 0
    while block := start + text.read(BLOCK_CHARACTERS) + text.readline(MAX_LINE):
        start = ""
        tally.require_room(size + len(block), path)
        if rows := split_rows(block, separator, line):
            size += len(block)
        else:
            rows, length = _parsed_rows(block, text, separator, line, path)
            size += length
        line += len(rows)
        yield rows
    tally.add_bytes(size, path)


def split_rows(block: str, separator: str, line: int) -> Rows | None:
    """The rows, if they can be cut out of the text just as it stands. Otherwise None, and it has to be parsed."""
    if separator == " " or _has_fences(block):
        return None
    encoded = block.encode()
    if b"\r" in encoded:
        encoded = encoded.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = np.frombuffer(encoded if encoded.endswith(b"\n") else encoded + b"\n", np.uint8)
    breaks = text == ord("\n")
    ends = (breaks | (text == ord(separator))).nonzero()[0]
    quotes = (text == ord('"')).nonzero()[0] if '"' in block else None
    if quotes is not None:
        ends = ends[(quotes.searchsorted(ends) % 2 == 0) | breaks[ends]]
    cells = Cells.ending_at(text, ends)
    stops = breaks.take(ends).nonzero()[0] + 1
    if len(block) >= MAX_LINE and np.diff(ends[stops - 1], prepend=0).max() >= MAX_LINE - 2:
        return None
    if cells.sizes.max() > csv.field_size_limit() or (" " in block and (text[cells.starts] == ord(" ")).any()):
        return None
    if quotes is not None:
        quoted = (text[cells.starts] == ord('"')) & (text[ends - 1] == ord('"')) & (cells.sizes > 1)
        if 2 * np.count_nonzero(quoted) != len(quotes):
            return None
        cells = Cells(text, cells.starts + quoted, cells.sizes - 2 * quoted)
    return Rows.ending_at(cells, stops, np.arange(line, line + len(stops)))


def _parsed_rows(block: str, text: TextIO, separator: str, line: int, path: Path) -> tuple[Rows, int]:
    """The rows that start in the block, and their length. Quotes can make one row of any number of lines."""
    size = 0
    row_start = 0

    def counted(lines: Iterable[str]) -> Iterator[str]:
        nonlocal size
        for one in lines:
            size += len(one)
            if size - row_start >= MAX_LINE:
                raise DataError(f"{path} has a row past the limit of {MAX_LINE:,} characters.")
            yield one

    rows = []
    lines = _blanked(counted(chain(io.StringIO(block, newline=""), _lines(text))))
    for row in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), line):
        rows.append(row)
        row_start = size
        if size >= len(block):
            break
    return Rows.of(rows), size
