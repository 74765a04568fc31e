"""Why each large order is there."""

import numpy as np
import pandas as pd

from cvarport.market.files.earlier import Earlier
from cvarport.market.returns import MONTH_DAYS
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import gap_correlation, to_correlation
from cvarport.studies.exposure.coverage import Coverage

LARGE_ORDER = 0.01
# The least change, beside the book's own, that explains an order.
VOLATILITY_CHANGE = 0.1
CORRELATION_CHANGE = 0.05


def order_reasons(
    now: Floats,
    after: Floats,
    coverage: Coverage,
    breached: pd.DataFrame,
    binding: pd.DataFrame,
    earlier: Earlier | None,
) -> dict[str, str]:
    """Weights are of the eligible stocks. `breached` are the book's limits, and `binding` the target's."""
    tickers = coverage.margins.tickers
    if not now.any():
        return {}
    volatility, correlation, since = _changes(now / now.sum(), coverage, earlier)
    marginal = coverage.of_eligible.cvar_and_gradient(now)[1]
    marginal = marginal / (marginal @ now / now.sum())
    reasons = {}
    for stock in np.flatnonzero(np.abs(after - now) >= LARGE_ORDER).tolist():
        ticker, side = tickers[stock], np.sign(after[stock] - now[stock])
        moved = "fell" if side > 0 else "rose"
        subjects = [ticker, coverage.groups.get(ticker)]
        broken = breached[breached["subject"].isin(subjects) & (np.sign(breached["bound"] - breached["level"]) == side)]
        if len(broken):
            reason = f"{broken['subject'].iloc[0]} breaks {broken['limit'].iloc[0]}"
        elif -side * np.log(volatility[stock]) >= VOLATILITY_CHANGE:
            reason = f"its volatility {moved} {abs(volatility[stock] - 1):.0%} against the book's {since}"
        elif -side * correlation[stock] >= CORRELATION_CHANGE:
            reason = f"its correlation with the book {moved} {abs(correlation[stock]):.2f} {since}"
        elif side > 0 and marginal[stock] > 1:
            reason = "the stocks that add less risk are at their limits"
        else:
            reason = f"a dollar of it adds {marginal[stock]:.2f} times the book's average risk"
        stopped = binding[binding["subject"].isin(subjects)]
        reasons[ticker] = reason + (f"; it ends at {stopped['limit'].iloc[0]}" if len(stopped) and broken.empty else "")
    return reasons


def _changes(weights: Floats, coverage: Coverage, earlier: Earlier | None) -> tuple[Floats, Floats, str]:
    """Each stock's volatility over its earlier one, and the rise in its mean correlation, each beside the book's."""
    margins = coverage.margins.with_default_filter()
    today = coverage.of_eligible.covariance
    if earlier is None:
        volatility = margins.volatility_path[-1] / margins.volatility_path[-1 - MONTH_DAYS]
        then = gap_correlation(margins.normal_scores[:-MONTH_DAYS], margins.day_weights[:-MONTH_DAYS])
        since = "in a month"
    else:
        old = earlier.covariance.reindex(index=margins.tickers, columns=margins.tickers).to_numpy()
        deviations = np.sqrt(np.diag(old))
        volatility = np.nan_to_num(np.sqrt(np.diag(today)) / deviations, nan=1.0)
        then = old / np.outer(deviations, deviations)
        since = f"since {earlier.date:%Y-%m-%d}"
    rise = np.nan_to_num(to_correlation(today) - then) @ weights
    return volatility / (volatility @ weights), rise - rise @ weights, since
