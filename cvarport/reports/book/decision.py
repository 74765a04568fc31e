"""The sections of the first two pages that ``risk`` and ``run`` share, each with its books side by side."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cvarport.books.liquidity import PARTICIPATION
from cvarport.mandates.limit import TOLERANCE
from cvarport.market.currencies import money
from cvarport.numerics.arrays import Floats
from cvarport.reports.book import tables, words
from cvarport.reports.book.limit_words import headroom_section
from cvarport.reports.book.profit import profit_paragraph
from cvarport.reports.brief import MOST_GROUPS, Section
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.assessment.book_study import BookStudy
from cvarport.studies.preparation import NOTIONAL_VALUE

# How many stocks the table of what changed the CVaR lists: a judgement of the room there.
MOST_STOCKS_BEHIND = 5
# By stage: now, target or what_if. The last is the one to be decided on.
Books = Mapping[str, BookRisk]


def fund_value(study: BookStudy) -> float:
    """The dollars that amounts are stated on: the book's value, or a notional one if it has none."""
    value = next(iter(study.books.values())).value
    return NOTIONAL_VALUE if np.isnan(value) else value


def standing_section(study: BookStudy, lead: BookRisk, subject: str) -> Section:
    """Today's CVaR against the past year's and the benchmark's.

    `subject` names the `lead` book, whose history the study has.
    """
    table = tables.standing_table(study)
    table = table.assign(cvar_dollars=table["cvar"] * table["value"].fillna(NOTIONAL_VALUE), cvar_share=table["cvar"])
    table = table[["book", "cvar_dollars", "cvar_share", "next_cvar", "month_ago", "year_median", "year_high"]]
    if study.settings.horizon == 1:
        table = table.drop(columns="next_cvar")
    if study.settings.index:
        table = table.replace({"book": {"benchmark": f"Benchmark, {study.settings.index}"}})
    reading = []
    if np.isnan(lead.value):
        reading.append(f"Amounts are for {money(NOTIONAL_VALUE, study.prices.currency)}.")
    if study.mandate.budget < study.mandate.fund.investable - TOLERANCE:
        reading.append("Equal weights keep the cash buffer too.")
    reading.append("The past figures are for the same weights, at each day's volatilities.")
    lines = [words.weather_sentence(study.history, subject), *words.benchmark_sentences(study, lead, subject)]
    liquidity = _liquidity_sentence(study, lead, subject)
    if liquidity:
        lines.append(liquidity)
    title = "Against the past year and the benchmark" if lead.relative else "Against the past year"
    return Section(title, table, " ".join(reading), lines=lines)


def groups_section(study: BookStudy, books: Books, risk_shares: Mapping[str, Floats]) -> dict[str, Section]:
    """Each book's weight and risk share by group, the riskiest first. Empty with under two groups."""
    if not study.prices.groups:
        return {}
    by_stage = {
        stage: tables.groups_table(study, book, risk_shares[stage]).set_index("group") for stage, book in books.items()
    }
    table = _side_by_side(by_stage).join(next(iter(by_stage.values())).filter(["benchmark_weight"]))
    table = table[table.any(axis=1)]
    largest_shares = table[[f"risk_share_{stage}" for stage in books]].max(axis=1).to_numpy()
    table = table.iloc[np.argsort(-largest_shares, kind="stable")].reset_index()
    if len(table) <= 1:
        return {}
    return {"groups": Section("Risk by commodity", table, most_rows=MOST_GROUPS)}


def currencies_section(study: BookStudy, books: Books) -> dict[str, Section]:
    """Each book's weight and risk share by currency. Empty with only one."""
    by_stage = {stage: tables.currencies_table(book, study).set_index("currency") for stage, book in books.items()}
    table = _side_by_side(by_stage)
    if len(table) <= 1:
        return {}
    reading = "By the currency that each holding is priced in. Its risk includes that of the exchange rate."
    return {"currencies": Section("Risk by currency", table.fillna(0.0).reset_index(), reading)}


def _side_by_side(by_stage: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Each book's weights and risk shares, in columns named for its stage."""
    parts = [table[["weight", "risk_share"]].add_suffix(f"_{stage}") for stage, table in by_stage.items()]
    return pd.concat(parts, axis=1)


def others_section(study: BookStudy) -> dict[str, Section]:
    """The statement's lines that are neither instruments nor cash, if it has any."""
    table = tables.others_table(study)
    if table.empty:
        return {}
    reading = "They count in the book's value, and get no orders."
    section = Section("Other lines of the holdings", table.dropna(axis=1, how="all"), reading, part="details")
    return {"other_lines": section}


def _liquidity_sentence(study: BookStudy, book: BookRisk, subject: str) -> str:
    """How fast the book could be sold, and at what cost. Empty if it has no value or no holdings."""
    if np.isnan(book.value) or not book.weights.any():
        return ""
    if not book.liquidity:
        return "Without volumes, market impact and the time to sell are unknown."
    first, *later = book.liquidity
    currency = study.prices.currency
    parts = [f"{first.share_sold:.0%} of {subject} could be sold in a day, at a cost of {money(first.cost, currency)}"]
    for before, sale in zip(book.liquidity, later, strict=False):
        if sale.value_sold > before.value_sold:
            parts.append(f"{sale.share_sold:.0%} in {sale.days} days, at a cost of {money(sale.cost, currency)}")
    return f"At {PARTICIPATION:.0%} of each stock's turnover, {'; '.join(parts)}."


def changes_section(study: BookStudy) -> Section:
    """The profit and the change in CVaR since an earlier study; without one, the CVaR a month ago."""
    if study.changes is None:
        advice = "Pass an earlier output folder as --since for the change in CVaR and its causes."
        return Section("What changed", lines=[_since_a_month_ago(study)], advice=[advice])
    lines = []
    if study.profit:
        lines.append(profit_paragraph(study.profit))
    lines += words.change_sentences(study.changes, has_profit=bool(lines))
    return Section("What changed", lines=lines, cautions=words.doubtful_losses(study, study.changes))


def _since_a_month_ago(study: BookStudy) -> str:
    standing = next(iter(study.books.values())).standing
    if not standing.next_cvar > 0:
        return "There is no earlier study to compare with."
    subject = "the book held" if study.valuation else "the target"
    return (
        f"Volatility alone took the one-day CVaR of {subject} from "
        f"{standing.month_ago:.2%} a month ago to {standing.next_cvar:.2%}."
    )


def behind_the_decision(study: BookStudy, book: BookRisk, subject: str) -> dict[str, Section]:
    """The sections of detail on one book: its headroom, shocks, worst periods, replays and changes."""
    sections = {
        "headroom": headroom_section(book.checked_levels, subject),
        "shocks": Section(
            f"Shocks to {subject}",
            tables.shocks_table(book).rename(columns={"ticker": "scenario"}),
            "Each is one day's move, carried to the other stocks by the fitted dependence or a driver's betas.",
            part="details",
        ),
        "worst": Section(
            f"The worst days and months of {subject}",
            tables.periods_table(book.worst_periods).groupby("period").head(3),
            "Today's weights, restored each day. A month is any run of 21 trading days.",
            part="details",
        ),
        "periods": Section(
            f"Past periods, replayed with {subject}",
            tables.replays_table(book, study).drop(columns=["start", "end"]),
            "The loss is at the worst point, with today's weights restored each month. A stock without prices then has "
            "a modelled return.",
            part="details",
        ),
    }
    if study.changes and not study.given.is_rerun(study.settings):
        by_stock = tables.changes_by_stock(study.changes).head(MOST_STOCKS_BEHIND)
        reading = "In points of the book's value."
        sections["changed_stocks"] = Section("The stocks behind the change", by_stock, reading, part="details")
    return {key: section for key, section in sections.items() if len(section.table)}
