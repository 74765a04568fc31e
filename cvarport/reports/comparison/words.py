"""The comparison in words."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from cvarport.mandates.check import worst_of_each
from cvarport.market.currencies import money
from cvarport.market.tickers import name_some
from cvarport.reports import exposure_words as shared
from cvarport.reports.brief import Brief, Section, data_basis, excluded_section, portfolio_title, with_names
from cvarport.reports.comparison.repair_words import repair_cautions, repair_sections
from cvarport.reports.comparison.trade_words import trade_cautions, trade_sections, trade_sentences
from cvarport.settings import percent
from cvarport.studies.comparison.study import Comparison

# How far past the cap a risk share on the yardstick must be before it is pointed out.
CAP_ALERT = 1.1
# And how far under the yardstick a model's own CVaR must be.
OPTIMISM_ALERT = 0.8
FEWEST_TAIL_DAYS = 10
TERMS = [
    "CVaR is the average loss in the worst cases, as a share of the portfolio's value. It is a forecast from past "
    "prices, and single days can be much worse.",
    "Each model estimates in its own way how the stocks move together, and so has its own CVaR. The common yardstick "
    "measures every portfolio alike, so compare models on that.",
    "Weight unlike headline is the share of the money that would have to move to reach the headline portfolio. Past "
    "return is what today's weights would have earned on the data that chose them: it is no forecast.",
]
_SIDE_BY_SIDE = "model cvar model_cvar max_risk_share yardstick_max_risk_share distance past_return status"


def make_brief(study: Comparison) -> Brief:
    table, findings = study.tables["comparison"], study.tables["data_quality"]
    least = table[table["portfolio"] == study.settings.portfolio]
    equal = table[(table["portfolio"] == "equal_weight") & (table["model"] == study.headline)]
    models = pd.concat([least, equal.assign(model="equal weight", status="reference")])[_SIDE_BY_SIDE.split()]
    lead = headline_labels(study)
    aim = portfolio_title(study.settings.portfolio)
    sections = {
        "models": Section(
            "The models side by side",
            models,
            f"Each row is one model's {aim} portfolio. These are in-sample figures and name no winner: the model "
            "most like the yardstick looks best by construction.",
        ),
        "portfolio": Section(
            f"The headline portfolio ({study.headline})",
            _holdings(study),
            "A stock's risk share is the part of the portfolio's CVaR that it causes.",
        ),
        **trade_sections(study),
        **shared.limits_section(
            study, lead, "The headline portfolio's limits", "A limit that binds is costing some CVaR."
        ),
        **shared.shared_sections(study, lead),
        **repair_sections(study),
        **excluded_section(findings),
    }
    return Brief(
        f"{aim[0].upper()}{aim[1:]} portfolio",
        [
            *_answer(study, least, equal.iloc[0]),
            shared.stress_sentence(study, lead),
            *trade_sentences(study),
            *_held_book(study),
        ],
        _cautions(study, least) + repair_cautions(study) + trade_cautions(study) + shared.series_cautions(study),
        sections,
        [*data_basis(study.prices, study.margins.returns.dates, findings), *shared.coverage_basis(study)],
        TERMS,
    )


def headline_labels(study: Comparison) -> shared.Labels:
    return {"model": study.headline, "portfolio": study.settings.portfolio}


def _held_book(study: Comparison) -> list[str]:
    lines = shared.benchmark_sentences(study, {"book": "target"}, "The headline portfolio")
    if "now" in set(study.tables["risk"]["book"]):
        limits = shared.rows_of(study, "limits", {"model": study.trade_model, "portfolio": "current"})
        if breaches := shared.breach_phrases(limits):
            lines.append(f"The book held now is outside its limits: {breaches}.")
    return lines + shared.change_sentences(study)


def _holdings(study: Comparison) -> pd.DataFrame:
    held = study.portfolio
    table = pd.DataFrame(
        {"weight": held.weights, "risk_share": held.risk_shares, "volatility": study.margins.volatility},
        held.weights.index,
    )
    table = table[table["weight"] > 0].sort_values("weight", ascending=False, kind="stable")
    return with_names(table.rename_axis("ticker").reset_index(), study.prices)


def _answer(study: Comparison, least: pd.DataFrame, equal: pd.Series) -> list[str]:
    lead = least.set_index("model").to_dict("index")[study.headline]
    settings = study.settings
    currency = study.prices.currency
    cap = f"the cap is {percent(study.mandate.cap)}" if study.mandate.cap < 1 else "there is no cap"
    shares = study.portfolio.risk_shares[study.margins.tickers]
    cap += ", but for stocks with their own" * bool(settings.stock_risk_shares and study.mandate.cap < 1)
    span, periods = (
        ("one-day", "days") if settings.horizon == 1 else (f"{settings.horizon}-day", f"{settings.horizon}-day periods")
    )
    lines = [
        f"The headline portfolio has a {span} {percent(settings.confidence)} CVaR of {lead['cvar']:.2%}, against "
        f"{equal['cvar']:.2%} for equal weights. On the worst {percent(1 - settings.confidence)} of {periods}, "
        f"expect to lose about {money(round(lead['cvar'] * 1e6, -2), currency)} on average for each "
        f"{money(1e6, currency)} invested.",
        shared.weather_sentence(study.tables["risk_history"]),
        f"The portfolio comes from one model: {settings.titles[study.headline]}. "
        f"As of {study.margins.returns.dates[-1]:%Y-%m-%d} it holds {(shares != 0).sum()} of the "
        f"{len(study.margins.tickers)} eligible stocks. None carries more than {shares.max():.1%} of the "
        f"risk; {cap}.",
        *_cash_and_return(study, lead),
    ]
    if least["cvar"].count() > 1:
        lines.append(
            f"Across the {least['cvar'].count()} models the CVaR runs from {least['cvar'].min():.2%} to "
            f"{least['cvar'].max():.2%}, and at most {least['distance'].max():.1%} of the money is placed differently."
        )
    if "fresh_cvar" in lead:
        lines.append(
            f"On its model's {settings.scenarios:,} scenarios the CVaR is {lead['model_cvar']:.2%}. On as many "
            f"fresh ones it is {lead['fresh_cvar']:.2%} (Monte Carlo error {lead['cvar_error']:.3%}), and the largest "
            f"risk share is {lead['fresh_max_risk_share']:.1%}."
        )
    return lines


def _cash_and_return(study: Comparison, lead: Mapping[Hashable, Any]) -> list[str]:
    budget = study.settings.max_cvar
    lines = []
    if lead["cash"] >= 5e-4:
        reason = f", within the CVaR budget of {percent(budget)}" if budget else ""
        lines.append(f"It keeps {lead['cash']:.1%} in cash{reason}.")
    elif budget:
        lines.append(f"It needs no cash to meet the CVaR budget of {percent(budget)}.")
    if pd.notna(gap := lead.get("optimality_gap", float("nan"))):
        lines.append(f"On its model, its CVaR is at most {gap:.2%} above the least that the limits allow.")
    if "expected_return" in lead:
        lines.append(f"On your own figures, its expected return is {lead['expected_return']:.1%} a year.")
    return lines


def _cautions(study: Comparison, least: pd.DataFrame) -> list[str]:
    cautions, mandate, lead = [], study.mandate, study.portfolio
    if lead.status == "nearest_feasible" and mandate.cap * mandate.most_holdings < 1:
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
    if least["cvar"].max() > 1:
        cautions.append("A loss above 100% is impossible. It comes from --extrapolation plain; use bounded.")
    for model, run in study.runs.items():
        if run.error:
            what = "failed" if run.failure == "failed" else "has no portfolio"
            instead = f" {study.headline} leads in its place." if model == study.settings.preferred_model else ""
            cautions.append(f"{model} {what}: {str(run.error).rstrip('.')}.{instead}")
    if len(low := least[least["model_cvar"] < OPTIMISM_ALERT * least["cvar"]]):
        figures = name_some(f"{row.model} ({row.model_cvar:.2%} against {row.cvar:.2%})" for row in low.itertuples())
        cautions.append(f"The model's own CVaR is far below the yardstick's for {figures}. Rely on the yardstick.")
    allowed = CAP_ALERT * least["max_risk_share"].clip(lower=mandate.cap)
    for column, where in (
        ("yardstick_max_risk_share", "the common yardstick"),
        ("fresh_max_risk_share", "fresh scenarios"),
    ):
        if column in least and len(over := least[least[column] > allowed]):
            shares = name_some(
                f"{model} ({share:.1%})" for model, share in zip(over["model"], over[column], strict=True)
            )
            cautions.append(f"On {where}, one stock's risk share is well above the cap for {shares}.")
    return cautions
