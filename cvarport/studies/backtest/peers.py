"""Our forecast beside two that an analyst could make without us, scored on the same portfolio and days."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from arch import arch_model

from cvarport.numerics.arrays import Floats
from cvarport.risk.tails import sample_tail
from cvarport.studies.backtest import statistics

OURS = "cvarport"
ARCH = "arch"
HISTORICAL_SIMULATION = "historical_simulation"
# In trading days: arch first fits on about two years, then on up to four, and refits about twice a year.
# These and the next are judgements.
ARCH_WARM_UP = 500
ARCH_WINDOW = 1000
ARCH_REFIT = 125
# About a year must be left after the warm-up, or arch learns from earlier returns.
FEWEST_SCORED_DAYS = 250


def arch_forecasts(returns: Floats, first: int, confidence: float) -> Floats:
    """Each day's VaR and CVaR from day `first` on, by a GJR-GARCH-t on the returns before it: (days, 2)."""

    def model(percent: Floats) -> Any:
        return arch_model(percent, mean="Zero", o=1, dist="t", rescale=False)

    forecasts = np.full((returns.size, 2), np.nan)
    for day in range(first, returns.size, ARCH_REFIT):
        start = max(0, day - ARCH_WINDOW)
        percent = 100 * returns[start : day + ARCH_REFIT]
        if not percent[: day - start].any():
            continue
        # arch changes the process's warning filters when it is told not to warn.
        with warnings.catch_warnings():
            fitted = model(percent[: day - start]).fit(disp="off", show_warning=False)
        volatility = model(percent).fix(fitted.params).conditional_volatility[day - start :] / 100
        forecasts[day : day + ARCH_REFIT] = np.outer(volatility, sample_tail(confidence, fitted.std_resid))
    return forecasts


def forecast_scores(
    returns: Floats, ours: Floats, historical: Floats, earlier_returns: Floats, confidence: float
) -> pd.DataFrame:
    """A row for each forecaster: its Fissler-Ziegel loss, the gap to arch's, and its breaches.

    `ours` and `historical` are forecasts of one strategy's daily `returns`: the VaR and CVaR, (days, 2). arch learns
    from the strategy's own first 500 days. Where that would leave too few to score, it starts from
    `earlier_returns`: those of the first weights, over the window that chose them.
    """
    if returns.size >= ARCH_WARM_UP + FEWEST_SCORED_DAYS:
        by_arch = arch_forecasts(returns, ARCH_WARM_UP, confidence)
    else:
        by_arch = arch_forecasts(np.append(earlier_returns, returns), earlier_returns.size, confidence)[-returns.size :]
    forecasts = {OURS: ours, ARCH: by_arch, HISTORICAL_SIMULATION: historical}
    days = np.all([var_cvar[:, 1] > 0 for var_cvar in forecasts.values()], axis=0)
    losses = -returns[days]
    scores = {
        name: statistics.fissler_ziegel(losses, var_cvar[days, 0], var_cvar[days, 1], confidence)
        for name, var_cvar in forecasts.items()
    }
    rows = []
    for name, var_cvar in forecasts.items():
        against, half_width = statistics.mean_and_half_width(scores[name] - scores[ARCH])
        rows.append(
            {
                "forecaster": name,
                "days": losses.size,
                "fz_loss": scores[name].mean(),
                "against_arch": against,
                "lower": against - half_width,
                "upper": against + half_width,
                **statistics.breach_figures(losses, *var_cvar[days].T),
            }
        )
    return pd.DataFrame(rows)
