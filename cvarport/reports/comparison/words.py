"""The decision in words, and the order of the whole brief."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from cvarport.allocation.registry import EQUAL_WEIGHT
from cvarport.mandates.check import worst_of_each
from cvarport.market.currencies import money
from cvarport.reports.brief import Brief, Section, data_basis, doubts_section, excluded_section
from cvarport.reports.comparison.cap_words import cap_lines, shares_and_caps
from cvarport.reports.comparison.model_words import leading_rows, model_cautions, model_sections, models_sentences
from cvarport.reports.comparison.repair_words import repair_cautions, repair_sections
from cvarport.reports.comparison.trade_words import holding_cautions, price_cautions, rounding_sentences, trade_sections
from cvarport.reports.exposure import decision
from cvarport.reports.exposure import words as shared
from cvarport.reports.titles import aim_of, capitalised
from cvarport.settings import percent
from cvarport.studies.comparison.exposures import CURRENT
from cvarport.studies.comparison.study import Comparison

FEWEST_TAIL_DAYS = 10
TERMS = [
    "CVaR is the average loss in the worst cases, as a share of the portfolio's value. It is a forecast from past "
    "prices, and single days can be much worse.",
    "Each model estimates in its own way how the stocks move together, and so has its own CVaR. The common yardstick "
    "measures every portfolio alike, so compare models on that.",
    "Weight unlike headline is the share of the money that would have to move to reach the headline portfolio. Past "
    "return is what today's weights would have earned on the data that chose them: it is no forecast.",
]
MOST_WEIGHTS = 25


def books_of(study: Comparison) -> decision.Books:
    now = {"model": study.trade_model, "portfolio": CURRENT}
    target = {"model": study.decided_model, "portfolio": study.settings.portfolio}
    return {"now": now, "target": target} if "now" in set(study.tables["risk"]["book"]) else {"target": target}


def subject_of(study: Comparison) -> str:
    """The target portfolio, which the orders need not go to."""
    return (
        "the target"
        if study.decided_model == study.headline
        else f"the {study.settings.titles[study.headline]} portfolio"
    )


def make_brief(study: Comparison) -> Brief:
    findings = study.tables["data_quality"]
    books = books_of(study)
    doubts = repair_cautions(study) + price_cautions(study) + shared.series_cautions(study)
    sections = {
        "standing": decision.standing_section(study, subject_of(study)),
        "limits": _limits(study, books),
        "groups": decision.groups_section(study, books),
        "stresses": decision.stresses_section(study, books, study.decided_model),
        **trade_sections(study),
        "portfolio": _portfolio(study),
        "changes": decision.changes_section(study),
        **doubts_section(doubts, findings),
        **model_sections(study),
        **decision.behind_the_decision(study, books["target"], "the target"),
        **repair_sections(study),
        **excluded_section(findings),
    }
    aim = aim_of(study.settings.portfolio)
    return Brief(
        f"Rebalancing to the {aim} portfolio" if "now" in books else f"{capitalised(aim)} portfolio",
        [_figures(study), _source(study)],
        _cautions(study),
        sections,
        [*data_basis(study.prices, study.margins.returns.dates), *shared.coverage_basis(study), *_precision(study)],
        TERMS,
    )


def _figures(study: Comparison) -> str:
    books = study.tables["standing"].set_index("book").to_dict("index")
    currency = study.prices.currency
    value = decision.fund_value(study)
    measure = shared.measure_name(study)
    date = f"As of {study.coverage.date:%Y-%m-%d}"

    def cvar(book: str) -> str:
        return f"{money(books[book]['cvar_dollars'], currency)} ({books[book]['cvar']:.2%})"

    if "now" in books and books["now"]["cvar"]:
        return (
            f"{date} the book is worth {money(value, currency)}. Its {measure} is {cvar('now')} now, and "
            f"{cvar('after')} after the orders."
        )
    if "now" in books:
        return f"{date}, investing the {money(value, currency)} of cash gives a {measure} of {cvar('after')}."
    size = "on" if study.settings.portfolio_value else "for each"
    target = books["target"]["cvar"]
    periods = "days" if study.settings.horizon == 1 else f"{study.settings.horizon}-day periods"
    return (
        f"{date} the target portfolio has a {measure} of {target:.2%}, against {books[EQUAL_WEIGHT]['cvar']:.2%} for "
        f"equal weights. On the worst {percent(1 - study.settings.confidence)} of {periods}, expect to lose "
        f"{money(target * value, currency)} on average {size} {money(value, currency)} invested."
    )


def _decided_row(study: Comparison) -> Mapping[Hashable, Any]:
    return leading_rows(study).set_index("model").to_dict("index")[study.decided_model]


def _source(study: Comparison) -> str:
    held = study.runs[study.decided_model].portfolios[study.settings.portfolio].weights[study.margins.tickers]
    source = (
        f"The target comes from one model, {study.settings.titles[study.decided_model]}, and holds "
        f"{(held > 0).sum()} of the {len(held)} eligible stocks."
    )
    return " ".join([source, *_cash_and_return(study, _decided_row(study)), *models_sentences(study)])


def _limits(study: Comparison, books: decision.Books) -> Section:
    lines = []
    if "now" in books:
        breaches = shared.breach_phrases(shared.rows_of(study, "limits", books["now"]))
        unapplied = " that you set; the default cap is only for the target" * (study.settings.max_risk_share is None)
        lines.append(
            f"The book held now is outside its limits: {breaches}."
            if breaches
            else f"The book held now breaks no limit{unapplied}."
        )
    verdict = "The target meets every limit."
    if study.runs[study.decided_model].portfolios[study.settings.portfolio].status != "ok":
        verdict = "The target cannot meet every limit."
    elif breaches := shared.breach_phrases(shared.rows_of(study, "limits", books["target"])):
        verdict = f"The target still breaks limits, in holdings that cannot be traded: {breaches}."
    lines.append(" ".join([verdict, *rounding_sentences(study)]))
    return decision.limits_section(study, books, lines + cap_lines(study, study.decided_model))


def _portfolio(study: Comparison) -> Section:
    """With orders to show, the first pages have no room for it."""
    table = shares_and_caps(study, study.decided_model).drop(columns="cap").assign(volatility=study.margins.volatility)
    table = table[table["weight"] > 0].sort_values("weight", ascending=False, kind="stable")
    if not study.holdings and study.settings.portfolio_value:
        table.insert(1, "value", table["weight"] * study.settings.portfolio_value)
    for column, labels in (("group", study.prices.groups), ("name", study.prices.names)):
        if labels:
            table[column] = [labels.get(ticker, "") for ticker in table.index]
    section = Section(
        "The target portfolio",
        table.reset_index(names="ticker"),
        "A stock's risk share is the part of the portfolio's CVaR that it causes.",
        ends_in_prose=bool(study.prices.names),
    )
    return replace(section, part="details") if study.holdings else replace(section, most_rows=MOST_WEIGHTS)


def _precision(study: Comparison) -> list[str]:
    row = _decided_row(study)
    lines = []
    if pd.notna(gap := row.get("optimality_gap", float("nan"))):
        lines.append(f"On its model, the target's CVaR is at most {gap:.2%} above the least that the limits allow.")
    if "fresh_cvar" in row:
        lines.append(
            f"On its model's {study.settings.scenarios:,} scenarios the target's CVaR is {row['model_cvar']:.2%}. On "
            f"as many fresh ones it is {row['fresh_cvar']:.2%} (Monte Carlo error {row['cvar_error']:.3%}), and the "
            f"largest risk share is {row['fresh_max_risk_share']:.1%}."
        )
    return lines


def _cash_and_return(study: Comparison, lead: Mapping[Hashable, Any]) -> list[str]:
    budget = study.settings.max_cvar
    lines = []
    if lead["cash"] >= 5e-4:
        reason = f", within the CVaR budget of {percent(budget)}" if budget else ""
        if budget and round(lead["model_cvar"], 4) > round(lead["cvar"], 4):
            reason += f", which also holds its model's own figure of {lead['model_cvar']:.2%}"
        lines.append(f"It keeps {lead['cash']:.1%} in cash{reason}.")
    elif budget:
        lines.append(f"It needs no cash to meet the CVaR budget of {percent(budget)}.")
    if "expected_return" in lead:
        lines.append(f"On your own figures, its expected return is {lead['expected_return']:.1%} a year.")
    return lines


def _cautions(study: Comparison) -> list[str]:
    cautions = []
    mandate = study.mandate
    lead = study.runs[study.decided_model].portfolios[study.settings.portfolio]
    if (
        lead.status == "nearest_feasible"
        and mandate.cap * mandate.most_holdings < 1
        and not study.settings.stock_risk_shares
    ):
        cautions.append(
            f"The {percent(mandate.cap)} cap cannot be met: risk shares sum to 100%, so among {mandate.most_holdings} "
            f"stocks the largest is at least {percent(1 / mandate.most_holdings)}. These are the nearest feasible "
            "portfolios."
        )
    elif lead.status == "nearest_feasible":
        broken = worst_of_each(lead.breaches)
        cautions.append(f"The limits cannot be met. The nearest feasible portfolio breaks {broken}.")
    if (tail_days := len(study.margins.returns.dates) * (1 - study.settings.confidence)) < FEWEST_TAIL_DAYS:
        cautions.append(
            f"At this confidence the tail holds only {tail_days:.1f} days of the data, so the CVaR is rough and "
            "probably too low. Use a longer history or a lower --confidence."
        )
    if leading_rows(study)["cvar"].max() > 1:
        cautions.append("A loss above 100% is impossible. It comes from --extrapolation plain; use bounded.")
    cautions += shared.failure_cautions(study.runs, study.settings.titles)
    if study.headline != study.settings.preferred_model:
        titles = study.settings.titles
        cautions.append(f"{titles[study.headline]} leads in place of {titles[study.settings.preferred_model]}.")
    return cautions + model_cautions(study, [study.decided_model]) + holding_cautions(study)
