"""The strategies side by side, and the tests of their forecasts and differences."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvarport.market.index_dividends import Basis
from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.tails import sample_tail
from cvarport.studies.backtest import peers, statistics
from cvarport.studies.backtest.benchmark import BenchmarkReturns
from cvarport.studies.backtest.exchange import Exchange, TradingEvent
from cvarport.studies.backtest.performance import Performance, StrategyResult, score_strategy, with_fixed_cash
from cvarport.studies.backtest.strategies import BENCHMARK, EQUAL_WEIGHT, Strategy
from cvarport.studies.backtest.walk import Walk
from cvarport.studies.settings import STRATEGY, BacktestSettings

# A model is left out of the confidence set if it forecasts under this share of the days that the best covered does.
# It would leave too few days on which to compare the others. The share is a judgement.
LEAST_COVERAGE = 0.5


@dataclass(frozen=True, eq=False)
class Scores:
    """Everything that the backtest measured.

    `results` has the strategies that some refit solved, and `performances` those and any benchmark.

    Attributes
    ----------
    basis, relative : how the benchmark's returns compare, and each strategy's tracking error and information ratio.
    differences : of each pair, which are numbered as in `performances`.
    fixed_cash : under a CVaR budget, the leading strategy with its average cash always held.
    """

    tickers: list[str]
    wanted: list[Strategy]
    lead: Strategy
    results: dict[Strategy, StrategyResult]
    performances: dict[Strategy, Performance]
    basis: Basis | None
    relative: dict[Strategy, tuple[float, float]]
    differences: pd.DataFrame
    confidence_set: pd.DataFrame
    forecast_scores: dict[Strategy, pd.DataFrame]
    fixed_cash: Performance | None
    events: list[TradingEvent]


def score(walk: Walk, exchange: Exchange, benchmark: BenchmarkReturns | None, settings: BacktestSettings) -> Scores:
    """Measure every strategy of a finished walk, and compare them with each other and the benchmark."""
    results = {strategy: score_strategy(strategy, walk, settings) for strategy in walk.solved}
    performances = {strategy: result.performance for strategy, result in results.items()}
    relative = {}
    if benchmark:
        returns, dividends = (daily.reindex(walk.days).to_numpy() for daily in (benchmark.returns, benchmark.dividends))
        theirs = Performance(
            walk.days, np.nan_to_num(returns), np.nan_to_num(returns), settings, np.nan_to_num(dividends)
        )
        relative = {key: _relative(ours, theirs, ~np.isnan(returns), benchmark) for key, ours in performances.items()}
        performances[BENCHMARK] = theirs
    losses = np.column_stack([-performance.gross for performance in performances.values()])
    lead = Strategy(walk.headline(settings.preferred_model), settings.portfolio)
    # One that only ever holds cash has no forecasts to score.
    rivals = [key for key, result in results.items() if key.portfolio == STRATEGY and np.any(result.cvar > 0)]
    fixed_cash = None
    if settings.max_cvar and not settings.hedge:
        fixed_cash = with_fixed_cash(results[lead], settings)
    basis = benchmark.basis if benchmark else None
    return Scores(
        tickers=exchange.tickers,
        wanted=list(walk.steps[-1].legs),
        lead=lead,
        results=results,
        performances=performances,
        basis=basis,
        relative=relative,
        differences=statistics.cvar_differences(losses, settings.confidence, settings.seed),
        confidence_set=_confidence_set(walk, -performances[EQUAL_WEIGHT].gross, settings),
        forecast_scores={key: _beside_peers(results[key], walk, settings) for key in (lead, EQUAL_WEIGHT, *rivals)},
        fixed_cash=fixed_cash,
        events=_events(walk, exchange),
    )


def _relative(
    ours: Performance, theirs: Performance, has_close: Mask, benchmark: BenchmarkReturns
) -> tuple[float, float]:
    """The tracking error and information ratio, on whatever basis the two can be compared."""
    if benchmark.basis == "prices_only":
        return ours.without_dividends.against(theirs.without_dividends, has_close, benchmark.is_staggered)
    error, ratio = ours.against(theirs, has_close, benchmark.is_staggered)
    if benchmark.basis == "unlike":
        return error, np.nan
    return error, ratio


def _beside_peers(result: StrategyResult, walk: Walk, settings: BacktestSettings) -> pd.DataFrame:
    """One strategy's forecasts, scored beside arch's and historical simulation.

    Historical simulation takes each decision's weights through its window, and holds until the next.
    """
    historical = np.full((len(result.legs), 2), np.nan)
    for number, leg in enumerate(result.legs):
        if leg.past_returns is not None:
            historical[number] = sample_tail(settings.confidence, leg.past_returns)
    by_day = np.repeat(historical, [len(leg.forecasts) for leg in result.legs], axis=0)
    first = walk.steps[0].legs[EQUAL_WEIGHT] if result.legs[0].past_returns is None else result.legs[0]
    ours = np.column_stack([result.var, result.cvar])
    earlier = np.asarray(first.past_returns)
    return peers.forecast_scores(result.performance.gross, ours, by_day, earlier, settings.confidence)


def _events(walk: Walk, exchange: Exchange) -> list[TradingEvent]:
    of_refits = [leg.event for step in walk.steps for leg in step.legs.values() if leg.event]
    held = np.array(
        [np.any([step.legs[key].period.opening.exposures != 0 for key in walk.solved], axis=0) for step in walk.steps]
    )
    return [*walk.skipped, *of_refits, *exchange.events(walk.decisions, held)]


def _confidence_set(walk: Walk, losses: Floats, settings: BacktestSettings) -> pd.DataFrame:
    """Which models forecast risk best.

    Every model forecasts the same portfolio, equal weights, on the days that all of them have a forecast.
    """
    forecasts = {
        model: np.vstack([step.model_forecasts[model] for step in walk.steps]).T for model in settings.model_names
    }
    has_forecast = {model: cvar > 0 for model, (_, cvar) in forecasts.items()}
    least = LEAST_COVERAGE * max(np.mean(covered) for covered in has_forecast.values())
    forecasts = {model: var_cvar for model, var_cvar in forecasts.items() if np.mean(has_forecast[model]) >= least}
    days = np.all([has_forecast[model] for model in forecasts], axis=0)
    scores = pd.DataFrame()
    rows = []
    for model, (var, cvar) in forecasts.items():
        scores[model] = statistics.fissler_ziegel(losses[days], var[days], cvar[days], settings.confidence)
        tests = statistics.forecast_tests(losses[days], var[days], cvar[days], settings.confidence, settings.seed)
        rows.append({"model": model, "fz_loss": scores[model].mean(), **tests})
    table = pd.DataFrame(rows)
    table.insert(2, "p_value", statistics.confidence_set_p_values(scores, settings.seed).to_numpy())
    table.insert(3, "in_set", table["p_value"] > statistics.LEVEL)
    return table
