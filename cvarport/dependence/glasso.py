"""Graphical lasso on the normal scores."""

import numpy as np
import pandas as pd

from cvarport.dependence.factors import FactorSplit, split_factors
from cvarport.dependence.model import Dependence, labelled
from cvarport.dependence.settings import DependenceSettings
from cvarport.graphs.glasso import SparsePrecision, fit_glasso
from cvarport.margins.model import Margins
from cvarport.numerics.correlation import to_correlation


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    """A Gaussian copula with a sparse precision matrix, for what any common factors leave."""
    split = split_factors(margins, settings)
    return from_precision(fit_glasso(split.rest, settings.penalty), split, margins.tickers)


def from_precision(sparse: SparsePrecision, split: FactorSplit, tickers: list[str]) -> Dependence:
    """The dependence that a sparse precision matrix of the split's rest implies, with its links as edges."""
    first, second = np.nonzero(np.triu(sparse.precision, 1))
    names = np.array(tickers, dtype=object)
    partial = sparse.partial_correlation[first, second]
    return Dependence(
        labelled(split.whole_correlation(to_correlation(np.linalg.inv(sparse.precision))), tickers),
        pd.DataFrame({"ticker_a": names[first], "ticker_b": names[second], "partial_correlation": partial}),
        {"penalty": sparse.penalty, "links": sparse.edge_count},
    )
