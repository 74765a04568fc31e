"""The risk of the book that is held. Nothing here optimises."""

import logging
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cvarport.books.valuation import Holdings
from cvarport.dependence.model import Dependence, labelled
from cvarport.errors import DataError
from cvarport.margins.model import Margins, fit_margins
from cvarport.market.cleaning.clean import clean_prices
from cvarport.market.currencies import money
from cvarport.market.findings import findings_table
from cvarport.market.labels import ByTicker
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.statement import Statement
from cvarport.market.tickers import name_some
from cvarport.risk.model import RiskModel
from cvarport.settings import percent
from cvarport.studies.exposure import books
from cvarport.studies.exposure.books import NOTIONAL_VALUE, Exposure, stacked
from cvarport.studies.exposure.changes import require_comparable
from cvarport.studies.exposure.coverage import Coverage, cover
from cvarport.studies.exposure.history import risk_history, standing_table
from cvarport.studies.exposure.inputs import BookInputs, book_inputs, split_benchmark, split_series, valued
from cvarport.studies.exposure.limits import book_mandate, limits_table
from cvarport.studies.exposure.shocks import named_shocks, shock_tables
from cvarport.studies.exposure.study import BookStudy
from cvarport.studies.exposure.tables import book_tables
from cvarport.studies.exposure.what_if import after_trades
from cvarport.studies.model_run import ModelRun, fit_model
from cvarport.studies.settings import AssessSettings
from cvarport.studies.study import as_prices, as_statement, labelled_inputs
from cvarport.studies.workers import one_thread, share_between_threads

NOW = "now"
WHAT_IF = "what_if"
BREACH_STATUS = 4
log = logging.getLogger("cvarport")


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(BookStudy):
    """The result of `assess`.

    Attributes
    ----------
    tables : dict from str to DataFrame
    breached : bool
        Whether the book that is held breaks a limit. A what-if does not count.
    margins : Margins
    yardstick : RiskModel
        Over the eligible stocks, the stand-ins, and any index and drivers.
    """

    command: ClassVar[str] = "risk"
    settings: AssessSettings
    margins: Margins
    runs: dict[str, ModelRun]
    headline: str | None
    holdings: Holdings

    @property
    def yardstick(self) -> RiskModel:
        return self.coverage.yardstick

    @property
    def breached(self) -> bool:
        limits = self.tables["limits"]
        return bool(limits.loc[limits["book"] == NOW, "breached"].any())

    @property
    def exit_status(self) -> int:
        return BREACH_STATUS if self.breached else 0


def assess(
    prices: Prices | pd.DataFrame,
    volumes: pd.DataFrame | None = None,
    *,
    holdings: "Statement | ByTicker | None" = None,
    groups: "ByTicker | None" = None,
    benchmark: "str | PathLike[str] | ByTicker | None" = None,
    expected_returns: "ByTicker | None" = None,
    **settings: Any,
) -> Assessment:
    """Measure a book against its limits, a benchmark and stresses: ``cvarport risk``.

    Parameters
    ----------
    prices : Prices, or DataFrame of shape (days, stocks)
        Of the holdings, any other stocks of the universe, and any index and drivers.
    volumes : DataFrame of shape (days, stocks), optional
    holdings : Statement, Series or mapping
        From `read_statement`, or whole shares by ticker. The demo universe has a book of its own.
    groups : Series or mapping, optional
    benchmark : str, Series or mapping, optional
        An index or fund among the prices, a file of weights, or weights by ticker.
    expected_returns : Series or mapping, optional
        Annual fractions, for ``min_return``.
    **settings
        The command's options with underscores, such as ``max_weight=0.1`` or ``what_if={"BHP": "-2%"}``.

    Returns
    -------
    Assessment

    Raises
    ------
    DataError, NumericalError
    """
    weights, named = split_benchmark(benchmark)
    options = AssessSettings(**settings, benchmark=named)
    prices = as_prices(prices, volumes, groups)
    statement = as_statement(holdings) or prices.example_book
    if statement is None:
        raise DataError("Say what is held: --holdings FILE, of shares, dollars or weights by ticker.")
    inputs = labelled_inputs(expected_returns=expected_returns)
    with one_thread():
        return _assess(prices, options, book_inputs(statement, weights, options), inputs)


def _assess(
    prices: Prices, settings: AssessSettings, given: BookInputs, inputs: "dict[str, pd.Series[float]]"
) -> Assessment:
    assert given.statement is not None
    prices, stocks = split_series(prices, given, settings)
    log.info("Cleaning the prices")
    returns = clean_prices(stocks, settings, top=settings.top, fewest=1)
    if given.earlier:
        require_comparable(given.earlier, returns.dates[-1], settings)
    holdings = _holdings(given.statement, stocks, returns, settings)
    positions = {NOW: (holdings.whole, holdings.cash)}
    if settings.what_if:
        positions[WHAT_IF] = after_trades(holdings, settings.what_if)

    log.info("Fitting ARMA-GARCH-t filters to %d stocks", len(returns.tickers))
    margins = fit_margins(returns, settings)
    touched = [ticker for table, _ in positions.values() for ticker in table.index[table["value"] != 0]]
    coverage = cover(prices, margins, touched + given.held_then, given.benchmark, settings)
    exposures = [books.exposure_of({"book": name}, table, cash, coverage) for name, (table, cash) in positions.items()]
    now = exposures[0]
    runs = _fit_models(margins, settings)
    headline = settings.headline_among([name for name, run in runs.items() if run.dependence])
    # With one stock, or no model that could be fitted, the yardstick's correlation carries the shocks.
    dependence = (headline and runs[headline].dependence) or Dependence(
        labelled(margins.score_correlation, margins.tickers)
    )

    log.info("Measuring and stressing the book")
    mandate = book_mandate(now, coverage, prices, inputs.get("expected_returns"), settings)
    shares = [coverage.yardstick.risk_shares(book.weights) for book in exposures]
    tables = {
        **book_tables(exposures, exposures, coverage, given.earlier, settings),
        "groups": stacked([books.groups_table(*pair, coverage) for pair in zip(exposures, shares, strict=True)]),
        "limits": stacked([limits_table(book, coverage.yardstick, mandate) for book in exposures]),
        "models": _models_table(runs, exposures, coverage, settings),
        **shock_tables(
            {dependence: exposures}, exposures, named_shocks(coverage, settings, now.weights), coverage, settings
        ),
        "standing": standing_table(exposures, coverage),
        "risk_history": risk_history(now.weights, coverage),
        "data_quality": findings_table([*returns.findings, *coverage.findings]),
    }
    return Assessment(
        tables,
        prices,
        settings,
        coverage,
        mandate,
        margins,
        runs,
        headline,
        holdings,
        inputs=inputs,
        given=given,
        statement=holdings.statement,
        findings=returns.findings,
    )


def _holdings(statement: Statement, prices: Prices, returns: Returns, settings: AssessSettings) -> Holdings:
    is_notional = statement.is_weights and not (settings.portfolio_value or settings.cash or settings.max_adv)
    total = NOTIONAL_VALUE if is_notional else settings.portfolio_value
    holdings = valued(statement, total, prices, returns, settings)
    if holdings.unvalued:
        raise DataError(
            f"There is no price for {name_some(holdings.unvalued)} in {prices.source}, so the book cannot be valued. "
            "Add its prices, or give its value in the holdings."
        )
    if not holdings.whole["value"].sum() + holdings.cash > 0:
        raise DataError("The holdings are worth nothing, so they have no risk to measure.")
    notes = list(holdings.notes)
    cash = holdings.cash
    if is_notional:
        size = money(NOTIONAL_VALUE, prices.currency)
        notes.append(f"Amounts and days to trade are for a book of {size}. Pass --portfolio-value for yours.")
    rest = 1 - statement.positions["weight"].sum() - statement.cash_weight
    if total and statement.is_weights and not settings.cash and rest > 1e-9:
        notes.append(f"The {percent(rest)} that the weights leave is taken to be cash.")
        cash += rest * total
    return replace(holdings, cash=cash, notes=tuple(notes))


def _fit_models(margins: Margins, settings: AssessSettings) -> dict[str, ModelRun]:
    if len(margins.tickers) == 1:
        return {}
    log.info("Fitting the dependence models")
    results = share_between_threads(
        fit_model, [(model, margins, settings) for model in settings.models], settings.jobs, len(margins.tickers)
    )
    return dict(zip(settings.model_names, results, strict=True))


def _models_table(
    runs: dict[str, ModelRun], exposures: list[Exposure], coverage: Coverage, settings: AssessSettings
) -> pd.DataFrame:
    rows = []
    for model, run in runs.items():
        risk = run.risk and coverage.satellites.around(run.risk, settings.horizon, settings.seed)
        for book in exposures:
            figures = (np.nan,) * 3
            if risk:
                figures = (
                    risk.value_at_risk(book.weights),
                    risk.cvar(book.weights),
                    risk.risk_shares(book.weights).max(),
                )
            rows.append((book.labels["book"], model, *figures, str(run.error or "")))
    return pd.DataFrame(rows, columns=["book", "model", "model_var", "model_cvar", "max_risk_share", "note"])
