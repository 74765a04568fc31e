"""Tests of risk forecasts, and of differences between strategies. Losses, VaR and CVaR are all positive numbers."""

from itertools import combinations

import numpy as np
import pandas as pd
from arch.bootstrap import MCS
from arch.univariate.backtest import christoffersen_independence, kupiec_pof
from scipy import stats

from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.sample import cvar_terms

LEVEL = 0.05
REPLICATIONS = 2000
BLOCK_DAYS = 21
FEWEST_BLOCKS = 8
FEWEST_BREACHES = 5
CLUSTER_DAYS = 5


def breach_figures(losses: Floats, var: Floats, cvar: Floats) -> dict[str, float]:
    """How often the VaR was passed, also in the days just after a breach, and those days' losses over the CVaR."""
    breached = losses > var
    after_one = np.convolve(breached, np.append(0, np.ones(CLUSTER_DAYS)))[: breached.size] > 0
    return {
        "breach_rate": float(breached.mean()),
        "breach_rate_after": float(breached[after_one].mean()) if after_one.any() else np.nan,
        "tail_loss_ratio": float((losses / cvar)[breached].mean()) if breached.any() else np.nan,
    }


def forecast_tests(losses: Floats, var: Floats, cvar: Floats, confidence: float, seed: int) -> dict[str, float]:
    """How the days that have a forecast bore it out. A small p-value rejects the forecast."""
    losses, var, cvar = (values[~np.isnan(var)] for values in (losses, var, cvar))
    ratios = (losses / cvar)[losses > var]
    return {
        **breach_figures(losses, var, cvar),
        "kupiec_p": kupiec_pof(-losses, var, p=1 - confidence).pval,
        "christoffersen_p": christoffersen_independence(-losses, var).pval if ratios.size > 1 else np.nan,
        "shortfall_p": mcneil_frey(ratios - 1, seed),
    }


def mcneil_frey(excesses: Floats, seed: int) -> float:
    """The bootstrap p-value for breach-day losses that average no more than the CVaR (McNeil and Frey 2000)."""
    if excesses.size < FEWEST_BREACHES:
        return np.nan
    samples = np.random.default_rng(seed).choice(excesses - excesses.mean(), (REPLICATIONS, excesses.size))
    as_extreme = samples.mean(axis=1) * excesses.std() >= excesses.mean() * samples.std(axis=1)
    return float((as_extreme.sum() + 1) / (REPLICATIONS + 1))


def _block_sums(daily: Floats) -> Floats:
    """Sums over runs of about a month, along the last axis. Unlike days, these are nearly independent."""
    days = daily.shape[-1]
    blocks = min(days, max(days // BLOCK_DAYS, FEWEST_BLOCKS))
    return np.add.reduceat(daily, np.arange(blocks) * days // blocks, axis=-1)


def _reach(daily: Floats) -> Floats:
    """Half the width of the 95% interval for the mean along the last axis."""
    sums = _block_sums(daily - daily.mean(axis=-1, keepdims=True))
    blocks = sums.shape[-1]
    error = np.sqrt(blocks) * sums.std(axis=-1, ddof=1) / daily.shape[-1]
    return np.asarray(stats.t.ppf(1 - LEVEL / 2, blocks - 1) * error)


def mean_with_reach(daily: Floats) -> tuple[float, float]:
    return float(daily.mean()), float(_reach(daily))


def cvar_differences(losses: Floats, confidence: float, seed: int) -> pd.DataFrame:
    """Each pair of columns' difference in CVaR, with a 95% interval.

    Among many pairs some intervals miss zero by luck, so `distinguishable` is a test that holds for all at once.
    """
    first, second = np.array(list(combinations(range(losses.shape[1]), 2))).T
    series = np.ascontiguousarray(losses.T)
    terms = cvar_terms(series, confidence)
    daily = terms[first] - terms[second]
    difference = daily.mean(axis=1)
    reach = _reach(daily)
    apart = _told_apart(series[first], series[second], confidence, seed) & (np.abs(difference) > reach)
    return pd.DataFrame(
        {
            "a": first,
            "b": second,
            "difference": difference,
            "lower": difference - reach,
            "upper": difference + reach,
            "distinguishable": apart,
        }
    )


def _told_apart(first: Floats, second: Floats, confidence: float, seed: int) -> Mask:
    """If two strategies are alike, a month's gap in their losses beyond a common VaR is as likely of either sign.

    Each pair (a row of each) is compared with the most extreme pair under random signs (Westfall and Young 1993).
    """
    own, other = np.hsplit(cvar_terms(np.hstack([first, second]), confidence), 2)
    sums = _block_sums(own - other)
    # The floor keeps strategies that differ only by a solver's rounding from being told apart.
    sums /= np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-5 * np.abs(own.sum(axis=1)).max())
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (sums.shape[1], REPLICATIONS))
    critical = max(float(np.quantile(np.abs(sums @ signs).max(axis=0), 1 - LEVEL)), 1.0)
    return np.asarray(np.abs(sums.sum(axis=1)) > critical + 1e-9)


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
