"""The orders that turn the holdings into one model's portfolio, as tables."""

import numpy as np
import pandas as pd

from cvarport.allocation.portfolios import objective_named
from cvarport.books.book import Book
from cvarport.books.orders import FIRST_PARCEL, Brokerage
from cvarport.books.valuation import Holdings
from cvarport.errors import NumericalError
from cvarport.market.currencies import HOME
from cvarport.market.files.earlier import Earlier
from cvarport.market.prices import Prices
from cvarport.market.statement import FIGURES, Statement
from cvarport.numerics.arrays import Floats
from cvarport.studies.comparison.placing import Dealer
from cvarport.studies.comparison.reasons import order_reasons
from cvarport.studies.exposure.books import ADV_DAYS
from cvarport.studies.exposure.coverage import Coverage
from cvarport.studies.exposure.limits import KEPT
from cvarport.studies.model_run import ModelRun
from cvarport.studies.remit import Remit
from cvarport.studies.settings import CompareSettings

PARTS = (0.25, 0.5)


def trade_tables(
    holdings: Holdings,
    model: str,
    run: ModelRun,
    remit: Remit,
    coverage: Coverage,
    limits: pd.DataFrame,
    earlier: Earlier | None,
    prices: Prices,
    settings: CompareSettings,
) -> dict[str, pd.DataFrame]:
    """The orders, the portfolio before and after them, what they buy, and any limit that rounding has broken."""
    if run.error or not run.risk:
        raise type(run.error or NumericalError())(f"There is no {model} portfolio to trade to: {run.error}")
    is_new = (holdings.shares == 0).to_numpy() & (prices.currency in (None, HOME))
    dealer = Dealer(
        holdings,
        run.risk,
        objective_named(settings.portfolio, run.objectives),
        remit.mandate,
        Brokerage(settings.cost_bps / 10_000, settings.min_brokerage),
        np.maximum(settings.min_order, FIRST_PARCEL * is_new),
    )
    goal = run.portfolios[settings.portfolio].weights.to_numpy()
    shares = dealer.shares_for(dealer.placeable(goal))
    before, after = dealer.now, dealer.book_with(shares)
    target = Book(before.tickers, goal * before.value, round(1 - goal.sum(), 12) * before.value + 0.0)

    stocks: dict[str, Floats] = {}
    summary = []
    for stage, book in {"now": before, "target": target, "after": after}.items():
        risk_shares = run.risk.risk_shares(book.weights)
        stocks |= {f"weight_{stage}": book.weights, f"risk_share_{stage}": risk_shares}
        summary.append(
            {
                "stage": stage,
                "cvar": remit.yardstick.cvar(book.weights),
                "model_cvar": run.risk.cvar(book.weights),
                "max_risk_share": risk_shares.max(),
                "holdings": np.count_nonzero(book.values),
                "value": book.value,
                "cash": book.cash,
            }
        )
    # Brokerage lowers the value, which by itself raises the weight of what is kept.
    broken = [row for row in dealer.measured(after.weights).breaches if row.limit != KEPT]
    excess = [(f"breaks {row.limit}", row.subject, row.value, row.bound, abs(row.value - row.bound)) for row in broken]
    own = limits[limits["model"] == model]
    breached, binding = (
        own.query("portfolio == 'current' and breached"),
        own[(own["portfolio"] == settings.portfolio) & own["binding"]],
    )
    reasons = order_reasons(
        before.weights[: shares.size], after.weights[: shares.size], coverage, breached, binding, earlier
    )
    orders = _orders(holdings, shares, dealer.brokerage)
    turnover = coverage.margins.returns.recent_traded_value(ADV_DAYS)
    orders["share_of_turnover"] = (
        orders["value_traded"].abs() / turnover.where(turnover > 0).reindex(orders["ticker"]).to_numpy()
    )
    orders["reason"] = pd.Series([reasons.get(ticker, "") for ticker in orders["ticker"]], dtype=str)
    return {
        "trades": orders,
        "trade_summary": pd.DataFrame(summary),
        "trade_weights": pd.DataFrame({"ticker": before.tickers, **stocks}),
        "trade_limits": pd.DataFrame(excess, columns=["limit", "subject", "level", "bound", "excess"]),
        **(_part_way(dealer, goal, shares, remit) if holdings.shares.any() else {}),
    }


def statement_after(holdings: Holdings, tables: dict[str, pd.DataFrame], date: pd.Timestamp) -> Statement:
    orders = tables["trades"].set_index("ticker")
    positions = pd.DataFrame({"shares": orders["shares_target"].astype(float), "price": orders["price"]})
    positions["value"] = (positions["shares"] * positions["price"]).fillna(holdings.whole["value"])
    cash = float(tables["trade_summary"]["cash"].iloc[-1])
    return Statement(positions[positions["shares"] != 0].reindex(columns=list(FIGURES)).sort_index(), cash, date=date)


def _part_way(dealer: Dealer, goal: Floats, all_shares: Floats, remit: Remit) -> dict[str, pd.DataFrame]:
    """CVaR against turnover, and the orders for each part of it."""
    parts = {share: dealer.part_way(goal, share) for share in PARTS}
    plans = {share: dealer.shares_for(part.weights.to_numpy()) for share, part in parts.items()}
    planned = {0.0: dealer.measured(dealer.now.weights), **parts, 1.0: dealer.measured(goal)}
    rows = []
    for share, shares in {0.0: dealer.holdings.shares.to_numpy(), **plans, 1.0: all_shares}.items():
        book = dealer.book_with(shares)
        rows.append(
            {
                "part": share,
                "traded": np.abs(book.values - dealer.now.values).sum() / 2 / dealer.now.value,
                "cost": dealer.now.value - book.value,
                "cvar": remit.yardstick.cvar(book.weights),
                "status": planned[share].status,
            }
        )
    orders = [_orders(dealer.holdings, shares, dealer.brokerage).assign(part=share) for share, shares in plans.items()]
    columns = ["part", "ticker", "shares_traded", "price", "value_traded", "cost"]
    return {
        "turnover_curve": pd.DataFrame(rows),
        "partial_trades": pd.concat(orders).query("shares_traded != 0")[columns].reset_index(drop=True),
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
