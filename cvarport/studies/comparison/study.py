"""The main study: every model's portfolios on the same data, measured on one yardstick."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from cvarport.allocation.measure import Portfolio
from cvarport.allocation.registry import MIN_CVAR
from cvarport.books.valuation import Holdings, value_holdings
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
from cvarport.studies.comparison.frontier import frontier_table
from cvarport.studies.comparison.history import risk_history
from cvarport.studies.comparison.repairs import repair_effects
from cvarport.studies.comparison.stress import stress_tables
from cvarport.studies.comparison.tables import dependence_tables, margin_tables, portfolio_tables
from cvarport.studies.comparison.trades import trade_tables
from cvarport.studies.model_run import ModelRun, mandate_for, run_model
from cvarport.studies.settings import CompareSettings
from cvarport.studies.study import Study, as_prices, as_statement, labelled_inputs
from cvarport.studies.workers import PARALLEL_STOCKS, one_thread, run_each

log = logging.getLogger("cvarport")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Study):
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
    with one_thread():
        return _compare(as_prices(prices, volumes, groups), CompareSettings(**settings), inputs, as_statement(holdings))


def _compare(
    prices: Prices, settings: CompareSettings, inputs: "dict[str, pd.Series[float]]", statement: Statement | None
) -> Comparison:
    returns = clean_prices(prices, settings, top=settings.top)
    log.info("Cleaned the prices: %d of %d stocks are eligible", len(returns.tickers), len(prices.tickers))
    if unknown := [ticker for ticker in settings.shock if ticker not in returns.tickers]:
        raise DataError(f"--shock names {name_some(unknown)}, which is not among the eligible stocks.")
    holdings = _holdings(prices, returns, settings, statement)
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
    one_day = common if settings.horizon == 1 else yardstick(margins, settings.for_one_day())

    tables = {
        **portfolio_tables(runs, headline, common, margins, settings),
        "risk_history": risk_history(weights.to_numpy(), one_day, margins),
        **of_margins,
        **dependence_tables(runs, margins),
        "data_quality": findings_table(returns.findings),
        **stress_tables(runs, headline, trade_model, holdings, margins, settings),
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
        margins,
        mandate,
        common,
        runs,
        headline,
        trade_model,
        holdings,
        inputs=inputs,
        statement=holdings.statement if holdings and statement else None,
        findings=returns.findings,
    )


def _holdings(
    prices: Prices, returns: Returns, settings: CompareSettings, statement: Statement | None
) -> Holdings | None:
    if statement := statement or (as_statement({}) if settings.cash else None):
        date = pd.Timestamp(settings.holdings_date) if settings.holdings_date else None
        return value_holdings(statement, settings.cash, settings.portfolio_value, date, prices, returns)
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
