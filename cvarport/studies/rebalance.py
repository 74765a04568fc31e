"""The current holdings, and the orders that turn them into one model's portfolio."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvarport.allocation.check import breaches
from cvarport.allocation.mandate import Mandate
from cvarport.allocation.trades import Brokerage, cash_after, whole_shares
from cvarport.arrays import Floats
from cvarport.errors import DataError
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.tickers import name_some
from cvarport.risk.model import RiskModel


@dataclass(frozen=True, eq=False)
class Position:
    """`shares` and `prices` cover the eligible stocks. `untouched` lists the other holdings, which are not traded."""

    shares: pd.Series
    prices: pd.Series
    price_dates: pd.Series
    cash: float
    untouched: pd.DataFrame

    @property
    def value(self) -> float:
        return float(self.shares @ self.prices + self.cash)

    @property
    def weights(self) -> pd.Series:
        return self.shares * self.prices / self.value


def value_holdings(holdings: pd.Series, cash: float, prices: Prices, returns: Returns) -> Position:
    if (bad := holdings.index[(holdings < 0) | (holdings % 1 != 0)]).size:
        raise DataError(f"Holdings must be whole shares and not negative, and those of {name_some(bad)} are not.")
    reasons = {row.ticker: row.finding for row in returns.findings if row.action == "excluded"}
    rows = []
    for ticker, shares in holdings[holdings > 0].drop(returns.tickers, errors="ignore").items():
        quotes = prices.close.get(ticker, pd.Series(dtype=float, index=returns.dates)).loc[: returns.dates[-1]]
        quotes = quotes[quotes > 0]
        row = {
            "ticker": ticker,
            "shares_now": shares,
            "shares_target": shares,
            "shares_traded": 0,
            "cost": 0.0,
            "value_traded": 0.0,
        }
        last = {"price": quotes.iloc[-1], "price_date": quotes.index[-1]} if len(quotes) else {}
        rows.append(
            row | last | {"note": "kept: " + reasons.get(ticker, "no price, as it is not in this study's universe")}
        )
    position = Position(
        holdings.reindex(returns.tickers, fill_value=0.0),
        returns.price.ffill().iloc[-1],
        returns.price.notna()[::-1].idxmax(),
        cash,
        pd.DataFrame(rows),
    )
    if position.value == 0:
        held = (
            f"none of the holdings ({name_some(holdings.index)}) is an eligible stock"
            if rows
            else "there are no holdings"
        )
        raise DataError(f"There is nothing to invest: {held}, and --cash is 0.")
    return position


def trade_tables(
    position: Position, goal: Floats, risk: RiskModel, common: RiskModel, mandate: Mandate, brokerage: Brokerage
) -> dict[str, pd.DataFrame]:
    """The orders, the portfolio before and after them, and any limit that rounding has broken."""
    now, prices = position.shares.to_numpy(), position.prices.to_numpy()
    target = whole_shares(goal, now, prices, position.cash, brokerage)
    left, traded = cash_after(now, target, prices, position.cash, brokerage), (target - now) * prices
    value_after = target @ prices + left
    stages = {
        "now": (position.weights.to_numpy(), position.value, position.cash),
        "target": (goal, position.value, 0.0),
        "after": (target * prices / value_after, value_after, left),
    }
    stocks, summary = pd.DataFrame({"ticker": risk.tickers}), []
    for stage, (weights, value, cash) in stages.items():
        stocks[f"weight_{stage}"] = weights
        stocks[f"risk_share_{stage}"] = shares = risk.risk_shares(weights) + 0.0 if weights.any() else weights
        cvar, own = (model.cvar(weights) if weights.any() else 0.0 for model in (common, risk))
        summary.append((stage, cvar, own, shares.max(), np.count_nonzero(weights), value, cash))

    after = stocks["weight_after"].to_numpy()
    broken = breaches(after, stocks["risk_share_after"].to_numpy(), mandate, invested=1 - left / value_after)
    excess = [(f"breaks {row.limit}", row.subject, row.value, row.bound, abs(row.value - row.bound)) for row in broken]
    orders = pd.DataFrame(
        {
            "ticker": risk.tickers,
            "shares_now": now,
            "shares_target": target,
            "shares_traded": target - now,
            "price": prices,
            "cost": brokerage.on(traded),
            "value_traded": traded,
            "price_date": position.price_dates.to_numpy(),
            "note": np.select([traded > 0, traded < 0], ["buy", "sell"], "hold"),
        }
    )[(now > 0) | (target > 0)].sort_values("value_traded", kind="stable")
    orders = pd.concat([orders, position.untouched], ignore_index=True)
    return {
        "trades": orders.astype(dict.fromkeys(("shares_now", "shares_target", "shares_traded"), int)),
        "trade_summary": pd.DataFrame(
            summary, columns=["stage", "cvar", "model_cvar", "max_risk_share", "holdings", "value", "cash"]
        ),
        "trade_weights": stocks,
        "trade_limits": pd.DataFrame(excess, columns=["limit", "subject", "level", "bound", "excess"]),
    }
