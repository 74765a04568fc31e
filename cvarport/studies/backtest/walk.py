"""The decisions, forecasts and books, date by date."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from cvarport.allocation.registry import MIN_CVAR
from cvarport.errors import CvarportError, InfeasibleError
from cvarport.market.labels import by_ticker, in_order
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats
from cvarport.progress import progress_bar
from cvarport.studies.backtest.decisions import Books, Decided
from cvarport.studies.backtest.exchange import EventKind, Exchange, HoldingPeriod, TradingEvent
from cvarport.studies.backtest.refit import Task
from cvarport.studies.backtest.schedule import Schedule
from cvarport.studies.backtest.strategies import BASELINES, EQUAL_WEIGHT, Instruction, Strategy
from cvarport.studies.settings import ALL_MODELS, STRATEGY, BacktestSettings


@dataclass(frozen=True, eq=False)
class Leg:
    """One strategy from a decision to the next.

    Attributes
    ----------
    target : the weights decided on.
    forecasts : (days, 2), each day's VaR and CVaR as forecast the evening before.
    past_returns : those of the target over the window, for the forecasters that ours is scored against.
    solved : whether any refit so far has succeeded.
    has_invested : whether it has held anything so far.
    event : what went wrong with this refit, if anything.
    """

    target: "pd.Series[float]"
    period: HoldingPeriod
    forecasts: Floats
    past_returns: Floats | None
    solved: bool
    has_invested: bool
    event: TradingEvent | None


@dataclass(frozen=True, eq=False)
class Step:
    """Every strategy from one decision to the next.

    `days` run from the day after the decision to the next decision. The models' forecasts are shaped like a leg's.
    """

    date: pd.Timestamp
    days: pd.DatetimeIndex
    legs: dict[Strategy, Leg]
    model_forecasts: dict[str, Floats]
    known_returns: Floats
    steepness: Floats


@dataclass(frozen=True, eq=False)
class Walk:
    """The backtest's steps in order.

    `skipped` are the first decision dates, if no portfolio could be formed on them.
    """

    steps: list[Step]
    skipped: list[TradingEvent]

    @property
    def decisions(self) -> list[pd.Timestamp]:
        return [step.date for step in self.steps]

    @property
    def days(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(np.concatenate([step.days for step in self.steps]))

    def headline(self, preferred: str) -> str:
        """The preferred model, or if no refit solved it, the first that one did."""
        models = [strategy.model for strategy in self.solved if strategy.portfolio == MIN_CVAR]
        return preferred if preferred in models else models[0]

    @property
    def solved(self) -> list[Strategy]:
        """The strategies for which some refit succeeded."""
        if not self.steps:
            return []
        return [strategy for strategy, leg in self.steps[-1].legs.items() if leg.solved]


def walk_forward(
    tasks: dict[pd.Timestamp, Task], exchange: Exchange, settings: BacktestSettings, schedule: Schedule
) -> Walk:
    """Decide and trade on each date in turn. It fails only if no model ever gives a portfolio of least CVaR."""
    steps: list[Step] = []
    skipped = []
    errors = []
    dates = list(tasks)
    for date, until in progress_bar(list(zip(dates, [*dates[1:], exchange.dates[-1]], strict=True)), "Refits"):
        last = steps[-1] if steps else None
        books = _weights_as_known(last) if last else {}
        deciding = {strategy: book for strategy, book in books.items() if strategy not in BASELINES}
        held = {ticker for book in deciding.values() for ticker in book.index}
        result = schedule.next(deciding, exchange.silent(date, held))
        errors += [error for error in result.decisions.values() if isinstance(error, CvarportError)]
        if last is None and result.ahead is None:
            skipped.append(TradingEvent(date, "not_started", None, ALL_MODELS, ALL_MODELS, str(errors[-1])))
        else:
            steps.append(_step(date, until, tasks[date], result, last, books, exchange))
    walk = Walk(steps, skipped)
    if not any(strategy.portfolio == MIN_CVAR for strategy in walk.solved):
        raise next((error for error in reversed(errors) if isinstance(error, InfeasibleError)), errors[-1])
    return walk


def _weights_as_known(last: Step) -> Books:
    """Each book at the prices known on the decision date, before later days have shown any to be bad ticks."""
    latest = {strategy: leg.period.latest for strategy, leg in last.legs.items() if leg.solved}
    books = {strategy: book.after(last.known_returns[days:]) for strategy, (book, days) in latest.items()}
    return {
        strategy: by_ticker(book.weights[book.weights != 0], list(compress(book.tickers, book.weights)))
        for strategy, book in books.items()
    }


def _step(
    date: pd.Timestamp,
    until: pd.Timestamp,
    task: Task,
    result: Decided,
    last: Step | None,
    books: Books,
    exchange: Exchange,
) -> Step:
    """Take one date's decisions to the exchange, and follow each book `until` the next."""
    blank = np.full((len(task.ahead.dates), 2), np.nan)
    steepness = _steepness(result, last, exchange.tickers)
    cost = replace(exchange.cost, steepness=steepness)
    legs = {}
    for strategy, decision in result.decisions.items():
        before = last.legs[strategy] if last else None
        was_solved = before is not None and before.solved
        book = before.period.closing if before else exchange.empty_book()
        if isinstance(decision, CvarportError):
            placed = Instruction(_fallback(strategy, result, last, books))
        else:
            placed = decision
        had_invested = before is not None and before.has_invested
        period = exchange.follow(book, placed, date, until, cost, is_first_purchase=not had_invested)
        legs[strategy] = Leg(
            target=placed.target,
            period=period,
            forecasts=_forecasts(result, strategy, placed, blank),
            past_returns=result.past_returns.get(strategy),
            solved=was_solved or isinstance(decision, Instruction),
            has_invested=had_invested or bool(period.opening.exposures.any()),
            event=_event(date, strategy, decision, was_solved),
        )
    model_forecasts = {model: result.model_forecasts.get(model, blank) for model in task.settings.model_names}
    return Step(date, task.ahead.dates, legs, model_forecasts, _known_returns(task.ahead), steepness)


def _steepness(result: Decided, last: Step | None, tickers: list[str]) -> Floats:
    """The steepness of each stock's impact. One that is no longer eligible keeps the last that it had."""
    before = last.steepness if last else np.zeros(len(tickers))
    if result.steepness is None:
        return before
    known = in_order(result.steepness, tickers)
    return np.where(np.isnan(known), before, known)


def _event(
    date: pd.Timestamp, strategy: Strategy, decision: Instruction | CvarportError, was_solved: bool
) -> TradingEvent | None:
    """What went wrong with one strategy's refit, if anything did."""
    if isinstance(decision, CvarportError):
        action = "previous weights kept" if was_solved else "equal weights held until one succeeds"
        return TradingEvent(date, "refit_failed", None, strategy.model, strategy.portfolio, f"{action}: {decision}")
    if not decision.unmet:
        return None
    kind: EventKind = "exceeds_limits" if strategy.portfolio == STRATEGY else "nearest_feasible"
    return TradingEvent(date, kind, None, strategy.model, strategy.portfolio, decision.unmet)


def _known_returns(ahead: Returns) -> Floats:
    """The simple returns that the next decision knows, (days, stocks). It comes before the later markets close."""
    returns: Floats = np.expm1(np.nan_to_num(ahead.log.to_numpy()))
    hours = np.array([ahead.closing_hours.get(ticker, 0.0) for ticker in ahead.tickers])
    returns[-1, hours > hours.min()] = 0.0
    return returns


def _fallback(strategy: Strategy, result: Decided, last: Step | None, books: Books) -> "pd.Series[float]":
    """After a failed refit: the book as it stands, or equal weights if there is none. A baseline keeps its target."""
    if last and strategy in books:
        return last.legs[strategy].target if strategy in BASELINES else books[strategy]
    equal = result.decisions[EQUAL_WEIGHT]
    if isinstance(equal, Instruction):
        return equal.weights
    return _fallback(EQUAL_WEIGHT, result, last, books)


def _forecasts(result: Decided, strategy: Strategy, instruction: Instruction, blank: Floats) -> Floats:
    """Each day's VaR and CVaR.

    A holding that the yardstick does not cover, such as a suspended one, is taken to be as risky as the rest.
    """
    ahead, weights = result.ahead, instruction.target
    if ahead is None:
        return blank
    covered = in_order(weights, ahead.tickers, 0.0)
    if not covered.any():
        return blank
    with_the_rest = weights.abs().sum() / np.abs(covered).sum()
    if instruction.forecasts is not None:
        return np.asarray(with_the_rest * instruction.forecasts)
    tails = result.tails.get(strategy, result.tails[EQUAL_WEIGHT])
    return np.asarray(ahead.unit_of(covered) * with_the_rest * ahead.deviations(covered)[:, None] * tails)
