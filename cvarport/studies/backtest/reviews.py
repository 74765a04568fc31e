"""Between refits: the cash and the hedge that keep a strategy to its CVaR budget, from each evening's forecast."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.books.book import Book
from cvarport.numerics.arrays import Floats
from cvarport.studies.backtest.refit import DaysAhead
from cvarport.studies.backtest.strategies import Decision, InvestedRange


class Review(NamedTuple):
    """The share to have in stocks and, if the strategy hedges, the weights of its futures."""

    invested: float
    hedges: "pd.Series[float] | None" = None


Plan = dict[int, Review]


def cash_plan(limits: InvestedRange, forecasts: Floats, every: int) -> Plan:
    """By the days since the decision. The `forecasts` are of each day's VaR and CVaR."""
    at_budget, least, most = limits
    return {
        day: Review(float(np.clip(at_budget * forecasts[0, 1] / forecasts[day, 1], least, most)))
        for day in range(every, len(forecasts), every)
    }


def hedge_plan(decision: Decision, ahead: DaysAhead, tails: Floats, every: int) -> tuple[Plan, Floats]:
    """Each review sells the least futures that meet the budget, and raises cash only if they cannot.

    Also gives each day's VaR and CVaR. `tails` are those as multiples of the day's deviation.
    """
    assert decision.invested
    assert decision.hedging
    at_budget, least, most = decision.invested
    contract, most_gross = decision.hedging
    is_hedge, first = contract > 0, decision.weights.to_numpy()
    direction = first * is_hedge if first[is_hedge].any() else -1.0 * is_hedge
    direction = direction / np.abs(direction).sum()

    def covariance_on(day: int) -> Floats:
        """Of the CVaR: the root of a portfolio's variance on it is that."""
        return np.asarray(ahead.outlook.correlation * np.outer(*[tails[day, 1] * ahead.outlook.volatility[day]] * 2))

    allowed = float(first @ covariance_on(0) @ first * (at_budget / (first @ ~is_hedge)) ** 2)
    plan, daily, book = {}, [], Book.of_weights(ahead.stocks, first)
    for day in range(0, len(tails), every):
        if day:
            stocks = book.weights * ~is_hedge * most / (book.weights @ ~is_hedge)
            covariance = covariance_on(day)
            size = min(_least_hedge(stocks, direction, covariance, allowed), most_gross - np.abs(stocks).sum())
            weights = stocks + max(size, 0.0) * direction
            weights *= np.clip(np.sqrt(allowed / (weights @ covariance @ weights)), least / most, 1.0)
            weights[is_hedge] = np.floor(weights[is_hedge] / contract[is_hedge] + 1e-6) * contract[is_hedge]
            plan[day] = Review(float(weights @ ~is_hedge), pd.Series(weights, ahead.tickers)[is_hedge])
            book = Book.of_weights(ahead.stocks, weights)
        daily.append(book.drifting_weights(ahead.returns[day : day + every]))
        book = book.after(ahead.returns[day : day + every])
    return plan, ahead.outlook.deviations(np.vstack(daily))[:, None] * tails


def _least_hedge(stocks: Floats, direction: Floats, covariance: Floats, allowed: float) -> float:
    """That brings the variance down to what is `allowed`, or else as low as it goes."""
    own, shared = direction @ covariance @ direction, direction @ covariance @ stocks
    excess = stocks @ covariance @ stocks - allowed
    return float((-shared - np.sqrt(np.maximum(shared**2 - own * excess, 0.0))) / own) if excess > 0 else 0.0
