"""How much of a benchmark's list of members the prices cover."""

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.returns import MONTH_DAYS, Returns
from cvarport.market.tickers import name_some

# The most of a benchmark's weight that may lack prices. The figure is a judgement.
MOST_UNPRICED = 0.1


def unpriced_members(
    weights: "pd.Series[float] | None", returns: Returns, days: int = MONTH_DAYS
) -> "pd.Series[float]":
    """The weights of the members with no trade in the last so many `days`, largest first."""
    if weights is None:
        return pd.Series(dtype=float)
    traded = returns.price.tail(days).reindex(columns=weights.index).notna().any()
    return weights[~traded].sort_values(ascending=False, kind="stable")


def require_cover(unpriced: "pd.Series[float]") -> None:
    """Refuse a benchmark of which too much is `unpriced`."""
    if unpriced.sum() > MOST_UNPRICED:
        raise DataError(
            f"{unpriced.sum():.0%} of the benchmark has no prices, or no recent ones ({name_some(unpriced.index)}), "
            f"and at most {MOST_UNPRICED:.0%} may lack them. Add their prices, or name an index as the benchmark."
        )
