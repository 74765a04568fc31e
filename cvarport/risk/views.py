"""Expected returns from a prior and the analyst's views (Black and Litterman 1992). All are for a year."""

import numpy as np

from cvarport.errors import DataError
from cvarport.numerics.arrays import Floats

# What the prior's own portfolio is taken to earn above cash, for each unit of its volatility. It is a judgement.
SHARPE_RATIO = 0.3
# Certain views that no returns can meet to within this contradict each other by more than rounding.
VIEW_TOLERANCE = 1e-8


def implied_returns(covariance: Floats, weights: Floats) -> Floats:
    """The returns above cash at which no other weights earn as much for their risk."""
    with_portfolio = covariance @ weights
    return np.asarray(SHARPE_RATIO * with_portfolio / np.sqrt(weights @ with_portfolio))


def blended_returns(prior: Floats, covariance: Floats, rows: Floats, views: Floats, confidence: float) -> Floats:
    """The `prior` returns, moved towards the views. Each view is of its row, (views, stocks), times the returns.

    One view alone moves them that `confidence` of the way there (Idzorek 2007).
    """
    among_views = rows @ covariance @ rows.T
    view_noise = np.diag(np.diag(among_views)) * (1 / confidence - 1)
    gaps = views - rows @ prior
    multipliers = np.linalg.lstsq(among_views + view_noise, gaps, rcond=1e-10)[0]
    if np.abs((among_views + view_noise) @ multipliers - gaps).max(initial=0.0) > VIEW_TOLERANCE:
        raise DataError("The views contradict each other, so they cannot all be certain. Lower --view-confidence.")
    return np.asarray(prior + covariance @ rows.T @ multipliers)
