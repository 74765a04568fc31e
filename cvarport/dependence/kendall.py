"""Kendall's tau of one column with all others, in n log n."""

import numpy as np

from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.kernels import kernel


@kernel
def _tau_of_sequence(ranks: Ints) -> float:
    """Tau between the positions and their ranks, skipping zeros. Pairs in order are counted with a Fenwick tree."""
    tree, count, concordant = np.empty(ranks.size + 1), 0, 0.0
    tree[:] = 0.0
    for rank in ranks:
        if rank:
            count += 1
            node = rank - 1
            while node > 0:
                concordant += tree[node]
                node -= node & -node
            node = rank
            while node <= ranks.size:
                tree[node] += 1.0
                node += node & -node
    return 4.0 * concordant / (count * (count - 1)) - 1.0 if count > 1 else 0.0


def kendall_taus(data: Floats, columns: Ints) -> Floats:
    """Tau of each of `columns` with every column, on the rows that both have. Ties are broken by row order."""
    order = np.argsort(data.T, axis=1, kind="stable")
    ranks = np.where(np.isnan(data.T), 0, np.argsort(order, axis=1) + 1)
    taus = np.empty((columns.size, len(ranks)))
    for place, column in enumerate(columns):
        sequences = np.ascontiguousarray(ranks[:, order[column]] * (ranks[column, order[column]] > 0))
        taus[place] = [_tau_of_sequence(sequence) for sequence in sequences]
    return taus
