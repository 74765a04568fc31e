"""Choosing each node's neighbours by an information criterion: forward, backward, or among all subsets."""

import math
from collections.abc import Callable

import numpy as np

from cvarport.errors import DataError
from cvarport.graphs.nodewise import least_squares
from cvarport.graphs.settings import Criterion
from cvarport.graphs.tuning import Sample, information_cost
from cvarport.numerics.arrays import Floats, Ints

MAX_BEST_SUBSET_NODES = 24
MAX_BACKWARD_NODES = 400
# From the correlations, a node, the criterion's cost of one term per row and the most terms, to the neighbours.
Chooser = Callable[[Floats, int, float, int], Ints]


def select(sample: Sample, method: str, criterion: Criterion) -> Floats:
    """Least-squares coefficients on the chosen neighbours, one row for each node."""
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
    choose: Chooser = {"forward": _forward, "backward": _backward, "best_subset": _best_subset}[method]
    betas = []
    for node, rows in enumerate(sample.rows_of_node):
        cost = information_cost(criterion, rows, sample.nodes - 1) / rows
        most = int(rows / 3) if method == "forward" else sample.nodes
        betas.append(least_squares(sample.correlation, node, choose(sample.correlation, node, cost, most)))
    return np.array(betas)


def _forward(correlation: Floats, node: int, cost: float, most: int) -> Ints:
    """Add the best neighbour while that lowers the criterion."""
    chosen: list[int] = []
    basis, left, link = np.empty((0, len(correlation))), np.ones(len(correlation)), correlation[node].copy()
    while len(chosen) < most:
        gain = np.where(left > 1e-9, link**2 / np.maximum(left, 1e-9), 0.0)
        gain[node] = 0.0
        best = int(np.argmax(gain))
        if gain[best] <= left[node] * -math.expm1(-cost):
            break
        direction = (correlation[best] - basis[:, best] @ basis) / math.sqrt(left[best])
        basis, left, link = np.vstack([basis, direction]), left - direction**2, link - direction[node] * direction
        chosen.append(best)
    return np.array(chosen, dtype=np.intp)


def _backward(correlation: Floats, node: int, cost: float, most: int) -> Ints:
    """From all neighbours, drop the weakest while that lowers the criterion."""
    order = np.r_[node, np.delete(np.arange(len(correlation)), node)]
    inverse = np.linalg.inv(correlation[np.ix_(order, order)])
    for last in range(len(order) - 1, 0, -1):
        partial = inverse[0, 1:] ** 2 / (inverse[0, 0] * np.diag(inverse)[1:])
        weakest = 1 + int(np.argmin(partial))
        if partial[weakest - 1] >= -math.expm1(-cost):
            return np.asarray(order[1 : last + 1])
        for rows in (order, inverse, inverse.T):
            rows[[weakest, last]] = rows[[last, weakest]]
        inverse = inverse[:last, :last] - np.outer(inverse[last, :last], inverse[last, :last] / inverse[last, last])
    return np.asarray(order[:0])


def _best_subset(correlation: Floats, node: int, cost: float, most: int) -> Ints:
    """Every subset at once: each step doubles a stack of residual matrices, without and with one more neighbour."""
    others = np.delete(np.arange(len(correlation)), node)
    stack, sizes = correlation[np.ix_([*others, node], [*others, node])][None], np.zeros(1, dtype=np.int8)
    for _ in others:
        without = stack[:, 1:, 1:]
        stack = np.concatenate([without, without - stack[:, 1:, :1] * stack[:, :1, 1:] / stack[:, :1, :1]])
        sizes = np.r_[sizes, sizes + 1]
    best = int(np.argmin(np.log(stack[:, 0, 0]) + cost * sizes))
    return np.asarray(others[(best >> np.arange(others.size)) & 1 == 1])
