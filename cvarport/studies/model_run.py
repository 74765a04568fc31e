"""One dependence model, from a forecast to portfolios. The comparison and the backtest both call this."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from cvarport.allocation.fund_objectives import fund_objectives
from cvarport.allocation.measure import Portfolio
from cvarport.allocation.objectives import Objective
from cvarport.allocation.portfolios import every_portfolio
from cvarport.allocation.region import Region
from cvarport.allocation.registry import MAX_RETURN, MIN_ACTIVE_CVAR, OBJECTIVES
from cvarport.allocation.searches.search import Search
from cvarport.dependence.choices import ModelChoice
from cvarport.dependence.fit import fit_dependence
from cvarport.dependence.model import Dependence
from cvarport.errors import DataError, InfeasibleError, NumericalError
from cvarport.mandates.mandate import Mandate
from cvarport.margins.model import Margins
from cvarport.risk.build import build_risk
from cvarport.risk.model import Risk
from cvarport.settings import suggestion
from cvarport.studies.inputs import Inputs
from cvarport.studies.settings import DecisionSettings, ModelSettings

# What the data or the limits can do to one model. Any other error is in the input or the code, and stops the study.
MODEL_FAILURES = (NumericalError, InfeasibleError)


@dataclass(frozen=True, eq=False)
class ModelRun:
    """The stages that a model got through. `error` says why there are no portfolios, if there are none."""

    dependence: Dependence | None = None
    risk: Risk | None = None
    portfolios: dict[str, Portfolio] = field(default_factory=dict)
    error: NumericalError | InfeasibleError | None = None
    objectives: dict[str, Objective] = field(default_factory=dict)

    @property
    def failure(self) -> Literal["infeasible", "failed"]:
        """The kind of the `error`, as the results name it."""
        return "infeasible" if isinstance(self.error, InfeasibleError) else "failed"


def portfolio_names(given: Inputs, settings: DecisionSettings, has_returns: bool) -> list[str]:
    """The optimised portfolios that these inputs allow. The one that is to lead must be among them."""
    names = list(OBJECTIVES)
    if given.has_benchmark(settings):
        names.append(MIN_ACTIVE_CVAR)
    if has_returns and settings.max_cvar:
        names.append(MAX_RETURN)
    names += given.objectives
    needs = {MIN_ACTIVE_CVAR: "needs --benchmark.", MAX_RETURN: "needs --expected-returns and --max-cvar."}
    if settings.portfolio not in names:
        unknown = f"is not a portfolio.{suggestion(settings.portfolio, [*OBJECTIVES, *needs])}"
        raise DataError(f"--portfolio {settings.portfolio} {needs.get(settings.portfolio, unknown)}")
    return names


def search_of(settings: DecisionSettings) -> Search:
    """The seed and method of search that these settings ask for."""
    return Search(settings.seed, settings.search)


def fit_model(model: ModelChoice, margins: Margins, settings: ModelSettings) -> ModelRun:
    """The dependence and its risk, with no portfolios. A failure is returned, so that the other models can go on."""
    try:
        dependence = fit_dependence(model, margins, settings)
    except NumericalError as error:
        return ModelRun(error=error)
    return ModelRun(dependence, build_risk(margins, dependence, settings, settings.seed))


def under_mandate(
    fitted: ModelRun, mandate: Mandate, own: Mapping[str, Objective], settings: DecisionSettings
) -> ModelRun:
    """A fitted model made ready to allocate.

    Its risk is carried to the mandate's stocks. It gains the objectives that need more than that risk, and the
    caller's `own`.
    """
    fund, forecast = mandate.fund, mandate.fund.forecast
    assert forecast
    if fitted.risk is None:
        return fitted
    with_benchmark = None if forecast.benchmark is None else forecast.under(fitted.risk)
    objectives = fund_objectives(mandate, with_benchmark, settings.cash_rate)
    return replace(fitted, risk=forecast.under(fitted.risk, fund.tickers), objectives={**objectives, **own})


def with_portfolios(run: ModelRun, region: Region, settings: DecisionSettings) -> ModelRun:
    """The run with its portfolios in the `region`, or with the error that prevented them."""
    if run.risk is None:
        return run
    try:
        return replace(run, portfolios=every_portfolio(run.risk, region, search_of(settings), run.objectives))
    except MODEL_FAILURES as error:
        return replace(run, error=error)


def run_model(
    model: ModelChoice, margins: Margins, region: Region, own: Mapping[str, Objective], settings: DecisionSettings
) -> ModelRun:
    """Fit one model and find its portfolios. `own` are the caller's objectives."""
    fitted = under_mandate(fit_model(model, margins, settings), region.mandate, own, settings)
    return with_portfolios(fitted, region, settings)
