"""The history's tables."""

import math
from collections.abc import Sequence
from typing import Final

import numpy as np
import pandas as pd

from cvarport.market.instruments import NO_GROUP
from cvarport.market.record import Record
from cvarport.reports.book.profit import span_figures
from cvarport.studies.history.attribution import Contribution, Effect, growth_of
from cvarport.studies.history.events import ShareEvent
from cvarport.studies.history.joining import has_same_shares
from cvarport.studies.history.reconciliation import reconciliation
from cvarport.studies.history.scores import is_scored, recent_tracking_errors
from cvarport.studies.history.spans import Break, Doubt
from cvarport.studies.history.study import History

_LEADING = ["date", "value", "return", "benchmark_return", "var", "cvar", "breach"]
_TESTS = ["breach_rate", "breach_rate_after", "tail_loss_ratio", "kupiec_p", "christoffersen_p", "shortfall_p"]
_DATE: Final = "datetime64[s]"


def make_tables(study: History) -> dict[str, pd.DataFrame]:
    """The tables of ``history``, by the names of their CSV files."""
    days = _days(study)
    stocks = pd.DataFrame(study.contributions, columns=list(Contribution._fields))
    groups = stocks.drop(columns="ticker").groupby("group").sum(min_count=1)
    return {
        "history": days,
        "reconciliation": _reconciliation(study),
        "mismatches": _dated([one for span in study.spans for one in span.breaks], Break._fields),
        "events": _dated(study.events, ShareEvent._fields),
        "history_months": _months(days),
        "history_groups": _groups(study),
        "attribution": stocks,
        "attribution_groups": groups.sort_values("contribution", ascending=False, kind="stable").reset_index(),
        "allocation_selection": pd.DataFrame(study.effects, columns=list(Effect._fields)),
        "breaches": _breaches(study),
        "forecast_tests": _forecast_tests(study),
        "doubts": _dated(_doubts(study), Doubt._fields),
        "folders": _folders(study),
    }


def _reconciliation(study: History) -> pd.DataFrame:
    # Adding zero turns -0.0 into 0.0.
    rows = [(part, round(total, 6) + 0.0) for part, total in reconciliation(study.spans).items()]
    return pd.DataFrame(rows, columns=["part", "amount"])


def _forecast_tests(study: History) -> pd.DataFrame:
    rows = []
    for score in study.scores:
        counts = {"days": score.days, "var_passed": score.passed, "expected": score.expected}
        rows.append({"confidence": score.confidence, **counts, **score.tests})
    return pd.DataFrame(rows, columns=["confidence", "days", "var_passed", "expected", *_TESTS])


def _dated(rows: Sequence[tuple[object, ...]], columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(columns)).astype({"date": _DATE})


def _doubts(study: History) -> list[tuple[object, ...]]:
    splits = [(one.ticker, one.date, "split") for one in study.events if one.kind in ("split", "adjusted_split")]
    return [*(doubt for span in study.spans for doubt in span.doubts), *splits]


def _days(study: History) -> pd.DataFrame:
    """A row for each day: its value and forecast, and what was earned since the row before."""
    records, spans = [day.record for day in study.days], study.spans
    figures = ("var", "cvar", "next_var", "next_cvar", "tracking_error")
    forecasts = [[getattr(book, name) for name in figures] for book in study.carried]
    table = pd.DataFrame(forecasts, columns=figures, dtype=float)
    # A span's figures stand in the row of the day that it ends on, so the first row has none.
    table = table.join(pd.DataFrame(list(map(span_figures, spans)), index=range(1, len(records)), dtype=float))
    wealth = growth_of([span.earned for span in spans])
    benchmark_wealth = pd.Series(math.nan, table.index)
    if study.compared:
        benchmark_wealth = (1 + table["benchmark_return"].fillna(0.0)).cumprod()
    passed_var = [is_scored(span) and span.first_loss > (span.book.next_var or 0.0) for span in spans]
    table = table.assign(
        date=pd.Series([record.date for record in records]).astype(_DATE),
        value=[record.book.value if record.is_sized else math.nan for record in records],
        breach=[False, *passed_var],
        wealth=wealth,
        benchmark_wealth=benchmark_wealth,
        drawdown=1 - wealth / np.maximum.accumulate(wealth),
        realised_tracking_error=[math.nan, *recent_tracking_errors(spans)],
        horizon=[record.horizon for record in records],
        confidence=[record.confidence for record in records],
        limits_breached=[len(day.breaches) for day in study.days],
        afterwards=[record.is_afterwards for record in records],
    )
    return table[[*_LEADING, *table.columns.drop(_LEADING)]]


def _months(days: pd.DataFrame) -> pd.DataFrame:
    """The returns and amounts by month. A return counts in the month that it ends in."""
    rows = days.iloc[1:]
    by_month = rows["date"].dt.strftime("%Y-%m").rename("month")
    returns = (1 + rows[["return", "benchmark_return"]]).groupby(by_month).prod(skipna=False) - 1
    amounts = rows[["profit", "flow"]].groupby(by_month).sum(skipna=False)
    return returns.join(amounts).assign(closing_value=rows["value"].groupby(by_month).last()).reset_index()


def _groups(study: History) -> pd.DataFrame:
    rows = [
        (day.record.date, study.groups.get(ticker, NO_GROUP), position.exposure / book.value, position.risk_share)
        for day, book in zip(study.days, study.carried, strict=True)
        for ticker, position in book.positions.items()
    ]
    table = pd.DataFrame(rows, columns=["date", "group", "weight", "risk_share"])
    table = table.astype({"date": _DATE, "weight": float, "risk_share": float})
    return table.groupby(["date", "group"]).sum().reset_index()


def _breaches(study: History) -> pd.DataFrame:
    rows = [
        (
            spell.first.limit,
            spell.first.subject,
            spell.start,
            spell.end,
            spell.worst.level,
            spell.cause or "unknown",
            spell.worst.bound,
            spell.days,
            spell.outcome,
            spell.is_by_new_limit,
        )
        for spell in study.breaches
    ]
    columns = ["limit", "subject", "start", "end", "worst_level", "cause", "bound", "days", "outcome", "limit_changed"]
    return pd.DataFrame(rows, columns=columns).astype({"start": _DATE, "end": _DATE, "worst_level": float})


def _folders(study: History) -> pd.DataFrame:
    """What was made of each folder, and why."""
    days = {day.record.date: day for day in study.days}

    def fate(record: Record) -> tuple[str, str]:
        if record.held is None:
            return "no_holdings", "The run had no holdings."
        if record.date not in days:
            return "outside", "It is outside the period."
        chosen, check = days[record.date]
        if record is chosen:
            return "used", ""
        if record is check:
            return "used", "For its check of the limits."
        if has_same_shares(record, chosen):
            return "repeated", "Another run of that day has the same shares."
        return "replaced", "Another run of that day has other shares, and is used."

    rows: list[tuple[object, ...]] = []
    for place, run in enumerate(study.whole.runs):
        status, note = fate(run.record)
        fault = study.whole.paths.damaged.get(place)
        if fault:
            status, note = "partly_damaged", fault
        rows.append((run.name, run.record.date, status, note))
    rows += [(one.name, None, one.status, one.reason) for one in study.unused]
    return pd.DataFrame(rows, columns=["folder", "date", "status", "note"]).astype({"date": _DATE})
