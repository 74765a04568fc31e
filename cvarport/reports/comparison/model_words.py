"""The models side by side, and the paper's Table 1."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cvarport.allocation.measure import Portfolio
from cvarport.allocation.registry import EQUAL_WEIGHT, MIN_CONCENTRATION, MIN_CVAR
from cvarport.errors import CvarportError
from cvarport.market.tickers import name_some
from cvarport.reports.brief import Part, Section
from cvarport.reports.columns import SHARE
from cvarport.reports.comparison.cap_words import caps_of
from cvarport.reports.comparison.range_words import ranges_section
from cvarport.reports.comparison.tables import portfolio_figures, rival_figures
from cvarport.reports.titles import aim_of
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.comparison.rivals import Rival
from cvarport.studies.comparison.study import Comparison

# How far past its cap a risk share on the yardstick must be before it is pointed out.
CAP_ALERT = 1.1
# And how far under the yardstick a model's own CVaR must be.
OPTIMISM_ALERT = 0.8
# And how far under the target's CVaR another portfolio's must be. All three are judgements.
LOWER_ALERT = 0.995
_SIDE_BY_SIDE = "model cvar model_cvar max_risk_share yardstick_max_risk_share distance noise past_return status"
# The paper's name for each of a model's columns, and ours.
_TABLE_ONE = {"rc": "Risk share if equal", "mrpw": "Least-CVaR weight", "maxrcd": "Even-risk weight"}


def _leading(study: Comparison, models: Iterable[str]) -> dict[str, tuple[Portfolio, BookRisk]]:
    """The portfolio that leads, of each of these models that has one."""
    name = study.settings.leading
    return {
        model: (study.runs[model].portfolios[name], study.assessed[model][name])
        for model in models
        if model in study.assessed
    }


def rival_sentences(study: Comparison) -> list[str]:
    """A sentence on the CVaR of the other strategies that were given, if any."""
    figures = []
    for name, rival in study.rivals.items():
        if isinstance(rival, Rival):
            outside = " (outside the limits)" if rival.portfolio.broken else ""
            figures.append(f"{study.settings.titles.get(name, name)} {rival.book.cvar:.2%}{outside}")
    if not figures:
        return []
    return [f"The CVaR of the other strategies: {name_some(figures)}."]


def same_tail_sentences(study: Comparison) -> list[str]:
    """Why another portfolio shows less CVaR than the least-CVaR target, if it has more on the target's own tail."""
    if study.settings.leading != MIN_CVAR:
        return []
    target, others = study.decided, study.assessed[study.decided_model]
    on_targets_tail = study.forecast.yardstick.with_tail_of(target.weights)
    figures = []
    for name, title in ((EQUAL_WEIGHT, "equal weights"), (MIN_CONCENTRATION, "the least-concentration portfolio")):
        own, on_same_tail = others[name].cvar, on_targets_tail.cvar(others[name].weights)
        if own < LOWER_ALERT * target.cvar and on_same_tail > target.cvar:
            figures.append(f"{on_same_tail:.2%} for {title} (not {own:.2%})")
    if not figures:
        return []
    return [
        f"With the same tail for all, the target's {target.cvar:.2%} is the lower: it stands against "
        f"{' and '.join(figures)}. That is the fairer comparison, as portfolios' own tails differ largely by chance."
    ]


def model_sections(study: Comparison) -> dict[str, Section]:
    """The models side by side, their weights against chance, and the paper's Table 1."""
    rows = [{"model": model, **portfolio_figures(study, model, study.settings.leading)} for model in study.runs]
    rows += [{"model": name, **rival_figures(study, rival)} for name, rival in study.rivals.items()]
    equal = portfolio_figures(study, study.headline, EQUAL_WEIGHT) | {"model": EQUAL_WEIGHT, "status": "reference"}
    others = [model for model in study.runs if model != study.decided_model or not study.rebalance]
    part: Part = "models" if study.rebalance else "decision"
    return {
        "models": Section(
            "The models side by side",
            pd.DataFrame([*rows, equal], columns=_SIDE_BY_SIDE.split()).dropna(axis=1, how="all"),
            f"Each row is one model's {aim_of(study.settings.leading)} portfolio. These are in-sample figures and "
            "name no winner: the model most like the yardstick looks best by construction.",
            cautions=model_cautions(study, others) + _rival_cautions(study),
            part=part,
        ),
        **ranges_section(study),
        "table_one": _table_one(study),
    }


def _rival_cautions(study: Comparison) -> list[str]:
    cautions = []
    for name, rival in study.rivals.items():
        title = study.settings.titles.get(name, name)
        if isinstance(rival, CvarportError):
            cautions.append(f"{title} failed: {str(rival).rstrip('.')}.")
        elif rival.left_out:
            cautions.append(f"{title} holds cash in place of {name_some(rival.left_out)}, which is not eligible.")
    return cautions


def _table_one(study: Comparison) -> Section:
    fitted = {model: run.portfolios for model, run in study.runs.items() if not run.error}
    columns = []
    for portfolios in fitted.values():
        columns += [
            portfolios[EQUAL_WEIGHT].risk_shares.rename("rc"),
            portfolios[MIN_CVAR].weights.rename("mrpw"),
            portfolios[MIN_CONCENTRATION].weights.rename("maxrcd"),
        ]
    return Section(
        "Table 1: risk shares and weights",
        pd.concat(columns, axis=1).reset_index(names="Ticker"),
        "As in Table 1 of Arreola Hernandez et al. (2013). rc: risk shares at equal weights. mrpw: weights of the "
        "least-CVaR portfolio. maxrcd: weights with the least largest CVaR contribution.",
        part="models",
        sheet="Table 1",
        grid=SHARE,
        bands=[
            [("", 1), *((study.settings.titles[model], len(_TABLE_ONE)) for model in fitted)],
            [("", 1), *((words, 1) for _ in fitted for words in _TABLE_ONE.values())],
        ],
    )


def model_cautions(study: Comparison, models: list[str]) -> list[str]:
    """Where these models' own figures should not be relied on."""
    titles = study.settings.titles
    leading = _leading(study, models)
    cautions = []
    low = [
        f"{titles[model]} ({portfolio.cvar:.2%} against {book.cvar:.2%})"
        for model, (portfolio, book) in leading.items()
        if portfolio.cvar < OPTIMISM_ALERT * book.cvar
    ]
    if low:
        cautions.append(
            f"The model's own CVaR is far below the yardstick's for {name_some(low)}. Rely on the yardstick."
        )
    if not study.mandate.on_yardstick:
        cautions += _over_cap_elsewhere(study, leading)
    return cautions


def _over_cap_elsewhere(study: Comparison, leading: dict[str, tuple[Portfolio, BookRisk]]) -> list[str]:
    """Cautions on risk shares that keep to their caps on a model's own measure, but are well past them on another."""
    titles = study.settings.titles
    cautions = []
    places = study.forecast.places(study.mandate.tickers)
    elsewhere = {"the common yardstick": {model: book.risk_shares[places] for model, (_, book) in leading.items()}}
    if study.settings.risk == "scenario":
        name = study.settings.leading
        elsewhere["fresh scenarios"] = {model: study.precision[model].fresh[name].risk_shares for model in leading}
    for where, by_model in elsewhere.items():
        worst = []
        for model, figures in by_model.items():
            shares = pd.Series(figures, study.mandate.tickers)
            portfolio, _ = leading[model]
            over = shares[shares > CAP_ALERT * np.maximum(caps_of(study), portfolio.risk_shares)]
            if len(over):
                worst.append(f"{titles[model]} ({over.idxmax()}, {over.max():.1%})")
        if worst:
            cautions.append(f"On {where}, one stock's risk share is well above its cap for {name_some(worst)}.")
    return cautions
