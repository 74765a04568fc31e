"""What ``risk`` and ``run`` both say of a book: its weather, limits, stresses and changes."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from cvarport.market.tickers import name_some
from cvarport.reports.brief import Section
from cvarport.risk.replays import CRISES
from cvarport.settings import percent
from cvarport.studies.exposure.shocks import BENCHMARK
from cvarport.studies.exposure.study import BookStudy

# A day is stormy if its CVaR is above this share of past days', and calm if it is below as many.
STORMY = 0.75
MOST_STOCKS_BEHIND = 5
MOST_BREACHES = 3
Labels = Mapping[str, str]


def rows_of(study: BookStudy, name: str, labels: Labels) -> pd.DataFrame:
    """One book's rows of a table, without the columns that say whose they are."""
    table = study.tables[name]
    return table[(table[list(labels)] == pd.Series(labels)).all(axis=1)].drop(columns=list(labels))


def weather_sentence(history: pd.DataFrame) -> str:
    path = history["next_cvar"]
    today = path.iloc[-1]
    if not path.median() > 0:
        return "The book is all cash."
    calmer = (path < today).mean()
    weather = "stormy" if calmer >= STORMY else "calm" if calmer <= 1 - STORMY else "neither calm nor stormy"
    side, share = ("higher", calmer) if calmer >= 0.5 else ("lower", (path > today).mean())
    return (
        f"Today is {weather} for these stocks. The one-day CVaR of these weights is {today / path.median():.1f} times "
        f"its usual {path.median():.2%}, and {side} than on {int(100 * share)}% of days since "
        f"{history['date'].iloc[0]:%B %Y}."
    )


def stress_sentence(study: BookStudy, labels: Labels) -> str:
    worst = rows_of(study, "stress_history", labels).groupby("period").first().to_dict("index")
    day = worst["day"]
    month = worst["month"]
    sentence = (
        f"These weights would have lost {day['loss']:.1%} on their worst day ({day['date']:%Y-%m-%d}) and "
        f"{month['loss']:.1%} in their worst 21 days ({month['start']:%Y-%m-%d} to {month['date']:%Y-%m-%d})"
        f"{_modelled(month)}."
    )
    for period in rows_of(study, "stress_periods", labels).sort_values("loss").tail(1).to_dict("records"):
        sentence += (
            f" Of the periods replayed, the worst is {period['period']}: a {'loss' if period['loss'] > 0 else 'gain'}"
            f" of {abs(period['loss']):.1%}{_modelled(period)}."
        )
    shocks = rows_of(study, "stress_shock", labels)
    shock = shocks.nlargest(1, "expected_loss").to_dict("records")[0]
    event = f"With {shock['ticker']}"
    if pd.notna(shock["shock"]):
        subject = "the benchmark" if shock["ticker"] == BENCHMARK else shock["ticker"]
        event = f"If {subject} {'falls' if shock['shock'] < 0 else 'rises'} {abs(shock['shock']):.1%}"
    among = f", the worst of the {len(shocks)} shocks" if len(shocks) > 1 else ""
    outcome = f"{'lose' if shock['expected_loss'] > 0 else 'gain'} {abs(shock['expected_loss']):.1%}"
    return f"{sentence} {event} in a day{among}, expect the portfolio to {outcome}."


def _modelled(row: Mapping[Hashable, Any]) -> str:
    share = row["stand_in_share"]
    return f", with modelled returns for {share:.1%} of the book" if share >= 0.0005 else ""


def breach_phrases(limits: pd.DataFrame) -> str:
    """The furthest out first. Empty if there is none."""
    broken = limits[limits["breached"]].sort_values("headroom", kind="stable")
    phrases = [
        f"{row['subject']} is at {_level(row)} against {row['limit'].removesuffix(':')}"
        for row in broken.head(MOST_BREACHES).to_dict("records")
    ]
    return "; ".join(phrases) + f"; and {len(broken) - MOST_BREACHES} more" * (len(broken) > MOST_BREACHES)


def benchmark_sentences(study: BookStudy, labels: Labels, subject: str) -> list[str]:
    book = rows_of(study, "risk", labels).iloc[0]
    if "beta" not in book:
        return []
    return [
        f"{subject} has a beta of {book['beta']:.2f} to {study.settings.index or 'the benchmark'}, a tracking error of "
        f"{book['tracking_error']:.1%} a year, and an active CVaR of {book['active_cvar']:.2%}."
    ]


def _level(row: Mapping[Hashable, Any]) -> str:
    return f"{row['level']:g}" if row["measure"] == "count" else percent(row["level"])


def limits_section(study: BookStudy, labels: Labels, title: str, reading: str) -> dict[str, Section]:
    """Every breach and binding limit, and of each other limit the subject nearest to it."""
    limits = rows_of(study, "limits", labels).sort_values("headroom", kind="stable")
    shown = limits[limits["breached"] | ~limits["limit"].duplicated()]
    binding = limits[limits["binding"]].groupby("limit")["subject"].agg(lambda names: name_some(names, 6))
    is_count = shown["measure"] == "count"
    table = pd.DataFrame(
        {
            "limit": shown["limit"],
            "subject": shown["subject"].mask(shown["binding"], shown["limit"].map(binding)),
            **{
                name: [
                    f"{value:g}" if count else f"{round(value, 8) + 0:.2%}"
                    for value, count in zip(shown[name], is_count, strict=True)
                ]
                for name in ("level", "bound", "headroom")
            },
            "state": pd.Series("within", shown.index)
            .mask(shown["binding"], "binds")
            .mask(shown["breached"], "BREACHED"),
        }
    )
    return {"limits": Section(title, table, reading)} if len(table) else {}


def shared_sections(study: BookStudy, labels: Labels) -> dict[str, Section]:
    periods = rows_of(study, "stress_periods", labels)
    groups = rows_of(study, "groups", labels).dropna(axis=1, how="all")
    sections = {
        "groups": Section("By group", groups[groups.filter(like="weight").any(axis=1)]),
        "shocks": Section(
            "Shocks",
            rows_of(study, "stress_shock", labels).rename(columns={"ticker": "scenario"}),
            "Each is one day's move, carried to the other stocks by the fitted dependence.",
        ),
        "periods": Section(
            "Past periods replayed",
            periods,
            "Today's weights, bought at the first close and held. A stock without prices then has a modelled return.",
        ),
    }
    if "changes" in study.tables:
        by_stock = study.tables["changes_by_stock"].head(MOST_STOCKS_BEHIND)
        sections["changes"] = Section(
            "What changed the CVaR", study.tables["changes"], "In points of the book's value."
        )
        sections["changed_stocks"] = Section("The stocks behind the change", by_stock)
    return {key: section for key, section in sections.items() if len(section.table)}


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
            f"{since['breach'].sum()}, where {len(since) * (1 - earlier.confidence):.1f} were to be expected. Its "
            f"worst loss was {since['loss'].max():.2%}."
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
