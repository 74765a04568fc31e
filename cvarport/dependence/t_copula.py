"""Student-t copula on the pseudo-observations."""

import pandas as pd

from cvarport.dependence.model import Dependence, labelled, require_more_days_than_stocks
from cvarport.dependence.settings import DependenceSettings
from cvarport.dependence.t_fit import fit_t_copula
from cvarport.margins.model import Margins
from cvarport.margins.simulation import Law
from cvarport.numerics.arrays import Floats


def fit(margins: Margins, settings: DependenceSettings) -> Dependence:
    """The t copula of the margins' uniforms, to be simulated with the t distribution of each stock's GARCH fit."""
    require_more_days_than_stocks(margins)
    return fit_to(margins.uniforms, margins.day_weights, "t")


def fit_to(uniforms: pd.DataFrame, weights: Floats, law: Law) -> Dependence:
    """The t copula of these pseudo-observations, (days, stocks). `law` is that of the margins in simulations."""
    correlation, nu, loglik = fit_t_copula(uniforms.to_numpy(), weights)
    details = {"nu": nu, "loglik": loglik}
    return Dependence(labelled(correlation, list(uniforms.columns)), details=details, nu=nu, law=law)
