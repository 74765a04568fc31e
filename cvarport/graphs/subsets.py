"""Choosing each node's neighbours by an information criterion: forward, backward, or among all subsets."""

import math
from collections.abc import Callable

import numpy as np

from cvarport.errors import DataError
from cvarport.graphs.nodewise import least_squares
from cvarport.graphs.settings import Criterion
from cvarport.graphs.tuning import ROWS_A_TERM, Sample, information_cost
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.kernels import kernel

# Limits on time: best_subset may double its work with each node, and backward's grows with the fourth power.
MAX_BEST_SUBSET_NODES = 24
MAX_BACKWARD_NODES = 400
# A node with less of its variance unexplained is, but for rounding, a mix of those chosen.
LEAST_UNEXPLAINED = 1e-9
# A branch whose bound is this near the best score may tie with it, but for rounding.
SCORE_ROUNDING = 1e-12
# From the correlations (for forward) or their inverse, a node, the criterion's cost of one term per row and the
# most terms, to the neighbours.
Chooser = Callable[[Floats, int, float, int], Ints]


def select(sample: Sample, method: str, criterion: Criterion) -> Floats:
    """Least-squares coefficients on the chosen neighbours, one row for each node."""
    _require_workable_size(sample, method)
    choose: Chooser = {"forward": _forward, "backward": _backward, "best_subset": _best_subset}[method]
    matrix = sample.correlation if method == "forward" else np.linalg.inv(sample.correlation)
    betas = []
    for node, rows in enumerate(sample.rows_of_node):
        cost = information_cost(criterion, rows, sample.nodes - 1) / rows
        most = int(rows / ROWS_A_TERM) if method == "forward" else sample.nodes
        betas.append(least_squares(sample.correlation, node, choose(matrix, node, cost, most)))
    return np.array(betas)


def _require_workable_size(sample: Sample, method: str) -> None:
    """Refuse a sample that has too many columns for the method, or too few rows."""
    if method == "best_subset" and sample.nodes > MAX_BEST_SUBSET_NODES:
        raise DataError(
            f"best_subset would try 2^{sample.nodes - 1} models for each of {sample.nodes} columns, and its limit is "
            f"{MAX_BEST_SUBSET_NODES} columns. Use forward."
        )
    if method == "backward" and sample.nodes > MAX_BACKWARD_NODES:
        raise DataError(
            f"backward is limited to {MAX_BACKWARD_NODES} columns, and there are {sample.nodes}. Use forward."
        )
    if method != "forward" and sample.rows <= sample.nodes + 1:
        raise DataError(f"{method} needs more rows than columns. Use forward or a lasso.")


def _forward(correlation: Floats, node: int, cost: float, most: int) -> Ints:
    """Add the best neighbour while that lowers the criterion."""
    chosen: list[int] = []
    basis = np.empty((0, len(correlation)))
    unexplained = np.ones(len(correlation))
    link = correlation[node].copy()
    while len(chosen) < most:
        gain = np.where(unexplained > LEAST_UNEXPLAINED, link**2 / np.maximum(unexplained, LEAST_UNEXPLAINED), 0.0)
        gain[node] = 0.0
        best = int(np.argmax(gain))
        if gain[best] <= unexplained[node] * -math.expm1(-cost):
            break
        direction = (correlation[best] - basis[:, best] @ basis) / math.sqrt(unexplained[best])
        basis = np.vstack([basis, direction])
        unexplained = unexplained - direction**2
        link = link - direction[node] * direction
        chosen.append(best)
    return np.array(chosen, dtype=np.intp)


def _backward(precision: Floats, node: int, cost: float, most: int) -> Ints:
    """From all neighbours, drop the weakest while that lowers the criterion."""
    order = np.r_[node, np.delete(np.arange(len(precision)), node)]
    kept = _drop_weakest(precision[np.ix_(order, order)], order, -math.expm1(-cost))
    return np.asarray(order[1 : kept + 1])


@kernel
def _drop_weakest(inverse: Floats, order: Ints, least_square: float) -> int:
    """Drop the first node's weakest neighbours in turn, and return how many stay.

    `inverse` is the precision matrix of the nodes in `order`, and both are overwritten: the last takes each dropped
    one's place in `order` and the lower triangle. A neighbour stays if its squared partial correlation with the first
    is at least `least_square`.
    """
    dropped = np.empty(order.size)
    for last in range(order.size - 1, 0, -1):
        weakest = 0
        least = least_square * inverse[0, 0]
        for k in range(1, last + 1):
            square = inverse[k, 0] ** 2 / inverse[k, k]
            if square < least:
                weakest = k
                least = square
        if not weakest:
            return last
        pivot = inverse[weakest, weakest]
        for k in range(last):
            source = last if k == weakest else k
            dropped[k] = inverse[max(source, weakest), min(source, weakest)]
            inverse[max(k, weakest), min(k, weakest)] = inverse[last, source]
        order[weakest] = order[last]
        for i in range(last):
            share = dropped[i] / pivot
            for k in range(i + 1):
                inverse[i, k] -= share * dropped[k]
    return 0


def _best_subset(precision: Floats, node: int, cost: float, most: int) -> Ints:
    """Branch and bound: each step doubles a stack of inverse matrices, without and with one more neighbour.

    Dropping a neighbour never improves the fit, so a branch ends once it cannot beat the best whole model so far.
    """
    others = np.delete(np.arange(len(precision)), node)
    others = others[np.argsort(-(precision[node, others] ** 2) / precision[others, others], kind="stable")]
    stack = precision[np.ix_([*others, node], [*others, node])][None]
    kept = np.zeros((1, others.size), dtype=bool)
    best = math.inf
    for step in range(others.size):
        with_it = stack[:, 1:, 1:]
        # Dropping a neighbour leaves the Schur complement of its entry.
        without_it = with_it - stack[:, 1:, :1] * stack[:, :1, 1:] / stack[:, :1, :1]
        stack = np.concatenate([without_it, with_it])
        kept = np.concatenate([kept, kept | (np.arange(others.size) == step)])
        bounds = cost * kept.sum(axis=1) - np.log(stack[:, -1, -1])
        best = min(best, bounds.min() + cost * (others.size - step - 1))
        hopeful = bounds <= best + SCORE_ROUNDING
        stack = stack[hopeful]
        kept = kept[hopeful]
    return np.asarray(others[kept[np.argmin(bounds[hopeful])]])
