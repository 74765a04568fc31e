"""Whether the target and the orders meet the limits, and if not, why."""

from cvarport.allocation.conflicts.culprits import Conflict
from cvarport.mandates.limit import TOLERANCE, Level, Limit
from cvarport.market.currencies import money
from cvarport.market.tickers import name_some
from cvarport.reports.book.decision import Books
from cvarport.reports.book.limit_words import (
    MOST_BREACHES,
    breach_phrases,
    breach_story,
    broken_limits,
    cured_sentences,
    limit_list,
    limits_section,
    rule_of,
    unchecked_sentences,
)
from cvarport.reports.book.words import unmeasured_sentence
from cvarport.reports.brief import Section
from cvarport.reports.comparison.cap_words import cap_lines
from cvarport.reports.comparison.trade_words import rounding_sentences
from cvarport.settings import percent
from cvarport.studies.assessment.book_study import AFTER, NOW
from cvarport.studies.comparison.rebalance import Rebalance
from cvarport.studies.comparison.study import Comparison

# A breach that grows by less than this is judged to have only been rounded.
NO_WORSE = 5e-4


def alarm_of(study: Comparison, most_named: int = MOST_BREACHES) -> str:
    """The report's first line, if the orders leave a breach, cash short or idle, or risk that is not measured."""
    parts = []
    rebalance = study.rebalance
    if study.breached:
        parts.append(f"LIMIT BREACHED AFTER THE ORDERS: {breach_phrases(study.books[AFTER].breaches, most_named)}.")
    if rebalance and rebalance.unraised:
        short = money(rebalance.unraised, study.prices.currency)
        parts.append(f"CASH SHORT: the limits on orders leave {short} still to be raised.")
    elif rebalance and rebalance.falls_short:
        parts.append(f"NOT FULLY INVESTED: the limits keep {rebalance.idle:.1%} of the value in cash.")
    if study.is_in_doubt:
        parts.append(unmeasured_sentence(study, most_named))
    return " ".join(parts)


def unmet_cautions(study: Comparison) -> list[str]:
    """Why the limits are not all met, and what would meet them."""
    if study.rebalance:
        return _closest_cautions(study, study.rebalance)
    mandate, lead = study.mandate, study.decided_portfolio
    if lead.status != "nearest_feasible":
        return []
    holdings = study.region.most_holdings
    if mandate.cap * holdings < 1 and not study.settings.stock_risk_shares:
        return [
            f"The {percent(mandate.cap)} cap cannot be met: risk shares sum to 100%, so among {holdings} "
            f"stocks the largest is at least {percent(1 / holdings)}. These are the nearest feasible "
            "portfolios."
        ]
    return [f"The limits cannot be met. In the nearest feasible portfolio, {breach_phrases(lead.broken)}."]


def _closest_cautions(study: Comparison, rebalance: Rebalance) -> list[str]:
    """Cautions on orders that only come as close to the limits as they can."""
    cautions = []
    of_frozen = [level for level in study.books[AFTER].breaches if study.mandate.is_of_frozen(level)]
    if of_frozen:
        frozen = name_some(dict.fromkeys(level.subject for level in of_frozen))
        cautions.append(
            f"{frozen} cannot be traded, so no order is made for that breach. The other stocks get what they would "
            "without it."
        )
    why = _why_unmet(study, rebalance, len(of_frozen))
    if why:
        cautions.append(why)
    worse = _made_worse(study)
    if worse and study.holds_stocks:
        cautions.append(f"The orders leave these worse than they are now: {breach_phrases(worse)}.")
    of_default = [level for level in rebalance.target.broken if level.limit.is_default]
    if of_default:
        cautions.append(f"The default cap gives way to your own limits: {breach_phrases(of_default)}.")
    return cautions


def _why_unmet(study: Comparison, rebalance: Rebalance, frozen_breaches: int) -> str:
    """Why a breach or idle cash is left, and what would do. Empty if there is nothing to add."""
    conflict, currency = rebalance.conflict, study.prices.currency
    if any(not study.mandate.is_of_frozen(level) for level in study.decided.breaches):
        sentences = ["The limits cannot all be met, and these orders come closest."]
        if conflict:
            sentences += [_at_odds(conflict), conflict.cause, _remedies(conflict)]
        return " ".join(filter(None, sentences)).strip()
    if conflict and study.decided.breaches:
        return _remedies(conflict)
    if len(study.books[AFTER].breaches) > frozen_breaches:
        size = "(a new ASX holding is at least $500)"
        if study.settings.min_order:
            size = f"and of at least {money(study.settings.min_order, currency)}"
        limits = "the other limits" if frozen_breaches else "the limits"
        return f"The target meets {limits}, but no orders were found that do, in whole shares {size}."
    if not rebalance.idle:
        return ""
    idle = money(rebalance.idle * rebalance.trade.before.value, currency)
    stays = f"{idle} stays in cash, as it cannot be invested within"
    if conflict:
        return f"{stays} these limits: {limit_list(conflict.limits)}. {_remedies(conflict)}".strip()
    return f"{stays} the limits."


def _made_worse(study: Comparison) -> list[Level]:
    """The breaches after the orders that are new, or deeper than they are now."""
    before = {level.key: min(level.headroom, 0.0) for level in study.books[NOW].levels}
    return [
        level
        for level in study.books[AFTER].breaches
        if level.headroom < before.get(level.key, 0.0) - NO_WORSE or before.get(level.key, 0.0) >= -TOLERANCE
    ]


def _at_odds(conflict: Conflict) -> str:
    subject = "These limits conflict" if len(conflict.limits) > 1 else "This limit cannot be met"
    certainty = "proved impossible" if conflict.proof else "none found, though not proved impossible"
    return f"{subject} ({certainty}): {limit_list(conflict.limits)}."


def _remedies(conflict: Conflict) -> str:
    if not conflict.remedies:
        return ""
    changes = [" with ".join(_changed_limit(old, new) for old, new in remedy.items()) for remedy in conflict.remedies]
    return f"What would do: {'; or '.join(changes)}."


def _changed_limit(old: Limit, new: Limit | None) -> str:
    if new:
        return rule_of(new)
    return f"doing without {rule_of(old)}"


def conflict_advice(study: Comparison) -> list[str]:
    """The limits' conflict in terms of their options, with any proof."""
    conflict = study.rebalance.conflict if study.rebalance else None
    if conflict and study.decided.breaches:
        return [f"As options: {conflict}"]
    if conflict and conflict.remedies:
        return [f"As options: {conflict.advice}"]
    return []


def limits_verdict(study: Comparison) -> str:
    """Whether the target meets the limits, and whether the book will after the orders."""
    lead = study.decided_portfolio
    verdict = "The target meets every limit."
    if study.decided.unchecked:
        verdict = "The target meets the limits on the part of the book that is measured."
    if study.rebalance and lead.broken and all(level.limit.is_default for level in lead.broken):
        verdict = "The target cannot meet the default cap."
    elif lead.status != "ok":
        verdict = "The target cannot meet every limit."
    elif study.decided.breaches:
        breaches = breach_phrases(study.decided.breaches)
        verdict = f"The target still breaks limits, in holdings that cannot be traded: {breaches}."
    if study.breached:
        verdict += f" After the orders, the book breaks {broken_limits(study.books[AFTER].breaches)}."
    elif study.rebalance and study.mandate.without_defaults().limits and not study.decided.unchecked:
        verdict += " After the orders, in whole shares, every limit that you set holds."
    return verdict


def verdict_section(study: Comparison, books: Books) -> Section:
    """The limits that each book breaches or binds on, under the verdict."""
    lines = _of_the_book(study) if NOW in books else []
    levels = {stage: book.checked_levels for stage, book in books.items()}
    if study.breached:
        levels[AFTER] = study.books[AFTER].breaches
    lines.append(" ".join([limits_verdict(study), *_headroom_sentences(study), *rounding_sentences(study)]))
    if not study.settings.cure:
        lines += cap_lines(study)
    return limits_section(levels, lines)


def _of_the_book(study: Comparison) -> list[str]:
    now = study.books[NOW]
    verdict = ["The book held now breaks no limit."]
    if now.breaches:
        verdict = [f"The book held now is outside its limits: {breach_story(now, study.changes is not None)}."]
    elif now.unchecked:
        verdict = []
    elif study.settings.max_risk_share is None:
        verdict = ["The book held now breaks no limit that you set; the default cap is only for the target."]
    return [*verdict, *cured_sentences(now), *unchecked_sentences(now)]


def _headroom_sentences(study: Comparison) -> list[str]:
    headroom = study.settings.headroom
    drifting = [level for level in study.decided_portfolio.levels if level.limit.drifts and not level.is_breached]
    if not (study.rebalance and study.rebalance.trade.orders.any() and headroom and drifting):
        return []
    short = [one.limit for one in drifting if one.wanted_headroom < headroom * abs(one.bound) - TOLERANCE]
    aim = f"Orders aim inside each limit that can drift, by {percent(headroom)} of its bound"
    if short:
        aim += f", or as far as the mandate allows for {limit_list(short)}"
    return [f"{aim}."]
