"""A strategy's weights as the book of a mandate, and a decision on that book as an instruction to the exchange."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from cvarport.allocation.region import LEAST_INVESTED
from cvarport.books.book import Book
from cvarport.mandates.limit import worst_of_each
from cvarport.mandates.mandate import Mandate
from cvarport.market.labels import by_ticker, in_order
from cvarport.market.statement import OtherLine
from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.studies.backtest.strategies import Instruction, Orders
from cvarport.trading.orders import Decision


def holding(
    mandate: Mandate,
    weights: "pd.Series[float]",
    prices: Floats,
    silent: Collection[str],
    paid_out: Collection[str] = (),
) -> Mandate:
    """The mandate with a book of these weights. `silent` holdings cannot be traded, and those `paid_out` are cash.

    Any other holding that is no longer eligible has to go, so the money in it may be placed freely.
    """
    fund, value = mandate.fund, mandate.fund.value_or_one
    held = weights.drop(list(paid_out), errors="ignore") if paid_out else weights
    eligible = in_order(held, mandate.tickers, 0.0)
    kept = {ticker: held[ticker] for ticker in sorted(silent) if ticker in held and ticker not in mandate.tickers}
    lines = tuple(OtherLine(ticker, "other", weight * value, ticker=ticker) for ticker, weight in kept.items())
    unmodelled, invested = sum(kept.values()), fund.invested(eligible)
    book = Book(fund.instruments, eligible * value / prices, prices, eligible * value, 0.0, lines)
    book = replace(book, cash=value * (1 - invested - unmodelled))
    is_silent = np.array([ticker in silent and ticker in weights for ticker in mandate.tickers])
    flow = max(weights.sum() - eligible.sum() - unmodelled, 0.0)
    return with_book(replace(mandate, budget=mandate.budget - unmodelled), book, fund.yardstick, is_silent, flow)


def with_book(mandate: Mandate, book: Book, risk: ClosedFormRisk, frozen: Mask, flow: float = 0.0) -> Mandate:
    """The mandate for a fund that holds `book`, and cannot trade the `frozen` stocks.

    The book is scaled to the fund's size, which is the same at every decision. `risk` is the yardstick.
    """
    fund = mandate.fund
    scale = fund.value_or_one / book.value
    exclusions = np.where(frozen, "no trade today", "").tolist()
    instruments = tuple(
        instrument._replace(exclusion=exclusion)
        for instrument, exclusion in zip(fund.instruments, exclusions, strict=True)
    )
    others = tuple(line._replace(value=scale * line.value) for line in book.others)
    book = Book(instruments, scale * book.quantities, book.prices, scale * book.exposures, scale * book.cash, others)
    risk = _covering_others(risk, book, mandate)
    return replace(mandate, fund=replace(fund, instruments=instruments, book=book, flow=flow, own_yardstick=risk))


def _covering_others(risk: ClosedFormRisk, book: Book, mandate: Mandate) -> ClosedFormRisk:
    """The yardstick, scaled up for the book's other lines.

    A holding that the forecast does not cover is taken to be as risky as the rest. It cannot be sold, so it is set
    beside the stocks that a CVaR budget will leave, and not those that are held now.
    """
    unmodelled, invested = sum(line.value for line in book.others) / book.value, mandate.budget
    if not unmodelled or invested <= 0:
        return risk
    if mandate.terms.most_cvar:
        mix = book.weights if mandate.fund.invested(book.weights) > 0 else mandate.equal_weights
        room = (1 - mandate.headroom) * mandate.terms.most_cvar * mandate.fund.invested(mix) / risk.cvar(mix)
        invested = float(np.clip(room - unmodelled, LEAST_INVESTED * invested, invested))
    return replace(risk, covariance=risk.covariance * (1 + unmodelled / invested) ** 2)


def instruction_of(decision: Decision) -> Instruction:
    """A decision's target and orders, with any limits that they leave unmet."""
    mandate, trade = decision.region.mandate, decision.trade
    value, after = trade.before.value, trade.after
    levels = mandate.without_defaults().levels(after.weights, mandate.fund.yardstick, after.value)
    unmet = worst_of_each(level for level in levels if level.is_breached) or worst_of_each(decision.target.broken)
    kept = {line.ticker: line.value / value for line in trade.before.others}
    return Instruction(decision.target.weights, unmet, kept, orders_of(decision))


def orders_of(decision: Decision) -> Orders:
    """A decision's orders, and the cash that they leave, as shares of the value."""
    trade, value = decision.trade, decision.trade.before.value
    return Orders(by_ticker(trade.values / value, decision.region.tickers), trade.after.cash / value)
