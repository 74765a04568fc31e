"""The mandate that a comparison's portfolios and orders keep to."""

from dataclasses import replace

import numpy as np

from cvarport.allocation.measure import against_limits, measured
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.reach import cure, within_reach
from cvarport.allocation.registry import CURE
from cvarport.allocation.search import Search
from cvarport.errors import DataError, InfeasibleError
from cvarport.mandates.fund import Fund
from cvarport.mandates.mandate import Mandate, build_mandate
from cvarport.market.tickers import name_some
from cvarport.numerics.arrays import Floats
from cvarport.studies.model_run import ModelRun
from cvarport.studies.settings import CompareSettings


def require_something_to_trade(fund: Fund, settings: CompareSettings) -> None:
    book = fund.book
    if book is None:
        if settings.needs_a_book or settings.trade_model:
            raise DataError("--max-turnover, --cost-weight and --trade-model need --holdings or --cash.")
        if settings.min_order or settings.max_order_adv:
            raise DataError("--min-order and --max-order-adv need --holdings or --cash.")
        if settings.cure or settings.buy_only or settings.no_trade:
            raise DataError("--cure, --buy-only and --no-trade need --holdings or --cash.")
        return
    if settings.buy_only and book.cash < 0:
        raise DataError("--buy-only cannot raise a withdrawal, and the cash does not cover it.")
    if book.values @ fund.is_tradable + book.cash <= 0:
        held = name_some(np.array(fund.tickers)[fund.current != 0])
        if book.cash < 0:
            raise DataError("The withdrawal is more than the cash and all the holdings that can be traded.")
        raise DataError(
            f"There is nothing to invest: none of the holdings ({held}) is an eligible stock, and --cash is 0."
        )


def mandates_of(fund: Fund, settings: CompareSettings, on_yardstick: bool) -> tuple[Mandate, Mandate]:
    """As it is stated; and as a search takes it, which with a book is with headroom, and within reach."""
    stated = stated_mandate(fund, settings, on_yardstick)
    return stated, within_reach(replace(stated, headroom=settings.headroom), settings.seed) if fund.book else stated


def stated_mandate(fund: Fund, settings: CompareSettings, on_yardstick: bool) -> Mandate:
    """With a book the limits always hold on the yardstick. Otherwise each model may keep to them on its own figures."""
    budget = settings.invested_share(fund.value)
    if fund.book:
        book = fund.book.at_prices()
        budget += book.in_stocks_and_cash - 1 - book.owed / book.value
        if budget <= 0:
            raise DataError("There is nothing to invest once --cash-buffer and what is owed are set aside.")
    mandate = build_mandate(fund, settings, budget, on_yardstick or fund.book is not None)
    capping_kept = replace(mandate, caps_kept=True)
    if np.array_equal(capping_kept.share_box, mandate.share_box):
        return mandate
    # Orders change the risk share of a holding that is not traded, and so may be able to keep it within its limit.
    try:
        is_in_reach = not min_cvar(mandate.fund.yardstick, capping_kept, Search(settings.seed)).broken
    except InfeasibleError:
        return mandate
    return capping_kept if is_in_reach else mandate


def curing(aimed: Mandate, stated: Mandate, least_orders: Floats) -> Mandate:
    """The user's own limits, with the cure as the weights that they admit."""
    weights = cure(replace(aimed, budget=stated.budget), least_orders / (aimed.fund.value or 1.0))
    return replace(aimed.as_set(), admitted=weights, budget=max(stated.budget, aimed.fund.invested(weights)))


def with_cure(run: ModelRun, mandate: Mandate) -> ModelRun:
    if run.error:
        return run
    assert run.risk
    assert mandate.admitted is not None
    cured = against_limits(measured(run.risk, mandate.admitted, mandate), mandate)
    return replace(run, portfolios={**run.portfolios, CURE: cured})
