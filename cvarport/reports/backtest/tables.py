"""The backtest's tables."""

import numpy as np
import pandas as pd

from cvarport.allocation import registry
from cvarport.market.index_dividends import Basis
from cvarport.market.labels import in_order
from cvarport.reports.tables import stacked
from cvarport.studies.backtest.exchange import TradingEvent
from cvarport.studies.backtest.performance import Performance, StrategyResult
from cvarport.studies.backtest.strategies import BENCHMARK, EQUAL_WEIGHT, Strategy
from cvarport.studies.backtest.study import Backtest
from cvarport.studies.settings import STRATEGY


def make_tables(study: Backtest) -> dict[str, pd.DataFrame]:
    """The tables of ``backtest``, by the names of their CSV files."""
    scores = study.scores
    results = scores.results
    has_cash = bool(study.settings.max_cvar)
    daily = {key: _daily(one, results.get(key), has_cash) for key, one in scores.performances.items()}
    years = {key: _years(one, results.get(key)) for key, one in scores.performances.items()}
    targets, holdings, shares = {}, {}, {}
    for strategy, result in results.items():
        targets[strategy] = np.array([in_order(leg.target, scores.tickers) for leg in result.legs])
        opening = np.array([leg.period.opening.weights for leg in result.legs])
        holdings[strategy] = np.where(opening != 0, opening, np.nan)
        ever_held = np.flatnonzero(opening.any(axis=0))
        shares[strategy] = pd.DataFrame({"ticker": scores.tickers, "risk_share": result.risk_shares}).take(ever_held)
    tables = {
        "backtest": _results(study),
        "backtest_years": _stack(years),
        "backtest_risk_shares": _stack(shares),
        "backtest_weights": _weights(study, targets),
        "backtest_holdings": _weights(study, holdings),
        "backtest_daily": _by_date(_stack(daily)),
        "cvar_differences": _differences(study),
        "model_confidence_set": scores.confidence_set,
        "forecast_scores": _stack(scores.forecast_scores),
        "backtest_events": _by_date(pd.DataFrame(scores.events, columns=list(TradingEvent._fields))),
    }
    if scores.fixed_cash:
        tables["cash_budget"] = _cash_budget(results[scores.lead], scores.fixed_cash)
    return tables


def _stack(tables: dict[Strategy, pd.DataFrame]) -> pd.DataFrame:
    return stacked((strategy._asdict(), table) for strategy, table in tables.items())


def _by_date(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("date", kind="stable", ignore_index=True)[["date", *table.columns.drop("date")]]


def _results(study: Backtest) -> pd.DataFrame:
    """A row for each strategy.

    As in the comparison, each model also has an equal_weight row. One that no refit solved has no figures.
    """
    rows = {strategy: _result(study, strategy) for strategy in study.scores.performances}
    listed: dict[Strategy, dict[str, object]] = {}
    for model in study.settings.model_names:
        listed[Strategy(model, registry.EQUAL_WEIGHT)] = rows[EQUAL_WEIGHT]
        listed |= {key: rows.get(key, {"status": "failed"}) for key in study.scores.wanted if key.model == model}
    listed |= {key: {"status": "failed"} for key in study.scores.wanted if key.portfolio == STRATEGY}
    return pd.DataFrame([strategy._asdict() | row for strategy, row in (listed | rows).items()])


def _result(study: Backtest, strategy: Strategy) -> dict[str, object]:
    scores = study.scores
    performance, equal = scores.performances[strategy], scores.performances[EQUAL_WEIGHT]
    is_comparable = strategy != BENCHMARK or scores.basis == "same"
    if is_comparable:
        gap, lower, upper = performance.return_gap(equal)
    else:
        gap, lower, upper = np.full(3, np.nan)
    row: dict[str, object] = {
        "realised_cvar": performance.realised_cvar,
        "against_equal_weight": performance.realised_cvar / equal.realised_cvar - 1,
        "annual_return": performance.annual_return,
        "return_gap": gap,
        "return_gap_lower": lower,
        "return_gap_upper": upper,
        "annual_volatility": performance.annual_volatility,
        "sharpe": performance.sharpe,
        "max_drawdown": performance.drawdown.max(),
    }
    if scores.basis == "prices_only":
        row["price_return"] = performance.without_dividends.annual_return
    if scores.basis and strategy != BENCHMARK:
        row |= _against_benchmark(performance, scores.performances[BENCHMARK], scores.basis)
    result = scores.results.get(strategy)
    if result is not None:
        row |= _trading_and_forecast(study, strategy, result)
    return row


def _trading_and_forecast(study: Backtest, strategy: Strategy, result: StrategyResult) -> dict[str, object]:
    """The figures that only a strategy that was traded has."""
    scores = study.scores
    row: dict[str, object] = {
        "turnover": result.turnover,
        "forced_turnover": result.forced_turnover,
        "annual_cost": result.annual_cost,
        "max_realised_risk_share": result.risk_shares.max(),
        **result.forecast_tests,
        "failed_refits": result.failed_refits,
        "status": result.status,
    }
    if study.settings.max_cvar:
        row["cash"] = round(1 - result.invested.mean(), 12)
    if study.settings.hedge:
        row["hedged"] = result.hedged.mean()
    if scores.basis:
        row["tracking_error"], row["information_ratio"] = scores.relative[strategy]
    return row


def _against_benchmark(performance: Performance, theirs: Performance, basis: Basis) -> dict[str, object]:
    if basis == "same":
        gap, lower, upper = performance.return_gap(theirs)
    elif basis == "prices_only":
        gap, lower, upper = performance.without_dividends.return_gap(theirs.without_dividends)
    else:
        gap, lower, upper = np.full(3, np.nan)
    return {
        "against_benchmark": performance.realised_cvar / theirs.realised_cvar - 1,
        "benchmark_gap": gap,
        "benchmark_gap_lower": lower,
        "benchmark_gap_upper": upper,
    }


def _daily(performance: Performance, result: StrategyResult | None, has_cash: bool) -> pd.DataFrame:
    if result:
        var, cvar = result.var, result.cvar
    else:
        var, cvar = np.full((2, performance.gross.size), np.nan)
    table = pd.DataFrame(
        {
            "date": performance.days,
            "gross_return": performance.gross,
            "net_return": performance.net,
            "wealth": performance.wealth,
            "drawdown": performance.drawdown,
            "var": var,
            "cvar": cvar,
            "breach": -performance.gross > var,
        }
    )
    if result and has_cash:
        return table.assign(cash=np.round(1 - result.invested, 12) + 0.0)  # adding zero turns -0.0 into 0.0
    return table


def _years(performance: Performance, result: StrategyResult | None) -> pd.DataFrame:
    var = result.var if result else np.full(performance.gross.size, np.nan)
    rows = []
    for year, cvar in performance.yearly_cvars.items():
        days = performance.days.year == year
        breaches = (-performance.gross > var)[days & ~np.isnan(var)]
        rate = breaches.mean() if breaches.size else np.nan
        rows.append((year, int(days.sum()), cvar, np.prod(1 + performance.net[days]) - 1, rate))
    return pd.DataFrame(rows, columns=["year", "days", "realised_cvar", "net_return", "breach_rate"])


def _weights(study: Backtest, by_strategy: dict[Strategy, np.ndarray]) -> pd.DataFrame:
    """A long table from arrays of (decisions, stocks), in which a stock that is NaN gets no row."""
    dates, tickers = pd.DatetimeIndex(study.decisions), np.array(study.scores.tickers, dtype=object)
    tables = {}
    for strategy, weights in by_strategy.items():
        rows, stocks = np.nonzero(~np.isnan(weights))
        tables[strategy] = pd.DataFrame(
            {"date": dates[rows], "ticker": tickers[stocks], "weight": weights[rows, stocks]}
        )
    return _by_date(_stack(tables))


def _differences(study: Backtest) -> pd.DataFrame:
    table = study.scores.differences
    names = pd.DataFrame(list(study.scores.performances), columns=["model", "portfolio"])
    sides = [names.iloc[table[side]].add_suffix(f"_{side}").reset_index(drop=True) for side in "ab"]
    return pd.concat([*sides, table.drop(columns=["a", "b"])], axis=1)


def _cash_budget(reviewed: StrategyResult, fixed: Performance) -> pd.DataFrame:
    """The strategy whose cash is reviewed, beside the same stocks with the average cash held fixed."""
    rows = [
        {
            "cash_rule": name,
            "invested": reviewed.invested.mean(),
            "worst_year_cvar": pd.Series(performance.yearly_cvars).max(),
            "realised_cvar": performance.realised_cvar,
            "annual_return": performance.annual_return,
            "max_drawdown": performance.drawdown.max(),
        }
        for name, performance in {"reviewed": reviewed.performance, "fixed": fixed}.items()
    ]
    return pd.DataFrame(rows)
