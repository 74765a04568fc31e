"""Tests of risk forecasts, and of differences between strategies. Losses, VaR and CVaR are all positive numbers."""

from itertools import combinations

import numpy as np
import pandas as pd
from arch.bootstrap import MCS, StationaryBootstrap
from arch.univariate.backtest import christoffersen_independence, kupiec_pof

from cvarport.numerics.arrays import Floats
from cvarport.risk.sample import sample_cvar

LEVEL = 0.05
REPLICATIONS = 2000
BLOCK_DAYS = 21
FEWEST_BREACHES = 5


def forecast_tests(losses: Floats, var: Floats, cvar: Floats, confidence: float, seed: int) -> dict[str, float]:
    """How the days that have a forecast bore it out. A small p-value rejects the forecast."""
    losses, var, cvar = (values[~np.isnan(var)] for values in (losses, var, cvar))
    ratios = (losses / cvar)[losses > var]
    return {
        "breach_rate": ratios.size / losses.size,
        "tail_loss_ratio": ratios.mean() if ratios.size else np.nan,
        "kupiec_p": kupiec_pof(-losses, var, p=1 - confidence).pval,
        "christoffersen_p": christoffersen_independence(-losses, var).pval if ratios.size > 1 else np.nan,
        "shortfall_p": mcneil_frey(ratios - 1, seed),
    }


def mcneil_frey(excesses: Floats, seed: int) -> float:
    """The p-value for breach-day losses that average no more than the CVaR, by a studentised bootstrap (2000)."""
    if excesses.size < FEWEST_BREACHES:
        return np.nan
    samples = np.random.default_rng(seed).choice(excesses - excesses.mean(), (REPLICATIONS, excesses.size))
    as_extreme = samples.mean(axis=1) * excesses.std() >= excesses.mean() * samples.std(axis=1)
    return float((as_extreme.sum() + 1) / (REPLICATIONS + 1))


def cvar_differences(losses: Floats, confidence: float, seed: int) -> pd.DataFrame:
    """Each pair of columns' difference in CVaR, with a 95% stationary-bootstrap interval.

    Among many pairs some intervals miss zero by luck, so `distinguishable` uses wider ones that hold for all at once.
    """
    first, second = np.array(list(combinations(range(losses.shape[1]), 2))).T
    cvars = sample_cvar(losses.T, confidence)
    draws = StationaryBootstrap(BLOCK_DAYS, losses, seed=seed).apply(
        lambda days: sample_cvar(np.ascontiguousarray(days.T), confidence), REPLICATIONS
    )
    difference, resampled = cvars[first] - cvars[second], draws[:, first] - draws[:, second]
    # The floor keeps strategies that differ only by a solver's rounding from being told apart.
    error = np.maximum(resampled.std(axis=0), 1e-5 * np.abs(cvars).max())
    critical = np.quantile((np.abs(resampled - difference) / error).max(axis=1), 1 - LEVEL)
    lower, upper = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2], axis=0)
    distinguishable = np.abs(difference) > max(critical, 1.96) * error
    columns = (first, second, difference, lower, upper, distinguishable)
    return pd.DataFrame(dict(zip(("a", "b", "difference", "lower", "upper", "distinguishable"), columns, strict=True)))


def fissler_ziegel(losses: Floats, var: Floats, cvar: Floats, confidence: float) -> Floats:
    """The FZ0 loss of Patton, Ziegel and Chen (2019), least on average when VaR and CVaR are both right."""
    return (np.maximum(losses - var, 0) / (1 - confidence) + var) / cvar + np.log(cvar) - 1


def confidence_set_p_values(scores: pd.DataFrame, seed: int) -> pd.Series:
    """The model confidence set of Hansen, Lunde and Nason (2011): it holds the columns with p above `LEVEL`."""
    # arch refuses identical columns, so each is represented by the first like it.
    like = {
        name: next(other for other in scores if np.allclose(scores[name], scores[other], atol=1e-9, rtol=0))
        for name in scores
    }
    distinct = list(dict.fromkeys(like.values()))
    if len(distinct) == 1:
        return pd.Series(1.0, scores.columns)
    procedure = MCS(scores[distinct], LEVEL, REPLICATIONS, BLOCK_DAYS, seed=seed)
    procedure.compute()
    return pd.Series({name: procedure.pvalues["Pvalue"][twin] for name, twin in like.items()})
