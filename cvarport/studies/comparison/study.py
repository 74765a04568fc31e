"""The main study: every model's portfolios on the same data, measured on one yardstick."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any, ClassVar

import pandas as pd

from cvarport.allocation.measure import Portfolio
from cvarport.allocation.registry import MIN_CVAR
from cvarport.books.valuation import Holdings
from cvarport.errors import DataError, InfeasibleError, NumericalError
from cvarport.mandates.conflicts import require_possible
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.settings import Limits
from cvarport.margins.model import Margins, fit_margins
from cvarport.market.cleaning import clean_prices
from cvarport.market.findings import findings_table
from cvarport.market.labels import ByTicker
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.statement import Statement
from cvarport.market.tickers import name_some
from cvarport.risk.build import yardstick
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.studies.comparison.exposures import exposure_tables
from cvarport.studies.comparison.frontier import frontier_table
from cvarport.studies.comparison.repairs import repair_effects
from cvarport.studies.comparison.tables import dependence_tables, margin_tables, portfolio_tables
from cvarport.studies.comparison.trades import trade_tables
from cvarport.studies.exposure.changes import require_comparable
from cvarport.studies.exposure.inputs import BookInputs, book_inputs, split_benchmark, stock_prices, valued
from cvarport.studies.exposure.study import BookStudy
from cvarport.studies.model_run import ModelRun, mandate_for, run_model
from cvarport.studies.settings import CompareSettings
from cvarport.studies.study import as_prices, as_statement, labelled_inputs
from cvarport.studies.workers import PARALLEL_STOCKS, one_thread, run_each

log = logging.getLogger("cvarport")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(BookStudy):
    """The result of `compare`.

    Attributes
    ----------
    tables : dict from str to DataFrame
    portfolio : Portfolio
        The headline model's least-CVaR portfolio.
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
    margins: Margins
    mandate: Mandate
    yardstick: ClosedFormRisk
    runs: dict[str, ModelRun]
    headline: str
    trade_model: str
    holdings: Holdings | None

    @property
    def portfolio(self) -> Portfolio:
        return self.runs[self.headline].portfolios[MIN_CVAR]


def compare(
    prices: Prices | pd.DataFrame,
    volumes: pd.DataFrame | None = None,
    *,
    groups: "ByTicker | None" = None,
    holdings: "Statement | ByTicker | None" = None,
    benchmark: "str | PathLike[str] | ByTicker | None" = None,
    expected_returns: "ByTicker | None" = None,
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
    expected_returns : Series or mapping, optional
        Annual fractions, by ticker, for ``min_return``.
    **settings
        The command's options with underscores, such as ``max_risk_share=0.075``. ``models`` may also hold your own
        `DependenceModel` objects and scikit-learn covariance estimators, alone or as (name, object) pairs.

    Returns
    -------
    Comparison

    Raises
    ------
    DataError, InfeasibleError, NumericalError
    """
    inputs = labelled_inputs(expected_returns=expected_returns)
    weights, named = split_benchmark(benchmark)
    options = CompareSettings(**settings, benchmark=named)
    with one_thread():
        return _compare(
            as_prices(prices, volumes, groups), options, inputs, book_inputs(as_statement(holdings), weights, options)
        )


def _compare(
    prices: Prices, settings: CompareSettings, inputs: "dict[str, pd.Series[float]]", given: BookInputs
) -> Comparison:
    prices = replace(prices, outside=prices.outside | set(settings.series))
    stocks = stock_prices(prices, settings)
    returns = clean_prices(stocks, settings, top=settings.top)
    log.info("Cleaned the prices: %d of %d stocks are eligible", len(returns.tickers), len(prices.candidates))
    if given.earlier:
        require_comparable(given.earlier, returns.dates[-1], settings)
    holdings = _holdings(stocks, returns, settings, given.statement)
    mandate_with = partial(_mandate, prices, returns, holdings, inputs.get("expected_returns"))
    mandate = mandate_with(settings)
    require_possible(mandate.without_share_limits() if mandate.nearest_feasible else mandate)

    log.info("Fitting ARMA-GARCH-t filters")
    margins = fit_margins(returns, settings)
    # Before the models run, so that their workers are sent the distribution fits ready made.
    of_margins = margin_tables(margins)
    runs = _run_models(margins, mandate, settings)
    headline = _headline(runs, settings.preferred_model)
    # A model that the user named is never replaced by a stand-in for the orders.
    trade_model = settings.trade_model or settings.headline or headline
    weights = runs[headline].portfolios[MIN_CVAR].weights
    common = yardstick(margins, settings)
    coverage, of_books = exposure_tables(
        prices, margins, runs, headline, trade_model, holdings, mandate, given, inputs.get("expected_returns"), settings
    )

    tables = {
        **portfolio_tables(runs, headline, common, margins, settings),
        **of_margins,
        **dependence_tables(runs, margins),
        "data_quality": findings_table([*returns.findings, *coverage.findings]),
        **of_books,
    }
    if dependence := runs[headline].dependence:
        tables["repair_effects"] = repair_effects(weights, dependence, margins, mandate, settings)
    if settings.frontier and (risk := runs[headline].risk):
        log.info("Tracing the frontier")
        tables["frontier"] = frontier_table(risk, common, mandate_with, settings)
    if holdings:
        tables |= trade_tables(holdings, trade_model, runs[trade_model], common, mandate, settings)
    return Comparison(
        tables,
        prices,
        settings,
        coverage,
        given,
        margins,
        mandate,
        common,
        runs,
        headline,
        trade_model,
        holdings,
        inputs=inputs,
        statement=holdings.statement if holdings and given.statement else None,
        findings=returns.findings,
    )


def _holdings(
    prices: Prices, returns: Returns, settings: CompareSettings, statement: Statement | None
) -> Holdings | None:
    if statement := statement or (as_statement({}) if settings.cash else None):
        holdings = valued(statement, settings.portfolio_value, prices, returns, settings)
        if holdings.book.value <= 0:
            names = name_some(kept.ticker for kept in holdings.untouched)
            cause = f"none of the holdings ({names}) is an eligible stock" if names else "there are no holdings"
            raise DataError(f"There is nothing to invest: {cause}, and --cash is 0.")
        return holdings
    if settings.counts_trades or settings.trade_model:
        raise DataError("--max-turnover, --cost-weight and --trade-model need --holdings or --cash.")
    if settings.max_adv and not settings.portfolio_value:
        raise DataError("--max-adv needs the portfolio's size: --portfolio-value, --holdings or --cash.")
    return None


def _mandate(
    prices: Prices, returns: Returns, holdings: Holdings | None, expected: "pd.Series[float] | None", limits: Limits
) -> Mandate:
    if holdings is None:
        return mandate_for(prices, returns, limits, expected, limits.portfolio_value)
    book = holdings.book
    return mandate_for(prices, returns, limits, expected, book.value).trading_from(book.labelled_weights, limits)


def _run_models(margins: Margins, mandate: Mandate, settings: CompareSettings) -> dict[str, ModelRun]:
    jobs = settings.jobs if len(margins.tickers) >= PARALLEL_STOCKS else 1
    results = run_each(run_model, [(model, margins, mandate, settings) for model in settings.models], jobs)
    runs = {}
    for number, model in enumerate(settings.model_names, 1):
        log.info("Model %d of %d: %s", number, len(settings.models), model)
        runs[model] = next(results)
    return runs


def _headline(runs: dict[str, ModelRun], preferred: str) -> str:
    for model in (preferred, *runs):
        error = runs[model].error
        if isinstance(error, InfeasibleError):
            raise error
        if error is None:
            return model
    raise NumericalError(
        "No model could be fitted. " + "; ".join(f"{name}: {run.error}" for name, run in runs.items()) + "."
    )
