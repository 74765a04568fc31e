"""The pictures on page one of ``risk`` and ``run``: the limits, the holdings and the stresses."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cvarport.mandates.fund_limits import MaxActiveWeight
from cvarport.mandates.limit import TOLERANCE, Level, Limit
from cvarport.mandates.order_rules import NoTrade
from cvarport.mandates.stock_limits import MaxWeight, Named
from cvarport.numerics.arrays import Floats
from cvarport.reports.book.limit_words import by_limit, figure_text, plain_name
from cvarport.reports.book.stress_words import MOST_STRESSES, stresses_of
from cvarport.reports.palette import BEFORE, BENCHMARK, BREACH, BREACH_BEFORE, DECIDED
from cvarport.reports.picture import LONGEST_USE, BarSeries, Picture
from cvarport.reports.titles import titles_for
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.assessment.book_study import BookStudy

# How many bars a picture on page one has room for, by judgement.
MOST_LIMIT_BARS = 10
MOST_HOLDING_BARS = 20


class _Shown(NamedTuple):
    """One book in the pictures. The last is the one to be decided on, and has the strong colours."""

    name: str
    book: BookRisk
    risk_shares: Floats
    is_last: bool

    def bars(self, values: list[float], labels: Sequence[str] = (), breached: Sequence[bool] = ()) -> BarSeries:
        colour, warning = (DECIDED, BREACH) if self.is_last else (BEFORE, BREACH_BEFORE)
        return BarSeries(self.name, colour, values, labels, breached, warning)


def book_pictures(study: BookStudy, risk_shares: Mapping[str, Floats]) -> dict[str, Picture]:
    """Page one's pictures, without any that would be empty.

    `risk_shares` are those that the limits hold on, for each stage to be drawn: one, or before and after.
    """
    titles = titles_for(study.settings)
    last = list(risk_shares)[-1]
    shown = [_Shown(titles[stage], study.books[stage], shares, stage == last) for stage, shares in risk_shares.items()]
    pictures = {
        "limits_used": _limits(shown),
        "weights_and_risk": _holdings(study, shown),
        "stress_losses": _stress_losses(study, shown),
    }
    return {name: picture for name, picture in pictures.items() if picture.names}


def share_used(level: Level) -> float:
    """How much of its limit a level uses.

    Above one is a breach. Where the bound asks for something, as a floor does, it is the bound over the level.
    """
    value, bound = level.side * level.value, level.side * level.bound
    if math.isnan(value):
        return math.inf
    if bound > 0:
        return max(value / bound, 0.0)
    if bound < 0 and value < 0:
        return bound / value
    if bound < 0:
        return math.inf
    # A bound of zero has no size to take a share of.
    if level.is_breached:
        return math.inf
    return 1.0 if value > -TOLERANCE else 0.0


def _nearest_levels(shown: _Shown) -> dict[Limit, Level]:
    """The level that uses most of each limit.

    Our defaults and the rules for orders say nothing of the book before the orders.
    """
    levels = [
        level
        for level in shown.book.checked_levels
        if shown.is_last or not (level.limit.is_default or level.limit.is_order_rule)
    ]
    return {limit: max(group, key=share_used) for limit, group in by_limit(levels).items()}


def _is_breach(level: Level) -> bool:
    return level.is_breached and not level.limit.is_default


def _rough_use(level: Level | None) -> float:
    """The share used, rounded so that limits which all bind keep their order."""
    if level is None:
        return 0.0
    return round(share_used(level), 3)


def _limits(shown: list[_Shown]) -> Picture:
    nearest = [_nearest_levels(stage) for stage in shown]
    every = dict.fromkeys(limit for levels in nearest for limit in levels)

    def urgency(limit: Limit) -> tuple[list[bool], list[float]]:
        last_first = [levels.get(limit) for levels in reversed(nearest)]
        return [level is not None and _is_breach(level) for level in last_first], list(map(_rough_use, last_first))

    ranked = sorted(every, key=urgency, reverse=True)
    drawn, left_out = ranked[:MOST_LIMIT_BARS], ranked[MOST_LIMIT_BARS:]
    books = []
    for stage, levels in zip(shown, nearest, strict=True):
        books.append(_limit_bars(stage, [levels.get(limit) for limit in drawn]))

    reading = ["The dotted line is the limit, and a breach is red."]
    if any(LONGEST_USE in bars.values for bars in books):
        reading.append(f"Bars stop at {LONGEST_USE:.0%}.")
    if any(limit.is_floor for limit in drawn):
        reading.append("A floor's bar grows as the level falls towards it.")
    if any(limit.bound == 0 for limit in drawn):
        reading.append("A limit of zero is unused until the level reaches it.")
    if left_out:
        breached = sum(any(urgency(limit)[0]) for limit in left_out)
        reading.append(f"Not drawn: {len(left_out):,} more, {breached or 'none'} of them breached.")
    if shown[-1].book.unchecked:
        reading.append("Limits that could not be checked are not drawn.")
    names = [plain_name(limit) for limit in drawn]
    return Picture("How much of each limit is used", " ".join(reading), names, {"Used": books}, shows_use=True)


def _limit_bars(shown: _Shown, levels: list[Level | None]) -> BarSeries:
    """One book's bar for each limit. A limit on each short, say, has no level in a book without any."""
    no_level = "none" if shown.is_last else ""
    uses, labels, breached = [], [], []
    for level in levels:
        if level:
            uses.append(min(share_used(level), LONGEST_USE))
            labels.append(_level_label(level, shown.book))
            breached.append(_is_breach(level))
        else:
            uses.append(0.0)
            labels.append(no_level)
            breached.append(False)
    return shown.bars(uses, labels, breached)


def _level_label(level: Level, book: BookRisk) -> str:
    label = figure_text(level.value, level.limit)
    # These two also cover stocks that are not among the fund's instruments.
    is_of_a_stock = level.stock is not None or isinstance(level.limit, MaxWeight | MaxActiveWeight)
    if is_of_a_stock and not isinstance(level.limit, Named | NoTrade):
        label = f"{level.subject} {label}"
    if not _is_breach(level):
        return label
    others = sum(breach.limit == level.limit for breach in book.breaches) - 1
    if others:
        return f"{label} BREACHED, and {others:,} more"
    return f"{label} BREACHED"


def _holdings(study: BookStudy, shown: list[_Shown]) -> Picture:
    weights = np.array([stage.book.weights for stage in shown])
    shares = np.array([stage.risk_shares for stage in shown])
    sizes = np.abs([*weights, *shares]).max(axis=0)
    held = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    drawn, rest = held[:MOST_HOLDING_BARS], held[MOST_HOLDING_BARS:]
    drawn = drawn[np.lexsort(-weights[::-1, drawn])]
    panels = {
        measure: [stage.bars(row[drawn].tolist()) for stage, row in zip(shown, figures, strict=True)]
        for measure, figures in (("Weight", weights), ("Risk share", shares))
    }
    reading = ["A holding whose risk share is above its weight is riskier than the rest."]
    if min(weights[:, drawn].min(initial=0), shares[:, drawn].min(initial=0)) < 0:
        reading.append("Below zero, a weight is a short, and a risk share is a hedge.")
    if rest.size:
        parts = []
        for stage, weight, share in zip(shown, weights[:, rest].sum(1), shares[:, rest].sum(1), strict=True):
            which = f" ({stage.name.lower()})" if len(shown) > 1 else ""
            parts.append(f"{weight:z.1%} of the value and {share:z.1%} of the risk{which}")
        reading.append(f"These are the {drawn.size} largest of {held.size:,}. The rest come to {'; '.join(parts)}.")
    title = "Weights and risk shares"
    if len(shown) > 1:
        title += ", before and after"
    return Picture(title, " ".join(reading), [study.forecast.tickers[place] for place in drawn], panels)


def _stress_losses(study: BookStudy, shown: list[_Shown]) -> Picture:
    by_book = [stresses_of(study, stage.book) for stage in shown]
    losses = np.array([[stress.loss for stress in stresses] for stresses in by_book])
    # By the larger loss, so that a stress which the trades make worse is not left out.
    worst_first = np.argsort(-losses.max(axis=0), kind="stable")
    count = MOST_STRESSES if losses.any() else 0
    drawn = worst_first[:count]
    books = [stage.bars(*_labelled(row[drawn])) for stage, row in zip(shown, losses, strict=True)]
    title = "Losses under stress"
    if study.benchmark:
        of_benchmark = np.array([stress.loss for stress in stresses_of(study, study.benchmark)])
        books.append(BarSeries("Benchmark", BENCHMARK, *_labelled(of_benchmark[drawn])))
        title += ", beside the benchmark"
    reading = "As shares of the value. A past period is at its worst point."
    if drawn.size < losses.shape[1]:
        reading += f" These are the {drawn.size} worst of {losses.shape[1]}."
    return Picture(title, reading, [by_book[0][place].name for place in drawn], {"Loss": books})


def _labelled(losses: Floats) -> tuple[list[float], list[str]]:
    return losses.tolist(), list(map(_loss_label, losses))


def _loss_label(loss: float) -> str:
    if np.isnan(loss):
        return ""
    if round(loss, 3) < 0:
        return f"{-loss:.1%} gain"
    return f"{loss:z.1%}"
