"""Limits that are breached or that bind, in words."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from cvarport.mandates.driver_limits import DriverBeta
from cvarport.mandates.fund_limits import FullyInvested, MaxActiveWeight, MaxCvar, MaxTrackingError, MinReturn
from cvarport.mandates.holding_limits import MaxAdv, MaxHoldings, MinPosition
from cvarport.mandates.limit import SMALLEST_BOUND, Level, Limit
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
from cvarport.reports.phrases import counted
from cvarport.reports.titles import capitalised
from cvarport.settings import percent
from cvarport.studies.assessment.book_risk import BookRisk, Story

# Judgements of the first pages' room: for rows of the limits' table, and for breaches or other names in a sentence.
MOST_LIMIT_ROWS = 8
MOST_BREACHES = 3
MOST_NAMED = 5

BY_TRADES = "new, after trades"
DEEPER = "worse, after trades"
BY_DRIFT = "new, by drift or flows"
BY_LIMIT = "new, under a limit that has changed"
# The headings of breaches that are news, in the order that they are told.
NEWS = (BY_TRADES, DEEPER, BY_DRIFT, BY_LIMIT)

# Each is filled with the limit's own fields, and its bound as a `share` or a `number`.
_RULES: dict[type[Limit], str] = {
    MaxWeight: "each stock at most {share}",
    MinWeight: "each stock at least {share}",
    MaxRiskShare: "each stock at most {share} of the risk",
    DefaultCap: "each stock at most {share} of the risk",
    MinRiskShare: "each stock at least {share} of the risk",
    StockWeight: "{name} {side} {share}",
    StockRiskShare: "{name} {side} {share} of the risk",
    GroupWeight: "{name} {side} {share}",
    GroupRiskShare: "{name} {side} {share} of the risk",
    DriverBeta: "beta to {name} {side} {number}",
    MaxHoldings: "at most {number} stocks",
    MinPosition: "each holding at least {share}",
    MaxAdv: "each holding at most {number} times its daily turnover",
    MaxOrderAdv: "each order at most {number} times its daily turnover",
    MaxTurnover: "turnover at most {share}",
    BuyOnly: "no sales",
    NoTrade: "no trading in {name}",
    MaxShort: "each short at most {share}",
    MaxGross: "gross exposure at most {share}",
    LongOnly: "long only",
    MaxCvar: "CVaR at most {share}",
    MinReturn: "expected return at least {share} a year",
    MaxTrackingError: "tracking error at most {share}",
    MaxActiveWeight: "each stock within {share} of its benchmark weight",
    FullyInvested: "fully invested",
}


def rule_of(limit: Limit) -> str:
    """A limit as a committee would say it, such as "Gold at most 30%". An unlisted kind goes by its setting."""
    wording = _RULES.get(type(limit)) or f"{limit.setting.replace('_', ' ')} {{share}}"
    side = "at least" if limit.is_floor else "at most"
    return wording.format_map(
        {**vars(limit), "side": side, "share": percent(limit.bound), "number": f"{limit.bound:.4g}"}
    )


def limit_phrase(limit: Limit) -> str:
    """A limit's rule, and what a reader would not expect of it."""
    if isinstance(limit, DefaultCap):
        return f"{rule_of(limit)}, by default"
    if isinstance(limit, OneStock) and not limit.is_eligible:
        return f"{rule_of(limit)}, though it is not eligible"
    return rule_of(limit)


def plain_name(limit: Limit) -> str:
    """A limit's phrase as a label, for a table or a chart."""
    return capitalised(limit_phrase(limit))


def limit_list(limits: Iterable[Limit], most: int = MOST_NAMED) -> str:
    """The phrases of the first `most` distinct limits, and a count of the rest."""
    return _some([limit_phrase(limit) for limit in dict.fromkeys(limits)], most)


def _some(phrases: list[str], most: int) -> str:
    """The first `most` phrases, each of one limit, and a count of the rest."""
    shown = phrases[:most]
    if len(phrases) > most:
        shown.append(f"and {counted(len(phrases) - most, 'more limit')}")
    return "; ".join(shown)


def furthest_first(levels: Iterable[Level]) -> list[Level]:
    """The worst levels first, by headroom as a share of the bound, so that counts and fractions compare."""
    return sorted(levels, key=lambda level: level.headroom / max(abs(level.bound), SMALLEST_BOUND))


def by_limit(levels: Iterable[Level]) -> dict[Limit, list[Level]]:
    """The levels grouped by their limit. The worst comes first, among the groups and within each."""
    grouped: dict[Limit, list[Level]] = {}
    for level in furthest_first(levels):
        grouped.setdefault(level.limit, []).append(level)
    return grouped


def figure_text(figure: float, limit: Limit) -> str:
    """A level or a bound in its limit's units: a beta, a count or a percentage."""
    if limit.measure == "beta":
        return f"{figure:z.3f}"
    if limit.measure == "count":
        return f"{figure:g}"
    # Rounding and adding zero keep a speck below zero from showing as -0.00%.
    return f"{round(figure, 8) + 0.0:.2%}"


def breach_phrases(levels: Iterable[Level], most: int = MOST_BREACHES) -> str:
    """The breaches in words: at `most` so many limits, and so many subjects of each. Empty if there is none."""
    broken = by_limit(level for level in levels if level.is_breached)
    return _some([levels_phrase(group, most) for group in broken.values()], most)


def broken_limits(levels: Iterable[Level]) -> str:
    """How many limits are breached and which, to follow "the book breaks"."""
    limits = list(by_limit(level for level in levels if level.is_breached))
    return f"{counted(len(limits), 'limit')}: {limit_list(limits, MOST_BREACHES)}"


def breach_count(book: BookRisk) -> str:
    """The number of breaches, as a figure on the first page."""
    if book.breaches:
        return f"{len(book.breaches):,}"
    return "Not known" if book.unchecked else "None"


def breach_story(book: BookRisk, has_earlier: bool) -> str:
    """The breaches in words. Against an earlier study, what is new comes first, with its cause."""
    if not has_earlier:
        return breach_phrases(book.breaches)
    stories = {level: book.story_of(level) for level in book.breaches}
    headings = {level: _heading(story) for level, story in stories.items()}
    parts = []
    for heading in NEWS:
        levels = [level for level in headings if headings[level] == heading]
        if levels:
            parts.append(f"{heading}: {breach_phrases(levels)}")
    older = {level: story.since for level, story in stories.items() if story.since and not headings[level]}
    if older:
        since = f"since {min(older.values()):%Y-%m-%d}"
        if len(set(older.values())) > 1:
            since = f"the oldest {since}"
        if not parts:
            parts.append("nothing is new")
        parts.append(f"Continuing, {since}: {breach_phrases(older)}")
    return ". ".join([*parts[:1], *map(capitalised, parts[1:])])


def _heading(story: Story) -> str:
    """Which of the `NEWS` a breach is. Empty if it is no news."""
    if story.state != "new":
        return DEEPER if story.is_worse_by_trades else ""
    if story.cause == "active":
        return BY_TRADES
    return BY_LIMIT if story.has_limit_moved else BY_DRIFT


def cured_sentences(book: BookRisk) -> list[str]:
    """A sentence on the breaches that have ended since the earlier study, if any have."""
    cured = []
    for (limit, subject, _), story in book.stories.items():
        if story.state == "cured":
            moved = ", which has changed" if story.has_limit_moved else ""
            cured.append(f"{subject} ({limit_phrase(limit)}{moved})")
    if not cured:
        return []
    return [f"Cured since the earlier study: {name_some(cured, MOST_NAMED)}."]


def unchecked_sentences(book: BookRisk) -> list[str]:
    """A sentence on the limits that could not be checked, if there are any."""
    limits = [level.limit for level in book.levels if level.limit in book.unchecked]
    if not limits:
        return []
    return [f"Unchecked, as they depend on what is not measured: {limit_list(limits)}."]


def levels_phrase(levels: Sequence[Level], most: int = MOST_BREACHES) -> str:
    """Where the subjects of one limit stand, as in "BHP is at 12.00% (limit: each stock at most 10%)"."""
    first, *others = levels
    subjects = [
        f"{first.subject} is at {_level_text(first)}",
        *(f"{level.subject} at {_level_text(level)}" for level in others),
    ]
    if first.limit.measure == "count":
        subjects = [f"{first.value:g} stocks are held"]
    return f"{name_some(subjects, most)} (limit: {limit_phrase(first.limit)})"


def _level_text(level: Level) -> str:
    limit = level.limit
    value, bound = figure_text(level.value, limit), figure_text(level.bound, limit)
    if value == bound and level.is_breached:
        value = f"{level.value:.6f}" if limit.measure == "beta" else f"{level.value:.4%}"
    # Some limits are not in the units of the level, as a holding's is in days of turnover.
    if abs(level.bound) != abs(limit.bound):
        return f"{value} against {bound}"
    return value


def limits_section(levels: Mapping[str, Sequence[Level]], lines: list[str]) -> Section:
    """A row for each limit that is breached, and then for each that binds. `levels` are by book, the decisive last."""
    breached, binding = [], []
    for stage, of_book in reversed(list(levels.items())):
        past_bound = by_limit(level for level in of_book if level.is_breached)
        at_bound = by_limit(level for level in of_book if level.binds and not level.is_breached)
        breached += [(stage, group) for group in past_bound.values()]
        binding += [(stage, group) for group in at_bound.values()]
    table = pd.DataFrame(_limit_row(stage, group) for stage, group in breached + binding)
    if len(levels) == 1:
        table = table.drop(columns="book", errors="ignore")
    if len(table) and not any(table["aim"]):
        table = table.drop(columns="aim")
    is_list = any(len(group) > 1 for _, group in breached)
    reading = "The level is that of the first named, which is the furthest out." if is_list else ""
    return Section(
        "Limits breached or binding", table, reading, ends_in_prose=True, lines=lines, most_rows=MOST_LIMIT_ROWS
    )


def _limit_row(stage: str, levels: list[Level]) -> dict[str, str]:
    first = levels[0]
    state = "BREACHED" if first.is_breached else "binds"
    aim = figure_text(first.aim, first.limit) if first.wanted_headroom > 0 else ""
    return {
        "limit": plain_name(first.limit),
        "book": stage,
        "state": state,
        "level": figure_text(first.value, first.limit),
        "bound": f"at {first.side.name.lower()} {figure_text(first.bound, first.limit)}",
        "aim": aim,
        "subject": name_some((level.subject for level in levels), MOST_NAMED),
    }


def aim_or_bound(level: Level) -> float:
    """Where orders try to leave a level: inside its bound if headroom is wanted, and otherwise at it."""
    return level.aim if level.wanted_headroom > 0 else level.bound


def headroom_section(levels: Sequence[Level], subject: str) -> Section:
    """A row for each limit, with the level that is nearest to its bound or furthest past it."""
    has_aims = any(level.wanted_headroom > 0 for level in levels)
    rows = []
    for limit, group in by_limit(levels).items():
        first = group[0]
        row = {
            "limit": plain_name(limit),
            "subject": first.subject,
            "level": figure_text(first.value, limit),
            "bound": figure_text(first.bound, limit),
            "headroom": figure_text(first.headroom, limit),
        }
        if has_aims:
            row["aim"] = figure_text(aim_or_bound(first), limit)
        rows.append(row)
    table = pd.DataFrame(rows)
    reading = "For each limit, whatever is nearest to it or furthest past it."
    return Section(f"The headroom of {subject}", table, reading, part="details")
