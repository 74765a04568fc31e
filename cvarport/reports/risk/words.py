"""The held book in words."""

import pandas as pd

from cvarport.market.currencies import money
from cvarport.market.tickers import name_some
from cvarport.reports import exposure_words as shared
from cvarport.reports.brief import Brief, Section, data_basis, with_names
from cvarport.settings import percent
from cvarport.studies.assessment import NOW, WHAT_IF, Assessment
from cvarport.studies.exposure.books import PARTICIPATION

HELD = {"book": NOW}
TRIED = {"book": WHAT_IF}
MOST_IDEAS = 5
TERMS = [
    "CVaR is the average loss in the worst cases, and VaR the loss at which those begin. Both are forecasts from past "
    "prices, and single days can be much worse.",
    "A stock's marginal CVaR is the CVaR that each further dollar of it adds, bought with cash. Days to trade are at "
    f"{PARTICIPATION:.0%} of its average daily turnover.",
]


def make_brief(study: Assessment) -> Brief:
    quality = study.tables["data_quality"]
    breaches = shared.breach_phrases(shared.rows_of(study, "limits", HELD))
    answer = [
        _figures(study),
        shared.weather_sentence(study.tables["risk_history"]),
        *_limits(study, breaches),
        *_what_if(study),
        *shared.benchmark_sentences(study, HELD, "The book"),
        *shared.change_sentences(study),
        shared.stress_sentence(study, HELD),
        *_models(study),
    ]
    return Brief(
        "The risk of the book held",
        answer,
        [*_stand_ins(study), *study.holdings.notes, *shared.series_cautions(study), *_cautions(study)],
        _sections(study),
        [*data_basis(study.prices, study.margins.returns.dates, quality), *shared.coverage_basis(study)],
        TERMS,
        alarm=f"LIMIT BREACHED: {breaches}." if breaches else "",
    )


def _book(study: Assessment, labels: shared.Labels) -> "pd.Series[float]":
    return shared.rows_of(study, "risk", labels).iloc[0]


def _figures(study: Assessment) -> str:
    book = _book(study, HELD)
    settings = study.settings
    currency = study.prices.currency
    span = "one-day" if settings.horizon == 1 else f"{settings.horizon}-day"
    return (
        f"As of {study.coverage.date:%Y-%m-%d} the book is worth {money(book['value'], currency)}, with "
        f"{book['cash'] / book['value']:.1%} in cash. Its {span} {percent(settings.confidence)} CVaR is "
        f"{money(book['cvar_dollars'], currency)} ({book['cvar']:.2%}), and its VaR "
        f"{money(book['var_dollars'], currency)} ({book['var']:.2%})."
    )


def _limits(study: Assessment, breaches: str) -> list[str]:
    if shared.rows_of(study, "limits", HELD).empty:
        return ["No limits are set."]
    return [] if breaches else ["Every limit holds."]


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


def _models(study: Assessment) -> list[str]:
    cvars = shared.rows_of(study, "models", HELD)["model_cvar"].dropna()
    if len(cvars) < 2:
        return []
    low, high = (f"{cvar:.2%}" for cvar in (cvars.min(), cvars.max()))
    spread = f"agree on a CVaR of {low}" if low == high else f"put the CVaR between {low} and {high}"
    return [f"The {len(cvars)} dependence models {spread}."]


def _stand_ins(study: Assessment) -> list[str]:
    positions = shared.rows_of(study, "positions", HELD)
    held = positions[(positions["stand_in"] != "") & (positions["weight"] > 0)]
    listed = name_some((f"{row['ticker']} ({row['stand_in']})" for row in held.to_dict("records")), 8)
    return [f"{held['weight'].sum():.1%} of the value has a cautious stand-in for its risk: {listed}."] * bool(
        len(held)
    )


def _cautions(study: Assessment) -> list[str]:
    cautions = [f"{model} failed: {str(run.error).rstrip('.')}." for model, run in study.runs.items() if run.error]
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
    recent = study.coverage.date - pd.DateOffset(years=1)
    moves = [
        row
        for row in study.findings
        if row.ticker in held and row.date > recent and row.code in ("lone_fall", "share_change")
    ]
    if moves:
        listed = name_some((f"{row.ticker} on {row.date:%Y-%m-%d} ({row.finding})" for row in moves), 5)
        cautions.append(
            f"These moves of the past year bear on the risk; rule on any that is wrong with --actions: {listed}."
        )
    if study.settings.what_if and _book(study, TRIED)["cash"] < 0:
        cautions.append("The what-if trades cost more than the cash held.")
    return cautions


def holdings_table(study: Assessment) -> pd.DataFrame:
    positions = shared.rows_of(study, "positions", HELD)
    return positions[positions["weight"] > 0].sort_values("risk_share", ascending=False, kind="stable")


def _sections(study: Assessment) -> dict[str, Section]:
    positions = shared.rows_of(study, "positions", HELD)
    columns = [
        "ticker",
        "value",
        "weight",
        "active_weight",
        "risk_share",
        "cvar_dollars",
        "marginal_cvar",
        "days_to_trade",
    ]
    held = holdings_table(study).filter(columns).dropna(axis=1, how="all")
    idle = positions[(positions["weight"] == 0) & positions["ticker"].isin(study.margins.tickers)]
    sections = shared.limits_section(
        study, HELD, "Limits", "Each breach, and for every other limit whatever is nearest to it."
    )
    if study.settings.what_if:
        books = study.tables["risk"].drop(columns=["var_dollars", "date", "horizon", "confidence"])
        sections["what_if"] = Section("Now, and after the what-if trades", books)
    if len(held):
        sections["holdings"] = Section(
            "Holdings, by their share of the risk", with_names(held, study.prices).drop(columns="name", errors="ignore")
        )
    sections |= shared.shared_sections(study, HELD)
    if len(idle):
        ideas = with_names(
            idle.nsmallest(MOST_IDEAS, "marginal_cvar")[["ticker", "marginal_cvar", "volatility"]], study.prices
        )
        sections["ideas"] = Section(
            "Stocks not held that would add least risk", ideas, "The positions table has them all."
        )
    if len(models := shared.rows_of(study, "models", HELD).dropna()):
        titled = models.drop(columns="note").assign(model=models["model"].map(study.settings.titles))
        sections["models"] = Section(
            "This book under each model", titled, "Every other figure here is on the common yardstick."
        )
    return sections
