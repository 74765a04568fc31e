"""The backtest, from prices to tables."""

import logging
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.cleaning import returns_as_known, returns_in_hindsight
from cvarport.market.findings import Finding, findings_table
from cvarport.market.prices import Prices
from cvarport.studies.backtest.ledger import Ledger
from cvarport.studies.backtest.refit import EQUAL_WEIGHT
from cvarport.studies.backtest.scores import score
from cvarport.studies.backtest.walk import Checkpoints, walk_forward
from cvarport.studies.settings import BacktestSettings
from cvarport.studies.study import Study, as_prices, labelled_inputs
from cvarport.studies.workers import one_thread


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Study):
    """`dates` are all the trading days read, and `decisions` those on which the portfolios were chosen."""

    command: ClassVar[str] = "backtest"
    settings: BacktestSettings
    dates: pd.DatetimeIndex
    decisions: list[pd.Timestamp]


def backtest(
    prices: Prices | pd.DataFrame,
    volumes: pd.DataFrame | None = None,
    *,
    expected_returns: pd.Series | None = None,
    checkpoints: Checkpoints | None = None,
    **settings: Any,
) -> Backtest:
    """Walk every model forward through the prices. `settings` are the options of ``cvarport backtest``.

    Finished refits are put in `checkpoints`, and taken from it when their data and settings are the same.
    """
    prices, options = as_prices(prices, volumes), BacktestSettings(**settings)
    inputs = labelled_inputs(expected_returns=expected_returns)
    expected = inputs.get("expected_returns")
    if options.max_adv and not (options.portfolio_value and prices.volume is not None):
        raise DataError("--max-adv needs volumes and --portfolio-value.")
    with one_thread():
        realised = returns_in_hindsight(prices, options)
        known = returns_as_known(prices, options)
        walk = walk_forward(prices, known, options, expected, {} if checkpoints is None else checkpoints)
        logging.getLogger("cvarport").info("Scoring the results")
        tables = score(walk, Ledger(prices, realised, list(walk.targets), options.cost_bps), options)
    ever = {ticker for targets in walk.targets.values() for ticker in targets[EQUAL_WEIGHT].index}
    reason = "never eligible on a decision date: too short a history or too little trading"
    never = [Finding(ticker, realised.dates[-1], reason, "excluded") for ticker in prices.tickers if ticker not in ever]
    tables["data_quality"] = findings_table([*realised.findings, *never])
    return Backtest(tables, prices, options, realised.dates, list(walk.targets), inputs=inputs)
