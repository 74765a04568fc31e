"""One decision date: everything that can be worked out without knowing the other dates."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from cvarport.allocation.cvar_budget import cvar_used
from cvarport.allocation.measure import Portfolio
from cvarport.allocation.portfolios import one_portfolio
from cvarport.allocation.reach import breaches, within_reach
from cvarport.books.book import Book
from cvarport.errors import CvarportError
from cvarport.mandates.mandate import Mandate, build_mandate
from cvarport.margins.model import Margins
from cvarport.market.instruments import Instrument
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats
from cvarport.risk.build import build_risk
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.outlook import Outlook
from cvarport.risk.residuals import PortfolioScale
from cvarport.studies.backtest.strategies import (
    EQUAL_WEIGHT,
    Decision,
    InvestedRange,
    Strategy,
    baseline_decisions,
    strategies,
)
from cvarport.studies.inputs import Inputs
from cvarport.studies.model_run import MODEL_FAILURES, ModelRun, fit_model, search_of, under_mandate, with_portfolios
from cvarport.studies.preparation import prepare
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
    portfolios: list[str]
    given: Inputs
    current: "dict[Strategy, pd.Series[float]]" = field(default_factory=dict)

    def fingerprint(self) -> str:
        past = self.past
        labels = (
            sorted(past.adjusted),
            past.actions,
            sorted(past.groups.items()),
            list(self.current),
            sorted(past.outside),
        )
        digest = hashlib.sha256(repr((labels, self.settings.deciding_values())).encode())
        data = (past.close, past.volume, past.traded, self.ahead.log, self.ahead.span)
        for table in (*data, self.given.expected_returns, self.given.benchmark, *self.current.values()):
            digest.update(b"none" if table is None else _table_bytes(table))
        return digest.hexdigest()


def _table_bytes(table: "pd.DataFrame | pd.Series[Any]") -> bytes:
    labels = [axis.to_numpy().tobytes() if isinstance(axis, pd.DatetimeIndex) else list(axis) for axis in table.axes]
    return repr(labels).encode() + table.to_numpy(dtype=float).tobytes()


@dataclass(frozen=True, eq=False)
class DaysAhead:
    """Risk up to the next decision, and the eligible stocks' simple returns over those days as they were known."""

    stocks: tuple[Instrument, ...]
    outlook: Outlook
    returns: Floats

    @property
    def tickers(self) -> list[str]:
        return [stock.ticker for stock in self.stocks]

    def deviations(self, weights: Floats) -> Floats:
        """The portfolio's standard deviation each day, as its weights drift, for each dollar in stocks."""
        invested = Book.of_weights(self.stocks, weights / weights.sum())
        return self.outlook.deviations(invested.drifting_weights(self.returns))


@dataclass(frozen=True, eq=False)
class Refit:
    """What one date decides and forecasts.

    Attributes
    ----------
    ahead : the yardstick's.
    tails : each strategy's VaR and CVaR on each of those days, (days, 2), as multiples of its deviation there.
    own_forecasts : each model's daily VaR and CVaR of equal weights.
    past_returns : what each strategy's new weights would have returned on each day of the window.
    """

    decisions: dict[Strategy, Decision | CvarportError]
    ahead: DaysAhead | None = None
    tails: dict[Strategy, Floats] = field(default_factory=dict)
    own_forecasts: dict[str, Floats] = field(default_factory=dict)
    past_returns: dict[Strategy, Floats] = field(default_factory=dict)


def refit(task: Task) -> Refit:
    settings = task.settings
    try:
        forecast, fund, _ = prepare(task.past, task.given, settings)
        mandate = build_mandate(fund, settings, on_yardstick=True)
        _ = mandate.terms  # a limit that lacks its figures fails the whole refit
    except CvarportError as error:
        return Refit(dict.fromkeys(strategies(settings, task.portfolios), error))
    margins = forecast.margins
    returns = margins.returns
    one_day = forecast.next_day.yardstick_of(margins.tickers)
    later = margins.advance(task.ahead)
    decisions: dict[Strategy, Decision | CvarportError] = {}
    own_forecasts = {}
    aimed = _aimed(mandate, settings)
    for model in settings.models:
        fitted = fit_model(model, margins, settings)
        decisions |= _decisions(str(model), under_mandate(fitted, mandate, settings), mandate, aimed, task)
        forecasts = _equal_weight_forecasts(fitted, margins, later, task)
        if forecasts is not None:
            own_forecasts[str(model)] = forecasts
    decisions |= baseline_decisions(returns, settings)
    chosen = {key: one.weights.to_numpy() for key, one in decisions.items() if isinstance(one, Decision)}
    scored = (settings.portfolio, EQUAL_WEIGHT.portfolio)
    days = len(task.ahead.dates)
    scale = PortfolioScale(later.with_default_filter(), one_day.covariance)
    return Refit(
        decisions,
        _days_ahead(later.with_default_filter(), one_day.correlation, days),
        {
            strategy: np.outer(_scale_ahead(scale, weights, days), one_day.tail(weights))
            for strategy, weights in chosen.items()
        },
        own_forecasts,
        {key: returns.of_portfolio(weights).to_numpy() for key, weights in chosen.items() if key.portfolio in scored},
    )


def _aimed(mandate: Mandate, settings: BacktestSettings) -> Mandate:
    """With what headroom the limits allow. If they cannot be met at all, the refit fails or relaxes them as asked."""
    if not (settings.headroom and any(limit.drifts for limit in mandate.limits)):
        return mandate
    aimed = within_reach(replace(mandate, headroom=settings.headroom), settings.seed)
    assert aimed.admitted is not None
    return mandate if aimed.budget != mandate.budget or breaches(mandate, aimed.admitted) else aimed


def _decisions(
    model: str, fitted: ModelRun, mandate: Mandate, aimed: Mandate, task: Task
) -> dict[Strategy, Decision | CvarportError]:
    wanted = [Strategy(model, name) for name in task.portfolios]
    # Strategies that do not start from holdings of their own share one search.
    starts_afresh = any(strategy not in task.current for strategy in wanted)
    run = with_portfolios(fitted, aimed, task.settings) if starts_afresh else fitted
    decisions: dict[Strategy, Decision | CvarportError] = {}
    for strategy in wanted:
        if run.risk and strategy in task.current:
            trading = _aimed(_trading_from(task.current[strategy], mandate), task.settings)
            try:
                found = one_portfolio(strategy.portfolio, run.risk, trading, search_of(task.settings), run.objectives)
                decisions[strategy] = _decision(found, trading, strategy, run)
            except MODEL_FAILURES as error:
                decisions[strategy] = error
        else:
            decisions[strategy] = run.error or _decision(run.portfolios[strategy.portfolio], aimed, strategy, run)
    return decisions


def _decision(portfolio: Portfolio, mandate: Mandate, strategy: Strategy, run: ModelRun) -> Decision:
    relaxed = portfolio.status == "nearest_feasible"
    if not mandate.terms.most_cvar:
        return Decision(portfolio.weights, relaxed)
    weights = portfolio.weights.to_numpy()
    assert run.risk
    on_weights = mandate.keeping(lambda limit: limit.measure == "weight")
    headroom, if_doubled = (
        np.array([level.headroom - level.inset for level in on_weights.levels(scale * weights, run.risk)])
        for scale in (1, 2)
    )
    # Each weight limit is linear in the scale, so two points say where it is met.
    slopes = if_doubled - headroom
    scales = 1 - np.maximum(headroom, 0.0) / np.where(slopes == 0, np.nan, slopes)
    least = scales[slopes > 0].max(initial=0.0)
    most = scales[slopes < 0].min(initial=mandate.budget / weights.sum())
    at_budget = mandate.terms.most_cvar / cvar_used(run.risk, mandate, weights)
    # An objective that chose more cash than the budget needs keeps it.
    if strategy.portfolio in run.objectives and at_budget > 1.001:
        most = 1.0
    return Decision(portfolio.weights, relaxed, InvestedRange(*(weights.sum() * np.array([at_budget, least, most]))))


def _trading_from(weights: "pd.Series[float]", mandate: Mandate) -> Mandate:
    """A holding that is no longer eligible has to go, so the money in it may be placed freely."""
    eligible = weights.reindex(mandate.tickers, fill_value=0.0).to_numpy()
    placed = weights.sum() if mandate.terms.most_cvar else mandate.budget
    return replace(mandate, fund=mandate.fund.holding(eligible, flow=max(0.0, placed - eligible.sum())))


def _scale_ahead(scale: PortfolioScale, weights: Floats, days: int) -> Floats:
    """How a portfolio's own scale on volatility moves against the market's, from the decision on."""
    path = scale.over_market(weights)[-days - 1 : -1]
    return np.asarray(path / path[0])


def _days_ahead(later: Margins, correlation: Floats, days: int) -> DaysAhead:
    returns = np.expm1(np.nan_to_num(later.returns.log.to_numpy()[-days:]))
    return DaysAhead(
        tuple(map(Instrument, later.tickers)), Outlook(correlation, later.volatility_path[-days - 1 : -1]), returns
    )


def _equal_weight_forecasts(fitted: ModelRun, margins: Margins, later: Margins, task: Task) -> Floats | None:
    if not (fitted.risk and fitted.dependence):
        return None
    risk = fitted.risk
    if task.settings.horizon > 1:
        risk = build_risk(margins, fitted.dependence, task.settings.for_one_day(), task.settings.seed)
    equal = np.full(len(risk.tickers), 1 / len(risk.tickers))
    days = len(task.ahead.dates)
    deviations = _days_ahead(later, fitted.dependence.correlation.to_numpy(), days).deviations(equal)
    if isinstance(risk, ClosedFormRisk) and task.settings.risk != "gaussian":
        deviations = deviations * _scale_ahead(PortfolioScale(later, risk.covariance), equal, days)
    return np.outer(deviations / deviations[0], [risk.value_at_risk(equal), risk.cvar(equal)])
