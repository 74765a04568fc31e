"""A price pinned at a takeover bid. It looks almost riskless, until the bid fails."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cvarport.market.actions import Action
from cvarport.market.findings import Finding
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats

# The thresholds here are judgements. A bid lifts the price by at least this ratio, and this many usual moves.
LEAST_PREMIUM = 1.1
PREMIUM_DEVIATIONS = 4.0
# In trades: how far back a bid is looked for, the fewest after it, and the spans that are compared for calm.
LONGEST_BID = 500
FEWEST_TRADES_SINCE = 3
RECENT_TRADES = 20
EARLIER_TRADES = 120
# The recent mean absolute return over the earlier one: after a premium, and with none to be seen.
CALM_AFTER_PREMIUM = 0.3
CALM_ALONE = 0.15
# The median absolute return since a premium, over that earlier mean.
MEDIAN_CALM = 0.5
# In logs: the most that a pinned price moves on an average day, and the widest range that it keeps to.
LARGEST_CALM = 0.008
WIDEST_BAND = 0.2
# On a price of a few cents one tick is a large rise, and days without a change are usual.
PREMIUM_TICKS = 6
# While a bid stands, rivals may lift the price this far above the first rise, and it moves this much as before it.
HIGHEST_RIVAL = 1.5
CALM_UNDER_BID = 0.6
# Over more trades than this, a stock often calms down without a bid.
USUAL_BID = 300
# With fewer trades than this since the rise, the price must be calmer still.
FEW_TRADES = 10
# Without a premium a pin's date shifts from day to day, so a ruling counts from this long before it. A judgement.
RULING_MARGIN = np.timedelta64(90, "D")


class Premium(NamedTuple):
    """A sudden rise that the price has held. It `is_calm` if the stock has moved far less since."""

    trade: int
    is_calm: bool


def standing_premium(price: Floats, ratios: Floats) -> Premium | None:
    """The rise, as by a bid, that the last price still has: the earliest calm one, or else a recent one."""
    sizes = np.nan_to_num(np.abs(np.log(ratios)))
    rises = np.flatnonzero(ratios >= LEAST_PREMIUM)
    recent = None
    for trade in rises[rises >= max(price.size - USUAL_BID, RECENT_TRADES)].tolist():
        before = _usual(sizes[max(1, trade - EARLIER_TRADES) : trade])
        has_held = price[trade:].min() > price[trade - 1] and price[-1] < HIGHEST_RIVAL * price[trade]
        if sizes[trade] < PREMIUM_DEVIATIONS * before or not has_held:
            continue
        since = sizes[trade + 1 :]
        if since.size == 0 or _usual(since[-EARLIER_TRADES:]) < CALM_UNDER_BID * before:
            return Premium(trade, is_calm=True)
        if since.size < EARLIER_TRADES:
            recent = Premium(trade, is_calm=False)
    return recent


def pinned_stocks(returns: Returns, actions: Iterable[Action]) -> dict[str, Finding]:
    """An exclusion for each stock whose price is pinned, as by a bid.

    An action that says to keep the move on the finding's date rules that there is no bid.
    """
    kept = {(action.ticker, action.date) for action in actions if action.ratio == "keep"}
    findings = {}
    for ticker, column in zip(returns.tickers, returns.log.to_numpy().T, strict=True):
        rows = np.flatnonzero(~np.isnan(column))
        pinned = _pinned_since(column[rows])
        if pinned is None:
            continue
        trade, calm = pinned
        date = returns.dates[int(rows[trade])]
        rise = np.expm1(column[rows[trade]])
        rulings = [day for name, day in kept if name == ticker]
        if 1 + rise >= LEAST_PREMIUM:
            since = f"a rise of {rise:.0%} on {date:%Y-%m-%d}"
            # A ruling applies to the first trade on or after its date.
            is_ruled_out = any(returns.dates[int(rows[max(trade - 1, 0)])] < day <= date for day in rulings)
        else:
            since = f"about {date:%Y-%m-%d}"
            is_ruled_out = any(day >= date - RULING_MARGIN for day in rulings)
        reason = (
            f"pinned, as by a takeover bid: since {since} it moves {calm:.0%} as much as before. If there is no bid, "
            f"add {ticker},{date:%Y-%m-%d},keep to the actions file"
        )
        if not is_ruled_out:
            findings[ticker] = Finding(ticker, date, reason, "excluded", "pinned")
    return findings


def _pinned_since(log: Floats) -> tuple[int, float] | None:
    """The trade from which the price has been pinned, and its movement now over that before."""
    sizes = np.abs(log)
    lately = sizes[-RECENT_TRADES:].sum() / RECENT_TRADES
    return _calm_after_premium(log, sizes, lately) or _calm_without_premium(sizes, lately)


def _calm_after_premium(log: Floats, sizes: Floats, lately: float) -> tuple[int, float] | None:
    """A pin that began with a sudden rise. `sizes` are the absolute `log` returns, and `lately` their recent mean."""
    premiums = np.flatnonzero(log >= np.log(LEAST_PREMIUM))
    for trade in premiums[(premiums >= max(log.size - LONGEST_BID, RECENT_TRADES))][::-1].tolist():
        since = log[trade + 1 :]
        if since.size < FEWEST_TRADES_SINCE:
            continue
        recent = lately if since.size >= RECENT_TRADES else sizes[-since.size :].mean()
        if recent >= LARGEST_CALM:
            continue
        before = _usual(sizes[max(0, trade - EARLIER_TRADES) : trade])
        if log[trade] < PREMIUM_DEVIATIONS * before:
            continue
        nearby = sizes[trade - RECENT_TRADES :]
        if log[trade] < PREMIUM_TICKS * nearby[nearby > 0].min():
            continue
        # A few days can be quiet by chance, so they must be quieter still.
        allowed = CALM_AFTER_PREMIUM * min(1.0, (since.size / FEW_TRADES) ** 0.5) * before
        is_calm = recent < allowed and np.median(np.abs(since)) < MEDIAN_CALM * before
        if is_calm and np.ptp(since.cumsum()) < WIDEST_BAND:
            return trade, float(recent / before)
    return None


def _calm_without_premium(sizes: Floats, lately: float) -> tuple[int, float] | None:
    """A pin that shows only as a price which has all but stopped moving."""
    if sizes.size >= RECENT_TRADES + EARLIER_TRADES and 0 < lately < LARGEST_CALM:
        before = _usual(sizes[-RECENT_TRADES - 2 * EARLIER_TRADES : -RECENT_TRADES])
        if lately < CALM_ALONE * before:
            return sizes.size - RECENT_TRADES, float(lately / before)
    return None


def _usual(sizes: Floats) -> float:
    """The mean without the largest twentieth, so that one wild day does not make the rest look calm."""
    count = sizes.size - sizes.size // 20
    return float(np.sort(sizes)[:count].sum()) / count
