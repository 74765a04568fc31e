"""Today's weights through the past: their one-day CVaR on each day, beside what they would have lost."""

import numpy as np
import pandas as pd

from cvarport.numerics.arrays import Floats
from cvarport.risk.outlook import Outlook
from cvarport.studies.exposure.coverage import Coverage


def risk_history(weights: Floats, coverage: Coverage) -> pd.DataFrame:
    """Each row has a day's loss, and the forecast made that evening for the next day. The last is today's.

    The volatilities are each day's own; the correlations and the tail are today's. A stock that was not yet listed, or
    has a stand-in, is as much calmer or wilder than today as the others were on average.
    """
    margins = coverage.margins.with_default_filter()
    risk = coverage.one_day
    relative = margins.volatility_path[1:] / margins.volatility_path[-1]
    listed = margins.returns.simple.notna().to_numpy()
    average = (relative * listed).sum(axis=1, keepdims=True) / np.maximum(listed.sum(axis=1, keepdims=True), 1)
    every = np.repeat(average, len(weights), axis=1)
    every[:, : listed.shape[1]] = np.where(listed, relative, average)
    var, cvar = np.outer(risk.tail(weights), Outlook(risk.correlation, every * risk.volatility).deviations(weights))
    dates, returns, _ = coverage.past.daily(margins.returns.dates[0])
    losses = pd.Series(-returns @ weights[: len(coverage.stocks)], dates)
    table = pd.DataFrame(
        {
            "date": margins.returns.dates,
            "loss": losses.reindex(margins.returns.dates).to_numpy(),
            "next_var": var,
            "next_cvar": cvar,
            "market_scale": margins.market_scale[1:],
        }
    )
    return table.iloc[np.flatnonzero(listed.any(axis=1))].reset_index(drop=True)
