"""The held book in words."""

import pandas as pd

from cvarport.market.currencies import money
from cvarport.market.tickers import name_some
from cvarport.reports.brief import Brief, Section, data_basis, doubts_section, excluded_section, with_names
from cvarport.reports.exposure import decision
from cvarport.reports.exposure import words as shared
from cvarport.studies.assessment import NOW, WHAT_IF, Assessment
from cvarport.studies.exposure.books import PARTICIPATION
from cvarport.studies.exposure.history import year_before

HELD = {"book": NOW}
TRIED = {"book": WHAT_IF}
SUBJECT = "the book"
MOST_IDEAS = 5
MOST_HOLDINGS = 10
TERMS = [
    "CVaR is the average loss in the worst cases, and VaR the loss at which those begin. Both are forecasts from past "
    "prices, and single days can be much worse.",
    "A stock's marginal CVaR is the CVaR that each further dollar of it adds, bought with cash. Days to trade are at "
    f"{PARTICIPATION:.0%} of its average daily turnover.",
]


def books_of(study: Assessment) -> decision.Books:
    return {NOW: HELD} | ({WHAT_IF: TRIED} if study.settings.what_if else {})


def make_brief(study: Assessment) -> Brief:
    breaches = shared.breach_phrases(shared.rows_of(study, "limits", HELD))
    books = books_of(study)
    doubts = [*_stand_ins(study), *_doubts(study), *shared.series_cautions(study)]
    sections = {
        "standing": decision.standing_section(study, SUBJECT),
        "limits": decision.limits_section(study, books, _limits(study, breaches)),
        "groups": decision.groups_section(study, books),
        "stresses": decision.stresses_section(study, books, study.headline),
        **_holdings(study),
        "changes": decision.changes_section(study),
        **doubts_section(doubts, study.tables["data_quality"]),
        **_models(study),
        **_details(study),
        **decision.behind_the_decision(study, HELD, SUBJECT),
        **excluded_section(study.tables["data_quality"]),
    }
    overdrawn = bool(study.settings.what_if and _book(study, TRIED)["cash"] < 0)
    return Brief(
        "The risk of the book held",
        [_figures(study), *_what_if(study)],
        [*study.holdings.notes, *["The what-if trades cost more than the cash held."] * overdrawn],
        sections,
        [*data_basis(study.prices, study.margins.returns.dates), *shared.coverage_basis(study)],
        TERMS,
        alarm=f"LIMIT BREACHED: {breaches}." if breaches else "",
    )


def _book(study: Assessment, labels: shared.Labels) -> "pd.Series[float]":
    return shared.rows_of(study, "risk", labels).iloc[0]


def _figures(study: Assessment) -> str:
    book = _book(study, HELD)
    currency = study.prices.currency
    return (
        f"As of {study.coverage.date:%Y-%m-%d} the book is worth {money(book['value'], currency)}, with "
        f"{book['cash'] / book['value']:z.1%} in cash. Its {shared.measure_name(study)} is "
        f"{money(book['cvar_dollars'], currency)} ({book['cvar']:.2%}), and its VaR "
        f"{money(book['var_dollars'], currency)} ({book['var']:.2%})."
    )


def _limits(study: Assessment, breaches: str) -> list[str]:
    if shared.rows_of(study, "limits", HELD).empty:
        return ["No limits are set."]
    return [] if breaches else ["Every limit holds" + " for the book held now" * bool(study.settings.what_if) + "."]


def _what_if(study: Assessment) -> list[str]:
    if not study.settings.what_if:
        return []
    before = _book(study, HELD)
    after = _book(study, TRIED)
    currency = study.prices.currency
    limits = shared.rows_of(study, "limits", TRIED)
    breaches = shared.breach_phrases(limits)
    verdict = f" Then {breaches}." if breaches else " Every limit then holds." * bool(len(limits))
    return [
        f"With {' '.join(f'{ticker}={trade}' for ticker, trade in study.settings.what_if.items())}, the CVaR goes from "
        f"{before['cvar']:.2%} to {after['cvar']:.2%} ({money(after['cvar_dollars'], currency)}), and the cash to "
        f"{money(after['cash'], currency)}.{verdict}"
    ]


def _models(study: Assessment) -> dict[str, Section]:
    table = shared.rows_of(study, "models", HELD).drop(columns="note").dropna()
    section = Section(
        "The models side by side",
        table,
        "The book under each model. Every other figure here, but for the shocks, is on the common yardstick.",
        lines=[f"The {len(table)} dependence models {shared.agreement(table['model_cvar'])}."] * (len(table) > 1),
        cautions=shared.failure_cautions(study.runs, study.settings.titles),
        part="models",
    )
    return {"models": section} if study.runs else {}


def _stand_ins(study: Assessment) -> list[str]:
    positions = shared.rows_of(study, "positions", HELD)
    held = positions[(positions["stand_in"] != "") & (positions["weight"] > 0)]
    listed = name_some((f"{row['ticker']} ({row['stand_in']})" for row in held.to_dict("records")), 8)
    return [f"{held['weight'].sum():.1%} of the value has a cautious stand-in for its risk: {listed}."] * bool(
        len(held)
    )


def _doubts(study: Assessment) -> list[str]:
    cautions = []
    held = set(study.holdings.whole.index[study.holdings.whole["value"] > 0])
    if old := [
        f"{ticker} ({quote.date:%Y-%m-%d})"
        for ticker, quote in study.holdings.quotes.items()
        if ticker in held and quote.date < study.coverage.date
    ]:
        cautions.append(f"Valued at older prices, as they have none since: {name_some(old)}.")
    if adjusted := [ticker for ticker in study.prices.only_adjusted if ticker in held]:
        cautions.append(
            f"Only adjusted prices are known for {name_some(adjusted)}, so their values may not be those traded."
        )
    recent = year_before(study.coverage.date)
    ruled = {(action.ticker, action.date) for action in study.prices.actions}
    moves = [
        row
        for row in study.findings
        if row.ticker in held
        and row.date > recent
        and row.code in ("lone_fall", "share_change")
        and (row.ticker, row.date) not in ruled
    ]
    if moves:
        listed = name_some((f"{row.ticker} on {row.date:%Y-%m-%d} ({row.finding})" for row in moves), 5)
        cautions.append(
            f"These moves of the past year bear on the risk; rule on any that is wrong with --actions: {listed}."
        )
    return cautions


def holdings_table(study: Assessment) -> pd.DataFrame:
    positions = shared.rows_of(study, "positions", HELD)
    return positions[positions["weight"] > 0].sort_values("risk_share", ascending=False, kind="stable")


def _holdings(study: Assessment) -> dict[str, Section]:
    columns = "ticker value weight active_weight risk_share cvar_dollars marginal_cvar days_to_trade"
    held = holdings_table(study).filter(columns.split()).dropna(axis=1, how="all")
    section = Section("Holdings, by their share of the risk", held, most_rows=MOST_HOLDINGS)
    return {"holdings": section} if len(held) else {}


def _details(study: Assessment) -> dict[str, Section]:
    sections = {}
    if study.settings.what_if:
        books = study.tables["risk"].drop(columns=["var_dollars", "date", "horizon", "confidence"])
        sections["what_if"] = Section("Now, and after the what-if trades", books, part="details")
    positions = shared.rows_of(study, "positions", HELD)
    if len(idle := positions[(positions["weight"] == 0) & positions["ticker"].isin(study.margins.tickers)]):
        ideas = idle.nsmallest(MOST_IDEAS, "marginal_cvar")[["ticker", "marginal_cvar", "volatility"]]
        sections["ideas"] = Section(
            "Stocks not held that would add least risk",
            with_names(ideas, study.prices),
            "The positions table has them all.",
            part="details",
        )
    return sections
