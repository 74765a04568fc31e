"""A program's variables and linear rows, written in named blocks."""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from cvarport.numerics.arrays import Floats, Ints

Matrix: TypeAlias = "Floats | sparse.sparray"


class Variables(NamedTuple):
    """Each variable's bounds, its coefficient in the objective, and 1 if it must be a whole number."""

    least: Floats
    most: Floats
    price: Floats
    is_whole: Floats


class Blocks:
    """A program that is built up block by block. It minimises the sum of the variables times their prices."""

    def __init__(self) -> None:
        self._blocks: dict[str, Variables] = {}
        self._first_columns: dict[str, int] = {}
        self._entries: list[tuple[Ints, Ints, Floats]] = []
        self._row_bounds: list[Floats] = []
        self._rows = self._columns = 0

    def variables(
        self,
        name: str,
        size: int,
        least: Floats | float,
        most: Floats | float = np.inf,
        price: Floats | float = 0.0,
        is_whole: bool = False,
    ) -> None:
        """Add a block of `size` variables. Each bound or price is one number for all, or one for each."""
        zeros = np.zeros(size)
        self._blocks[name] = Variables(zeros + least, zeros + most, zeros + price, zeros + is_whole)
        self._first_columns[name] = self._columns
        self._columns += size

    def require(self, least: Floats | float = -np.inf, most: Floats | float = np.inf, **matrices: Matrix) -> None:
        """Add rows that bound the sum of each matrix, (rows, variables), times the variables of its name."""
        count = next(iter(matrices.values())).shape[0]
        for name, matrix in matrices.items():
            entries = sparse.coo_array(matrix)
            self._entries.append((entries.row + self._rows, entries.col + self._first_columns[name], entries.data))
        self._row_bounds.append(np.array([np.zeros(count) + least, np.zeros(count) + most]))
        self._rows += count

    def _assembled(self) -> tuple[Variables, sparse.sparray, Floats]:
        """All the variables, the matrix, and each row's least and most."""
        variables = Variables(*map(np.concatenate, zip(*self._blocks.values(), strict=True)))
        rows, columns, values = map(np.concatenate, zip(*self._entries, strict=True))
        return (
            variables,
            sparse.csc_array((values, (rows, columns)), (self._rows, self._columns)),
            np.hstack(self._row_bounds),
        )

    def _by_name(self, solution: Floats) -> dict[str, Floats]:
        """A solution, split into its blocks."""
        ends = np.cumsum([block.least.size for block in self._blocks.values()])
        return dict(zip(self._blocks, np.split(solution, ends[:-1]), strict=True))
