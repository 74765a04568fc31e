"""Whether each breach is new, continuing or cured since an earlier study, and what caused it."""

from dataclasses import replace

import pandas as pd

from cvarport.mandates.limit import Level, LevelKey
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.terms import Side
from cvarport.market.record import StoredLevel
from cvarport.risk.forecast import Forecast
from cvarport.settings import flag
from cvarport.studies.assessment.book_risk import BookRisk, Story
from cvarport.studies.assessment.changes import Changes

# Trades that deepen a breach by this share of its bound make it active. The figure is a judgement.
WORSE = 0.02


def with_stories(book: BookRisk, mandate: Mandate, changes: Changes | None, forecast: Forecast) -> BookRisk:
    """The book with the story of each breach. `mandate` is the one that it was checked against."""
    today = forecast.date
    if changes is None:
        return replace(book, stories={level.key: Story("new", today) for level in book.breaches})
    earlier, untraded, fund = changes.earlier, changes.untraded, mandate.fund
    without_trades = mandate.levels(untraded.as_ordered[forecast.places(mandate.tickers)], fund.yardstick)
    untraded_levels = {level.key: level for level in without_trades}
    standing = earlier.breaches_after if untraded.were_orders_placed else frozenset(earlier.breaches)
    others = {line.name for line in book.book.others}
    origins = {stored: (pd.Timestamp(breach.since), breach.cause) for stored, breach in earlier.breaches.items()}
    stories: dict[LevelKey, Story] = {}
    for level in book.checked_levels:
        stored = _as_stored(level)
        before = origins.get(stored)
        if_untraded = untraded_levels.get(level.key)
        has_moved = str(level.limit) not in earlier.limits
        if level.is_breached and stored in standing:
            # One that the book did not have before the orders is their doing.
            since, cause = before or (earlier.date, "active")
            is_worse = if_untraded is not None and level.headroom < if_untraded.headroom - WORSE * abs(level.bound)
            if is_worse:
                cause = "active"
            stories[level.key] = Story("continuing", since, cause, is_worse, has_moved)
        elif level.is_breached:
            is_passive = (if_untraded and if_untraded.is_breached) or level.subject in others
            cause = "passive" if is_passive else "active"
            stories[level.key] = Story("new", today, cause, has_limit_moved=has_moved)
        elif before:
            since, cause = before
            stories[level.key] = Story("cured", since, cause, has_limit_moved=has_moved)
    # A stock that has been sold may have no level left.
    limits = {flag(limit.setting): limit for limit in mandate.limits if limit not in book.unchecked}
    listed = set(map(_as_stored, book.levels))
    for stored, (since, cause) in origins.items():
        if stored.option in limits and stored.subject in changes.tickers and stored not in listed:
            stories[limits[stored.option], stored.subject, Side[stored.side.upper()]] = Story("cured", since, cause)
    return replace(book, stories=stories)


def _as_stored(level: Level) -> StoredLevel:
    return StoredLevel(flag(level.limit.setting), level.subject, level.side.name.lower())
