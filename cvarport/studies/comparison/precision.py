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
    """On draws that the portfolio was not fitted to. `error` is the CVaR's Monte Carlo error."""

    cvar: float
    error: float
    risk_shares: Floats


class Precision(NamedTuple):
    """`gap` is the least-CVaR portfolio's, and `fresh` is by portfolio."""

    gap: float | None
    fresh: dict[str, Fresh]


def precision_of(run: ModelRun, region: Region, forecast: Forecast, settings: CompareSettings) -> Precision:
    assert run.risk
    assert run.dependence
    weights = {name: portfolio.weights.to_numpy() for name, portfolio in run.portfolios.items()}
    # Under limits on risk shares the bound is mostly what they cost, which the frontier shows.
    gap = None if region.limits_shares else optimality_gap(run.risk, region, weights[MIN_CVAR])
    if settings.risk != "scenario":
        return Precision(gap, {})
    drawn = simulate(forecast.margins, run.dependence, settings, settings.seed, fresh=True)
    risk = forecast.under(drawn, region.tickers)
    assert isinstance(risk, ScenarioRisk)
    return Precision(
        gap,
        {name: Fresh(risk.cvar(one), risk.standard_error(one), risk.risk_shares(one)) for name, one in weights.items()},
    )
