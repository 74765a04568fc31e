"""Whether a statement's share counts are from before or after a recent split or consolidation."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.cleaning.evidence import MOST_MOVE_AT_SPLIT, is_usual_ratio
from cvarport.market.earned import DIVIDEND_RANGE
from cvarport.market.findings import Finding
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns

MAY_BE_A_COST = "The holdings' price may be what was paid: if so, say that, as in --headings Price=cost."
# The thresholds below are judgements. They trade a question that was not needed against a split that is missed.
# An undated file is taken to be no older than this. A fall that is only inferred is asked about for a quarter.
RECENT = pd.Timedelta(days=183)
QUARTER = pd.Timedelta(days=92)
# A stated price this far from the last close is in another unit, or of another stock.
FAR_OFF = 5.0
# Prices alone tell the two sides of a change that is at least this large.
DECISIVE_RATIO = 1.7
# A stated price this far from its own day's close may only be in cents.
OTHER_UNIT = 50.0
# Two signs of a change within this many days are taken to be of the same one.
SAME_CHANGE_DAYS = 20
# A step within this share of a round ratio is taken to be that ratio.
ROUNDING_IN_CLOSES = 0.005
# Three for two: the only round ratio that is looked for below `DECISIVE_RATIO`.
SMALL_ROUND_RATIO = 1.5
# Added before a share count is rounded down, so that rounding error cannot cost a share.
COUNT_ROUNDING = 1e-9


class ShareChange(NamedTuple):
    """A split or consolidation.

    `ratio` is new shares per old share. Unless it is `exact`, the change is only what a price's move suggests.
    """

    date: pd.Timestamp
    ratio: float
    exact: bool


class ShareHistory(NamedTuple):
    """A stock's `changes`, and its closes. If those are `adjusted`, they are all for a share of today."""

    changes: list[ShareChange]
    closes: "pd.Series[float]"
    today: pd.Timestamp
    adjusted: bool

    def price_on(self, date: pd.Timestamp) -> float:
        """The last close up to that day, for a share of today; NaN before the first close."""
        earlier = self.closes[: min(date, self.today)]
        earlier = earlier[earlier > 0]
        if earlier.empty:
            return math.nan
        later = [change.ratio for change in self.changes if change.date > earlier.index[-1] and not self.adjusted]
        return float(earlier.iloc[-1]) / math.prod(later)


def share_changes(ticker: str, prices: Prices, returns: Returns) -> ShareHistory:
    """A stock's splits and consolidations: those recorded, and those that cleaning or its adjusted closes show."""
    recorded = [ShareChange(split.date, float(split.ratio), True) for split in prices.splits if split.ticker == ticker]
    adjusted = ticker in prices.adjusted
    inferred = _apart_from(recorded, _shown_by_cleaning(ticker, prices, returns))
    closes = prices.close[ticker]
    if prices.traded is not None and prices.traded[ticker].notna().any():
        # A vendor's plain closes may or may not allow for its splits. Its adjusted ones do, and end at the plain one.
        adjustment = (closes / prices.traded[ticker])[: returns.dates[-1]].dropna()
        if len(adjustment):
            closes = closes / adjustment.iloc[-1]
        usable = adjustment[adjustment.between(0, math.inf, inclusive="neither")]
        inferred += _apart_from(recorded + inferred, _shown_by_adjustment(usable))
    return ShareHistory(sorted(recorded + inferred), closes, returns.dates[-1], adjusted)


def _apart_from(known: list[ShareChange], changes: list[ShareChange]) -> list[ShareChange]:
    """The `changes` that are not near the date of a `known` one."""
    return [
        change for change in changes if all(abs(change.date - other.date).days > SAME_CHANGE_DAYS for other in known)
    ]


def _shown_by_cleaning(ticker: str, prices: Prices, returns: Returns) -> list[ShareChange]:
    """The changes that cleaning found. One is exact if the user gave its ratio, and otherwise comes from its move."""
    ruled = [action for action in prices.actions if action.ticker == ticker and not isinstance(action.ratio, str)]
    adjusted = ticker in prices.adjusted
    changes = []
    for row in returns.findings:
        if row.ticker == ticker and row.move and _may_change_shares(row, adjusted):
            rulings = [action for action in ruled if row.action == "adjusted" and action.date <= row.date]
            if rulings:
                latest = max(rulings, key=lambda action: action.date)
                changes.append(ShareChange(row.date, float(latest.ratio), exact=True))
            else:
                changes.append(ShareChange(row.date, 1 / row.move, exact=False))
    return changes


def _shown_by_adjustment(adjustment: "pd.Series[float]") -> list[ShareChange]:
    """Lasting steps of adjusted over traded closes, by a round ratio. Those of a dividend or demerger are not round."""
    steps = (adjustment / adjustment.shift()).dropna()
    large = steps[np.abs(np.log(steps)) > DIVIDEND_RANGE[1]]
    changes = []
    for date, step in zip(pd.DatetimeIndex(large.index), large, strict=True):
        size = max(step, 1 / step)
        round_size = round(size) if size > DECISIVE_RATIO else SMALL_ROUND_RATIO
        if abs(size / round_size - 1) < ROUNDING_IN_CLOSES:
            ratio = round_size if step > 1 else 1 / round_size
            changes.append(ShareChange(date, ratio, exact=True))
    return [change for change in changes if _apart_from([other for other in changes if other != change], [change])]


def _may_change_shares(row: Finding, adjusted: bool) -> bool:
    if row.code == "lone_fall" and row.move:
        return not adjusted and is_usual_ratio(row.move)
    return row.code in ("share_change", "possible_share_change")


def current_shares(
    ticker: str,
    shares: float,
    stated_price: float,
    date: pd.Timestamp | None,
    last_price: float,
    history: ShareHistory,
    today: pd.Timestamp,
) -> float:
    """The shares held now. The statement's own price for the stock is the best evidence, and then its date."""
    missed = [change for change in history.changes if change.date > (date or today) - RECENT]
    if stated_price > 0:
        then = math.nan if date is None else history.price_on(date)
        price = last_price if math.isnan(then) else then
        # Of the last so many changes, the number that brings the stated price nearest to the close.
        gaps = [
            abs(math.log(stated_price / price / math.prod(change.ratio for change in missed[first:])))
            for first in range(len(missed) + 1)
        ]
        if min(gaps) > math.log(FAR_OFF) and date is None:
            raise DataError(
                f"The holdings price {ticker} at {stated_price:g}, but its last close is {last_price:g}. Check the "
                "ticker and the unit, or if the file is old and its share count still right, pass --holdings-date. "
                + MAY_BE_A_COST
            )
        if history.adjusted and not missed and date is not None and date < today and then > 0:
            _require_no_hidden_change(ticker, stated_price, then, date, today)
        if all(abs(math.log(change.ratio)) > math.log(DECISIVE_RATIO) for change in missed):
            return _converted(ticker, shares, missed[gaps.index(min(gaps)) :], sure=True)
        if date is None and gaps[-1] == min(gaps):
            return shares
    if date is not None:
        return _converted(ticker, shares, [change for change in missed if change.date > date], sure=True)
    asked = [change for change in missed if change.exact or change.ratio < 1 or change.date > today - QUARTER]
    return _converted(ticker, shares, asked, sure=False)


def _require_no_hidden_change(
    ticker: str, stated_price: float, close: float, date: pd.Timestamp, today: pd.Timestamp
) -> None:
    """Refuse a stated price that is a usual split's ratio from the adjusted close of its day.

    Adjusted closes show no step at a split, and not every source lists its splits.
    """
    ratio = stated_price / close
    if 1 / OTHER_UNIT < ratio < OTHER_UNIT and is_usual_ratio(ratio, MOST_MOVE_AT_SPLIT):
        kind = "split" if ratio > 1 else "consolidation"
        raise DataError(
            f"The holdings price {ticker} at {stated_price:g} on {date:%Y-%m-%d}, but its adjusted close then is "
            f"{close:.4g}, so it may have had a {kind} since. Use newer "
            f"holdings, or if the share count is still right, pass --holdings-date {today:%Y-%m-%d}."
        )


def _converted(ticker: str, shares: float, missed: list[ShareChange], sure: bool) -> float:
    """The share count after the `missed` changes, or an error if that cannot be known.

    `sure` says that the statement is known to be older than these changes.
    """
    for change in missed:
        if not sure:
            raise DataError(
                f"{_event(ticker, change)}, and the holdings do not show whether their {shares:,.0f} shares are from "
                "before or after it. Pass --holdings-date with the day that they describe."
            )
        if not change.exact:
            raise DataError(
                f"{_event(ticker, change)}, and the holdings are from before it. Use newer holdings, or give --actions "
                f"the line {ticker},{change.date:%Y-%m-%d},RATIO with the new shares per old share (keep if the move "
                "was real, drop if it was an action that left the shares unchanged)."
            )
        shares = math.copysign(math.floor(abs(shares) * change.ratio + COUNT_ROUNDING), shares)
    return shares


def _event(ticker: str, change: ShareChange) -> str:
    day = f"{change.date:%Y-%m-%d}"
    if change.exact:
        kind = "consolidation" if change.ratio < 1 else "split"
        return f"{ticker} had a {kind} on {day}, of {change.ratio:.4g} new shares for each old one"
    kind = "consolidation" if change.ratio < 1 else "split or demerger"
    return f"{ticker} may have had a {kind} on {day}, as its price moved ×{1 / change.ratio:.3g}"
