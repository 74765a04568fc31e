"""How one strategy did: by the day, by the year and in all."""

import numpy as np
import pandas as pd

from cvarport.market.labels import in_order
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.numerics.arrays import Floats
from cvarport.risk.sample import sample_cvar, tail_probabilities
from cvarport.studies.backtest import statistics
from cvarport.studies.backtest.strategies import Strategy
from cvarport.studies.backtest.walk import Walk
from cvarport.studies.settings import BacktestSettings

FEWEST_DAYS_FOR_CVAR = 100
FEWEST_TAIL_DAYS = 2


def score_strategy(
    strategy: Strategy, walk: Walk, tickers: list[str], settings: BacktestSettings
) -> dict[str, pd.DataFrame]:
    legs = [step.legs[strategy] for step in walk.steps]
    gains = np.vstack([leg.holding.gains for leg in legs])
    invested = np.concatenate([leg.holding.invested for leg in legs])
    traded = np.concatenate([leg.holding.traded for leg in legs])
    days = pd.DatetimeIndex(np.concatenate([step.days for step in walk.steps]))
    var, cvar = np.vstack([leg.forecasts for leg in legs]).T
    tables = score_returns(days, gains.sum(axis=1) + _interest(invested, settings), traded, settings, var, cvar)
    losses = -tables["backtest_daily"]["gross_return"].to_numpy()
    contributions = -tail_probabilities(losses, settings.confidence) @ gains
    shares = pd.DataFrame({"ticker": tickers, "risk_share": contributions / contributions.sum()})
    years = len(losses) / DAYS_A_YEAR
    events = [leg.event.event for leg in legs if leg.event]
    row = {
        "turnover": traded.sum() / 2 / years,
        "forced_turnover": sum(leg.holding.forced for leg in legs) / years,
        "max_realised_risk_share": shares["risk_share"].max(),
        **statistics.forecast_tests(losses, var, cvar, settings.confidence, settings.seed),
        "failed_refits": events.count("refit_failed"),
        "status": "some_refits_failed" if "refit_failed" in events else "nearest_feasible" if events else "ok",
    }
    if settings.max_cvar:
        row["cash"] = round(1 - invested.mean(), 12)
        tables["backtest_daily"]["cash"] = np.round(1 - invested, 12) + 0.0
    targets = pd.DataFrame([in_order(leg.target, tickers) for leg in legs], walk.decisions, tickers)
    opening = pd.DataFrame([leg.holding.opening.weights for leg in legs], walk.decisions, tickers)
    return tables | {
        "backtest": tables["backtest"].assign(**row),
        "backtest_risk_shares": shares[opening.any().to_numpy()],
        "backtest_weights": _long(targets),
        "backtest_holdings": _long(opening.where(opening > 0)),
    }


def score_returns(
    days: pd.DatetimeIndex,
    gross: Floats,
    traded: Floats | float,
    settings: BacktestSettings,
    var: Floats | float = np.nan,
    cvar: Floats | float = np.nan,
) -> dict[str, pd.DataFrame]:
    """The cost of each trade is charged on the day after it."""
    net = (1 - settings.cost_bps / 10_000 * traded) * (1 + gross) - 1
    wealth = np.cumprod(1 + net)
    drawdown = 1 - wealth / np.maximum(np.maximum.accumulate(wealth), 1)
    figures = {"gross_return": gross, "net_return": net, "wealth": wealth, "drawdown": drawdown}
    daily = pd.DataFrame({"date": days, **figures, "var": var, "cvar": cvar, "breach": -gross > var})
    row = {
        "realised_cvar": float(sample_cvar(-gross, settings.confidence)),
        "annual_return": wealth[-1] ** (DAYS_A_YEAR / len(days)) - 1,
        "annual_volatility": net.std(ddof=1) * np.sqrt(DAYS_A_YEAR),
        "sharpe": net.mean() / net.std(ddof=1) * np.sqrt(DAYS_A_YEAR),
        "max_drawdown": drawdown.max(),
    }
    return {
        "backtest": pd.DataFrame([row]),
        "backtest_years": _by_year(daily, settings.confidence),
        "backtest_daily": daily,
    }


def beside_fixed_cash(
    lead: Strategy, walk: Walk, tables: dict[str, pd.DataFrame], settings: BacktestSettings
) -> pd.DataFrame:
    """The same stocks with the average cash always held. That pays for the refits' trades, and for no reviews."""
    holdings = [step.legs[lead].holding for step in walk.steps]
    invested = np.concatenate([holding.invested for holding in holdings])
    stocks = np.concatenate([holding.gains.sum(axis=1) for holding in holdings]) / np.where(invested > 0, invested, 1.0)
    traded = np.concatenate([np.pad(holding.traded[:1], (0, holding.traded.size - 1)) for holding in holdings])
    share = float(invested.mean())
    days = pd.DatetimeIndex(tables["backtest_daily"]["date"])
    fixed = score_returns(days, share * stocks + _interest(share, settings), traded, settings)
    rows = [
        {
            "cash_rule": name,
            "invested": share,
            "worst_year_cvar": found["backtest_years"]["realised_cvar"].max(),
            **found["backtest"].iloc[0][["realised_cvar", "annual_return", "max_drawdown"]],
        }
        for name, found in {"reviewed": tables, "fixed": fixed}.items()
    ]
    return pd.DataFrame(rows)


def _interest(invested: Floats | float, settings: BacktestSettings) -> Floats | float:
    return (1 - invested) * float((1 + settings.cash_rate) ** (1 / DAYS_A_YEAR) - 1)


def _by_year(daily: pd.DataFrame, confidence: float) -> pd.DataFrame:
    fewest = max(FEWEST_DAYS_FOR_CVAR, round(FEWEST_TAIL_DAYS / (1 - confidence)))
    rows = [
        {
            "year": year,
            "days": len(days),
            "realised_cvar": float(sample_cvar(-days["gross_return"].to_numpy(), confidence))
            if len(days) >= fewest
            else np.nan,
            "net_return": np.prod(1 + days["net_return"].to_numpy()) - 1,
            "breach_rate": days["breach"][days["var"].notna()].mean(),
        }
        for year, days in daily.groupby(daily["date"].dt.year)
    ]
    return pd.DataFrame(rows)


def _long(weights: pd.DataFrame) -> pd.DataFrame:
    return (
        weights.rename_axis(index="date", columns="ticker").stack().dropna().reset_index().rename(columns={0: "weight"})
    )
