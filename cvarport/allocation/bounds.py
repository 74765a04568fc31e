"""How far a portfolio can be from the least CVaR that a mandate allows."""

from dataclasses import replace

import numpy as np

from cvarport.allocation.objectives import LeastCVaR
from cvarport.allocation.problem import Problem
from cvarport.allocation.region import Region
from cvarport.allocation.solvers.linear import linear_part
from cvarport.allocation.solvers.refinement import convex_optimum, refine
from cvarport.mandates.limit import TOLERANCE
from cvarport.numerics.arrays import Floats
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import Risk
from cvarport.risk.scenario import ScenarioRisk

# A gap this small is not worth more work to narrow.
NEGLIGIBLE_GAP = 1e-5


def optimality_gap(risk: Risk, region: Region, weights: Floats) -> float | None:
    """The most by which the CVaR and costs of `weights` can exceed the least possible, as a fraction of that least.

    The tail keeps the shape that it has at `weights`. The bound leaves out the limits that are not convex, so where
    those bind it is also what they cost, and even the best portfolio has a gap. None if the weights break the
    limits, if the risk model is not known to be convex, or if the least may not be positive.
    """
    risk = risk.with_tail_of(weights)
    if region.terms.most_cvar:  # among portfolios with as much cash
        region = region.without_cvar_budget().investing(region.fund.invested(weights)).with_hedges_of(weights)
    violation, value = Problem(risk, region, LeastCVaR()).candidate(weights).score
    if violation > TOLERANCE or region.fund.holdings(weights) > region.most_holdings:
        return None
    convex = region.without_share_limits().without_selection()
    if isinstance(risk, ScenarioRisk):
        best = convex_optimum(Problem(risk, convex, LeastCVaR()), np.arange(weights.size), weights)
        floor = best.score.objective if best else -np.inf
    elif isinstance(risk, ClosedFormRisk):
        floor = _tangent_floor(risk, convex, weights)
        if floor < value * (1 - NEGLIGIBLE_GAP):
            floor = max(floor, _relaxed_floor(risk, convex, weights))
        if floor < value * (1 - NEGLIGIBLE_GAP) and region.most_holdings < weights.size and region.is_long_only:
            floor = max(floor, _relaxed_floor(_undiversified(risk, region.most_holdings), convex, weights))
    else:
        return None
    return max(value / floor - 1, 0.0) if floor > 0 else None


def _relaxed_floor(risk: ClosedFormRisk, convex: Region, start: Floats) -> float:
    """The tangent is highest at the optimum, and is a floor even if refinement stops short of that."""
    return _tangent_floor(risk, convex, refine(Problem(risk, convex, LeastCVaR()), start).weights)


def _tangent_floor(risk: ClosedFormRisk, convex: Region, point: Floats) -> float:
    """The least, over the region's linear part, of the costs and the CVaR's tangent at `point`, which is below it."""
    moves = point - convex.current
    gradient = risk.cvar_and_gradient(point)[1] + np.sign(moves) * convex.charges.marginal_impact(moves)
    linear = linear_part(convex, np.arange(point.size))
    padding = (0, linear.cost.size - point.size)
    slope = np.pad(gradient, padding) + linear.cost
    found = linear.least(slope)
    if found is None:
        return -np.inf
    # Measured from the objective at the point, as the linear part's costs leave out a constant.
    value = Problem(risk, convex, LeastCVaR()).candidate(point).score.objective
    return float(value + slope @ (found - linear.variables(point)))


def _undiversified(risk: ClosedFormRisk, holdings: int) -> ClosedFormRisk:
    """A model with no more risk than `risk` for any portfolio of so few holdings, which gains less from having more.

    Each stock has some variance dᵢ² to itself, and with k holdings Σ (dᵢwᵢ)² ≥ (Σ dᵢwᵢ)² / k.
    """
    if not risk.volatility.all():
        return risk
    own = risk.volatility * np.sqrt(max(np.linalg.eigvalsh(risk.correlation)[0], 0.0))
    return replace(risk, covariance=risk.covariance - np.diag(own**2) + np.outer(own, own) / holdings)
