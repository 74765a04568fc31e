"""Between refits: the orders that keep a strategy to its CVaR budget, from each evening's forecast."""

from dataclasses import replace

import numpy as np

from cvarport.allocation.conflicts.priorities import rebalance_region
from cvarport.allocation.fund_objectives import SameProportions
from cvarport.allocation.searches.search import Search
from cvarport.books.book import Book
from cvarport.mandates.limit import Limit
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.tails import FixedTail, Tail
from cvarport.studies.backtest.positions import instruction_of, orders_of, with_book
from cvarport.studies.backtest.refit import DaysAhead, Refit
from cvarport.studies.backtest.strategies import Instruction, Review
from cvarport.trading.decision import Decider


def with_reviews(
    first: Instruction, book: Book, mandate: Mandate, fitted: Refit, tails: Floats, every: int
) -> Instruction:
    """Add to the `first` instruction a review `every` so many days, and each day's forecast.

    Each review is a decision like any other, whose aim is to keep the stocks in proportion. `book` is what the
    `first` orders leave. `tails` are each day's VaR and CVaR, as multiples of its deviation.
    """
    ahead = fitted.ahead
    mandate = replace(mandate.keeping(_holds_at_reviews), cost=replace(mandate.cost, weight=0.0))
    first_day = _risk_on(0, ahead, tails, mandate).cvar(book.weights)
    # The budget may be for a longer horizon than these forecasts.
    to_budget = fitted.mandate.fund.yardstick.cvar(book.weights) / first_day if first_day else 1.0
    reviews, daily, unmet = {}, [], first.unmet
    for day in range(0, len(tails), every):
        if day and book.exposures.any():
            risk = _risk_on(day, ahead, to_budget * tails, mandate)
            is_silent = ahead.is_silent[day - 1] & (book.exposures != 0)
            today = with_book(mandate, book, risk, frozen=is_silent)
            decision = Decider(risk, SameProportions(), Search(near=book.weights)).decide(rebalance_region(today))
            reviews[day] = Review(decision.target.weights, orders_of(decision))
            book = decision.trade.after
            unmet = unmet or instruction_of(decision).unmet
        daily.append(book.drifting_weights(ahead.returns[day : day + every]))
        book = book.after(ahead.returns[day : day + every])
    forecasts = ahead.outlook.deviations(np.vstack(daily))[:, None] * tails
    return first._replace(reviews=reviews, forecasts=forecasts, unmet=unmet)


def _holds_at_reviews(limit: Limit) -> bool:
    """Whether a review keeps to this limit.

    Scaling the stocks moves no risk share and no count, and cash is bound to add tracking error.
    """
    return limit.setting == "max_cvar" or (limit.measure in ("weight", "beta") and not limit.is_default)


def _risk_on(day: int, ahead: DaysAhead, tails: Floats, mandate: Mandate) -> ClosedFormRisk:
    """The risk model for that day after the refit, as forecast the evening before."""
    volatility = ahead.outlook.volatility[day]
    covariance = ahead.outlook.correlation * np.outer(volatility, volatility)
    confidence = mandate.fund.yardstick.confidence
    return ClosedFormRisk(ahead.tickers, confidence, 0 * volatility, covariance, FixedTail(Tail(*tails[day])))
