"""A regular vine's trees: choosing them (Dissmann et al. 2013), and drawing from them.

Stocks are numbered from 1, as in pyvinecopulib.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from cvarport.dependence.vine_pairs import Pair, conditional, conditional_quantile, kendall_tau, pv, select_pair
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import effective_rows

# The prior chance of a link in the first tree. In tree t it is this to the power t.
LINK_CHANCE = 0.9
# One weak tree may come before a strong one, so trees are judged in runs that hold this share of all pairs.
RUN_SHARE = 0.1
# By the set of stocks that are given, and then by stock: its conditional probability on each day.
Conditionals: TypeAlias = dict[frozenset[int], dict[int, Floats]]


class Edge(NamedTuple):
    first: int
    second: int
    given: frozenset[int]
    pair: Pair
    loglik: float


def select_vine(uniforms: Floats, weights: Floats) -> Any:
    """A pyvinecopulib Vinecop for whole days, with weights that average one, truncated where trees stop paying."""
    size = uniforms.shape[1]
    known: Conditionals = {frozenset(): dict(enumerate(np.ascontiguousarray(uniforms.T), 1))}
    days = effective_rows(uniforms, weights)
    trees: list[list[Edge]] = []
    costs = []
    judged = 0
    for depth in range(1, size):
        trees.append(list(_strongest_tree(known, weights)))
        costs.append(_criterion(trees[-1], depth, days))
        if sum(map(len, trees[judged:])) > RUN_SHARE * math.comb(size, 2):
            if depth > 1 and sum(costs[judged:]) >= 0:
                last_paying = max((place for place, cost in enumerate(costs[:-1]) if cost <= 0), default=0)
                return _assembled(trees[: last_paying + 1], size)
            judged = depth
        known = _next_conditionals(trees[-1], known)
    return _assembled(trees, size)


def _strongest_tree(known: Conditionals, weights: Floats) -> Iterator[Edge]:
    """The spanning tree with the largest sum of absolute taus, by Kruskal's method."""
    candidates = [
        (kendall_tau(stocks[first], stocks[second], weights), first, second, given)
        for given, stocks in known.items()
        for first, second in combinations(stocks, 2)
    ]
    joined = DisjointSet(given | {stock} for given, stocks in known.items() for stock in stocks)
    for tau, first, second, given in sorted(candidates, key=lambda candidate: -abs(candidate[0])):
        if joined.merge(given | {first}, given | {second}):
            yield Edge(first, second, given, *select_pair(known[given][first], known[given][second], weights, tau))


def _criterion(tree: list[Edge], depth: int, days: float) -> float:
    """What the tree adds to the modified BIC for vines (Nagler, Bumann and Czado 2019)."""
    chance = LINK_CHANCE**depth
    return sum(
        math.log(days) * edge.pair.npars - 2 * (edge.loglik + math.log(chance if edge.pair.npars else 1 - chance))
        for edge in tree
    )


def _next_conditionals(tree: list[Edge], known: Conditionals) -> Conditionals:
    following: Conditionals = defaultdict(dict)
    for first, second, given, pair, _ in tree:
        values = known[given][first], known[given][second]
        following[given | {second}][first] = conditional(pair, *values, of_first=True)
        following[given | {first}][second] = conditional(pair, *values, of_first=False)
    return following


def _assembled(trees: list[list[Edge]], size: int) -> Any:
    pairs = {}
    for tree in trees:
        for edge in tree:
            pairs[edge.first, edge.second] = edge.pair
            pairs[edge.second, edge.first] = edge.pair.flip()
    links = [[(edge.first, edge.second, sorted(edge.given)) for edge in tree] for tree in trees]
    structure = pv.RVineStructure.from_trees(size, links)
    order = structure.order
    partners = structure.matrix.tolist()
    by_place = [
        [pairs[order[column], partners[depth][column]] for column in range(len(tree))]
        for depth, tree in enumerate(trees)
    ]
    return pv.Vinecop.from_structure(structure, pair_copulas=by_place)


def draw(vine: Any, uniforms: Floats) -> Floats:
    """The inverse Rosenblatt transform of `uniforms`, (draws, stocks). The vine's last stock keeps its own."""
    matrix = vine.matrix.tolist()
    columns = [
        (stock, [matrix[depth][column] for depth in range(min(vine.trunc_lvl, vine.dim - 1 - column))])
        for column, stock in enumerate(vine.order)
    ]
    needed = {(other, frozenset(others[:depth])) for _, others in columns for depth, other in enumerate(others)}
    known: Conditionals = defaultdict(dict)
    for column, (stock, others) in reversed(list(enumerate(columns))):
        value = known[frozenset(others)][stock] = np.ascontiguousarray(uniforms[:, stock - 1])
        for depth, other in reversed(list(enumerate(others))):
            given = frozenset(others[:depth])
            pair = vine.get_pair_copula(depth, column)
            value = known[given][stock] = conditional_quantile(pair, value, known[given][other])
            if (other, given | {stock}) in needed:
                known[given | {stock}][other] = conditional(pair, value, known[given][other], of_first=False)
    return np.column_stack([known[frozenset()][stock] for stock in range(1, vine.dim + 1)])
