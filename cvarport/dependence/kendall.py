"""Kendall's tau of a few columns with all others."""

import numpy as np

from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.kernels import kernel

# Ranks are counted in blocks of 2⁶, so that adding one is two short runs of additions with no branch to guess.
_BLOCK_BITS = 6
_BLOCK = 2**_BLOCK_BITS


@kernel
def _taus_along(rows: Ints, ranks: Ints, taus: Floats) -> None:
    """Write tau between the order of `rows` and each line of `ranks` to `taus`, (columns,).

    `rows` are one column's rows, sorted by its values. `ranks` is (columns, rows), counted from one, with zero for a
    gap.
    """
    blocks = ranks.shape[1] // _BLOCK + 1
    in_lower_blocks = np.empty(blocks, np.int32)
    marks = np.empty(blocks, np.uint64)
    for column in range(len(ranks)):
        in_lower_blocks[:] = 0
        marks[:] = 0
        count = 0
        concordant = 0
        for row in rows:
            rank = ranks[column, row]
            if rank:
                block = rank >> _BLOCK_BITS
                mark = np.uint64(1) << np.uint64(rank % _BLOCK)
                count += 1
                concordant += in_lower_blocks[block]
                lower_marks = marks[block] & (mark - np.uint64(1))
                while lower_marks:  # compiles to one instruction
                    lower_marks &= lower_marks - np.uint64(1)
                    concordant += 1
                marks[block] |= mark
                for other in range(blocks):
                    in_lower_blocks[other] += other > block
        taus[column] = 4.0 * concordant / (count * (count - 1)) - 1.0 if count > 1 else 0.0


def kendall_taus(data: Floats, columns: Ints) -> Floats:
    """Tau of each of `columns` with every column, on the rows that both have. Ties are broken by row order."""
    seen = ~np.isnan(data.T)
    order = np.argsort(data.T, axis=1, kind="stable")
    ranks = np.empty(order.shape, dtype=np.intp)
    np.put_along_axis(ranks, order, np.arange(1, len(data) + 1), axis=1)
    ranks *= seen
    taus = np.empty((columns.size, len(ranks)))
    for place, column in enumerate(columns):
        _taus_along(order[column, : seen[column].sum()].copy(), ranks, taus[place])
    return taus
