"""One dependence model, from margins to portfolios. The comparison and the backtest both call this."""

from dataclasses import dataclass, field, replace
from typing import Literal

from cvarport.allocation.measure import Portfolio
from cvarport.allocation.objectives import Objective
from cvarport.allocation.portfolios import allocate
from cvarport.dependence.choices import ModelChoice
from cvarport.dependence.fit import fit_dependence
from cvarport.dependence.model import Dependence
from cvarport.errors import InfeasibleError, NumericalError
from cvarport.mandates.mandate import Mandate
from cvarport.margins.model import Margins
from cvarport.risk.build import build_risk
from cvarport.risk.model import RiskModel
from cvarport.studies.remit import Remit
from cvarport.studies.settings import ModelSettings

# What the data or the limits can do to one model. Any other error is in the input or the code, and stops the study.
MODEL_FAILURES = (NumericalError, InfeasibleError)


@dataclass(frozen=True, eq=False)
class ModelRun:
    """The stages that a model got through. `error` says why there are no portfolios, if there are none."""

    dependence: Dependence | None = None
    risk: RiskModel | None = None
    portfolios: dict[str, Portfolio] = field(default_factory=dict)
    error: NumericalError | InfeasibleError | None = None
    objectives: dict[str, Objective] = field(default_factory=dict)

    @property
    def failure(self) -> Literal["infeasible", "failed"]:
        return "infeasible" if isinstance(self.error, InfeasibleError) else "failed"


def fit_model(model: ModelChoice, margins: Margins, settings: ModelSettings) -> ModelRun:
    """The dependence and its risk, with no portfolios. A failure is returned, so that the other models can go on."""
    try:
        dependence = fit_dependence(model, margins, settings)
    except NumericalError as error:
        return ModelRun(error=error)
    return ModelRun(dependence, build_risk(margins, dependence, settings, settings.seed))


def under_remit(fitted: ModelRun, remit: Remit) -> ModelRun:
    if fitted.risk is None:
        return fitted
    return replace(fitted, risk=remit.widened(fitted.risk), objectives=remit.objectives(fitted.risk))


def with_portfolios(run: ModelRun, mandate: Mandate, seed: int) -> ModelRun:
    if run.risk is None:
        return run
    try:
        return replace(run, portfolios=allocate(run.risk, mandate, seed, objectives=run.objectives))
    except MODEL_FAILURES as error:
        return replace(run, error=error)


def run_model(model: ModelChoice, margins: Margins, remit: Remit) -> ModelRun:
    fitted = fit_model(model, margins, remit.settings)
    return with_portfolios(under_remit(fitted, remit), remit.mandate, remit.settings.seed)
