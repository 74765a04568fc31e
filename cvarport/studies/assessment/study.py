"""The risk of the book that is held. Nothing here optimises."""

import logging
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from cvarport.books.book import Book
from cvarport.books.valuation import Valuation
from cvarport.dependence.model import Dependence, labelled
from cvarport.errors import DataError
from cvarport.mandates.mandate import users_mandate
from cvarport.margins.model import Margins
from cvarport.market.labels import ByTicker
from cvarport.market.prices import Prices
from cvarport.market.statement import Statement
from cvarport.risk.model import Risk
from cvarport.studies.assessment.book_risk import Assessor, BookRisk
from cvarport.studies.assessment.book_study import BREACH_STATUS, NOW, BookStudy, changes_of, findings_of
from cvarport.studies.assessment.stories import with_stories
from cvarport.studies.book_settings import read_trade
from cvarport.studies.inputs import Inputs, read_inputs, split_benchmark
from cvarport.studies.model_run import ModelRun, Runs, fit_model, solved_runs
from cvarport.studies.preparation import prepare
from cvarport.studies.settings import AssessSettings
from cvarport.studies.study import prices_for
from cvarport.studies.workers import one_thread, share_between_threads

WHAT_IF = "what_if"
# A tried sale that leaves less than this share of the value has left only rounding.
SOLD_OUT = 1e-9

log = logging.getLogger("cvarport")


class ModelFigures(NamedTuple):
    """One book on one model's own risk."""

    var: float
    cvar: float
    max_risk_share: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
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
    valuation: Valuation
    headline: str | None
    # By each model that could be fitted, and then by book.
    by_model: dict[str, dict[str, ModelFigures]]

    @property
    def yardstick(self) -> Risk:
        return self.forecast.yardstick

    @property
    def breached(self) -> bool:
        return bool(self.books[NOW].breaches)

    @property
    def exit_status(self) -> int:
        return BREACH_STATUS if self.breached or self.is_in_doubt else 0


def assess(
    prices: Prices | pd.DataFrame,
    volumes: pd.DataFrame | None = None,
    *,
    holdings: "Statement | ByTicker | None" = None,
    groups: "ByTicker | None" = None,
    benchmark: "str | PathLike[str] | ByTicker | None" = None,
    expected_returns: "ByTicker | pd.DataFrame | None" = None,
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
    expected_returns : Series, mapping or DataFrame, optional
        As for `compare`.
    **settings
        The command's options with underscores, such as ``max_weight=0.1`` or ``what_if={"BHP": "-2%"}``.

    Returns
    -------
    Assessment

    Raises
    ------
    DataError, NumericalError

    Examples
    --------
    >>> prices = cvarport.read_prices("data/prices.csv", "data/volumes.csv")
    >>> held = cvarport.assess(prices, holdings={"SIM-FE1": 2000, "SIM-AU1": 1500}, max_weight=0.6, models=["c_vine"])
    >>> held.tables["limits"].query("breached")["subject"].tolist()
    ['SIM-FE1']
    """
    weights, named = split_benchmark(benchmark)
    options = AssessSettings(**settings, benchmark=named)
    if holdings is None and isinstance(prices, Prices):
        holdings = prices.example_book
    inputs = read_inputs(options, holdings, weights, expected_returns)
    if inputs.statement is None:
        raise DataError("Say what is held: --holdings FILE, of shares, dollars or weights by ticker.")
    prices = prices_for([inputs], options, prices, volumes, groups)
    with one_thread():
        return assess_given(prices, inputs.named_as_in(prices), options)


def assess_given(prices: Prices, inputs: Inputs, settings: AssessSettings, with_stresses: bool = True) -> Assessment:
    """`assess`, for inputs and settings that are already read. The inputs must have a statement.

    The models serve only to carry the shocks and to be compared, so without stresses none is fitted.
    """
    forecast, fund, valuation = prepare(prices, inputs, settings)
    assert valuation  # `prepare` values any statement
    book = fund.held_book
    mandate = users_mandate(fund, settings)
    books = {NOW: book}
    if settings.what_if:
        books[WHAT_IF] = _after_trades(book, settings.what_if)
    runs = _fit_models(forecast.margins, settings) if with_stresses else {}
    fitted = solved_runs(runs)
    headline = settings.headline_among(list(fitted))
    dependence = _shock_model(fitted, headline, forecast.margins) if with_stresses else None

    log.info("Measuring and stressing the book")
    assessor = Assessor(forecast, settings, book)
    assessed = assessor.assess(books, mandate, dependence, headline)
    changes = changes_of(assessed[NOW], inputs, assessor)
    assessed[NOW] = with_stories(assessed[NOW], mandate, changes, forecast)
    return Assessment(
        prices=prices,
        settings=settings,
        findings=findings_of(forecast),
        given=replace(inputs, statement=valuation.statement),
        forecast=forecast,
        valuation=valuation,
        mandate=mandate,
        runs=runs,
        assessor=assessor,
        books=assessed,
        benchmark=assessor.benchmark(book.value, mandate, dependence),
        changes=changes,
        headline=headline,
        by_model={model: _on_model(forecast.under(run.risk), assessed) for model, run in fitted.items()},
    )


def _shock_model(fitted: dict[str, ModelRun], headline: str | None, margins: Margins) -> Dependence:
    """What carries the shocks. With one stock, or no model that could be fitted, it is the yardstick's correlation."""
    if headline:
        return fitted[headline].dependence
    return Dependence(labelled(margins.score_correlation, margins.tickers))


def _after_trades(book: Book, trades: dict[str, str]) -> Book:
    """The book after the trades of ``--what-if``, at no cost. To sell more than is held is to go short."""
    quantities, exposures = book.quantities.copy(), book.exposures.copy()
    for ticker, size in trades.items():
        trade = read_trade(size)
        stock = book.tickers.index(ticker)
        price = book.prices[stock]
        if np.isnan(price) and not exposures[stock]:
            raise DataError(f"--what-if names {ticker}, which has no price.")
        if np.isnan(price) and not trade.is_share_of_value:
            raise DataError(
                f"--what-if counts {ticker} in shares, but it has no price. Give a share of the value, like -1%."
            )
        if trade.is_share_of_value:
            amount = trade.amount * book.value
            quantities[stock] += amount / price
        else:
            amount = trade.amount * price
            quantities[stock] += trade.amount
        exposures[stock] += amount
        if abs(exposures[stock]) < SOLD_OUT * book.value:
            exposures[stock] = 0.0
    cash = float(book.cash - (exposures - book.exposures) @ ~book.is_future)
    return replace(book, quantities=quantities, exposures=exposures, cash=cash)


def _on_model(risk: Risk, books: dict[str, BookRisk]) -> dict[str, ModelFigures]:
    figures = {}
    for stage, book in books.items():
        weights = book.weights
        figures[stage] = ModelFigures(risk.value_at_risk(weights), risk.cvar(weights), risk.risk_shares(weights).max())
    return figures


def _fit_models(margins: Margins, settings: AssessSettings) -> Runs:
    if len(margins.tickers) == 1:
        return {}
    log.info("Fitting the dependence models")
    results = share_between_threads(
        fit_model, [(model, margins, settings) for model in settings.models], settings.jobs, len(margins.tickers)
    )
    return dict(zip(settings.model_names, results, strict=True))
