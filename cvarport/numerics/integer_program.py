"""A mixed-integer linear program for HiGHS, written in named blocks of variables."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from cvarport.numerics.arrays import Floats, Ints


class _Block(NamedTuple):
    least: Floats
    most: Floats
    price: Floats
    is_whole: Floats


class IntegerProgram:
    """It minimises the sum of the variables times their prices."""

    def __init__(self) -> None:
        self._blocks: dict[str, _Block] = {}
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
        self._blocks[name] = _Block(*(np.zeros(size) + figure for figure in (least, most, price, is_whole)))
        self._first_columns[name] = self._columns
        self._columns += size

    def require(
        self, least: Floats | float = -np.inf, most: Floats | float = np.inf, **matrices: "Floats | sparse.sparray"
    ) -> None:
        """Bound the sum of each matrix times the variables of its name."""
        count = next(iter(matrices.values())).shape[0]
        for name, matrix in matrices.items():
            entries = sparse.coo_array(matrix)
            self._entries.append((entries.row + self._rows, entries.col + self._first_columns[name], entries.data))
        self._row_bounds.append(np.array([np.zeros(count) + least, np.zeros(count) + most]))
        self._rows += count

    def solve(self, gap: float, most_nodes: int) -> tuple[dict[str, Floats] | None, float]:
        """The best variables found, if any, and a proved floor under the least sum: zero if there is no proof."""
        least, most, price, is_whole = map(np.concatenate, zip(*self._blocks.values(), strict=True))
        rows, columns, values = map(np.concatenate, zip(*self._entries, strict=True))
        matrix = sparse.csc_array((values, (rows, columns)), (self._rows, self._columns))
        found = optimize.milp(
            price,
            constraints=optimize.LinearConstraint(matrix, *np.hstack(self._row_bounds)),
            integrality=is_whole,
            bounds=optimize.Bounds(least, most),
            options={"node_limit": most_nodes, "mip_rel_gap": gap},
        )
        floor = found.fun if found.success and not is_whole.any() else found.get("mip_dual_bound") or 0.0
        if found.x is None:
            return None, floor
        ends = np.cumsum([block.least.size for block in self._blocks.values()])
        return dict(zip(self._blocks, np.split(found.x, ends[:-1]), strict=True)), floor
