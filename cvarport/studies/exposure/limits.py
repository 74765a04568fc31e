"""Any book against the limits that the user set."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from cvarport.mandates.build import build_mandate, within_reach
from cvarport.mandates.check import levels
from cvarport.mandates.mandate import CvarBudget, Mandate, Tracking
from cvarport.market.prices import Prices
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.market.tickers import normalise_ticker
from cvarport.risk.model import RiskModel
from cvarport.settings import percent
from cvarport.studies.exposure.books import ADV_DAYS, Exposure
from cvarport.studies.exposure.coverage import Coverage
from cvarport.studies.settings import ModelSettings

BINDING = 1e-5
KEPT = "the holdings that cannot be traded"


def with_fund_limits(
    mandate: Mandate,
    yardstick: RiskModel,
    coverage: Coverage | None,
    settings: ModelSettings,
    exempt: Collection[str] = (),
) -> Mandate:
    """Add the CVaR budget and the limits against the benchmark. The mandate's stocks are the coverage's first."""
    if settings.max_cvar is not None:
        mandate = replace(mandate, cvar_budget=CvarBudget(settings.max_cvar, yardstick))
    if coverage is None or coverage.benchmark is None:
        return mandate
    stocks = len(mandate.tickers)
    benchmark = coverage.benchmark
    if settings.max_tracking_error is not None:
        annual = DAYS_A_YEAR * coverage.one_day.covariance
        variance = float(benchmark @ annual @ benchmark)
        tracking = Tracking(
            annual[:stocks, :stocks], annual[:stocks] @ benchmark, variance, settings.max_tracking_error
        )
        mandate = replace(mandate, tracking=tracking)
    if settings.max_active_weight is not None:
        label = f"--max-active-weight {percent(settings.max_active_weight)}"
        weights = pd.Series(benchmark, coverage.names).drop(list(exempt))
        sides = within_reach(label, mandate.tickers, weights, settings.max_active_weight)
        mandate = replace(mandate, limits=(*mandate.limits, *sides))
    return mandate


def book_mandate(
    book: Exposure,
    coverage: Coverage,
    prices: Prices,
    expected_returns: "pd.Series[float] | None",
    settings: ModelSettings,
) -> Mandate:
    """With no default cap, over everything covered, and with turnover counted from the `book`.

    A floor on every stock does not reach a stand-in. One without volumes cannot be sold, and by default earns nothing.
    """
    stand_ins = pd.Series(0.0, list(coverage.stand_ins))
    no_floor = {normalise_ticker(ticker): (0.0, None) for ticker in coverage.stand_ins}
    own = {name: no_floor | getattr(settings, name) for name in ("stock_weights", "stock_risk_shares")}
    mandate = build_mandate(
        coverage.stocks,
        settings.model_copy(update={"max_risk_share": settings.max_risk_share or 1.0, **own}),
        universe=prices.tickers,
        groups=dict(prices.groups) | coverage.groups,
        liquidity=coverage.history.recent_traded_value(ADV_DAYS).fillna(stand_ins) / book.value,
        expected_returns=None if expected_returns is None else expected_returns.combine_first(stand_ins),
    )
    mandate = replace(mandate, current=book.weights[: len(coverage.stocks)], max_turnover=settings.max_turnover)
    return with_fund_limits(mandate, coverage.yardstick_of(len(coverage.stocks)), coverage, settings)


def limits_table(book: Exposure, risk: RiskModel, mandate: Mandate) -> pd.DataFrame:
    """`risk` covers at least the mandate's stocks."""
    stocks = len(mandate.tickers)
    weights = book.weights[: len(risk.tickers)]
    found = levels(weights[:stocks], risk.risk_shares(weights)[:stocks], mandate, risk.cvar(weights))
    rows = [
        (
            *one[:4],
            one.headroom,
            one.is_breached,
            abs(one.headroom) < BINDING,
            one.measure,
            "most" if one.sign > 0 else "least",
        )
        for one in found
    ]
    columns = ["limit", "subject", "level", "bound", "headroom", "breached", "binding", "measure", "side"]
    return book.labelled(pd.DataFrame(rows, columns=columns).astype({"breached": bool, "binding": bool}))


def with_kept_checked(mandate: Mandate, whole: Mandate) -> Mandate:
    """For checking, not solving: the holdings that cannot be traded answer to the `whole` book's limits on each stock.

    The mandate's stocks are the first of the whole's.
    """
    if mandate.fixed is None:
        return mandate
    limits = [limit for limit in mandate.limits if limit.label != KEPT]
    for limit in whole.limits:
        rows = limit.rows[:, : mandate.fixed.size]
        known = {name for other in limits if other.label == limit.label for name in other.names}
        added = (rows @ mandate.fixed != 0) & ~np.isin(limit.names, list(known))
        if limit.on_each_stock and added.any():
            names = list(compress(limit.names, added))
            origin = np.broadcast_to(limit.origin, added.shape)[added]
            limits.append(replace(limit, names=names, rows=rows[added], bounds=limit.bounds[added], origin=origin))
    return replace(mandate, limits=tuple(limits), fixed=None)
