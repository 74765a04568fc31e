"""Adaptive graphical lasso on the normal scores."""

from cvarport.dependence.glasso import from_precision
from cvarport.dependence.model import Dependence
from cvarport.dependence.settings import DependenceSettings
from cvarport.graphs.glasso import fit_glasso
from cvarport.graphs.tuning import Sample
from cvarport.margins.model import Margins


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    return from_precision(fit_glasso(Sample(margins.normal_scores), settings.penalty, adaptive=True), margins.tickers)
