"""What the cap costs: the least CVaR at each cap, from equal risk to no cap."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cvarport.allocation.mandate import Mandate
from cvarport.allocation.portfolios import Portfolio, min_cvar
from cvarport.errors import InfeasibleError
from cvarport.risk.model import RiskModel

POINTS = 9


def frontier_table(
    risk: RiskModel, common: RiskModel, capped_at: Callable[[float], Mandate], seed: int
) -> pd.DataFrame:
    """The other limits stay as they are. A cap that they put out of reach has a row without figures."""
    free = min_cvar(risk, capped_at(1.0), seed)

    def row(cap: float, portfolio: Portfolio) -> dict[str, object]:
        return {
            "cap": cap,
            "model_cvar": portfolio.cvar,
            "cvar": common.cvar(portfolio.weights.to_numpy()),
            "cost_of_cap": portfolio.cvar / free.cvar - 1,
            "max_risk_share": portfolio.risk_shares.max(),
            "holdings": np.count_nonzero(portfolio.weights),
            "status": portfolio.status,
        }

    rows, loosest = [], free.risk_shares.max()
    for cap in np.geomspace(min(1 / capped_at(1.0).most_holdings, loosest), loosest, POINTS)[:-1]:
        try:
            rows.append(row(cap, min_cvar(risk, capped_at(float(cap)), seed)))
        except InfeasibleError:
            rows.append({"cap": cap, "status": "infeasible"})
    last = row(loosest, free)
    return pd.DataFrame([*rows, last], columns=list(last))
