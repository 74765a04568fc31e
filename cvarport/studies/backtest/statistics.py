"""Tests of risk forecasts, and of differences between strategies. Losses, VaR and CVaR are all positive numbers."""

from itertools import combinations

import numpy as np
import pandas as pd
from arch.bootstrap import MCS
from arch.univariate.backtest import christoffersen_independence, kupiec_pof
from scipy import stats

from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.sample import cvar_terms

# The conventional significance level, for every test, so intervals are at 95%.
LEVEL = 0.05
# Draws in each bootstrap. More give steadier p-values, and take longer. The number is a judgement.
REPLICATIONS = 2000
# Days are summed in blocks of about a month, or shorter ones if that would give too few to measure their spread.
# Both are judgements: longer blocks allow for more dependence between days, and leave fewer to measure.
BLOCK_DAYS = 21
FEWEST_BLOCKS = 8
# With fewer breaches their size is not tested. The number is a judgement.
FEWEST_BREACHES = 5
# The days that count as just after a breach: a trading week, which is a judgement.
CLUSTER_DAYS = 5
# Gaps under this share of the largest CVaR are a solver's rounding.
SOLVER_ROUNDING = 1e-5
# Figures this close are equal but for floating-point error.
TIE = 1e-9


def breach_figures(losses: Floats, var: Floats, cvar: Floats) -> dict[str, float]:
    """How often the VaR was passed, also in the days just after a breach, and those days' losses over the CVaR."""
    if not losses.size:
        return dict.fromkeys(("breach_rate", "breach_rate_after", "tail_loss_ratio"), np.nan)
    breached = losses > var
    following_days = np.append(0, np.ones(CLUSTER_DAYS))
    is_after_breach = np.convolve(breached, following_days)[: breached.size] > 0
    rate_after = float(breached[is_after_breach].mean()) if is_after_breach.any() else np.nan
    loss_ratio = float((losses / cvar)[breached].mean()) if breached.any() else np.nan
    return {"breach_rate": float(breached.mean()), "breach_rate_after": rate_after, "tail_loss_ratio": loss_ratio}


def forecast_tests(losses: Floats, var: Floats, cvar: Floats, confidence: float, seed: int) -> dict[str, float]:
    """How the days that have a forecast bore it out. A small p-value rejects the forecast."""
    has_forecast = ~np.isnan(var)
    losses, var, cvar = losses[has_forecast], var[has_forecast], cvar[has_forecast]
    ratios = (losses / cvar)[losses > var]
    tests = breach_figures(losses, var, cvar)
    tests["kupiec_p"] = kupiec_pof(-losses, var, p=1 - confidence).pval if losses.size else np.nan
    tests["christoffersen_p"] = christoffersen_independence(-losses, var).pval if ratios.size > 1 else np.nan
    tests["shortfall_p"] = mcneil_frey(ratios - 1, seed)
    return tests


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


def _half_width(daily: Floats) -> Floats:
    """Half the width of the 95% interval for the mean along the last axis."""
    sums = _block_sums(daily - daily.mean(axis=-1, keepdims=True))
    blocks = sums.shape[-1]
    error = np.sqrt(blocks) * sums.std(axis=-1, ddof=1) / daily.shape[-1]
    return np.asarray(stats.t.ppf(1 - LEVEL / 2, blocks - 1) * error)


def mean_and_half_width(daily: Floats) -> tuple[float, float]:
    """The mean of a daily series, and half the width of its 95% interval."""
    return float(daily.mean()), float(_half_width(daily))


def cvar_differences(losses: Floats, confidence: float, seed: int) -> pd.DataFrame:
    """Each pair of columns' difference in CVaR, with a 95% interval.

    Among many pairs some intervals miss zero by luck, so `distinguishable` is a test that holds for all at once.
    """
    first, second = np.array(list(combinations(range(losses.shape[1]), 2))).T
    series = np.ascontiguousarray(losses.T)
    terms = cvar_terms(series, confidence)
    daily = terms[first] - terms[second]
    difference = daily.mean(axis=1)
    half_width = _half_width(daily)
    apart = _told_apart(series[first], series[second], confidence, seed) & (np.abs(difference) > half_width)
    return pd.DataFrame(
        {
            "a": first,
            "b": second,
            "difference": difference,
            "lower": difference - half_width,
            "upper": difference + half_width,
            "distinguishable": apart,
        }
    )


def _told_apart(first: Floats, second: Floats, confidence: float, seed: int) -> Mask:
    """Which pairs differ in CVaR, allowing for how many are tested. `first` and `second` are (pairs, days).

    If two strategies are alike, a month's gap in their losses beyond a common VaR is as likely of either sign. Each
    pair (a row of each) is compared with the most extreme pair under random signs (Westfall and Young 1993).
    """
    first_terms, second_terms = np.hsplit(cvar_terms(np.hstack([first, second]), confidence), 2)
    sums = _block_sums(first_terms - second_terms)
    # The floor keeps strategies that differ only by a solver's rounding from being told apart.
    floor = SOLVER_ROUNDING * np.abs(first_terms.sum(axis=1)).max()
    sums /= np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), floor)
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (sums.shape[1], REPLICATIONS))
    critical = max(float(np.quantile(np.abs(sums @ signs).max(axis=0), 1 - LEVEL)), 1.0)
    return np.asarray(np.abs(sums.sum(axis=1)) > critical + TIE)


def fissler_ziegel(losses: Floats, var: Floats, cvar: Floats, confidence: float) -> Floats:
    """The FZ0 loss of Patton, Ziegel and Chen (2019), least on average when VaR and CVaR are both right."""
    return (np.maximum(losses - var, 0) / (1 - confidence) + var) / cvar + np.log(cvar) - 1


def confidence_set_p_values(scores: pd.DataFrame, seed: int) -> pd.Series:
    """The model confidence set of Hansen, Lunde and Nason (2011): it holds the columns with p above `LEVEL`."""
    # arch refuses identical columns, so each is represented by the first like it.
    like = {
        name: next(other for other in scores if np.allclose(scores[name], scores[other], atol=TIE, rtol=0))
        for name in scores
    }
    distinct = list(dict.fromkeys(like.values()))
    if len(distinct) == 1:
        return pd.Series(1.0, scores.columns)
    procedure = MCS(scores[distinct], LEVEL, REPLICATIONS, BLOCK_DAYS, seed=seed)
    procedure.compute()
    return pd.Series({name: procedure.pvalues["Pvalue"][twin] for name, twin in like.items()})
