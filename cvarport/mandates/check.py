"""The check that every portfolio passes before it is reported. It shares no code with the search."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from cvarport.mandates.mandate import Mandate, Measure
from cvarport.numerics.arrays import Floats
from cvarport.settings import percent

TOLERANCE = 1e-6
Kind = Measure | Literal["count", "risk"]


class Breach(NamedTuple):
    limit: str
    subject: str
    value: float
    bound: float
    measure: Kind = "weight"

    def __str__(self) -> str:
        if self.measure == "count":
            return f"{self.limit}: {self.value:g} stocks are held"
        gap = 100 * abs(self.value - self.bound)
        return f"{self.limit.removesuffix(':')}: {self.subject} is at {percent(self.value)}, out by {gap:.2g} points"


class Level(NamedTuple):
    """Where a portfolio stands against one bound: a ceiling if `sign` is 1, and a floor if it is −1."""

    limit: str
    subject: str
    value: float
    bound: float
    sign: int
    measure: Kind = "weight"

    @property
    def headroom(self) -> float:
        return self.sign * (self.bound - self.value) + 0.0

    @property
    def is_breached(self) -> bool:
        return not self.headroom >= -TOLERANCE


def levels(weights: Floats, risk_shares: Floats, mandate: Mandate) -> list[Level]:
    found = []
    if mandate.min_position:
        label = f"--min-position {percent(mandate.min_position)}"
        held = [(ticker, weight) for ticker, weight in zip(mandate.tickers, weights, strict=True) if weight > 0]
        found += [Level(label, ticker, weight, mandate.min_position, -1) for ticker, weight in held]
    for limit in mandate.limits:
        values = limit.rows @ (risk_shares if limit.measure == "risk_share" else weights)
        for name, value, bound in zip(limit.names, values, limit.bounds, strict=True):
            found.append(Level(limit.label, name, value, bound, limit.sign, limit.measure))
    if mandate.max_holdings is not None:
        label = f"--max-holdings {mandate.max_holdings}"
        found.append(Level(label, "holdings", int(np.count_nonzero(weights)), mandate.max_holdings, 1, "count"))
    if mandate.current is not None and mandate.max_turnover is not None:
        turnover = (np.abs(weights - mandate.current).sum() - mandate.forced_cash) / 2
        label = f"--max-turnover {percent(mandate.max_turnover)}"
        found.append(Level(label, "turnover", turnover, mandate.max_turnover, 1))
    return found


def breaches(weights: Floats, risk_shares: Floats, mandate: Mandate) -> list[Breach]:
    """Every limit that the portfolio breaks by more than `TOLERANCE`. NaN breaks everything."""
    found = []
    if not abs(weights.sum() - mandate.budget) <= TOLERANCE:
        found.append(Breach("fully invested", "the total weight", weights.sum(), mandate.budget))
    found += [Breach("long only", mandate.tickers[stock], weights[stock], 0.0) for stock in np.flatnonzero(weights < 0)]
    broken = [one for one in levels(weights, risk_shares, mandate) if one.is_breached]
    return found + [Breach(one.limit, one.subject, one.value, one.bound, one.measure) for one in broken]


def worst_of_each(found: Iterable[Breach]) -> str:
    """One phrase for each limit that is broken."""
    worst = {breach.limit: breach for breach in sorted(found, key=lambda breach: abs(breach.value - breach.bound))}
    return "; ".join(map(str, reversed(worst.values())))
