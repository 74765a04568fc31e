"""Whole days of normal scores, for the models that cannot work with gaps."""

import numpy as np

from cvarport.numerics.arrays import Floats

# The draws only stand in for missing values, so they are the same in every run.
SEED = 0


def draw_missing(scores: Floats, correlation: Floats) -> Floats:
    """Each gap is drawn from its Gaussian law given that day's observed stocks. Days with most stocks missing go."""
    seen = (~np.isnan(scores)).sum(axis=1)
    scores = scores[(seen > 0) & (seen >= np.median(seen) / 2)].copy()
    precision, rng = np.linalg.inv(correlation), np.random.default_rng(SEED)
    for day in scores:
        if (missing := np.flatnonzero(np.isnan(day))).size:
            covariance = np.linalg.inv(precision[np.ix_(missing, missing)])
            noise = np.linalg.cholesky(covariance) @ rng.standard_normal(missing.size)
            day[missing] = noise - covariance @ precision[missing] @ np.nan_to_num(day)
    return np.asarray(scores)
