"""The records that a fund would have, had it checked its book every day: worked out afterwards, from its statements."""

import datetime as dt
import logging
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from cvarport.books.valuation import statement_of
from cvarport.errors import CvarportError, DataError
from cvarport.market.cleaning.clean import whole_history
from cvarport.market.earned import earned_since
from cvarport.market.files.earlier import Earlier
from cvarport.market.findings import Finding
from cvarport.market.prices import Prices
from cvarport.market.record import Run, StoredBook, StoredReturns
from cvarport.market.statement import Statement
from cvarport.progress import progress_bar
from cvarport.studies.assessment.book_study import NOW
from cvarport.studies.assessment.study import Assessment, assess_given
from cvarport.studies.history.settings import HistorySettings
from cvarport.studies.inputs import Inputs
from cvarport.studies.settings import AssessSettings
from cvarport.studies.workers import one_thread

# The yardstick measures the book whatever the models, so the quickest will do.
_ONE_MODEL: dict[str, Any] = {"models": "sample", "headline": None}
MAX_DAYS = 5_000
# A day's returns reach back a year, so few days need to keep them all.
DAYS_BETWEEN_RETURNS = 200
# Holdings may be dated on a weekend or holiday, but not long after the last price.
LONGEST_CLOSURE = pd.Timedelta(days=5)


class Rebuilt(NamedTuple):
    runs: list[Run]
    findings: tuple[Finding, ...]
    notes: list[str]


def rebuilt(prices: Prices, statements: Sequence[Statement], given: Inputs, settings: HistorySettings) -> Rebuilt:
    """A statement stands until the next. Its dividends, and the gains of its futures, go to its cash."""
    daily = AssessSettings(**settings.for_each_day | _ONE_MODEL)
    held = {ticker for statement in statements for ticker in replace(given, statement=statement).held}
    quoted = prices.as_quoted(prices.outside - held - set(given.members))
    whole = whole_history(quoted, prices.dates[-1], daily)
    by_day, notes = _by_trading_day(statements, whole.dates)
    days = _days(whole.dates, list(by_day), settings)
    contracts = (replace(given, statement=statement).contracts(daily, prices.close) for statement in statements)
    followed = {contract.underlying for own in contracts for contract in own.values()}
    returns = earned_since(
        days[0], {ticker: ticker for ticker in whole.tickers}, quoted, whole, {}, followed, prices.candidates
    )
    runs: list[Run] = []
    findings: dict[tuple[str, pd.Timestamp, str], Finding] = {}
    statement, accrued = by_day[days[0]], 0.0
    earlier: Earlier | None = None
    is_sized = not any(one.is_weights for one in statements)
    for number, day in enumerate(progress_bar(days, "Days"), 1):
        if day in by_day:
            statement, accrued = by_day[day], 0.0
        elif earlier:
            accrued += _paid_in_cash(earlier.figures, returns, day.date())
        study = _assessed(
            prices, replace(given, statement=statement, earlier=earlier, rolls_futures=True), daily, day, accrued
        )
        if day in by_day and study.valuation:
            notes += study.valuation.notes
        if statement.positions["shares"].isna().any():
            statement = statement_of(study.books[NOW].book, day)
        findings |= {(row.ticker, row.date, row.action): row for row in study.findings if row.date > days[0]}
        # A stock that has been sold, or is no longer eligible, drops out of the later days' returns.
        if earlier and not set(earlier.run.record.priced) <= set(study.run.record.priced):
            runs[-1] = _kept(earlier.run, True, is_sized)
        earlier = Earlier(study.run)
        keeps_all = (len(days) - number) % DAYS_BETWEEN_RETURNS == 0
        runs.append(_kept(study.run, keeps_all, is_sized))
    # An exclusion is dated on each day that it holds.
    latest = {key if key[2] != "excluded" else key[0]: row for key, row in findings.items()}
    return Rebuilt(runs, tuple(latest.values()), list(dict.fromkeys(notes)))


def _assessed(prices: Prices, given: Inputs, settings: AssessSettings, day: pd.Timestamp, cash: float) -> Assessment:
    changed: dict[str, Any] = {"end": day.date(), "cash": cash}
    try:
        with one_thread(), _quietly():
            return assess_given(prices, given.named_as_in(prices), settings.model_copy(update=changed))
    except CvarportError as error:
        raise type(error)(f"The book of {day:%Y-%m-%d} cannot be measured. {error}") from None


@contextmanager
def _quietly() -> Iterator[None]:
    """The bar shows the days, and not each day's steps."""
    logger = logging.getLogger("cvarport")
    level = logger.level
    logger.setLevel(max(level, logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(level)


def _paid_in_cash(book: StoredBook, returns: StoredReturns, day: dt.date) -> float:
    paid, row = 0.0, bisect_left(returns.dates, day)
    for ticker, position in book.positions.items():
        by_price = returns.moves[position.underlying][row] if position.underlying else None
        paid += position.exposure * (
            (by_price or 0.0) + returns.dividends.get(position.underlying or ticker, {}).get(day, 0.0)
        )
    return paid


def _kept(run: Run, keeps_all: bool, is_sized: bool) -> Run:
    """Nothing in it holds on to the day's study."""
    record = run.record.model_copy(update={"is_afterwards": True, "is_sized": is_sized})
    if not keeps_all:
        return Run(record.without_returns(), name=str(record.date))
    returns = run.returns()
    return Run(record, partial(StoredReturns.model_copy, returns), name=str(record.date))


def _by_trading_day(
    statements: Sequence[Statement], calendar: pd.DatetimeIndex
) -> tuple[dict[pd.Timestamp, Statement], list[str]]:
    """Each is valued at the last close up to its date."""
    by_day: dict[pd.Timestamp, Statement] = {}
    notes = []
    for statement in statements:
        assert statement.date is not None
        if not calendar[0] <= statement.date <= calendar[-1] + LONGEST_CLOSURE:
            raise DataError(
                f"There are holdings of {statement.date:%Y-%m-%d}, but the prices run from {calendar[0]:%Y-%m-%d} to "
                f"{calendar[-1]:%Y-%m-%d}. Add prices, or take that date out."
            )
        day = calendar[calendar <= statement.date][-1]
        if day in by_day:
            notes.append(
                f"The holdings of {statement.date:%Y-%m-%d} replace those of {by_day[day].date:%Y-%m-%d}, as there "
                "was no trading between them."
            )
        by_day[day] = statement
    return by_day, notes


def _days(calendar: pd.DatetimeIndex, stated: list[pd.Timestamp], settings: HistorySettings) -> list[pd.Timestamp]:
    """From the last statement by the start."""
    first = stated[max(bisect_right(stated, pd.Timestamp(settings.start or stated[0])) - 1, 0)]
    last = pd.Timestamp(settings.end or stated[-1])
    days = calendar[(calendar >= first) & (calendar <= last)]
    if len(days) < 2:
        raise DataError(
            f"A history needs two trading days, and there {'is one' if len(days) else 'are none'} from the holdings of "
            f"{first:%Y-%m-%d} to {last:%Y-%m-%d}. Give holdings on several dates, or a later --end."
        )
    if len(days) > MAX_DAYS:
        raise DataError(f"{len(days):,} trading days is past the limit of {MAX_DAYS:,}. Pass --start or --end.")
    return list(days)
