"""One dependence model, from a forecast to portfolios. The comparison and the backtest both call this."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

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
from cvarport.risk.build import BuiltRisk, build_risk
from cvarport.risk.forecast import Forecast
from cvarport.settings import suggestion
from cvarport.studies.inputs import Inputs
from cvarport.studies.settings import DecisionSettings, ModelSettings

# What the data or the limits can do to one model. Any other error is in the input or the code, and stops the study.
MODEL_FAILURES = (NumericalError, InfeasibleError)


@dataclass(frozen=True, eq=False)
class ModelRun:
    """A model that was fitted, with any portfolios. `error` says why there are none, if they were sought in vain."""

    dependence: Dependence
    risk: BuiltRisk
    portfolios: dict[str, Portfolio] = field(default_factory=dict)
    error: NumericalError | InfeasibleError | None = None
    objectives: dict[str, Objective] = field(default_factory=dict)

    @property
    def failure(self) -> Literal["infeasible", "failed"]:
        """The kind of the `error`, as the results name it."""
        return "infeasible" if isinstance(self.error, InfeasibleError) else "failed"


@dataclass(frozen=True, eq=False)
class FailedFit:
    """A model that could not be fitted. It stands among a study's runs, so it has a `ModelRun`'s results, all empty."""

    error: NumericalError
    dependence: None = None
    risk: None = None
    portfolios: dict[str, Portfolio] = field(default_factory=dict)
    failure: Literal["failed"] = "failed"


# By model.
Runs = dict[str, ModelRun | FailedFit]


class ReadyModel(NamedTuple):
    """What allocating needs of a model: its risk over a mandate's stocks, and the objectives beyond the registered."""

    risk: BuiltRisk
    objectives: dict[str, Objective]


def solved_runs(runs: Runs) -> dict[str, ModelRun]:
    """The runs that met with no error."""
    return {model: run for model, run in runs.items() if run.error is None}


def portfolio_names(inputs: Inputs, settings: DecisionSettings, has_returns: bool) -> list[str]:
    """The optimised portfolios that these inputs allow. The one that is to lead must be among them."""
    names = list(OBJECTIVES)
    if inputs.has_benchmark(settings):
        names.append(MIN_ACTIVE_CVAR)
    if has_returns and settings.max_cvar:
        names.append(MAX_RETURN)
    names += inputs.objectives
    needs = {MIN_ACTIVE_CVAR: "needs --benchmark.", MAX_RETURN: "needs --expected-returns and --max-cvar."}
    if settings.portfolio not in names:
        unknown = f"is not a portfolio.{suggestion(settings.portfolio, [*OBJECTIVES, *needs])}"
        raise DataError(f"--portfolio {settings.portfolio} {needs.get(settings.portfolio, unknown)}")
    return names


def search_of(settings: DecisionSettings) -> Search:
    """The seed and method of search that these settings ask for."""
    return Search(settings.seed, settings.search)


def fit_model(model: ModelChoice, margins: Margins, settings: ModelSettings) -> ModelRun | FailedFit:
    """The dependence and its risk, with no portfolios. A failure is returned, so that the other models can go on."""
    try:
        dependence = fit_dependence(model, margins, settings)
    except NumericalError as error:
        return FailedFit(error)
    return ModelRun(dependence, build_risk(margins, dependence, settings, settings.seed))


def under_mandate(
    risk: BuiltRisk,
    forecast: Forecast,
    mandate: Mandate,
    own_objectives: Mapping[str, Objective],
    settings: DecisionSettings,
) -> ReadyModel:
    """A fitted model's `risk` made ready to allocate.

    It is carried to the mandate's stocks. It gains the objectives that need more than that risk, and the caller's
    `own_objectives`.
    """
    with_benchmark = None if forecast.benchmark is None else forecast.under(risk)
    objectives = fund_objectives(mandate, with_benchmark, settings.cash_rate)
    return ReadyModel(forecast.under(risk, mandate.tickers), {**objectives, **own_objectives})


def portfolios_of(
    model: ReadyModel, region: Region, settings: DecisionSettings
) -> dict[str, Portfolio] | NumericalError | InfeasibleError:
    """The model's portfolios in the `region`, or the error that prevented them."""
    try:
        return every_portfolio(model.risk, region, search_of(settings), model.objectives)
    except MODEL_FAILURES as error:
        return error


def run_model(
    model: ModelChoice,
    forecast: Forecast,
    region: Region,
    own_objectives: Mapping[str, Objective],
    settings: DecisionSettings,
) -> ModelRun | FailedFit:
    """Fit one model and find its portfolios. `own_objectives` are the caller's."""
    fitted = fit_model(model, forecast.margins, settings)
    if isinstance(fitted, FailedFit):
        return fitted
    ready = under_mandate(fitted.risk, forecast, region.mandate, own_objectives, settings)
    run = ModelRun(fitted.dependence, ready.risk, objectives=ready.objectives)
    portfolios = portfolios_of(ready, region, settings)
    if isinstance(portfolios, MODEL_FAILURES):
        return replace(run, error=portfolios)
    return replace(run, portfolios=portfolios)
