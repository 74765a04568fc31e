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
        for key, spell in list(standing.items()):
            if span:
                spell.days += span.days
            if key in breaches:
                spell.worst = max(spell.worst, breaches[key], key=_excess)
            elif key.option in limits or check.date > last_checked.get(key.option, dt.date.min):
                spell.outcome = _outcome(key.option, last_written, limits)
                spell.end = check.date
                del standing[key]
        for key, breach in breaches.items():
            if key not in standing:
                was_checked = bool(number) and key.option in _checked(days[number - 1].check)
                since_check = span if was_checked else None
                standing[key] = _new_spell(breach, check.date, since_check, last_written, groups)
                spells.append(standing[key])
        last_written |= limits
    for spell in standing.values():
        spell.days += 1
    return spells


def _outcome(option: str, last_written: Mapping[str, set[str]], limits: Mapping[str, set[str]]) -> Outcome:
    """Why a breach of this option is no longer found, from its `limits` today and as they were last written."""
    if option not in limits:
        return "not_checked"
    is_same = last_written.get(option, set()) <= limits[option]
    return "cured" if is_same else "limit_changed"


def _new_spell(
    breach: StoredBreach,
    date: dt.date,
    since_check: Span | None,
    last_written: Mapping[str, set[str]],
    groups: Mapping[str, str],
) -> BreachSpell:
    """The spell of a breach that is first found on `date`.

    `since_check` is the span from the day before, if that day checked the limit.
    """
    is_by_new_limit = breach.option in last_written and breach.limit not in last_written[breach.option]
    cause: str = breach.cause
    if not cause and since_check:
        cause = _cause(breach, since_check, groups)
    # A run may know of days before the first that is here.
    start = date if since_check else breach.since
    return BreachSpell(breach, breach, start, cause, is_by_new_limit, _weekdays(start, date))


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
    if breach.key in {earlier.key for earlier in span.book.breaches}:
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
    is_breached_untraded = (weight > breach.bound) == (breach.side == "most")
    return "passive" if is_breached_untraded else "active"
