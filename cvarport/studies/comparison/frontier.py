"""What the cap costs: the least CVaR at each cap, from equal risk to no cap."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cvarport.allocation.measure import Portfolio
from cvarport.allocation.portfolios import min_cvar
from cvarport.errors import InfeasibleError
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.settings import Limits
from cvarport.risk.model import RiskModel
from cvarport.studies.settings import ModelSettings

POINTS = 9


def frontier_table(
    risk: RiskModel, yardstick: RiskModel, mandate_with: Callable[[Limits], Mandate], settings: ModelSettings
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
