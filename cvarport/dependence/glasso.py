"""Graphical lasso on the normal scores."""

import numpy as np
import pandas as pd

from cvarport.dependence.model import Dependence, labelled
from cvarport.dependence.settings import DependenceSettings
from cvarport.graphs.glasso import SparsePrecision, fit_glasso
from cvarport.graphs.tuning import Sample
from cvarport.margins.model import Margins
from cvarport.numerics.correlation import to_correlation


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    return from_precision(fit_glasso(Sample(margins.normal_scores), settings.penalty), margins.tickers)


def from_precision(sparse: SparsePrecision, tickers: list[str]) -> Dependence:
    first, second = np.nonzero(np.triu(sparse.precision, 1))
    names, partial = np.array(tickers, dtype=object), sparse.partial_correlation[first, second]
    return Dependence(
        labelled(to_correlation(np.linalg.inv(sparse.precision)), tickers),
        pd.DataFrame({"ticker_a": names[first], "ticker_b": names[second], "partial_correlation": partial}),
        {"penalty": sparse.penalty, "links": sparse.edge_count},
    )
