"""The models side by side, and the paper's Table 1."""

import numpy as np
import pandas as pd

from cvarport.allocation.registry import EQUAL_WEIGHT, MIN_CONCENTRATION, MIN_CVAR
from cvarport.market.tickers import name_some
from cvarport.reports.brief import Section
from cvarport.reports.columns import SHARE
from cvarport.reports.exposure.words import agreement
from cvarport.reports.titles import aim_of
from cvarport.studies.comparison.study import Comparison

# How far past its cap a risk share on the yardstick must be before it is pointed out.
CAP_ALERT = 1.1
# And how far under the yardstick a model's own CVaR must be.
OPTIMISM_ALERT = 0.8
_SIDE_BY_SIDE = "model cvar model_cvar max_risk_share yardstick_max_risk_share distance past_return status"


def leading_rows(study: Comparison) -> pd.DataFrame:
    """Each model's row of the ``comparison`` table, for the portfolio that leads."""
    table = study.tables["comparison"]
    return table[table["portfolio"] == study.settings.portfolio]


def models_sentences(study: Comparison) -> list[str]:
    rows = leading_rows(study).dropna(subset="cvar")
    distance = rows["distance"].max()
    moved = f"at most {np.ceil(1000 * distance) / 10:.1f}% of the money is placed differently"
    same = "their portfolios are the same" if distance < 1e-6 else moved
    return [f"The {len(rows)} models {agreement(rows['cvar'])}, and {same}."] * (len(rows) > 1)


def model_sections(study: Comparison) -> dict[str, Section]:
    table = study.tables["comparison"]
    equal = table[(table["portfolio"] == EQUAL_WEIGHT) & (table["model"] == study.headline)]
    rows = pd.concat([leading_rows(study), equal.assign(model=EQUAL_WEIGHT, status="reference")])
    others = [model for model in study.runs if model != study.decided_model]
    return {
        "models": Section(
            "The models side by side",
            rows[_SIDE_BY_SIDE.split()],
            f"Each row is one model's {aim_of(study.settings.portfolio)} portfolio. These are in-sample figures and "
            "name no winner: the model most like the yardstick looks best by construction.",
            cautions=model_cautions(study, others),
            part="models",
        ),
        "table_one": _table_one(study),
    }


def _table_one(study: Comparison) -> Section:
    fitted = {model: run.portfolios for model, run in study.runs.items() if not run.error}
    columns = [
        figures.rename(name)
        for portfolios in fitted.values()
        for name, figures in (
            ("rc", portfolios[EQUAL_WEIGHT].risk_shares),
            ("mrpw", portfolios[MIN_CVAR].weights),
            ("maxrcd", portfolios[MIN_CONCENTRATION].weights),
        )
    ]
    return Section(
        "Table 1: risk shares and weights",
        pd.concat(columns, axis=1).reset_index(names="Ticker"),
        "As in Table 1 of Arreola Hernandez et al. (2013). rc: risk shares at equal weights. mrpw: weights of the "
        "least-CVaR portfolio. maxrcd: weights with the least largest CVaR contribution.",
        part="models",
        sheet="Table 1",
        grid=SHARE,
        bands=[("", 1), *((study.settings.titles[model], 3) for model in fitted)],
    )


def model_cautions(study: Comparison, models: list[str]) -> list[str]:
    """Where these models' own figures should not be relied on."""
    titles = study.settings.titles
    rows = leading_rows(study)
    rows = rows[rows["model"].isin(models)]
    cautions = []
    if len(low := rows[rows["model_cvar"] < OPTIMISM_ALERT * rows["cvar"]]):
        figures = name_some(
            f"{titles[row['model']]} ({row['model_cvar']:.2%} against {row['cvar']:.2%})"
            for row in low.to_dict("records")
        )
        cautions.append(f"The model's own CVaR is far below the yardstick's for {figures}. Rely on the yardstick.")
    weights = study.tables["weights"]
    weights = weights[weights["model"].isin(models) & (weights["portfolio"] == study.settings.portfolio)]
    caps = weights["ticker"].map(pd.Series(study.mandate.ranges("risk_share")[1], study.mandate.tickers))
    allowed = CAP_ALERT * np.maximum(caps, weights["risk_share"])
    for column, where in (("yardstick_risk_share", "the common yardstick"), ("fresh_risk_share", "fresh scenarios")):
        if column in weights and len(over := weights[weights[column] > allowed]):
            worst = over.sort_values(column, ascending=False).drop_duplicates("model").to_dict("records")
            shares = name_some(f"{titles[row['model']]} ({row['ticker']}, {row[column]:.1%})" for row in worst)
            cautions.append(f"On {where}, one stock's risk share is well above its cap for {shares}.")
    return cautions
