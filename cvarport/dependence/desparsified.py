"""The maximum-likelihood correlation on the graph of links that the desparsified lasso finds significant."""

from dataclasses import replace

import numpy as np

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
    sample = Sample(margins.normal_scores)
    absent = np.where(estimate(sample, "desparsified", settings).selected, 0.0, 1.0)
    fitted = graphical_lasso(sample.correlation, FORBIDDING_PENALTY, absent)
    return replace(from_precision(fitted, margins.tickers), details={"links": fitted.edge_count})
