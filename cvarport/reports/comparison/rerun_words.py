"""What changed since an earlier study, where neither has a book."""

import math

from cvarport.market.tickers import name_some
from cvarport.reports.book.words import losses_since_sentences
from cvarport.reports.brief import Section
from cvarport.reports.phrases import LEAST_SHOWN
from cvarport.studies.comparison.rerun import Rerun
from cvarport.studies.comparison.study import TARGET, Comparison

# Judgements of the room: for rows of changed weights on the first pages, and for stocks named in a sentence.
MOST_CHANGES = 10
MOST_LISTED = 8
# A smaller change of weight would be shown as 0.00%.
LEAST_CHANGE = 5e-5
_CAUSES = {"prices": "new prices", "stocks": "the new list of stocks", "settings": "changed settings"}


def rerun_sentences(study: Comparison, rerun: Rerun) -> list[str]:
    """What changed, what that did to the CVaR, and whether it is worth moving."""
    return [_what_changed(rerun), _by_cause(study, rerun), _old_against_new(study, rerun)]


def _what_changed(rerun: Rerun) -> str:
    lists = [
        f"{status} {name_some(tickers, MOST_LISTED)}"
        for status in ("added", "dropped")
        if (tickers := rerun.with_status(status))
    ]
    stocks = f"the list has {', and '.join(lists)}" if lists else "the stocks are the same"
    if rerun.changed_settings is None:
        settings = "That study's settings are not known, so any change in them counts under new prices."
    elif rerun.changed_settings:
        changes = (
            f"{name.replace('_', ' ')} from {_as_words(then)} to {_as_words(now)}"
            for name, (then, now) in rerun.changed_settings.items()
        )
        settings = f"Changed settings: {'; '.join(changes)}."
    else:
        settings = "No setting has changed."
    return f"Since the study of {rerun.earlier.date:%Y-%m-%d}, {stocks}. {settings}"


def _as_words(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list | tuple):
        return " ".join(map(str, value)) or "unset"
    if value is None:
        return "unset"
    if isinstance(value, float):
        return f"{value:g}"
    return str(value)


def _by_cause(study: Comparison, rerun: Rerun) -> str:
    sentences = [f"The CVaR has gone from {rerun.earlier.figures.cvar:.2%} to {study.books[TARGET].cvar:.2%}."]
    known = [
        f"{_CAUSES[cause]} {100 * change:+z.2f}" for cause, change in rerun.by_cause.items() if not math.isnan(change)
    ]
    if known:
        sentences.append(f"In points: {', '.join(known)}.")
    if len(known) < len(_CAUSES):
        sentences.append("The rest cannot be split, as one study's settings give no portfolio on the other's data.")
    return " ".join(sentences)


def _old_against_new(study: Comparison, rerun: Rerun) -> str:
    if rerun.moved < LEAST_SHOWN:
        return "The portfolio is the same."
    gap = rerun.old_cvar / study.books[TARGET].cvar - 1
    verdict = "riskier" if gap >= 0 else "less risky"
    words = (
        f"{rerun.moved:.1%} of the money is placed differently. Today the old portfolio has a CVaR of "
        f"{rerun.old_cvar:.2%}, so it is {abs(gap):.1%} {verdict} than the new one."
    )
    if rerun.stand_ins:
        words += f" That is with stand-ins for {name_some(rerun.stand_ins)}, for want of sound prices."
    return words


def rerun_section(study: Comparison, rerun: Rerun) -> Section:
    """The weights that have changed since the earlier study."""
    table = rerun.weights.reset_index(names="ticker")
    table = table.assign(weight_change=table["weight"] - table["weight_before"])
    table = table[(table["status"] != "kept") | (table["weight_change"].abs() >= LEAST_CHANGE)]
    lines = losses_since_sentences(study.changes, "the earlier portfolio") if study.changes else []
    return Section(
        "The weights before and after",
        table.sort_values("status", key=lambda status: status == "kept", kind="stable"),
        "The stocks added and dropped, and then the largest changes.",
        lines=lines,
        most_rows=MOST_CHANGES,
    )
