"""The events that a fund's statements show, put into its prices so that each day between them is measured rightly."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import pandas as pd

from cvarport.market.actions import RENAMED, Action, override
from cvarport.market.futures import Contract
from cvarport.market.prices import Prices
from cvarport.market.record import StoredReturns
from cvarport.market.renames import with_renames_joined
from cvarport.market.statement import Statement
from cvarport.market.tickers import priced_as
from cvarport.market.transactions import TRADES, Transaction
from cvarport.studies.history.events import Holding, ShareEvent, events_between
from cvarport.studies.history.ledger import Ledger
from cvarport.studies.history.paths import path_in


def events_in(
    by_day: Mapping[pd.Timestamp, Statement],
    prices: Prices,
    closes: pd.DataFrame,
    returns: StoredReturns,
    ledger: Ledger,
    contracts: Mapping[str, Contract],
) -> list[ShareEvent]:
    """The share events from each statement to the next. `closes` are each stock's last, in the fund's currency."""
    events, only_adjusted = [], set(prices.only_adjusted)
    for (start, then), (end, now) in pairwise(by_day.items()):
        during = ledger.between(start.date(), end.date())
        before, after = _shares(then, prices), _shares(now, prices)
        ruled = {action.ticker for action in (*prices.actions, *prices.splits) if start < action.date <= end}
        trades = [trade for trade in during if trade.type in TRADES]
        holdings = {
            ticker: Holding(
                shares_before=before.get(ticker, 0.0),
                shares_after=after.get(ticker, 0.0),
                price_before=float(closes[ticker][start]),
                price_after=float(closes[ticker][end]),
                path=path_in(returns, ticker, start.date(), end.date()),
                trades=[(trade.date.date(), trade.quantity) for trade in trades if trade.ticker == ticker],
                is_adjusted=ticker in only_adjusted,
            )
            for ticker in {**before, **after}
            if ticker in closes and ticker not in ruled
        }
        counted = {ticker: holding for ticker, holding in holdings.items() if not math.isnan(holding.surplus)}
        known = 0.0 if ledger.is_cashless else math.fsum(transaction.amount for transaction in during)
        gap = now.cash - then.cash - known - _gain_on_futures(then, during, contracts, closes.loc[[start, end]])
        has_cash = bool(then.cash or now.cash)
        inferred = events_between(counted, gap, end.date(), knows_cash=has_cash, knows_trades=ledger.has_trades)
        events += [_dated(event, closes) for event in inferred if event.kind != "written_off"]
    return events


def _gain_on_futures(
    statement: Statement, trades: Sequence[Transaction], contracts: Mapping[str, Contract], closes: pd.DataFrame
) -> float:
    """What the futures paid into the cash, from the first of the two `closes` to the second."""
    counts = statement.positions["shares"].to_dict()
    counts |= {line.code: line.quantity for line in statement.others}
    gains = []
    for code, (series, multiplier) in contracts.items():
        first, last = multiplier * closes[series]
        gains.append(counts.get(code, 0.0) * (last - first))
        gains += [trade.quantity * (last - trade.price) for trade in trades if trade.ticker == code]
    return math.fsum(gain for gain in gains if not math.isnan(gain))


def _shares(statement: Statement, prices: Prices) -> dict[str, float]:
    """The shares held, by current code.

    A holding that is stated to be worth nothing is left out, as its price no longer values it.
    """
    held = statement.positions[statement.positions["value"] != 0]
    return {
        prices.current_code(priced_as(str(ticker), prices.close, prices.currency)): shares
        for ticker, shares in held["shares"].items()
    }


def _dated(event: ShareEvent, closes: pd.DataFrame) -> ShareEvent:
    """A new code dates from its first price."""
    if event.kind != "renamed":
        return event
    return event._replace(date=min(pd.Timestamp(closes[event.successor].dropna().index[0]).date(), event.date))


def with_events(prices: Prices, events: list[ShareEvent]) -> Prices:
    """The prices as if the user had ruled on each event. A demerger changes none, but its parent's fall is no loss."""
    rulings, hidden = [], []
    for event in events:
        action = Action(event.ticker, pd.Timestamp(event.date), event.ratio, "inferred from the holdings")
        if event.kind == "adjusted_split":
            hidden.append(action)
        else:
            ruling = {"renamed": f"{RENAMED}{event.successor}", "demerger": "drop"}.get(event.kind, event.ratio)
            rulings.append(action._replace(ratio=ruling))
    ruled = replace(prices, actions=override(rulings, prices.actions), splits=(*prices.splits, *hidden))
    return with_renames_joined(ruled)
