"""Cells and rows as places in one buffer. Making a Python string of every cell costs more than all the checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvarport.numerics.arrays import Ints, Mask

Row = tuple[int, list[str]]
# No UTF-8 text has this byte.
_END = 0xFF


@dataclass(slots=True)
class Cells:
    """An array of cells, of any shape. `text` is UTF-8, with at least one byte after each cell."""

    text: NDArray[np.uint8]
    starts: Ints
    sizes: Ints

    @classmethod
    def ending_at(cls, text: NDArray[np.uint8], ends: Ints) -> Self:
        starts = np.zeros_like(ends)
        np.add(ends[:-1], 1, out=starts[1:])
        return cls(text, starts, ends - starts)

    def __getitem__(self, index: Any) -> "Cells":
        return Cells(self.text, self.starts[index], self.sizes[index])

    def encoded(self) -> list[bytes]:
        """The cells, row by row."""
        if not self.sizes.size:
            return []
        spans = self.sizes.ravel() + 1
        stops = spans.cumsum()
        packed = self.text.take((self.starts.ravel() - stops + spans).repeat(spans) + np.arange(stops[-1]))
        packed[stops - 1] = _END
        return bytes(packed[:-1].data).split(bytes([_END]))

    def strings(self) -> list[str]:
        return list(map(bytes.decode, self.encoded()))

    def runs(self) -> tuple[list[bytes], Ints]:
        """The cells, row by row, and how many times in a row each comes. Equal cells are not always put together."""
        size = int(self.sizes.max(initial=0))
        if not size or self.sizes.min() < size:
            return self.encoded(), np.ones(self.sizes.size, np.intp)
        # Cells of one size, as dates are, can be compared where they lie.
        texts = np.ndarray((len(self.text) - size,), f"S{size}", self.text, strides=(1,))[self.starts.ravel()]
        edges = np.concatenate([[True], texts[1:] != texts[:-1], [True]]).nonzero()[0]
        return texts[edges[:-1]].view(f"V{size}").tolist(), edges[1:] - edges[:-1]

    def distinct(self) -> tuple[Ints, list[str]]:
        """Each cell's place among the different texts, and those texts."""
        places, spellings = pd.factorize(np.array(self.encoded(), object))
        return places.reshape(self.sizes.shape), list(map(bytes.decode, spellings))

    def filled(self) -> Ints:
        """The places, in a flat array, of the cells that have more than white space."""
        first = self.text.take(self.starts)
        filled = self.sizes > 0
        if (doubtful := (filled & ((first <= ord(" ")) | (first > 127))).nonzero()[0]).size:
            filled[doubtful] = [bool(text.strip()) for text in self[doubtful].strings()]
        return filled.nonzero()[0]


class Labels(dict[bytes, int]):
    """A number for each text, in the order met. A spelling is tidied once, however many rows and files have it."""

    def __init__(self, tidy: Callable[[str], str]) -> None:
        self.tidy = tidy
        self.texts: list[str] = []
        self.numbers: dict[str, int] = {}

    def __missing__(self, spelling: bytes) -> int:
        self[spelling] = number = self.number_of(self.tidy(spelling.decode()))
        return number

    def number_of(self, text: str) -> int:
        number = self.numbers.setdefault(text, len(self.texts))
        if number == len(self.texts):
            self.texts.append(text)
        return number

    def numbers_of(self, cells: Cells) -> Ints:
        spellings, lengths = cells.runs()
        numbers = np.fromiter(map(self.__getitem__, spellings), np.intp, len(spellings))
        return numbers.repeat(lengths).reshape(cells.sizes.shape)


@dataclass(slots=True)
class Rows:
    """Each row has a line number, and `widths` of the flat `cells` from its place in `firsts`.

    `filled_widths` leave out the blank cells at the right.
    """

    cells: Cells
    lines: Ints
    firsts: Ints
    widths: Ints
    filled_widths: Ints

    @classmethod
    def ending_at(cls, cells: Cells, stops: Ints, lines: Ints) -> Self:
        """`stops` counts the cells up to the end of each row."""
        firsts = np.zeros_like(stops)
        firsts[1:] = stops[:-1]
        filled = np.concatenate([[-1], cells.filled()])
        last_filled = filled[filled.searchsorted(stops) - 1]
        return cls(cells, lines, firsts, stops - firsts, np.maximum(last_filled + 1 - firsts, 0))

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Self:
        encoded = map(str.encode, chain(*(cells for _, cells in rows), [""]))
        text = np.frombuffer(bytes([_END]).join(encoded), np.uint8)
        stops = np.cumsum([len(cells) for _, cells in rows], dtype=int)
        lines = np.array([line for line, _ in rows], dtype=int)
        return cls.ending_at(Cells.ending_at(text, np.flatnonzero(text == _END)), stops, lines)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: slice | Ints | Mask) -> "Rows":
        return Rows(self.cells, self.lines[index], self.firsts[index], self.widths[index], self.filled_widths[index])

    def columns(self, columns: Sequence[int]) -> Cells:
        """Of shape (rows, columns), and empty where a row is too short."""
        wanted = np.array(columns)
        places = self.firsts[:, None] + wanted
        sizes = self.cells.sizes.take(places, mode="clip")
        if max(columns) >= self.widths.min():
            sizes *= wanted < self.widths[:, None]
        return Cells(self.cells.text, self.cells.starts.take(places, mode="clip"), sizes)

    def listed(self) -> list[Row]:
        stops = self.widths.cumsum()
        starts = stops - self.widths
        texts = self.cells[(self.firsts - starts).repeat(self.widths) + np.arange(self.widths.sum())].strings()
        spans = zip(self.lines.tolist(), starts.tolist(), stops.tolist(), strict=True)
        return [(line, texts[start:stop]) for line, start, stop in spans]
