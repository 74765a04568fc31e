"""Today's weights through the past: their one-day CVaR on each day, beside what they would have lost."""

import numpy as np
import pandas as pd

from cvarport.margins.model import Margins
from cvarport.numerics.arrays import Floats
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.outlook import Outlook


def risk_history(weights: Floats, one_day: ClosedFormRisk, margins: Margins) -> pd.DataFrame:
    """Each row has a day's loss, and the forecast made that evening for the next day. The last is today's.

    The volatilities are each day's own; the correlations and the tail are today's.
    """
    margins = margins.with_default_filter()
    listed = margins.returns.simple.notna().to_numpy() * weights
    days = listed.sum(axis=1) > 0
    # Until a stock lists, its weight is spread over the others.
    spread = listed[days] * (weights.sum() / listed[days].sum(axis=1, keepdims=True))
    deviations = Outlook(one_day.correlation, margins.volatility_path[1:][days]).deviations(spread)
    var, cvar = np.outer(one_day.tail(weights), deviations)
    dates = margins.returns.dates[days]
    return pd.DataFrame(
        {
            "date": dates,
            "loss": -margins.returns.of_portfolio(weights).reindex(dates).to_numpy(),
            "next_var": var,
            "next_cvar": cvar,
            "market_scale": margins.market_scale[1:][days],
        }
    )
