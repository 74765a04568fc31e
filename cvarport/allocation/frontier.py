"""The least CVaR at each expected return, on a caller's own risk."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cvarport.allocation.conflicts.culprits import explained
from cvarport.allocation.fund_objectives import MostReturn
from cvarport.allocation.objectives import LeastCVaR
from cvarport.allocation.own_risk import own_mandate
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.problem import Problem
from cvarport.allocation.region import Region
from cvarport.allocation.searches.search import Search, search
from cvarport.allocation.solvers.linear import linear_part
from cvarport.allocation.solvers.refinement import refine
from cvarport.allocation.solvers.scenario_lp import TailProgram
from cvarport.errors import DataError, InfeasibleError, NumericalError
from cvarport.mandates.fund_limits import MinReturn
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.settings import Limits
from cvarport.market.labels import ByTicker
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk
from cvarport.risk.scenario import ScenarioRisk

# Each point costs a solve. This is a judgement, far above what a chart needs.
MOST_POINTS = 1000


def frontier(
    risk: Risk, expected_returns: "ByTicker", limits: Limits | None = None, points: int = 20, seed: int = 0, **fund: Any
) -> pd.DataFrame:
    """Fully invested portfolios, from the least CVaR to the most return, at even steps of return.

    Parameters
    ----------
    risk : RiskModel
    expected_returns : Series or mapping
    limits : Limits, optional
        By default those of ``Limits()``, with its cap on risk shares.
    points : int, default 20
    seed : int, default 0
    **fund
        ``groups``, ``holdings``, ``benchmark`` and ``periods_a_year``, as for `allocate`.

    Returns
    -------
    DataFrame of shape (points, stocks)
        Weights, indexed by ``expected_return`` and ``cvar``. A step that no portfolio was found for is left out.

    Raises
    ------
    InfeasibleError
        If the limits cannot be met.

    Examples
    --------
    >>> returns = cvarport.clean_prices(cvarport.read_prices("data/prices.csv")).simple.dropna()
    >>> expected = cvarport.read_expected_returns("data/expected_returns.csv")
    >>> risk = cvarport.RiskModel.from_scenarios(returns)
    >>> cvarport.frontier(risk, expected, cvarport.Limits(max_risk_share=1), points=5).shape
    (5, 8)
    """
    if not 2 <= points <= MOST_POINTS:
        raise DataError(f"A frontier has from 2 to {MOST_POINTS:,} points, not {points}.")
    mandate = own_mandate(risk, limits, expected_returns=expected_returns, **fund)
    if mandate.terms.most_cvar:
        raise DataError("A frontier covers every CVaR, so it takes no max_cvar.")
    returns, region, how = mandate.fund.annual_returns("A frontier"), Region.of(mandate), Search(seed)
    try:
        least = min_cvar(risk, region, how).weights.to_numpy()
    except InfeasibleError as error:
        raise explained(error, risk, mandate, how) from None
    is_linear = not (region.limits_shares or region.selects_stocks or region.terms.tracking)
    if is_linear:
        boldest = _most_return(region, returns)
    else:
        boldest = search(risk, region, MostReturn(returns), how, hint=least).weights
    floors = np.linspace(least @ returns, max(least @ returns, boldest @ returns), points)[1:]
    if is_linear and isinstance(risk, ScenarioRisk):
        portfolios = _by_linear_program(risk, mandate, floors, least, boldest)
    else:
        portfolios = _by_refinement(risk, mandate, floors, least, boldest)
    expected = np.array(portfolios) @ returns
    cvars = np.array([risk.cvar_and_gradient(weights)[0] for weights in portfolios])
    index = pd.MultiIndex.from_arrays([expected, cvars], names=["expected_return", "cvar"])
    return pd.DataFrame(portfolios, index, risk.tickers)


def _most_return(region: Region, returns: Floats) -> Floats:
    """The weights with the most return, where all the limits are linear."""
    linear = linear_part(region, np.arange(returns.size))
    found = linear.least(np.pad(-returns, (0, linear.cost.size - returns.size)))
    if found is None:
        raise NumericalError("no portfolio with the most return was found")
    return found[: returns.size]


def _with_least_return(mandate: Mandate, floor: float) -> Region:
    """The mandate's region with this floor on the return, which is the first of its rows."""
    return Region.of(replace(mandate, limits=(MinReturn(float(floor)), *mandate.limits)))


def _by_linear_program(
    risk: ScenarioRisk, mandate: Mandate, floors: Floats, least: Floats, boldest: Floats
) -> list[Floats]:
    """The `least` CVaR, and then the exact optimum at each floor. One program goes on from each to the next."""
    stocks = np.arange(least.size)
    program = TailProgram(risk, linear_part(_with_least_return(mandate, floors[0]), stocks), stocks, least)
    portfolios = [least]
    for floor in floors:
        program.set_bound(0, -floor)
        weights = program.solve()
        if weights is None:
            portfolios.append(boldest)
        else:
            portfolios.append(weights + 0.0)  # adding zero turns -0.0 into 0.0
    return portfolios


def _by_refinement(risk: Risk, mandate: Mandate, floors: Floats, least: Floats, boldest: Floats) -> list[Floats]:
    """The `least` CVaR, and then a local optimum at each floor that has one, refined from the one before."""
    portfolios = [least]
    for floor in floors:
        problem = Problem(risk.with_tail_of(least), _with_least_return(mandate, floor), LeastCVaR())
        starts = [portfolios[-1]]
        if not mandate.terms.is_convex:
            starts.append(boldest)
        best = min(problem.candidate(boldest), *(refine(problem, start) for start in starts))
        if best.feasible:
            portfolios.append(best.weights)
    return portfolios
