"""The main study: every model's portfolios on the same data, measured on one yardstick."""

import logging
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any, ClassVar

import pandas as pd

from cvarport.allocation.measure import Portfolio
from cvarport.books.valuation import Holdings
from cvarport.errors import InfeasibleError, NumericalError
from cvarport.margins.model import Margins, fit_margins
from cvarport.market.cleaning.clean import clean_prices
from cvarport.market.findings import findings_table
from cvarport.market.labels import ByTicker
from cvarport.market.prices import Prices
from cvarport.market.statement import Statement
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.studies.comparison.exposures import checked_mandate, exposure_tables, standing_of
from cvarport.studies.comparison.frontier import frontier_tables
from cvarport.studies.comparison.fund import fund_remit, holdings_to_trade
from cvarport.studies.comparison.repairs import repair_effects
from cvarport.studies.comparison.tables import dependence_tables, margin_tables, portfolio_tables
from cvarport.studies.comparison.trades import statement_after, trade_tables
from cvarport.studies.exposure.changes import require_comparable
from cvarport.studies.exposure.coverage import cover
from cvarport.studies.exposure.inputs import BookInputs, book_inputs, split_benchmark, split_series
from cvarport.studies.exposure.study import BookStudy
from cvarport.studies.model_run import ModelRun, run_model
from cvarport.studies.remit import Remit, portfolio_names, require_portfolio
from cvarport.studies.settings import CompareSettings
from cvarport.studies.study import as_prices, as_statement, labelled_inputs
from cvarport.studies.workers import one_thread, share_between_threads

log = logging.getLogger("cvarport")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(BookStudy):
    """The result of `compare`.

    Attributes
    ----------
    tables : dict from str to DataFrame
    portfolio : Portfolio
        The headline model's least-CVaR portfolio, or the one that the ``portfolio`` setting names.
    holdings_after : Statement, optional
        The book after the orders, for the next study's ``holdings``.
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
    yardstick: ClosedFormRisk
    runs: dict[str, ModelRun]
    headline: str
    trade_model: str
    holdings: Holdings | None

    @property
    def holdings_after(self) -> Statement | None:
        return statement_after(self.holdings, self.tables, self.coverage.date) if self.holdings else None

    @property
    def decided_model(self) -> str:
        """The model whose portfolio is traded to, or else leads."""
        return self.trade_model if self.holdings else self.headline

    @property
    def portfolio(self) -> Portfolio:
        return self.runs[self.headline].portfolios[self.settings.portfolio]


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
    prices, stocks = split_series(prices, given, settings)
    expected = inputs.get("expected_returns")
    require_portfolio(settings.portfolio, portfolio_names(settings, given.benchmark, expected))
    log.info("Cleaning the prices")
    returns = clean_prices(stocks, settings, top=settings.top)
    if given.earlier:
        require_comparable(given.earlier, returns.dates[-1], settings)
    holdings = holdings_to_trade(stocks, returns, settings, given.statement)
    book = holdings.book if holdings else None

    log.info("Fitting ARMA-GARCH-t filters: %d of %d stocks are eligible", len(returns.tickers), len(prices.candidates))
    margins = fit_margins(returns, settings)
    held = [*book.tickers, *holdings.whole.index] if book and holdings else []
    coverage = cover(prices, margins, held + given.held_then, given.benchmark, settings)
    remit_with = partial(fund_remit, prices, margins, coverage, book, expected)
    remit = remit_with(settings)
    mandate = checked_mandate(remit.mandate, holdings, coverage, prices, expected, settings)
    # Before the models run, so that no two threads make the distribution fits.
    of_margins = margin_tables(margins)
    runs = _run_models(margins, remit)
    headline = _headline(runs, settings)
    # A model that the user named is never replaced by another for the orders.
    trade_model = settings.trade_model or settings.headline or headline
    lead = runs[headline]

    log.info("Measuring and stressing the portfolios")
    tables = {
        **portfolio_tables(runs, headline, remit, coverage),
        **of_margins,
        **dependence_tables(runs, margins, settings.horizon),
        "data_quality": findings_table([*returns.findings, *coverage.findings]),
        **exposure_tables(prices, runs, headline, trade_model, holdings, mandate, coverage, given, expected, settings),
    }
    if lead.dependence:
        tables["repair_effects"] = repair_effects(
            lead.portfolios[settings.portfolio].weights, lead.dependence, margins, remit
        )
    if settings.frontier and lead.risk:
        log.info("Tracing the frontier")
        tables |= frontier_tables(lead.risk, remit, lambda changed: remit_with(changed).mandate, settings)
    if holdings:
        log.info("Working out the orders")
        tables |= trade_tables(
            holdings, trade_model, runs[trade_model], remit, coverage, tables["limits"], given.earlier, prices, settings
        )
    tables["standing"] = standing_of(lead.portfolios, tables, coverage, settings)
    return Comparison(
        tables,
        prices,
        settings,
        coverage,
        mandate,
        margins,
        remit.yardstick,
        runs,
        headline,
        trade_model,
        holdings,
        inputs=inputs,
        given=given,
        statement=holdings.statement if holdings and given.statement else None,
        findings=returns.findings,
    )


def _run_models(margins: Margins, remit: Remit) -> dict[str, ModelRun]:
    settings = remit.settings
    results = share_between_threads(
        run_model, [(model, margins, remit) for model in settings.models], settings.jobs, len(margins.tickers)
    )
    runs = {}
    for number, model in enumerate(settings.model_names, 1):
        log.info("Model %d of %d: %s", number, len(settings.models), settings.titles[model])
        runs[model] = next(results)
        # No other model takes the place of one that cannot meet the limits.
        if model == settings.preferred_model and isinstance(error := runs[model].error, InfeasibleError):
            raise error
    return runs


def _headline(runs: dict[str, ModelRun], settings: CompareSettings) -> str:
    """A model that could not be fitted is passed over, but not one that cannot meet the limits."""
    model = settings.headline_among([name for name, run in runs.items() if not isinstance(run.error, NumericalError)])
    if model is None:
        failures = "; ".join(f"{name}: {run.error}" for name, run in runs.items())
        raise NumericalError(f"No model could be fitted. {failures}.")
    if error := runs[model].error:
        raise error
    return model
