"""Gaussian C-vine, in closed form.

Given the earlier roots, a Gaussian pair copula's parameter is the pair's partial correlation, and its Kendall's tau
is (2/π) arcsin of that. The full vine's partial correlations imply exactly the matrix that they were swept from.
"""

import math

import numpy as np
import pandas as pd

from cvarport.dependence.kendall import kendall_taus
from cvarport.dependence.model import Dependence, labelled, require_more_days_than_stocks
from cvarport.dependence.settings import DependenceSettings
from cvarport.margins.model import Margins
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.kernels import kernel

# The first root is the one that people read, so its leading candidates are compared on the data's own taus.
FIRST_ROOT_CANDIDATES = 10


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    """The normal scores' correlation, with the vine's links, tree by tree, as its edges."""
    require_more_days_than_stocks(margins)
    correlation = margins.score_correlation
    size = len(correlation)
    leaders = np.argsort(-np.abs(_gaussian_tau(correlation)).sum(axis=1))[:FIRST_ROOT_CANDIDATES]
    observed = kendall_taus(margins.normal_scores, leaders)
    first = np.argmax(np.abs(observed).sum(axis=1))
    roots = np.full(size, leaders[first])
    links = np.empty((size, size))
    _sweep(correlation.copy(), roots, links)
    # Each tree links its root with every stock that becomes a root later.
    tree, other = np.nonzero(np.argsort(roots) > np.arange(size)[:, None])
    partial = links[tree, other]
    tau = _gaussian_tau(partial)
    tau[: size - 1] = observed[first, other[: size - 1]]
    names = pd.array(margins.tickers, dtype="str")
    edges = {
        "tree": tree + 1,
        "ticker_a": names.take(roots[tree]),
        "ticker_b": names.take(other),
        "partial_correlation": partial,
        "kendall_tau": tau,
    }
    return Dependence(labelled(correlation, margins.tickers), pd.DataFrame(edges, copy=False))


def _gaussian_tau(correlation: Floats) -> Floats:
    return np.asarray(2 / np.pi * np.arcsin(np.clip(correlation, -1, 1)))


@kernel
def _sweep(partial: Floats, roots: Ints, links: Floats) -> None:
    """From the first of `roots`, write the others, and each tree's partial correlation of its root with each stock.

    `partial` comes in as the correlation, (stocks, stocks), and is overwritten. `roots` is (trees,) and `links` is
    (trees, stocks).

    The stocks that are left stay in order in the top left corner of `partial`.
    """
    stocks = np.arange(len(partial))
    link = np.empty(len(partial))
    scale = np.empty(len(partial))
    line = np.empty(len(partial))
    sums = np.empty(len(partial))
    cubes = np.empty(len(partial))
    root = roots[0]
    for tree in range(len(partial)):
        left = len(partial) - tree - 1
        roots[tree] = stocks[root]
        for i in range(left):
            source = i if i < root else i + 1
            stocks[i] = stocks[source]
            link[i] = partial[root, source]
            links[tree, stocks[i]] = link[i]
            scale[i] = 1 / math.sqrt(1 - link[i] ** 2)
            sums[i] = 0.0
            cubes[i] = 0.0
        for i in range(left):
            old = partial[i if i < root else i + 1]
            after_root = old[1:]
            for j in range(left):
                line[j] = old[j] if j < root else after_root[j]
            row_link = link[i]
            row_scale = scale[i]
            for j in range(left):
                partial[i, j] = 0.0 if j == i else (line[j] - row_link * link[j]) * (row_scale * scale[j])
            for j in range(left):
                sums[j] += abs(partial[i, j])
                cubes[j] += abs(partial[i, j]) ** 3
        root = _most_linked(partial, sums[:left], cubes)


@kernel
def _most_linked(partial: Floats, sums: Floats, cubes: Floats) -> int:
    """The stock with the largest sum of absolute taus (Czado, Schepsmeier and Min 2012).

    As x ≤ arcsin x ≤ x + 0.571 x³, the sums of the correlations and of their cubes rule out all but a few.
    """
    best = 0
    most = 0.0
    for i in range(sums.size):
        most = max(most, sums[i] * (1 - 1e-12))
    for i in range(sums.size):
        if sums[i] + 0.571 * cubes[i] >= most:
            total = 0.0
            for j in range(sums.size):
                total += math.asin(min(abs(partial[i, j]), 1.0))
            if total > most:
                best = i
                most = total
    return best
