"""How far each portfolio's figures can be trusted: the search's bound, and the scenarios' error."""

from typing import NamedTuple

from cvarport.allocation.bounds import optimality_gap
from cvarport.allocation.region import Region
from cvarport.allocation.registry import MIN_CVAR
from cvarport.numerics.arrays import Floats
from cvarport.risk.build import simulate
from cvarport.risk.forecast import Forecast
from cvarport.risk.scenario import ScenarioRisk
from cvarport.studies.model_run import ModelRun
from cvarport.studies.settings import CompareSettings


class Fresh(NamedTuple):
    """A portfolio's figures on draws that it was not fitted to. `error` is the CVaR's Monte Carlo error."""

    cvar: float
    error: float
    risk_shares: Floats


class Precision(NamedTuple):
    """How far one model's figures can be trusted.

    `gap` is the least-CVaR portfolio's optimality gap, and `fresh` is by portfolio.
    """

    gap: float | None
    fresh: dict[str, Fresh]


def precision_of(run: ModelRun, region: Region, forecast: Forecast, settings: CompareSettings) -> Precision:
    """Bound the search's error and, on scenarios, measure each portfolio again on fresh draws."""
    weights = {name: portfolio.weights.to_numpy() for name, portfolio in run.portfolios.items()}
    # Under limits on risk shares the bound is mostly what they cost, which the frontier shows.
    gap = None if region.limits_shares else optimality_gap(run.risk, region, weights[MIN_CVAR])
    if settings.risk != "scenario":
        return Precision(gap, {})
    drawn = simulate(forecast.margins, run.dependence, settings, settings.seed, fresh=True)
    risk = forecast.under(drawn, region.tickers)
    assert isinstance(risk, ScenarioRisk)
    fresh = {}
    for name, held in weights.items():
        fresh[name] = Fresh(risk.cvar(held), risk.standard_error(held), risk.risk_shares(held))
    return Precision(gap, fresh)
