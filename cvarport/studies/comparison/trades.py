"""The orders that turn the holdings into one model's portfolio, as tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cvarport.allocation.measure import measure
from cvarport.allocation.registry import MIN_CVAR
from cvarport.books.book import Book
from cvarport.books.orders import Brokerage, cash_after, whole_shares
from cvarport.books.valuation import Holdings
from cvarport.errors import NumericalError
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import RiskModel
from cvarport.studies.model_run import ModelRun
from cvarport.studies.settings import CompareSettings


def trade_tables(
    holdings: Holdings, model: str, run: ModelRun, yardstick: RiskModel, mandate: Mandate, settings: CompareSettings
) -> dict[str, pd.DataFrame]:
    """The orders, the portfolio before and after them, and any limit that rounding has broken."""
    if run.error or not run.risk:
        raise type(run.error or NumericalError())(f"There is no {model} portfolio to trade to: {run.error}")
    brokerage = Brokerage(settings.cost_bps / 10_000, settings.min_brokerage)
    goal = run.portfolios[MIN_CVAR].weights.to_numpy()
    now = holdings.shares.to_numpy()
    prices = holdings.prices.to_numpy()
    shares = whole_shares(goal, now, prices, holdings.cash, brokerage)
    before = holdings.book
    after = Book(before.tickers, shares * prices, cash_after(now, shares, prices, holdings.cash, brokerage))
    books = {"now": before, "target": Book(before.tickers, goal * before.value), "after": after}

    stocks: dict[str, Floats] = {}
    summary = []
    for stage, book in books.items():
        risk_shares = run.risk.risk_shares(book.weights)
        stocks |= {f"weight_{stage}": book.weights, f"risk_share_{stage}": risk_shares}
        summary.append(
            {
                "stage": stage,
                "cvar": yardstick.cvar(book.weights),
                "model_cvar": run.risk.cvar(book.weights),
                "max_risk_share": risk_shares.max(),
                "holdings": np.count_nonzero(book.values),
                "value": book.value,
                "cash": book.cash,
            }
        )
    # The change left over from whole shares is no breach.
    broken = measure(run.risk, after.weights, replace(mandate, budget=after.weights.sum())).breaches
    excess = [(f"breaks {row.limit}", row.subject, row.value, row.bound, abs(row.value - row.bound)) for row in broken]
    return {
        "trades": _orders(holdings, shares, brokerage),
        "trade_summary": pd.DataFrame(summary),
        "trade_weights": pd.DataFrame({"ticker": before.tickers, **stocks}),
        "trade_limits": pd.DataFrame(excess, columns=["limit", "subject", "level", "bound", "excess"]),
    }


def _orders(holdings: Holdings, shares: Floats, brokerage: Brokerage) -> pd.DataFrame:
    now = holdings.shares.to_numpy()
    traded = (shares - now) * holdings.prices.to_numpy()
    orders = pd.DataFrame(
        {
            "ticker": holdings.shares.index,
            "shares_now": now,
            "shares_target": shares,
            "shares_traded": shares - now,
            "price": holdings.prices.to_numpy(),
            "cost": brokerage.on(traded),
            "value_traded": traded,
            "price_date": holdings.price_dates.to_numpy(),
            "note": np.select([traded > 0, traded < 0], ["buy", "sell"], "hold"),
        }
    )
    orders = orders[(now > 0) | (shares > 0)].sort_values("value_traded", kind="stable")
    kept = [
        (one.ticker, one.shares, one.shares, 0, one.price, 0.0, 0.0, one.price_date, f"kept: {one.reason}")
        for one in holdings.untouched
    ]
    orders = pd.concat([orders, pd.DataFrame(kept, columns=orders.columns).astype(orders.dtypes)], ignore_index=True)
    return orders.astype(
        dict.fromkeys(
            ("shares_now", "shares_target", "shares_traded"), "Int64" if orders["shares_now"].hasnans else int
        )
    )
