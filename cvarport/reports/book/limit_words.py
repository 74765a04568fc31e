"""Limits that are breached or that bind, in words."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from cvarport.mandates.driver_limits import DriverBeta
from cvarport.mandates.fund_limits import FullyInvested, MaxActiveWeight, MaxCvar, MaxTrackingError, MinReturn
from cvarport.mandates.holding_limits import MaxAdv, MaxHoldings, MinPosition
from cvarport.mandates.limit import Level, Limit
from cvarport.mandates.order_rules import BuyOnly, MaxOrderAdv, MaxTurnover, NoTrade
from cvarport.mandates.short_limits import LongOnly, MaxGross, MaxShort
from cvarport.mandates.stock_limits import (
    DefaultCap,
    GroupRiskShare,
    GroupWeight,
    MaxRiskShare,
    MaxWeight,
    MinRiskShare,
    MinWeight,
    OneStock,
    StockRiskShare,
    StockWeight,
)
from cvarport.market.tickers import name_some
from cvarport.reports.brief import Section
from cvarport.reports.titles import capitalised
from cvarport.settings import percent
from cvarport.studies.assessment.book_risk import BookRisk, Story

MOST_LIMITS = 8
MOST_BREACHES = 3
SMALLEST_BOUND = 0.01
NEWS = BY_TRADES, DEEPER, BY_DRIFT, BY_LIMIT = (
    "new, after trades",
    "worse, after trades",
    "new, by drift or flows",
    "new, under a limit that has changed",
)

# Each is filled with the limit's own fields, and its bound as a `share` or a `number`.
_PLAIN_NAMES: dict[type[Limit], str] = {
    MaxWeight: "Each stock at most {share}",
    MinWeight: "Each stock at least {share}",
    MaxRiskShare: "Each stock at most {share} of the risk",
    DefaultCap: "Each stock at most {share} of the risk (the default)",
    MinRiskShare: "Each stock at least {share} of the risk",
    StockWeight: "{name} {side} {share}",
    StockRiskShare: "{name} {side} {share} of the risk",
    GroupWeight: "{name} {side} {share}",
    GroupRiskShare: "{name} {side} {share} of the risk",
    DriverBeta: "Beta to {name} {side} {number}",
    MaxHoldings: "At most {number} stocks",
    MinPosition: "Each holding at least {share}",
    MaxAdv: "Each holding at most {number} times its daily turnover",
    MaxOrderAdv: "Each order at most {number} times its daily turnover",
    MaxTurnover: "Turnover at most {share}",
    BuyOnly: "No sales",
    NoTrade: "No trading in {name}",
    MaxShort: "Each short at most {share}",
    MaxGross: "Gross exposure at most {share}",
    LongOnly: "Long only",
    MaxCvar: "CVaR at most {share}",
    MinReturn: "Expected return at least {share} a year",
    MaxTrackingError: "Tracking error at most {share}",
    MaxActiveWeight: "Each stock within {share} of its benchmark weight",
    FullyInvested: "Fully invested",
}


def plain_name(limit: Limit) -> str:
    """As a committee would say it, such as "Gold at most 30%". A kind that is not listed goes by its setting."""
    fields = {
        **vars(limit),
        "side": "at least" if limit.is_floor else "at most",
        "share": percent(limit.bound),
        "number": f"{limit.bound:.4g}",
    }
    wording = _PLAIN_NAMES.get(type(limit)) or f"{capitalised(limit.setting.replace('_', ' '))} {{share}}"
    if isinstance(limit, OneStock) and not limit.is_eligible:
        wording += " (it is not eligible)"
    return wording.format_map(fields)


def furthest_first(levels: Iterable[Level]) -> list[Level]:
    """By headroom as a share of the bound, so that counts and fractions can be compared."""
    return sorted(levels, key=lambda level: level.headroom / max(abs(level.bound), SMALLEST_BOUND))


def by_limit(levels: Iterable[Level]) -> dict[Limit, list[Level]]:
    grouped: dict[Limit, list[Level]] = {}
    for level in furthest_first(levels):
        grouped.setdefault(level.limit, []).append(level)
    return grouped


def figure_text(figure: float, limit: Limit) -> str:
    if limit.measure == "beta":
        return f"{figure:z.3f}"
    return f"{figure:g}" if limit.measure == "count" else f"{round(figure, 8) + 0.0:.2%}"


def breach_phrases(levels: Iterable[Level]) -> str:
    """Empty if there is none."""
    broken = furthest_first(level for level in levels if level.is_breached)
    phrases = [_breach_phrase(level) for level in broken[:MOST_BREACHES]]
    if len(broken) > MOST_BREACHES:
        phrases.append(f"and {len(broken) - MOST_BREACHES} more")
    return "; ".join(phrases)


def breach_story(book: BookRisk, has_earlier: bool) -> str:
    """What is new comes first."""
    if not has_earlier:
        return breach_phrases(book.breaches)
    stories = {level: book.story_of(level) for level in book.breaches}
    headings = {level: _heading(story) for level, story in stories.items()}
    parts = [
        f"{heading}: {breach_phrases(level for level in headings if headings[level] == heading)}"
        for heading in NEWS
        if heading in headings.values()
    ]
    older = {level: story.since for level, story in stories.items() if story.since and not headings[level]}
    if older:
        since = f"since {min(older.values()):%Y-%m-%d}"
        if len(set(older.values())) > 1:
            since = f"the oldest {since}"
        parts = [*(parts or ["nothing is new"]), f"Continuing, {since}: {breach_phrases(older)}"]
    return ". ".join(part if number == 0 else capitalised(part) for number, part in enumerate(parts))


def _heading(story: Story) -> str:
    """Empty if it is no news."""
    if story.state != "new":
        return DEEPER if story.is_worse_by_trades else ""
    if story.cause == "active":
        return BY_TRADES
    return BY_LIMIT if story.has_limit_moved else BY_DRIFT


def cured_sentences(book: BookRisk) -> list[str]:
    cured = [
        f"{subject} ({limit}{', which has changed' if story.has_limit_moved else ''})"
        for (limit, subject, _), story in book.stories.items()
        if story.state == "cured"
    ]
    return [f"Cured since the earlier study: {name_some(cured, 5)}."] if cured else []


def unchecked_sentences(book: BookRisk) -> list[str]:
    limits = dict.fromkeys(str(level.limit) for level in book.levels if level.limit in book.unchecked)
    return [f"Unchecked, as they depend on what is not measured: {name_some(limits, 5)}."] if limits else []


def _breach_phrase(level: Level) -> str:
    limit = level.limit
    if limit.measure == "count":
        return f"{level.value:g} stocks are held against {limit}"
    value, bound = figure_text(level.value, limit), figure_text(level.bound, limit)
    if value == bound:
        value = f"{level.value:.6f}" if limit.measure == "beta" else f"{level.value:.4%}"
    side = "against" if level.side > 0 else "under the floor of"
    # Some options are not in the units of the level, as --max-adv is in days.
    allows = "" if abs(level.bound) == abs(limit.bound) else f", which allows {bound}"
    return f"{level.subject} is at {value} {side} {str(limit).removesuffix(':')}{allows}"


def limits_section(levels: Mapping[str, Sequence[Level]], lines: list[str]) -> Section:
    """A row for each limit that is breached, and then for each that binds. `levels` are by book, the decisive last."""
    breached, binding = [], []
    for stage, own in reversed(list(levels.items())):
        breached += [(stage, group) for group in by_limit(one for one in own if one.is_breached).values()]
        binding += [
            (stage, group) for group in by_limit(one for one in own if one.binds and not one.is_breached).values()
        ]
    table = pd.DataFrame(_limit_row(stage, group) for stage, group in breached + binding)
    if len(levels) == 1:
        table = table.drop(columns="book", errors="ignore")
    if len(table) and not any(table["aim"]):
        table = table.drop(columns="aim")
    is_list = any(len(group) > 1 for _, group in breached)
    reading = "The level is that of the first named, which is the furthest out." if is_list else ""
    return Section("Limits breached or binding", table, reading, True, lines, most_rows=MOST_LIMITS)


def _limit_row(stage: str, levels: list[Level]) -> dict[str, str]:
    first = levels[0]
    return {
        "limit": str(first.limit),
        "book": stage,
        "state": "BREACHED" if first.is_breached else "binds",
        "level": figure_text(first.value, first.limit),
        "bound": f"at {first.side.name.lower()} {figure_text(first.bound, first.limit)}",
        "aim": figure_text(first.aim, first.limit) if first.inset > 0 else "",
        "subject": name_some((level.subject for level in levels), 5),
    }


def headroom_section(levels: Sequence[Level], subject: str) -> Section:
    has_aims = any(level.inset > 0 for level in levels)
    table = pd.DataFrame(
        {
            "limit": str(limit),
            "subject": first.subject,
            "level": figure_text(first.value, limit),
            "bound": figure_text(first.bound, limit),
            "headroom": figure_text(first.headroom, limit),
            **({"aim": figure_text(first.aim if first.inset > 0 else first.bound, limit)} if has_aims else {}),
        }
        for limit, (first, *_) in by_limit(levels).items()
    )
    reading = "For each limit, whatever is nearest to it or furthest past it."
    return Section(f"The headroom of {subject}", table, reading, part="details")
