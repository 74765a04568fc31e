"""From margins and dependence to a risk model."""

import numpy as np

from cvarport.arrays import Floats
from cvarport.correlation import gap_correlation
from cvarport.dependence.model import Dependence
from cvarport.margins.model import Margins
from cvarport.margins.settings import MarginSettings
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import RiskModel
from cvarport.risk.settings import RiskSettings
from cvarport.risk.tails import (
    PortfolioResiduals,
    PortfolioTail,
)


def build_risk(margins: Margins, dependence: Dependence, settings: RiskSettings | None = None) -> RiskModel:
    """The model's own measure, which its portfolios are optimised on."""
    settings = settings or RiskSettings()
    return _closed_form(margins, dependence.correlation.to_numpy(), settings.risk, settings)


def yardstick(margins: Margins, settings: RiskSettings | None = None) -> ClosedFormRisk:
    """The one measure for all models: fitted tail, zero mean, blend volatilities, pairwise normal scores."""
    margins = margins.with_settings(MarginSettings())
    return _closed_form(margins, gap_correlation(margins.normal_scores), "fitted", settings or RiskSettings())


def _closed_form(margins: Margins, correlation: Floats, shape: str, settings: RiskSettings) -> ClosedFormRisk:
    volatility, confidence = margins.volatility.to_numpy(), settings.confidence
    covariance = correlation * np.outer(volatility, volatility)
    tail = PortfolioTail(shape, confidence, PortfolioResiduals(margins.one_day_residuals.to_numpy(), covariance))
    return ClosedFormRisk(margins.tickers, confidence, margins.mean.to_numpy(), covariance, tail)
