"""The fund that ``run`` trades from: its holdings, and the limits that come of its size."""

from dataclasses import replace

import pandas as pd

from cvarport.books.book import Book
from cvarport.books.valuation import Holdings
from cvarport.errors import DataError
from cvarport.mandates.build import figures_for, within_reach
from cvarport.margins.model import Margins
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.statement import Statement
from cvarport.market.tickers import name_some
from cvarport.studies.exposure.books import ADV_DAYS
from cvarport.studies.exposure.coverage import Coverage
from cvarport.studies.exposure.inputs import valued
from cvarport.studies.remit import Remit, remit_for
from cvarport.studies.settings import CompareSettings
from cvarport.studies.study import as_statement


def holdings_to_trade(
    prices: Prices, returns: Returns, settings: CompareSettings, statement: Statement | None
) -> Holdings | None:
    if statement := statement or (as_statement({}) if settings.cash else None):
        holdings = valued(statement, settings.portfolio_value, prices, returns, settings)
        if holdings.shares @ holdings.prices + holdings.cash <= 0:
            names = name_some(kept.ticker for kept in holdings.untouched)
            cause = f"none of the holdings ({names}) is an eligible stock" if names else "there are no holdings"
            raise DataError(f"There is nothing to invest: {cause}, and --cash is 0.")
        return holdings
    if settings.counts_trades or settings.trade_model:
        raise DataError("--max-turnover, --cost-weight and --trade-model need --holdings or --cash.")
    if settings.min_order or settings.max_order_adv:
        raise DataError("--min-order and --max-order-adv need --holdings or --cash.")
    if settings.max_adv and not settings.portfolio_value:
        raise DataError("--max-adv needs the portfolio's size: --portfolio-value, --holdings or --cash.")
    return None


def fund_remit(
    prices: Prices,
    margins: Margins,
    coverage: Coverage,
    book: Book | None,
    expected_returns: "pd.Series[float] | None",
    settings: CompareSettings,
) -> Remit:
    invested = settings.invested_share(book.value if book else settings.portfolio_value)
    remit = remit_for(prices, margins, coverage, book, expected_returns, settings, invested)
    if not (book and settings.max_order_adv):
        return remit
    traded_value = figures_for(
        margins.returns.recent_traded_value(ADV_DAYS), margins.tickers, "--max-order-adv needs volumes"
    )
    reach = pd.Series(settings.max_order_adv * traded_value / book.value, margins.tickers)
    label = f"--max-order-adv {settings.max_order_adv:g}"
    sides = within_reach(label, book.tickers, book.labelled_weights[margins.tickers], reach)
    return replace(remit, mandate=replace(remit.mandate, limits=(*remit.mandate.limits, *sides)))
