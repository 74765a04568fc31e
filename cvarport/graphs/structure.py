"""A graph's clusters, and places to draw its nodes."""

import math

import networkx as nx
import numpy as np
from scipy import optimize, spatial

from cvarport.numerics.arrays import Floats, Ints

CELLS_PER_NODE = 3.0
CENTRE_PULL = 0.15
ISOLATED_A_ROW = 15
ROW_HEIGHT = 0.1  # room for a marker and its label
MOST_FOR_ISOLATED = 0.3


def find_clusters(strength: Floats, seed: int) -> Ints:
    """Louvain communities (Blondel et al. 2008) of the positive links, numbered from 1 by size. Lone nodes get 0."""
    communities = nx.community.louvain_communities(nx.from_numpy_array(np.maximum(strength, 0)), seed=seed)
    clusters = np.zeros(len(strength), dtype=np.intp)
    for number, members in enumerate(sorted(communities, key=lambda members: (-len(members), min(members))), 1):
        clusters[list(members)] = number if len(members) > 1 else 0
    return clusters


def place_nodes(strength: Floats, clusters: Ints | None = None) -> Floats:
    """(nodes, 2) in the unit square. Those with no link stand in rows at the foot, and the rest fill what is above."""
    is_linked = (strength != 0).sum(axis=1) > (np.diag(strength) != 0)
    isolated = int(np.sum(~is_linked))
    across = max(ISOLATED_A_ROW, math.ceil(math.sqrt(4 * isolated)))
    row, column = np.divmod(np.arange(isolated), across)
    space = MOST_FOR_ISOLATED if is_linked.any() else 1.0
    height = min(ROW_HEIGHT, space / (row.max(initial=0) + 2))
    points = np.empty((len(strength), 2))
    points[~is_linked] = np.column_stack([column / (across - 1), row * height])
    if is_linked.any():
        floor = (row.max() + 2) * height if row.size else 0.0
        found = _place_linked(strength[np.ix_(is_linked, is_linked)], None if clusters is None else clusters[is_linked])
        points[is_linked] = found * [1, 1 - floor] + [0, floor]
    return points


def _place_linked(strength: Floats, clusters: Ints | None) -> Floats:
    """Linked nodes are near each other, and no two labels touch."""
    size = len(strength)
    attraction = np.where(strength != 0, 0.5 + 2 * np.abs(strength), 0.0) * (1 - np.eye(size))
    if clusters is not None:
        attraction *= np.where(np.equal.outer(clusters, clusters), 1.0, 0.25)
    graph = nx.from_numpy_array(attraction)
    # A weak tie to an unseen centre keeps small separate groups from flying off and squeezing the rest.
    graph.add_weighted_edges_from((size, node, CENTRE_PULL) for node in range(size))
    places = nx.spring_layout(graph, iterations=100, seed=0)
    points = np.array([places[node] for node in range(size)], dtype=float)
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    if size <= 30 and spatial.distance.pdist(points).min() > 0.07:
        return np.asarray(points)
    # Each node then takes its own cell of a honeycomb, as near to its place as the others allow.
    side = math.ceil(math.sqrt(max(CELLS_PER_NODE * size, 150)))
    row, column = np.divmod(np.arange(side * side), side)
    cells = np.column_stack([(column + 0.5 * (row % 2)) / (side - 0.5), row / (side - 1)])
    _, taken = optimize.linear_sum_assignment(spatial.distance.cdist(points, cells, "sqeuclidean"))
    return np.asarray(cells[taken])
