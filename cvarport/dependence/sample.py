"""Baseline: the correlation of the returns themselves, unfiltered."""

from cvarport.dependence.model import Dependence, labelled
from cvarport.dependence.settings import DependenceSettings
from cvarport.margins.model import Margins
from cvarport.numerics.correlation import gap_correlation


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    """A Gaussian copula on the returns' weighted correlation, to show what the other models add."""
    return Dependence(
        labelled(gap_correlation(margins.returns.one_day.to_numpy(), margins.day_weights), margins.tickers)
    )
