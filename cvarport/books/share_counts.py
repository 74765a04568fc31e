"""Whether a statement's share counts are from before or after a recent split or consolidation."""

import math
from typing import NamedTuple

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns

# An undated file is taken to be no older than this.
RECENT = pd.Timedelta(days=183)
# A stated price this far from the last close is in another unit, or of another stock.
FAR_OFF = 5.0


class ShareChange(NamedTuple):
    """`ratio` is new shares per old share. Unless it is `exact`, it is only what the price's move suggests."""

    date: pd.Timestamp
    ratio: float
    exact: bool


def share_changes(ticker: str, prices: Prices, returns: Returns) -> list[ShareChange]:
    recorded = [ShareChange(split.date, float(split.ratio), True) for split in prices.splits if split.ticker == ticker]
    ruled = [action for action in prices.actions if action.ticker == ticker and not isinstance(action.ratio, str)]
    found = []
    for row in returns.findings:
        if row.ticker == ticker and row.code == "share_change" and row.move:
            rulings = [action for action in ruled if action.date <= row.date] if row.action == "adjusted" else []
            ratio = float(max(rulings, key=lambda action: action.date).ratio) if rulings else 1 / row.move
            found.append(ShareChange(row.date, ratio, bool(rulings)))
    return sorted(recorded + [one for one in found if all(abs(one.date - other.date).days > 20 for other in recorded)])


def current_shares(
    ticker: str,
    shares: float,
    stated_price: float,
    date: pd.Timestamp | None,
    last_price: float,
    changes: list[ShareChange],
    today: pd.Timestamp,
) -> float:
    """The shares held now. The statement's own price for the stock is the best evidence, and then its date."""
    missed = [change for change in changes if change.date > (today - RECENT if date is None else date - RECENT)]
    if stated_price > 0:
        # Of the last so many changes, the number that brings the stated price nearest to today's.
        gaps = [
            abs(math.log(stated_price / last_price / math.prod(change.ratio for change in missed[first:])))
            for first in range(len(missed) + 1)
        ]
        if min(gaps) > math.log(FAR_OFF) and date is None:
            raise DataError(
                f"The holdings price {ticker} at {stated_price:g}, but its last close is {last_price:g}. Check the "
                "ticker and the unit, or if the file is old and its share count still right, pass --holdings-date."
            )
        decisive = all(abs(math.log(change.ratio)) > math.log(1.8) for change in missed)
        if decisive:
            return _converted(ticker, shares, missed[gaps.index(min(gaps)) :], sure=True)
        if date is None and gaps[-1] == min(gaps):
            return shares
    return _converted(
        ticker, shares, [change for change in missed if date is None or change.date > date], date is not None
    )


def _converted(ticker: str, shares: float, missed: list[ShareChange], sure: bool) -> float:
    """`sure` says that the statement is known to be older than these changes."""
    for change in missed:
        kind = "consolidation" if change.ratio < 1 else "split or demerger"
        event = f"{ticker} had a {kind} on {change.date:%Y-%m-%d}, with its price ×{1 / change.ratio:.3g}"
        if not sure:
            raise DataError(
                f"{event}, and the holdings do not show whether their {shares:,.0f} shares are from before or after "
                "it. Pass --holdings-date with the day that they describe."
            )
        if not change.exact:
            raise DataError(
                f"{event}, and the holdings are from before it. Use newer holdings, or give --actions the line "
                f"{ticker},{change.date:%Y-%m-%d},RATIO with the new shares per old share (drop if they are unchanged)."
            )
        shares = float(math.floor(shares * change.ratio + 1e-9))
    return shares
