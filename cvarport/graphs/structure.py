"""A graph's clusters, and places to draw its nodes."""

import math

import numpy as np

from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.kernels import kernel

CELLS_PER_NODE = 3.0
CENTRE_PULL = 0.15
LAYOUT_STEPS = 100


def find_clusters(strength: Floats, seed: int) -> Ints:
    """Louvain communities (Blondel et al. 2008) of the positive links, numbered from 1 by size. A loner is in 0."""
    import networkx as nx  # slow to import, and only the network study needs it

    communities = nx.community.louvain_communities(nx.from_numpy_array(np.maximum(strength, 0)), seed=seed)
    clusters = np.zeros(len(strength), dtype=np.intp)
    for number, members in enumerate(sorted(communities, key=lambda members: (-len(members), min(members))), 1):
        clusters[list(members)] = number if len(members) > 1 else 0
    return clusters


def place_nodes(strength: Floats, clusters: Ints | None = None) -> Floats:
    """(nodes, 2) in the unit square, with linked nodes near each other and no two labels touching."""
    size = len(strength)
    attraction = np.where(strength != 0, 0.5 + 2 * np.abs(strength), 0.0) * (1 - np.eye(size))
    if clusters is not None:
        attraction *= np.where(np.equal.outer(clusters, clusters), 1.0, 0.25)
    # A weak tie to an unseen centre keeps unlinked nodes from flying off and squeezing the rest.
    attraction = np.pad(attraction, (0, 1), constant_values=CENTRE_PULL)
    places = np.random.default_rng(0).random((2, size + 1))
    _settle(attraction, places[0], places[1])
    points = places.T[:size]
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    if size <= 30 and np.all(_squared_distances(points, points)[np.triu_indices(size, 1)] > 0.07**2):
        return np.asarray(points)
    from scipy.optimize import linear_sum_assignment  # slow to import, and only crowded pictures need it

    # Each node then takes its own cell of a honeycomb, as near to its place as the others allow.
    side = math.ceil(math.sqrt(max(CELLS_PER_NODE * size, 150)))
    row, column = np.divmod(np.arange(side * side), side)
    cells = np.column_stack([(column + 0.5 * (row % 2)) / (side - 0.5), row / (side - 1)])
    return np.asarray(cells[linear_sum_assignment(_squared_distances(points, cells))[1]])


def _squared_distances(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.add.outer(np.sum(first**2, axis=1), np.sum(second**2, axis=1)) - 2 * first @ second.T)


@kernel
def _settle(attraction: Floats, x: Floats, y: Floats) -> None:
    """All nodes repel, links pull, and each step along the net force is shorter (Fruchterman and Reingold 1991)."""
    spacing = 1 / math.sqrt(x.size)
    force_x = np.empty(x.size)
    force_y = np.empty(x.size)
    for step in range(LAYOUT_STEPS):
        force_x[:] = 0.0
        force_y[:] = 0.0
        for other in range(x.size):
            for node in range(x.size):
                across = x[node] - x[other]
                up = y[node] - y[other]
                square = max(across**2 + up**2, 1e-4)
                push = spacing**2 / square - attraction[other, node] * math.sqrt(square) / spacing
                force_x[node] += push * across
                force_y[node] += push * up
        for node in range(x.size):
            stride = 0.1 * (1 - step / LAYOUT_STEPS) / max(math.hypot(force_x[node], force_y[node]), 0.01)
            x[node] += stride * force_x[node]
            y[node] += stride * force_y[node]
