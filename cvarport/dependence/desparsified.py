"""The maximum-likelihood correlation on the graph of links that the desparsified lasso finds significant."""

from dataclasses import replace

import numpy as np

from cvarport.dependence.factors import split_factors
from cvarport.dependence.glasso import from_precision
from cvarport.dependence.model import Dependence
from cvarport.dependence.settings import DependenceSettings
from cvarport.graphs.estimate import estimate
from cvarport.graphs.glasso import graphical_lasso
from cvarport.graphs.tuning import Sample
from cvarport.margins.model import Margins

# Correlations differ by at most two, so any penalty above that forbids a link.
FORBIDDING_PENALTY = 10.0


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    """A Gaussian copula whose links are chosen by tests, and then fitted with no shrinkage."""
    split = split_factors(margins, settings)
    # Its tests take all days as equal. The strength of the links that pass them comes from the weighted days.
    graph = estimate(Sample(split.rest.data), "desparsified", settings)
    absent = np.where(graph.selected, 0.0, 1.0)
    fitted = graphical_lasso(split.rest.correlation, FORBIDDING_PENALTY, absent)
    return replace(from_precision(fitted, split, margins.tickers), details={"links": fitted.edge_count})
