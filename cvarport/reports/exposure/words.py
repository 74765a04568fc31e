"""What ``risk`` and ``run`` both say of a book: its weather, breaches, benchmark and changes."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cvarport.market.tickers import name_some
from cvarport.risk.replays import CRISES
from cvarport.settings import percent
from cvarport.studies.exposure.study import BookStudy
from cvarport.studies.model_run import ModelRun

# A day is stormy if its CVaR is above this share of past days', and calm if it is below as many.
STORMY = 0.75
MOST_STOCKS_BEHIND = 5
MOST_BREACHES = 3
SMALLEST_BOUND = 0.01
Labels = Mapping[str, str]


def rows_of(study: BookStudy, name: str, labels: Labels) -> pd.DataFrame:
    """One book's rows of a table, without the columns that say whose they are."""
    table = study.tables[name]
    is_own = np.all([table[column].to_numpy() == label for column, label in labels.items()], axis=0)
    return table[is_own].drop(columns=list(labels))


def weather_sentence(history: pd.DataFrame, subject: str) -> str:
    path = history["next_cvar"]
    today = path.iloc[-1]
    if not path.median() > 0:
        return "The book is all cash."
    calmer = (path < today).mean()
    weather = "stormy" if calmer >= STORMY else "calm" if calmer <= 1 - STORMY else "neither calm nor stormy"
    side, share = ("higher", calmer) if calmer >= 0.5 else ("lower", (path > today).mean())
    return (
        f"Today is {weather} for these stocks. The one-day CVaR of {subject} is {today / path.median():.1f} times "
        f"its median since {history['date'].iloc[0]:%B %Y}, and {side} than on {int(100 * share)}% of those days."
    )


def measure_name(study: BookStudy) -> str:
    span = "one-day" if study.settings.horizon == 1 else f"{study.settings.horizon}-day"
    return f"{span} {percent(study.settings.confidence)} CVaR"


def agreement(cvars: "pd.Series[float]") -> str:
    """What several models say of a CVaR, to the places that are shown."""
    low, high = (f"{cvar:.2%}" for cvar in (cvars.min(), cvars.max()))
    return f"agree on a CVaR of {low}" if low == high else f"put the CVaR between {low} and {high}"


def failure_cautions(runs: Mapping[str, ModelRun], titles: Mapping[str, str]) -> list[str]:
    outcomes = {"failed": "failed", "infeasible": "has no portfolio"}
    return [
        f"{titles[model]} {outcomes[run.failure]}: {str(run.error).rstrip('.')}."
        for model, run in runs.items()
        if run.error
    ]


def furthest_first(limits: pd.DataFrame) -> pd.DataFrame:
    """By headroom as a share of the bound, so that counts and fractions can be compared."""
    room = limits["headroom"] / np.maximum(limits["bound"].abs(), SMALLEST_BOUND)
    return limits.iloc[np.argsort(room.to_numpy(), kind="stable")]


def breach_phrases(limits: pd.DataFrame) -> str:
    """Empty if there is none."""
    broken = furthest_first(limits[limits["breached"]])
    phrases = map(_breach_phrase, broken.head(MOST_BREACHES).to_dict("records"))
    return "; ".join(phrases) + f"; and {len(broken) - MOST_BREACHES} more" * (len(broken) > MOST_BREACHES)


def _breach_phrase(row: Mapping[Hashable, Any]) -> str:
    if row["measure"] == "count":
        return f"{row['level']:g} stocks are held against {row['limit']}"
    level, bound = (level_text(row[name], row["measure"]) for name in ("level", "bound"))
    if level == bound:
        level = f"{row['level']:.4%}"
    side = "against" if row["side"] == "most" else "under the floor of"
    # Some options are not in the units of the level, as --max-adv is in days.
    allows = "" if percent(abs(row["bound"])) in row["limit"] else f", which allows {bound}"
    return f"{row['subject']} is at {level} {side} {row['limit'].removesuffix(':')}{allows}"


def benchmark_sentences(study: BookStudy, labels: Labels, subject: str) -> list[str]:
    book = rows_of(study, "risk", labels).iloc[0]
    if "beta" not in book:
        return []
    return [
        f"{subject} has a beta of {book['beta']:.2f} to {study.settings.index or 'the benchmark'}, a tracking error of "
        f"{book['tracking_error']:.1%} a year, and an active CVaR of {book['active_cvar']:.2%}."
    ]


def level_text(level: float, measure: str) -> str:
    return f"{level:g}" if measure == "count" else f"{round(level, 8) + 0.0:.2%}"


def change_sentences(study: BookStudy) -> list[str]:
    earlier = study.given.earlier
    if earlier is None:
        return []
    changes = study.tables["changes"].set_index("cause")["cvar_change"]
    causes = ", ".join(f"{cause} {round(100 * change, 2) + 0:+.2f}" for cause, change in changes.items())
    stocks = name_some(study.tables["changes_by_stock"]["ticker"].head(3))
    whose = "target's " if earlier.book == "target" else ""
    lines = [
        f"Since {earlier.date:%Y-%m-%d} the CVaR has gone from the {whose}{earlier.cvar:.2%} of then to "
        f"{earlier.cvar + changes.sum():.2%}. In points: {causes}. {stocks} changed it most."
    ]
    if len(since := study.tables["losses_since"]):
        unit = "days" if earlier.horizon == 1 else f"{earlier.horizon}-day periods"
        lines.append(
            f"In the {len(since)} {unit} since, that book passed its VaR of {earlier.var:.2%} on "
            f"{since['breach'].sum() or 'none'}, where {len(since) * (1 - earlier.confidence):.1f} were to be "
            f"expected. Its worst loss was {since['loss'].max():.2%}."
        )
    return lines


def coverage_basis(study: BookStudy) -> list[str]:
    coverage = study.coverage
    lines = []
    if study.settings.forecast == "static":
        lines.append(
            "The forecast is static: it has no market-wide scale and weights all days alike, so it lags in a crash."
        )
    else:
        scale = f" The market-wide scale on volatility is {coverage.margins.market_scale[-1]:.2f}, where 1 is normal."
        lines.append(
            "Recent days count more in how the stocks move together." + scale * coverage.margins.follows_market
        )
    if later := [name for name, series in coverage.series.items() if series.is_next_day]:
        lines.append(f"Taken to close after Sydney, and so to move the next Sydney day: {name_some(later)}.")
    if missed := [name for name in CRISES if name not in set(study.tables["stress_periods"]["period"])]:
        lines.append(f"Not replayed, as the prices do not reach them: {'; '.join(missed)}.")
    if repairs := len(study.tables["replay_repairs"]):
        lines.append(
            f"For the replays, {repairs} earlier returns were left out or corrected: see the replay repairs table."
        )
    return lines


def series_cautions(study: BookStudy) -> list[str]:
    ends = {name: pd.Timestamp(series.log.dropna().index[-1]) for name, series in study.coverage.series.items()}
    old = [f"{name} ({end:%Y-%m-%d})" for name, end in ends.items() if (study.coverage.date - end).days > 7]
    return [f"These series end early, so their links to the stocks are as they were then: {name_some(old)}."] * bool(
        old
    )
