"""Any weights, measured on a risk model and checked against a mandate. Nothing here optimises."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from cvarport.errors import DataError, NumericalError
from cvarport.mandates.build import build_mandate
from cvarport.mandates.check import Breach, breaches
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.settings import Limits
from cvarport.market.labels import aligned_weights
from cvarport.risk.model import RiskModel, Weights

Status = Literal["ok", "nearest_feasible", "exceeds_limits"]


@dataclass(frozen=True, eq=False)
class Portfolio:
    """Weights, with their risk on the model that chose or measured them.

    Attributes
    ----------
    weights : Series
        Fractions of value, by ticker.
    risk_shares : Series
        Each stock's share of the CVaR. They sum to one.
    cvar : float
        A positive loss, as a fraction of value.
    status : {"ok", "nearest_feasible", "exceeds_limits"}
    breaches : tuple
        Each limit that is broken, with its ``limit``, ``subject``, ``value`` and ``bound``.
    """

    weights: "pd.Series[float]"
    risk_shares: "pd.Series[float]"
    cvar: float
    status: Status
    breaches: tuple[Breach, ...]


def measure(risk: RiskModel, weights: Weights, limits: Mandate | Limits | None = None) -> Portfolio:
    """Measure any weights as `allocate` measures its own.

    Parameters
    ----------
    risk : RiskModel
    weights : Series, mapping or array of shape (stocks,)
        Fractions of value.
    limits : Limits, optional
        By default those of ``Limits()``, with its cap on risk shares.

    Returns
    -------
    Portfolio
    """
    mandate = as_mandate(risk, limits)
    vector = aligned_weights(weights, risk.tickers)
    cvar = risk.cvar(vector)
    if vector.any() and not cvar > 0:
        raise NumericalError("the expected return exceeds the tail loss, so there is no CVaR to share out")
    shares = risk.risk_shares(vector)
    broken = tuple(breaches(vector, shares, mandate, cvar))
    status: Status = "exceeds_limits" if broken else "ok"
    return Portfolio(pd.Series(vector, risk.tickers), pd.Series(shares, risk.tickers), cvar, status, broken)


def as_mandate(risk: RiskModel, limits: Mandate | Limits | None) -> Mandate:
    if not isinstance(risk, RiskModel):
        raise DataError("The risk must be a RiskModel: see build_risk, RiskModel.from_covariance and from_scenarios.")
    if isinstance(limits, Mandate):
        if limits.tickers != list(risk.tickers):
            raise DataError("The mandate and the risk model must have the same tickers in the same order.")
        return limits
    if limits and limits.counts_trades:
        raise DataError("A turnover limit or a cost weight needs holdings: pass them to compare().")
    return build_mandate(risk.tickers, limits)
