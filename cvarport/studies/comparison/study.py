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
from cvarport.books.valuation import statement_of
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
from cvarport.studies.assessment.book_study import BREACH_STATUS, NOW, BookStudy, changes_of, findings_of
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

TARGET = "target"
AFTER = "after"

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
        return self.books[NOW if self.holds_stocks else TARGET]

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
    own, named_strategies = split_strategies(strategies)
    options = CompareSettings(**settings, benchmark=named, strategies=named_strategies)
    given = read_inputs(options, holdings, weights, expected_returns, objectives, own)
    prices = prices_for([given], options, prices, volumes, groups)
    given = given.named_as_in(prices)
    with one_thread():
        return _compare(prices, given, every_strategy(own, options, prices), options)


def _compare(prices: Prices, given: Inputs, strategies: dict[str, Any], settings: CompareSettings) -> Comparison:
    """Prepare, find every model's portfolios, assess them, decide any orders, and then explain the result."""
    portfolio_names(given, settings, has_returns=True)
    forecast, fund, valuation = prepare(prices, given, settings)
    require_something_to_trade(fund, settings)
    views = views_of(fund, forecast, settings)
    if views:
        fund = with_returns(fund, forecast, views.expected)
    mandate = mandate_for(fund, settings, views is not None, prices.currency)
    region = region_of(mandate)
    runs = _run_models(forecast, region, given.objectives, settings)
    headline = _headline(runs, mandate, settings)
    cured = cure(mandate) if settings.cure else None
    if cured:
        runs = {model: with_cure(run, cured) for model, run in runs.items()}
    # A model that the user named is never replaced by another for the orders.
    trade_model = settings.trade_model or settings.headline or headline
    solved = solved_runs(runs)
    lead = solved[headline]

    log.info("Measuring and stressing the portfolios")
    weights = lead.portfolios[settings.leading].weights
    assessor = Assessor(forecast, settings, mandate.fund.book_of(weights.to_numpy()))
    tasks = [(run, mandate, assessor) for run in solved.values()]
    each = share_between_threads(_assess_portfolios, tasks, settings.jobs, len(forecast.tickers))
    assessed = dict(zip(solved, each, strict=True))
    books = {TARGET: assessed[headline][settings.leading]}

    rebalance = None
    shock_model = lead.dependence
    users_limits = users_mandate(fund, settings)
    if fund.book and valuation:
        log.info("Working out the orders")
        run = run_to_trade(trade_model, runs[trade_model])
        decision = cured or decision_of(run, region, settings)
        shock_model = run.dependence
        now = assessor.assess({NOW: fund.book}, users_limits, shock_model, trade_model)
        target_levels = run.portfolios[settings.leading].levels
        reasons = order_reasons(decision.trade, forecast, now[NOW].breaches, target_levels, given.earlier)
        rebalance = rebalance_of(decision, run, mandate, reasons, valuation.quotes, settings)
        after = assessor.assess({AFTER: decision.trade.after}, decision.region.mandate, shock_model, trade_model)[AFTER]
        books = now | books | {AFTER: replace(after, levels=decision.region.with_aims(after.levels))}
    if views and settings.view and settings.uses_returns:
        on_prior = with_returns(fund, forecast, views.prior)
        views = replace(views, without=_outcome(on_prior, forecast, trade_model, given, prices.currency, settings))

    frontier = None
    if settings.frontier:
        log.info("Tracing the frontier")
        frontier = trace_frontier(lead.risk, partial(mandate_for, fund, on_yardstick=views is not None), settings)
    first = books[NOW] if fund.book and fund.book.exposures.any() else books[TARGET]
    changes = changes_of(first, given, assessor)
    if fund.book:
        books[NOW] = with_stories(books[NOW], users_limits, changes, forecast)
    benchmark = assessor.benchmark(first.book.value, mandate, shock_model)
    precision = {model: precision_of(run, region, forecast, settings) for model, run in solved.items()}
    ranges = ranges_of(lead, forecast, region, given.objectives, settings)
    rerun = None
    if given.earlier and given.is_rerun(settings):
        rerun = rerun_of(given.earlier, prices, given, settings, forecast, mandate.fund, weights)
    return Comparison(
        prices=prices,
        settings=settings,
        findings=findings_of(forecast),
        given=replace(given, statement=valuation.statement) if valuation and given.statement else given,
        forecast=forecast,
        valuation=valuation,
        mandate=mandate,
        region=region,
        runs=runs,
        assessor=assessor,
        books=books,
        benchmark=benchmark,
        changes=changes,
        headline=headline,
        trade_model=trade_model,
        assessed=assessed,
        precision=precision,
        ranges=ranges,
        rerun=rerun,
        repairs=repair_effects(
            lead.portfolios[settings.portfolio].weights, lead.dependence, forecast, region, settings
        ),
        frontier=frontier,
        rebalance=rebalance,
        views=views,
        rivals=rivals_of(strategies, mandate, assessor, shock_model),
    )


def _outcome(
    fund: Fund, forecast: Forecast, model: str, given: Inputs, currency: str | None, settings: CompareSettings
) -> Outcome | None:
    """What one model would decide for this fund."""
    region = region_of(mandate_for(fund, settings, on_yardstick=True, currency=currency))
    choice = settings.models[settings.model_names.index(model)]
    run = run_model(choice, forecast, region, given.objectives, settings)
    if run.error is not None:
        return None
    weights = run.portfolios[settings.portfolio].weights.to_numpy()
    return Outcome(weights, decision_of(run, region, settings).trade.orders if fund.book else None)


def _assess_portfolios(run: ModelRun, mandate: Mandate, assessor: Assessor) -> dict[str, BookRisk]:
    """Measure and stress each of one model's portfolios, on the yardstick."""
    books = {name: mandate.fund.book_of(portfolio.weights.to_numpy()) for name, portfolio in run.portfolios.items()}
    assessed = assessor.assess(books, replace(mandate, limits=()), run.dependence)
    # Each portfolio already has its levels, on the risk that it was held to.
    return {
        name: replace(book, levels=list(run.portfolios[name].levels), unchecked=assessor.unchecked(book.book, mandate))
        for name, book in assessed.items()
    }


def _run_models(forecast: Forecast, region: Region, own: Mapping[str, Objective], settings: CompareSettings) -> Runs:
    tasks = [(model, forecast, region, own, settings) for model in settings.models]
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
