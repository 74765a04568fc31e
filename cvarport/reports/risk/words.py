"""The held book in words."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cvarport.books.liquidity import PARTICIPATION
from cvarport.market.currencies import money
from cvarport.market.findings import findings_table
from cvarport.market.tickers import name_some
from cvarport.reports.book import decision, tables
from cvarport.reports.book import words as shared
from cvarport.reports.book.exposures import exposures_section
from cvarport.reports.book.limit_words import (
    MOST_NAMED,
    breach_count,
    breach_phrases,
    breach_story,
    broken_limits,
    cured_sentences,
    furthest_first,
    levels_phrase,
    limits_section,
    unchecked_sentences,
)
from cvarport.reports.book.options import options_section
from cvarport.reports.book.profit import profit_headline
from cvarport.reports.book.stress_words import stresses_section
from cvarport.reports.brief import (
    Brief,
    Glance,
    Section,
    data_basis,
    doubts_section,
    excluded_in_brief,
    excluded_section,
    with_names,
)
from cvarport.reports.phrases import amount, counted
from cvarport.reports.tables import stacked
from cvarport.reports.titles import capitalised
from cvarport.studies.assessment.book_study import NOW
from cvarport.studies.assessment.history import year_before
from cvarport.studies.assessment.study import WHAT_IF, Assessment

SUBJECT = "the book"
# Judgements of the room for rows: of stocks not held that would add least risk, and of holdings on the first pages.
MOST_IDEAS = 5
MOST_HOLDING_ROWS = 10
# Without ``--full``, the most lines that the command prints, and the holdings among them. Both are judgements.
SCREEN_LINES = 25
LARGEST_RISKS = 5
CURE = "For the cheapest orders that bring it back inside, use cvarport run --cure."
TERMS = [
    "CVaR is the average loss in the worst cases, and VaR the loss at which those begin. Both are forecasts from past "
    "prices, and single days can be much worse.",
    "A stock's marginal CVaR is the CVaR that each further dollar of it adds, bought with cash. Days to trade are at "
    f"{PARTICIPATION:.0%} of its average daily turnover.",
]


def make_brief(study: Assessment) -> Brief:
    """All that ``risk`` says."""
    books, now = study.books, study.books[NOW]
    findings = findings_table(study.findings)
    doubts = [*_stand_ins(study), *_price_cautions(study), *_doubtful_moves(study), *shared.series_cautions(study)]
    limits = limits_section({stage: book.checked_levels for stage, book in books.items()}, _limits(study))
    if study.breached:
        limits = replace(limits, advice=[CURE])
    sections = {
        "standing": decision.standing_section(study, now, SUBJECT),
        "limits": limits,
        **decision.groups_section(study, books, {stage: book.risk_shares for stage, book in books.items()}),
        **decision.currencies_section(study, books),
        **exposures_section(study, books),
        "stresses": stresses_section(study, books, study.headline, decision.fund_value(study)),
        **options_section(study),
        **_holdings(study),
        "changes": decision.changes_section(study),
        **doubts_section(doubts, findings),
        **_models(study),
        **_details(study),
        **decision.others_section(study),
        **decision.behind_the_decision(study, now, SUBJECT),
        **excluded_section(findings),
    }
    cautions = list(study.valuation.notes)
    if WHAT_IF in books and books[WHAT_IF].book.cash < min(now.book.cash, 0.0):
        cautions.append("The what-if trades cost more than the cash held.")
    return Brief(
        title="The risk of the book held",
        answer=[_worth(study), *_what_if(study)],
        cautions=cautions,
        sections=sections,
        basis=[
            *data_basis(study.prices, study.margins.returns.dates),
            *shared.cash_basis(study),
            *shared.forecast_basis(study, now),
        ],
        terms=TERMS,
        alarm=_alarm(study),
        figures=_figures(study),
        advice=_advice(study),
        glance=_glance(study, findings),
    )


def _figures(study: Assessment) -> dict[str, str]:
    now, currency = study.books[NOW], study.prices.currency
    figures = {
        "Value": amount(now.value, currency),
        capitalised(shared.measure_name(study)): f"{now.cvar:.2%}",
        "CVaR, amount": amount(now.cvar * now.value, currency),
    }
    if study.profit:
        label = "Loss" if study.profit.earned < 0 else "Gain"
        figures[f"{label} since {study.profit.start.date}"] = f"{abs(study.profit.earned):.2%}"
    if study.mandate.limits:
        figures["Limit breaches"] = breach_count(now)
    return figures


def _advice(study: Assessment) -> list[str]:
    advice = shared.unmeasured_advice(study)
    if study.valuation.statement.is_weights and not study.settings.portfolio_value:
        advice.append("Pass --portfolio-value for the amounts of your own book.")
    return advice


def _glance(study: Assessment, findings: pd.DataFrame) -> Glance:
    now = study.books[NOW]
    largest = holdings_table(study).head(LARGEST_RISKS)[["ticker", "weight", "risk_share", "cvar_dollars"]]
    facts = [_worth(study, most_named=1)]
    if study.profit:
        facts.append(profit_headline(study.profit))
    context = [*shared.benchmark_sentences(study, now, SUBJECT), shared.weather_sentence(study.history, SUBJECT)]
    if study.changes:
        context.insert(0, shared.change_sentences(study.changes, has_profit=True)[0])
    return Glance(
        SCREEN_LINES,
        [*facts, *excluded_in_brief(findings)],
        Section("The largest risks", largest),
        "in tables/positions.csv",
        [*_what_if(study, most_named=1), _verdict(study)],
        context,
        _alarm(study, is_short=True),
    )


def _verdict(study: Assessment) -> str:
    if not study.mandate.limits:
        return "No limits are set."
    now = study.books[NOW]
    since = _breaches_since(study)
    unchecked = f"{capitalised(counted(len(now.unchecked), 'limit'))} cannot be checked. " if now.unchecked else ""
    if now.breaches:
        return f"{unchecked}The book held now breaks {broken_limits(now.breaches)}{since}. {CURE}"
    if now.unchecked:
        return f"{unchecked}No other is breached."
    verdict = f"Every limit holds now{since}."
    nearest = furthest_first(now.checked_levels)[:1]
    if nearest:
        verdict += f" Nearest: {levels_phrase(nearest)}."
    return verdict


def _breaches_since(study: Assessment) -> str:
    """How many breaches are new and how many cured since an earlier study, in brackets. Empty if none."""
    if not study.changes:
        return ""
    states = [story.state for story in study.books[NOW].stories.values()]
    changes = [
        f"{counted(states.count(state), 'breach', 'breaches')} {state}" for state in ("new", "cured") if state in states
    ]
    if not changes:
        return ""
    return f" ({', '.join(changes)})"


def _alarm(study: Assessment, is_short: bool = False) -> str:
    parts = []
    if study.breached:
        now = study.books[NOW]
        story = breach_phrases(now.breaches, 1) if is_short else breach_story(now, study.changes is not None)
        parts.append(f"LIMIT BREACHED: {story}.")
    if study.is_in_doubt:
        most_named = 1 if is_short else MOST_NAMED
        parts.append(shared.unmeasured_sentence(study, most_named))
    return " ".join(parts)


def _worth(study: Assessment, most_named: int = MOST_NAMED) -> str:
    """The opening sentences: the book's value, cash, CVaR and VaR."""
    now = study.books[NOW]
    currency = study.prices.currency
    figures = (
        f"As of {study.forecast.date:%Y-%m-%d} the book is worth {money(now.value, currency)}"
        f"{shared.others_phrase(now.book, currency)}, with "
        f"{now.book.cash / now.value:z.1%} in cash. Its {shared.measure_name(study)} is "
        f"{money(now.cvar * now.value, currency)} ({now.cvar:.2%}), and its VaR "
        f"{money(now.var * now.value, currency)} ({now.var:.2%})."
    )
    sentences = [figures, shared.exposure_sentence(now.book)]
    if not study.is_in_doubt:  # otherwise the alarm says it
        sentences.append(shared.unmeasured_sentence(study, most_named))
    return " ".join(filter(None, sentences))


def _limits(study: Assessment) -> list[str]:
    if not study.mandate.limits:
        return ["No limits are set."]
    now = study.books[NOW]
    lines = [*cured_sentences(now), *unchecked_sentences(now)]
    if study.breached or now.unchecked:
        return lines
    if WHAT_IF in study.books:
        return ["Every limit holds for the book held now.", *lines]
    return ["Every limit holds.", *lines]


def _what_if(study: Assessment, most_named: int = MOST_NAMED) -> list[str]:
    if WHAT_IF not in study.books:
        return []
    before, after = study.books[NOW], study.books[WHAT_IF]
    currency = study.prices.currency
    trades = name_some((f"{ticker} {trade}" for ticker, trade in study.settings.what_if.items()), 3 * most_named)
    sentence = (
        f"With {trades}, the CVaR goes from {before.cvar:.2%} to {after.cvar:.2%} "
        f"({money(after.cvar * after.value, currency)}), and the cash to {money(after.book.cash, currency)}."
    )
    shorted = after.book.among((after.book.values < 0) & (before.book.values >= 0)).tickers
    if shorted:
        sentence += f" That leaves {name_some(shorted, 3 * most_named)} short."
    if after.breaches:
        sentence += f" Then {breach_phrases(after.breaches, most_named)}."
    elif after.levels and not after.unchecked:
        sentence += " Every limit then holds."
    return [sentence]


def _models(study: Assessment) -> dict[str, Section]:
    if not study.runs:
        return {}
    figures = {model: books[NOW] for model, books in study.by_model.items()}
    rows = [(model, *risk) for model, risk in figures.items()]
    lines = []
    if len(figures) > 1:
        lines.append(
            f"The {len(figures)} dependence models {shared.agreement(risk.cvar for risk in figures.values())}."
        )
    section = Section(
        "The models side by side",
        pd.DataFrame(rows, columns=["model", "model_var", "model_cvar", "max_risk_share"]),
        "The book under each model. Every other figure here, but for the shocks, is on the common yardstick.",
        lines=lines,
        cautions=shared.failure_cautions(study.runs, study.settings.titles),
        part="models",
    )
    return {"models": section}


def _stand_ins(study: Assessment) -> list[str]:
    weights = np.abs(study.books[NOW].weights) * study.forecast.has_stand_in
    held = [one for one, weight in zip(study.forecast.instruments, weights, strict=True) if weight]
    if not held:
        return []
    listed = name_some((f"{one.ticker} ({one.exclusion})" for one in held), 8)
    return [f"{weights.sum():.1%} of the value has a cautious stand-in for its risk: {listed}."]


def _price_cautions(study: Assessment) -> list[str]:
    """Cautions on holdings that are valued at old or adjusted prices."""
    cautions = []
    held, today = study.valuation.positions, study.forecast.date
    quotes = study.valuation.quotes.items()
    old = [f"{ticker} ({quote.date:%Y-%m-%d})" for ticker, quote in quotes if ticker in held and quote.date < today]
    if old:
        cautions.append(f"Valued at older prices, as they have none since: {name_some(old)}.")
    adjusted = [ticker for ticker in study.prices.only_adjusted if ticker in held]
    if adjusted:
        cautions.append(
            f"Only adjusted prices are known for {name_some(adjusted)}, so their values may not be those traded."
        )
    return cautions


def _doubtful_moves(study: Assessment) -> list[str]:
    """A caution on the holdings' moves of the past year that may be corporate actions, and have no ruling."""
    held, today = study.valuation.positions, study.forecast.date
    ruled = {(action.ticker, action.date) for action in study.prices.actions}
    moves = [
        row
        for row in study.findings
        if row.ticker in held
        and row.date > year_before(today)
        and row.code in ("lone_fall", "share_change", "possible_share_change")
        and (row.ticker, row.date) not in ruled
    ]
    if not moves:
        return []
    listed = name_some((f"{row.ticker} on {row.date:%Y-%m-%d} ({row.finding})" for row in moves), MOST_NAMED)
    return [f"These moves of the past year bear on the risk: {listed}. Rule on any that is wrong in the actions file."]


def holdings_table(study: Assessment) -> pd.DataFrame:
    """The positions that are held now, the largest risk share first."""
    positions = tables.positions_table(study.books[NOW], study)
    return positions[positions["weight"] != 0].sort_values("risk_share", ascending=False, kind="stable")


def _holdings(study: Assessment) -> dict[str, Section]:
    size = "exposure" if study.books[NOW].book.is_future.any() else "value"
    columns = f"ticker {size} weight active_weight risk_share cvar_dollars marginal_cvar days_to_trade"
    held = holdings_table(study).filter(columns.split()).dropna(axis=1, how="all")
    if held.empty:
        return {}
    return {"holdings": Section("Holdings, by their share of the risk", held, most_rows=MOST_HOLDING_ROWS)}


def _details(study: Assessment) -> dict[str, Section]:
    sections = {}
    if WHAT_IF in study.books:
        books = stacked(({"book": stage}, tables.risk_table(book, study)) for stage, book in study.books.items())
        books = books.drop(columns=["var_dollars", "date", "horizon", "confidence"])
        sections["what_if"] = Section("Now, and after the what-if trades", books, part="details")
    positions = tables.positions_table(study.books[NOW], study)
    eligible = [one.ticker for one in study.forecast.instruments if one.is_tradable]
    idle = positions[(positions["weight"] == 0) & positions["ticker"].isin(eligible)]
    if len(idle):
        ideas = idle.nsmallest(MOST_IDEAS, "marginal_cvar")[["ticker", "marginal_cvar", "volatility"]]
        sections["ideas"] = Section(
            "Stocks not held that would add least risk",
            with_names(ideas, study.prices),
            "The positions table has them all.",
            part="details",
        )
    return sections
