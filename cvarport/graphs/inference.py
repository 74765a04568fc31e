"""The desparsified lasso: a partial correlation, an interval and a p-value for every pair.

A sparse estimate Θ of the precision matrix is biased. T = Θ + Θᵀ − Θ C Θᵀ removes the bias to first order, which leaves
T linear in the correlations C (van de Geer et al. 2014; Janková and van de Geer 2015).
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.sparse import csr_array

from cvarport.errors import NumericalError
from cvarport.graphs.nodewise import residual_variance
from cvarport.graphs.tuning import Sample
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.correlation import MIN_COMMON_ROWS, pairwise_correlation
from cvarport.numerics.kernels import kernel

# With gaps, the variances are summed over batches of about this many rows, which keeps the work arrays small.
BATCH_ROWS = 256


class Inference(NamedTuple):
    """Each pair's estimate, interval and p-value, (nodes, nodes). The last two are NaN with too few rows in common."""

    partial_correlation: Floats
    lower: Floats
    upper: Floats
    p_value: Floats


def nodewise_precision(sample: Sample, betas: Floats) -> Floats:
    """A precision matrix, perhaps not symmetric, whose row j is node j's regression over its residual variance."""
    variances = np.array([residual_variance(sample.correlation, node, beta) for node, beta in enumerate(betas)])
    return np.asarray((np.eye(sample.nodes) - betas) / variances[:, None])


def desparsify(sample: Sample, start: Floats, level: float) -> Inference:
    """Remove the bias of the sparse precision matrix `start`, and test each pair. Intervals cover 1 − `level`."""
    correlation, common = pairwise_correlation(sample.data)
    known = (common >= min(MIN_COMMON_ROWS, len(sample.data))) & ~np.isnan(correlation)
    correlation = np.where(known, correlation, sample.correlation)
    debiased = start + start.T - start @ correlation @ start.T
    if not np.all(np.diag(debiased) > 0):
        raise NumericalError("the columns have too few rows in common for the desparsified lasso")
    scale = np.sqrt(np.diag(debiased))
    partial = np.clip(-debiased / np.outer(scale, scale), -1, 1)
    standard = (sample.data - np.nanmean(sample.data, axis=0)) / np.nanstd(sample.data, axis=0)
    rows = start / scale[:, None]
    if np.isnan(standard).any():
        variance = _variance_with_gaps(standard, correlation, known / np.maximum(common, 1), rows, partial)
    else:
        variance = _variance(standard @ rows.T, partial)
    np.fill_diagonal(known, False)
    return _intervals_and_tests(partial, np.where(known, variance, np.nan), common, level)


def _intervals_and_tests(partial: Floats, variance: Floats, common: Floats, level: float) -> Inference:
    """From each pair's estimate, its sandwich `variance` (NaN if it is not known) and its rows in `common`."""
    degrees = np.maximum(common - 3, 1)
    sandwich = np.sqrt(variance * common / degrees)
    # The sandwich is itself noisy, and among many pairs its lowest values would make false links. So it may widen the
    # Gaussian error (at the estimate for an interval, and at zero for a test) but not narrow it.
    interval_error = np.maximum(sandwich, (1 - partial**2) / np.sqrt(degrees))
    test_error = np.maximum(sandwich, 1 / np.sqrt(degrees))
    distinct, place = np.unique(degrees, return_inverse=True)
    half_width = special.stdtrit(distinct, 1 - level / 2)[place] * interval_error
    p_value = 2 * special.stdtr(degrees, -np.abs(partial) / test_error)
    np.fill_diagonal(partial, 1.0)
    return Inference(partial, np.maximum(partial - half_width, -1), np.minimum(partial + half_width, 1), p_value)


def _variance(residuals: Floats, partial: Floats) -> Floats:
    """The sandwich variance, from each row's influence  u[j] u[k] + ρ (u[j]² + u[k]²) / 2. It fits any tails."""
    count = len(residuals)
    squares = residuals**2
    half = partial / 2
    cross = squares.T @ squares
    cube_cross = (squares * residuals).T @ residuals
    fourth = np.sum(squares**2, axis=0)
    second = residuals.T @ residuals
    # The sums over rows of the influence and of its square, expanded into moments of the residuals.
    total = second + half * np.add.outer(np.diag(second), np.diag(second))
    square = cross + 2 * half * (cube_cross + cube_cross.T) + half**2 * (np.add.outer(fourth, fourth) + 2 * cross)
    return np.asarray((square - total**2 / count) / count**2)


def _variance_with_gaps(
    standard: Floats, correlation: Floats, per_row: Floats, rows: Floats, partial: Floats
) -> Floats:
    """The same, where a row moves only the correlations of the pairs that it has, each by one over that pair's rows.

    A row x moves C[a,b] by per_row[a,b] (x[a] x[b] − C[a,b] (x[a]² + x[b]²) / 2), and T by `rows` on both sides of
    that. As `rows` is sparse, each node's side is summed over its few neighbours.
    """
    variance = np.zeros(partial.shape)
    # Single precision halves the time of the matrix products, and is ample for a variance.
    by_square = (per_row * correlation / 2).astype(np.float32)
    per_row = per_row.astype(np.float32)
    sparse = csr_array(rows.astype(np.float32))
    for batch in np.array_split(standard, 1 + len(standard) // BATCH_ROWS):
        x = np.nan_to_num(batch.T)
        powers = np.ascontiguousarray([x, x * x, ~np.isnan(batch.T)], dtype=np.float32)
        diagonal = np.empty_like(powers[0])
        sums = np.empty_like(powers)
        for node, (start, end) in enumerate(pairwise(sparse.indptr)):
            near = sparse.indices[start:end]
            coefficients = sparse.data[start:end, None]
            np.matmul((per_row[near] * coefficients).T, powers[0, near], out=sums[0])
            np.matmul((by_square[near] * coefficients).T, powers[1:].take(near, axis=1), out=sums[1:])
            _combine(sums, powers)
            _add_changes(
                node, sparse.indptr, sparse.indices, sparse.data, sums[0], partial[node], diagonal, variance[node]
            )
    return variance + variance.T


@kernel
def _combine(sums: Floats, powers: Floats) -> None:
    """From the sums over a node's neighbours, leave its side of the move in `sums[0]`.

    Both are (3, nodes, batch rows). `powers` has each value, its square, and 1 where it was seen.
    """
    for b in range(sums.shape[1]):
        for t in range(sums.shape[2]):
            squares = sums[1, b, t] * powers[2, b, t] + sums[2, b, t] * powers[1, b, t]
            sums[0, b, t] = sums[0, b, t] * powers[0, b, t] - squares


@kernel
def _add_changes(
    node: int,
    starts: Ints,
    near: Ints,
    entries: Floats,
    moved: Floats,
    partial: Floats,
    diagonal: Floats,
    total: Floats,
) -> None:
    """Add the squared changes of `node`'s pairs with earlier nodes to `total`, (nodes,).

    `starts`, `near` and `entries` are the sparse rows, in CSR form. `moved` is the node's side of the move, and
    `diagonal` keeps the changes of T's diagonal; both are (nodes, batch rows). `partial` has the node's partial
    correlations.
    """
    change = np.empty(moved.shape[1], np.float32)
    for back in range(node + 1):
        other = node - back
        change.fill(0.0)
        for place in range(starts[other], starts[other + 1]):
            entry = entries[place]
            neighbour = near[place]
            for t in range(change.size):
                change[t] += entry * moved[neighbour, t]
        if other == node:
            for t in range(change.size):
                diagonal[node, t] = change[t]
            continue
        half = np.float32(partial[other] / 2)
        for t in range(change.size):
            change[t] += half * (diagonal[node, t] + diagonal[other, t])
        total[other] += np.dot(change, change)


def adjust_p_values(p_values: Floats, correction: str) -> Floats:
    """Holm's (1979) or Benjamini and Hochberg's (1995) adjustment. NaN stays NaN and is not counted."""
    from statsmodels.stats.multitest import multipletests  # slow to import, and only these tests need it

    adjusted = np.full(p_values.size, np.nan)
    known = ~np.isnan(p_values)
    if known.any():
        method = {"holm": "holm", "bh": "fdr_bh"}[correction]
        with _cheap_garbage_collection():
            adjusted[known] = multipletests(p_values[known], method=method)[1]
    return adjusted


@contextmanager
def _cheap_garbage_collection() -> Iterator[None]:
    """statsmodels runs a full collection for Holm's method, which takes longer than estimating a small graph."""
    caller_froze = gc.get_freeze_count() > 0
    if not caller_froze:
        gc.freeze()
    try:
        yield
    finally:
        if not caller_froze:
            gc.unfreeze()
