"""The main study: every model's portfolios on the same data, measured on one yardstick."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any, ClassVar

import pandas as pd

from cvarport.allocation.conflicts.culprits import explained
from cvarport.allocation.measure import Portfolio
from cvarport.allocation.objectives import Objective
from cvarport.allocation.region import Region
from cvarport.allocation.registry import EQUAL_WEIGHT
from cvarport.books.valuation import Valuation, statement_of
from cvarport.errors import CvarportError, InfeasibleError, NumericalError
from cvarport.mandates.fund import Fund
from cvarport.mandates.mandate import Mandate, users_mandate
from cvarport.market.labels import ByTicker
from cvarport.market.prices import Prices
from cvarport.market.statement import Statement
from cvarport.numerics.arrays import Floats
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.forecast import Forecast
from cvarport.studies.assessment.book_risk import Assessor, BookRisk
from cvarport.studies.assessment.book_study import AFTER, BREACH_STATUS, NOW, BookStudy, changes_of, findings_of
from cvarport.studies.assessment.stories import with_stories
from cvarport.studies.comparison.aims import mandate_for, region_of, require_something_to_trade, with_cure
from cvarport.studies.comparison.frontier import Frontier, trace_frontier
from cvarport.studies.comparison.precision import Precision, precision_of
from cvarport.studies.comparison.ranges import Ranges, ranges_of
from cvarport.studies.comparison.reasons import order_reasons
from cvarport.studies.comparison.rebalance import Rebalance, decision_of, rebalance_of, run_to_trade
from cvarport.studies.comparison.repairs import RepairEffect, repair_effects
from cvarport.studies.comparison.rerun import Rerun, rerun_of
from cvarport.studies.comparison.rivals import Rival, rivals_of
from cvarport.studies.comparison.views import Outcome, Views, views_of, with_returns
from cvarport.studies.inputs import Inputs, read_inputs, split_benchmark
from cvarport.studies.model_run import FailedFit, ModelRun, Runs, portfolio_names, run_model, search_of, solved_runs
from cvarport.studies.preparation import prepare
from cvarport.studies.settings import CompareSettings
from cvarport.studies.strategies import every_strategy, split_strategies
from cvarport.studies.study import prices_for
from cvarport.studies.workers import one_thread, share_between_threads
from cvarport.trading.cure import cure
from cvarport.trading.orders import Decision

TARGET = "target"

log = logging.getLogger("cvarport")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(BookStudy):
    """The result of `compare`.

    Attributes
    ----------
    tables : dict from str to DataFrame
    portfolio : Portfolio
        The headline model's least-CVaR portfolio, or the one that the ``portfolio`` setting names.
    holdings_after : Statement, optional
        The book after the orders, for the next study's ``holdings``.
    breached : bool
        Whether the book after the orders breaks a limit that you set, as `assess` would find.
    headline : str
        The model whose portfolio leads.
    margins : Margins
    yardstick : RiskModel
        The measure that is the same for all models.
    runs : dict
        For each model by name: its ``dependence``, ``risk`` and ``portfolios``, or its ``error``.
    """

    command: ClassVar[str] = "run"
    settings: CompareSettings
    region: Region
    headline: str
    trade_model: str
    # By model, and then by portfolio.
    assessed: dict[str, dict[str, BookRisk]]
    precision: dict[str, Precision]
    ranges: Ranges | None
    rerun: Rerun | None
    repairs: list[RepairEffect]
    frontier: Frontier | None
    rebalance: Rebalance | None
    views: Views | None
    rivals: dict[str, Rival | CvarportError]

    @property
    def leading_book(self) -> BookRisk:
        return self.books[TARGET]

    @property
    def solved(self) -> dict[str, ModelRun]:
        """The runs that have portfolios. The headline's is one, and so is any that is traded to."""
        return solved_runs(self.runs)

    @property
    def yardstick(self) -> ClosedFormRisk:
        return self.mandate.fund.yardstick

    @property
    def holdings_after(self) -> Statement | None:
        if self.rebalance is None:
            return None
        return statement_of(self.rebalance.trade.after, self.forecast.date)

    @property
    def breached(self) -> bool:
        return AFTER in self.books and bool(self.books[AFTER].breaches)

    @property
    def exit_status(self) -> int:
        if self.breached or (self.rebalance and self.rebalance.falls_short):
            return InfeasibleError.exit_status
        return BREACH_STATUS if self.is_in_doubt else 0

    @property
    def decided_model(self) -> str:
        """The model whose portfolio is traded to, or else leads."""
        return self.trade_model if self.rebalance else self.headline

    @property
    def decided(self) -> BookRisk:
        return self.assessed[self.decided_model][self.settings.leading]

    @property
    def decided_portfolio(self) -> Portfolio:
        return self.runs[self.decided_model].portfolios[self.settings.leading]

    @property
    def holds_stocks(self) -> bool:
        return bool(self.mandate.current.any())

    @property
    def first_book(self) -> BookRisk:
        stage = NOW if self.holds_stocks else TARGET
        return self.books[stage]

    @property
    def side_by_side(self) -> dict[str, BookRisk]:
        stages = (NOW, AFTER) if self.rebalance else (TARGET,)
        books = {stage: self.books[stage] for stage in stages}
        books[EQUAL_WEIGHT] = self.assessed[self.headline][EQUAL_WEIGHT]
        return books

    def limited_shares(self, model: str, portfolio: str) -> Floats:
        """The risk shares that the limits hold on, over the forecast's instruments."""
        if self.mandate.on_yardstick:
            return self.assessed[model][portfolio].risk_shares
        return self.forecast.spread(self.mandate.tickers, self.runs[model].portfolios[portfolio].risk_shares.to_numpy())

    @property
    def portfolio(self) -> Portfolio:
        return self.runs[self.headline].portfolios[self.settings.leading]


def compare(
    prices: Prices | pd.DataFrame,
    volumes: pd.DataFrame | None = None,
    *,
    groups: "ByTicker | None" = None,
    holdings: "Statement | ByTicker | None" = None,
    benchmark: "str | PathLike[str] | ByTicker | None" = None,
    expected_returns: "ByTicker | pd.DataFrame | None" = None,
    objectives: Mapping[str, Objective] | None = None,
    strategies: Mapping[str, Any] | Sequence[str] = (),
    **settings: Any,
) -> Comparison:
    """Find each model's least-CVaR portfolio, and measure them all alike: ``cvarport run``.

    Parameters
    ----------
    prices : Prices, or DataFrame of shape (days, stocks)
        Daily closes, with dates down and tickers across.
    volumes : DataFrame of shape (days, stocks), optional
        Shares traded, with a DataFrame of prices.
    groups : Series or mapping, optional
        Each ticker's group, for limits on groups. It replaces the universe's.
    holdings : Statement, Series or mapping, optional
        From `read_statement`, or whole shares by ticker. With these or ``cash``, the study gives orders.
    benchmark : str, Series or mapping, optional
        To measure against: an index or fund among the prices, a file of weights, or weights by ticker.
    expected_returns : Series, mapping or DataFrame of shape (dates, stocks), optional
        Annual fractions, by ticker. In a DataFrame, each row is what was forecast on its date.
    objectives : mapping from str to Objective, optional
        More portfolios for every model to find. ``portfolio`` may name one.
    strategies : mapping or list, optional
        Other portfolios to set beside ours, by name. Each is an estimator whose ``fit(returns)`` sets ``weights_``, a
        function from past simple returns to weights, or a DataFrame of dated weights. A list names skfolio's.
    **settings
        The command's options with underscores, such as ``max_risk_share=0.075``. ``models`` may also hold your own
        `DependenceModel` objects and scikit-learn covariance estimators, alone or as (name, object) pairs.

    Returns
    -------
    Comparison

    Raises
    ------
    DataError, InfeasibleError, NumericalError

    Examples
    --------
    >>> prices = cvarport.read_prices("data/prices.csv", "data/volumes.csv")
    >>> study = cvarport.compare(prices, models=["c_vine"], max_risk_share=0.15)
    >>> print(f"{study.portfolio.risk_shares.max():.0%}")
    15%
    """
    weights, named = split_benchmark(benchmark)
    own_strategies, named_strategies = split_strategies(strategies)
    options = CompareSettings(**settings, benchmark=named, strategies=named_strategies)
    inputs = read_inputs(options, holdings, weights, expected_returns, objectives, own_strategies)
    prices = prices_for([inputs], options, prices, volumes, groups)
    inputs = inputs.named_as_in(prices)
    with one_thread():
        return _compare(prices, inputs, every_strategy(own_strategies, options, prices), options)


@dataclass(frozen=True, eq=False)
class _Allocation:
    """Every model's portfolios, and all that they were found from. `cured` is the decision of ``--cure``."""

    prices: Prices
    inputs: Inputs
    settings: CompareSettings
    forecast: Forecast
    fund: Fund
    valuation: Valuation | None
    views: Views | None
    mandate: Mandate
    region: Region
    runs: Runs
    headline: str
    cured: Decision | None

    @property
    def solved(self) -> dict[str, ModelRun]:
        return solved_runs(self.runs)

    @property
    def lead(self) -> ModelRun:
        return self.solved[self.headline]

    @property
    def lead_weights(self) -> "pd.Series[float]":
        return self.lead.portfolios[self.settings.leading].weights

    @property
    def trade_model(self) -> str:
        """The model to trade to. One that the user named is never replaced by another."""
        return self.settings.trade_model or self.settings.headline or self.headline


def _compare(prices: Prices, inputs: Inputs, strategies: dict[str, Any], settings: CompareSettings) -> Comparison:
    """Find every model's portfolios, assess them, decide any orders, and then explain the result."""
    allocation = _allocate(prices, inputs, settings)
    forecast, fund, valuation = allocation.forecast, allocation.fund, allocation.valuation
    mandate, region, lead = allocation.mandate, allocation.region, allocation.lead
    assessor, assessed = _assess_models(allocation)
    books = {TARGET: assessed[allocation.headline][settings.leading]}

    rebalance = None
    shock_model = lead.dependence
    users_limits = users_mandate(fund, settings)
    if fund.book and valuation:
        rebalance, now, after = _decide_orders(allocation, valuation, users_limits, assessor)
        shock_model = allocation.solved[allocation.trade_model].dependence
        books = {NOW: now, **books, AFTER: after}

    views = _views_with_outcome(allocation)
    frontier = _frontier(allocation)
    first = books[NOW] if fund.book and fund.book.exposures.any() else books[TARGET]
    changes = changes_of(first, inputs, assessor)
    if fund.book:
        books[NOW] = with_stories(books[NOW], users_limits, changes, forecast)
    if valuation and inputs.statement:
        inputs = replace(inputs, statement=valuation.statement)
    optimised_weights = lead.portfolios[settings.portfolio].weights
    return Comparison(
        prices=prices,
        settings=settings,
        findings=findings_of(forecast),
        given=inputs,
        forecast=forecast,
        valuation=valuation,
        mandate=mandate,
        region=region,
        runs=allocation.runs,
        assessor=assessor,
        books=books,
        benchmark=assessor.benchmark(first.book.value, mandate, shock_model),
        changes=changes,
        headline=allocation.headline,
        trade_model=allocation.trade_model,
        assessed=assessed,
        precision={model: precision_of(run, region, forecast, settings) for model, run in allocation.solved.items()},
        ranges=ranges_of(lead, forecast, region, inputs.objectives, settings),
        rerun=_rerun(allocation),
        repairs=repair_effects(optimised_weights, lead.dependence, forecast, region, settings),
        frontier=frontier,
        rebalance=rebalance,
        views=views,
        rivals=rivals_of(strategies, mandate, assessor, shock_model),
    )


def _allocate(prices: Prices, inputs: Inputs, settings: CompareSettings) -> _Allocation:
    """Prepare the fund and its mandate, and find every model's portfolios."""
    portfolio_names(inputs, settings, has_returns=True)  # only for its check, before the long work
    forecast, fund, valuation = prepare(prices, inputs, settings)
    require_something_to_trade(fund, settings)
    views = views_of(fund, forecast, settings)
    if views:
        fund = with_returns(fund, forecast, views.expected)
    mandate = mandate_for(fund, settings, views is not None, prices.currency)
    region = region_of(mandate)
    runs = _run_models(forecast, region, inputs.objectives, settings)
    headline = _headline(runs, mandate, settings)
    cured = cure(mandate) if settings.cure else None
    if cured:
        runs = {model: with_cure(run, cured) for model, run in runs.items()}
    return _Allocation(
        prices, inputs, settings, forecast, fund, valuation, views, mandate, region, runs, headline, cured
    )


def _assess_models(allocation: _Allocation) -> tuple[Assessor, dict[str, dict[str, BookRisk]]]:
    """The study's assessor, and what it makes of the portfolios: by model, and then by portfolio."""
    log.info("Measuring and stressing the portfolios")
    forecast, mandate, solved = allocation.forecast, allocation.mandate, allocation.solved
    lead_book = mandate.fund.book_of(allocation.lead_weights.to_numpy())
    assessor = Assessor(forecast, allocation.settings, lead_book)
    tasks = [(run, mandate, assessor) for run in solved.values()]
    results = share_between_threads(_assess_portfolios, tasks, allocation.settings.jobs, len(forecast.tickers))
    return assessor, dict(zip(solved, results, strict=True))


def _decide_orders(
    allocation: _Allocation, valuation: Valuation, users_limits: Mandate, assessor: Assessor
) -> tuple[Rebalance, BookRisk, BookRisk]:
    """The orders, and the book before and after them."""
    log.info("Working out the orders")
    model, settings = allocation.trade_model, allocation.settings
    run = run_to_trade(model, allocation.runs[model])
    decision = allocation.cured or decision_of(run, allocation.region, settings)
    now = assessor.assess({NOW: allocation.fund.held_book}, users_limits, run.dependence, model)[NOW]
    target_levels = run.portfolios[settings.leading].levels
    reasons = order_reasons(decision.trade, allocation.forecast, now.breaches, target_levels, allocation.inputs.earlier)
    rebalance = rebalance_of(decision, run, allocation.mandate, reasons, valuation.quotes, settings)
    after = assessor.assess({AFTER: decision.trade.after}, decision.region.mandate, run.dependence, model)[AFTER]
    return rebalance, now, replace(after, levels=decision.region.with_aims(after.levels))


def _views_with_outcome(allocation: _Allocation) -> Views | None:
    """The views and, if they bear on the decision, what would have been decided without them."""
    views, settings = allocation.views, allocation.settings
    if not (views and settings.view and settings.uses_returns):
        return views
    on_prior = with_returns(allocation.fund, allocation.forecast, views.prior)
    return replace(views, without=_outcome(on_prior, allocation))


def _outcome(fund: Fund, allocation: _Allocation) -> Outcome | None:
    """What the model that is traded to would decide for this other fund."""
    settings = allocation.settings
    region = region_of(mandate_for(fund, settings, on_yardstick=True, currency=allocation.prices.currency))
    choice = settings.models[settings.model_names.index(allocation.trade_model)]
    run = run_model(choice, allocation.forecast, region, allocation.inputs.objectives, settings)
    if run.error is not None:
        return None
    weights = run.portfolios[settings.portfolio].weights.to_numpy()
    orders = decision_of(run, region, settings).trade.orders if fund.book else None
    return Outcome(weights, orders)


def _frontier(allocation: _Allocation) -> Frontier | None:
    """The headline model's frontier, if it was asked for."""
    if not allocation.settings.frontier:
        return None
    log.info("Tracing the frontier")
    mandate_under = partial(mandate_for, allocation.fund, on_yardstick=allocation.views is not None)
    return trace_frontier(allocation.lead.risk, mandate_under, allocation.settings)


def _rerun(allocation: _Allocation) -> Rerun | None:
    """What changed since the earlier study, if neither has a book."""
    inputs, settings = allocation.inputs, allocation.settings
    if not (inputs.earlier and inputs.is_rerun(settings)):
        return None
    forecast, fund = allocation.forecast, allocation.mandate.fund
    return rerun_of(inputs.earlier, allocation.prices, inputs, settings, forecast, fund, allocation.lead_weights)


def _assess_portfolios(run: ModelRun, mandate: Mandate, assessor: Assessor) -> dict[str, BookRisk]:
    """Measure and stress each of one model's portfolios, on the yardstick."""
    books = {name: mandate.fund.book_of(portfolio.weights.to_numpy()) for name, portfolio in run.portfolios.items()}
    assessed = assessor.assess(books, replace(mandate, limits=()), run.dependence)
    # Each portfolio already has its levels, on the risk that it was held to.
    return {
        name: replace(book, levels=list(run.portfolios[name].levels), unchecked=assessor.unchecked(book.book, mandate))
        for name, book in assessed.items()
    }


def _run_models(
    forecast: Forecast, region: Region, own_objectives: Mapping[str, Objective], settings: CompareSettings
) -> Runs:
    tasks = [(model, forecast, region, own_objectives, settings) for model in settings.models]
    results = share_between_threads(run_model, tasks, settings.jobs, len(forecast.margins.tickers))
    runs = {}
    for number, model in enumerate(settings.model_names, 1):
        log.info("Model %d of %d: %s", number, len(settings.models), settings.titles[model])
        runs[model] = next(results)
        # No other model takes the place of one that cannot meet the limits.
        if model == settings.preferred_model:
            _require_feasible(runs[model], region.mandate, settings)
    return runs


def _require_feasible(run: ModelRun | FailedFit, mandate: Mandate, settings: CompareSettings) -> None:
    """If the model could not meet the limits, raise that, with the limits to blame."""
    if isinstance(run, ModelRun) and isinstance(run.error, InfeasibleError):
        raise explained(run.error, run.risk, mandate, search_of(settings))


def _headline(runs: Runs, mandate: Mandate, settings: CompareSettings) -> str:
    """The model that leads. One that could not be fitted is passed over, but not one that cannot meet the limits."""
    model = settings.headline_among([name for name, run in runs.items() if not isinstance(run.error, NumericalError)])
    if model is None:
        failures = "; ".join(f"{name}: {run.error}" for name, run in runs.items())
        raise NumericalError(f"No model could be fitted. {failures}.")
    _require_feasible(runs[model], mandate, settings)
    return model
