"""The backtest's tables: the strategies side by side, and the tests of their differences."""

import numpy as np
import pandas as pd

from cvarport.allocation import registry
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.numerics.arrays import Floats
from cvarport.risk.tails import sample_tail
from cvarport.studies.backtest import peers, statistics
from cvarport.studies.backtest.exchange import Event, Exchange
from cvarport.studies.backtest.performance import beside_fixed_cash, score_returns, score_strategy
from cvarport.studies.backtest.strategies import BENCHMARK, EQUAL_WEIGHT, Strategy
from cvarport.studies.backtest.walk import Walk
from cvarport.studies.settings import BacktestSettings


def score(
    walk: Walk, exchange: Exchange, benchmark: "pd.Series[float] | None", settings: BacktestSettings
) -> dict[str, pd.DataFrame]:
    """`benchmark` is its daily simple returns."""
    parts = {strategy: score_strategy(strategy, walk, exchange.tickers, settings) for strategy in walk.solved}
    if benchmark is not None:
        days = pd.DatetimeIndex(parts[EQUAL_WEIGHT]["backtest_daily"]["date"])
        returns = benchmark.reindex(days).to_numpy()
        for tables in parts.values():
            tables["backtest"] = tables["backtest"].assign(**_against(tables["backtest_daily"], returns))
        parts[BENCHMARK] = score_returns(days, np.nan_to_num(returns), 0.0, settings)
    losses = {strategy: -tables["backtest_daily"]["gross_return"].to_numpy() for strategy, tables in parts.items()}

    lead = Strategy(walk.headline(settings.preferred_model), settings.portfolio)

    def of_each(name: str) -> dict[Strategy, pd.DataFrame]:
        return {strategy: tables[name] for strategy, tables in parts.items() if name in tables}

    return {
        "backtest": _results(of_each("backtest"), of_each("backtest_daily"), list(walk.steps[-1].legs), settings),
        **{name: _stack(of_each(name)) for name in ("backtest_years", "backtest_risk_shares")},
        **{
            name: _by_date(_stack(of_each(name)))
            for name in ("backtest_weights", "backtest_holdings", "backtest_daily")
        },
        "cvar_differences": _differences(losses, settings),
        "model_confidence_set": _confidence_set(walk, losses[EQUAL_WEIGHT], settings),
        "forecast_scores": _stack(
            {key: _beside_peers(key, walk, parts[key]["backtest_daily"], settings) for key in (lead, EQUAL_WEIGHT)}
        ),
        "backtest_events": _events(walk, exchange),
        **({"cash_budget": beside_fixed_cash(lead, walk, parts[lead], settings)} if settings.max_cvar else {}),
    }


def _results(
    rows: dict[Strategy, pd.DataFrame],
    daily: dict[Strategy, pd.DataFrame],
    wanted: list[Strategy],
    settings: BacktestSettings,
) -> pd.DataFrame:
    """As in the comparison, each model also has an equal_weight row. One that no refit solved has no figures."""
    rows = {key: _with_return_gap(row, daily[key], daily[EQUAL_WEIGHT]) for key, row in rows.items()}
    failed = pd.DataFrame({"status": ["failed"]})
    listed = {}
    for model in settings.model_names:
        listed[Strategy(model, registry.EQUAL_WEIGHT)] = rows[EQUAL_WEIGHT]
        listed |= {strategy: rows.get(strategy, failed) for strategy in wanted if strategy.model == model}
    table = _stack(listed | rows)
    table.insert(3, "against_equal_weight", table["realised_cvar"] / rows[EQUAL_WEIGHT]["realised_cvar"][0] - 1)
    return table


def _with_return_gap(row: pd.DataFrame, daily: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """The annual return less equal weights', with a 95% interval from the daily differences in log growth."""
    own, theirs = (np.log1p(table["net_return"].to_numpy()) * DAYS_A_YEAR for table in (daily, reference))
    gap, reach = statistics.mean_with_reach(own - theirs)
    figures = np.exp(theirs.mean()) * np.expm1([[gap, gap - reach, gap + reach]])
    place = list(row.columns).index("annual_return") + 1
    gaps = pd.DataFrame(figures, columns=["return_gap", "return_gap_lower", "return_gap_upper"])
    return pd.concat([row.iloc[:, :place], gaps, row.iloc[:, place:]], axis=1)


def _against(daily: pd.DataFrame, benchmark: Floats) -> dict[str, float]:
    """On the days that the benchmark has a return."""
    active = (daily["net_return"] - benchmark).dropna()
    error = active.std() * np.sqrt(DAYS_A_YEAR)
    return {"tracking_error": error, "information_ratio": active.mean() * DAYS_A_YEAR / error if error else np.nan}


def _beside_peers(strategy: Strategy, walk: Walk, daily: pd.DataFrame, settings: BacktestSettings) -> pd.DataFrame:
    """Historical simulation takes each decision's weights through its window, and holds until the next."""
    legs = [step.legs[strategy] for step in walk.steps]
    historical = [
        (np.nan, np.nan) if leg.past_returns is None else sample_tail(settings.confidence, leg.past_returns)
        for leg in legs
    ]
    by_day = np.repeat(historical, [len(leg.forecasts) for leg in legs], axis=0)
    earlier = walk.steps[0].legs[EQUAL_WEIGHT if legs[0].past_returns is None else strategy].past_returns
    return peers.forecast_scores(daily, by_day, np.asarray(earlier), settings.confidence)


def _events(walk: Walk, exchange: Exchange) -> pd.DataFrame:
    of_refits = [leg.event for step in walk.steps for leg in step.legs.values() if leg.event]
    held = np.array(
        [np.any([step.legs[key].holding.opening.values > 0 for key in walk.solved], axis=0) for step in walk.steps]
    )
    events = [*walk.skipped, *of_refits, *exchange.events(walk.decisions, held)]
    return _by_date(pd.DataFrame(events, columns=list(Event._fields)))


def _by_date(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("date", kind="stable", ignore_index=True)[["date", *table.columns.drop("date")]]


def _stack(tables: dict[Strategy, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["model", "portfolio"]).reset_index(["model", "portfolio"]).reset_index(drop=True)


def _differences(losses: dict[Strategy, Floats], settings: BacktestSettings) -> pd.DataFrame:
    table = statistics.cvar_differences(np.column_stack(list(losses.values())), settings.confidence, settings.seed)
    names = pd.DataFrame(list(losses), columns=["model", "portfolio"])
    sides = [names.iloc[table.pop(side)].add_suffix(f"_{side}").reset_index(drop=True) for side in "ab"]
    return pd.concat([*sides, table], axis=1)


def _confidence_set(walk: Walk, losses: Floats, settings: BacktestSettings) -> pd.DataFrame:
    """Every model forecasts the same portfolio, equal weights, on the days that all of them have a forecast."""
    forecasts = {
        model: np.vstack([step.own_forecasts[model] for step in walk.steps]).T for model in settings.model_names
    }
    forecasts = {
        model: both
        for model, both in forecasts.items()
        if np.mean(both[1] > 0) >= 0.5 * max(np.mean(other[1] > 0) for other in forecasts.values())
    }
    days = np.all([both[1] > 0 for both in forecasts.values()], axis=0)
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
