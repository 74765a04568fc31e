"""A graph's clusters, and places to draw its nodes."""

import math

import networkx as nx
import numpy as np
from scipy import optimize, spatial

from cvarport.numerics.arrays import Floats, Ints

# The layout's figures are judgements of what reads well. Lengths are shares of the picture's side.
CENTRE_PULL = 0.15
# A link's spring has the first strength, plus the second times the link's. Between clusters it keeps only the third.
LEAST_SPRING = 0.5
SPRING_PER_STRENGTH = 2
SHARE_BETWEEN_CLUSTERS = 0.25
# Up to so many nodes, all further apart than this, stay where the springs leave them. Others move to a honeycomb.
MOST_UNMOVED = 30
LEAST_DISTANCE = 0.07
CELLS_PER_NODE = 3.0
FEWEST_CELLS = 150
# Nodes with no link stand in rows of at least so many, which take at most `MOST_FOR_ISOLATED` of the height.
ISOLATED_A_ROW = 15
ROW_HEIGHT = 0.1  # room for a marker and its label
MOST_FOR_ISOLATED = 0.3


def find_clusters(strength: Floats, seed: int) -> Ints:
    """Louvain communities (Blondel et al. 2008) of the positive links, numbered from 1 by size. Lone nodes get 0."""
    communities = nx.community.louvain_communities(nx.from_numpy_array(np.maximum(strength, 0)), seed=seed)
    clusters = np.zeros(len(strength), dtype=np.intp)
    largest_first = sorted(communities, key=lambda members: (-len(members), min(members)))
    for number, members in enumerate(largest_first, 1):
        clusters[list(members)] = number if len(members) > 1 else 0
    return clusters


def place_nodes(strength: Floats, clusters: Ints | None = None) -> Floats:
    """Where to draw each node, (nodes, 2) in the unit square, from the links' `strength`, (nodes, nodes).

    Those with no link stand in rows at the foot, and the rest fill what is above.
    """
    off_diagonal = ~np.eye(len(strength), dtype=bool)
    is_linked = ((strength != 0) & off_diagonal).any(axis=1)
    isolated = int(np.sum(~is_linked))
    across = max(ISOLATED_A_ROW, math.ceil(math.sqrt(4 * isolated)))
    row, column = np.divmod(np.arange(isolated), across)
    space = MOST_FOR_ISOLATED if is_linked.any() else 1.0
    height = min(ROW_HEIGHT, space / (row.max(initial=0) + 2))
    points = np.empty((len(strength), 2))
    points[~is_linked] = np.column_stack([column / (across - 1), row * height])
    if is_linked.any():
        floor = (row.max() + 2) * height if row.size else 0.0
        linked_clusters = None if clusters is None else clusters[is_linked]
        linked_points = _place_linked(strength[np.ix_(is_linked, is_linked)], linked_clusters)
        points[is_linked] = linked_points * [1, 1 - floor] + [0, floor]
    return points


def _place_linked(strength: Floats, clusters: Ints | None) -> Floats:
    """Points at which linked nodes are near each other, and no two labels touch."""
    points = _spring_layout(strength, clusters)
    if len(points) <= MOST_UNMOVED and spatial.distance.pdist(points).min() > LEAST_DISTANCE:
        return points
    return _on_honeycomb(points)


def _spring_layout(strength: Floats, clusters: Ints | None) -> Floats:
    """Where the nodes come to rest if each link is a spring, stretched to fill the unit square."""
    size = len(strength)
    springs = LEAST_SPRING + SPRING_PER_STRENGTH * np.abs(strength)
    attraction = np.where(strength != 0, springs, 0.0) * (1 - np.eye(size))
    if clusters is not None:
        attraction *= np.where(np.equal.outer(clusters, clusters), 1.0, SHARE_BETWEEN_CLUSTERS)
    graph = nx.from_numpy_array(attraction)
    # A weak tie to an unseen centre keeps small separate groups from flying off and squeezing the rest.
    graph.add_weighted_edges_from((size, node, CENTRE_PULL) for node in range(size))
    places = nx.spring_layout(graph, iterations=100, seed=0)
    points = np.array([places[node] for node in range(size)], dtype=float)
    return np.asarray((points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9))


def _on_honeycomb(points: Floats) -> Floats:
    """A cell of a honeycomb for each point, as near to it as the others allow."""
    side = math.ceil(math.sqrt(max(CELLS_PER_NODE * len(points), FEWEST_CELLS)))
    row, column = np.divmod(np.arange(side * side), side)
    cells = np.column_stack([(column + 0.5 * (row % 2)) / (side - 0.5), row / (side - 1)])
    _, taken = optimize.linear_sum_assignment(spatial.distance.cdist(points, cells, "sqeuclidean"))
    return np.asarray(cells[taken])
