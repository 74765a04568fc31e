"""The orders in words."""

import math

import numpy as np

from cvarport.books.liquidity import PARTICIPATION
from cvarport.books.trade import Trade
from cvarport.mandates.short_limits import LongOnly
from cvarport.mandates.stock_limits import DefaultCap
from cvarport.market.currencies import HOME, money
from cvarport.market.tickers import name_some
from cvarport.reports.brief import Section
from cvarport.reports.comparison.tables import expected_return
from cvarport.reports.comparison.trade_tables import orders_table, summary_table, weights_table
from cvarport.reports.comparison.view_words import returns_basis
from cvarport.reports.phrases import LEAST_SHOWN, exact_amount
from cvarport.studies.assessment.book_study import AFTER, NOW
from cvarport.studies.comparison.rebalance import Rebalance
from cvarport.studies.comparison.study import Comparison
from cvarport.trading.orders import IDLE_CASH

# How many orders the first pages show: a judgement of the room there.
MOST_ORDERS = 40
# Why the orders stop short of the target, by the code that the decision gives.
RESTRAINTS = {
    "cost": "The orders go only as far as the limits and the cash require. Going on to the target would not cut the "
    "risk by enough for its cost.",
    "reversal": "The orders differ from the target where the next run, at the same prices, would have undone them.",
}


def order_sentence(study: Comparison, rebalance: Rebalance) -> str:
    """What to buy and sell in all, and at what cost; or why there is no order."""
    trade, currency = rebalance.trade, study.prices.currency
    count = np.count_nonzero(trade.orders)
    if not count:
        return _why_no_orders(study, rebalance)
    noun = "order" if count == 1 else "orders"
    return (
        f"Place {count} {noun}, to {_sales_and_purchases(trade, currency)}, costing {_costs(study, trade)} and leaving "
        f"{exact_amount(trade.after.cash, currency)} in cash."
    )


def _why_no_orders(study: Comparison, rebalance: Rebalance) -> str:
    if study.breached and not all(map(study.mandate.is_of_frozen, study.books[AFTER].breaches)):
        return "No orders were found that would meet the limits."
    is_weighed = (study.region.charges.weighs_orders or rebalance.restraint) and not study.settings.cure
    if is_weighed:
        return "No order is needed: none would cut the risk by enough for its cost."
    return "No order is needed."


def _sales_and_purchases(trade: Trade, currency: str | None) -> str:
    """The stocks sold and bought in all, and then each future."""
    in_stocks = np.where(trade.before.is_future, 0.0, trade.values)
    amounts = {"sell": -np.minimum(in_stocks, 0).sum(), "buy": np.maximum(in_stocks, 0).sum()}
    parts = [f"{verb} {money(amount, currency)}" for verb, amount in amounts.items() if amount]
    for future in np.flatnonzero(trade.before.is_future & (trade.orders != 0)):
        order, instrument = trade.orders[future], trade.before.instruments[future]
        verb = "buy" if order > 0 else "sell"
        noun = "future" if abs(order) == 1 else "futures"
        parts.append(
            f"{verb} {abs(order):,.0f} {instrument.ticker} {noun} "
            f"of {money(instrument.multiplier, currency)} a point ({money(abs(trade.values[future]), currency)})"
        )
    return " and ".join(parts)


def _costs(study: Comparison, trade: Trade) -> str:
    currency = study.prices.currency
    brokerage, impact = trade.cost.brokerage(trade.values).sum(), trade.cost.impact(trade.values).sum()
    if impact:
        return (
            f"about {money(brokerage + impact, currency)} ({money(brokerage, currency)} in brokerage and "
            f"{money(impact, currency)} in market impact)"
        )
    costs = f"{exact_amount(brokerage, currency)} in brokerage"
    if not study.mandate.fund.has_volumes:
        costs += ", with an impact that is unknown without volumes,"
    return costs


def return_sentence(study: Comparison, rebalance: Rebalance) -> str:
    """What the orders do to the expected return. Empty without orders, or expected returns."""
    trade, currency = rebalance.trade, study.prices.currency
    if not (study.mandate.fund.has_annual_returns and trade.orders.any()):
        return ""
    before, after = (expected_return(study, book.weights) for book in (trade.before, trade.after))
    gain = money(abs(after - before) * trade.before.value, currency)
    direction = "more" if after >= before else "less"
    return (
        f"{returns_basis(study)}, the expected return goes from {before:.2%} a year before the orders to {after:.2%} "
        f"after: {gain} a year {direction}, for a cost of "
        f"{money(trade.costs.sum(), currency)}."
    )


def what_it_buys(study: Comparison, rebalance: Rebalance) -> str:
    """What the turnover does to the CVaR, and what part of it would. Empty without orders, or a book before them."""
    if not (rebalance.parts and rebalance.trade.orders.any()):
        return ""
    now, after, currency = study.books[NOW], study.books[AFTER], study.prices.currency
    trade = rebalance.trade
    of_flow = study.mandate.fund.flow_in(trade.net_purchases / trade.before.value)
    beside = ", beside the flow," if of_flow else ""
    change = 100 * (after.cvar - now.cvar)
    amount = money(abs(after.cvar * after.value - now.cvar * now.value), currency)
    verb = "cut" if change <= 0 else "raise"
    effect = f"{verb} the CVaR by {abs(change):.2f} points ({amount})"
    if of_flow and trade.turnover - of_flow / 2 < LEAST_SHOWN:
        return f"The orders trade only the flow, and {effect}."
    sentence = f"That turns over {trade.turnover - of_flow / 2:.1%} of the book{beside} to {effect}."
    for name, part in zip(("A quarter", "Half"), rebalance.parts[1:-1], strict=True):
        broken = "" if part.status == "ok" else ", but break a limit of the target's"
        sentence += f" {name} of that would give {part.cvar:.2%} for {money(part.trade.costs.sum(), currency)}{broken}."
    if study.settings.cash_buffer and now.book.cash < study.decided.book.cash:
        sentence += " Those two raise only their share of the cash buffer."
    return sentence


def holding_cautions(study: Comparison) -> list[str]:
    """Cautions on the book held: its valuation, holdings that cannot be traded, and shorts bought back."""
    if not study.valuation:
        return []
    kept = [f"{one.ticker} ({one.exclusion})" for one in study.mandate.fund.instruments if not one.is_tradable]
    cautions = list(study.valuation.notes)
    if kept:
        cautions.append(f"These holdings are kept as they are, inside the risk and the limits: {name_some(kept, 40)}.")
    if _buys_back_shorts(study):
        cautions.append("The target is long only, so it buys back the shorts.")
    return cautions


def holding_advice(study: Comparison) -> list[str]:
    """The options that would keep the shorts, or give the prices as traded."""
    advice = []
    if _buys_back_shorts(study):
        advice.append("To keep any short, pass --max-short.")
    if _only_adjusted(study):
        advice.append("For the prices as traded, give Close beside Adj Close, or pass --traded-prices.")
    return advice


def _buys_back_shorts(study: Comparison) -> bool:
    return any(isinstance(limit, LongOnly) for limit in study.mandate.limits) and not study.settings.cure


def _order_cautions(study: Comparison, rebalance: Rebalance) -> list[str]:
    cautions = []
    trade = rebalance.trade
    idle = rebalance.target.invested - study.mandate.fund.invested(trade.after.weights)
    if rebalance.restraint and trade.orders.any():
        cautions.append(RESTRAINTS[rebalance.restraint])
    if idle > IDLE_CASH and rebalance.restraint == "reversal":
        cautions.append(f"So {idle:.1%} of the value waits in cash for the next run's orders.")
    elif idle > IDLE_CASH:
        cautions.append(
            f"{idle:.1%} more than planned stays in cash, as no way was found to place it within the limits in whole "
            "shares and orders of the least size (a new ASX holding must be worth $500)."
        )
    wanted = (study.mandate.fund.investable - study.mandate.budget) * trade.before.value
    if 0 <= trade.after.cash < wanted - 0.01:
        held, wanted_text = (money(amount, study.prices.currency) for amount in (trade.after.cash, wanted))
        cautions.append(f"The cash will be {held}, short of the {wanted_text} for the cash buffer and what is owed.")
    return cautions + _heavy_orders(trade)


def _heavy_orders(trade: Trade) -> list[str]:
    """A caution on the orders that should take more than a day."""
    orders = zip(trade.before.instruments, np.abs(trade.values), strict=True)
    shares = sorted(
        ((value / one.daily_turnover, one.ticker) for one, value in orders if one.daily_turnover > 0), reverse=True
    )
    heavy = [
        f"{ticker} ({math.ceil(share / PARTICIPATION):,} days)" for share, ticker in shares if share > PARTICIPATION
    ]
    if not heavy:
        return []
    return [
        f"These orders are a large share of a day's turnover. To stay within {PARTICIPATION:.0%} of it, spread "
        f"them out: {name_some(heavy)}."
    ]


def rounding_sentences(study: Comparison) -> list[str]:
    """A sentence on a breach of the default cap after the orders, where the target itself meets it.

    Any other breach is the report's first line.
    """
    if AFTER not in study.books:
        return []
    broken_by_target = {level.limit for level in study.decided.levels if level.is_breached}
    over = [
        one
        for one in study.books[AFTER].levels
        if one.is_breached and isinstance(one.limit, DefaultCap) and one.limit not in broken_by_target
    ]
    if not over:
        return []
    worst = min(over, key=lambda level: level.headroom)
    cause = "In whole shares" if study.rebalance and study.rebalance.trade.orders.any() else "As the book stands"
    return [
        f"{cause}, the default cap is exceeded by up to {-100 * worst.headroom:.2g} points, by "
        f"{worst.subject}. The trade limits table lists each stock."
    ]


def price_cautions(study: Comparison) -> list[str]:
    """Cautions on orders at old or adjusted prices."""
    if not study.rebalance:
        return []
    cautions = []
    old = _at_old_prices(study, study.rebalance)
    if old:
        cautions.append(
            f"These orders are at older prices, as the stock has none since. Check them first: {name_some(old)}."
        )
    adjusted = _only_adjusted(study)
    if adjusted:
        cautions.append(
            f"Only adjusted prices are known for {name_some(adjusted)}, so the orders' prices and values may not be "
            "those traded."
        )
    return cautions


def _only_adjusted(study: Comparison) -> list[str]:
    if not study.rebalance:
        return []
    trade = study.rebalance.trade
    listed = trade.before.among((trade.before.exposures != 0) | (trade.orders != 0)).tickers
    return [ticker for ticker in study.prices.only_adjusted if ticker in listed]


def _at_old_prices(study: Comparison, rebalance: Rebalance) -> list[str]:
    traded = rebalance.trade.before.among(rebalance.trade.orders != 0).tickers
    dates = {ticker: rebalance.quotes[ticker].date for ticker in traded}
    return [f"{ticker} ({date:%Y-%m-%d})" for ticker, date in dates.items() if date < study.forecast.date]


def in_which_currency(study: Comparison) -> str:
    """A phrase that says which currency the orders' prices and values are in."""
    base = study.prices.currency or HOME
    if study.prices.currencies:
        return f"at closing prices in each stock's own currency (pounds, not pence), with values in {base}"
    return f"in {base} at closing prices"


def trade_sections(study: Comparison) -> dict[str, Section]:
    """The orders, the book before and after them, and their reasons. Empty without a rebalance."""
    rebalance = study.rebalance
    if rebalance is None:
        return {}
    orders = orders_table(study, rebalance).query("shares_traded != 0")
    orders = orders.iloc[np.argsort(-orders["value_traded"].abs().to_numpy(), kind="stable")]
    columns = ["ticker", "shares_traded", "price", "value_traded", "weight_now", "weight_after"]
    if study.prices.currencies:
        columns.insert(3, "currency")
    if orders["share_of_turnover"].count():
        columns.append("share_of_turnover")
    if _at_old_prices(study, rebalance):
        columns.append("price_date")
    reading = ""
    if len(orders):
        reading = f"The largest first, {in_which_currency(study)}. Negative is a sale; sell first."
    sentences = [order_sentence(study, rebalance), return_sentence(study, rebalance), what_it_buys(study, rebalance)]
    sections = {
        "orders": Section(
            "Orders",
            orders.merge(weights_table(study), on="ticker")[columns],
            reading,
            lines=[" ".join(filter(None, sentences))],
            cautions=_order_cautions(study, rebalance),
            most_rows=MOST_ORDERS,
            sheet="Trades",
        ),
        "change": Section(
            "Your portfolio: now, at the target, and after the orders", summary_table(study), part="details"
        ),
    }
    if rebalance.reasons:
        reasons = orders.loc[orders["ticker"].isin(list(rebalance.reasons)), ["ticker", "value_traded", "reason"]]
        sections["reasons"] = Section(
            "Why the large orders are there", reasons, ends_in_prose=True, part="details", sheet="Trades"
        )
    return sections
