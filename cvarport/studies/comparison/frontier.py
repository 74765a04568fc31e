"""What the cap costs: the least CVaR at each cap, and the most return at each CVaR with and without it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvarport.allocation.fund_objectives import MostReturn
from cvarport.allocation.measure import Portfolio
from cvarport.allocation.objectives import Objective
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.problem import Problem
from cvarport.allocation.region import LEAST_INVESTED, Region
from cvarport.allocation.registry import MAX_RETURN
from cvarport.allocation.searches.search import Search, search
from cvarport.allocation.solvers.refinement import refine
from cvarport.errors import InfeasibleError
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk
from cvarport.studies.model_run import search_of
from cvarport.studies.settings import CompareSettings

# On each curve. Each costs a solve, so the number is a judgement between detail and time.
POINTS = 9
# A point that improves on those before it by no more than this is the same optimum again.
LEAST_GAIN = 1e-8


class Frontier(NamedTuple):
    """The best portfolios as the cap on risk shares, or the CVaR budget, is eased.

    The other limits stay as they are.

    Attributes
    ----------
    by_cap : each cap with its portfolio, or None if it is infeasible. The last no longer binds.
    uncapped : the last of those.
    by_return : with expected returns, the weights along each curve, up to a CVaR budget that no longer binds.
    """

    by_cap: list[tuple[float, Portfolio | None]]
    uncapped: Portfolio
    by_return: dict[str, list[Floats]]


def trace_frontier(
    risk: Risk, mandate_for: Callable[[CompareSettings], Mandate], settings: CompareSettings
) -> Frontier:
    """Solve at caps from equal risk shares to none that binds; and with expected returns, at rising CVaR budgets."""
    method = search_of(settings)

    def capped_at(cap: float | None, nearest: bool) -> Region:
        changes = {"max_risk_share": cap, "max_cvar": None, "nearest_feasible": nearest, "headroom": 0.0}
        return Region.of(mandate_for(settings.model_copy(update=changes)))

    def least_at(cap: float) -> Portfolio | None:
        with suppress(InfeasibleError):
            return min_cvar(risk, capped_at(cap, nearest=True), method)
        return None

    uncapped = capped_at(1.0, nearest=True)
    free = min_cvar(risk, uncapped, method)
    loosest = float(uncapped.mandate.risk_for_limits(risk).risk_shares(free.weights.to_numpy()).max())
    caps = np.geomspace(min(1 / uncapped.most_holdings, loosest), loosest, POINTS)[:-1].tolist()
    by_return = {}
    if uncapped.fund.has_annual_returns:
        objective = MostReturn(uncapped.fund.annual_returns(MAX_RETURN) - settings.cash_rate)
        for curve, cap in {"capped": settings.max_risk_share, "uncapped": 1.0}.items():
            region = capped_at(cap, settings.nearest_feasible)
            with suppress(InfeasibleError):
                least = min_cvar(risk, region, method).weights.to_numpy()
                by_return[curve] = _along_ceilings(objective, risk, region, least, method)
    by_cap = [(cap, least_at(cap)) for cap in caps]
    by_cap.append((loosest, free))
    return Frontier(by_cap, free, by_return)


def _along_ceilings(objective: Objective, risk: Risk, region: Region, least: Floats, method: Search) -> list[Floats]:
    """The objective's optimum at rising CVaRs, up to one that no longer binds. The infeasible are left out.

    Only the last is searched for; the others are refined from it and from `least`, the least-CVaR portfolio.
    """
    most = region.fund.invested(least)
    free = Problem(risk.with_tail_of(least), region.investing(most, LEAST_INVESTED * most).under(1.0), objective)
    boldest = search(free.risk, free.region, objective, method, least).weights
    highest = free.limit_risk.cvar(boldest)
    optima = []
    for ceiling in np.linspace(min(free.limit_risk.cvar(least), highest / 2), highest, POINTS)[:-1]:
        problem = replace(free, region=free.region.under(float(ceiling)))
        optima.append(min(refine(problem, start) for start in (least, boldest)))
    optima.append(free.candidate(boldest))
    feasible = [candidate for candidate in optima if candidate.feasible]
    # Under a cap on risk shares a refinement may stop at a local optimum, no better than the last.
    scores = np.array([candidate.score.objective for candidate in feasible])
    gains = -np.diff(np.minimum.accumulate(scores), prepend=np.inf)
    return [candidate.weights for candidate, gain in zip(feasible, gains, strict=True) if gain > LEAST_GAIN]
