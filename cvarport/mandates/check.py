"""The check that every portfolio passes before it is reported. It shares no code with the search."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from cvarport.mandates.mandate import Mandate, Measure
from cvarport.numerics.arrays import Floats
from cvarport.settings import percent

TOLERANCE = 1e-6


class Breach(NamedTuple):
    limit: str
    subject: str
    value: float
    bound: float
    measure: Measure | Literal["count"] = "weight"

    def __str__(self) -> str:
        if self.measure == "count":
            return f"{self.limit}: {self.value:g} stocks are held"
        gap = 100 * abs(self.value - self.bound)
        return f"{self.limit.removesuffix(':')}: {self.subject} is at {percent(self.value)}, out by {gap:.2g} points"


def breaches(weights: Floats, risk_shares: Floats, mandate: Mandate) -> list[Breach]:
    """Every limit that the portfolio breaks by more than `TOLERANCE`. NaN breaks everything."""
    found = []
    if not abs(weights.sum() - mandate.budget) <= TOLERANCE:
        found.append(Breach("fully invested", "the total weight", weights.sum(), mandate.budget))
    for ticker, weight in zip(mandate.tickers, weights, strict=True):
        if weight < 0:
            found.append(Breach("long only", ticker, weight, 0.0))
        if 0 < weight < mandate.min_position - TOLERANCE:
            label = f"--min-position {percent(mandate.min_position)}"
            found.append(Breach(label, ticker, weight, mandate.min_position))
    for limit in mandate.limits:
        values = limit.rows @ (risk_shares if limit.measure == "risk_share" else weights)
        for name, value, bound in zip(limit.names, values, limit.bounds, strict=True):
            if not limit.sign * (value - bound) <= TOLERANCE:
                found.append(Breach(limit.label, name, value, bound, limit.measure))
    holdings = int(np.count_nonzero(weights))
    if mandate.max_holdings is not None and holdings > mandate.max_holdings:
        label = f"--max-holdings {mandate.max_holdings}"
        found.append(Breach(label, "holdings", holdings, mandate.max_holdings, "count"))
    if mandate.current is not None and mandate.max_turnover is not None:
        turnover = (np.abs(weights - mandate.current).sum() - mandate.forced_cash) / 2
        if turnover > mandate.max_turnover + TOLERANCE:
            label = f"--max-turnover {percent(mandate.max_turnover)}"
            found.append(Breach(label, "turnover", turnover, mandate.max_turnover))
    return found


def worst_of_each(found: Iterable[Breach]) -> str:
    """One phrase for each limit that is broken."""
    worst = {breach.limit: breach for breach in sorted(found, key=lambda breach: abs(breach.value - breach.bound))}
    return "; ".join(map(str, reversed(worst.values())))
