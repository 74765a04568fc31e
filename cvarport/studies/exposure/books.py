"""Tables of what each book holds and risks: in all, by stock and by group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvarport.market.returns import DAYS_A_YEAR
from cvarport.numerics.arrays import Floats
from cvarport.studies.exposure.coverage import Coverage
from cvarport.studies.settings import ExposureSettings

# The share of a stock's daily turnover that an order can be without moving its price much.
PARTICIPATION = 0.2
ADV_DAYS = 60
# Amounts are for this much when nothing says how large the fund is.
NOTIONAL_VALUE = 1e6


@dataclass(frozen=True, eq=False)
class Exposure:
    """`weights` are fractions of the whole `value`, over a coverage's names; the rest is cash.

    `labels` are its columns in a table. `shares` and `prices` are by ticker, where it is a real book.
    """

    labels: dict[str, str]
    weights: Floats
    value: float = np.nan
    shares: "pd.Series[float] | None" = None
    prices: "pd.Series[float] | None" = None

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([pd.DataFrame(self.labels, table.index), table], axis=1)


def exposure_of(labels: dict[str, str], holdings: pd.DataFrame, cash: float, coverage: Coverage) -> Exposure:
    """From a table of shares, prices and values."""
    value = holdings["value"].sum() + cash
    return Exposure(labels, coverage.weights(holdings["value"] / value), value, holdings["shares"], holdings["price"])


def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def against_benchmark(weights: Floats, coverage: Coverage) -> dict[str, float]:
    """The tracking error is annual, from tomorrow's variance of the active return."""
    if coverage.benchmark is None:
        return {}
    covariance = coverage.one_day.covariance
    benchmark = coverage.benchmark
    active = weights - benchmark
    return {
        "beta": float(weights @ covariance @ benchmark / (benchmark @ covariance @ benchmark)),
        "tracking_error": float(np.sqrt(max(float(active @ covariance @ active), 0.0) * DAYS_A_YEAR)),
        "active_cvar": coverage.yardstick.cvar(active),
    }


def risk_table(book: Exposure, coverage: Coverage, settings: ExposureSettings) -> pd.DataFrame:
    var = coverage.yardstick.value_at_risk(book.weights)
    cvar = coverage.yardstick.cvar(book.weights)
    row = {
        "value": book.value,
        "cash": book.value * round(1 - book.weights.sum(), 14),
        "var": var,
        "cvar": cvar,
        "var_dollars": var * book.value,
        "cvar_dollars": cvar * book.value,
        "stand_in_share": book.weights @ coverage.is_stand_in,
        **against_benchmark(book.weights, coverage),
        "date": coverage.date,
        "horizon": settings.horizon,
        "confidence": settings.confidence,
    }
    return book.labelled(pd.DataFrame([row]))


def positions_table(book: Exposure, coverage: Coverage) -> pd.DataFrame:
    """Every stock, held or not. An index has a row too, for its own part of the active CVaR."""
    risk = coverage.yardstick
    table = pd.DataFrame(index=pd.Index(coverage.names, name="ticker"))
    table["shares"] = np.nan if book.shares is None else book.shares.reindex(coverage.stocks, fill_value=0.0)
    last_prices = coverage.history.price.ffill().iloc[-1]
    table["price"] = (
        last_prices
        if book.prices is None
        else book.prices.combine_first(last_prices.drop(book.prices.index, errors="ignore"))
    )
    table["value"] = book.weights * book.value
    table["weight"] = book.weights
    table["risk_share"] = risk.risk_shares(book.weights)
    table["cvar_dollars"] = risk.contributions(book.weights) * book.value + 0.0
    table["marginal_cvar"] = risk.cvar_and_gradient(book.weights)[1]
    table["volatility"] = coverage.one_day.volatility
    tradable = PARTICIPATION * coverage.history.recent_traded_value(ADV_DAYS)
    table["days_to_trade"] = table["value"] / tradable.where(tradable > 0)
    table["stand_in"] = pd.Series(coverage.stand_ins, dtype=str).reindex(table.index, fill_value="")
    listed = table.index.isin(coverage.stocks)
    if coverage.benchmark is not None:
        if not coverage.benchmark[~listed].any():
            table["benchmark_weight"] = coverage.benchmark
            table["active_weight"] = book.weights - coverage.benchmark
        table["active_contribution"] = risk.contributions(book.weights - coverage.benchmark) + 0.0
        listed |= coverage.benchmark != 0
    return book.labelled(table[listed].reset_index())


def groups_table(book: Exposure, shares: Floats, coverage: Coverage) -> pd.DataFrame:
    stocks = len(coverage.stocks)
    figures = {"weight": book.weights, "risk_share": shares}
    if np.isfinite(book.value):
        figures |= {
            "value": book.weights * book.value,
            "cvar_dollars": shares * coverage.yardstick.cvar(book.weights) * book.value,
        }
    if coverage.benchmark is not None and not coverage.benchmark[stocks:].any():
        figures |= {"benchmark_weight": coverage.benchmark, "active_weight": book.weights - coverage.benchmark}
    table = pd.DataFrame(figures, coverage.names).iloc[:stocks].groupby(pd.Series(coverage.groups, dtype=str)).sum()
    return book.labelled(table.sort_values("risk_share", ascending=False, kind="stable").reset_index(names="group"))


def covariance_table(coverage: Coverage) -> pd.DataFrame:
    """The stocks' on the yardstick, over the horizon. A later study's ``--since`` starts from it."""
    stocks = coverage.stocks
    return pd.DataFrame(
        coverage.yardstick.covariance[: len(stocks), : len(stocks)], pd.Index(stocks, name="ticker"), stocks
    )
