"""The main study: every model's portfolios on the same data, measured on one yardstick."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from cvarport.allocation.conflicts import require_possible
from cvarport.allocation.mandate import Mandate
from cvarport.allocation.portfolios import Portfolio
from cvarport.allocation.settings import Limits
from cvarport.allocation.trades import Brokerage
from cvarport.errors import DataError, InfeasibleError, NumericalError
from cvarport.margins.model import Margins, fit_margins
from cvarport.market.cleaning import clean_prices
from cvarport.market.findings import findings_table
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.tickers import name_some
from cvarport.risk.build import yardstick
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.studies import compare_tables
from cvarport.studies.frontier import frontier_table
from cvarport.studies.model_run import ModelRun, mandate_for, run_model
from cvarport.studies.rebalance import Position, trade_tables, value_holdings
from cvarport.studies.settings import CompareSettings
from cvarport.studies.stress import shock_losses, worst_periods
from cvarport.studies.study import Study, as_prices, labelled_inputs
from cvarport.studies.workers import PARALLEL_STOCKS, one_thread, run_each

DEFAULT_SHOCK = -0.1
log = logging.getLogger("cvarport")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Study):
    """The tables, and the stage results behind them. `headline` is the model whose portfolio leads."""

    command: ClassVar[str] = "run"
    settings: CompareSettings
    margins: Margins
    mandate: Mandate
    yardstick: ClosedFormRisk
    runs: dict[str, ModelRun]
    headline: str
    trade_model: str

    @property
    def portfolio(self) -> Portfolio:
        """The headline model's least-CVaR portfolio."""
        return self.runs[self.headline].portfolios["min_cvar"]


def compare(
    prices: Prices | pd.DataFrame,
    volumes: pd.DataFrame | None = None,
    *,
    holdings: pd.Series | Mapping[str, float] | None = None,
    expected_returns: pd.Series | Mapping[str, float] | None = None,
    **settings: Any,
) -> Comparison:
    """Run the whole study on daily closes, with dates down and tickers across.

    `holdings` are shares and `expected_returns` annual fractions, both by ticker. `settings` are the options of
    ``cvarport run`` with underscores, such as ``max_risk_share=0.075``.
    """
    inputs = labelled_inputs(holdings=holdings, expected_returns=expected_returns)
    with one_thread():
        return _compare(as_prices(prices, volumes), CompareSettings(**settings), inputs)


def _compare(prices: Prices, settings: CompareSettings, inputs: dict[str, pd.Series]) -> Comparison:
    returns = clean_prices(prices, settings)
    log.info("Cleaned the prices: %d of %d stocks are eligible", len(returns.tickers), len(prices.tickers))
    if unknown := [ticker for ticker in settings.shock if ticker not in returns.tickers]:
        raise DataError(f"--shock names {name_some(unknown)}, which is not among the eligible stocks.")
    position = _position(prices, returns, settings, inputs.get("holdings"))

    def mandate_with(limits: Limits) -> Mandate:
        value = position.value if position else limits.portfolio_value
        mandate = mandate_for(prices, returns, limits, inputs.get("expected_returns"), value)
        return mandate.trading_from(position.weights, limits) if position else mandate

    mandate = mandate_with(settings)
    require_possible(mandate.without_share_limits() if mandate.nearest_feasible else mandate)
    log.info("Fitting ARMA-GARCH-t filters")
    margins = fit_margins(returns, settings)
    margin_tables = compare_tables.margin_tables(margins)
    runs = _run_models(margins, mandate, settings)
    headline, common = _headline(runs, settings.preferred_model), yardstick(margins, settings)
    tables = {
        "comparison": compare_tables.comparison_table(runs, headline, common, returns),
        "weights": compare_tables.weights_table(runs, common),
        **margin_tables,
        **compare_tables.dependence_tables(runs, margins),
        "data_quality": findings_table(returns.findings),
    }
    if settings.risk == "scenario":
        compare_tables.add_fresh_scenarios(tables, runs, margins, settings)
    study = Comparison(
        tables,
        prices,
        settings,
        margins,
        mandate,
        common,
        runs,
        headline,
        settings.trade_model or headline,
        inputs=inputs,
    )
    tables |= _stress_tables(study, position)
    if settings.frontier and (risk := runs[headline].risk):
        log.info("Tracing the frontier")
        loose = settings.model_copy(update={"nearest_feasible": True})
        tables["frontier"] = frontier_table(
            risk, common, lambda cap: mandate_with(loose.model_copy(update={"max_risk_share": cap})), settings.seed
        )
    if position:
        tables |= _trade_tables(study, position)
    return study


def _position(
    prices: Prices, returns: Returns, settings: CompareSettings, holdings: pd.Series | None
) -> Position | None:
    if holdings is not None or settings.cash:
        return value_holdings(pd.Series(dtype=float) if holdings is None else holdings, settings.cash, prices, returns)
    if settings.counts_trades or settings.trade_model:
        raise DataError("--max-turnover, --cost-weight and --trade-model need --holdings or --cash.")
    if settings.max_adv and not settings.portfolio_value:
        raise DataError("--max-adv needs the portfolio's size: --portfolio-value, --holdings or --cash.")
    return None


def _run_models(margins: Margins, mandate: Mandate, settings: CompareSettings) -> dict[str, ModelRun]:
    jobs = settings.jobs if len(margins.tickers) >= PARALLEL_STOCKS else 1
    results = run_each(run_model, [(model, margins, mandate, settings) for model in settings.models], jobs)
    runs = {}
    for number, model in enumerate(settings.models, 1):
        log.info("Model %d of %d: %s", number, len(settings.models), model)
        runs[model] = next(results)
    return runs


def _stress_tables(study: Comparison, position: Position | None) -> dict[str, pd.DataFrame]:
    settings = study.settings
    held = {(model, name): one.weights for model, run in study.runs.items() for name, one in run.portfolios.items()}
    if position and position.shares.any():
        held[study.trade_model, "current"] = position.weights
    shocks = settings.shock or {study.portfolio.weights.idxmax(): DEFAULT_SHOCK}
    return {
        "stress_history": worst_periods(held, study.margins.returns),
        "stress_shock": shock_losses(held, study.runs, study.margins, shocks, settings.confidence, settings.seed),
    }


def _trade_tables(study: Comparison, position: Position) -> dict[str, pd.DataFrame]:
    settings, model = study.settings, study.settings.trade_model or study.settings.headline or study.headline
    run = study.runs[model]
    if run.error or not run.risk:
        raise type(run.error or NumericalError())(f"There is no {model} portfolio to trade to: {run.error}")
    goal = run.portfolios["min_cvar"].weights.to_numpy()
    brokerage = Brokerage(settings.cost_bps / 10_000, settings.min_brokerage)
    return trade_tables(position, goal, run.risk, study.yardstick, study.mandate, brokerage)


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
