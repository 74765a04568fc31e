"""One dependence model, from margins to portfolios. The comparison and the backtest both call this."""

from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from cvarport.allocation.measure import Portfolio
from cvarport.allocation.portfolios import allocate
from cvarport.dependence.choices import ModelChoice
from cvarport.dependence.fit import fit_dependence
from cvarport.dependence.model import Dependence
from cvarport.errors import InfeasibleError, NumericalError
from cvarport.mandates.build import build_mandate
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.settings import Limits
from cvarport.margins.model import Margins
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.risk.build import build_risk
from cvarport.risk.model import RiskModel
from cvarport.studies.settings import ModelSettings

ADV_DAYS = 60
# What the data or the limits can do to one model. Any other error is in the input or the code, and stops the study.
MODEL_FAILURES = (NumericalError, InfeasibleError)


@dataclass(frozen=True, eq=False)
class ModelRun:
    """The stages that a model got through. `error` says why there are no portfolios, if there are none."""

    dependence: Dependence | None = None
    risk: RiskModel | None = None
    portfolios: dict[str, Portfolio] = field(default_factory=dict)
    error: NumericalError | InfeasibleError | None = None

    @property
    def failure(self) -> Literal["infeasible", "failed"]:
        return "infeasible" if isinstance(self.error, InfeasibleError) else "failed"


def mandate_for(
    prices: Prices, returns: Returns, limits: Limits, expected_returns: "pd.Series[float] | None", value: float | None
) -> Mandate:
    """The limits for the eligible stocks, in a portfolio worth `value` dollars."""
    return build_mandate(
        returns.tickers,
        limits,
        universe=prices.tickers,
        groups=prices.groups,
        liquidity=returns.recent_traded_value(ADV_DAYS) / value if value else None,
        expected_returns=expected_returns,
    )


def fit_model(model: ModelChoice, margins: Margins, settings: ModelSettings) -> ModelRun:
    """The dependence and its risk, with no portfolios. A failure is returned, so that the other models can go on."""
    try:
        dependence = fit_dependence(model, margins, settings)
    except NumericalError as error:
        return ModelRun(error=error)
    return ModelRun(dependence, build_risk(margins, dependence, settings, settings.seed))


def with_portfolios(fitted: ModelRun, mandate: Mandate, seed: int) -> ModelRun:
    if fitted.risk is None:
        return fitted
    try:
        return replace(fitted, portfolios=allocate(fitted.risk, mandate, seed))
    except MODEL_FAILURES as error:
        return replace(fitted, error=error)


def run_model(model: ModelChoice, margins: Margins, mandate: Mandate, settings: ModelSettings) -> ModelRun:
    return with_portfolios(fit_model(model, margins, settings), mandate, settings.seed)
