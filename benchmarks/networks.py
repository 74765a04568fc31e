"""Waldorp's simulation: precision, recall and coverage of every graph estimator.

    python benchmarks/networks.py [RUNS]

64 nodes and 2,000 rows. Sparse graphs have 20 edges (Erdős-Rényi) or 63 (Barabási-Albert); dense ones 200 or 183.
"""

import sys

import networkx as nx
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from cvarport import estimate_graph
from cvarport.graphs.settings import METHODS

NODES, ROWS, STRENGTH = 64, 2000, 0.25
GRAPHS = {
    "ER sparse": lambda seed: nx.gnm_random_graph(NODES, 20, seed),
    "ER dense": lambda seed: nx.gnm_random_graph(NODES, 200, seed),
    "BA sparse": lambda seed: nx.barabasi_albert_graph(NODES, 1, seed),
    "BA dense": lambda seed: nx.barabasi_albert_graph(NODES, 3, seed),
}
# The slides tune their lassos by cross-validation; best_subset cannot finish at this size.
ESTIMATORS = [(method, "ebic") for method in METHODS if method != "best_subset"] + [
    ("nodewise_or", "cv"),
    ("glasso", "cv"),
]


def simulate(graph, seed, nu=None):
    """Data, and the true partial correlations: ±0.25, or as near as keeps the precision matrix positive definite."""
    rng = np.random.default_rng(seed)
    signs = np.triu(nx.to_numpy_array(graph) * rng.choice([-1, 1], (NODES, NODES)), 1)
    partial = (signs + signs.T) * min(STRENGTH, 0.9 / np.linalg.eigvalsh(signs + signs.T)[-1])
    data = rng.multivariate_normal(np.zeros(NODES), np.linalg.inv(np.eye(NODES) - partial), ROWS, method="cholesky")
    return (data if nu is None else data / np.sqrt(rng.chisquare(nu, (ROWS, 1)) / nu)), partial


def score(kind, nu, seed, estimators):
    data, partial = simulate(GRAPHS[kind](seed), seed, nu)
    pairs = np.triu_indices(NODES, 1)
    rows = []
    for method, penalty in estimators:
        graph = estimate_graph(data, method, penalty=penalty)
        found, true = graph.selected[pairs], partial[pairs] != 0
        covered = np.nan if graph.lower is None else ((graph.lower <= partial) & (partial <= graph.upper))[pairs].mean()
        graph_name = f"{kind}, t({nu})" if nu else kind
        method_name = f"{method} (cv)" if penalty == "cv" else method
        rows.append((graph_name, method_name, (found & true).sum(), found.sum(), true.sum(), covered))
    return rows


def main(runs):
    cases = [("ER sparse", None), ("ER sparse", 8), ("ER dense", None), ("BA sparse", None), ("BA dense", None)]
    results = Parallel(-1)(delayed(score)(*case, seed, ESTIMATORS) for case in cases for seed in range(runs))
    table = pd.DataFrame(
        [row for rows in results for row in rows], columns=["graph", "method", "right", "found", "true", "coverage"]
    )
    means = table.groupby(["graph", "method"], sort=False).mean()
    means = means.assign(precision=means["right"] / means["found"], recall=means["right"] / means["true"])
    print(means[["precision", "recall", "coverage"]].to_string(float_format="{:.3f}".format, na_rep=""))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
