"""The orders in words."""

import numpy as np
import pandas as pd

from cvarport.market.currencies import HOME, money
from cvarport.market.tickers import name_some
from cvarport.reports.brief import Section
from cvarport.studies.comparison.study import Comparison
from cvarport.studies.exposure.books import PARTICIPATION

IDLE_CASH = 0.02
MOST_ORDERS = 10


def _order_sentences(study: Comparison) -> list[str]:
    orders = study.tables["trades"]
    currency = study.prices.currency
    traded = orders["value_traded"]
    if not (count := int((orders["shares_traded"] != 0).sum())):
        return ["No order is needed."]
    sides = [
        f"{verb} {money(amount, currency)}"
        for verb, amount in (("sell", -traded.clip(upper=0).sum()), ("buy", traded.clip(lower=0).sum()))
        if amount
    ]
    placed = (
        f"Place {count} order{'s' * (count > 1)}, to {' and '.join(sides)}, costing "
        f"{money(orders['cost'].sum(), currency, 2)} in brokerage and leaving "
        f"{money(study.tables['trade_summary']['cash'].iloc[-1], currency, 2)} in cash."
    )
    return [" ".join([placed, *_what_it_buys(study)])]


def _what_it_buys(study: Comparison) -> list[str]:
    if "turnover_curve" not in study.tables:
        return []
    none, *parts, whole = study.tables["turnover_curve"].to_dict("records")
    if not whole["traded"]:
        return []
    change = 100 * (whole["cvar"] - none["cvar"])
    effect = f"{'cut' if change <= 0 else 'raise'} the CVaR by {abs(change):.2f} points"
    amounts = study.tables["standing"].set_index("book")["cvar_dollars"]
    effect += f" ({money(abs(amounts['after'] - amounts['now']), study.prices.currency)})"
    sentence = f"That turns over {whole['traded']:.1%} of the book to {effect}."
    for name, part in zip(("A quarter", "Half"), parts, strict=True):
        broken = ", but break a limit of the target's" * (part["status"] != "ok")
        sentence += (
            f" {name} of that would give {part['cvar']:.2%} for {money(part['cost'], study.prices.currency)}{broken}."
        )
    cash = study.tables["trade_summary"]["cash"]
    if study.settings.cash_buffer and cash.iloc[0] < cash.iloc[1]:
        sentence += " Those two raise only their share of the cash buffer."
    return [sentence]


def holding_cautions(study: Comparison) -> list[str]:
    if not study.holdings:
        return []
    cautions = list(study.holdings.notes)
    if kept := [one for one in study.holdings.untouched if one.ticker in study.mandate.tickers]:
        listed = name_some((f"{one.ticker} ({one.reason})" for one in kept), most=40)
        cautions.append(f"These holdings are kept as they are, with stand-ins in the risk and the limits: {listed}.")
    if study.holdings.unvalued:
        cautions.append(
            f"Having no price or value, these are in no figure at all: {name_some(study.holdings.unvalued)}."
        )
    return cautions


def _order_cautions(study: Comparison) -> list[str]:
    cautions = []
    stages = study.tables["trade_summary"].set_index("stage")
    if (idle := (stages["cash"] / stages["value"]).diff().iloc[-1]) > IDLE_CASH:
        cautions.append(
            f"{idle:.1%} more than planned stays in cash, as no way was found to place it within the limits in whole "
            "shares and orders of the least size (a new ASX holding must be worth $500)."
        )
    if len(heavy := study.tables["trades"].query(f"share_of_turnover > {PARTICIPATION}")):
        heavy = heavy.sort_values("share_of_turnover", ascending=False)
        listed = name_some(f"{row['ticker']} ({row['share_of_turnover']:,.0%})" for row in heavy.to_dict("records"))
        cautions.append(f"These orders are a large share of a day's turnover, and may move the price: {listed}.")
    return cautions


def rounding_sentences(study: Comparison) -> list[str]:
    """Only of the limits that the target itself meets."""
    if "trade_limits" not in study.tables:
        return []
    target = study.runs[study.trade_model].portfolios[study.settings.portfolio]
    own = {(f"breaks {breach.limit}", breach.subject) for breach in target.breaches}
    broken = [
        row for row in study.tables["trade_limits"].to_dict("records") if (row["limit"], row["subject"]) not in own
    ]
    if not broken:
        return []
    worst = max(broken, key=lambda row: row["excess"])
    count = "one limit is" if len(broken) == 1 else f"{len(broken)} limits are"
    return [
        f"In whole shares, {count} exceeded. The most is {100 * worst['excess']:.2g} points, "
        f"where {worst['subject']} {worst['limit'].removesuffix(':')}. The trade limits table lists each."
    ]


def price_cautions(study: Comparison) -> list[str]:
    if not study.holdings:
        return []
    cautions = []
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
    orders = orders[orders["shares_traded"] != 0]
    orders = orders.iloc[np.argsort(-orders["value_traded"].abs().to_numpy(), kind="stable")]
    weights = study.tables["trade_weights"][["ticker", "weight_now", "weight_after"]]
    columns = ["ticker", "shares_traded", "price", "value_traded", "weight_now", "weight_after"]
    columns += ["share_of_turnover"] * bool(orders["share_of_turnover"].count())
    columns += ["price_date"] * bool(len(_at_old_prices(study)))
    reasons = orders.loc[orders["reason"] != "", ["ticker", "value_traded", "reason"]]
    sections = {
        "orders": Section(
            "Orders",
            orders.merge(weights, on="ticker")[columns],
            f"The largest first, in {study.prices.currency or HOME} at closing prices. Negative is a sale; sell first."
            * bool(len(orders)),
            lines=_order_sentences(study),
            cautions=_order_cautions(study),
            most_rows=MOST_ORDERS,
            sheet="Trades",
        ),
        "change": Section(
            "Your portfolio: now, at the target, and after the orders", study.tables["trade_summary"], part="details"
        ),
    }
    if len(reasons):
        sections["reasons"] = Section(
            "Why the large orders are there", reasons, ends_in_prose=True, part="details", sheet="Trades"
        )
    return sections
