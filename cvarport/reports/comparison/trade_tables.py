"""The orders, and the book before and after them, as tables."""

import numpy as np
import pandas as pd

from cvarport.books.liquidity import days_to_trade
from cvarport.books.trade import Trade
from cvarport.market.currencies import HOME
from cvarport.reports.book.limit_words import limit_phrase
from cvarport.reports.tables import stacked
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.assessment.book_study import AFTER, NOW
from cvarport.studies.comparison.reasons import Reason
from cvarport.studies.comparison.rebalance import Rebalance
from cvarport.studies.comparison.study import TARGET, Comparison


def trade_tables(study: Comparison, rebalance: Rebalance) -> dict[str, pd.DataFrame]:
    """The orders, the book before and after them, and what part of the turnover would buy."""
    excesses = [
        (f"breaks its limit ({limit_phrase(level.limit)})", level.subject, level.value, level.bound, -level.headroom)
        for level in study.books[AFTER].levels
        if level.is_breached
    ]
    tables = {
        "trades": orders_table(study, rebalance),
        "trade_summary": summary_table(study),
        "trade_weights": weights_table(study),
        "trade_limits": pd.DataFrame(excesses, columns=["limit", "subject", "level", "bound", "excess"]),
    }
    if not rebalance.parts:
        return tables
    curve = [
        (part.share, part.trade.turnover, part.trade.costs.sum(), part.cvar, part.status) for part in rebalance.parts
    ]
    partial = stacked(({}, _orders(part.trade, study).assign(part=part.share)) for part in rebalance.parts[1:-1])
    columns = ["part", "ticker", "shares_traded", "price", "value_traded", "cost", "impact", "currency"]
    return tables | {
        "turnover_curve": pd.DataFrame(curve, columns=["part", "traded", "cost", "cvar", "status"]),
        "partial_trades": partial.loc[partial["shares_traded"] != 0, columns].reset_index(drop=True),
    }


def _stages(study: Comparison) -> dict[str, BookRisk]:
    return {NOW: study.books[NOW], TARGET: study.decided, AFTER: study.books[AFTER]}


def summary_table(study: Comparison) -> pd.DataFrame:
    """The book's risk, value and cash: now, at the target and after the orders."""
    model_risk = study.solved[study.trade_model].risk
    places = study.forecast.places(model_risk.tickers)
    return pd.DataFrame(
        {
            "stage": stage,
            "cvar": book.cvar,
            "model_cvar": model_risk.cvar(book.weights[places]),
            "max_risk_share": book.risk_shares.max(),
            "holdings": np.count_nonzero(book.weights[study.forecast.is_stock]),
            "value": book.value,
            "cash": book.book.cash,
        }
        for stage, book in _stages(study).items()
    )


def weights_table(study: Comparison) -> pd.DataFrame:
    """Each stock's weight and risk share: now, at the target and after the orders."""
    places = study.forecast.places(study.mandate.tickers)
    table = pd.DataFrame({"ticker": study.mandate.tickers})
    for stage, book in _stages(study).items():
        table[f"weight_{stage}"] = book.weights[places]
        table[f"risk_share_{stage}"] = book.risk_shares[places]
    return table


def orders_table(study: Comparison, rebalance: Rebalance) -> pd.DataFrame:
    """A row for each stock that is held or traded, with its order, cost and reason."""
    table = _orders(rebalance.trade, study)
    dates = {ticker: quote.date for ticker, quote in rebalance.quotes.items()}
    table.insert(7, "price_date", pd.DatetimeIndex([dates.get(ticker, pd.NaT) for ticker in table["ticker"]]))
    reasons = {ticker: reason_words(reason, study) for ticker, reason in rebalance.reasons.items()}
    table = table.assign(reason=pd.Series([reasons.get(ticker, "") for ticker in table["ticker"]], dtype=str))
    unpriced = [
        (line.ticker, line.quantity, line.quantity, 0, 0.0, 0.0, "kept: no prices", "")
        for line in rebalance.trade.before.others
        if line.kind == "unpriced"
    ]
    if not unpriced:
        return table
    columns = ["ticker", "shares_now", "shares_target", "shares_traded", "cost", "value_traded", "note", "reason"]
    return _whole_counts(pd.concat([table, pd.DataFrame(unpriced, columns=columns)], ignore_index=True))


def _orders(trade: Trade, study: Comparison) -> pd.DataFrame:
    """From the largest sale to the largest purchase, and then the holdings that cannot be traded."""
    before, after = trade.before, trade.after
    is_tradable = np.array([one.is_tradable for one in before.instruments])
    turnover = np.where(is_tradable, [one.daily_turnover for one in before.instruments], np.nan)
    table = pd.DataFrame(
        {
            "ticker": before.tickers,
            "shares_now": before.quantities,
            "shares_target": after.quantities,
            "shares_traded": trade.orders,
            "price": before.quoted_prices,
            "cost": trade.cost.brokerage(trade.values),
            "value_traded": trade.values,
            "note": _order_notes(trade),
            "share_of_turnover": np.abs(trade.values) / np.where(turnover > 0, turnover, np.nan),
            "impact": np.where(np.isnan(turnover).all(), np.nan, trade.cost.impact(trade.values)),
            "days_to_trade": days_to_trade(trade.values, turnover),
            "currency": [one.currency or study.prices.currency or HOME for one in before.instruments],
            "local_value": trade.values / [one.rate for one in before.instruments],
        }
    )
    order = np.lexsort((trade.values, ~is_tradable))
    is_listed = (before.exposures != 0) | (after.exposures != 0)
    table = table.take(order[is_listed[order]]).reset_index(drop=True)
    return _whole_counts(table)


def _order_notes(trade: Trade) -> list[str]:
    """What is done with each instrument: the side of its order, or why it is kept."""
    is_short_sale = (trade.orders < 0) & (trade.after.values < 0)
    sides = np.select([trade.orders > 0, is_short_sale, trade.orders < 0], ["buy", "sell short", "sell"], "hold")
    notes: list[str] = sides.tolist()
    for place, instrument in enumerate(trade.before.instruments):
        if instrument.exclusion:
            notes[place] = f"kept: {instrument.exclusion}"
    return notes


def _whole_counts(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its counts of shares as integers, unless a holding is fractional."""
    if (table["shares_now"] % 1).any():
        return table
    dtype = "Int64" if table["shares_now"].hasnans else "int"
    return table.astype(dict.fromkeys(("shares_now", "shares_target", "shares_traded"), dtype))


def reason_words(reason: Reason, study: Comparison) -> str:
    """Why a large order is there, as a phrase."""
    cause, figure, level = reason
    if cause == "breach" and level:
        return f"{level.subject} breaks its limit ({limit_phrase(level.limit)})"
    earlier = study.given.earlier
    since = f"since {earlier.date:%Y-%m-%d}" if earlier else "in a month"
    moved = "rose" if figure > 0 else "fell"
    words = {
        "volatility": f"its volatility {moved} {abs(figure):.0%} against the book's {since}",
        "correlation": f"its correlation with the book {moved} {abs(figure):.2f} {since}",
        "others_at_limits": "the stocks that add less risk are at their limits",
        "marginal": f"a dollar of it adds {figure:.2f} times the book's average risk",
    }[cause]
    if level:
        words += f"; it ends at its limit ({limit_phrase(level.limit)})"
    return words
