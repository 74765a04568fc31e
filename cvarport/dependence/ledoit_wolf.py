"""Baseline: the returns' correlation shrunk towards independence (Ledoit and Wolf 2004)."""

import numpy as np
from sklearn.covariance import ledoit_wolf_shrinkage

from cvarport.dependence.model import Dependence, labelled
from cvarport.dependence.settings import DependenceSettings
from cvarport.margins.model import Margins
from cvarport.numerics.correlation import gap_correlation


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    """A Gaussian copula on the unfiltered returns' correlation, shrunk by Ledoit and Wolf's estimate of how much."""
    returns = margins.returns.one_day
    # Zeros fill the gaps only to size the shrinkage; the correlations are pairwise.
    standard = (returns - returns.mean()).mul(np.sqrt(margins.day_weights), axis=0).dropna(how="all").fillna(0.0)
    shrinkage = float(ledoit_wolf_shrinkage((standard / standard.std()).fillna(0.0).to_numpy()))
    sample = gap_correlation(returns.to_numpy(), margins.day_weights)
    correlation = (1 - shrinkage) * sample + shrinkage * np.eye(len(sample))
    return Dependence(labelled(correlation, margins.tickers), details={"shrinkage": shrinkage})
