"""The orders of one decision date. They start from each strategy's book, so they wait for the date before."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from cvarport.allocation.measure import Portfolio
from cvarport.allocation.portfolios import objective_named, one_portfolio
from cvarport.allocation.reach import within_reach
from cvarport.books.book import Book
from cvarport.errors import CvarportError
from cvarport.mandates.fund import Fund
from cvarport.mandates.limit import worst_of_each
from cvarport.mandates.mandate import Mandate
from cvarport.market.tickers import name_some
from cvarport.numerics.arrays import Floats
from cvarport.studies.backtest.refit import DaysAhead, Refit, Task, scale_ahead
from cvarport.studies.backtest.strategies import (
    EQUAL_WEIGHT,
    Decision,
    Hedging,
    InvestedRange,
    ReviewRules,
    Strategy,
    strategies,
)
from cvarport.studies.model_run import MODEL_FAILURES, ModelRun, search_of, with_portfolios
from cvarport.studies.settings import STRATEGY, BacktestSettings
from cvarport.studies.strategies import choice_of
from cvarport.trading.orders import OrderPlanner, least_orders

# Mending every rounding of the default cap would take most of a backtest's time, for a few dollars' worth of shares.
DEFAULT_LEEWAY = 0.02

Books = dict[Strategy, "pd.Series[float]"]


@dataclass(frozen=True, eq=False)
class Decided:
    """What one date decides and forecasts.

    Attributes
    ----------
    ahead : the yardstick's.
    steepness : of each eligible stock's impact, as in a `Cost`.
    tails : each strategy's VaR and CVaR on each of those days, (days, 2), as multiples of its deviation there.
    own_forecasts : each model's daily VaR and CVaR of equal weights.
    past_returns : what each strategy's new weights would have returned on each day of the window.
    """

    decisions: dict[Strategy, Decision | CvarportError]
    ahead: DaysAhead | None = None
    steepness: "pd.Series[float] | None" = None
    tails: dict[Strategy, Floats] = field(default_factory=dict)
    own_forecasts: dict[str, Floats] = field(default_factory=dict)
    past_returns: dict[Strategy, Floats] = field(default_factory=dict)


def decide(task: Task, fitted: Refit | CvarportError, books: Books, rivals: Mapping[str, Any]) -> Decided:
    """`books` are the weights of the strategies that have begun, at the prices known that day."""
    settings = task.settings
    if isinstance(fitted, CvarportError):
        return Decided(dict.fromkeys(strategies(settings, task.portfolios, rivals), fitted))
    decisions: dict[Strategy, Decision | CvarportError] = {}
    for model, run in fitted.runs.items():
        wanted = [Strategy(model, name) for name in task.portfolios]
        if settings.counts_trades and any(strategy not in books for strategy in wanted):
            run = with_portfolios(run, fitted.aimed, settings)
        for strategy in wanted:
            try:
                decisions[strategy] = _decision_of(strategy, run, fitted, books.get(strategy), task)
            except MODEL_FAILURES as error:
                decisions[strategy] = error
    if settings.max_cvar:
        rules, hedging = _review_rules(fitted.mandate, settings), _hedging(fitted)
        decisions = {
            key: one._replace(review_rules=rules, hedging=hedging) if isinstance(one, Decision) else one
            for key, one in decisions.items()
        }
    for name, rival in rivals.items():
        strategy = Strategy(name, STRATEGY)
        try:
            decisions[strategy] = _rival_decision(name, rival, fitted, books.get(strategy))
        except MODEL_FAILURES as error:
            decisions[strategy] = error
    decisions |= fitted.baselines
    chosen = {key: one.weights.to_numpy() for key, one in decisions.items() if isinstance(one, Decision)}
    scored = (settings.portfolio, EQUAL_WEIGHT.portfolio, STRATEGY)
    mandate, days = fitted.mandate, len(task.ahead.dates)
    assert mandate.fund.forecast
    returns = mandate.fund.forecast.margins.by_date
    return Decided(
        decisions,
        fitted.ahead,
        pd.Series(mandate.cost.steepness, mandate.tickers),
        {
            strategy: np.outer(scale_ahead(fitted.scale, weights, days), fitted.one_day.tail(weights))
            for strategy, weights in chosen.items()
        },
        fitted.own_forecasts,
        {
            key: returns.of_portfolio(weights).to_numpy()
            for key, weights in chosen.items()
            if key.portfolio in scored and weights.any()
        },
    )


def _decision_of(
    strategy: Strategy, run: ModelRun, fitted: Refit, book: "pd.Series[float] | None", task: Task
) -> Decision | CvarportError:
    settings = task.settings
    if book is None or run.risk is None:
        return run.error or _decision(run.portfolios[strategy.portfolio], fitted.aimed, strategy, run)
    mandate = _trading_from(book, fitted, task)
    target = run.portfolios.get(strategy.portfolio)
    if target is None or settings.counts_trades or settings.max_order_adv:
        how = search_of(settings)._replace(follows_on=True)
        target = one_portfolio(strategy.portfolio, run.risk, mandate, how, run.objectives)
    least = least_orders(mandate, settings.min_order, task.past.currency)
    objective = objective_named(strategy.portfolio, run.objectives)
    trade = OrderPlanner(mandate, run.risk, objective, least, DEFAULT_LEEWAY).trade(target.weights.to_numpy())
    value = trade.before.value
    orders = pd.Series(trade.values / value, mandate.tickers)
    decision = _decision(target, mandate, strategy, run)._replace(orders=orders, cash_after=trade.after.cash / value)
    levels = mandate.as_stated().as_set().levels(trade.after.weights, run.risk, trade.after.value)
    return decision._replace(unmet=worst_of_each(one for one in levels if one.is_breached) or decision.unmet)


def _rival_decision(name: str, rival: Any, fitted: Refit, book: "pd.Series[float] | None") -> Decision:
    """It trades straight to its weights, and any limit that they break is only reported."""
    mandate = fitted.mandate.as_set()
    weights, left_out = choice_of(name, rival, mandate.fund)
    if book is None:
        mandate = mandate.keeping(lambda limit: not limit.is_order_rule)
    else:
        mandate = replace(mandate, fund=_holding(book, fitted))
    unmet = [worst_of_each(level for level in mandate.levels(weights, fitted.one_day) if level.is_breached)]
    unmet += [f"not eligible, and left in cash: {name_some(left_out)}"] if left_out else []
    return Decision(pd.Series(weights, mandate.tickers), "; ".join(filter(None, unmet)))


def _review_rules(mandate: Mandate, settings: BacktestSettings) -> ReviewRules:
    most_traded = np.inf if settings.max_turnover is None else 2 * settings.max_turnover
    least_order = settings.min_order / (mandate.fund.value or 1.0)
    return ReviewRules(most_traded, least_order, pd.Series(mandate.terms.most_buy, mandate.tickers))


def _hedging(fitted: Refit) -> Hedging | None:
    fund = fitted.mandate.fund
    if not fund.is_hedge.any():
        return None
    return Hedging(fund.is_hedge * fitted.prices / (fund.value or 1.0), fitted.aimed.terms.most_gross or np.inf)


def _holding(weights: "pd.Series[float]", fitted: Refit) -> Fund:
    """A holding that is no longer eligible has to go, so the money in it may be placed freely."""
    mandate, fund = fitted.mandate, fitted.mandate.fund
    assert fund.value
    eligible = weights.reindex(mandate.tickers, fill_value=0.0).to_numpy()
    values = eligible * fund.value
    book = Book(fund.instruments, values / fitted.prices, fitted.prices, values, fund.value - fund.invested(values))
    return replace(fund, book=book, flow=max(weights.sum() - eligible.sum(), 0.0))


def _trading_from(weights: "pd.Series[float]", fitted: Refit, task: Task) -> Mandate:
    mandate, holding = fitted.mandate, _holding(weights, fitted)
    if fitted.aimed.admitted is not None and not any(limit.is_order_rule for limit in mandate.limits):
        return replace(fitted.aimed, fund=holding)
    return within_reach(replace(mandate, fund=holding, headroom=task.settings.headroom), task.settings.seed)


def _decision(portfolio: Portfolio, mandate: Mandate, strategy: Strategy, run: ModelRun) -> Decision:
    unmet = worst_of_each(portfolio.broken)
    if not mandate.terms.most_cvar:
        return Decision(portfolio.weights, unmet)
    weights = portfolio.weights.to_numpy()
    assert run.risk
    on_weights = mandate.keeping(lambda limit: limit.measure in ("weight", "beta"))
    headroom, if_doubled = (
        np.array([level.headroom - level.inset for level in on_weights.levels(scale * weights, run.risk)])
        for scale in (1, 2)
    )
    # Each weight limit is linear in the scale, so two points say where it is met.
    slopes = if_doubled - headroom
    scales = 1 - np.maximum(headroom, 0.0) / np.where(slopes == 0, np.nan, slopes)
    least = scales[slopes > 0].max(initial=0.0)
    most = scales[slopes < 0].min(initial=mandate.budget / portfolio.invested)
    at_budget = mandate.terms.most_cvar / mandate.cvar_used(weights, run.risk)
    # An objective that chose more cash than the budget needs keeps it.
    if objective_named(strategy.portfolio, run.objectives).chooses_cash and at_budget > 1.001:
        most = 1.0
    return Decision(portfolio.weights, unmet, InvestedRange(*(portfolio.invested * np.array([at_budget, least, most]))))
