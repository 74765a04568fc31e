"""The check that every portfolio passes before it is reported. It shares no code with the search."""

from typing import NamedTuple

import numpy as np

from cvarport.allocation.mandate import Mandate, percent
from cvarport.arrays import Floats

TOLERANCE = 1e-6


class Breach(NamedTuple):
    limit: str
    subject: str
    value: float
    bound: float
    on_risk_share: bool = False

    def __str__(self) -> str:
        if self.subject == "holdings":
            return f"{self.limit}: {self.value:g} stocks are held"
        gap = 100 * abs(self.value - self.bound)
        return f"{self.limit.removesuffix(':')}: {self.subject} is at {percent(self.value)}, out by {gap:.2g} points"


def breaches(weights: Floats, risk_shares: Floats, mandate: Mandate, invested: float = 1.0) -> list[Breach]:
    """Every limit that the portfolio breaks by more than `TOLERANCE`. NaN breaks everything."""
    found = []
    if not abs(weights.sum() - invested) <= TOLERANCE:
        found.append(Breach("fully invested", "the total weight", weights.sum(), invested))
    for ticker, weight in zip(mandate.tickers, weights, strict=True):
        if weight < 0:
            found.append(Breach("long only", ticker, weight, 0.0))
        if 0 < weight < mandate.min_position - TOLERANCE:
            found.append(
                Breach(f"--min-position {percent(mandate.min_position)}", ticker, weight, mandate.min_position)
            )
    for limit in mandate.limits:
        on_shares = limit.measure == "risk_share"
        values = limit.rows @ (risk_shares if on_shares else weights)
        for name, value, bound in zip(limit.names, values, limit.bounds, strict=True):
            if not limit.sign * (value - bound) <= TOLERANCE:
                found.append(Breach(limit.label, name, value, bound, on_shares))
    if mandate.max_holdings is not None and (held := int(np.count_nonzero(weights))) > mandate.max_holdings:
        found.append(Breach(f"--max-holdings {mandate.max_holdings}", "holdings", held, mandate.max_holdings))
    if mandate.current is not None and mandate.max_turnover is not None:
        turnover = np.abs(weights - mandate.current).sum() / 2
        if turnover > mandate.max_turnover + TOLERANCE:
            label = f"--max-turnover {percent(mandate.max_turnover)}"
            found.append(Breach(label, "turnover", turnover, mandate.max_turnover))
    return found


def worst_of_each(found: list[Breach]) -> str:
    """One phrase for each limit that is broken."""
    worst = {breach.limit: breach for breach in sorted(found, key=lambda breach: abs(breach.value - breach.bound))}
    return "; ".join(map(str, reversed(worst.values())))
