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
from cvarport.market.returns import Returns
from cvarport.market.tickers import names_no_stock
from cvarport.studies.backtest.benchmark import index_benchmark, members_benchmark
from cvarport.studies.backtest.doubts import Doubts, doubts_of
from cvarport.studies.backtest.exchange import LONGEST_SUSPENSION, Exchange
from cvarport.studies.backtest.schedule import Checkpoints, Schedule, plan_tasks
from cvarport.studies.backtest.scores import Scores, score
from cvarport.studies.backtest.strategies import EQUAL_WEIGHT
from cvarport.studies.backtest.walk import Walk, walk_forward
from cvarport.studies.benchmarks import unpriced_members
from cvarport.studies.inputs import Inputs, read_inputs, split_benchmark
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
    inputs = read_inputs(options, None, weights, expected_returns, objectives, own_strategies)
    prices = prices_for([inputs], options, prices, volumes, groups)
    inputs = inputs.named_as_in(prices)
    _require_testable(prices, inputs, options)
    portfolios = _portfolios_to_follow(inputs, options)
    rivals = every_strategy(own_strategies, options, prices)
    # No fingerprint can tell whether a caller's own object is still the same.
    if checkpoints is None or own_strategies or inputs.objectives or options.own_models:
        checkpoints = {}
    return _backtest(prices, inputs, portfolios, rivals, checkpoints, options)


def _require_testable(prices: Prices, inputs: Inputs, settings: BacktestSettings) -> None:
    """Before the long work, refuse the settings that a backtest of these prices cannot follow."""
    for code, contract in inputs.contracts(settings, prices.close).items():
        if code != contract.underlying:
            raise DataError(f"A backtest outlasts any contract, so name its series: --hedge {contract.underlying}.")
    has_value_and_volumes = bool(settings.portfolio_value) and prices.volume is not None
    if settings.max_adv and not has_value_and_volumes:
        raise DataError("--max-adv needs volumes and --portfolio-value.")
    if settings.max_order_adv and not has_value_and_volumes:
        raise DataError("--max-order-adv needs volumes and --portfolio-value.")
    settings.invested_share(settings.portfolio_value or NOTIONAL_VALUE)  # only for its check
    if settings.top and prices.volume is None:
        raise DataError(TOP_NEEDS_VOLUMES)


def _portfolios_to_follow(inputs: Inputs, settings: BacktestSettings) -> list[str]:
    portfolios = portfolio_names(inputs, settings, has_returns=inputs.expected_returns is not None)
    # Its trades would take as long again as the least CVaR's, and no verdict rests on them.
    if settings.portfolio != MIN_CONCENTRATION:
        portfolios.remove(MIN_CONCENTRATION)
    return portfolios


def _backtest(
    prices: Prices,
    inputs: Inputs,
    portfolios: list[str],
    rivals: Mapping[str, Any],
    checkpoints: Checkpoints,
    settings: BacktestSettings,
) -> Backtest:
    """Find what the market did, walk every strategy through it, and score them."""
    futures = list(inputs.contracts(settings, prices.close))
    series = [*settings.series, *filter(names_no_stock, prices.tickers)]
    stocks = prices.without([*series, *futures])
    traded = prices.without([name for name in series if name not in futures]).as_quoted(futures)
    with one_thread():
        realised = returns_in_hindsight(traded, settings)
        benchmark = None
        if settings.index:
            benchmark = index_benchmark(settings.index, prices, stocks, realised)
        elif inputs.benchmark is not None:
            benchmark = members_benchmark(inputs.benchmark, realised)
        tasks = plan_tasks(prices, returns_as_known(traded, settings), settings, portfolios, inputs)
        hedge_dividends = _hedge_dividends(futures, prices, realised.dates)
        exchange = _exchange(traded, realised, futures, hedge_dividends, settings)
        walk = walk_forward(tasks, exchange, settings, Schedule(list(tasks.values()), rivals, settings, checkpoints))
        logging.getLogger("cvarport").info("Scoring the results")
        scores = score(walk, exchange, benchmark, settings)
    return Backtest(
        prices=prices,
        settings=settings,
        findings=(*realised.findings, *_never_eligible(walk, prices, realised.dates[-1], settings)),
        given=inputs,
        dates=realised.dates,
        decisions=walk.decisions,
        headline=scores.lead.model,
        scores=scores,
        doubts=doubts_of(scores.lead, scores.performances[scores.lead], realised.findings, walk, exchange),
        unpriced=unpriced_members(inputs.benchmark, realised, days=len(realised.dates)),
        hedge_dividends=hedge_dividends,
    )


def _hedge_dividends(futures: list[str], prices: Prices, days: pd.DatetimeIndex) -> dict[str, IndexDividends]:
    """The dividends that each future's series leaves out, for those that leave any out."""
    by_future = {code: index_dividends(code, prices, prices.candidates, days) for code in futures}
    return {code: dividends for code, dividends in by_future.items() if dividends}


def _exchange(
    traded: Prices,
    realised: Returns,
    futures: list[str],
    hedge_dividends: dict[str, IndexDividends],
    settings: BacktestSettings,
) -> Exchange:
    """The exchange on which the stocks and the `futures` are traded."""

    def instrument(ticker: str) -> Instrument:
        return Instrument(ticker, "future") if ticker in futures else Instrument(ticker, "stock")

    instruments = tuple(map(instrument, realised.tickers))
    longest_suspension = None if settings.trust_moves else LONGEST_SUSPENSION
    cost = cost_of(settings, Fund(instruments))
    value = settings.portfolio_value or NOTIONAL_VALUE
    daily_dividends = pd.DataFrame({code: dividends.daily for code, dividends in hedge_dividends.items()})
    return Exchange(traded, realised, instruments, longest_suspension, cost, value, daily_dividends)


def _never_eligible(walk: Walk, prices: Prices, last_day: pd.Timestamp, settings: BacktestSettings) -> list[Finding]:
    """A finding for each stock that no decision could have held."""
    ever = {ticker for step in walk.steps for ticker in step.legs[EQUAL_WEIGHT].target.index}
    reason = "never eligible on a decision date: too short a history or too little trading"
    if settings.top:
        reason = f"never among the {settings.top} most traded eligible stocks on a decision date"
    return [Finding(ticker, last_day, reason, "excluded") for ticker in prices.candidates if ticker not in ever]
