"""Adaptive graphical lasso on the normal scores."""

from cvarport.dependence.factors import split_factors
from cvarport.dependence.glasso import from_precision
from cvarport.dependence.model import Dependence
from cvarport.dependence.settings import DependenceSettings
from cvarport.graphs.glasso import fit_glasso
from cvarport.margins.model import Margins


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    """A Gaussian copula with a sparse precision matrix, whose strong links are penalised less than its weak ones."""
    split = split_factors(margins, settings)
    return from_precision(fit_glasso(split.rest, settings.penalty, adaptive=True), split, margins.tickers)
