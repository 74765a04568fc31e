"""The orders of one decision date. They start from each strategy's book, so they wait for the date before."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from cvarport.allocation.conflicts.priorities import rebalance_region
from cvarport.allocation.measure import Portfolio
from cvarport.allocation.portfolios import objective_named
from cvarport.allocation.region import Region
from cvarport.books.book import Book
from cvarport.errors import CvarportError
from cvarport.mandates.limit import TOLERANCE, worst_of_each
from cvarport.mandates.mandate import Mandate
from cvarport.market.tickers import name_some
from cvarport.numerics.arrays import Floats
from cvarport.studies.backtest.positions import holding, instruction_of
from cvarport.studies.backtest.refit import DaysAhead, Refit, Task, scale_ahead
from cvarport.studies.backtest.reviews import with_reviews
from cvarport.studies.backtest.strategies import EQUAL_WEIGHT, Instruction, Silent, Strategy, strategies
from cvarport.studies.model_run import MODEL_FAILURES, ReadyModel, portfolios_of, search_of
from cvarport.studies.settings import STRATEGY
from cvarport.studies.strategies import choice_of
from cvarport.trading.decision import Decider
from cvarport.trading.orders import Decision, with_least_orders

# How far past the default cap whole shares may go unmended.
# Mending every rounding of the default cap would take most of a backtest's time, for a few dollars' worth of shares.
# The figure is a judgement, as is the next.
CAP_TOLERANCE = 0.02
# An objective whose CVaR is under this share of the budget has chosen more cash than the budget needs, and keeps it.
BUDGET_USED = 0.999

Books = dict[Strategy, "pd.Series[float]"]


@dataclass(frozen=True, eq=False)
class Decided:
    """What one date decides and forecasts.

    Attributes
    ----------
    ahead : the yardstick's.
    steepness : of each eligible stock's impact, as in a `Cost`.
    tails : each strategy's VaR and CVaR on each of those days, (days, 2), as multiples of its deviation there.
    model_forecasts : each model's daily VaR and CVaR of equal weights.
    past_returns : what each strategy's new weights would have returned on each day of the window.
    """

    decisions: dict[Strategy, Instruction | CvarportError]
    ahead: DaysAhead | None = None
    steepness: "pd.Series[float] | None" = None
    tails: dict[Strategy, Floats] = field(default_factory=dict)
    model_forecasts: dict[str, Floats] = field(default_factory=dict)
    past_returns: dict[Strategy, Floats] = field(default_factory=dict)


def decide_date(
    task: Task, fitted: Refit | CvarportError, books: Books, silent: Silent, rivals: Mapping[str, Any]
) -> Decided:
    """Every strategy's instruction on one date, or the error that stopped it, with the forecasts.

    `books` are the weights of the strategies that have begun, at the prices known that day.
    """
    settings = task.settings
    if isinstance(fitted, CvarportError):
        return Decided(dict.fromkeys(strategies(settings, task.portfolios, rivals), fitted))
    decisions = _instructions(task, fitted, books, silent, rivals)
    chosen = {
        strategy: decision.weights.to_numpy()
        for strategy, decision in decisions.items()
        if isinstance(decision, Instruction)
    }
    scored = (settings.portfolio, EQUAL_WEIGHT.portfolio, STRATEGY)
    mandate = fitted.mandate
    returns = fitted.forecast.margins.by_date
    return Decided(
        decisions,
        ahead=fitted.ahead,
        steepness=pd.Series(mandate.cost.steepness, mandate.tickers),
        tails={strategy: _tails(weights, fitted) for strategy, weights in chosen.items()},
        model_forecasts=fitted.model_forecasts,
        past_returns={
            key: returns.of_portfolio(weights).to_numpy()
            for key, weights in chosen.items()
            if key.portfolio in scored and weights.any()
        },
    )


def _instructions(
    task: Task, fitted: Refit, books: Books, silent: Silent, rivals: Mapping[str, Any]
) -> dict[Strategy, Instruction | CvarportError]:
    """The instruction of each model's strategies, each rival and each baseline, or the error that stopped it."""
    decisions: dict[Strategy, Instruction | CvarportError] = {}
    for name, model in fitted.models.items():
        wanted = [Strategy(name, portfolio) for portfolio in task.portfolios]
        if isinstance(model, CvarportError):
            decisions |= dict.fromkeys(wanted, model)
        else:
            decisions |= _model_instructions(wanted, model, fitted, books, silent, task)
    for name, rival in rivals.items():
        strategy = Strategy(name, STRATEGY)
        try:
            decisions[strategy] = _rival_instruction(name, rival, fitted, books.get(strategy))
        except MODEL_FAILURES as error:
            decisions[strategy] = error
    return decisions | fitted.baselines


def _model_instructions(
    wanted: list[Strategy], model: ReadyModel, fitted: Refit, books: Books, silent: Silent, task: Task
) -> dict[Strategy, Instruction | CvarportError]:
    """The instruction for each of one model's strategies, or the error that stopped it."""
    first: dict[str, Portfolio] | CvarportError = {}
    if any(strategy not in books for strategy in wanted):
        first = portfolios_of(model, _first_region(fitted.mandate, task.settings.headroom), task.settings)
    instructions: dict[Strategy, Instruction | CvarportError] = {}
    for strategy in wanted:
        try:
            if strategy in books:
                instructions[strategy] = _rebalance(strategy, model, fitted, books[strategy], silent, task)
            elif isinstance(first, CvarportError):
                instructions[strategy] = first
            else:
                instructions[strategy] = _first_purchase(strategy, first[strategy.portfolio], model, fitted, task)
        except MODEL_FAILURES as error:
            instructions[strategy] = error
    return instructions


def _tails(weights: Floats, fitted: Refit) -> Floats:
    """The VaR and CVaR of `weights` on each day ahead, (days, 2), as multiples of that day's deviation."""
    return np.outer(scale_ahead(fitted.scale, weights, len(fitted.ahead.returns)), fitted.one_day.tail(weights))


def _first_region(mandate: Mandate, headroom: float) -> Region:
    """The region for a first purchase, with what headroom the limits allow.

    If they cannot be met at all, a first purchase fails or relaxes them.
    """
    mandate = mandate.keeping(lambda limit: not limit.is_order_rule)
    if not mandate.without_defaults().limits:
        return Region.of(mandate)
    region = rebalance_region(replace(mandate, headroom=headroom))
    levels = [] if region.start is None else mandate.without_defaults().levels(region.start, mandate.fund.yardstick)
    is_met = region.budget > mandate.budget - TOLERANCE and not any(level.is_breached for level in levels)
    return region if is_met else Region.of(mandate)


def _first_purchase(strategy: Strategy, target: Portfolio, model: ReadyModel, fitted: Refit, task: Task) -> Instruction:
    """The instruction of a strategy that holds nothing yet. It goes straight to the `target`."""
    mandate = _mandate_with(target.weights, fitted, task, Silent())
    instruction = Instruction(target.weights, worst_of_each(target.broken))
    return _with_any_reviews(instruction, target, mandate.fund.held_book, mandate, strategy, model, fitted, task)


def _rebalance(
    strategy: Strategy, model: ReadyModel, fitted: Refit, weights: "pd.Series[float]", silent: Silent, task: Task
) -> Instruction:
    """The orders that take a strategy from its `weights` to a new target.

    The target cannot know that a silent holding will be paid out. If one is, the orders place that money too.
    """
    objective, search = objective_named(strategy.portfolio, model.objectives), search_of(task.settings)

    def decision_with(known: Silent) -> Decision:
        region = rebalance_region(_mandate_with(weights, fitted, task, known))
        return Decider(model.risk, objective, search._replace(follows_on=True), CAP_TOLERANCE).decide(region)

    decision = decision_with(Silent(silent.tickers))
    instruction = instruction_of(decision)
    if any(ticker in weights for ticker in silent.paid_out):
        decision = decision_with(silent)
        paid = instruction_of(decision)
        instruction = instruction._replace(orders=paid.orders, unmet=paid.unmet)
    book, mandate = decision.trade.after, decision.region.mandate
    return _with_any_reviews(instruction, decision.target, book, mandate, strategy, model, fitted, task)


def _mandate_with(weights: "pd.Series[float]", fitted: Refit, task: Task, silent: Silent) -> Mandate:
    mandate = replace(fitted.mandate, headroom=task.settings.headroom)
    mandate = holding(mandate, weights, fitted.prices, silent.tickers, silent.paid_out)
    return with_least_orders(mandate, task.settings.min_order, task.past.currency)


def _with_any_reviews(
    instruction: Instruction,
    target: Portfolio,
    book: Book,
    mandate: Mandate,
    strategy: Strategy,
    model: ReadyModel,
    fitted: Refit,
    task: Task,
) -> Instruction:
    """Under a CVaR budget, add the orders of the reviews up to the next refit."""
    if not mandate.terms.most_cvar:
        return instruction
    weights = target.weights.to_numpy()
    aim = (1 - mandate.headroom) * mandate.terms.most_cvar
    chooses_cash = objective_named(strategy.portfolio, model.objectives).chooses_cash
    if chooses_cash and mandate.fund.yardstick.cvar(weights) < BUDGET_USED * aim:
        mandate = replace(mandate, budget=target.invested)
    return with_reviews(instruction, book, mandate, fitted, _tails(weights, fitted), task.settings.review)


def _rival_instruction(name: str, rival: Any, fitted: Refit, book: "pd.Series[float] | None") -> Instruction:
    """Another strategy's choice. It trades straight to its weights, and any limit that they break is only reported."""
    mandate = fitted.mandate.without_defaults()
    weights, left_out = choice_of(name, rival, mandate.fund, fitted.forecast)
    if book is None:
        mandate = mandate.keeping(lambda limit: not limit.is_order_rule)
    else:
        mandate = holding(mandate, book, fitted.prices, silent=())
    unmet = [worst_of_each(level for level in mandate.levels(weights, fitted.one_day) if level.is_breached)]
    if left_out:
        unmet.append(f"not eligible, and left in cash: {name_some(left_out)}")
    return Instruction(pd.Series(weights, mandate.tickers), "; ".join(filter(None, unmet)))
