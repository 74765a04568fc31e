"""What ``risk`` and ``run`` both say of a book: its weather, benchmark and changes."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from cvarport.books.book import Book
from cvarport.books.options import lacks_terms
from cvarport.market.currencies import money
from cvarport.market.instruments import of_kind
from cvarport.market.options import EXAMPLE
from cvarport.market.statement import OtherLine
from cvarport.market.tickers import name_some
from cvarport.reports.book.limit_words import MOST_NAMED
from cvarport.reports.phrases import exact_amount, loss_or_gain
from cvarport.reports.titles import capitalised
from cvarport.risk.replays import CRISES
from cvarport.settings import percent
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.assessment.book_study import BookStudy
from cvarport.studies.assessment.changes import Changes
from cvarport.studies.assessment.history import RiskHistory
from cvarport.studies.benchmarks import unpriced_members
from cvarport.studies.model_run import Runs

# A day is stormy if its CVaR is above this share of past days', and calm if it is below as many.
# A judgement: the top and bottom quarters.
STORMY = 0.75
# A series that ends more calendar days than this before the study is pointed out. A week is a judgement.
STALE_DAYS = 7


def weather_sentence(history: RiskHistory, subject: str) -> str:
    """Whether today's CVaR is high or low against that of past days."""
    path = history.next_cvar
    today, median = path[-1], np.median(path)
    if not median > 0:
        return "The book is all cash."
    calmer = (path < today).mean()
    weather = "neither calm nor stormy"
    if calmer >= STORMY:
        weather = "stormy"
    elif calmer <= 1 - STORMY:
        weather = "calm"
    side, share = ("higher", calmer) if calmer >= 0.5 else ("lower", (path > today).mean())
    return (
        f"Today is {weather} for these stocks. The one-day CVaR of {subject} is {today / median:.1f} times "
        f"its median since {history.date[0]:%B %Y}, and {side} than on {int(100 * share)}% of those days."
    )


def measure_name(study: BookStudy) -> str:
    """As in "one-day 95% CVaR"."""
    span = "one-day" if study.settings.horizon == 1 else f"{study.settings.horizon}-day"
    return f"{span} {percent(study.settings.confidence)} CVaR"


def agreement(cvars: Iterable[float]) -> str:
    """What several models say of a CVaR, to the places that are shown."""
    ordered = sorted(cvars)
    low, high = f"{ordered[0]:.2%}", f"{ordered[-1]:.2%}"
    if low == high:
        return f"agree on a CVaR of {low}"
    return f"put the CVaR between {low} and {high}"


def unmeasured_sentence(study: BookStudy, most: int = MOST_NAMED) -> str:
    """The lines of the book whose risk is not measured. Empty if there are none."""
    if not study.unmeasured:
        return ""
    listed = name_some((_described(line, study.prices.currency) for line in study.unmeasured), most)
    if study.is_in_doubt:
        return f"RISK NOT MEASURED for {listed}."
    return f"The risk of {listed} is not measured, which has been accepted."


def unmeasured_advice(study: BookStudy) -> list[str]:
    """The options that would measure those lines, or accept them as they are."""
    advice = []
    options = [line.code for line in study.unmeasured if lacks_terms(line, study.settings.options)]
    if options:
        advice.append(f"To measure {name_some(options, MOST_NAMED)}, give its terms with --options, as in {EXAMPLE}.")
    if study.is_in_doubt:
        advice.append("Pass --allow-unmeasured to check the limits without what is not measured.")
    return advice


def cash_basis(study: BookStudy) -> list[str]:
    """A sentence on the cash among the holdings, before any flow, if there is some."""
    added = study.settings.cash
    held = study.valuation.cash - added if study.valuation else 0.0
    if not round(held, 2):
        return []
    held_text, added_text = (exact_amount(one, study.prices.currency) for one in (held, abs(added)))
    sentence = f"The holdings include {held_text} in cash"
    if added > 0:
        sentence += f", before {added_text} comes in"
    elif added < 0:
        sentence += f", before {added_text} is withdrawn"
    return [f"{sentence}."]


def _described(line: OtherLine, currency: str | None) -> str:
    if line.kind == "unpriced":
        return f"{line.name} (no price, and left out of the value)"
    if np.isfinite(line.exposure) and line.exposure:
        return f"{line.name} (an exposure of {money(line.exposure, currency)})"
    if np.isfinite(line.value):
        return f"{line.name} ({money(line.value, currency)})"
    return f"{line.name} (of unknown value)"


def others_phrase(book: Book, currency: str | None) -> str:
    """A phrase on any loans, to follow the book's value."""
    loans = sum(line.value for line in book.others if line.kind == "loan" and line.value < 0)
    if not loans:
        return ""
    return f" after loans of {money(-loans, currency)}"


def exposure_sentence(book: Book) -> str:
    """The gross and net exposure. Empty for a book with no short and no derivative."""
    has_options = book.exposures[of_kind(book.instruments, "option")].any()
    if not ((book.exposures < 0).any() or book.exposures[book.is_future].any() or has_options):
        return ""
    gross, net = book.gross_and_net
    lines = "shorts, futures and options" if has_options else "shorts and futures"
    return f"With its {lines}, it is exposed to {gross:.1%} of its value gross, and {net:z.1%} net."


def failure_cautions(runs: Runs, titles: Mapping[str, str]) -> list[str]:
    """A caution for each model that has no portfolio.

    Why limits cannot be met is told by their options, so it is left to `failure_advice`.
    """
    cautions = []
    for model, run in runs.items():
        if not run.error:
            continue
        if run.failure == "failed":
            cautions.append(f"{titles[model]} failed: {str(run.error).rstrip('.')}.")
        else:
            cautions.append(f"{titles[model]} has no portfolio within the limits.")
    return cautions


def failure_advice(runs: Runs, titles: Mapping[str, str]) -> list[str]:
    """For each model that cannot meet the limits, why not, by their options."""
    return [f"{titles[model]}: {run.error}" for model, run in runs.items() if run.error and run.failure == "infeasible"]


def benchmark_sentences(study: BookStudy, book: BookRisk, subject: str) -> list[str]:
    """A sentence on the book's beta, tracking error and active CVaR, if there is a benchmark."""
    relative = book.relative
    if relative is None:
        return []
    return [
        f"{capitalised(subject)} has a beta of {relative.beta:.2f} to {study.settings.index or 'the benchmark'}, a "
        f"tracking error of {relative.tracking_error:.1%} a year, and an active CVaR of {relative.active_cvar:.2%}."
    ]


def change_sentences(changes: Changes, has_profit: bool) -> list[str]:
    """How the CVaR has changed since an earlier study, and why.

    The profit, if it is told, already sets a single day against its forecast.
    """
    earlier = changes.earlier
    totals = {cause: parts.sum() for cause, parts in changes.by_cause.items()}
    shown = {cause: change for cause, change in totals.items() if cause != "flows" or round(change, 4)}
    causes = ", ".join(f"{cause} {round(100 * change, 2) + 0:+.2f}" for cause, change in shown.items())
    whose = "target's " if earlier.book == "target" else ""
    lines = [
        f"Since {earlier.date:%Y-%m-%d} the CVaR has gone from the {whose}{earlier.figures.cvar:.2%} of then to "
        f"{earlier.figures.cvar + sum(totals.values()):.2%}. In points: {causes}. "
        f"{name_some(changes.tickers[:3])} changed it most."
    ]
    is_told = has_profit and changes.losses.size == earlier.horizon == 1
    if not is_told:
        lines += losses_since_sentences(changes, "that book")
    return lines


def losses_since_sentences(changes: Changes, subject: str) -> list[str]:
    """How the earlier forecast fared, if a whole period has passed."""
    earlier, count = changes.earlier, changes.losses.size
    if not count:
        return []
    unit = "day" if earlier.horizon == 1 else f"{earlier.horizon}-day period"
    worst = changes.losses.max()
    outcome = f"lost {worst:.2%}" if worst > 0 else f"gained {-worst:.2%}"
    if count == 1:
        return [f"In the {unit} since, {subject} {outcome}, against a VaR of {earlier.figures.var:.2%}."]
    return [
        f"In the {count} {unit}s since, {subject} passed its VaR of {earlier.figures.var:.2%} on "
        f"{changes.passed_var.sum() or 'none'}, where {count * (1 - earlier.confidence):.1f} were to be "
        f"expected. At worst it {outcome}."
    ]


def doubtful_losses(study: BookStudy, changes: Changes) -> list[str]:
    """A caution for each fall of a holding since the earlier study that may be a corporate action."""
    weights = changes.earlier.weights
    return [
        f"{row.ticker}'s fall of {1 - row.move:.0%} on {row.date:%Y-%m-%d} counts as "
        f"{loss_or_gain(weights[row.ticker] * (1 - row.move), 2)} of the book. If it was a corporate action, it "
        "changed nothing: rule on it in the actions file."
        for row in study.forecast.history.findings
        if row.code == "doubtful_fall" and row.move and row.date > changes.earlier.date and weights.get(row.ticker, 0.0)
    ]


def forecast_basis(study: BookStudy, book: BookRisk) -> list[str]:
    """Sentences on how the forecast was made, and on what the replays lack."""
    if study.settings.forecast == "static":
        lines = [
            "The forecast is static: it has no scale on volatility and weights all days alike, so it lags in a crash."
        ]
    else:
        scale = study.forecast.scale_of(book.weights)[-1]
        lines = [
            "Recent days count more in how the stocks move together. "
            f"The portfolio's own recent moves scale its volatility by {scale:.2f}, where 1 is normal."
        ]
    if study.margins.clock:
        lines.append("Stocks that close at other hours are measured on one clock, so that their true links show.")
    missed = [name for name in CRISES if name not in study.assessor.periods.replays]
    if missed:
        lines.append(f"Not replayed, as the prices do not reach them: {'; '.join(missed)}.")
    repairs = len(study.earlier_repairs)
    if repairs:
        lines.append(
            f"For the replays, {repairs} earlier returns were left out or corrected: see the replay repairs table."
        )
    return lines


def series_cautions(study: BookStudy) -> list[str]:
    """Cautions on the benchmark's members that have no prices, and on series that end early."""
    cautions = unpriced_cautions(unpriced_members(study.given.benchmark, study.forecast.history), "they have stand-ins")
    ends = {name: series.last_day for name, series in study.forecast.series.items()}
    old = [f"{name} ({end:%Y-%m-%d})" for name, end in ends.items() if (study.forecast.date - end).days > STALE_DAYS]
    if old:
        cautions.append(
            f"These series end early, so their links to the stocks are as they were then: {name_some(old)}."
        )
    return cautions


def unpriced_cautions(weights: "pd.Series[float]", outcome: str) -> list[str]:
    """A caution on the benchmark's `weights` that have no prices. `outcome` says what was done about it."""
    if weights.empty:
        return []
    return [f"{weights.sum():.1%} of the benchmark has no prices ({name_some(weights.index)}), so {outcome}."]
