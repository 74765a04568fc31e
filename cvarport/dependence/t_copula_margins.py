"""Student-t copula after separate marginal modelling: each stock goes through its best-fitting family's CDF."""

from cvarport.dependence.model import Dependence, require_more_days_than_stocks
from cvarport.dependence.settings import DependenceSettings
from cvarport.dependence.t_copula import fit_to
from cvarport.margins.model import Margins


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    """The t copula of the fitted families' uniforms, to be simulated with those same families."""
    require_more_days_than_stocks(margins)
    return fit_to(margins.fitted_uniforms, margins.day_weights, "family")
