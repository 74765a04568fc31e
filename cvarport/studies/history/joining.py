"""Many runs as one line of days: which run stands for each day, and what was earned between them."""

import datetime as dt
from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from cvarport.errors import DataError
from cvarport.market.record import Record, Run, StoredBreach
from cvarport.market.tickers import name_some
from cvarport.studies.history.ledger import Ledger
from cvarport.studies.history.paths import ReturnPaths
from cvarport.studies.history.reconciling import span_between
from cvarport.studies.history.spans import Span


class Day(NamedTuple):
    """One day of a history.

    `record` is the run whose book was carried on. `check` is the last ``risk`` of its shares, or else itself.
    """

    record: Record
    check: Record

    @property
    def breaches(self) -> tuple[StoredBreach, ...]:
        """The limits that the day's check found breached.

        Cash that is about to be invested for the first time is not yet a portfolio.
        """
        if self.check.after and not self.check.book.positions:
            return ()
        return self.check.book.breaches


class Joined(NamedTuple):
    """A fund's runs as one line of days.

    There is a span from each day to the next. The `runs` are in order, under each stock's latest code.
    """

    runs: list[Run]
    days: list[Day]
    spans: list[Span]
    paths: ReturnPaths


def joined(runs: Sequence[Run], ledger: Ledger) -> Joined:
    """Choose the run that stands for each day, and work out the spans between them."""
    _require_one_fund(runs)
    ordered = _under_latest_codes(sorted(runs, key=lambda run: (run.record.date, run.record.saved, run.name)))
    paths = ReturnPaths(ordered)
    held = (run.record for run in ordered if run.record.held)
    # A check is of the book as it stood, while orders and their --cash may only have been tried.
    by_day = [
        sorted(records, key=lambda record: record.command == "risk")[::-1]
        for _, records in groupby(held, lambda record: record.date)
    ]
    if len(by_day) < 2:
        dated = f"only those of {by_day[0][0].date}" if by_day else "none"
        raise DataError(f"A history needs runs with holdings on two days or more, and there are {dated}.")
    benchmarked = [run.record for run in ordered if run.record.benchmark]
    # From the last day back, as each day's run is chosen by the book that follows it.
    chosen, spans = [by_day[-1][0]], []
    for records in reversed(by_day[:-1]):
        span = span_between(records, chosen[-1], paths, _nearest(benchmarked, records[0].date), ledger)
        chosen.append(span.start)
        spans.append(span)
    days = [Day(record, _check_of(record, records)) for record, records in zip(reversed(chosen), by_day, strict=True)]
    return Joined(ordered, days, spans[::-1], paths)


def has_same_shares(record: Record, other: Record) -> bool:
    """Whether two runs measured the same quantities of the same holdings, whatever their prices and cash."""
    return _quantities(record) == _quantities(other)


def _quantities(record: Record) -> dict[str, float | None]:
    return {ticker: position.quantity for ticker, position in record.book.positions.items()}


def _check_of(chosen: Record, records: Sequence[Record]) -> Record:
    checks = (
        record for record in records if record.command == "risk" and record.limits and has_same_shares(record, chosen)
    )
    return next(checks, chosen)


def _nearest(records: Sequence[Record], date: dt.date) -> list[Record]:
    """The last up to that day, and the first after it."""
    place = bisect_right(records, date, key=lambda record: record.date)
    return list(records[max(place - 1, 0) : place + 1])


def _require_one_fund(runs: Sequence[Run]) -> None:
    kinds = {}
    for run in runs:
        origin = "simulated" if run.record.is_simulated else "real"
        kinds[f"{origin} prices in {run.record.currency}"] = run.name
    accounts = {run.record.account.casefold(): run for run in runs if run.record.account}
    owners = {f"the account {run.record.account}": run.name for run in accounts.values()}
    for names_by_kind in (kinds, owners):
        if len(names_by_kind) > 1:
            listed = name_some(f"{name} has {kind}" for kind, name in names_by_kind.items())
            raise DataError(f"These runs are not of one fund: {listed}. Name only the folders of one.")


def _under_latest_codes(runs: list[Run]) -> list[Run]:
    """A run from before a change of code takes the new one, unless it had that too."""
    renames = {rename for run in runs for rename in run.record.renames}
    runs = list(runs)
    for rename in sorted(renames, key=lambda rename: (rename.date, rename.old)):
        for place, run in enumerate(runs):
            if run.record.date < rename.date and rename.new not in run.record.prices:
                runs[place] = run.renamed({rename.old: rename.new})
    return runs
