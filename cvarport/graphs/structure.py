"""A graph's clusters, and places to draw its nodes."""

import math

import networkx as nx
import numpy as np
from scipy import optimize, sparse, spatial

from cvarport.arrays import Floats, Ints

CELLS_PER_NODE = 3.0


def find_clusters(strength: Floats, seed: int) -> Ints:
    """Louvain communities (Blondel et al. 2008) of the positive links, numbered from 1 by size. A loner is in 0."""
    communities = nx.community.louvain_communities(nx.from_numpy_array(np.maximum(strength, 0)), seed=seed)
    clusters = np.zeros(len(strength), dtype=np.intp)
    for number, members in enumerate(sorted(communities, key=lambda members: (-len(members), min(members))), 1):
        clusters[list(members)] = number if len(members) > 1 else 0
    return clusters


def place_nodes(strength: Floats, clusters: Ints | None = None) -> Floats:
    """(nodes, 2) in the unit square, with linked nodes near each other and no two labels touching."""
    size, linked = len(strength), strength != 0
    lengths = np.where(linked, 1 / (0.5 + 2 * np.abs(strength)), 0.0)
    if clusters is not None:
        lengths *= np.where(np.equal.outer(clusters, clusters), 1.0, 2.0)
    distance = sparse.csgraph.shortest_path(lengths, directed=False)
    distance[np.isinf(distance)] = 1.1 * max(distance[np.isfinite(distance)].max(), 1.0)
    # Stress majorisation (Gansner et al. 2004), from classical scaling; the spiral parts nodes that start together.
    centred = distance**2 - (distance**2).mean(axis=0)
    values, vectors = np.linalg.eigh(-(centred - centred.mean(axis=1, keepdims=True)) / 2)
    turn = 2.4 * np.arange(size)
    points = vectors[:, :-3:-1] * np.sqrt(np.abs(values[:-3:-1])) + 0.05 * np.column_stack([np.cos(turn), np.sin(turn)])
    pull = 1 / (distance + np.eye(size)) ** 2 - np.eye(size)
    solve = np.linalg.pinv(np.diag(pull.sum(axis=1)) - pull, hermitian=True)
    for _ in range(150):
        push = pull * distance / np.maximum(spatial.distance.cdist(points, points), 1e-9)
        points = solve @ (push.sum(axis=1, keepdims=True) * points - push @ points)
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    if size <= 30 and spatial.distance.pdist(points).min() > 0.07:
        return points
    # Each node then takes its own cell of a honeycomb, as near to its place as the others allow.
    side = math.ceil(math.sqrt(max(CELLS_PER_NODE * size, 150)))
    row, column = np.divmod(np.arange(side * side), side)
    cells = np.column_stack([(column + 0.5 * (row % 2)) / (side - 0.5), row / (side - 1)])
    return cells[optimize.linear_sum_assignment(spatial.distance.cdist(points, cells, "sqeuclidean"))[1]]
