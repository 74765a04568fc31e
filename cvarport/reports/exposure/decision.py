"""The sections of the first two pages that ``risk`` and ``run`` share, each with its books side by side."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cvarport.market.currencies import money
from cvarport.market.tickers import name_some
from cvarport.reports.brief import MOST_GROUPS, Section
from cvarport.reports.exposure import words
from cvarport.reports.exposure.words import Labels, rows_of
from cvarport.reports.titles import capitalised
from cvarport.settings import percent
from cvarport.studies.exposure.books import NOTIONAL_VALUE
from cvarport.studies.exposure.study import BookStudy

MOST_LIMITS = 8
MOST_STRESSES = 7
# Each book's labels in the tables, by its stage: now, target or what_if. The last is the one to be decided on.
Books = dict[str, Labels]


def fund_value(study: BookStudy) -> float:
    return float(study.tables["standing"]["value"].fillna(NOTIONAL_VALUE).iloc[0])


def standing_section(study: BookStudy, subject: str) -> Section:
    """`subject` names the weights of the ``risk_history`` table."""
    table = study.tables["standing"]
    amounts = table["cvar"] * table["value"].fillna(NOTIONAL_VALUE)
    columns = ["book", "cvar_dollars", "cvar_share", *["next_cvar"] * (study.settings.horizon > 1), "month_ago"]
    shown = table.assign(cvar_dollars=amounts, cvar_share=table["cvar"])[[*columns, "year_median", "year_high"]]
    if study.settings.index:
        shown = shown.replace({"book": {"benchmark": f"Benchmark, {study.settings.index}"}})
    size = f"Amounts are for {money(NOTIONAL_VALUE, study.prices.currency)}. " * bool(table["value"].isna().any())
    books = list(table["book"])
    buffer = "Equal weights keep the cash buffer too. " * (study.mandate.budget < 1)
    against = {"book": "target" if "after" in books else books[0]}
    return Section(
        "Against the past year" + " and the benchmark" * ("benchmark" in books),
        shown,
        f"{size}{buffer}The past figures are for the same weights, at each day's volatilities.",
        lines=[
            words.weather_sentence(study.tables["risk_history"], subject),
            *words.benchmark_sentences(study, against, capitalised(subject)),
        ],
    )


def limits_section(study: BookStudy, books: Books, lines: list[str]) -> Section:
    """A row for each limit that is breached, and then for each that binds."""
    rows = []
    for stage, labels in reversed(books.items()):
        limits = words.furthest_first(rows_of(study, "limits", labels))
        for _, broken in limits[limits["breached"]].groupby("limit", sort=False):
            rows.append(_limit_row(broken, stage, "BREACHED"))
        for _, binding in limits[limits["binding"] & ~limits["breached"]].groupby("limit", sort=False):
            rows.append(_limit_row(binding, stage, "binds"))
    table = pd.DataFrame(sorted(rows, key=lambda row: row["state"] != "BREACHED"))
    if len(books) == 1:
        table = table.drop(columns="book", errors="ignore")
    is_list = any(row["state"] == "BREACHED" and "," in row["subject"] for row in rows)
    reading = "The level is that of the first named, which is the furthest out." * is_list
    return Section("Limits breached or binding", table, reading, True, lines, most_rows=MOST_LIMITS)


def _limit_row(limits: pd.DataFrame, stage: str, state: str) -> dict[str, str]:
    first = limits.head(1).to_dict("records")[0]
    return {
        "limit": first["limit"],
        "book": stage,
        "state": state,
        "level": words.level_text(first["level"], first["measure"]),
        "bound": f"at {first['side']} {words.level_text(first['bound'], first['measure'])}",
        "subject": name_some(limits["subject"], 5),
    }


def _headroom_section(study: BookStudy, labels: Labels, subject: str) -> dict[str, Section]:
    limits = words.furthest_first(rows_of(study, "limits", labels)).drop_duplicates("limit")
    table = limits[["limit", "subject"]].assign(
        **{
            name: list(map(words.level_text, limits[name], limits["measure"]))
            for name in ("level", "bound", "headroom")
        }
    )
    reading = "For each limit, whatever is nearest to it or furthest past it."
    return {"headroom": Section(f"The headroom of {subject}", table, reading, part="details")} if len(table) else {}


def groups_section(study: BookStudy, books: Books) -> Section:
    title = "Risk by commodity"
    if not study.coverage.groups:
        return Section(title, lines=["The stocks have no groups. Give them in a --universe file, as a group column."])
    sides = [
        rows_of(study, "groups", labels).set_index("group")[["weight", "risk_share"]].add_suffix(f"_{stage}")
        for stage, labels in books.items()
    ]
    table = pd.concat(sides, axis=1)
    last = rows_of(study, "groups", [*books.values()][-1]).set_index("group")
    if "benchmark_weight" in last:
        table["benchmark_weight"] = last["benchmark_weight"]
    table = table[table.any(axis=1)]
    table = table.iloc[np.argsort(-table.filter(like="risk_share").max(axis=1).to_numpy(), kind="stable")]
    return Section(title, table.reset_index(), most_rows=MOST_GROUPS)


def stresses_section(study: BookStudy, books: Books, model: str | None) -> Section:
    """The worst shock, day and month come first, though a replay may lose more. `model` carries the shocks."""
    found = {stage: _stresses(study, labels) for stage, labels in books.items()}
    first = next(iter(found.values()))
    ranked = first.sort_values("loss", ascending=False, kind="stable")
    leading = ranked[~ranked["kind"].duplicated()]
    table = pd.concat([leading, ranked.drop(leading.index)])[["stress"]]
    for stage, stresses in found.items():
        table[f"loss_{stage}"] = stresses["loss"]
        table[f"amount_{stage}"] = stresses["loss"] * fund_value(study)
    modelled = max(float(stresses["stand_in_share"].max()) for stresses in found.values())
    carrier = study.settings.titles[model] if model else "the common yardstick"
    reading = (
        f"A shock is carried to the other stocks by {carrier}. A crisis is replayed with today's weights, bought at "
        "its start and held, so one stock's rise can flatter it."
    )
    reading += f" Stocks without prices then, up to {modelled:.1%} of the book, have modelled returns." * (
        modelled >= 5e-4
    )
    reading += " Each book has its own worst day and month." * (len(books) > 1)
    return Section("The worst stresses", table.reset_index(drop=True), reading, most_rows=MOST_STRESSES)


def _stresses(study: BookStudy, labels: Labels) -> pd.DataFrame:
    """Each book's rows are in the same order."""
    rows = [
        ("shock", shock_name(row), row["expected_loss"], 0.0)
        for row in rows_of(study, "stress_shock", labels).to_dict("records")
    ]
    for row in rows_of(study, "stress_history", labels).drop_duplicates("period").to_dict("records"):
        name = "Worst day" if row["period"] == "day" else "Worst 21 days"
        rows.append(
            (name, f"{name} since {study.coverage.margins.returns.dates[0]:%Y}", row["loss"], row["stand_in_share"])
        )
    for row in rows_of(study, "stress_periods", labels).to_dict("records"):
        rows.append(("replay", capitalised(row["period"]), row["loss"], row["stand_in_share"]))
    return pd.DataFrame(rows, columns=["kind", "stress", "loss", "stand_in_share"])


def shock_name(row: Mapping[Hashable, Any]) -> str:
    if pd.isna(row["shock"]):
        return f"{row['ticker']} in a day"
    return (
        f"{capitalised(row['ticker'])} {'falls' if row['shock'] < 0 else 'rises'} {percent(abs(row['shock']))} in a day"
    )


def changes_section(study: BookStudy) -> Section:
    return Section("What changed", lines=words.change_sentences(study) or [_since_a_month_ago(study)])


def _since_a_month_ago(study: BookStudy) -> str:
    book = study.tables["standing"].iloc[0]
    advice = "Pass an earlier output folder as --since for the change in CVaR and its causes."
    if not book["next_cvar"] > 0:
        return advice
    return (
        f"Volatility alone took the one-day CVaR of {'the book held' if book['book'] == 'now' else 'the target'} from "
        f"{book['month_ago']:.2%} a month ago to {book['next_cvar']:.2%}. {advice}"
    )


def behind_the_decision(study: BookStudy, labels: Labels, subject: str) -> dict[str, Section]:
    sections = {
        "shocks": Section(
            f"Shocks to {subject}",
            rows_of(study, "stress_shock", labels).rename(columns={"ticker": "scenario"}),
            "Each is one day's move, carried to the other stocks by the fitted dependence.",
            part="details",
        ),
        "worst": Section(
            f"The worst days and months of {subject}",
            rows_of(study, "stress_history", labels)
            .groupby("period")
            .head(3)[["period", "start", "date", "loss", "stand_in_share"]]
            .rename(columns={"date": "end"}),
            "Today's weights, restored each day. A month is any run of 21 trading days.",
            part="details",
        ),
        "periods": Section(
            f"Past periods, replayed with {subject}",
            rows_of(study, "stress_periods", labels),
            "Today's weights, bought at the first close and held. A stock without prices then has a modelled return.",
            part="details",
        ),
    }
    if "changes" in study.tables:
        by_stock = study.tables["changes_by_stock"].head(words.MOST_STOCKS_BEHIND)
        reading = "In points of the book's value."
        sections["changed_stocks"] = Section("The stocks behind the change", by_stock, reading, part="details")
    return _headroom_section(study, labels, subject) | {key: one for key, one in sections.items() if len(one.table)}
