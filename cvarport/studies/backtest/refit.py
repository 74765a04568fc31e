"""One decision date: everything that can be worked out without knowing the other dates."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cvarport.allocation.measure import Portfolio
from cvarport.allocation.portfolios import allocate_one
from cvarport.allocation.registry import OBJECTIVES
from cvarport.books.book import Book
from cvarport.errors import CvarportError
from cvarport.mandates.mandate import Mandate
from cvarport.margins.model import Margins, fit_margins
from cvarport.market.cleaning import clean_prices
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats
from cvarport.risk.build import build_risk, yardstick
from cvarport.risk.outlook import Outlook
from cvarport.risk.tails import Tail
from cvarport.studies.backtest.strategies import SCORED, Decision, Strategy, baseline_decisions, strategies
from cvarport.studies.model_run import MODEL_FAILURES, ModelRun, fit_model, mandate_for, with_portfolios
from cvarport.studies.settings import BacktestSettings


@dataclass(frozen=True, eq=False)
class Task:
    """`past` ends on the decision date, and is all that the decision sees.

    `ahead` is the returns up to the next decision, each as it was known on its own day. They only carry the
    forecasts forward. `current` is each strategy's weights, when trading is limited or charged for.
    """

    past: Prices
    ahead: Returns
    settings: BacktestSettings
    expected_returns: "pd.Series[float] | None" = None
    current: "dict[Strategy, pd.Series[float]]" = field(default_factory=dict)

    def fingerprint(self) -> str:
        past = self.past
        labels = (sorted(past.adjusted), past.actions, sorted(past.groups.items()), list(self.current))
        digest = hashlib.sha256(repr((labels, self.settings.deciding_values())).encode())
        for table in (past.close, past.volume, past.traded, self.ahead.log, self.ahead.span, self.expected_returns):
            digest.update(b"none" if table is None else _table_bytes(table))
        for weights in self.current.values():
            digest.update(_table_bytes(weights))
        return digest.hexdigest()


def _table_bytes(table: "pd.DataFrame | pd.Series[Any]") -> bytes:
    labels = [axis.to_numpy().tobytes() if isinstance(axis, pd.DatetimeIndex) else list(axis) for axis in table.axes]
    return repr(labels).encode() + table.to_numpy(dtype=float).tobytes()


@dataclass(frozen=True, eq=False)
class DaysAhead:
    """Risk up to the next decision, and the eligible stocks' simple returns over those days as they were known."""

    tickers: list[str]
    outlook: Outlook
    returns: Floats

    def deviations(self, weights: Floats) -> Floats:
        """The portfolio's standard deviation each day, as its weights drift."""
        return self.outlook.deviations(Book(self.tickers, weights).drifting_weights(self.returns))


@dataclass(frozen=True, eq=False)
class Refit:
    """What one date decides and forecasts.

    Attributes
    ----------
    ahead, tails : the yardstick's.
    own_forecasts : each model's daily VaR and CVaR of equal weights.
    past_returns : what each strategy's new weights would have returned on each day of the window.
    """

    decisions: dict[Strategy, Decision | CvarportError]
    ahead: DaysAhead | None = None
    tails: dict[Strategy, Tail] = field(default_factory=dict)
    own_forecasts: dict[str, Floats] = field(default_factory=dict)
    past_returns: dict[Strategy, Floats] = field(default_factory=dict)


def refit(task: Task) -> Refit:
    settings = task.settings
    try:
        returns = clean_prices(task.past, settings, top=settings.top, stop_on_falls=False)
        margins = fit_margins(returns, settings)
        mandate = mandate_for(task.past, returns, settings, task.expected_returns, settings.portfolio_value)
    except CvarportError as error:
        return Refit(dict.fromkeys(strategies(settings), error))
    common = yardstick(margins, settings.for_one_day())
    later = margins.advance(task.ahead)
    decisions: dict[Strategy, Decision | CvarportError] = {}
    own_forecasts = {}
    for model in settings.models:
        fitted = fit_model(model, margins, settings)
        decisions |= _decisions(str(model), fitted, mandate, task)
        if (forecasts := _equal_weight_forecasts(fitted, margins, later, task)) is not None:
            own_forecasts[str(model)] = forecasts
    decisions |= baseline_decisions(returns, settings)
    chosen = {key: one.weights.to_numpy() for key, one in decisions.items() if isinstance(one, Decision)}
    return Refit(
        decisions,
        _days_ahead(later.with_default_filter(), common.correlation, len(task.ahead.dates)),
        {strategy: common.tail(weights) for strategy, weights in chosen.items()},
        own_forecasts,
        {key: returns.of_portfolio(weights).to_numpy() for key, weights in chosen.items() if key.portfolio in SCORED},
    )


def _decisions(model: str, fitted: ModelRun, mandate: Mandate, task: Task) -> dict[Strategy, Decision | CvarportError]:
    wanted = [Strategy(model, name) for name in OBJECTIVES]
    # Strategies that do not start from holdings of their own share one search.
    starts_afresh = any(strategy not in task.current for strategy in wanted)
    run = with_portfolios(fitted, mandate, task.settings.seed) if starts_afresh else fitted
    decisions: dict[Strategy, Decision | CvarportError] = {}
    for strategy in wanted:
        if run.risk and strategy in task.current:
            trading = _trading_from(task.current[strategy], mandate, task.settings)
            try:
                decisions[strategy] = _decision(allocate_one(strategy.portfolio, run.risk, trading, task.settings.seed))
            except MODEL_FAILURES as error:
                decisions[strategy] = error
        else:
            decisions[strategy] = run.error or _decision(run.portfolios[strategy.portfolio])
    return decisions


def _decision(portfolio: Portfolio) -> Decision:
    return Decision(portfolio.weights, relaxed=portfolio.status == "nearest_feasible")


def _trading_from(weights: "pd.Series[float]", mandate: Mandate, settings: BacktestSettings) -> Mandate:
    """A holding that is no longer eligible has to go, so the money in it may be placed freely."""
    eligible = weights.reindex(mandate.tickers, fill_value=0.0)
    return mandate.trading_from(eligible, settings, forced_cash=max(0.0, mandate.budget - eligible.sum()))


def _days_ahead(later: Margins, correlation: Floats, days: int) -> DaysAhead:
    returns = np.expm1(np.nan_to_num(later.returns.log.to_numpy()[-days:]))
    return DaysAhead(later.tickers, Outlook(correlation, later.volatility_path[-days - 1 : -1]), returns)


def _equal_weight_forecasts(fitted: ModelRun, margins: Margins, later: Margins, task: Task) -> Floats | None:
    if not (fitted.risk and fitted.dependence):
        return None
    risk = fitted.risk
    if task.settings.horizon > 1:
        risk = build_risk(margins, fitted.dependence, task.settings.for_one_day(), task.settings.seed)
    equal = np.full(len(risk.tickers), 1 / len(risk.tickers))
    deviations = _days_ahead(later, fitted.dependence.correlation.to_numpy(), len(task.ahead.dates)).deviations(equal)
    return np.outer(deviations / deviations[0], [risk.value_at_risk(equal), risk.cvar(equal)])
