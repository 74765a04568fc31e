"""The register of breaches: when each began, how far it went, why, and how it ended."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cvarport.market.record import Record, StoredBreach, StoredLevel
from cvarport.studies.history.joining import Day
from cvarport.studies.history.spans import Span

Outcome = Literal["open", "cured", "limit_changed", "not_checked"]
# The limits whose level is a plain sum of weights, which can be worked out again without the trades.
_ON_STOCKS = ("--max-weight", "--min-weight", "--stock-weights")
_ON_GROUPS = "--group-weights"
# As a share of the value. Less is the rounding of weights.
LEAST_TRADE = 1e-4


@dataclass
class BreachSpell:
    """`end` is the first day that it was found inside, and `days` are the trading days that it spent outside.

    The `cause` is empty if the runs do not show it. `is_by_new_limit` if the limit changed on the day that it began.
    """

    first: StoredBreach
    worst: StoredBreach
    start: dt.date
    cause: str
    is_by_new_limit: bool
    days: int = 0
    end: dt.date | None = None
    outcome: Outcome = "open"


def register(days: Sequence[Day], spans: Sequence[Span], groups: Mapping[str, str]) -> list[BreachSpell]:
    """A run that did not check a limit says nothing of it, unless no later run checks it either."""
    found: list[BreachSpell] = []
    standing: dict[StoredLevel, BreachSpell] = {}
    last_checked = {one.option: day.check.date for day in days for one in day.check.limits if one.is_checked}
    known: dict[str, set[str]] = {}
    for number, day in enumerate(days):
        check = day.check
        span = spans[number - 1] if number else None
        breaches = {breach.key: breach for breach in day.breaches}
        limits = _checked(check)
        for key, breach in list(standing.items()):
            breach.days += span.days if span else 0
            if key in breaches:
                breach.worst = max(breach.worst, breaches[key], key=_excess)
            elif key.option in limits or check.date > last_checked.get(key.option, dt.date.min):
                is_same = known.get(key.option, set()) <= limits.get(key.option, set())
                breach.outcome = "not_checked" if key.option not in limits else "cured" if is_same else "limit_changed"
                breach.end = check.date
                del standing[key]
        for key, new in breaches.items():
            if key not in standing:
                was_checked = bool(number) and key.option in _checked(days[number - 1].check)
                is_by_new_limit = key.option in known and new.limit not in known[key.option]
                cause = new.cause or (_cause(new, span, groups) if span and was_checked else "")
                # A run may know of days before the first that is here.
                start = check.date if was_checked else new.since
                standing[key] = BreachSpell(new, new, start, cause, is_by_new_limit, _weekdays(start, check.date))
                found.append(standing[key])
        known |= limits
    for breach in standing.values():
        breach.days += 1
    return found


def _weekdays(start: dt.date, end: dt.date) -> int:
    return int(np.busday_count(start, end))


def _checked(record: Record) -> dict[str, set[str]]:
    """The limits as they were written, by option."""
    limits: dict[str, set[str]] = {}
    for limit in record.limits:
        if limit.is_checked:
            limits.setdefault(limit.option, set()).add(limit.text)
    return limits


def _excess(breach: StoredBreach) -> float:
    return 0.0 if breach.level is None else breach.level * (1 if breach.side == "most" else -1)


def _cause(breach: StoredBreach, span: Span, groups: Mapping[str, str]) -> str:
    """For a run that had no earlier one to tell it from."""
    if breach.key in {one.key for one in span.book.breaches}:
        return "active"
    if span.traded < LEAST_TRADE * span.opening:
        return "passive"
    if breach.option not in (*_ON_STOCKS, _ON_GROUPS) or not span.is_sized:
        return ""
    untraded = span.untraded
    members = [one for one in untraded if (one if breach.option in _ON_STOCKS else groups.get(one)) == breach.subject]
    weight = sum(untraded[ticker] for ticker in members) / (span.end.book.value or np.inf)
    return "passive" if (weight > breach.bound) == (breach.side == "most") else "active"
