"""The backtest's results as tables."""

import numpy as np
import pandas as pd

from cvarport.arrays import Floats
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.risk.model import sample_cvar, tail_probabilities
from cvarport.studies.backtest import statistics
from cvarport.studies.backtest.ledger import Ledger
from cvarport.studies.backtest.refit import EQUAL_WEIGHT, Strategy, strategies
from cvarport.studies.backtest.walk import Walk
from cvarport.studies.settings import BacktestSettings

_EVENT_COLUMNS = ["date", "event", "ticker", "model", "portfolio", "detail"]


def score(walk: Walk, ledger: Ledger, settings: BacktestSettings) -> dict[str, pd.DataFrame]:
    """A strategy that no refit solved has a row with the status ``failed``, and no figures."""
    parts = {
        strategy: _score_one(strategy, walk, ledger, settings)
        for strategy in strategies(settings)
        if strategy in walk.solved
    }
    losses = {strategy: -tables["backtest_daily"]["gross_return"].to_numpy() for strategy, tables in parts.items()}
    tables = {
        name: _stack({strategy: found[name] for strategy, found in parts.items()}) for name in parts[EQUAL_WEIGHT]
    }

    # As in the comparison, each model also has an equal_weight row.
    rows = {strategy: found["backtest"] for strategy, found in parts.items()}
    failed = pd.DataFrame({"status": ["failed"]})
    order = [(model, name) for model in settings.models for name in ("equal_weight", "min_cvar", "min_concentration")]
    listed = {key: rows[EQUAL_WEIGHT] if key[1] == "equal_weight" else rows.get(key, failed) for key in order}
    tables["backtest"] = _stack(listed | rows)
    tables["backtest"].insert(
        3, "against_equal_weight", tables["backtest"]["realised_cvar"] / rows[EQUAL_WEIGHT]["realised_cvar"][0] - 1
    )
    for name in ("backtest_weights", "backtest_holdings", "backtest_daily"):
        ordered = tables[name].sort_values("date", kind="stable", ignore_index=True)
        tables[name] = ordered[["date", *ordered.columns.drop("date")]]

    held = tables["backtest_holdings"].groupby(["date", "ticker"]).size().unstack()
    events = walk.events + ledger.events(
        held.reindex(index=ledger.decisions, columns=ledger.tickers).notna().to_numpy()
    )
    return tables | {
        "cvar_differences": _differences(losses, settings),
        "model_confidence_set": _confidence_set(walk, losses[EQUAL_WEIGHT], settings),
        "backtest_events": pd.DataFrame(events, columns=_EVENT_COLUMNS).sort_values(
            "date", kind="stable", ignore_index=True
        ),
    }


def _stack(tables: dict[Strategy, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["model", "portfolio"]).reset_index(["model", "portfolio"]).reset_index(drop=True)


def _long(weights: pd.DataFrame) -> pd.DataFrame:
    return weights.rename_axis(index="date", columns="ticker").stack().dropna().rename("weight").reset_index()


def _score_one(strategy: Strategy, walk: Walk, ledger: Ledger, settings: BacktestSettings) -> dict[str, pd.DataFrame]:
    targets = pd.DataFrame({date: found[strategy] for date, found in walk.targets.items()}, index=ledger.tickers).T
    account, confidence = ledger.follow(targets.fillna(0.0).to_numpy()), settings.confidence
    losses, wealth = -account.gross, np.cumprod(1 + account.net)
    var, cvar = np.vstack(walk.forecasts[strategy]).T
    daily = pd.DataFrame(
        {
            "date": ledger.dates,
            "gross_return": -losses,
            "net_return": account.net,
            "wealth": wealth,
            "drawdown": 1 - wealth / np.maximum(np.maximum.accumulate(wealth), 1),
            "var": var,
            "cvar": cvar,
            "breach": losses > var,
        }
    )
    contributions = -tail_probabilities(losses, confidence) @ account.gains
    shares = pd.DataFrame({"ticker": ledger.tickers, "risk_share": contributions / contributions.sum()})
    years = len(losses) / DAYS_A_YEAR
    events = [event["event"] for event in walk.events if (event["model"], event["portfolio"]) == strategy]
    row = {
        "realised_cvar": contributions.sum(),
        "annual_return": wealth[-1] ** (1 / years) - 1,
        "max_drawdown": daily["drawdown"].max(),
        "turnover": account.turnover / years,
        "max_realised_risk_share": shares["risk_share"].max(),
        **statistics.forecast_tests(losses, var, cvar, confidence, settings.seed),
        "failed_refits": events.count("refit_failed"),
        "status": "some_refits_failed" if "refit_failed" in events else "nearest_feasible" if events else "ok",
    }
    held = pd.DataFrame(account.held, targets.index, ledger.tickers)
    return {
        "backtest": pd.DataFrame([row]),
        "backtest_years": _by_year(daily, confidence),
        "backtest_risk_shares": shares[account.held.any(axis=0)],
        "backtest_weights": _long(targets),
        "backtest_holdings": _long(held.where(held > 0)),
        "backtest_daily": daily,
    }


def _by_year(daily: pd.DataFrame, confidence: float) -> pd.DataFrame:
    rows = [
        {
            "year": year,
            "days": len(days),
            "realised_cvar": sample_cvar(-days["gross_return"].to_numpy(), confidence),
            "net_return": (1 + days["net_return"]).prod() - 1,
            "breach_rate": days["breach"][days["var"].notna()].mean(),
        }
        for year, days in daily.groupby(daily["date"].dt.year)
    ]
    return pd.DataFrame(rows)


def _differences(losses: dict[Strategy, Floats], settings: BacktestSettings) -> pd.DataFrame:
    table = statistics.cvar_differences(np.column_stack(list(losses.values())), settings.confidence, settings.seed)
    names = pd.DataFrame(list(losses), columns=["model", "portfolio"])
    sides = [names.iloc[table.pop(side)].add_suffix(f"_{side}").reset_index(drop=True) for side in "ab"]
    return pd.concat([*sides, table], axis=1)


def _confidence_set(walk: Walk, losses: Floats, settings: BacktestSettings) -> pd.DataFrame:
    """Every model forecasts the same portfolio, equal weights, on the days that all of them have a forecast."""
    forecasts = {model: np.vstack(parts).T for model, parts in walk.own_forecasts.items()}
    forecasts = {
        model: both
        for model, both in forecasts.items()
        if np.mean(both[1] > 0) >= 0.5 * max(np.mean(other[1] > 0) for other in forecasts.values())
    }
    days = np.all([both[1] > 0 for both in forecasts.values()], axis=0)
    scores, rows = pd.DataFrame(), []
    for model, (var, cvar) in forecasts.items():
        scores[model] = statistics.fissler_ziegel(losses[days], var[days], cvar[days], settings.confidence)
        tests = statistics.forecast_tests(losses[days], var[days], cvar[days], settings.confidence, settings.seed)
        rows.append({"model": model, "fz_loss": scores[model].mean(), **tests})
    table = pd.DataFrame(rows)
    table.insert(2, "p_value", statistics.confidence_set_p_values(scores, settings.seed).to_numpy())
    table.insert(3, "in_set", table["p_value"] > statistics.LEVEL)
    return table
