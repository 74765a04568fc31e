"""Rows of text, each kept as one string. Making a string of every cell costs more than all the checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cvarport.numerics.arrays import Ints, Mask

# A row's line number in its file, and its cells.
Row = tuple[int, list[str]]
# ASCII's own separators, so that no cell needs quotes. Python counts both as white space.
CELL_END = "\x1f"
ROW_END = "\x1e"
_OTHER_BYTES = bytes(set(range(256)) - {ord(CELL_END), ord(ROW_END)})


@dataclass(slots=True)
class Rows:
    """Each row's number in its file, its cells joined by `CELL_END`, and how many cells it has."""

    lines: Ints
    texts: list[str]
    widths: Ints

    @classmethod
    def starting_at(cls, line: int, texts: list[str]) -> Self:
        """Consecutive rows, the first of which is on `line` of its file."""
        return cls(np.arange(line, line + len(texts)), texts, _widths(texts))

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: slice | Mask) -> "Rows":
        texts = self.texts[index] if isinstance(index, slice) else [self.texts[row] for row in np.flatnonzero(index)]
        return Rows(self.lines[index], texts, self.widths[index])

    def listed(self) -> list[Row]:
        """Each row as its line number and a list of its cells."""
        return [(line, text.split(CELL_END)) for line, text in zip(self.lines.tolist(), self.texts, strict=True)]

    def are_filled(self) -> Mask:
        """Whether each row has more than white space."""
        if all(self.texts) and not any(map(str.isspace, self.texts)):
            return np.ones(len(self), bool)
        return np.fromiter(map(bool, map(str.lstrip, self.texts)), bool, len(self))

    def trimmed(self) -> "Rows":
        """Without the blank cells at the right."""
        texts = list(map(str.rstrip, self.texts))
        return Rows(self.lines, texts, _widths(texts))

    def padded(self, width: int) -> list[str]:
        """The texts, with empty cells after those that have fewer than `width`."""
        if self.widths.min() >= width:
            return self.texts
        return [text + CELL_END * (width - cells) for text, cells in zip(self.texts, self.widths.tolist(), strict=True)]


def _widths(texts: list[str]) -> Ints:
    """The number of cells in each row."""
    # The separators alone, of all the rows at once: counting them row by row is slower for short rows.
    separators = ROW_END.join(["", *texts, ""]).encode().translate(None, _OTHER_BYTES)
    row_ends = np.flatnonzero(np.frombuffer(separators, np.uint8) == ord(ROW_END))
    return row_ends[1:] - row_ends[:-1]


def joined(cells: Sequence[str]) -> str:
    """A row's cells as one string. Any `CELL_END` or `ROW_END` within a cell becomes a space."""
    text = CELL_END.join(cells)
    if text.count(CELL_END) >= len(cells):
        text = CELL_END.join(cell.replace(CELL_END, " ") for cell in cells)
    return text.replace(ROW_END, " ")
