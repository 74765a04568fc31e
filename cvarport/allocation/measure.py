"""Any weights, measured on a risk model and checked against a mandate. Nothing here optimises."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cvarport.allocation.region import Region
from cvarport.allocation.searches.evolution import Evolution
from cvarport.errors import DataError, InfeasibleError, NumericalError
from cvarport.mandates.fund import Fund
from cvarport.mandates.fund_limits import FullyInvested
from cvarport.mandates.limit import Level, Limit, Measured, worst_of_each
from cvarport.mandates.mandate import Mandate, build_mandate
from cvarport.mandates.settings import Limits
from cvarport.mandates.short_limits import LongOnly
from cvarport.market.labels import aligned_weights, by_ticker
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk, Weights

Status = Literal["ok", "nearest_feasible", "exceeds_limits"]


class Breach(NamedTuple):
    """A `Level` that is breached, with its limit in words."""

    limit: str
    subject: str
    value: float
    bound: float


@dataclass(frozen=True, eq=False)
class Portfolio:
    """Weights, with their risk on the model that chose or measured them.

    Attributes
    ----------
    weights : Series
        Fractions of value, by ticker. A short is negative, and a future's is its exposure.
    risk_shares : Series
        Each stock's share of the CVaR. They sum to one.
    cvar : float
        A positive loss, as a fraction of value.
    status : {"ok", "nearest_feasible", "exceeds_limits"}
    breaches : tuple
        Each limit that is broken, with its ``limit``, ``subject``, ``value`` and ``bound``.
    """

    weights: "pd.Series[float]"
    risk_shares: "pd.Series[float]"
    cvar: float
    status: Status
    # Against every limit; and those that it breaks, but for what holdings that cannot be traded do by themselves.
    levels: tuple[Level, ...] = field(repr=False)
    broken: tuple[Level, ...] = field(repr=False)
    # The share of the value that is not cash.
    invested: float = field(repr=False)
    evolution: Evolution | None = field(default=None, repr=False)

    @property
    def breaches(self) -> tuple[Breach, ...]:
        return tuple(Breach(str(level.limit), level.subject, level.value, level.bound) for level in self.broken)

    @property
    def breaks_only_shares(self) -> bool:
        return all(level.limit.measure == "risk_share" for level in self.broken)


def measure(risk: Risk, weights: Weights, limits: Mandate | Limits | None = None) -> Portfolio:
    """Measure any weights as `allocate` measures its own.

    Parameters
    ----------
    risk : RiskModel
    weights : Series, mapping or array of shape (stocks,)
        Fractions of value.
    limits : Limits, optional
        By default those of ``Limits()``, with its cap on risk shares.

    Returns
    -------
    Portfolio

    Examples
    --------
    >>> returns = cvarport.clean_prices(cvarport.read_prices("data/prices.csv")).simple.dropna()
    >>> risk = cvarport.RiskModel.from_scenarios(returns)
    >>> cvarport.measure(risk, {"SIM-FE1": 0.7, "SIM-AU1": 0.3}, cvarport.Limits(max_weight=0.5)).status
    'exceeds_limits'
    """
    return measured(risk, aligned_weights(weights, risk.tickers), Region.of(as_mandate(risk, limits)))


def measured(risk: Risk, weights: Floats, region: Region, evolution: Evolution | None = None) -> Portfolio:
    """The weights as a `Portfolio`, checked against the region.

    What is `broken` is past the region's aims. It is found by the limits' own arithmetic, not by their terms.
    """
    cvar = risk.cvar(weights)
    if weights.any() and not cvar > 0:
        raise NumericalError("the expected return exceeds the tail loss, so there is no CVaR to share out")
    mandate, fund = region.mandate, region.fund
    levels, invested = region.levels(weights, risk), fund.invested(weights)
    basics: list[Limit] = []
    if not (region.holds_cash and invested < region.budget):
        basics.append(FullyInvested(region.budget))
    if not (mandate.may_short or np.any(fund.current[fund.is_stock] < 0)):
        basics.append(LongOnly(0.0))
    held = Measured(fund, risk, weights, 1.0)
    basic_levels = [level for limit in basics for level in limit.levels(held)]
    checked = basic_levels + levels
    broken = tuple(level for level in checked if level.misses_aim and not mandate.is_of_frozen(level))
    shares = by_ticker(held.risk_shares, risk.tickers)
    status: Status = "exceeds_limits" if broken else "ok"
    return Portfolio(by_ticker(weights, risk.tickers), shares, cvar, status, tuple(levels), broken, invested, evolution)


def against_limits(portfolio: Portfolio, region: Region) -> Portfolio:
    """The portfolio judged by the limits themselves, as the user is told, and not by a search's aims inside them."""
    if region.start is None and not region.mandate.headroom:
        return portfolio
    is_of_frozen = region.mandate.is_of_frozen
    broken = tuple(level for level in portfolio.levels if level.is_breached and not is_of_frozen(level))
    if not broken:
        return replace(portfolio, broken=(), status="ok")
    if any(level.misses_aim for level in broken):
        return replace(portfolio, broken=broken, status="exceeds_limits")
    return replace(portfolio, broken=broken, status="nearest_feasible")


def as_mandate(risk: Risk, limits: Mandate | Limits | None) -> Mandate:
    """A caller's limits as a mandate over the risk model's tickers. Raises `DataError` if they do not fit it."""
    if not isinstance(risk, Risk):
        raise DataError("The risk must be a RiskModel: see build_risk, RiskModel.from_covariance and from_scenarios.")
    if isinstance(limits, Mandate):
        if limits.tickers != list(risk.tickers):
            raise DataError("The mandate and the risk model must have the same tickers in the same order.")
        return limits
    if limits and limits.needs_a_book:
        raise DataError("A turnover limit or a cost weight needs holdings: pass them to allocate() or compare().")
    return build_mandate(replace(Fund.of_tickers(risk.tickers), own_yardstick=risk), limits or Limits())


def none_found(closest: Portfolio) -> InfeasibleError:
    """The error for a search that failed where nothing proves that it had to."""
    return InfeasibleError(
        "The limits cannot be met (none found, though not proved impossible). The closest portfolio breaks "
        f"{worst_of_each(closest.broken)}."
    )
