"""The backtest, from prices to tables."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, ClassVar

import pandas as pd

from cvarport.allocation.objectives import Objective
from cvarport.allocation.registry import MIN_CONCENTRATION
from cvarport.errors import DataError
from cvarport.mandates.fund import Fund
from cvarport.mandates.mandate import cost_of
from cvarport.market.cleaning.clean import returns_as_known, returns_in_hindsight
from cvarport.market.cleaning.eligibility import TOP_NEEDS_VOLUMES
from cvarport.market.findings import Finding
from cvarport.market.index_dividends import IndexDividends, index_dividends
from cvarport.market.instruments import Instrument
from cvarport.market.labels import ByTicker
from cvarport.market.prices import Prices
from cvarport.market.tickers import names_no_stock
from cvarport.studies.backtest.benchmark import index_benchmark, members_benchmark
from cvarport.studies.backtest.doubts import Doubts, doubts_of
from cvarport.studies.backtest.exchange import LONGEST_SUSPENSION, Exchange
from cvarport.studies.backtest.schedule import Checkpoints, Schedule, plan_tasks
from cvarport.studies.backtest.scores import Scores, score
from cvarport.studies.backtest.strategies import EQUAL_WEIGHT
from cvarport.studies.backtest.walk import Walk, walk_forward
from cvarport.studies.benchmarks import unpriced_members
from cvarport.studies.inputs import read_inputs, split_benchmark
from cvarport.studies.model_run import portfolio_names
from cvarport.studies.preparation import NOTIONAL_VALUE
from cvarport.studies.settings import BacktestSettings
from cvarport.studies.strategies import every_strategy, split_strategies
from cvarport.studies.study import Study, prices_for
from cvarport.studies.workers import one_thread


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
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
    scores: Scores
    doubts: Doubts | None
    # The weights of the benchmark's members that never have a price.
    unpriced: "pd.Series[float]"
    # By hedge, those that its series leaves out and that it was charged.
    hedge_dividends: dict[str, IndexDividends]


def backtest(
    prices: Prices | pd.DataFrame,
    volumes: pd.DataFrame | None = None,
    *,
    groups: "ByTicker | None" = None,
    benchmark: "str | PathLike[str] | ByTicker | None" = None,
    expected_returns: "ByTicker | pd.DataFrame | None" = None,
    objectives: Mapping[str, Objective] | None = None,
    strategies: Mapping[str, Any] | Sequence[str] = (),
    checkpoints: Checkpoints | None = None,
    **settings: Any,
) -> Backtest:
    """Walk every model forward through the prices, and score it out of sample: ``cvarport backtest``.

    Parameters
    ----------
    prices : Prices, or DataFrame of shape (days, stocks)
    volumes : DataFrame of shape (days, stocks), optional
    groups, benchmark, expected_returns : Series or mapping, optional
        As for `compare`.
    objectives, strategies : mapping, optional
        As for `compare`. On each date a strategy is given only the returns up to that date.
    checkpoints : dict-like, optional
        Finished refits are put here, and taken from here when their data and settings are the same. It is not used
        with your own models, objectives or strategies, as nothing shows whether they have changed.
    **settings
        The command's options with underscores. ``models`` is as for `compare`.

    Returns
    -------
    Backtest

    Raises
    ------
    DataError, InfeasibleError, NumericalError

    Examples
    --------
    >>> prices = cvarport.read_prices("data/prices.csv", "data/volumes.csv")
    >>> study = cvarport.backtest(prices, models=["c_vine"], window=500, rebalance=125)
    >>> cvars = study.tables["backtest"].query("model == 'c_vine'").set_index("portfolio")["realised_cvar"]
    >>> cvars.index.tolist()
    ['equal_weight', 'min_cvar']
    """
    weights, named = split_benchmark(benchmark)
    own_strategies, named_strategies = split_strategies(strategies)
    options = BacktestSettings(**settings, benchmark=named, strategies=named_strategies)
    given = read_inputs(options, None, weights, expected_returns, objectives, own_strategies)
    prices = prices_for([given], options, prices, volumes, groups)
    given = given.named_as_in(prices)
    futures = given.contracts(options, prices.close)
    for code, contract in futures.items():
        if code != contract.underlying:
            raise DataError(f"A backtest outlasts any contract, so name its series: --hedge {contract.underlying}.")
    series = [*options.series, *filter(names_no_stock, prices.tickers)]
    stocks = prices.without([*series, *futures])
    traded = prices.without([name for name in series if name not in futures]).as_quoted(futures)
    has_value_and_volumes = bool(options.portfolio_value) and prices.volume is not None
    if options.max_adv and not has_value_and_volumes:
        raise DataError("--max-adv needs volumes and --portfolio-value.")
    if options.max_order_adv and not has_value_and_volumes:
        raise DataError("--max-order-adv needs volumes and --portfolio-value.")
    value = options.portfolio_value or NOTIONAL_VALUE
    options.invested_share(value)  # only for its check, before the long work
    if options.top and prices.volume is None:
        raise DataError(TOP_NEEDS_VOLUMES)
    portfolios = portfolio_names(given, options, has_returns=given.expected_returns is not None)
    # Its trades would take as long again as the least CVaR's, and no verdict rests on them.
    if options.portfolio != MIN_CONCENTRATION:
        portfolios.remove(MIN_CONCENTRATION)
    rivals = every_strategy(own_strategies, options, prices)
    # No fingerprint can tell whether a caller's own object is still the same.
    store = {} if checkpoints is None or own_strategies or given.objectives or options.own_models else checkpoints
    with one_thread():
        realised = returns_in_hindsight(traded, options)
        reference = None
        if options.index:
            reference = index_benchmark(options.index, prices, stocks, realised)
        elif given.benchmark is not None:
            reference = members_benchmark(given.benchmark, realised)
        known = returns_as_known(traded, options)
        tasks = plan_tasks(prices, known, options, portfolios, given)
        longest_suspension = None if options.trust_moves else LONGEST_SUSPENSION
        instruments = tuple(
            Instrument(ticker, "future" if ticker in futures else "stock") for ticker in realised.tickers
        )
        by_future = {code: index_dividends(code, prices, prices.candidates, realised.dates) for code in futures}
        paid = {code: dividends for code, dividends in by_future.items() if dividends}
        daily_dividends = pd.DataFrame({code: dividends.daily for code, dividends in paid.items()})
        exchange = Exchange(
            traded,
            realised,
            instruments,
            longest_suspension,
            cost_of(options, Fund(instruments)),
            value,
            daily_dividends,
        )
        walk = walk_forward(tasks, exchange, options, Schedule(list(tasks.values()), rivals, options, store))
        logging.getLogger("cvarport").info("Scoring the results")
        scores = score(walk, exchange, reference, options)
    never = _never_eligible(walk, prices, realised.dates[-1], options)
    return Backtest(
        prices=prices,
        settings=options,
        findings=(*realised.findings, *never),
        given=given,
        dates=realised.dates,
        decisions=walk.decisions,
        headline=scores.lead.model,
        scores=scores,
        doubts=doubts_of(scores.lead, scores.performances[scores.lead], realised.findings, walk, exchange),
        unpriced=unpriced_members(given.benchmark, realised, days=len(realised.dates)),
        hedge_dividends=paid,
    )


def _never_eligible(walk: Walk, prices: Prices, last_day: pd.Timestamp, settings: BacktestSettings) -> list[Finding]:
    """A finding for each stock that no decision could have held."""
    ever = {ticker for step in walk.steps for ticker in step.legs[EQUAL_WEIGHT].target.index}
    reason = "never eligible on a decision date: too short a history or too little trading"
    if settings.top:
        reason = f"never among the {settings.top} most traded eligible stocks on a decision date"
    return [Finding(ticker, last_day, reason, "excluded") for ticker in prices.candidates if ticker not in ever]
