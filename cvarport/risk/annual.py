"""The covariance that beta and tracking error are taken from.

They are figures for a year, so it has none of the forecast's scale or GARCH, which last for days.
"""

import numpy as np

from cvarport.margins.model import Margins, recency_weights
from cvarport.numerics.arrays import Floats

# In days, and the same however many stocks there are, so that a book's figures do not depend on the others.
ANNUAL_HALF_LIFE = 60
# In deviations. It is a judgement: one takeover must not rule the next half year.
LARGEST_COUNTED_MOVE = 6.0


def annual_weights(margins: Margins) -> Floats:
    """Each day's weight in the annual covariance. They sum to one."""
    days = len(margins.returns.dates)
    if margins.settings.forecast == "static":
        return np.full(days, 1 / days)
    return recency_weights(days, ANNUAL_HALF_LIFE) / days


def long_run_covariance(margins: Margins, by_date: bool = False) -> Floats:
    """The covariance of one day's returns as a holder earns them, which are zero on a day without a trade.

    With `by_date` they run from close to close, and are not put on one clock.
    """
    weights = annual_weights(margins)
    earned = margins.by_date if by_date else margins.returns
    returns = np.nan_to_num(earned.log.to_numpy())
    is_listed = earned.simple.notna()
    for ticker in margins.suspended:
        is_listed[ticker] &= earned.log[ticker].bfill().notna()
    listed = weights @ is_listed.to_numpy()
    largest = LARGEST_COUNTED_MOVE * np.sqrt(weights @ returns**2 / listed)
    scaled = np.clip(returns, -largest, largest) * np.sqrt(weights[:, None] / listed)
    return np.asarray(scaled.T @ scaled)


def lasting_deviation(returns: Floats, is_staggered: bool) -> float:
    """The standard deviation of one period's return.

    Across time zones, part of each gap is closed in the next period, and does not count.
    """
    variance = float(returns.var(ddof=1))
    if is_staggered:
        centred = returns - returns.mean()
        variance = max(variance + 2 * float(np.mean(centred[1:] * centred[:-1])), 0.0)
    return float(np.sqrt(variance))
