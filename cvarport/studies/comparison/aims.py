"""The mandate that a comparison's portfolios and orders keep to."""

from dataclasses import replace

import numpy as np

from cvarport.allocation.conflicts.priorities import rebalance_region
from cvarport.allocation.measure import against_limits, measured
from cvarport.allocation.region import Region
from cvarport.allocation.registry import CURE
from cvarport.errors import DataError
from cvarport.mandates.fund import Fund
from cvarport.mandates.mandate import Mandate, build_mandate
from cvarport.market.tickers import name_some
from cvarport.studies.model_run import FailedFit, ModelRun
from cvarport.studies.settings import CompareSettings
from cvarport.trading.orders import Decision, with_least_orders


def require_something_to_trade(fund: Fund, settings: CompareSettings) -> None:
    """Refuse options for orders without a book, and a book that has nothing to invest."""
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


def mandate_for(fund: Fund, settings: CompareSettings, on_yardstick: bool, currency: str | None = None) -> Mandate:
    """The mandate that these settings give the fund, with its budget and its least orders.

    With a book the limits always hold on the yardstick. Otherwise each model may keep to them on its own figures.
    """
    budget = settings.invested_share(fund.value)
    if fund.book is None:
        return build_mandate(fund, settings, budget, on_yardstick)
    book = fund.book.at_prices()
    budget += book.in_stocks_and_cash - 1 - book.owed / book.value
    if budget <= 0:
        raise DataError("There is nothing to invest once --cash-buffer and what is owed are set aside.")
    mandate = replace(build_mandate(fund, settings, budget, on_yardstick=True), headroom=settings.headroom)
    return with_least_orders(mandate, settings.min_order, currency)


def region_of(mandate: Mandate) -> Region:
    """The weights that the mandate allows. With a book there are always orders, so aims that cannot be met give way."""
    return rebalance_region(mandate) if mandate.fund.book else Region.of(mandate)


def with_cure(run: ModelRun | FailedFit, cured: Decision) -> ModelRun | FailedFit:
    """The run with the cure among its portfolios, measured on the model's own risk."""
    if run.error is not None:
        return run
    portfolio = against_limits(measured(run.risk, cured.target.weights.to_numpy(), cured.region), cured.region)
    return replace(run, portfolios={**run.portfolios, CURE: portfolio})
