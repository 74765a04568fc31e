"""The orders in words."""

import pandas as pd

from cvarport.market.currencies import HOME, money
from cvarport.market.tickers import name_some
from cvarport.reports.brief import Section
from cvarport.studies.comparison.study import Comparison
from cvarport.studies.exposure.books import PARTICIPATION

IDLE_CASH = 0.02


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
        f"goes from {now['cvar']:.2%}{f' (with {idle:.0%} in cash)' if idle > 0.005 else ''} to {after['cvar']:.2%}.",
        *_what_it_buys(study),
    ]


def _what_it_buys(study: Comparison) -> list[str]:
    if "turnover_curve" not in study.tables:
        return []
    none, *parts, whole = study.tables["turnover_curve"].to_dict("records")
    if not whole["traded"]:
        return []
    change = 100 * (whole["cvar"] - none["cvar"])
    effect = f"{'cut' if change <= 0 else 'raise'} the CVaR by {abs(change):.2f} points"
    sentence = f"That turns over {whole['traded']:.1%} of the book to {effect}."
    for name, part in zip(("A quarter", "Half"), parts, strict=True):
        broken = ", but break a limit" * (part["status"] != "ok")
        sentence += (
            f" {name} of that would give {part['cvar']:.2%} for {money(part['cost'], study.prices.currency)}{broken}."
        )
    return [sentence]


def trade_cautions(study: Comparison) -> list[str]:
    if "trades" not in study.tables:
        return []
    broken = study.tables["trade_limits"]
    cautions = list(study.holdings.notes) if study.holdings else []
    if (
        kept := [one for one in study.holdings.untouched if one.ticker in study.mandate.tickers]
        if study.holdings
        else []
    ):
        listed = name_some((f"{one.ticker} ({one.reason})" for one in kept), most=40)
        cautions.append(f"These holdings are kept as they are, with stand-ins in the risk and the limits: {listed}.")
    if study.holdings and study.holdings.unvalued:
        cautions.append(
            f"Having no price or value, these are in no figure at all: {name_some(study.holdings.unvalued)}."
        )
    stages = study.tables["trade_summary"].set_index("stage")
    if (idle := (stages["cash"] / stages["value"]).diff().iloc[-1]) > IDLE_CASH:
        cautions.append(
            f"{idle:.1%} more than planned stays in cash, as no way was found to place it within the limits in whole "
            "shares and orders of the least size (a new ASX holding must be worth $500)."
        )
    if len(heavy := study.tables["trades"].query(f"share_of_turnover > {PARTICIPATION}")):
        listed = name_some(f"{row['ticker']} ({row['share_of_turnover']:.0%})" for row in heavy.to_dict("records"))
        cautions.append(f"These orders are a large share of a day's turnover, and may move the price: {listed}.")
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
    columns += ["share_of_turnover"] * bool(orders["share_of_turnover"].count())
    reasons = orders.loc[orders["reason"] != "", ["ticker", "value_traded", "reason"]]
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
        **({"reasons": Section("Why the large orders are there", reasons, ends_in_prose=True)} if len(reasons) else {}),
    }
