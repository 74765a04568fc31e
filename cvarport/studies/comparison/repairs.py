"""What each repair or doubtful move does to the headline portfolio, against the opposite decision."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.allocation.objectives import LeastCVaR
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.region import Region
from cvarport.allocation.searches.search import Search
from cvarport.dependence.model import Dependence
from cvarport.mandates.mandate import Mandate
from cvarport.margins.model import Margins, volatility_alone
from cvarport.market.findings import Finding
from cvarport.numerics.arrays import Floats
from cvarport.numerics.threads import in_threads
from cvarport.risk.build import closed_form
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.forecast import Forecast
from cvarport.risk.model import Risk
from cvarport.studies.model_run import MODEL_FAILURES
from cvarport.studies.settings import CompareSettings
from cvarport.trading.small_orders import nearby

# A weight moves by about twice the change in its volatility. Changes that cannot move it by half a point are not
# solved: a judgement, between the time of a solve and missing an effect.
WORTH_SOLVING = 0.005
# A small holding could grow, so it is screened as if it had this many equal weights. The figure is a judgement.
EQUAL_WEIGHTS_AT_STAKE = 3


class RepairEffect(NamedTuple):
    """A stock's volatility and weight as cleaned, and with one `finding` decided the other way.

    The weight otherwise is NaN if the limits could then not be met.
    """

    finding: Finding
    volatility: float
    volatility_otherwise: float
    weight: float
    weight_otherwise: float


def repair_effects(
    weights: "pd.Series[float]", dependence: Dependence, forecast: Forecast, region: Region, settings: CompareSettings
) -> list[RepairEffect]:
    """What each decision of cleaning did to its stock's volatility and weight.

    Each stock is filtered again with one decision reversed; the correlations stay as they are.

    It lists the decisions that might move a weight, and every lone fall.
    """
    margins, mandate = forecast.margins, region.mandate

    @cache
    def weights_with(ticker: str, factor: float) -> "pd.Series[float]":
        correlation = dependence.for_tickers(margins.tickers).correlation.to_numpy()
        fitted = closed_form(margins, correlation, "fitted", settings)
        scale = np.where(weights.index == ticker, factor, 1.0)
        risk = _scaled(forecast.links.among(mandate.tickers).closed_form(fitted, settings.horizon), scale, mandate)
        fund = replace(mandate.fund, own_yardstick=_scaled(mandate.fund.yardstick, scale, mandate))
        scaled = replace(region, mandate=replace(mandate, fund=fund, nearest_feasible=True))
        return _least_cvar(weights.to_numpy(), risk, scaled, Search(settings.seed))

    findings = [
        finding
        for finding in margins.returns.findings
        if finding.otherwise and finding.ticker in margins.fits and finding.ticker in weights
    ]
    factors = in_threads(partial(_volatility_factor, margins=margins), findings, settings.jobs)
    effects = []
    for finding, factor in zip(findings, factors, strict=True):
        ticker = finding.ticker
        weight = otherwise = weights[ticker]
        weight_at_stake = max(abs(weight), EQUAL_WEIGHTS_AT_STAKE / region.most_holdings)
        share_moved = min(1.0, 2 * abs(np.log(factor)))
        matters = weight_at_stake * share_moved > WORTH_SOLVING
        if matters:
            otherwise = np.nan
            with suppress(*MODEL_FAILURES):
                otherwise = weight + weights_with(ticker, factor)[ticker] - weights_with("", 1.0)[ticker]
                if not mandate.may_short:
                    otherwise = max(otherwise, 0.0)
        if matters or finding.code == "lone_fall":
            volatility = margins.volatility[ticker]
            effects.append(RepairEffect(finding, volatility, volatility * factor, weight, otherwise))
    return effects


def _least_cvar(weights: Floats, risk: Risk, region: Region, method: Search) -> "pd.Series[float]":
    """The least-CVaR weights under a changed risk.

    The target is refined, with its cash and its hedge. Only one that has no book, and selects stocks, is sought.
    """
    if region.fund.book is None and (region.selects_stocks or region.holds_cash):
        return min_cvar(risk, region, method).weights
    alike = region.without_cvar_budget()
    best = nearby(LeastCVaR(), risk, alike, weights, region.fund.invested(weights))
    if not best.feasible and region.fund.book is None:
        return min_cvar(risk, region, method).weights
    if not best.feasible:
        # With a book there is always a target, as a limit that cannot be met gives way.
        alike = alike.widened_to(weights, region.fund.yardstick)
        best = nearby(LeastCVaR(), risk, alike, weights, region.fund.invested(weights))
    return pd.Series(best.weights, region.tickers)


def _scaled(risk: ClosedFormRisk, scale: Floats, mandate: Mandate) -> ClosedFormRisk:
    """The risk with each volatility multiplied by its `scale`, and the tail of equal weights."""
    at_equal_weights = risk.with_tail_of(mandate.equal_weights)
    return replace(at_equal_weights, covariance=at_equal_weights.covariance * np.outer(scale, scale))


def _volatility_factor(finding: Finding, margins: Margins) -> float:
    """The stock's volatility with this finding decided the other way, over its volatility now."""
    if margins.settings.volatility == "equal":
        return 1.0
    returns = margins.returns
    log = returns.log[finding.ticker].to_numpy(copy=True)
    days = returns.dates.get_indexer(pd.DatetimeIndex([date for date, _ in finding.otherwise]))
    if margins.clock and margins.clock.a_day_behind[margins.tickers.index(finding.ticker)]:
        days = np.where((days > 0) & (days + 1 < log.size), days + 1, -1)
    log[days[days > 0]] = np.array([value for _, value in finding.otherwise])[days > 0]
    daily = log / np.sqrt(np.nan_to_num(returns.span[finding.ticker].to_numpy(), nan=1.0))
    now = margins.volatility[finding.ticker] / margins.volatility_scale[-1]
    return float(volatility_alone(finding.ticker, daily, margins.settings) / now)
