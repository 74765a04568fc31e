"""What the cap costs: the least CVaR at each cap, and the most return at each CVaR with and without it."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from cvarport.allocation.cash import along_ceilings
from cvarport.allocation.fund_objectives import MostReturn
from cvarport.allocation.measure import Portfolio
from cvarport.allocation.portfolios import min_cvar
from cvarport.errors import InfeasibleError
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import RiskModel
from cvarport.studies.remit import Remit
from cvarport.studies.settings import CompareSettings

POINTS = 9


def frontier_tables(
    risk: RiskModel, remit: Remit, mandate_with: Callable[[CompareSettings], Mandate], settings: CompareSettings
) -> dict[str, pd.DataFrame]:
    tables = {"frontier": _caps(risk, remit.yardstick, mandate_with, settings.model_copy(update={"max_cvar": None}))}
    if remit.expected_returns is not None:
        tables["return_frontier"] = _returns(
            risk, remit, MostReturn(remit.expected_returns - settings.cash_rate), mandate_with, settings
        )
    return tables


def _returns(
    risk: RiskModel,
    remit: Remit,
    objective: MostReturn,
    mandate_with: Callable[[CompareSettings], Mandate],
    settings: CompareSettings,
) -> pd.DataFrame:
    """The most expected return at each CVaR budget, up to one that no longer binds; and the book that is held."""

    def row(curve: str, weights: Floats) -> dict[str, object]:
        figures = {"cvar": remit.yardstick.cvar(weights), "expected_return": remit.expected_return(weights)}
        return {"curve": curve, **figures, "cash": round(1 - weights.sum(), 9) + 0.0}

    rows = []
    for curve, cap in {"capped": settings.max_risk_share, "uncapped": 1.0}.items():
        mandate = mandate_with(settings.model_copy(update={"max_risk_share": cap, "max_cvar": None}))
        with suppress(InfeasibleError):
            least = min_cvar(risk, mandate, settings.seed).weights.to_numpy()
            rows += [row(curve, one) for one in along_ceilings(objective, risk, mandate, least, settings.seed, POINTS)]
    now = remit.mandate.current
    return pd.DataFrame(
        rows + ([row("current", now)] if now is not None and now.any() else []),
        columns=["curve", "cvar", "expected_return", "cash"],
    )


def _caps(
    risk: RiskModel, yardstick: RiskModel, mandate_with: Callable[[CompareSettings], Mandate], settings: CompareSettings
) -> pd.DataFrame:
    """The other limits stay as they are. A cap that they put out of reach has a row without figures."""

    def capped_at(cap: float) -> Mandate:
        return mandate_with(settings.model_copy(update={"max_risk_share": cap, "nearest_feasible": True}))

    free = min_cvar(risk, capped_at(1.0), settings.seed)

    def row(cap: float, portfolio: Portfolio) -> dict[str, object]:
        return {
            "cap": cap,
            "model_cvar": portfolio.cvar,
            "cvar": yardstick.cvar(portfolio.weights.to_numpy()),
            "cost_of_cap": portfolio.cvar / free.cvar - 1,
            "max_risk_share": portfolio.risk_shares.max(),
            "holdings": np.count_nonzero(portfolio.weights),
            "status": portfolio.status,
        }

    rows = []
    loosest = free.risk_shares.max()
    for cap in np.geomspace(min(1 / capped_at(1.0).most_holdings, loosest), loosest, POINTS)[:-1]:
        try:
            rows.append(row(cap, min_cvar(risk, capped_at(float(cap)), settings.seed)))
        except InfeasibleError:
            rows.append({"cap": cap, "status": "infeasible"})
    last = row(loosest, free)
    return pd.DataFrame([*rows, last], columns=list(last))
