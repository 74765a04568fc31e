"""The main study: every model's portfolios on the same data, measured on one yardstick."""

import logging
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cvarport.allocation.conflicts import require_possible
from cvarport.allocation.mandate import Mandate, build_mandate
from cvarport.allocation.portfolios import Portfolio
from cvarport.errors import InfeasibleError, NumericalError
from cvarport.margins.model import Margins, fit_margins
from cvarport.market.cleaning import clean_prices
from cvarport.market.findings import findings_table
from cvarport.market.prices import Prices
from cvarport.risk.build import yardstick
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.studies import compare_tables
from cvarport.studies.model_run import ModelRun, run_model
from cvarport.studies.settings import CompareSettings
from cvarport.studies.study import Study, as_prices
from cvarport.studies.workers import one_thread, run_each

# Below this, starting other processes takes longer than the work that they would share.
PARALLEL_STOCKS = 100
log = logging.getLogger("cvarport")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Study):
    """The tables, and the stage results behind them. `headline` is the model whose portfolio leads."""

    settings: CompareSettings
    margins: Margins
    mandate: Mandate
    yardstick: ClosedFormRisk
    runs: dict[str, ModelRun]
    headline: str

    @property
    def portfolio(self) -> Portfolio:
        """The headline model's least-CVaR portfolio."""
        return self.runs[self.headline].portfolios["min_cvar"]


def compare(prices: Prices | pd.DataFrame, volumes: pd.DataFrame | None = None, **settings: Any) -> Comparison:
    """Run the whole study on daily closes, with dates down and tickers across.

    `settings` are the options of ``cvarport run`` with underscores, such as ``max_risk_share=0.075``.
    """
    with one_thread():
        return _compare(as_prices(prices, volumes), CompareSettings(**settings))


def _compare(prices: Prices, settings: CompareSettings) -> Comparison:
    returns = clean_prices(prices, settings)
    log.info("Cleaned the prices: %d of %d stocks are eligible", len(returns.tickers), len(prices.tickers))
    mandate = build_mandate(returns.tickers, settings, universe=prices.tickers, groups=prices.groups)
    require_possible(mandate.without_share_limits() if mandate.nearest_feasible else mandate)

    log.info("Fitting ARMA-GARCH-t filters")
    margins = fit_margins(returns, settings)
    margin_tables = compare_tables.margin_tables(margins)
    jobs = settings.jobs if len(returns.tickers) >= PARALLEL_STOCKS else 1
    results = run_each(run_model, ((model, margins, mandate, settings) for model in settings.models), jobs)
    runs = {}
    for number, model in enumerate(settings.models, 1):
        log.info("Model %d of %d: %s", number, len(settings.models), model)
        runs[model] = next(results)
    headline = _headline(runs, settings.preferred_model)

    common = yardstick(margins, settings)
    tables = {
        "comparison": compare_tables.comparison_table(runs, headline, common, returns),
        "weights": compare_tables.weights_table(runs, common),
        **margin_tables,
        **compare_tables.dependence_tables(runs, margins),
        "data_quality": findings_table(returns.findings),
    }
    return Comparison(tables, prices, settings, margins, mandate, common, runs, headline)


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
