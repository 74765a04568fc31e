"""Gaussian C-vine, in closed form.

Given the earlier roots, a Gaussian pair copula's parameter is the pair's partial correlation, and its Kendall's tau
is (2/π) arcsin of that. The full vine's partial correlations imply exactly the matrix that they were swept from.
"""

from typing import Any

import numpy as np
import pandas as pd

from cvarport.dependence.kendall import kendall_taus
from cvarport.dependence.model import Dependence, labelled, require_more_days_than_stocks
from cvarport.dependence.settings import DependenceSettings
from cvarport.margins.model import Margins
from cvarport.numerics.correlation import to_correlation

# The first root is the one that people read, so its leading candidates are compared on the data's own taus.
FIRST_ROOT_CANDIDATES = 10


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    require_more_days_than_stocks(margins)
    correlation = margins.score_correlation
    names, partial = np.array(margins.tickers, dtype=object), correlation
    trees: list[tuple[Any, ...]] = []
    while names.size > 1:
        tau = 2 / np.pi * np.arcsin(np.clip(partial, -1, 1))
        root = np.argmax(np.abs(tau).sum(axis=1))  # Czado, Schepsmeier and Min (2012)
        if not trees:
            leaders = np.argsort(-np.abs(tau).sum(axis=1))[:FIRST_ROOT_CANDIDATES]
            tau[leaders] = kendall_taus(margins.normal_scores, leaders)
            root = leaders[np.argmax(np.abs(tau[leaders]).sum(axis=1))]
        rest = np.arange(names.size) != root
        links = partial[root, rest]
        trees.append(([len(trees) + 1] * links.size, [names[root]] * links.size, names[rest], links, tau[root, rest]))
        names, partial = names[rest], to_correlation(partial[np.ix_(rest, rest)] - np.outer(links, links))
    columns = ("tree", "ticker_a", "ticker_b", "partial_correlation", "kendall_tau")
    edges = pd.DataFrame({name: np.concatenate([tree[k] for tree in trees]) for k, name in enumerate(columns)})
    return Dependence(labelled(correlation, margins.tickers), edges)
