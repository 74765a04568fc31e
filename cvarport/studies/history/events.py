"""Changes in shares that no cash paid for, each settled from the value that it conserves. All are inferences."""

import datetime as dt
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple, TypeVar

from cvarport.studies.history.paths import Path

# These thresholds are judgements, between missing an event and taking a trade for one.
# From this ratio up, a day's fall is too large to be mistaken for an ordinary one. Under the least, it is too small.
SPLIT_RATIO = 1.5
LEAST_BONUS = 1.04
# A bonus issue or a demerger gives a share for every so many, up to this.
MOST_SHARES_FOR_ONE = 25
# In logs: the most that the stock itself is taken to have moved on the day.
MOST_OWN_MOVE = 0.15
# In logs: the most that trades which are not known may have changed the shares beside a split.
MOST_TRADED_BESIDE = 0.25
# More shares at a lower price were bought, and not split, if the cash paid for them to within this share.
PAID_FOR = 0.1
# An amount explains a gap if it leaves no more than this share of itself.
NEAR = 0.25
# In logs, how far a parent's fall may be from the value of what it gave.
DEMERGER_GAP = 0.7
# Behind adjusted prices no fall confirms a split, so its ratio must be over this: just under three for two.
LEAST_HIDDEN_SPLIT = 1.4
# In logs: floating-point error, which must not turn three shares for two into a bonus issue.
RATIO_TOLERANCE = 1e-9
Kind = Literal["split", "bonus_issue", "adjusted_split", "demerger", "renamed", "written_off"]
Key = TypeVar("Key")


class Holding(NamedTuple):
    """One stock in two books. A price that is not known is NaN. `trades` are the shares known to be dealt, by date."""

    shares_before: float
    shares_after: float
    price_before: float
    price_after: float
    path: Path | None
    trades: Sequence[tuple[dt.date, float]] = ()
    # Whether its prices would hide a split.
    is_adjusted: bool = False

    @property
    def surplus(self) -> float:
        """The shares that no known trade accounts for."""
        return round(self.shares_after - self.shares_before - math.fsum(shares for _, shares in self.trades), 6)

    def shares_until(self, date: dt.date) -> float:
        """The shares at the close before that day, by the known trades."""
        return self.shares_before + math.fsum(shares for day, shares in self.trades if day < date)

    def surplus_after(self, split: "ShareEvent") -> float:
        """The surplus that a split leaves. A fraction of a share is only rounding."""
        return float(math.trunc(self.surplus - (split.ratio - 1) * self.shares_until(split.date)))

    @property
    def price(self) -> float:
        """The price at the end, or else the last that is known."""
        if not math.isnan(self.price_after):
            return self.price_after
        growth = self.path.earned()[0] if self.path else 1.0
        return self.price_before * growth

    @property
    def surplus_value(self) -> float:
        return self.surplus * self.price if self.price > 0 else 0.0

    @property
    def moves(self) -> list[tuple[dt.date, float]]:
        """Each day's simple return by price.

        A move that cleaning left out is what the others leave of the change in price.
        """
        if self.path is None:
            return []
        rest = self.price / self.price_before / (self.path.earned()[0] or math.nan) - 1
        days = []
        for date, move in zip(self.path.dates, self.path.moves, strict=True):
            if move is None:
                move = rest
            days.append((date, move))
        return days

    @property
    def has_stopped(self) -> bool:
        return self.path is None or not any(self.path.moves[-1:])

    @property
    def is_newly_listed(self) -> bool:
        return self.path is None or not self.path.has_past


class ShareEvent(NamedTuple):
    """A split, bonus issue, demerger, new code or write-off.

    `ratio` is the new shares for each old one: of the stock itself, or of its `successor`.
    """

    kind: Kind
    ticker: str
    date: dt.date
    ratio: float = 1.0
    successor: str = ""


def events_between(
    holdings: Mapping[str, Holding], cash_gap: float, end: dt.date, *, knows_cash: bool, knows_trades: bool
) -> list[ShareEvent]:
    """The events that explain the shares which no known trade accounts for.

    `cash_gap` is the change in cash that is not accounted for. With neither the cash nor the trades, any shares may
    have been bought. With the trades, none were unless cash paid.
    """
    changed = {ticker: holding for ticker, holding in holdings.items() if holding.surplus}
    events = list(_renames(changed, end))
    renamed = {ticker for event in events for ticker in (event.ticker, event.successor)}
    changed = {ticker: holding for ticker, holding in changed.items() if ticker not in renamed}
    unpaid = cash_gap + math.fsum(holding.surplus_value for holding in changed.values())

    doubtful: dict[ShareEvent, float] = {}
    for ticker, holding in changed.items():
        event = _change_of_count(ticker, holding) or _other_event(ticker, holding, holdings, end)
        if event and event.kind == "split" and abs(unpaid) > PAID_FOR * abs(holding.surplus_value):
            events.append(event)
        elif event and (knows_cash or knows_trades):
            doubtful[event] = holding.surplus_value
    unpaid -= math.fsum(changed[event.ticker].surplus_value for event in events if event.kind == "split")
    if knows_trades and abs(unpaid) > NEAR * abs(math.fsum(doubtful.values())):
        return [*events, *doubtful]
    return [*events, *those_that_explain(unpaid, doubtful)]


def those_that_explain(gap: float, amounts: Mapping[Key, float]) -> list[Key]:
    """Which `amounts` explain the `gap`: all if together they come to about it, or else the first that does."""
    each_alone = [[key] for key in amounts]
    for keys in [list(amounts), *each_alone]:
        total = math.fsum(amounts[key] for key in keys)
        if abs(gap - total) <= NEAR * abs(total):
            return keys
    return []


def _renames(changed: Mapping[str, Holding], end: dt.date) -> Iterator[ShareEvent]:
    """One code stops trading, and as many shares appear under a new one at about its price."""
    gone = {ticker: holding for ticker, holding in changed.items() if not holding.shares_after and holding.has_stopped}
    for successor, new in changed.items():
        if not new.is_newly_listed or new.shares_before:
            continue
        for ticker, old in gone.items():
            if new.surplus == -old.surplus and 1 / SPLIT_RATIO < new.price / old.price < SPLIT_RATIO:
                yield ShareEvent("renamed", ticker, end, successor=successor)
                del gone[ticker]
                break


def _change_of_count(ticker: str, holding: Holding) -> ShareEvent | None:
    """The shares changed by a round ratio, and on one day the price undid it."""
    candidates = []
    for date, move in holding.moves:
        before = holding.shares_until(date)
        after = before + holding.surplus
        ratio = _round_ratio(before, after) or _ratio_beside_trades(before, after, move)
        if ratio and move > -1:
            size, own_move = abs(math.log(ratio)), abs(math.log(ratio * (1 + move)))
            if own_move < min(MOST_OWN_MOVE, size / 2):
                kind: Kind = "split" if size >= math.log(SPLIT_RATIO) - RATIO_TOLERANCE else "bonus_issue"
                candidates.append((own_move, ShareEvent(kind, ticker, date, ratio)))
    if not candidates:
        return None
    _, likeliest = min(candidates)
    return likeliest


def _round_ratio(before: float, after: float) -> float | None:
    """The ratio of a split or bonus issue that takes `before` shares to `after`, if there is one.

    A fraction of a share is rounded either way.
    """
    if before * after <= 0:
        return None
    fewer, more = sorted([abs(before), abs(after)])
    is_split = more / fewer > SPLIT_RATIO - 1 / fewer
    most_old_shares = 2 if is_split else MOST_SHARES_FOR_ONE
    ratio = float(Fraction(more / fewer).limit_denominator(most_old_shares))
    if ratio < LEAST_BONUS or abs(more / ratio - fewer) >= 1:
        return None
    if abs(after) == more:
        return ratio
    # Fewer shares can be a consolidation, but no bonus issue.
    return 1 / ratio if is_split else None


def _ratio_beside_trades(before: float, after: float, move: float) -> float | None:
    """The whole ratio that the day's move suggests, if the shares changed by about as much."""
    if not (before * after > 0 and move > -1):
        return None
    ratio = round(1 / (1 + move)) if move < 0 else 1 / round(1 + move)
    if ratio == 1:
        return None
    traded_beside = abs(math.log(after / before / ratio))
    return ratio if traded_beside < MOST_TRADED_BESIDE else None


def _other_event(ticker: str, holding: Holding, holdings: Mapping[str, Holding], end: dt.date) -> ShareEvent | None:
    """A demerger, a write-off, or a split that adjusted prices hide."""
    if not holding.shares_before:
        if holding.is_newly_listed and holding.surplus_value > 0:
            return _demerger(ticker, holding, holdings)
    elif not holding.shares_after:
        if holding.has_stopped and holding.surplus < 0:
            return ShareEvent("written_off", ticker, end, 0.0)
    elif holding.is_adjusted:
        ratio = _round_ratio(holding.shares_after - holding.surplus, holding.shares_after)
        if ratio and abs(math.log(ratio)) > math.log(LEAST_HIDDEN_SPLIT):
            return ShareEvent("adjusted_split", ticker, end, ratio)
    return None


def _demerger(successor: str, new: Holding, holdings: Mapping[str, Holding]) -> ShareEvent | None:
    """Its parent fell on one day by about its value. One whose shares are a round multiple of its own comes first."""
    candidates = []
    for ticker, parent in holdings.items():
        value = parent.shares_before * parent.price_before
        if not value > 0:
            continue
        for date, move in parent.moves:
            gap = abs(math.log(-move * value / new.surplus_value)) if move < 0 else math.inf
            if gap < DEMERGER_GAP:
                ratio = new.surplus / parent.shares_before
                whole = Fraction(ratio).limit_denominator(MOST_SHARES_FOR_ONE)
                is_odd = abs(whole * parent.shares_before - new.surplus) >= 1
                candidates.append((is_odd, gap, ShareEvent("demerger", ticker, date, ratio, successor)))
            value *= 1 + move
    if not candidates:
        return None
    _, _, likeliest = min(candidates)
    return likeliest
