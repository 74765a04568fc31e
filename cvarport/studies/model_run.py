"""One dependence model, from margins to portfolios. The comparison and the backtest both call this."""

from dataclasses import dataclass, field

import pandas as pd

from cvarport.allocation.mandate import Mandate, build_mandate
from cvarport.allocation.portfolios import Portfolio, allocate
from cvarport.allocation.settings import Limits
from cvarport.dependence.model import Dependence, fit_dependence
from cvarport.errors import CvarportError, DataError, InfeasibleError, NumericalError
from cvarport.margins.model import Margins
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.risk.build import build_risk
from cvarport.risk.model import RiskModel
from cvarport.studies.settings import ModelSettings

ADV_DAYS = 60


@dataclass(frozen=True, eq=False)
class ModelRun:
    """The stages that a model got through. `error` says why there are no portfolios, if there are none."""

    dependence: Dependence | None = None
    risk: RiskModel | None = None
    portfolios: dict[str, Portfolio] = field(default_factory=dict)
    error: CvarportError | None = None

    @property
    def failure(self) -> str:
        return "infeasible" if isinstance(self.error, InfeasibleError) else "failed"


def mandate_for(
    prices: Prices, returns: Returns, limits: Limits, expected_returns: pd.Series | None, value: float | None
) -> Mandate:
    """The limits for the eligible stocks, in a portfolio worth `value` dollars."""
    return build_mandate(
        returns.tickers,
        limits,
        universe=prices.tickers,
        groups=prices.groups,
        days_traded=returns.recent_turnover(ADV_DAYS) / value if value else None,
        expected_returns=expected_returns,
    )


def run_model(model: str, margins: Margins, mandate: Mandate, settings: ModelSettings) -> ModelRun:
    """A failure is returned, not raised, so that the other models can go on."""
    dependence = risk = None
    try:
        dependence = fit_dependence(model, margins, settings)
        risk = build_risk(margins, dependence, settings, settings.seed)
        return ModelRun(dependence, risk, allocate(risk, mandate, settings.seed))
    except DataError:
        raise
    except CvarportError as error:
        return ModelRun(dependence, risk, error=error)
    except (ArithmeticError, ValueError, RuntimeError) as error:  # how the numerical libraries give up
        return ModelRun(dependence, risk, error=NumericalError(f"{type(error).__name__}: {error}"))
