"""The decision in words, and the order of the whole brief."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cvarport.allocation.registry import EQUAL_WEIGHT, MIN_CVAR
from cvarport.market.currencies import money
from cvarport.market.findings import findings_table
from cvarport.reports.book import decision
from cvarport.reports.book import words as shared
from cvarport.reports.book.exposures import exposures_section
from cvarport.reports.book.limit_words import breach_phrases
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
)
from cvarport.reports.comparison.cap_words import shares_and_caps
from cvarport.reports.comparison.model_words import (
    model_cautions,
    model_sections,
    rival_sentences,
    same_tail_sentences,
)
from cvarport.reports.comparison.range_words import (
    RANGE_COLUMNS,
    effort_notes,
    models_sentence,
    ranges_basis,
    ranges_reading,
)
from cvarport.reports.comparison.repair_words import repair_cautions, repair_sections
from cvarport.reports.comparison.rerun_words import rerun_section, rerun_sentences
from cvarport.reports.comparison.tables import expected_return
from cvarport.reports.comparison.trade_words import (
    holding_advice,
    holding_cautions,
    order_sentence,
    price_cautions,
    return_sentence,
    trade_sections,
    what_it_buys,
)
from cvarport.reports.comparison.verdict_words import (
    alarm_of,
    conflict_advice,
    limits_verdict,
    unmet_cautions,
    verdict_section,
)
from cvarport.reports.comparison.view_words import returns_basis, view_sections
from cvarport.reports.phrases import LEAST_SHOWN, amount
from cvarport.reports.titles import aim_of, capitalised
from cvarport.settings import percent
from cvarport.studies.assessment.book_study import AFTER, NOW
from cvarport.studies.comparison.study import TARGET, Comparison

# With fewer days of data in the tail than this, the report warns that the CVaR is rough. It is a judgement.
FEWEST_TAIL_DAYS = 10
TERMS = [
    "CVaR is the average loss in the worst cases, as a share of the portfolio's value. It is a forecast from past "
    "prices, and single days can be much worse.",
    "Each model estimates in its own way how the stocks move together, and so has its own CVaR. The common yardstick "
    "measures every portfolio alike, so compare models on that.",
    "Weight unlike headline is the share of the money that would have to move to reach the headline portfolio. Past "
    "return is what today's weights would have earned on the data that chose them: it is no forecast.",
]
# How many of the target's holdings the first pages show: a judgement of the room there.
MOST_WEIGHTS = 25
# The most lines that the command prints without ``--full``: a judgement of one screen.
SCREEN_LINES = 50


def subject_of(study: Comparison) -> str:
    """What the report calls the target portfolio, which the orders need not go to."""
    if study.decided_model == study.headline:
        return "the target"
    return f"the {study.settings.titles[study.headline]} portfolio"


def make_brief(study: Comparison) -> Brief:
    """All that ``run`` says."""
    findings = _findings(study)
    sections = _sections(study, findings)
    accepted = "" if study.is_in_doubt else shared.unmeasured_sentence(study)
    worth = f"{_worth(study)} {accepted}".strip()
    same_tail = same_tail_sentences(study)
    # Only without orders does the first screen set the target beside equal weights.
    facts = [worth] if study.rebalance else [worth, *same_tail]
    return Brief(
        title=_title(study),
        answer=[worth, *same_tail, _source(study), *_comparisons(study)],
        cautions=_cautions(study),
        sections=sections,
        basis=[
            *data_basis(study.prices, study.margins.returns.dates),
            *shared.cash_basis(study),
            *shared.forecast_basis(study, study.decided),
            *_precision(study),
            *ranges_basis(study),
        ],
        terms=TERMS,
        alarm=alarm_of(study),
        figures=_figures(study),
        advice=[
            *shared.unmeasured_advice(study),
            *conflict_advice(study),
            *shared.failure_advice(study.runs, study.settings.titles),
            *holding_advice(study),
        ],
        glance=_glance(study, [*facts, *excluded_in_brief(findings)], sections),
    )


def _findings(study: Comparison) -> pd.DataFrame:
    """What cleaning found, without the stocks that the user dropped since an earlier study: those are told as that."""
    findings = findings_table(study.findings)
    if not study.rerun:
        return findings
    earlier = study.rerun.earlier
    dropped = study.prices.outside & {*earlier.candidates, *earlier.deciding_benchmark}
    return findings[~findings["ticker"].isin(dropped)]


def _sections(study: Comparison, findings: pd.DataFrame) -> dict[str, Section]:
    """The brief's sections, in the order that they are read."""
    books = {NOW: study.books[NOW], TARGET: study.decided} if study.holds_stocks else {TARGET: study.decided}
    shares = {stage: book.risk_shares for stage, book in books.items()}
    shares[TARGET] = study.limited_shares(study.decided_model, study.settings.leading)
    doubts = repair_cautions(study) + price_cautions(study) + shared.series_cautions(study)
    return {
        **_leading_sections(study),
        "limits": verdict_section(study, books),
        "standing": decision.standing_section(study, study.books[TARGET], subject_of(study)),
        **decision.groups_section(study, books, shares),
        **decision.currencies_section(study, books),
        **exposures_section(study, books),
        "stresses": stresses_section(study, books, study.decided_model, decision.fund_value(study)),
        **options_section(study),
        **_book_changes(study),
        **doubts_section(doubts, findings),
        **decision.behind_the_decision(study, study.decided, "the target"),
        **decision.others_section(study),
        **repair_sections(study),
        **excluded_section(findings),
    }


def _leading_sections(study: Comparison) -> dict[str, Section]:
    """The study's own question comes first: the orders, or else the portfolio and the models."""
    sections = {**trade_sections(study), "portfolio": _portfolio(study), **model_sections(study)}
    if study.rerun:
        changes = rerun_section(study, study.rerun)
        if len(changes.table):
            sections["changes"] = changes
    return sections | view_sections(study)


def _book_changes(study: Comparison) -> dict[str, Section]:
    """The change in a book's CVaR, or since an earlier book. A rerun has a section of its own."""
    if study.rerun is None and (study.holds_stocks or study.changes is not None):
        return {"changes": decision.changes_section(study)}
    return {}


def _comparisons(study: Comparison) -> list[str]:
    """Paragraphs that compare the models, and the study with any earlier one.

    Beside orders, `_source` has the models.
    """
    if study.rebalance:
        return []
    paragraphs = [" ".join([models_sentence(study), *effort_notes(study)]).strip()]
    if study.rerun:
        paragraphs.append(" ".join(rerun_sentences(study, study.rerun)))
    return list(filter(None, paragraphs))


def _figures(study: Comparison) -> dict[str, str]:
    value, currency = decision.fund_value(study), study.prices.currency
    measure = capitalised(shared.measure_name(study))
    if not study.rebalance:
        target = study.books[TARGET]
        return {
            measure: f"{target.cvar:.2%}",
            f"CVaR on {amount(value, currency)}": amount(target.cvar * value, currency),
            "CVaR of equal weights": f"{study.assessed[study.headline][EQUAL_WEIGHT].cvar:.2%}",
            "Stocks held": f"{np.count_nonzero(target.weights[study.forecast.is_stock]):,}",
        }
    trade = study.rebalance.trade
    after = f"{study.books[AFTER].cvar:.2%}"
    if study.holds_stocks:
        cvars = {f"{measure} now": f"{study.books[NOW].cvar:.2%}", "CVaR after": after}
    else:
        cvars = {f"{measure} after": after}
    return {
        "Value": amount(value, currency),
        **cvars,
        "Orders": f"{np.count_nonzero(trade.orders):,}",
        "Cost of the orders": amount(trade.costs.sum(), currency),
    }


def _glance(study: Comparison, facts: list[str], sections: dict[str, Section]) -> Glance:
    """The one screen that is printed: the orders, or with nothing to trade, the target."""
    context = [_source(study)]
    if "views" in sections:
        context += sections["views"].lines[1:]  # the first only names the prior
    if study.profit:
        context.append(profit_headline(study.profit))
    context += shared.benchmark_sentences(study, study.books[TARGET], subject_of(study))
    rebalance = study.rebalance
    if rebalance is None:
        main = sections["portfolio"]
        main = replace(main, table=main.table.drop(columns="name", errors="ignore"))
        verdict = [*_comparisons(study), limits_verdict(study)]
        return Glance(SCREEN_LINES, facts, main, "in tables/weights.csv", verdict, context)
    if study.holds_stocks and study.books[NOW].breaches:
        facts = [*facts, f"Outside its limits now: {breach_phrases(study.books[NOW].breaches, 2)}."]
    orders = sections["orders"]
    main = Section(f"Orders. {orders.reading}", orders.table.drop(columns="share_of_turnover", errors="ignore"))
    return Glance(
        SCREEN_LINES,
        facts,
        main,
        "in tables/trades.csv",
        [limits_verdict(study), return_sentence(study, rebalance), order_sentence(study, rebalance)],
        [what_it_buys(study, rebalance), *context],
        alarm_of(study, most_named=1),
    )


def _title(study: Comparison) -> str:
    if study.settings.cure:
        return "Bringing the book back inside its limits"
    aim = aim_of(study.settings.portfolio)
    if study.holds_stocks:
        return f"Rebalancing to the {aim} portfolio"
    return f"{capitalised(aim)} portfolio"


def _worth(study: Comparison) -> str:
    """The opening sentences: the value and its CVaR."""
    currency = study.prices.currency
    value = decision.fund_value(study)
    measure = shared.measure_name(study)
    date = f"As of {study.forecast.date:%Y-%m-%d}"

    def cvar(stage: str) -> str:
        book = study.books[stage]
        return f"{money(book.cvar * book.value, currency)} ({book.cvar:.2%})"

    if study.holds_stocks:
        return (
            f"{date} the book is worth {money(value, currency)}"
            f"{shared.others_phrase(study.books[NOW].book, currency)}{_after_flow(study)}. "
            f"Its {measure} is {cvar(NOW)} now, and "
            f"{cvar(AFTER)} after the orders."
        )
    if study.rebalance:
        return f"{date}, investing the {money(value, currency)} of cash gives a {measure} of {cvar(AFTER)}."
    size = "on" if study.settings.portfolio_value else "for each"
    target, equal = study.books[TARGET].cvar, study.assessed[study.headline][EQUAL_WEIGHT].cvar
    periods = "days" if study.settings.horizon == 1 else f"{study.settings.horizon}-day periods"
    return (
        f"{date} the target portfolio has a {measure} of {target:.2%}, against {equal:.2%} for "
        f"equal weights. On the worst {percent(1 - study.settings.confidence)} of {periods}, expect to lose "
        f"{money(target * value, currency)} on average {size} {money(value, currency)} invested."
    )


def _after_flow(study: Comparison) -> str:
    cash = study.settings.cash
    if cash < 0:
        return f", once {money(-cash, study.prices.currency)} is withdrawn"
    return ""


def _source(study: Comparison) -> str:
    """Where the target comes from, and what it holds."""
    if study.settings.cure:
        return "The target is the cheapest way to cure the book. It is found on the common yardstick, by no model."
    held = study.decided_portfolio.weights[study.mandate.fund.is_eligible]
    shorts = (held < 0).sum()
    of_them_short = f", {shorts} of them short" if shorts else ""
    source = (
        f"The target comes from one model, {study.settings.titles[study.decided_model]}, and holds "
        f"{(held != 0).sum()} of the {len(held)} eligible stocks{of_them_short}."
    )
    exposure = shared.exposure_sentence(study.decided.book)
    models = models_sentence(study) if study.rebalance else ""
    return " ".join(filter(None, [source, *_cash_and_return(study), exposure, models, *rival_sentences(study)]))


def _portfolio(study: Comparison) -> Section:
    """The table of the target's weights. With orders to show, the first pages have no room for it."""
    table = shares_and_caps(study).drop(columns="cap")
    reading = "A stock's risk share is the part of the portfolio's CVaR that it causes."
    if study.ranges and study.decided_model == study.headline:
        ranges = study.tables["weight_ranges"].set_index("ticker").rename(columns=RANGE_COLUMNS)
        table = ranges.assign(risk_share=table["risk_share"])
        reading = f"{ranges_reading(study)} {reading}"
    else:
        table["volatility"] = study.margins.volatility
    table = table[table["weight"] != 0].sort_values("weight", ascending=False, kind="stable")
    if not study.rebalance and study.settings.portfolio_value:
        table.insert(1, "value", table["weight"] * study.settings.portfolio_value)
    for column, labels in (("group", study.prices.groups), ("name", study.prices.names)):
        if labels:
            table[column] = [labels.get(ticker, "") for ticker in table.index]
    section = Section(
        "The target portfolio",
        table.reset_index(names="ticker"),
        reading,
        ends_in_prose=bool(study.prices.names),
    )
    if study.rebalance:
        return replace(section, part="details")
    return replace(section, most_rows=MOST_WEIGHTS)


def _precision(study: Comparison) -> list[str]:
    """How near the target is to its model's best, and how it fares on fresh scenarios."""
    gap, fresh = study.precision[study.decided_model]
    lines = []
    if gap is not None and study.settings.leading == MIN_CVAR:
        lines.append(_gap_sentence(study, gap))
    if fresh:
        cvar, error, shares = fresh[study.settings.leading]
        lines.append(
            f"On its model's {study.settings.scenarios:,} scenarios the target's CVaR is "
            f"{study.decided_portfolio.cvar:.2%}. On as many fresh ones it is {cvar:.2%} (Monte Carlo error "
            f"{error:.3%}), and the largest risk share is {shares.max():.1%}."
        )
    return lines


def _gap_sentence(study: Comparison, gap: float) -> str:
    bound = f"the target's CVaR is at most {gap:.2%} above the least that the limits allow"
    if study.settings.risk == "scenario" or (study.settings.risk == "gaussian" and study.settings.horizon == 1):
        return f"On its model, {bound}."
    return (
        f"On its model, with the tail factor held at the target's own, {bound}. Another portfolio has another tail "
        "factor, and so may report a lower CVaR."
    )


def _cash_and_return(study: Comparison) -> list[str]:
    budget, portfolio = study.settings.max_cvar, study.decided_portfolio
    cash = study.mandate.fund.investable - portfolio.invested
    hedged = -portfolio.weights[study.mandate.fund.is_hedge].sum()
    lines = []
    if hedged > 0:
        lines.append(f"It sells futures on {hedged:.1%} of its value.")
    is_over = any(level.limit.setting == "max_cvar" for level in portfolio.broken)
    if cash >= LEAST_SHOWN:
        standing = "and is still over" if is_over else "within"
        reason = f", {standing} the CVaR budget of {percent(budget)}" if budget else ""
        if budget and not study.mandate.on_yardstick and round(portfolio.cvar, 4) > round(study.decided.cvar, 4):
            reason += f", which also holds its model's own figure of {portfolio.cvar:.2%}"
        lines.append(f"It keeps {cash:.1%} in cash{reason}.")
    elif budget and not is_over:
        lines.append(f"It needs no cash to meet the CVaR budget of {percent(budget)}.")
    if study.mandate.fund.has_annual_returns:
        expected = expected_return(study, portfolio.weights.to_numpy())
        lines.append(f"{returns_basis(study)}, its expected return is {expected:.1%} a year.")
    return lines


def _cautions(study: Comparison) -> list[str]:
    cautions = unmet_cautions(study)
    tail_days = len(study.margins.returns.dates) * (1 - study.settings.confidence)
    if tail_days < FEWEST_TAIL_DAYS:
        cautions.append(
            f"At this confidence the tail holds only {tail_days:.1f} days of the data, so the CVaR is rough and "
            "probably too low. Use a longer history or a lower confidence."
        )
    cautions += shared.failure_cautions(study.runs, study.settings.titles)
    if study.headline != study.settings.preferred_model:
        titles = study.settings.titles
        cautions.append(f"{titles[study.headline]} leads in place of {titles[study.settings.preferred_model]}.")
    # Without orders the models come first, and their section has this caution for all of them.
    if study.rebalance:
        cautions += model_cautions(study, [study.decided_model])
    return cautions + holding_cautions(study)
