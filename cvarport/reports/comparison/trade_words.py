"""The orders in words."""

import pandas as pd

from cvarport.market.currencies import HOME, money
from cvarport.market.tickers import name_some
from cvarport.reports.brief import Section
from cvarport.studies.comparison.study import Comparison


def trade_sentences(study: Comparison) -> list[str]:
    if "trades" not in study.tables:
        return []
    orders = study.tables["trades"]
    stages = study.tables["trade_summary"].set_index("stage").to_dict("index")
    now = stages["now"]
    after = stages["after"]
    idle = now["cash"] / now["value"]
    return [
        f"To reach the {study.trade_model} portfolio, place {(orders['shares_traded'] != 0).sum()} orders, costing "
        f"{money(orders['cost'].sum(), study.prices.currency, 2)} in brokerage and leaving "
        f"{money(after['cash'], study.prices.currency, 2)} in cash. Your CVaR "
        f"goes from {now['cvar']:.2%}{f' (with {idle:.0%} in cash)' if idle > 0.005 else ''} to {after['cvar']:.2%}."
    ]


def trade_cautions(study: Comparison) -> list[str]:
    if "trades" not in study.tables:
        return []
    broken = study.tables["trade_limits"]
    cautions = list(study.holdings.notes) if study.holdings else []
    if study.holdings and study.holdings.untouched:
        listed = name_some((f"{kept.ticker} ({kept.reason})" for kept in study.holdings.untouched), most=40)
        cautions.append(f"These holdings are not traded, and are in no weight or CVaR of the orders: {listed}.")
    if study.holdings and study.holdings.unvalued:
        cautions.append(
            f"Having no price or value, these are in no figure at all: {name_some(study.holdings.unvalued)}."
        )
    if len(broken):
        worst = broken.nlargest(1, "excess").iloc[0]
        cautions.append(
            f"In whole shares, {len(broken)} limits are exceeded. The most is {100 * worst['excess']:.2g} points, "
            f"where {worst['subject']} {worst['limit']}. The trade limits table lists each."
        )
    if len(old := _at_old_prices(study)):
        listed = name_some(f"{row['ticker']} ({row['price_date']:%Y-%m-%d})" for row in old.to_dict("records"))
        cautions.append(f"These orders are at older prices, as the stock has none since. Check them first: {listed}.")
    orders = study.tables["trades"]
    if adjusted := [ticker for ticker in study.prices.only_adjusted if ticker in set(orders["ticker"])]:
        cautions.append(
            f"Only adjusted prices are known for {name_some(adjusted)}, so the orders' prices and values may not be "
            "those traded. Give Close beside Adj Close, or pass --traded-prices."
        )
    return cautions


def _at_old_prices(study: Comparison) -> pd.DataFrame:
    orders = study.tables["trades"]
    return orders[(orders["shares_traded"] != 0) & (orders["price_date"] < study.margins.returns.dates[-1])]


def trade_sections(study: Comparison) -> dict[str, Section]:
    if "trades" not in study.tables:
        return {}
    orders = study.tables["trades"]
    columns = ["ticker", "shares_now", "shares_target", "shares_traded", "price", "value_traded", "cost"]
    if len(_at_old_prices(study)):
        columns.append("price_date")
    return {
        "change": Section("Your portfolio: now, at the target, and after the orders", study.tables["trade_summary"]),
        "orders": Section(
            "Orders",
            orders.loc[orders["shares_traded"] != 0, columns],
            f"In {study.prices.currency or HOME}, at closing prices up to {study.margins.returns.dates[-1]:%Y-%m-%d}. "
            "Negative is a sale; sell first.",
        ),
    }
