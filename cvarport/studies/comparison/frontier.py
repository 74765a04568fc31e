"""What the cap costs: the least CVaR at each cap, and the most return at each CVaR with and without it."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cvarport.allocation.cvar_budget import along_ceilings
from cvarport.allocation.fund_objectives import MostReturn
from cvarport.allocation.measure import Portfolio
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.registry import MAX_RETURN
from cvarport.errors import InfeasibleError
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk
from cvarport.studies.model_run import search_of
from cvarport.studies.settings import CompareSettings

POINTS = 9


class Frontier(NamedTuple):
    """The other limits stay as they are.

    Attributes
    ----------
    by_cap : each cap with its portfolio, or None if it is out of reach. The last no longer binds.
    by_return : with expected returns, the weights along each curve, up to a CVaR budget that no longer binds.
    """

    by_cap: list[tuple[float, Portfolio | None]]
    by_return: dict[str, list[Floats]]


def trace_frontier(
    risk: Risk, mandate_for: Callable[[CompareSettings], Mandate], settings: CompareSettings
) -> Frontier:
    how = search_of(settings)

    def capped_at(cap: float | None, nearest: bool) -> Mandate:
        changes = {"max_risk_share": cap, "max_cvar": None, "nearest_feasible": nearest}
        return mandate_for(settings.model_copy(update=changes))

    def least_at(cap: float) -> Portfolio | None:
        with suppress(InfeasibleError):
            return min_cvar(risk, capped_at(cap, nearest=True), how)
        return None

    uncapped = capped_at(1.0, nearest=True)
    free = min_cvar(risk, uncapped, how)
    loosest = float(uncapped.risk_for_limits(risk).risk_shares(free.weights.to_numpy()).max())
    caps = np.geomspace(min(1 / uncapped.most_holdings, loosest), loosest, POINTS)[:-1].tolist()
    by_return = {}
    if uncapped.fund.has_annual_returns:
        objective = MostReturn(uncapped.fund.annual_returns(MAX_RETURN) - settings.cash_rate)
        for curve, cap in {"capped": settings.max_risk_share, "uncapped": 1.0}.items():
            mandate = capped_at(cap, settings.nearest_feasible)
            with suppress(InfeasibleError):
                least = min_cvar(risk, mandate, how).weights.to_numpy()
                by_return[curve] = along_ceilings(objective, risk, mandate, least, how, POINTS)
    return Frontier([*((cap, least_at(cap)) for cap in caps), (loosest, free)], by_return)
