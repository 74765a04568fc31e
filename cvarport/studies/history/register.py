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
    """One unbroken spell outside a limit.

    `end` is the first day that it was found inside, and `days` are the trading days that it spent outside. The
    `cause` is empty if the runs do not show it. `is_by_new_limit` if the limit changed on the day that it began.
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
    """Every spell outside a limit, in the order found.

    A run that did not check a limit says nothing of it, unless no later run checks it either.
    """
    spells: list[BreachSpell] = []
    standing: dict[StoredLevel, BreachSpell] = {}
    last_checked = {limit.option: day.check.date for day in days for limit in day.check.limits if limit.is_checked}
    last_written: dict[str, set[str]] = {}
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
                is_same = last_written.get(key.option, set()) <= limits.get(key.option, set())
                if key.option not in limits:
                    breach.outcome = "not_checked"
                elif is_same:
                    breach.outcome = "cured"
                else:
                    breach.outcome = "limit_changed"
                breach.end = check.date
                del standing[key]
        for key, new in breaches.items():
            if key not in standing:
                was_checked = bool(number) and key.option in _checked(days[number - 1].check)
                is_by_new_limit = key.option in last_written and new.limit not in last_written[key.option]
                cause: str = new.cause
                if not cause and span and was_checked:
                    cause = _cause(new, span, groups)
                # A run may know of days before the first that is here.
                start = check.date if was_checked else new.since
                standing[key] = BreachSpell(new, new, start, cause, is_by_new_limit, _weekdays(start, check.date))
                spells.append(standing[key])
        last_written |= limits
    for breach in standing.values():
        breach.days += 1
    return spells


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
    """The level, signed so that more is worse."""
    if breach.level is None:
        return 0.0
    return breach.level if breach.side == "most" else -breach.level


def _cause(breach: StoredBreach, span: Span, groups: Mapping[str, str]) -> str:
    """Whether trades (active) or prices (passive) caused a breach, where its run had no earlier one to tell."""
    if breach.key in {one.key for one in span.book.breaches}:
        return "active"
    if span.traded < LEAST_TRADE * span.opening:
        return "passive"
    if breach.option not in (*_ON_STOCKS, _ON_GROUPS) or not span.is_sized:
        return ""
    untraded = span.untraded
    if breach.option in _ON_STOCKS:
        members = [ticker for ticker in untraded if ticker == breach.subject]
    else:
        members = [ticker for ticker in untraded if groups.get(ticker) == breach.subject]
    weight = sum(untraded[ticker] for ticker in members) / (span.end.book.value or np.inf)
    return "passive" if (weight > breach.bound) == (breach.side == "most") else "active"
