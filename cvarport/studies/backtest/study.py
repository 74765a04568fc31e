"""The backtest, from prices to tables."""

import logging
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.cleaning import returns_as_known, returns_in_hindsight
from cvarport.market.eligibility import TOP_NEEDS_VOLUMES
from cvarport.market.findings import Finding, findings_table
from cvarport.market.labels import ByTicker
from cvarport.market.prices import Prices
from cvarport.studies.backtest.exchange import LONGEST_SUSPENSION, Exchange
from cvarport.studies.backtest.schedule import Checkpoints, plan_tasks
from cvarport.studies.backtest.scores import score
from cvarport.studies.backtest.strategies import EQUAL_WEIGHT
from cvarport.studies.backtest.walk import walk_forward
from cvarport.studies.settings import BacktestSettings
from cvarport.studies.study import Study, as_prices, labelled_inputs
from cvarport.studies.workers import one_thread


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Study):
    """The result of `backtest`.

    Attributes
    ----------
    tables : dict from str to DataFrame
    dates : DatetimeIndex
        All the trading days read.
    decisions : list of Timestamp
        The days on which the portfolios were chosen.
    headline : str
        The model that the verdict is about.
    """

    command: ClassVar[str] = "backtest"
    settings: BacktestSettings
    dates: pd.DatetimeIndex
    decisions: list[pd.Timestamp]
    headline: str


def backtest(
    prices: Prices | pd.DataFrame,
    volumes: pd.DataFrame | None = None,
    *,
    groups: "ByTicker | None" = None,
    expected_returns: "ByTicker | None" = None,
    checkpoints: Checkpoints | None = None,
    **settings: Any,
) -> Backtest:
    """Walk every model forward through the prices, and score it out of sample: ``cvarport backtest``.

    Parameters
    ----------
    prices : Prices, or DataFrame of shape (days, stocks)
    volumes : DataFrame of shape (days, stocks), optional
    groups, expected_returns : Series or mapping, optional
        As for `compare`.
    checkpoints : dict-like, optional
        Finished refits are put here, and taken from here when their data and settings are the same. It is not used
        with your own models, as nothing shows whether they have changed.
    **settings
        The command's options with underscores. ``models`` is as for `compare`.

    Returns
    -------
    Backtest

    Raises
    ------
    DataError, InfeasibleError, NumericalError
    """
    prices = as_prices(prices, volumes, groups)
    options = BacktestSettings(**settings)
    inputs = labelled_inputs(expected_returns=expected_returns)
    if options.max_adv and not (options.portfolio_value and prices.volume is not None):
        raise DataError("--max-adv needs volumes and --portfolio-value.")
    if options.top and prices.volume is None:
        raise DataError(TOP_NEEDS_VOLUMES)
    with one_thread():
        realised = returns_in_hindsight(prices, options)
        tasks = plan_tasks(prices, returns_as_known(prices, options), options, inputs.get("expected_returns"))
        exchange = Exchange(prices, realised, None if options.trust_moves else LONGEST_SUSPENSION)
        walk = walk_forward(tasks, exchange, options, {} if checkpoints is None else checkpoints)
        logging.getLogger("cvarport").info("Scoring the results")
        tables = score(walk, exchange, options)
    ever = {ticker for step in walk.steps for ticker in step.legs[EQUAL_WEIGHT].target.index}
    reason = "never eligible on a decision date: too short a history or too little trading"
    if options.top:
        reason = f"never among the {options.top} most traded eligible stocks on a decision date"
    never = [Finding(ticker, realised.dates[-1], reason, "excluded") for ticker in prices.tickers if ticker not in ever]
    tables["data_quality"] = findings_table([*realised.findings, *never])
    return Backtest(
        tables,
        prices,
        options,
        realised.dates,
        walk.decisions,
        walk.headline(options.preferred_model),
        inputs=inputs,
        findings=realised.findings,
    )
