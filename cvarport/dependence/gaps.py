"""Whole days of normal scores, for the models that cannot work with gaps."""

import numpy as np

from cvarport.numerics.arrays import Floats

# The draws only fill gaps, so they are the same in every run.
FIT_SEED = 0
# A day is kept if it shows this share of the median day's stocks. It is a judgement: fewer leave it mostly drawn.
LEAST_OF_MEDIAN_DAY = 0.5


def whole_days(scores: Floats, weights: Floats, correlation: Floats) -> tuple[Floats, Floats]:
    """The days on which most stocks were seen, with their gaps drawn, and those days' weights."""
    seen = (~np.isnan(scores)).sum(axis=1)
    kept = (seen > 0) & (seen >= LEAST_OF_MEDIAN_DAY * np.median(seen))
    return draw_missing(scores[kept], correlation), weights[kept] / weights[kept].mean()


def draw_missing(scores: Floats, correlation: Floats) -> Floats:
    """The `scores`, (days, stocks), with each gap drawn from its Gaussian law given that day's observed stocks."""
    scores = scores.copy()
    precision = np.linalg.inv(correlation)
    rng = np.random.default_rng(FIT_SEED)
    for day in scores:
        missing = np.flatnonzero(np.isnan(day))
        if missing.size:
            covariance = np.linalg.inv(precision[np.ix_(missing, missing)])
            noise = np.linalg.cholesky(covariance) @ rng.standard_normal(missing.size)
            day[missing] = noise - covariance @ precision[missing] @ np.nan_to_num(day)
    return np.asarray(scores)
